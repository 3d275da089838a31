"""Comparing two formulas with math-verify, which is an extra and slow to import.

Only its LaTeX parser is used: its reader of plain expressions hands text to Python's `eval`. Each
expression is then worked out at fixed points, so that sympy is never asked to simplify or solve.
"""

import logging
import math
from collections.abc import Iterator
from functools import lru_cache
from threading import Lock
from typing import Any
from zlib import crc32

import sympy
from latex2sympy2_extended import NormalizationConfig, normalize_latex
from latex2sympy2_extended.latex2sympy2 import ConversionConfig, latex2sympy
from math_verify import verify

from peerjury.projections.grading import formulas

# It warns when its alarm is off.
logging.getLogger("math_verify.grader").setLevel(logging.ERROR)

# Its list of units would take the h off 2h.
_TIDY = NormalizationConfig(
    basic_latex=True, units=False, malformed_operators=True, nits=False, boxed="none"
)
_PARSING = Lock()
"""The parser's tables are shared, and grow as it reads."""
_POINTS = 3
_SPARE_DIGITS = 30


@lru_cache(maxsize=4096)
def same(answer: str, reference: str) -> bool | None:
    """Whether two formulas are equal; None if one cannot be read, or it is a matter of reading."""
    if answer.replace(" ", "") == reference.replace(" ", ""):
        return True
    try:
        (said, size), (gold, gold_size) = _parsed(answer), _parsed(reference)
        said, gold = _unassigned(said, gold)
        precision = max(size, gold_size) + _SPARE_DIGITS
        pairs = [[_at(each, n, precision) for each in (gold, said)] for n in range(_POINTS)]
        verdicts = {verify(*pair, timeout_seconds=None, raise_on_error=True) for pair in pairs}
        if verdicts == {False}:
            # One equation can be written in many ways.
            return None if any(map(_relations, (said, gold))) else False
        # A bare list may be a set of solutions or a sequence.
        if isinstance(gold, sympy.FiniteSet) and not any(x in reference for x in ("\\{", "\\pm")):
            orders = [[_at(x, 0, precision) for x in _members(each)] for each in (gold, said)]
            verdicts.add(orders[0] == orders[1])
    except Exception:  # The parser raises nothing narrower.
        return None
    return True if verdicts == {True} else None


@lru_cache(maxsize=4096)
def value(answer: str) -> float | None:
    """Return a formula's value; NaN if it is no real number, and None if it cannot be read."""
    try:
        said, size = _parsed(answer)
        said = _unassigned(said, sympy.S.Zero)[0]
        if _relations(said):
            return None
        values = {_at(said, n, size + _SPARE_DIGITS) for n in range(_POINTS)}
        number = values.pop()
        return float(number) if not values and isinstance(number, sympy.Rational) else math.nan
    except Exception:
        return None


def _parsed(latex: str) -> tuple[Any, int]:
    tidied = normalize_latex(latex[: formulas.LONGEST], _TIDY)
    size = formulas.digits(tidied)
    if size is None or len(latex) > formulas.LONGEST:
        raise ValueError
    config = ConversionConfig(lowercase_symbols=False)
    with _PARSING:
        return latex2sympy(tidied, normalization_config=None, conversion_config=config), size


def _members(node: Any) -> list[Any]:
    return list(getattr(node, "_unsorted_args", node.args))


def _relations(node: Any) -> list[Any]:
    if isinstance(node, sympy.MatrixBase):
        return []
    if isinstance(node, sympy.And | sympy.FiniteSet | sympy.Tuple):
        return [each for member in _members(node) for each in _relations(member)]
    return [node] if node.is_Relational else []


def _unassigned(said: Any, gold: Any) -> tuple[Any, Any]:
    """Take `x =` off, unless the two sides name different things."""

    def split(node: Any) -> tuple[Any, Any]:
        chain = _members(node) if isinstance(node, sympy.And) else [node]
        if all(isinstance(each, sympy.Eq) for each in chain):
            return chain[0].lhs, chain[-1].rhs
        return None, node

    (name, result), (gold_name, gold_result) = split(said), split(gold)
    if gold_name is None:
        return (said if _relations(gold) else result), gold
    if gold_name.is_Symbol and name in (None, gold_name):
        return result, gold_result
    return said, gold


def _at(node: Any, point: int, precision: int) -> Any:
    """Return a formula with a number in the place of each expression."""

    def inner(parts: Any) -> Iterator[Any]:
        return (_at(part, point, precision) for part in parts)

    if isinstance(node, sympy.MatrixBase):
        return sympy.ImmutableMatrix(*node.shape, list(inner(node)))
    if isinstance(node, sympy.Interval):
        ends = list(inner(node.args[:2]))
        if not ends[0] < ends[1]:  # An open pair is a point too; other intervals would be empty.
            return sympy.Tuple(*ends, *(() if node.is_open else map(int, map(bool, node.args[2:]))))
        return sympy.Interval(*ends, node.left_open, node.right_open)
    if isinstance(node, sympy.FiniteSet | sympy.Union):
        return type(node)(*inner(_members(node)))
    if isinstance(node, sympy.Tuple | sympy.And):
        return sympy.Tuple(*inner(_members(node)))
    if node.is_Relational:
        node = node.reversed if node.rel_op[0] == ">" else node
        kind = ("==", "!=", "<", "<=").index(node.rel_op)
        left, right = inner(node.args)
        return sympy.Tuple(kind, _rounded(left - right, precision - _SPARE_DIGITS // 2))
    if node in (sympy.oo, -sympy.oo, sympy.EmptySet):
        return node
    return _rounded(_number(node, point, 2 * precision), precision)


def _number(node: Any, point: int, precision: int) -> Any:
    """Work from the leaves up, in floating point, so that each step costs about the same."""
    if node.is_Symbol:
        if node.name == "i":
            return sympy.I
        # From 1 to 2, and negative at one point, so that |x| is not x.
        spread = 1 + sympy.Rational(crc32(f"{node.name}{point}".encode()) ** 2 % 9973, 9973)
        return (-spread if point == 1 else spread).evalf(precision)
    if node.is_Float:
        return sympy.Rational(str(node)).evalf(precision)
    if isinstance(node, sympy.UnevaluatedExpr):
        return _number(node.args[0], point, precision)
    if not node.args:
        return node.evalf(precision)
    parts = [_number(part, point, precision) for part in node.args]
    if node.is_Pow and node.exp.is_Integer:
        parts[1] = node.exp
    result = node.func(*parts).evalf(precision)
    if not result.is_number or not abs(result) < 10**formulas.MOST_DIGITS:
        raise ValueError
    return sympy.expand(result)


def _rounded(number: Any, decimals: int) -> Any:
    """Drop the digits in which two ways of working out one value differ."""
    scale = 10**decimals
    real, imaginary = (
        sympy.Rational(int(sympy.floor(sympy.Rational(part) * scale + sympy.S.Half)), scale)
        for part in number.as_real_imag()
    )
    return real + sympy.I * imaginary
