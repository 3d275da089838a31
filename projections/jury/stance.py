"""Whether a reason praises or blames, from its words. English only.

An embedding tells what a reason speaks of, and rates "it checked" beside "it never checked" as
nearly the same. These word lists supply the direction that it misses.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

_WORD = re.compile(r"[a-z]+(?:['’]t)?|[.,;:!?]")
_CONTENT = re.compile(
    r"\bnothing (?:\w+ )?to \w+(?: or \w+)?|\bno \w+ (?:is |are )?(?:needed|required)"
)
_NEGATION = re.compile(
    r"no|not|never|without|none|nothing|neither|cannot|\w+n['’]t|hardly|zero|free"
    r"|fail(?:s|ed|ing)?|forg[eo]ts?|neglect\w*|avoid\w*|fixe[sd]|caught"
)
_PRAISE = re.compile(
    r"(?:correct|accurate|clear|complete|proper|appropriate|thorough|excellent|perfect|flawless"
    r"|sound|solid|strong|clean|concise|precise|efficient|effective|successful|comprehensive"
    r"|sensible|logical|coherent|consistent|relevant|helpful|safe|secure|valid|careful|exact"
    r"|faithful|neat|superb|exceptional|impressive|elegant|nice|full|adequate|sufficient)(?:ly)?"
    r"|good|great|well|right|fine|outstanding|exemplary|tidy|robust|reliable|ideal|readable|true"
    r"|easy|spot|pass(?:es|ed)?|works|succe(?:eds?|eded|ss)|satisf(?:ies|ied)|meets|met|solve[sd]"
    r"|present|documented|acceptable|handle[sd]"
)
_BLAME = re.compile(
    r"(?:in(?:correct|accura|complete|appropriate|efficien|effective|consisten|coheren|valid|secure"
    r"|adequa|sufficien)|un(?:clear|safe|sound|helpful|documented|necessar|supported|explained|used"
    r"|success|reliab|readab|accept|tested|verified|handled|finished|able)|improper|imprecis|illogic"
    r"|irrelevan|wrong|error|erroneous|mistak|fault|miss|omi[st]|lack|skip|ignor|bug|broke|break"
    r"|crash|poor|bad|weak|vague|confus|mislead|misread|miscalc|misinterp|misunderst|misus|hallucin"
    r"|fabricat|invent(?:s|ed)|contradict|violat|problem(?:s|atic)|issue|defect|redundan|verbose"
    r"|truncat|malform|sloppy|shallow|superficial|premature|overlook|complain|critici[sz]|concern|terribl|failure)\w*"
    r"|flaw(?:s|ed)?|false|absent|stale|outdated|gaps?|too|but|however|although|though|instead"
    r"|should|could|despite|except|yet"
)
_AUXILIARIES = frozenset(("do", "does", "did", "to"))
_STEM = 5
_OPPOSITES = [
    [{word[:_STEM] for word in side.split()} for side in sides]
    for sides in (
        ("before", "after"),
        ("more higher above", "less fewer lower below"),
        ("accept approve", "reject"),
        ("match agree support", "differ disagree"),
    )
]
_NEGATION_REACH = 4
_NEARLY_THE_SAME = 0.7


@dataclass(frozen=True)
class Stance:
    praise: int
    blame: int
    stems: frozenset[str]
    """The beginnings of its other words."""

    @property
    def balance(self) -> int:
        return self.praise - self.blame


@lru_cache(maxsize=1024)
def stance(reason: str) -> Stance:
    """Count a reason's praise and blame: "no errors" praises, "not right" and "never ran" blame."""
    praise = blame = reach = 0
    plain = set()
    for word in [*_WORD.findall(_CONTENT.sub("good", reason.lower())), "."]:
        if (tone := _tone(word)) in ("praise", "blame"):
            approves = (tone == "praise") != bool(reach)
            praise, blame, reach = praise + approves, blame + (not approves), 0
        elif tone == "negation":
            blame, reach = blame + bool(reach), _NEGATION_REACH
        else:
            left = max(reach - 1, 0) if word.isalpha() else 0
            blame, reach = blame + bool(reach and not left), left
            plain.add(word)
    return Stance(praise, blame, frozenset(w[:_STEM] for w in plain - _AUXILIARIES if w.isalpha()))


@lru_cache(maxsize=2**15)
def _tone(word: str) -> str | None:
    for tone, words in (("negation", _NEGATION), ("praise", _PRAISE), ("blame", _BLAME)):
        if words.fullmatch(word):
            return tone
    return None


def is_praise(said: Stance) -> bool:
    return said.praise > 2 * said.blame


def take_sides(first: Stance, second: Stance) -> bool:
    """Tell whether one reason praises what the other blames."""
    return (is_praise(first) and second.balance < 0) or (is_praise(second) and first.balance < 0)


def contradict(first: Stance, second: Stance) -> bool:
    """Tell whether two reasons are nearly the same words, with one that turns the verdict."""
    shared = len(first.stems & second.stems) / max(len(first.stems), len(second.stems), 1)
    if shared < _NEARLY_THE_SAME:
        return False
    milder, harsher = sorted((first, second), key=lambda said: -said.balance)
    if milder.balance >= 0 > harsher.balance:
        return True
    only, others = first.stems - second.stems, second.stems - first.stems
    return any(
        (only & these and others & those) or (only & those and others & these)
        for these, those in _OPPOSITES
    )
