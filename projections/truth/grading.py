"""Grading an answer against a reference: a number, a choice or a short text.

Only an answer's final statement counts, so that a right number met on the way to a wrong one
earns nothing. Where that statement cannot be found or could be read two ways, there is no grade.
"""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from peerjury.events.thinking import without_thinking

_LONGEST_TEXT_WORDS = 12
_TAIL_CHARACTERS = 6000

_BOXED = re.compile(r"\\boxed\s*\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}")
_SAYS = r"\b[*_ ]*(?:(?:is|would be|will be)\b[*_ ]*:?|[:=]|(?=\n))(?:[*_]+(?=\s))?\s*(?=(.+))"
_FIRM_MARKERS = (
    _BOXED,
    re.compile(r"<answer>\s*([^<]+)</answer>", re.I),
    # Four hashes also open a Markdown heading, which is never the last line.
    re.compile(r"####[ \t]*(.+)\s*\Z|^####[ \t]*([-$]*\d[\d,.]*)[ \t]*$", re.M),
    re.compile(rf"\bfinal answer{_SAYS}", re.I),
)
_LOOSE_MARKERS = (
    re.compile(rf"\b(?:answer|correct (?:option|choice)){_SAYS}", re.I),
    re.compile(r'"(?:final_)?answer"\s*:\s*"?([^"}\n]+)', re.I),
)
_AFTER_A = re.compile(r"(?:^|\s)A:[ \t]*(.+)")
_BOLD = re.compile(r"\*\*(.+?)\*\*")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|St)\.)\s+(?=[A-Z])|\n+")
_NUMBER = re.compile(
    r"(?P<sign>(?<![\w)])-)?[$€£¥]?(?<![\w.^])"
    r"(?:(?P<whole>\d+) (?=\d+/\d))?"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:e[-+]?\d+)?|\.\d+)"
    r"(?: ?/ ?(?P<over>\d+))?"
    r"(?: ?(?P<unit>%|(?:percent|thousand|million|billion)\b))?"
)
_UNITS = {"%": 0.01, "percent": 0.01, "thousand": 1e3, "million": 1e6, "billion": 1e9}
_SMALL_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS_WORDS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL_WORDS.split())} | {
    word: 20 + 10 * place for place, word in enumerate(_TENS_WORDS.split())
}
_SPELT = re.compile(rf"\b({'|'.join(_WORDS)})\b(?:[- ]({'|'.join(list(_WORDS)[1:10])})\b)?", re.I)
_CHOICE = re.compile(r"\(?([A-Ja-j])[).]?|\(?([A-J])(?:\)|[.:](?= ))\s*(?![A-Z]\.)(.+)")
_LEADING_LETTER = re.compile(
    r"(?:(?i:option|choice) )?[(\[]?(?:([A-Ja-j])(?:[)\].:]|$)"
    # "A" and "I" are words too.
    r"|([B-HJ]|[AI](?! (?!(?:because|since|as|is|or|and)\b)[a-z]))\b(?![-']))"
)
_NAMED_LETTER = re.compile(
    r"\(([A-J])\)|(?<!\w)([A-J])\)|\b(?i:option|choice|choose|pick|select|with|is) ([A-J])\b(?!')"
)
_HEDGE = re.compile(r"\W*(?:or|and|/|,) ?\(?[A-HJ]\b")


@dataclass(frozen=True)
class _Quantity:
    written: float
    factor: float
    """What a unit such as % or million multiplies it by."""
    decimals: int
    fraction: bool

    def matches(self, reference: "_Quantity") -> bool:
        """Whole references match exactly; others to the decimals that were written."""
        if reference.written.is_integer():
            slack = 0.0
        elif reference.fraction:
            slack = 0.5 * 10.0**-self.decimals if self.decimals >= 2 else 0.0
        else:
            slack = 0.5 * 10.0**-reference.decimals if reference.decimals >= 2 else 0.0
        readings = [self.written * self.factor / reference.factor]
        if 1.0 in (self.factor, reference.factor):
            readings.append(self.written)
        return any(
            math.isclose(r, reference.written, rel_tol=1e-12, abs_tol=slack) for r in readings
        )


@dataclass(frozen=True)
class _Reference:
    number: _Quantity | None = None
    letter: str | None = None
    words: str | None = None


def gradable(reference: str) -> bool:
    """Whether a reference is a number, a choice or a text short enough to match word for word."""
    return _read_reference(reference) != _Reference()


def grade(answer: str, reference: str) -> bool | None:
    """Return whether the answer's final statement is the reference, or None if that is unclear."""
    expected = _read_reference(reference)
    text = without_thinking(answer).strip()[-_TAIL_CHARACTERS:]
    if not text:
        return None
    if expected.number:
        return _grade_number(text, expected.number)
    if expected.letter:
        return _grade_choice(text, expected.letter, expected.words)
    return _grade_text(text, expected.words) if expected.words else None


@lru_cache(maxsize=4096)
def _read_reference(reference: str) -> _Reference:
    text = reference.strip()
    text = _plain(_statement(text) or text)
    if choice := _CHOICE.fullmatch(text):
        return _Reference(letter=(choice[1] or choice[2]).upper(), words=_words(choice[3] or ""))
    number = _NUMBER.match(text)
    # One lower-case word after a number is its unit; "12 Angry Men" is a title.
    if number and re.fullmatch(r"(?: ?[a-z°][a-z/]*)?\.?", text[number.end() :]):
        return _Reference(number=_quantity(number))
    words = _words(text)
    return (
        _Reference(words=words) if 0 < len(words.split()) <= _LONGEST_TEXT_WORDS else _Reference()
    )


def _statement(text: str, *, after_a: bool = True) -> str | None:
    """Return what follows the last marker of a final answer, the firmest kind first."""
    for markers in (_FIRM_MARKERS, (*_LOOSE_MARKERS, _AFTER_A) if after_a else _LOOSE_MARKERS):
        found = [match for marker in markers for match in marker.finditer(text)]
        if found:
            last = max(found, key=lambda match: match.start())
            said = last[last.lastindex or 0]
            if not _plain(said):  # Display mathematics opens on a line of its own.
                said = text[last.end(last.lastindex or 0) :].strip()
            return _SENTENCE_END.split(said)[0]
    return None


def _plain(text: str) -> str:
    """Take off Markdown, LaTeX and calculator notes."""
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", re.sub(r"[²³]", "", text))
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("⁄", "/")
    text = re.sub(r"<<[^<>]*>>|\\[,!]", "", text).replace("{,}", ",")
    text = re.sub(r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}", r" \1/\2", text)
    text = re.sub(r"\\(?:text\w*|math\w+|boxed)|\\[()\[\]]|[\\{}`$]|\*\*|__|^\*|\*$", "", text)
    return " ".join(text.split())


def _quantity(match: re.Match[str]) -> _Quantity:
    digits = match["digits"].replace(",", "")
    value, over = float(digits), float(match["over"] or 1)
    value = float(match["whole"] or 0) + (value / over if over else math.nan)
    return _Quantity(
        -value if match["sign"] else value,
        _UNITS.get(match["unit"], 1.0),
        len(digits.partition(".")[2]),
        bool(match["over"]),
    )


def _quantities(statement: str) -> list[_Quantity]:
    """Return the numbers that a statement may be giving as its result."""
    bold = [part for part in _BOLD.findall(statement) if re.search(r"\d", part)]
    text = _plain(bold[-1] if len(bold) == 1 else statement)
    aside_removed = re.sub(r"\([^()]*\)|,? (?:because|since|which)\b.*", "", text)
    for part in (aside_removed.rpartition("=")[2], text):
        if found := [_quantity(match) for match in _NUMBER.finditer(part)]:
            leads = _NUMBER.match(part.strip()) and not re.search(r"\bor\b|\d ?[-+*×x] ?\d", part)
            return found[:1] if leads else found
    spelt = [
        _WORDS[tens.lower()] + _WORDS.get(ones.lower(), 0) for tens, ones in _SPELT.findall(text)
    ]
    return [_Quantity(float(value), 1.0, 0, False) for value in spelt]


def _grade_number(text: str, expected: _Quantity) -> bool | None:
    found = _quantities(_statement(text) or "")
    if not found:
        sentences = _SENTENCE_END.split(text)
        numeric = [sentence for sentence in sentences if re.search(r"\d", sentence)]
        found = _quantities((numeric or sentences)[-1])
        # An answer may lead with its result and end on its working.
        opening = _NUMBER.fullmatch(_plain(sentences[0]).rstrip("."))
        if opening and not re.fullmatch(r"1\.", sentences[0]):
            found = [_quantity(opening)]
    verdicts = {quantity.matches(expected) for quantity in found}
    return verdicts.pop() if len(verdicts) == 1 else None


def _grade_choice(text: str, letter: str, words: str | None) -> bool | None:
    # "A: ..." is as likely to discuss the first option as to announce an answer.
    announced = re.search(r"(?:^|\n)A: *(\(?[A-J]\)?)\.?\Z", text)
    statement = announced[1] if announced else _statement(text, after_a=False)
    sentences = _SENTENCE_END.split(text)
    lists_options = len(re.findall(r"^\W{0,3}[A-J][).:]", text, re.M)) > 1
    places = [sentences[-1]] if lists_options else [sentences[0], sentences[-1]]
    for place in map(_plain, [statement] if statement else places):
        leading = _LEADING_LETTER.match(place)
        if leading and (statement or not lists_options):
            if _HEDGE.match(place, leading.end()):
                return None
            return (leading[1] or leading[2]).upper() == letter
        named = {"".join(groups) for groups in _NAMED_LETTER.findall(place)}
        if (
            len(named) == 1
            and not leading
            and not re.search(r"\b(?:not|or|wrong|incorrect)\b", place)
        ):
            return named == {letter}
    return True if words and not lists_options and _grade_text(text, words) else None


def _words(text: str) -> str:
    """Return the words without case, accents, punctuation or articles."""
    letters = unicodedata.normalize("NFKD", text.casefold().replace("n't", " not"))
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    # Scripts written without spaces are matched a character at a time.
    words = re.findall(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+[+#]*", bare)
    return " ".join([word for word in words if word not in ("a", "an", "the")] or words)


def _grade_text(text: str, expected: str) -> bool | None:
    statement = _statement(text)
    sentences = [statement] if statement else _SENTENCE_END.split(text)
    said = [f" {_words(_plain(sentence))} " for sentence in sentences]
    for pair in (("yes", "no"), ("true", "false")):
        if expected in pair:
            ends = (*said[0].split()[:1], *said[-1].split()[-1:], *said[-1].split()[:1])
            return next((word == expected for word in ends if word in pair), None)
    phrase = f" {expected} "
    if not any(phrase in sentence for sentence in said):
        return False
    doubted = re.compile(rf" (?:not|never|than|or|nor){re.escape(phrase)}|{re.escape(phrase)}or ")
    stated = [sentence for sentence in (said[0], said[-1]) if phrase in sentence]
    return True if stated and not any(map(doubted.search, stated)) else None
