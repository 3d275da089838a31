"""Which option an answer chose: by its letter, or failing that by the option's text."""

import re
from collections.abc import Mapping
from functools import lru_cache

from peerjury.projections.grading import phrases
from peerjury.projections.grading.quantities import lone_quantity
from peerjury.projections.grading.statements import located, plain, regular, sentences

_LEADING_LETTER = re.compile(
    r"(?:(?i:(?:(?:the|die|la|l'|a) ?)?(?:option|choice|opción|opção|opzione)|вариант|选项) )?"
    r"[(\[]?(?:([A-Ja-j])(?:[)\].:](?![\w)])|$)"
    # "A" and "I" are words too, and any letter may be a variable.
    r"|([B-HJ]|[AI](?! (?!(?:because|since|as|is|or|and)\b)[a-zà-ÿ]))\b(?![-'^_(]| ?[=+*/<>]))"
)
_NAMED_LETTER = re.compile(
    r"(?<![A-Za-z])\(([A-J])\)|(?<![\w(])([A-J])\)"
    r"|(?:\b(?i:option|choice|choose|pick|select|with|is|to|opción)|选项?|選) ([A-J])\b(?!')"
)
_OR = r"or|oder|ou|o|или|或者?|または|か|또는"
_HEDGE = re.compile(rf"\W*(?:{_OR}|and|und|et|y|和|/|,|、) ?\(?(?:[A-HJ]|I[IV]+)\b")
_DENIAL = re.compile(r"\b(?:not|or|wrong|incorrect|nicht|pas|no|oder|ou|не|none)\b|不|或", re.I)
_OPTION = re.compile(r"^\(?([A-Z])[.)] +(.+(?:\n(?!\(?[A-Z][.)] ).+)*)", re.M)


@lru_cache(maxsize=4096)
def options_in(question: str) -> dict[str, str]:
    """Return the last lettered list in a question."""
    found: dict[str, str] = {}
    for letter, text in _OPTION.findall(question):
        if letter == "A":
            found = {}
        if letter == chr(ord("A") + len(found)):
            found[letter] = text
    return found if len(found) > 1 else {}


def chosen(text: str, options: Mapping[str, str]) -> str | None:
    """Return the letter that the answer settles on, or None if that is unclear."""
    text = text.replace("\\ ", " ")  # A sentence set as mathematics.
    # "A: ..." is as likely to discuss the first option as to announce an answer.
    if announced := re.search(r"(?:^|\n)A: *\(?([A-J])\)?\.?\Z", text):
        return announced[1]
    final, after = located(text, after_a=False)
    said = sentences(text)
    if final:
        # A boxed result may be followed by its letter.
        places = [final, located(after, after_a=False)[0] or "", *sentences(after)[-1:]]
    elif len(re.findall(r"^\W{0,3}[A-J][).:]", text, re.M)) > 1:
        return None if _LEADING_LETTER.match(plain(said[-1])) else _named(plain(said[-1]))
    else:
        places = [said[0], said[-1]]
    # An option such as "I and II", "H. Ross Perot" or "e" would pass for a letter.
    whole = _as_written(final or text, options)
    if len(whole) == 1 and not re.fullmatch(r"\(?[A-J]\)?\.?", plain(final or text)):
        return whole[0]
    for at, place in enumerate(map(plain, places)):
        leading = _LEADING_LETTER.match(place)
        if leading and not (final and at == 2):
            hedged = _HEDGE.match(place, leading.end())
            return None if hedged else (leading[1] or leading[2]).upper()
        if not leading and (letter := _named(place)):
            return letter
    return _by_text(final or said[-1], options)


def _named(place: str) -> str | None:
    named = {"".join(groups) for groups in _NAMED_LETTER.findall(place)}
    return named.pop() if len(named) == 1 and not _DENIAL.search(place) else None


def _by_text(place: str, options: Mapping[str, str]) -> str | None:
    """Return the one option that a statement gives: as written, by value, or in a sentence."""
    found = _as_written(place, options)
    if not found and (number := lone_quantity(place, with_unit=False)):
        values = {key: lone_quantity(text, with_unit=False) for key, text in options.items()}
        exact = (number.written, number.factor)
        found = [
            key for key, each in values.items() if each and (each.written, each.factor) == exact
        ]
    if not found:
        # Words lose their signs and operators, so an option with any must be given whole.
        worded = {
            key: phrases.words(plain(text))
            for key, text in options.items()
            if re.search(r"[^\W\d]{3}|[^\W\x00-\u0fff]", text) and not re.search(r"[\d\\=+]", text)
        }
        said = f" {phrases.words(plain(place))} "
        for key in sorted(worded, key=lambda key: -len(worded[key])):
            if f" {worded[key]} " in said:
                found.append(key)
                said = said.replace(f" {worded[key]} ", " ")
        if found and (_DENIAL.search(said) or not phrases.states(place, worded[found[0]])):
            return None
    return found[0] if len(found) == 1 else None


def _as_written(place: str, options: Mapping[str, str]) -> list[str]:
    return [key for key, text in options.items() if _squeezed(text) == _squeezed(place)]


@lru_cache(maxsize=4096)
def _squeezed(text: str) -> str:
    text = re.sub(r"\\[dt](?=frac)", r"\\", regular(text))
    dressing = r"\\(?:text\w*|mathrm|left|right|[()\[\]])|\\(?=[%$])|\*\*|[\s$]"
    return re.sub(r"\{(\w+)\}", r"\1", re.sub(dressing, "", text).replace("}{", "}/{")).rstrip(".")
