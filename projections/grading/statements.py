"""Finding an answer's final statement, and taking its formatting off."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff"
"""The scripts that are written without spaces."""
_EASTERN = f"[{UNSPACED}\uac00-\ud7af]"

_BRACED = r"(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\})*"
_BOXED = re.compile(rf"\\(?:boxed|fbox)\s*\{{({_BRACED})\}}")
_BETWEEN_BOXES = re.compile(r"(?:[\s$,]|\\[()\[\],; ]|\\q?quad|(?:\\text\{ ?)?and ?\}?)*")
_SAYS = r"[*_ ]*(?:(?:{})[*_ ]*[:：]?|[:：=]|(?=\n))(?:[*_]+(?=\s))?\s*(?=(.+))"
_IS = _SAYS.format(r"(?:is|would be|will be)\b")
_FIRM_MARKERS = (
    _BOXED,
    re.compile(r"<answer>\s*([^<]+)</answer>", re.I),
    # Four hashes also open a Markdown heading, which is never the last line.
    re.compile(r"####[ \t]*(.+)\s*\Z|^####[ \t]*([-$]*\d[\d,.]*)[ \t]*$", re.M),
    re.compile(rf"\bfinal answer\b{_IS}", re.I),
)
_ANSWER_ABROAD = (
    "antwort|antwoord|réponse|respuesta|resposta|risposta|svar(?:et)?|odpowiedź|cevap"
    "|jawaban(?:nya)?|jibu|đáp án|ответ|відповідь|απάντηση|उत्तर|উত্তর|الإجابة|الجواب|התשובה"
)
_LOOSE_MARKERS = (
    re.compile(rf"\b(?:answer|correct (?:option|choice))\b{_IS}", re.I),
    re.compile(r'"(?:final_)?answer"\s*:\s*"?([^"}\n]+)', re.I),
    re.compile(
        rf"\b(?:{_ANSWER_ABROAD})(?: (?:corr?e[ct]+[ae]|finale?|đúng|الصحيحة))?\b"
        + _SAYS.format(r"(?:ist|lautet|is|est|es|é|è|är|er|to|adalah|ni|là|είναι|هي|هو|היא)\b|—"),
        re.I,
    ),
    re.compile(
        "(?:答案|正确选项|答え|正解|정답|(?<![가-힣])답|คำตอบ)"
        + _SAYS.format("应?该?[是为為选]|は、?|은|คือ")
    ),
)
_AFTER_A = re.compile(r"(?:^|\s)A:[ \t]*(.+)")
_CUES = {
    _FIRM_MARKERS[-1].pattern: ["final answer"],
    _LOOSE_MARKERS[0].pattern: ["answer", "correct "],
    _LOOSE_MARKERS[2].pattern: re.findall(r"(?:^|\|)([a-z]+)(?=[|(])", _ANSWER_ABROAD),
    _LOOSE_MARKERS[3].pattern: [],
    _AFTER_A.pattern: ["a:"],
}
"""The markers that are slow to search for. ASCII text that has none of its cues cannot hold one."""
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|St)\.)(?<!\\!)\s+(?=[A-ZÀ-ÞА-Я가-힣])"
    r"|(?<=[。！？।])\s*(?=\S)|\n+"
)
_THEREFORE = re.compile(
    r"[,;] (?:and |und |et |y )?(?:so|thus|hence|therefore|also(?= (?:sind|ist|hat)\b)|daher|somit"
    r"|deshalb|donc|así que|por lo tanto|portanto|quindi|поэтому|значит)\b"
    r"|所以|因此|[,，]\s*(?:一共|总共|總共|共计)|したがって|よって|なので|따라서|그래서|므로"
)
_FORMATTING = re.compile(r"[\\{}`$*_^<]")
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_SIGNS = str.maketrans("−–‒⁄٫٬。", "---/.,.")
UNIT = r"\\(?:text|mbox|mathrm)\{(?![eixyz]\})[a-zA-Z ./~]*"
"""A unit in LaTeX, up to its power or closing brace."""
_UNIT_POWER = re.compile(
    rf"((?:(?<=\d)|(?<=\d ))(?:[ck]?m|mm|ft|in|units?)\b|{UNIT}\}}?)\^(?:\{{-?[123]\}}|[23])"
)
_FRACTION = re.compile(r"(-?) ?\\[dtc]?frac *(?:\{(-?)(\d+)\}|(\d)) *(?:\{(\d+)\}|(\d))")


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text)


def conclusion(sentence: str) -> str:
    """Return what follows a sentence's last "so" or "therefore", if that holds a number."""
    last = _THEREFORE.split(sentence)[-1]
    return last if re.search(r"\d", last) else sentence


def statement(text: str, *, after_a: bool = True) -> str | None:
    """Return what follows the last marker of a final answer, the firmest kind first."""
    return located(text, after_a=after_a)[0]


def located(text: str, *, after_a: bool = True) -> tuple[str | None, str]:
    """Return the final statement, and the text from where its marker ends."""
    for markers in (_FIRM_MARKERS, (*_LOOSE_MARKERS, _AFTER_A) if after_a else _LOOSE_MARKERS):
        possible = _possible(markers, text)
        if found := [match for marker in possible for match in marker.finditer(text)]:
            last = max(found, key=lambda match: match.start())
            said, after = last[last.lastindex or 0], text[last.end() :]
            if last.re is _BOXED:
                return _boxes(text), after
            if not plain(said):  # Display mathematics opens on a line of its own.
                said = text[last.end(last.lastindex or 0) :].strip()
            return sentences(said)[0], after
    return None, ""


def _possible(markers: Sequence[re.Pattern[str]], text: str) -> Sequence[re.Pattern[str]]:
    if not text.isascii():
        return markers
    holds = text.lower().__contains__
    return [each for each in markers if any(map(holds, _CUES.get(each.pattern, [""])))]


def _boxes(text: str) -> str:
    """Boxes side by side are one list."""
    *earlier, last = _BOXED.finditer(text)
    parts = [last[1]]
    while earlier and _BETWEEN_BOXES.fullmatch(text, earlier[-1].end(), last.start()):
        last = earlier.pop()
        parts.insert(0, last[1])
    return " ".join(", ".join(dict.fromkeys(parts)).split())


def _is_bare(text: str) -> bool:
    """Tell quickly that a text has no formatting, as most sentences have none."""
    return text.isascii() and not _FORMATTING.search(text)


@lru_cache(maxsize=64)  # Reading one statement asks for it several times.
def regular(text: str) -> str:
    """Write signs, digits and powers one way, and drop degrees and the powers of units."""
    if _is_bare(text):
        return text
    if not text.isascii():
        text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text)
        text = re.sub("[⁰¹²³⁴-⁹⁻]+", lambda raised: f"^{{{raised[0].translate(_RAISED)}}}", text)
        text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    text = re.sub(r"<<[^<>]*(?:>>|$)|\\!|\\(?<=\d\\),(?=\d)|\^\{?\\circ\}?", "", text)
    text = re.sub(r"\\(?<!\\\\)[,;: ]", " ", text).replace("{,}", ",")
    if "^" not in text:
        return text
    text = re.sub(
        r"(?<=\d) ?(?:\\times|\\cdot|[×x*·]) ?10\^(?:\{(-?\d+)\}|(-?\d+))", r"e\1\2", text
    )
    return _UNIT_POWER.sub(r"\1", text)


def slashed(text: str) -> str:
    """Write LaTeX's fractions of whole numbers with a slash."""

    def written(match: re.Match[str]) -> str:
        sign = "-" if match[1] != (match[2] or "") else ""
        return f" {sign}{match[3] or match[4]}/{match[5] or match[6]}"

    return _FRACTION.sub(written, text) if "frac" in text else text


@lru_cache(maxsize=64)
def plain(text: str) -> str:
    """Take off Markdown, LaTeX and calculator notes."""
    if _is_bare(text):
        return " ".join(text.split())
    text = slashed(regular(text))
    text = re.sub(r"\\(?:text\w*|math\w+|mbox|boxed)|\\[()\[\]]|[\\{}`$]|\*\*|__|^\*|\*$", "", text)
    if not text.isascii():  # No space parts a number or a letter from these scripts.
        text = re.sub(rf"(?<={_EASTERN})(?=[-\dA-Za-z])|(?<=[A-Za-z])(?={_EASTERN})", " ", text)
    return " ".join(text.split())
