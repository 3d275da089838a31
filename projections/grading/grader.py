"""Grading an answer against a reference: a number, a formula, a choice or a short text.

Only an answer's final statement counts, so that a right number met on the way to a wrong one
earns nothing. Where that statement cannot be found or could be read two ways, there is no grade.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec

from peerjury.events.thinking import without_thinking
from peerjury.projections.grading import choices, phrases
from peerjury.projections.grading.formulas import formula
from peerjury.projections.grading.quantities import Quantity, lone_quantity, quantities
from peerjury.projections.grading.statements import conclusion, plain, regular, sentences, statement

_LONGEST_TEXT_WORDS = 12
_TAIL_CHARACTERS = 6000
_CHOICE = re.compile(r"\(?([A-Ja-j])[).]?|\(?([A-J])(?:\)|[.:](?= ))\s*(?![A-Z]\.)(.+)")
_STRUCTURED = re.compile(
    r"""
    [\[{] (?=.*(?:"|[\[{(,:]\s*'|\w:\s|\b(?:true|false|null|True|False|None)\b)) .* [\]}]
    | \[?\s* [A-Za-z_][\w.]+ \( \s* (?:\)|["'{]|\w+\s*=) .* (?<=[)\]])
    | <(?!answer>|think) ([\w:-]+) [^<>]*> .* </\1>
    """,
    re.DOTALL | re.VERBOSE,
)
"""JSON or Python data, function calls, or XML. A list of bare numbers is a formula instead."""
_ONE_OF = "One of: "
_ALL_OF = re.compile(r"All of: ([A-Z](?:, [A-Z])+)")
_LETTERS = re.compile(r"[A-Z](?:(?:[,;& ]+|,? and )[A-Z])*")


class NeedsMath(Exception):
    """The answer or its reference is a formula, and the `math` extra is not installed."""


@dataclass(frozen=True)
class _Reference:
    number: Quantity | None = None
    formula: str | None = None
    letter: str | None = None
    words: str | None = None


def gradable(reference: str) -> bool:
    """Whether a reference is a number, a formula, a choice or a text short enough to match.

    Structured data, such as a list of tool calls, is none of these: its words are not an answer.
    """
    return all(_read_reference(each) != _Reference() for each in _alternatives(reference))


def needs_math(reference: str) -> bool:
    """Whether a reference is a formula, and the `math` extra is not installed to read it."""
    is_formula = all(_read_reference(each).formula for each in _alternatives(reference))
    return is_formula and not find_spec("math_verify")


def _alternatives(reference: str) -> list[str]:
    several = reference.startswith(_ONE_OF)
    return reference.removeprefix(_ONE_OF).split(" | ") if several else [reference]


def grade(answer: str, reference: str, question: str = "") -> bool | None:
    """Return whether the answer's final statement is the reference, or None if that is unclear.

    The question's lettered options let an answer choose one by its text.
    """
    try:
        return grade_or_raise(answer, reference, question)
    except NeedsMath:
        return None


def grade_or_raise(answer: str, reference: str, question: str) -> bool | None:
    grades = {_grade_one(answer, each, question) for each in _alternatives(reference)}
    return True if True in grades else None if None in grades else False


def _grade_one(answer: str, reference: str, question: str) -> bool | None:
    expected = _read_reference(reference)
    text = without_thinking(answer).strip()[-_TAIL_CHARACTERS:]
    if not text:
        return None
    if every := _ALL_OF.fullmatch(reference):
        said = _LETTERS.fullmatch(plain(statement(text) or text).strip(". "))
        return said and set(re.findall("[A-Z]", said[0])) == set(every[1].split(", "))
    if expected.formula:
        return _grade_formula(text, expected.formula)
    if expected.number:
        return _grade_number(text, expected.number)
    if expected.letter:
        own = {expected.letter: expected.words} if expected.words else {}
        letter = choices.chosen(text, choices.options_in(question) or own)
        return letter == expected.letter if letter else None
    return phrases.states(text, expected.words) if expected.words else None


@lru_cache(maxsize=2**20)  # A report goes through all of its references several times.
def _read_reference(reference: str) -> _Reference:
    if _STRUCTURED.fullmatch(re.sub(r"\A```\w*|```\Z", "", reference.strip()).strip()):
        return _Reference()
    written = statement(reference.strip()) or reference.strip()
    text = plain(written)
    if choice := _CHOICE.fullmatch(text):
        return _Reference(letter=(choice[1] or choice[2]).upper(), words=choice[3])
    words = phrases.words(text)
    is_prose = len(re.findall(r"(?<![\\\w{])[^\W\d]{3,}", written)) > 1
    if not is_prose and (latex := formula(written)):
        return _Reference(formula=latex)
    if number := lone_quantity(written):
        return _Reference(number=number)
    return (
        _Reference(words=words) if 0 < len(words.split()) <= _LONGEST_TEXT_WORDS else _Reference()
    )


def _require_math() -> None:
    if not find_spec("math_verify"):
        raise NeedsMath


def _grade_formula(text: str, expected: str) -> bool | None:
    _require_math()
    from peerjury.projections.grading.algebra import same

    said = statement(text) or sentences(text)[-1]
    latex = formula(said) or re.sub(r"\*\*|\\[()\[\]]|\\?\$", "", regular(said)).strip(". ")
    # Without a marker, "No" is no product of two variables.
    is_word = not statement(text) and re.fullmatch(r"[^\W\d]{2,}.*", latex)
    return None if is_word and not formula(said) else same(latex, expected)


def _grade_number(text: str, expected: Quantity) -> bool | None:
    said = statement(text) or ""
    found = quantities(said)
    if not found and not formula(said):
        each = sentences(text)
        said = conclusion(([one for one in each if re.search(r"\d", one)] or each)[-1])
        found = quantities(said)
        # An answer may lead with its result and end on its working.
        if each[0] != "1." and (opening := lone_quantity(each[0], with_unit=False)):
            said, found = each[0], [opening]
    said = re.sub(r" \([^()]*[a-z]{3}[^()]*\)\W*$|,? (?:because|since)\b.*", "", regular(said))
    result = re.split(r"=|≈|\\approx", said)
    if latex := formula(result[-1]):
        _require_math()
        from peerjury.projections.grading.algebra import value

        worked_out = value(latex)
        return None if worked_out is None else Quantity(worked_out).matches(expected)
    if len(result) > 1 and formula(said):
        found = quantities(result[-1]) or found
    verdicts = {quantity.verdict(expected) for quantity in found}
    return verdicts.pop() if len(verdicts) == 1 else None
