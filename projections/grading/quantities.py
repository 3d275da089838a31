"""Reading the numbers in a statement, and matching them to a reference."""

import math
import re
from dataclasses import dataclass, replace

from peerjury.projections.grading.statements import UNSPACED, plain

_BOLD = re.compile(r"\*\*(.+?)\*\*")
_NUMBER = re.compile(
    r"(?P<sign>(?<![\w)])-)?(?P<currency>[¤€£¥])?(?<![\w.^])"
    r"(?:(?P<whole>\d+) (?=\d+/\d))?"
    r"(?:(?P<comma>(?<!\d,)(?:0,\d+|(?:\d{1,3}(?:[. ]\d{3})+|\d+),\d\d?)(?![.,]?\d))"
    # Points group thousands where there are several, or before euros, which have two decimals.
    r"|(?P<dotted>[1-9]\d{0,2}(?:(?:\.\d{3}){2,}(?![.,]?\d)|\.\d{3}(?= ?(?:€|(?i:euros?|eur)\b))))"
    r"|(?P<digits>(?:\d{1,3}(?:(?:,\d{3})+|(?: \d{3})+(?!/))(?!\d)|\d+)"
    r"(?:\.\d+)?(?:e[-+]?\d+|E[-+]\d+)?|\.\d+))"
    r"(?: ?/ ?(?P<over>\d+))?"
    r"(?: ?(?P<unit>%|(?:percent|thousand|million|billion)\b))?"
)
_EITHER_SEPARATOR = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
"""1.800 and 1,800 are each 1800 in some languages and 1.8 in others."""
_UNITS = {"%": 0.01, "percent": 0.01, "thousand": 1e3, "million": 1e6, "billion": 1e9}
_MEASURES = {
    "mm": "mm|millimet(?:er|re)s?",
    "cm": "cm|centimet(?:er|re)s?",
    "m": "m|met(?:er|re)s?",
    "km": "km|kilomet(?:er|re)s?",
    "inch": "inch(?:es)?",
    "foot": "ft|foot|feet",
    "mile": "mi|miles?",
    "mg": "mg|milligrams?",
    "g": "g|grams?",
    "kg": "kg|kilograms?",
    "ml": "ml|millilit(?:er|re)s?",
    "l": "l|lit(?:er|re)s?",
    "ms": "ms|milliseconds?",
    "second": "s|secs?|seconds?",
    "minute": "mins?|minutes?",
    "hour": "h|hrs?|hours?",
    "day": "days?",
    "week": "weeks?",
    "month": "months?",
    "year": "years?",
    "cent": "cents?",
    "dollar": "dollars?|usd",
    "euro": "euros?|eur",
    "pound": "pounds?|gbp",
    "am": r"a\.?m",
    "pm": r"p\.?m",
    "celsius": "° ?c|(?:degrees )?celsius",
    "fahrenheit": "° ?f|(?:degrees )?fahrenheit",
}
_SIZES = (
    {"mm": 1, "cm": 10, "m": 1e3, "km": 1e6, "inch": 25.4, "foot": 304.8, "mile": 1_609_344},
    {"mg": 1, "g": 1e3, "kg": 1e6},
    {"ml": 1, "l": 1e3},
    {"ms": 1, "second": 1e3, "minute": 6e4, "hour": 3.6e6, "day": 8.64e7, "week": 6.048e8},
    {"month": 1, "year": 12},
    {"cent": 1, "dollar": 100},
    {"cent": 1, "euro": 100},
)
"""The units that convert exactly into each other, each in the smallest of them."""
_CURRENCIES = {"¤": "dollar", "€": "euro", "£": "pound"}
_MEASURE = re.compile(
    r" ?(?:{})\b".format("|".join(f"(?P<{name}>{forms})" for name, forms in _MEASURES.items())),
    re.I,
)
_MYRIADS = dict.fromkeys("万萬만", 1e4) | dict.fromkeys("亿億억", 1e8) | dict.fromkeys("千천", 1e3)
# 千米 and 千克 are kilometres and kilograms.
_IN_MYRIADS = re.compile(r"(?:\d[\d,]*(?:\.\d+)? ?(?:[万萬만亿億억]|[千천](?![米克瓦卡])) ?)+\d*")
_SMALL_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS_WORDS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL_WORDS.split())} | {
    word: 20 + 10 * place for place, word in enumerate(_TENS_WORDS.split())
}
_SPELT = re.compile(rf"\b({'|'.join(_WORDS)})\b(?:[- ]({'|'.join(list(_WORDS)[1:10])})\b)?", re.I)


@dataclass(frozen=True)
class Quantity:
    written: float
    factor: float = 1.0
    """What a unit such as % or million multiplies it by."""
    decimals: int = 0
    fraction: bool = False
    abroad: float | None = None
    """Its value where the point and the comma swap their meanings, if it can be read that way."""
    measure: str | None = None
    """The unit after it, if that is one of `_MEASURES`."""

    def verdict(self, reference: "Quantity") -> bool | None:
        """Return None where only the other meaning of a separator would make the two match.

        A number in another unit that does not convert to the reference is unclear too.
        """
        if self.measure and reference.measure and self.measure != reference.measure:
            if self.matches(reference):
                return False
            both = {self.measure, reference.measure}
            ratios = (s[self.measure] / s[reference.measure] for s in _SIZES if both <= s.keys())
            converted = (replace(self, written=self.written * each) for each in ratios)
            return any(each.matches(reference) for each in converted) or None
        if self.matches(reference):
            return True
        if self.abroad and replace(self, written=self.abroad).matches(reference):
            return None
        if reference.abroad and self.matches(replace(reference, written=reference.abroad)):
            return None
        return False

    def matches(self, reference: "Quantity") -> bool:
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


def lone_quantity(text: str, *, with_unit: bool = True) -> Quantity | None:
    """Return the number that is all of a text."""
    text = _readable(text)
    number = _NUMBER.match(text)
    # One lower-case word after a number is its unit; "12 Angry Men" is a title.
    unit = rf"(?: ?[a-z°][a-z/]*| ?[{UNSPACED}가-힣]{{1,2}})?" if with_unit else ""
    return (
        _quantity(number) if number and re.fullmatch(rf"{unit}\.?", text[number.end() :]) else None
    )


def quantities(statement: str) -> list[Quantity]:
    """Return the numbers that a statement may be giving as its result."""
    bold = [part for part in _BOLD.findall(statement) if re.search(r"\d", part)]
    text = _readable(bold[-1] if len(bold) == 1 else statement)
    aside_removed = re.sub(r"\([^()]*\)|,? (?:because|since|which)\b.*|, ?因[为為].*", "", text)
    for part in (aside_removed.rpartition("=")[2], text):
        if found := [_quantity(match) for match in _NUMBER.finditer(part)]:
            hedged = re.search(r"\b(?:or|oder|ou|или)\b|或|または|또는|\d ?[-+*×x] ?\d", part)
            return found[:1] if _NUMBER.match(part.strip()) and not hedged else found
    spelt = _SPELT.findall(text)
    return [Quantity(float(_WORDS[a.lower()] + _WORDS.get(b.lower(), 0))) for a, b in spelt]


def _readable(text: str) -> str:
    """A lone dollar sign is money and not LaTeX, so it is kept from `plain` as ¤."""
    return _in_digits(plain(re.sub(r"\$(?=\d)", "¤", text) if text.count("$") == 1 else text))


def _in_digits(text: str) -> str:
    def written(match: re.Match[str]) -> str:
        total = group = 0.0
        for digits, mark in re.findall(r"(\d+(?:\.\d+)?)(\D?)", re.sub("[ ,]", "", match[0])):
            factor = _MYRIADS.get(mark, 1.0)
            if factor > 1e3:
                total, group = total + (group + float(digits)) * factor, 0.0
            else:
                group += float(digits) * factor
        return f"{total + group:.15g} "

    return text if text.isascii() else _IN_MYRIADS.sub(written, text).strip()


def _quantity(match: re.Match[str]) -> Quantity:
    if match["comma"]:
        digits = re.sub("[. ]", "", match["comma"]).replace(",", ".")
    elif match["dotted"]:
        digits = match["dotted"].replace(".", "")
    else:
        digits = re.sub("[, ]", "", match["digits"])
    value, over = float(digits), float(match["over"] or 1)
    value = float(match["whole"] or 0) + (value / over if over else math.nan)
    mantissa, _, power = digits.partition("e")
    decimals = len(mantissa.partition(".")[2])
    value, abroad = -value if match["sign"] else value, None
    if either := _EITHER_SEPARATOR.fullmatch(match["digits"] or ""):
        abroad = value * 1000 if either[1] == "." else value / 1000
    measure = _MEASURE.match(match.string, match.end())
    return Quantity(
        value,
        _UNITS.get(match["unit"], 1.0),
        # The last digit of 1.25e-9 is the eleventh decimal.
        int(min(decimals + float(power[1:]), 400)) if power[:1] == "-" else decimals,
        bool(match["over"]),
        abroad,
        measure.lastgroup if measure else _CURRENCIES.get(match["currency"]),
    )
