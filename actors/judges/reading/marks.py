"""The marks that a reply gives, and which of them stand where it gives several."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from peerjury.actors.judges.reading.shapes import Scale

DIGITS = r"[0-9]{1,9}(?:\.[0-9]{1,20})?"
SCORE = re.compile(rf"([+-]?{DIGITS})(?:\s*+(?:/|out of)\s*+({DIGITS}))?", re.I)
_WORTHLESS = re.compile(r"0(\.0+)?|-[0-9.]+")


@dataclass(frozen=True)
class ScoreReading:
    """What a reply says of one answer."""

    score: float | None = None
    rejected: str | None = None
    """The score as it was given, where it was unreadable, off the scale or contradicted."""
    reason: str | None = None
    flags: tuple[str, ...] = ()
    criteria: frozenset[tuple[str, float]] = frozenset()
    """Those with a valid score, each under its `spelling`."""

    @property
    def is_verdict(self) -> bool:
        return self.score is not None or is_worthless(self.rejected)


Verdict = list[tuple[str, ScoreReading]]
"""The marks that a reply gives together, by label. A label may come twice."""


def is_worthless(given: str | None) -> bool:
    """Tell a 0 or less, which is a clear verdict even where the scale starts above it."""
    return _WORTHLESS.fullmatch(given or "") is not None


def on_this_scale(verdict: Verdict, scale: Scale) -> Verdict:
    """Reject the 9 of 85, 70 and 9: where most marks are on another scale, all of them are."""
    low, high = scale
    foreign = 0
    for _, mark in verdict:
        if mark.rejected and (found := SCORE.fullmatch(mark.rejected)):
            value, top = float(found[1]), float(found[2] or high)
            foreign += top != high or 2 * high <= value <= 100 or 0 < value < min(low, 1)
    if foreign < 2 or 2 * foreign <= len(verdict):
        return verdict
    return [(label, _withdrawn([mark])) for label, mark in verdict]


def agreed(verdicts: list[Verdict]) -> dict[str, ScoreReading]:
    """Keep the scores that nothing contradicts. Of rival verdicts, one may be a draft."""
    if len(verdicts) == 1 and len(only := dict(verdicts[0])) == len(verdicts[0]):
        return only
    given: dict[str, list[ScoreReading]] = defaultdict(list)
    for verdict in verdicts:
        for label, mark in verdict:
            given[label].append(mark)
    disputed = {label for label, marks in given.items() if len({m.score for m in marks}) > 1}
    if disputed:
        marked = [{label for label, _ in verdict} for verdict in verdicts]
        rivals = [each for each in marked if each & disputed]
        disputed |= set.union(*rivals) - set.intersection(*rivals)
    return {
        label: _withdrawn(marks) if label in disputed else _fullest(marks)
        for label, marks in given.items()
    }


def _fullest(marks: list[ScoreReading]) -> ScoreReading:
    fullest = next((mark for mark in reversed(marks) if mark.reason), marks[-1])
    parts = [mark.criteria for mark in marks if mark.criteria]
    return replace(fullest, criteria=frozenset.intersection(*parts)) if parts else fullest


def _withdrawn(marks: list[ScoreReading]) -> ScoreReading:
    shown = [mark.rejected if mark.score is None else f"{mark.score:g}" for mark in marks[:4]]
    return replace(marks[-1], score=None, rejected=" and ".join(filter(None, shown)) or None)
