"""Whether a reason praises or blames, from its words. English only.

An embedding tells what a reason speaks of, and rates "it checked" beside "it never checked" as
nearly the same. These word lists supply the direction that it misses.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

_WORD = re.compile(r"[a-z]+(?:['’]t)?|[.,;:!?]")
_NEGATION = re.compile(
    r"no|not|never|without|none|nothing|neither|cannot|\w+n['’]t|hardly|zero|free"
    r"|fail(?:s|ed|ing)?|forg[eo]ts?|neglect\w*|avoid\w*"
)
_PRAISE = re.compile(
    r"(?:correct|accurate|clear|complete|proper|appropriate|thorough|excellent|perfect|flawless"
    r"|sound|solid|strong|clean|concise|precise|efficient|effective|successful|comprehensive"
    r"|sensible|logical|coherent|consistent|relevant|helpful|safe|secure|valid|careful|exact"
    r"|faithful|neat|superb|exceptional|impressive|elegant|nice|full|adequate|sufficient)(?:ly)?"
    r"|good|great|well|right|fine|outstanding|exemplary|tidy|robust|reliable|ideal|readable|true"
    r"|easy|spot|pass(?:es|ed)?|works|succe(?:eds?|eded|ss)|satisf(?:ies|ied)|meets|met|solve[sd]"
    r"|present|documented|acceptable"
)
_BLAME = re.compile(
    r"(?:in(?:correct|accura|complete|appropriate|efficien|effective|consisten|coheren|valid|secure"
    r"|adequa|sufficien)|un(?:clear|safe|sound|helpful|documented|necessar|supported|explained|used"
    r"|success|reliab|readab|accept|tested|verified|handled|finished|able)|improper|imprecis|illogic"
    r"|irrelevan|wrong|error|erroneous|mistak|fault|miss|omi[st]|lack|skip|ignor|bug|broke|break"
    r"|crash|poor|bad|weak|vague|confus|mislead|misread|miscalc|misinterp|misunderst|misus|hallucin"
    r"|fabricat|invent(?:s|ed)|contradict|violat|problem(?:s|atic)|issue|defect|redundan|verbose"
    r"|truncat|malform|sloppy|shallow|superficial|premature|overlook|complain|terribl|failure)\w*"
    r"|flaw(?:s|ed)?|false|absent|stale|outdated|gaps?|too|but|however|although|though|instead"
    r"|should|could|despite|except|yet"
)
_OPPOSITES = [
    ({"before"}, {"after"}),
    ({"more", "higher", "above"}, {"less", "fewer", "lower", "below"}),
    ({"accepted", "accepts", "approved", "approve"}, {"rejected", "rejects", "reject"}),
    ({"matches", "agrees", "supports"}, {"differs", "disagrees", "contradicts"}),
]
_NEGATION_REACH = 4


@dataclass(frozen=True)
class Stance:
    praise: int
    blame: int
    negations: int
    words: frozenset[str]
    """All but those counted above."""

    @property
    def balance(self) -> int:
        return self.praise - self.blame


@lru_cache(maxsize=1024)
def stance(reason: str) -> Stance:
    """Count a reason's praise and blame: "no errors" praises, "not right" and "never ran" blame."""
    praise = blame = negations = 0
    reach = 0
    plain = set()
    for word in [*_WORD.findall(reason.lower()), "."]:
        if (tone := _tone(word)) in ("praise", "blame"):
            approves = (tone == "praise") != bool(reach)
            praise, blame, reach = praise + approves, blame + (not approves), 0
        elif tone == "negation":
            negations, blame, reach = negations + 1, blame + bool(reach), _NEGATION_REACH
        else:
            left = max(reach - 1, 0) if word.isalpha() else 0
            blame, reach = blame + bool(reach and not left), left
            plain.add(word)
    return Stance(praise, blame, negations, frozenset(filter(str.isalpha, plain)))


@lru_cache(maxsize=2**15)
def _tone(word: str) -> str | None:
    for tone, words in (("negation", _NEGATION), ("praise", _PRAISE), ("blame", _BLAME)):
        if words.fullmatch(word):
            return tone
    return None


def is_praise(said: Stance) -> bool:
    return said.praise > 2 * said.blame


def are_opposed(first: Stance, second: Stance) -> bool:
    """Tell whether two reasons on one subject come down on different sides."""
    for one, other in ((first, second), (second, first)):
        if is_praise(one) and other.balance < 0:
            return True
        if _overlap(one.words, other.words) < 0.6:
            continue
        # In nearly the same words, a single word turns the verdict.
        if one.blame == 0 and other.balance < min(one.balance, 1):
            return True
        only, others = one.words - other.words, other.words - one.words
        if any(only & these and others & those for these, those in _OPPOSITES):
            return True
    return False


def _overlap(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / max(len(first), len(second), 1)
