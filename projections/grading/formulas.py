"""Telling a formula from a number or a text, and whether it is safe to work out.

sympy has no bound on its work, and math-verify's is an alarm, which needs the main thread and
makes a grade depend on the machine. So the text alone decides what reaches them.
"""

import math
import re
from collections.abc import Iterator

from peerjury.projections.grading.statements import UNIT, regular, slashed

LONGEST = 250
MOST_DIGITS = 1000
_DEEPEST = 5

_FUNCTIONS = r"\\(?:(?:arc)?(?:sin|cos|tan)|cot|sec|csc|log|ln)"
_GREEK = "alpha|beta|gamma|delta|epsilon|theta|lambda|mu|rho|sigma|tau|phi|omega"
# No quotes, words, sums, integrals or derivatives; and no subscript on a number, which is ignored.
_TOKEN = re.compile(
    rf"{_FUNCTIONS}(?![a-z])(?:\^\d(?!\d)|\^\{{\d\}})?|\\(?:begin|end)\{{[pb]matrix\}}|\\[\\{{}}%]"
    r"|\\sqrt\[\d\]|\\(?:frac|sqrt|pi|infty|cdot|times|div|pm|cup|in|[lg]eq?|neq?|emptyset"
    rf"|{_GREEK})(?![a-z])|\d+(?:,\d{{3}})*(?:\.\d+)?|\.\d+"
    r"|(?<=[a-zA-Z])_|[a-zA-Z]|[-+*/^!=<>,&%()\[\]{{}} ]"
)
_SYMBOLS = str.maketrans(
    {"π": r"\pi ", "∞": r"\infty ", "×": r"\times ", "·": r"\cdot ", "±": r"\pm ", "∪": r"\cup "}
    | {"≤": r"\le ", "≥": r"\ge "}
)
_MARKS = re.compile(rf"\\(?:[dtc]?frac|sqrt|pi|infty|pm|cup|begin|binom|{_GREEK})|{_FUNCTIONS}|\^")
_WORD = re.compile(r"(?<![\\a-zA-Z{])[a-zA-Z]{4}|\b(?:or|and|is|the|of|to|so)\b|[^\x00-\x7f]")
_ARITHMETIC = re.compile(
    # The plus of 1.5E+03, as spreadsheets save a number, is no sum.
    r"(?!(?<=\d)[eE]\+\d\d\b)"
    r"[\w)] ?[+=<>*] ?[-\w(\\]|[\w)] - [\w(]|\b[a-z]-\d|\d-\d*[a-z]\b|\d[ixyz]\b|\d!.|\d_"
    r"|\\(?:[lg]eq?|times|cdot)\b|^[(\[].*,.*[)\]]$|^\\\{|\d(?:, |, ?-|,\d\d?,)\d"
)
_SPAN = re.compile(r"\$\$?([^$]+)\$|\\\((.+?)\\\)|\\\[(.+?)\\\]")


def formula(text: str) -> str | None:
    """Return the LaTeX of a statement that is more than a number or a text."""
    text = regular(text).translate(_SYMBOLS).replace("**", "").replace("\\$", "")
    text = re.sub(r"(?:√|(?<!\\)sqrt) ?(?:\(([^()]*)\)|(\d+|[a-z]))", r"\\sqrt{\1\2}", text)
    spans = ["".join(groups) for groups in _SPAN.findall(text)]
    if len(spans) == 1 and not re.search(r"\d|\b(?:not|or)\b", _SPAN.sub("", text)):
        text = spans[0]
    text = re.sub(r"\$|\\(?:left|right|displaystyle|[()\[\]])", "", text).strip().rstrip(". ")
    if "\\" in text:
        text = re.sub(rf"(?<=[\w}})]) *{UNIT}\}}(?: *(?:/|\\cdot)? *{UNIT}\}})*$", "", text)
    bare = slashed(text).strip()
    return (
        text
        if _MARKS.search(bare) or (_ARITHMETIC.search(bare) and not _WORD.search(bare))
        else None
    )


def digits(latex: str) -> int | None:
    """Return the most digits that working a formula out can take, or None if it is past a limit."""
    tokens = _TOKEN.findall(latex)
    if len(latex) > LONGEST or "".join(tokens) != latex or _WORD.search(latex):
        return None
    # An exponent in disguise, a derivative, and the factorial of anything but a number.
    if re.search(r"[\d.] *[eE] *[-+]? *\d|\\sqrt(?!\[\d\]) *\[|\\frac *\{? *d|\D!", latex):
        return None
    try:
        rest = iter([token for token in tokens if token != " "])
        size = _size(rest, 0)
    except OverflowError:
        return None
    return math.ceil(size) if size <= MOST_DIGITS and next(rest, None) is None else None


def _size(tokens: Iterator[str], depth: int) -> float:
    """Bound the digits of one bracket's value: its parts add up, and a power multiplies."""
    if depth > _DEEPEST:
        raise OverflowError
    parts: list[tuple[str, float]] = []
    for token in tokens:
        if token in (")", "]", "}", "\\}") or token.startswith("\\end"):
            break
        if token in ("(", "[", "{", "\\{") or token.startswith("\\begin"):
            size = _size(tokens, depth + 1)
            before = parts[-1][0] if parts else ""
            if re.match(_FUNCTIONS, before):  # Of an imaginary number, a sine is a power.
                parts[-1] = ("()", parts[-1][1] + 10**size)
            elif token == "{" and re.match(r"\\frac|\\sqrt|\{", before):
                parts[-1] = ("{", parts[-1][1] + size)
            else:
                parts.append((token, size))
        elif token[-1].isdigit() and token[0] != "\\":
            whole = token.isdigit()
            parts.append((token, math.log10(int(token) + 1) if whole else len(token)))
        else:
            # A function counts for so much that none fits in an exponent or in another.
            parts.append((token, 3.0 if re.match(_FUNCTIONS, token) else 0.5))
    total = 0.0
    for at, (token, size) in enumerate(parts):
        base = parts[at - 1][1] if at else 0.0
        following = [name for name, _ in parts[at + 1 : at + 3]]
        if token == "!":
            total += base * 10**base
        elif token == "^":
            stacked = {"^", "!", "_"} & {*following}
            if stacked or not following or not re.match(r"[\w{(]", following[0]):
                raise OverflowError
            total += base * 10 ** parts[at + 1][1]
        elif token not in ",&=":
            total += size
    return total
