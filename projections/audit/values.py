"""Values, denominators and dates, read as people type them. What is unclear is None."""

import calendar
import math
import re
import unicodedata
from datetime import date

PRICE_BASES = ("input", "output", "blended", "cache_hit", "self_host")

_ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_HEDGE = r"(?:[\s~≈∼<>≤≥=*\"'`+]|(?:about|approx|around|roughly|circa|est|up to|over)[a-z]*+\.?)*"
_CURRENCY = r"(?:us\s?\$|usd|[$€£¥]|eur|gbp|cny|rmb)?\s*"
_DIGITS = r"\d{1,3}(?:[ '’_]\d{3})+(?!\d)(?:[.,]\d+)?|(?:\d+(?:[.,]\d+)*|[.,]\d+)(?:e[-+]?\d+)?"
_TIMES = r"(?:\s*(k|m|b|mn|mil|thousand|million|billion)(?![^\W\d]))?"
_AMOUNT = re.compile(rf"{_HEDGE}{_CURRENCY}({_DIGITS}){_TIMES}")
_RANGE_END = re.compile(rf"\s*%?\s*(?:[-–—]|to)\s*{_CURRENCY}({_DIGITS}){_TIMES}")
_UNIT_MULTIPLE = re.compile(
    r"(?:^|\(|\bin )(k|m|b|thousand|million|billion)(?:s\b(?<![kmb]s)|\b|(?=tok))"
)
_OUT_OF = re.compile(r"\s*(?:/|out of|of)\s*(\d+)(?![\w.,])")
_MULTIPLES = {"k": 1e3, "t": 1e3, "m": 1e6, "b": 1e9}
_PER = {
    1e6: r"(?<![\w.$])(?:1 ?)?(?:m|mtok\w*|million)\b|1[, ]?000[, ]?000\b",
    1e3: r"(?<![\w.$])(?:1 ?)?(?:k|ktok\w*|thousand)\b|(?<![\d.$])1[, ]?000\b",
    1: r"(?:/|per) ?(?:(?:in|out)put )?tok(?:en)?\b",
}
_FOREIGN = re.compile(r"[€£¥元₹]|\b(?:eur|euros?|gbp|cny|rmb|yuan|jpy|inr)\b")
_BASIS_WORDS = {
    "self_host": r"self ?host|on ?prem|\bgpu|\blocal|own hardware",
    "blended": r"blend|\b\d ?: ?1\b|\bavg\b|average|combined|\bmixed\b",
    "cache_hit": r"(?<!un)(?<!non )(?<!no )(?<!not )(?<!without )cach(?!e miss)",
    "output": r"output|completion|generated|\bout\b",
    "input": r"input|prompt|\bin\b(?! usd)|cache miss|uncached",
}

_CLOSED = re.compile(
    r"api only|only (?:\w+ ){0,3}api|closed|proprietary|^(?:no|false|api)$|not open"
    r"|no (?:\w+ )?weights|weights (?:\w+ )?(?:not |un)(?:released|available|published|public)"
)
_RESTRICTED = re.compile(r"non ?commercial|\bnc\b|restrict|research|custom|community|partial")
_OPEN = re.compile(r"\b(?:open|mit|apache|bsd|permissive|yes|true)\b")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def _plain(text: str | None) -> str:
    return unicodedata.normalize("NFKC", text or "").casefold().strip()


def words_of(*texts: str | None) -> str:
    """Join texts in lower case, with hyphens and underscores as spaces."""
    return re.sub(r"[\s_\-‐–]+", " ", " ".join(map(_plain, texts))).strip()


def _decimal(digits: str) -> float | None:
    digits = re.sub(r"[ '’_]", "", digits)
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", digits):
        digits = digits.replace(",", "")
    elif re.fullmatch(r"[1-9]\d{0,2}((\.\d{3}){2,}|(\.\d{3})+,\d+)", digits):
        digits = digits.replace(".", "")
    try:
        number = float(digits.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def read_amount(typed: str | None, *, percent: bool = False) -> float | None:
    """Read the number that a text starts with. A range gives its middle.

    With `percent`, `29/30` is a share of 100, and anything over 100 is unreadable.
    """
    text = _ASIDE.sub(" ", _plain(typed))
    if not (found := _AMOUNT.match(text)) or (number := _decimal(found[1])) is None:
        return None
    times = _MULTIPLES[found[2][0]] if found[2] else 1
    if end := _RANGE_END.match(text, found.end()):
        end_times = _MULTIPLES[end[2][0]] if end[2] else 1
        low, high = number * (times if found[2] else end_times), (_decimal(end[1]) or 0) * end_times
        if high < low:  # A date or a version, not a range.
            return None
        number, times = (low + high) / 2, 1
    elif percent and (whole := _OUT_OF.match(text, found.end())):
        number = 100 * number / float(whole[1]) if float(whole[1]) else math.inf
    number *= times
    return number if number <= (100 if percent else 1e18) else None


def read_percentage(typed: str | None, denominator: str | None) -> float | None:
    """A bare 0.96 may be 96% or 0.96%, so it is unreadable unless its unit says which."""
    amount, unit = read_amount(typed, percent=True), words_of(typed, denominator)
    is_bare = not (_OUT_OF.search(_plain(typed)) or re.search(r"%|per ?cent|\b100\b", unit))
    if not (amount and amount < 1 and is_bare):
        return amount
    is_share = re.search(r"fraction|proportion|\b0 (?:to )?1\b", unit)
    return round(100 * amount, 12) if is_share else None


def read_quantity(typed: str | None, denominator: str | None, anchor: float) -> float | None:
    """Read an amount whose multiple may stand in its unit, as 256 in `K tokens` does."""
    amount, found = read_amount(typed), _AMOUNT.match(_ASIDE.sub(" ", _plain(typed)))
    if amount is None or found is None or found[2] or amount >= 10_000:
        return amount
    if unit := _UNIT_MULTIPLE.search(words_of(denominator)):
        return amount * _MULTIPLES[unit[1][0]]
    # Where the usual figure is in the millions, 128.000 is no count with three decimals.
    grouped = anchor >= 100_000 and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", found[1])
    return round(amount * 1000, 6) if grouped else amount


def read_price(
    typed: str | None, denominator: str | None, wanted: str | None
) -> tuple[float | None, str | None]:
    """Read a price per million tokens, and its basis. Of several, take the one that is wanted."""
    text = _plain(typed)
    parts = [part.strip() for part in re.split(r";|,\s|\s/\s(?=\D*\$)|/(?=\$)|\(|\)", text)]
    priced = [part for part in parts if re.search(r"\$\s*[\d.]|^[\d.]+(?![\d.]*:)", part)]
    basis = price_basis(text) or price_basis(denominator)
    if len(priced) > 1:
        # Unlabelled prices are quoted input first.
        bases = [price_basis(part) for part in priced]
        bases[0] = bases[0] or ("input" if basis in (None, "blended") else price_basis(denominator))
        chosen = bases.index(wanted) if wanted in bases else 0
        text, basis = priced[chosen], bases[chosen]
    if re.match(r"free\b", text):
        return 0.0, basis
    if (amount := read_amount(re.sub(r"^[a-z ]*put\W*?(?=[$\d~.])", "", text))) is None:
        return None, basis
    if re.search(r"¢|\bcents?\b", text):
        amount /= 100
    units = (words_of(*re.findall(r"(?:/|per).*", _plain(typed))), words_of(denominator))
    tokens = next((n for unit in units for n, per in _PER.items() if re.search(per, unit)), 1e6)
    return round(amount * 1e6 / tokens, 12), basis


def price_basis(*texts: str | None) -> str | None:
    """Name what a price is for: one of `PRICE_BASES`, or `other_currency`. None if unsaid."""
    text = words_of(*texts)
    named = [basis for basis, words in _BASIS_WORDS.items() if re.search(words, text)]
    if _FOREIGN.search(text):
        return "other_currency"
    if named[:2] == ["output", "input"]:
        return "blended"
    return named[0] if named else None


def read_openness(typed: str | None) -> float | None:
    """Read points, or words: 100 for open weights, 50 under a restrictive licence, 0 for closed."""
    if (points := read_amount(typed, percent=True)) is not None:
        return points
    text = words_of(typed)
    if _CLOSED.search(text):
        return 0.0
    if _RESTRICTED.search(text.replace("unrestricted", "")):
        return 50.0
    return 100.0 if _OPEN.search(text.replace("open router", "")) else None


def read_date(typed: str | None) -> date | None:
    """Return the latest day that a date can mean, so that vagueness never makes a claim stale."""
    text = _plain(typed)
    if packed := re.match(r"((?:19|20)\d\d)(\d\d)(\d\d)(?!\d)", text):
        return _day(*map(int, packed.groups()))
    text = re.sub(r"[t ]\d\d?:\d\d.*", "", text)
    numbers = [int(digits) for digits in re.findall(r"(?<!\d)\d{1,4}(?!\d)", text)]
    years = [number for number in numbers if 1900 < number < 2200]
    if len(years) != 1:
        return None
    year, rest = years[0], [number for number in numbers if number != years[0]]
    if quarter := re.search(r"q([1-4])", text):
        return _day(year, 3 * int(quarter[1]))
    if months := [word[:3] for word in re.findall("[a-z]+", text) if word[:3] in _MONTHS]:
        return _day(year, _MONTHS.index(months[0]) + 1, *rest[:1])
    if len(rest) == 2 and numbers[0] != year:
        return max(filter(None, (_day(year, *rest), _day(year, *rest[::-1]))), default=None)
    return _day(year, *rest[:2])


def _day(year: int, month: int = 12, day: int | None = None) -> date | None:
    try:
        return date(year, month, calendar.monthrange(year, month)[1] if day is None else day)
    except ValueError:
        return None


def figure(value: float) -> str:
    """Write a value of any size briefly: 1,048,576, 36.4 or 0.028."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
