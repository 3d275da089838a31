"""Whether an answer states a short text, in any script."""

import re
import unicodedata

from peerjury.projections.grading.statements import UNSPACED, plain, sentences, statement

# These marks are accents or optional vowels. Others, as in パ and バ, make the letter.
_ACCENTS = re.compile("(?<=[a-zα-ωе])[\u0300-\u036f]+|[\u0591-\u05c7\u064b-\u0652]")
_INDIC = "\u0900-\u0963\u0966-\u0dff"
# Scripts without spaces are matched a character at a time, but a run of katakana is a word.
_WORD = re.compile(rf"[ァ-ヺー]+|(?![、-〿・])[{UNSPACED}]|(?:[^\W{UNSPACED}]|[{_INDIC}])+[+#]*")
_KOREAN_ENDINGS = re.compile(
    r"(?<=\w)(?:입니다|이다|이에요|예요|였습니다|이었습니다|에서|[이가은는을를의에])+\b"
)
_NOT_BEFORE = "not|nicht|pas|no es|não é|non è|niet|не|不 是|并 非"
_NOT_AFTER = "(?:で は|じ ゃ) (?:な|あ り ま せ)|아니|아닙"
_OPERATORS = {"<=": "le", "≤": "le", ">=": "ge", "≥": "ge", "!=": "ne", "<>": "ne", "≠": "ne"}
_OPERATORS |= {"<": "lt", ">": "gt", "==": "eq", "=": "eq"}
_TAG = re.compile(r"</?[a-z]\w*>")
_OPERATOR = re.compile(rf"""(?<=[\w)'"]) ?({"|".join(_OPERATORS)}) ?(?=[-\w('"])""")
_ANY_OPERATOR = re.compile(f"[{''.join(_OPERATORS)}]")
_IN_A_NUMBER = re.compile(r"-(?<![\w)-]-)(?=\d)|\.(?<=\d\.)(?=\d)")
_NO_VERDICT = re.compile(
    r" (?:no (?:idea|clue|problem|worries|doubt|comment|information)"
    r"|(?:yes|true) (?:or|and|nor) (?:no|false))(?= )"
)
_OR = "or|oder|ou|или|或|或 者|还 是|ま た は|또"
_NAMES_ANOTHER = (
    "New|Old|(?:North|South|East|West)(?:ern)?|Central|Upper|Lower|Inner|Outer|Little|Latin"
    "|Equatorial|Papua|Nova|Nouvelle|Nueva|Nuevo|Neu|Holy"
)
_COMPOUND = re.compile(
    rf"(?P<before>\b(?:{_NAMES_ANOTHER})[ -](?=[A-Z])|(?i:\b(?:vice[ -]|(?:non|anti|ex|semi)-)))"
    r"(?=(?P<after>\w+))"
    r"|\b(?P<first>\w+)(?= (?P<last>City|Jr|(?:di|mon|per)?oxide|(?:chlor|fluor|sulf)ide)\b)"
)
"""New York is not York, though William Shakespeare is Shakespeare, so only known words count."""
_MENTION = " @ "
"""It stands for the phrase that is sought. `words` leaves no such sign."""
_DENIED = re.compile(rf" (?:{_NOT_BEFORE}){_MENTION}|{_MENTION}(?:{_NOT_AFTER})")
_DOUBTED = re.compile(
    rf"{_DENIED.pattern}| (?:never|than|nor|{_OR}){_MENTION}|{_MENTION}(?:{_OR}) "
)


def words(text: str) -> str:
    """Return the words without case, accents, punctuation or articles.

    A comparison, a minus sign and a decimal point change the meaning, and so are kept.
    """
    text = _TAG.sub(" ", text.casefold().replace("n't", " not"))
    if _ANY_OPERATOR.search(text):  # Several times quicker to rule out.
        text = _OPERATOR.sub(lambda found: f" _{_OPERATORS[found[1]]} ", text)
    text = _IN_A_NUMBER.sub("_", text)
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text)
        text = _KOREAN_ENDINGS.sub("", unicodedata.normalize("NFC", _ACCENTS.sub("", letters)))
    found = _WORD.findall(text)
    return " ".join([word for word in found if word not in ("a", "an", "the")] or found)


def states(text: str, expected: str) -> bool | None:
    """Whether the answer gives `expected`, which `words` made; None if it only mentions it."""
    final = statement(text)
    written = [plain(each) for each in ([final] if final else sentences(text))]
    said = [
        f" {words(_longer_names_marked(each, expected))} " if _may_hold(each, expected) else ""
        for each in written
    ]
    for pair in (("yes", "no"), ("true", "false")):
        if expected in pair:
            first, last = _verdict_words(said[0]), _verdict_words(said[-1])
            ends = (*first[:1], *last[-1:], *last[:1])
            return next((word == expected for word in ends if word in pair), None)
    phrase = f" {expected} "
    if not any(phrase in sentence for sentence in said):
        return False
    # With one sign for the phrase, the patterns are the same for every reference.
    # Two mentions side by side share a space, so the second takes another pass.
    marked = [sentence.replace(phrase, _MENTION).replace(phrase, _MENTION) for sentence in said]
    if not any(_MENTION in _DENIED.sub(" ", sentence) for sentence in marked):
        return False
    stated = [sentence for sentence in (marked[0], marked[-1]) if _MENTION in sentence]
    return True if stated and not any(map(_DOUBTED.search, stated)) else None


def _may_hold(sentence: str, expected: str) -> bool:
    """Rule most sentences out quickly. `words` adds none but "not", and those with a sign."""
    if not sentence.isascii() or expected in ("yes", "no", "true", "false"):
        return True
    lower = sentence.lower()
    return all(word in lower for word in expected.split() if word.isalnum() and word[:3] != "not")


def _longer_names_marked(sentence: str, expected: str) -> str:
    """Mark the "York" of "New York" as another word, unless `expected` has the whole name."""

    def marked(found: re.Match[str]) -> str:
        if found["before"]:
            is_expected = words(found["before"] + found["after"]) in expected
        else:  # New York City is New York, but Mexico City is not Mexico.
            is_expected = words(found["last"]) in expected or " " in expected
        return found[0] if is_expected else f"{found[0]}_"

    return _COMPOUND.sub(marked, sentence)


def _verdict_words(sentence: str) -> list[str]:
    """Drop "no idea" and "yes or no", which choose neither, and read "not true" as false."""
    sentence = _NO_VERDICT.sub("", sentence)
    return sentence.replace(" not true ", " false ").replace(" not false ", " true ").split()
