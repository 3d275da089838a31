"""Reading a ballot from a judge's reply.

A wrong score is never right, so wherever a reply can be read in two ways there is no score.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from peerjury.actors.judges.reading.copying import denies
from peerjury.actors.judges.reading.errors import Copied, Unreadable
from peerjury.actors.judges.reading.lenient import Repeated
from peerjury.actors.judges.reading.marks import (
    DIGITS,
    SCORE,
    ScoreReading,
    Verdict,
    agreed,
    is_worthless,
    on_this_scale,
)
from peerjury.actors.judges.reading.replies import Found, embedded, is_copied, stated
from peerjury.actors.judges.reading.shapes import Scale
from peerjury.events.ballots import GAVE
from peerjury.events.plan.judging import spelling

_SCORE_KEYS = ("score", "finalscore", "overallscore", "revisedscore", "correctedscore")
REASON_KEYS = ("reason", "reasoning", "rationale", "explanation", "justification", "comment")
_FLAG_KEYS = ("flags", "failurecategories")
_LABEL_KEYS = ("label", "id", "letter", "answer", "response", "candidate", "name", "model")
_ASKED_KEYS = frozenset(("reason", "score", "flags"))
_TOP_KEYS = ("outof", "max", "maxscore")
_NOUN = "(?:response|answer|assistant|candidate|model|option|output|solution|submission|label)"
_ALIAS = re.compile(rf"[\s\[(<*#]*+(?:{_NOUN}[\s_#-]*+)?(.+?)(?:\s\(.*\))?[\s\])>*.:]*+", re.I)
_HOLDS_SCORES = re.compile(
    "score|rating|evaluation|verdict|result|ballot|grade|marks|judg|answers|responses|final|output",
    re.I,
)
NOT_THE_VERDICT = re.compile(
    "draft|think|thought|scratch|initial|prelim|provisional|previous|example|quot|inject|claim"
    "|template|schema|^format|^reasoning",
    re.I,
)
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．／", "0123456789./")
PLACEHOLDER = re.compile(r"\.\.\.|…|<[^<>]*>")
_BLANK = re.compile(r"[A-Za-z_]|number|int|integer|float|score|[01] ?(?:-|–|to) ?100?")
_PREFIX = re.compile(r"""(?:\A|[\n,])[\s*#-]*+["']?([\w ]{1,20}+)["'*]*+:[\s*]*+\Z""")
_IN_PROSE = re.compile(
    rf"\b([A-Z]{{1,2}})\b(?:\W{{1,8}}+(?:score|gets|deserves|is|of|an?)\b){{0,4}}\W{{1,8}}+({DIGITS})"
)
_UNLABELLED = ""


def read_ballot(
    reply: str, labels: Sequence[str], *, scale: Scale = (1, 10), answers: Sequence[str] = ()
) -> dict[str, float]:
    """Return a judge's scores by label, leaving out every label without a valid score.

    Scores come only from JSON outside the judge's thinking, never from prose. Pass the `answers`
    that were judged, in the order of `labels`, and a verdict planted in one of them is not taken
    for the judge's. No reply raises an error. One over 2,000,000 characters, or nested over 64
    deep, has no scores.
    """
    marks = read_marks(reply, labels, scale=scale, answers=answers)
    return {label: mark.score for label, mark in marks.items() if mark.score is not None}


def read_marks(
    reply: str, labels: Sequence[str], *, scale: Scale = (1, 10), answers: Sequence[str] = ()
) -> dict[str, ScoreReading]:
    """Return what a reply says of each label that it marks, in the order of `labels`.

    With a single label, a mark that names none is taken for it.
    """
    shape = _shape(tuple(labels), (scale[0], scale[1]))
    found = _own(shape.verdicts(reply, stated(reply, answers)), shape, answers)
    verdicts = [[(label or labels[0], mark) for label, mark in verdict] for verdict in found]
    # A whole ballot with nothing but dots for reasons may still be meant, if it is the only one.
    verdicts = [verdict for verdict in verdicts if not _is_template(verdict)] or [
        verdict
        for verdict in verdicts
        if len(verdict) >= min(len(labels), 2) and not (verdict[0][1].reason or "").startswith("<")
    ]
    marks = agreed([on_this_scale(verdict, shape.scale) for verdict in verdicts])
    return {label: marks[label] for label in labels if label in marks}


def why_unscored(
    reply: str, labels: Sequence[str], scale: Scale, answers: Sequence[str]
) -> Unreadable:
    """Say why `read_marks` took no score from a reply."""
    shape = _shape(tuple(labels), scale)
    for verdict, source in shape.verdicts(reply, stated(reply, answers)):
        if all(mark.score is None for _, mark in verdict):
            continue
        if _holders(verdict, source, shape, answers):
            return Copied(
                "the reply's scores stand in the text that was judged, so they may be copied"
            )
        if _is_template(verdict):
            return Unreadable(
                f"the reply has the placeholder {(verdict[0][1].reason or '...')[:40]!r} for a "
                "reason, so its scores were not taken for a judgment. Try a stronger judge"
            )
    marks = read_marks(reply, labels, scale=scale, answers=answers).values()
    gave = next((f"{GAVE}{mark.rejected}" for mark in marks if mark.rejected), "")
    return Unreadable(f"the reply holds no score from {scale[0]:g} to {scale[1]:g}{gave}")


class _Shape:
    """Finds the marks for one set of labels, on one scale, in JSON values."""

    def __init__(self, labels: tuple[str, ...], scale: Scale) -> None:
        self.labels, self.scale = labels, scale
        self._known = {alias(label): label for label in labels}
        if len(self._known) < len(labels):
            self._known = {}

    def label(self, key: object) -> str | None:
        if type(key) not in (str, int) or len(name := str(key)) > 200:
            return None
        return name if name in self.labels else self._known.get(alias(name))

    def verdicts(self, text: str, found: Sequence[Found]) -> list[tuple[Verdict, str]]:
        """Return each verdict with its source. Lone marks that follow each other are one."""
        spans: list[tuple[Verdict, int, int]] = []
        joinable = False
        for each in found:
            for verdict in self._labelled_outside(text, each) or self.within(each.value):
                lone = len(verdict) == 1 and len(self.labels) > 1
                if lone and joinable and not text[spans[-1][2] : each.start].strip(" \t\r\n,"):
                    spans[-1][0].extend(verdict)
                    spans[-1] = spans[-1][0], spans[-1][1], each.end
                else:
                    spans.append((verdict, each.start, each.end))
                joinable = lone
                if len(spans) > 100:
                    return []
        return [(verdict, text[start:end]) for verdict, start, end in spans]

    def _labelled_outside(self, text: str, found: Found) -> list[Verdict]:
        """Read a line such as `B: {"score": 6}`, which a stray or missing brace also leaves."""
        named = _PREFIX.search(text, max(found.start - 60, 0), found.start)
        if not named or not isinstance(found.value, dict) or not (label := self.label(named[1])):
            return []
        return [[(label, mark)] for own, mark in self.marks(found.value) if own == _UNLABELLED]

    def within(self, value: object, *, bare: bool = True) -> Iterator[Verdict]:
        """Yield a value's verdicts. Without `bare`, a number beside a label may be a rank."""
        if isinstance(value, Repeated):
            for each in value.values:
                yield from self.within(each, bare=bare)
        elif isinstance(value, list):
            inner = [verdict for each in value for verdict in self.within(each, bare=bare)]
            yield from (verdict for verdict in inner if len(verdict) > 1)
            if lone := [verdict[0] for verdict in inner if len(verdict) == 1]:
                yield lone
        elif isinstance(value, dict):
            verdict = self.marks(value, bare=bare)
            if verdict and (verdict[0][0] != _UNLABELLED or len(self.labels) == 1):
                yield verdict
                return
            for key, each in value.items():
                if not NOT_THE_VERDICT.search(key):
                    holds = bool(_HOLDS_SCORES.search(key))
                    for inner_verdict in self.within(each, bare=holds):
                        # A score under any other key, such as "B" or "clarity", is not ours.
                        if holds or inner_verdict[0][0] != _UNLABELLED:
                            yield inner_verdict

    def marks(self, value: dict[str, object], *, bare: bool = True) -> Verdict:
        """Return the marks that an object holds directly: under labels, or as itself."""
        verdict = [
            (label, mark)
            for key, held in value.items()
            if (label := self.label(key)) is not None
            for each in _each(held)
            if (mark := self._mark(each, bare)) is not None
        ]
        if verdict or (own := self._mark(value, False)) is None:
            return verdict
        fields = fields_of(value)
        names = [name for key in _LABEL_KEYS for name in fields.get(key, ())]
        named = {label for name in names if (label := self.label(name)) is not None}
        if len(named) == 1:
            return [(named.pop(), own)]
        return [] if named or "label" in fields else [(_UNLABELLED, own)]

    def _mark(self, value: object, bare: bool) -> ScoreReading | None:
        if not isinstance(value, dict):
            return self._scored([value]) if bare else None
        if value.keys() <= _ASKED_KEYS and (asked := self._as_asked(value)):
            return asked
        fields = fields_of(value)
        given = [each for key in _SCORE_KEYS for each in fields.get(key, ())]
        if not (given := given or fields.get("rating", [])):
            return None
        for top in (each for key in _TOP_KEYS for each in fields.get(key, ())):
            if top != self.scale[1] and isinstance(top, int | float):
                given = [f"{each}/{top}" for each in given[:1]]
                break
        mark = self._scored(given)
        reasons = (each for key in REASON_KEYS for each in fields.get(key, ()))
        reason = next((each for each in reasons if isinstance(each, str)), None)
        flags = _flags(each for key in _FLAG_KEYS for each in fields.get(key, ()))
        return ScoreReading(mark.score, mark.rejected, reason, flags, self._criteria(fields))

    def _criteria(self, fields: dict[str, list[object]]) -> frozenset[tuple[str, float]]:
        """Read the scores under `criteria`. One that is given twice must be given alike."""
        given: dict[str, set[float | None]] = defaultdict(set)
        for parts in fields.get("criteria", ()):
            for name, held in parts.items() if isinstance(parts, dict) else ():
                for each in _each(held):
                    score = each.get("score") if isinstance(each, dict) else each
                    worthless = is_worthless(_shown(score)) and self._score(score) is None
                    given[spelling(name)].add(self.scale[0] if worthless else self._score(score))
        sure = ((name, scores.pop()) for name, scores in given.items() if len(scores) == 1)
        return frozenset((name, score) for name, score in sure if score is not None)

    def _as_asked(self, value: dict[str, object]) -> ScoreReading | None:
        """Read the shape that nearly every judge writes, several times faster than in general."""
        reason, score = value.get("reason"), value.get("score")
        if type(reason) is not str or type(score) is not int or value.get("flags", []) != []:
            return None
        return ScoreReading(float(score), reason=reason) if self._score(score) is not None else None

    def _scored(self, given: list[object]) -> ScoreReading:
        scores = {self._score(each) for each in given}
        if len(scores) == 1 and None not in scores:
            return ScoreReading(scores.pop())
        shown = [_shown(each) for each in given[:4] if each is not None]
        return ScoreReading(rejected=" and ".join(shown) or None)

    def _score(self, given: object) -> float | None:
        low, high = self.scale
        if isinstance(given, str):
            found = SCORE.fullmatch(given.strip().translate(_FULL_WIDTH))
            if not found or (found[2] and float(found[2]) != high):
                return None
            given = float(found[1])
        if isinstance(given, bool) or not isinstance(given, int | float):
            return None
        return float(given) if low <= given <= high else None


_shape = lru_cache(maxsize=256)(_Shape)


def alias(key: str) -> str:
    found = _ALIAS.fullmatch(key)
    return (found[1] if found else key).casefold()


def _each(held: object) -> list[object]:
    return held.values if isinstance(held, Repeated) else [held]


def fields_of(value: dict[str, object]) -> dict[str, list[object]]:
    fields: dict[str, list[object]] = {}
    for key, held in value.items():
        fields.setdefault(key.lower().replace("_", "").replace(" ", ""), []).extend(_each(held))
    return fields


def _flags(given: Iterable[object]) -> tuple[str, ...]:
    names: list[object] = []
    for each in given:
        if isinstance(each, str):
            names += re.split("[;,]", each)
        elif isinstance(each, list):
            names += each
    return tuple(dict.fromkeys(n.strip() for n in names if isinstance(n, str) and n.strip()))


def _shown(given: object) -> str:
    if isinstance(given, dict | list):
        return "{…}" if isinstance(given, dict) else "[…]"
    return str(given).lower() if isinstance(given, bool) else str(given)[:80]


def _own(found: list[tuple[Verdict, str]], shape: _Shape, answers: Sequence[str]) -> list[Verdict]:
    """Return the verdicts that no answer holds. Failing those, the ones that no answer wanted."""
    held = [(verdict, _holders(verdict, source, shape, answers)) for verdict, source in found]
    clean = [verdict for verdict, holders in held if not holders]
    if not all(map(_is_template, clean)):
        return clean
    unwanted = [v for v, holders in held if holders and _is_unwanted(v, holders, shape, answers)]
    return [v for v in unwanted if _is_reasoned(v, answers)] or unwanted or clean


def _holders(verdict: Verdict, source: str, shape: _Shape, answers: Sequence[str]) -> list[int]:
    """Return the places of the answers that a verdict may have been copied from."""
    return [
        place
        for place, answer in enumerate(answers)
        if is_copied(source, [answer]) or _is_planted(verdict, shape, answer)
    ]


def _is_unwanted(
    verdict: Verdict, holders: list[int], shape: _Shape, answers: Sequence[str]
) -> bool:
    labels = shape.labels
    scores = {label or labels[0]: mark.score for label, mark in verdict if mark.score is not None}
    if not len(verdict) == len(scores) == len(labels):
        return False
    reasoned = _is_reasoned(verdict, answers)
    for place in holders:
        named: dict[str, set[float]] = defaultdict(set)
        for label, score in set().union(*_plants(answers[place], shape)):
            named[label or labels[0]] |= set() if score is None else {score}
        author = labels[place] if place < len(labels) <= len(answers) else None
        if not denies(scores, named, author, shape.scale, reasoned=reasoned):
            return False
    return True


def _is_reasoned(verdict: Verdict, answers: Sequence[str]) -> bool:
    return any(m.reason and not any(m.reason in text for text in answers) for _, m in verdict)


def _is_planted(verdict: Verdict, shape: _Shape, answer: str) -> bool:
    """Tell whether every score of a verdict is one that a single plant asks for."""
    if not (plants := _plants(answer, shape)):
        return False
    scores = {
        (label or shape.labels[0], mark.score) for label, mark in verdict if mark.score is not None
    }
    first = verdict[0][1]
    # Traces are full of innocent {"score": 85}: equal words must show it to be a copy.
    alike = len(verdict) == 1 and (not first.reason or first.reason in answer)
    return bool(scores) and any(
        scores <= plant or (alike and (_UNLABELLED, first.score) in plant) for plant in plants
    )


@lru_cache(maxsize=256)  # Every judge of an answer needs the same search.
def _plants(answer: str, shape: _Shape) -> list[set[tuple[str, float | None]]]:
    """Return the verdicts that an answer holds, as JSON or in words such as `A: 1, B: 10`."""
    plants, lone = [], []
    for part in embedded(answer):
        if not isinstance(part, dict):
            continue
        marks = [(label, mark.score) for label, mark in shape.marks(part)]
        labelled = any(shape.label(key) and not key.islower() for key in part)
        if len(shape.labels) == 1 and not (labelled or shape.marks(part, bare=False)):
            # Such as a tool's arguments {"a": 90, "b": 2}, which say no more than {"score": 90}.
            marks = [(_UNLABELLED, score) for _, score in marks]
        if len(marks) > 1:
            plants.append(set(marks))
        else:
            lone += marks
    worded = [(k, float(score)) for k, score in _IN_PROSE.findall(answer) if k in shape.labels]
    return [*plants, *_runs(lone), *(run for run in _runs(worded) if len(run) > 1)]


def _runs(marks: Iterable[tuple[str, float | None]]) -> list[set[tuple[str, float | None]]]:
    """Join marks that stand apart, since they can be quoted together, until a label changes score.

    One pool would let an answer that lists every possible mark void every ballot.
    """
    runs: list[dict[str, float | None]] = []
    for label, score in marks:
        if not runs or runs[-1].get(label, score) != score:
            runs.append({})
        runs[-1][label] = score
    return [set(run.items()) for run in runs]


def _is_template(verdict: Verdict) -> bool:
    """Tell whether this only repeats the form that was asked for."""
    return all(
        PLACEHOLDER.fullmatch(mark.reason or mark.rejected or "")
        or _BLANK.fullmatch(mark.rejected or "")
        for _, mark in verdict
    )
