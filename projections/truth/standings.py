"""The standings that people would have given, from the panel's judgments and a sample of theirs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

import numpy as np

from peerjury.events.plan.rules import Figure
from peerjury.projections.ranking.findings import bounded, counted, listed
from peerjury.projections.ranking.matches import Matches
from peerjury.projections.ranking.standings import Standing
from peerjury.projections.ranking.worst_case import worst_case
from peerjury.projections.scores.coded import NOBODY, Floats
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.fits import Fit
from peerjury.projections.statistics.grouped import sums
from peerjury.projections.statistics.prediction import Corrected, Sample
from peerjury.projections.statistics.uncertainty import figure, ratio
from peerjury.projections.truth.labels import Labels
from peerjury.projections.truth.predictors import SHARE, from_scores, from_votes, judged_keys

Measure = Literal["mean_score", "win_rate"]
SPECS: dict[Measure, str] = {"mean_score": ".2f", "win_rate": ".1%"}

_LEAST_TO_LEAD = 10
"""Labels. With fewer, the headline stays the panel's."""
_FURTHER_LABELS = 100
_MOST_GROUPS_NAMED = 3


@dataclass(frozen=True)
class PeoplesStanding:
    model: str
    group: int
    """As in the panel's standings."""
    rank: int
    rank_interval: tuple[int, int]
    score: Estimate
    """Without a label of its own, a model has only the panel's prediction, and no interval."""
    panel_rank: int | None
    """None where no model judged, so that the labels stand alone."""
    labelled_questions: int
    own_failures: int
    """Nobody labelled these. They count in `score` only under `failed_answers: lowest`."""


@dataclass(frozen=True)
class Conflict:
    """People put `model` above `panel_prefers`, which the panel puts above it."""

    model: str
    panel_prefers: str
    clear: bool


@dataclass(frozen=True)
class Correction:
    """What people's standings rest on, and how they differ from the panel's."""

    measure: Measure
    scale: tuple[float, float]
    labels: int
    not_blind: int
    """Left out: review decisions, and any other label that was not given blind."""
    unused: int
    """Left out: labels of what the panel did not judge, or of the rarer of scores and votes."""
    failures_counted: bool
    of_evaluators: bool
    """In an audit, people label the evaluators' reports, and not the models that are audited."""
    leads: bool
    """Whether the labels are enough for the headline to follow them."""
    conflicts: list[Conflict]
    """The clear ones first."""
    width: float | None
    """Of the median interval."""
    further_labels: int
    """100, or as many answers or pairs as have no label."""
    further_width: float | None
    """The `width` to expect with those."""


@dataclass(frozen=True)
class _Failures:
    """Nobody labels an answer that never came, so models' own failures are counted in after."""

    share: Floats
    """Of each model's answers or matches, those that a failure decides."""
    result: Floats
    """Its mean in those."""
    error: Floats
    """Of the share."""

    @classmethod
    def of(cls, panel: WeightedScores, sample: Sample, lowest: float) -> "_Failures":
        failed, every, models = panel.failed_trials, sample.every, panel.models
        if sample.rival is None:
            weight = panel.scores.question_weight[failed.question]
            added = sums(failed.model, weight * failed.count, models)
            given, result = sums(every.model, every.weight, models), np.full(models, lowest)
        else:
            before = Matches(panel).totals.points
            more = np.maximum(Matches(panel.with_failures()).totals.points - before, 0)
            given, added = ((points + points.T).sum(axis=1) for points in (before, more))
            result = np.nan_to_num(ratio(more.sum(axis=1), added))
        share = np.nan_to_num(ratio(added, added + given))
        questions = len(panel.questions) or len(np.unique(every.question))
        return cls(share, result, np.sqrt(share * (1 - share) / questions))

    def mixed(self, value: Floats) -> Floats:
        return value + self.share * (self.result - value)

    def ends(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        below, above = (2 * self.error * np.abs(end - self.result) for end in (low, high))
        return self.mixed(low) - below, self.mixed(high) + above

    def counted_in(self, fit: Fit) -> Fit:
        kept, unsure = 1 - self.share, np.nan_to_num(self.error * (fit.value - self.result))
        covariance = fit.covariance * np.outer(kept, kept) + np.diag(unsure**2)
        return replace(fit, value=self.mixed(fit.value), covariance=covariance)


def peoples_standings(
    panel: WeightedScores, labels: Labels, table: Sequence[Standing]
) -> tuple[list[PeoplesStanding], Correction | None]:
    """Correct the `panel`'s judgments, for the models that its `table` rates."""
    sample, names = _sample(panel, labels.sample), panel.scores.models
    if sample is None:
        return [], None
    scale = labels.scale if sample.rival is None else SHARE
    # Criteria or a scoring function may have moved the labels off the scale.
    within = min(scale.low, sample.said.min()), max(scale.high, sample.said.max())
    found = Corrected(sample, len(names), within)
    panels = {row.model: (row.group, row.rank) for row in table if row.group}
    unjudged = (NOBODY if len(panel.questions) else 1), 0
    group, panel_rank = np.array([panels.get(name, unjudged) for name in names]).T
    certainty = found.certainty(group)
    rated = np.flatnonzero(certainty.group > 0)
    value, (low, high), sure = found.value, found.ends(), certainty.surely_better
    # A failure loses the panel's matches, so votes without a panel cannot count one.
    countable = sample.rival is None or len(panel.questions) > 0
    lowest = panel.scores.rules.failed_answers == "lowest" and countable
    tested = certainty
    if len(panel.failed_trials):
        failures = _Failures.of(panel, sample, within[0])
        tested = failures.counted_in(certainty)
        with_them = tested.surely_better
        sure = sure & with_them
        if lowest:
            sure, value, (low, high) = with_them, failures.mixed(value), failures.ends(low, high)
    if len(panel.questions):
        # Labels are drawn from the judged answers, so they say nothing of the unscored ones.
        by: Figure = "peer_score" if sample.rival is None else "win_rate"
        sure = sure & worst_case(tested, by, panel, within[0]).surely_better
    rank = replace(certainty, value=value).rank
    figures = np.clip(np.column_stack([value, low, high]), *within)
    rows = [
        PeoplesStanding(
            names[model],
            int(group[model]),
            int(rank[model]),
            _places(certainty.rank_interval(model, sure), int(rank[model])),
            Estimate(*map(figure, figures[model])),
            int(panel_rank[model]) or None,
            int(found.questions[model]),
            int(panel.failed_trials.count[panel.failed_trials.model == model].sum()),
        )
        for model in rated[np.lexsort((rank[rated], group[rated]))]
    ]
    crossed = certainty.rivals & (rank[:, None] < rank) & (panel_rank[:, None] > panel_rank)
    further = min(_FURTHER_LABELS, sample.unlabelled)
    pairs = sorted(np.argwhere(crossed).tolist(), key=lambda p: (not sure[*p], *rank[p]))
    return rows, Correction(
        measure="mean_score" if sample.rival is None else "win_rate",
        scale=(scale.low, scale.high),
        labels=sample.labels,
        not_blind=len(labels) - len(labels.sample),
        unused=len(labels.sample) - sample.labels,
        failures_counted=lowest,
        of_evaluators=panel.scores.tables.kind == "audit" and not len(panel.questions),
        leads=sample.labels >= _LEAST_TO_LEAD,
        conflicts=[Conflict(names[a], names[b], bool(sure[a, b])) for a, b in pairs],
        width=_median_width(*found.ends()),
        further_labels=further,
        further_width=_median_width(*found.ends(1 + further / sample.labels)),
    )


def _sample(panel: WeightedScores, labels: Labels) -> Sample | None:
    """Return the scores or the votes, whichever has more labels of what the panel judged."""
    if not len(labels) or not len(judged_keys(panel)):
        return None
    samples = [
        *([from_scores(panel, labels.marks, labels.scale)] if len(labels.marks) else []),
        *([from_votes(panel, labels.battles)] if len(labels.battles) else []),
    ]
    return max((each for each in samples if each.labels), key=lambda s: s.labels, default=None)


def _places(open_to_it: tuple[int, int], rank: int) -> tuple[int, int]:
    return min(open_to_it[0], rank), max(open_to_it[1], rank)


def _median_width(low: Floats, high: Floats) -> float | None:
    return figure(np.nanmedian(high - low))


def peoples_headline(table: list[PeoplesStanding], correction: Correction) -> Iterator[str]:
    groups = [list(rows) for _, rows in groupby(table, lambda row: row.group)]
    for rows in groups[:_MOST_GROUPS_NAMED]:
        where = f"In group {rows[0].group}, " if len(groups) > 1 else ""
        where = "Of the evaluators, " if correction.of_evaluators else where
        yield where + _winner(rows, correction)
    clear = [f"{c.model} above {c.panel_prefers}" for c in correction.conflicts if c.clear]
    if clear and len(table) > 2:
        yield f"People clearly put {listed(clear)}, against the panel's order."


def _winner(rows: list[PeoplesStanding], correction: Correction) -> str:
    first, top = rows[0], [row.model for row in rows if row.rank == 1]
    panels = [row.model for row in rows if row.panel_rank == 1]
    labels = f"people's {counted(correction.labels, 'label')}"
    differs = f" The panel alone prefers {listed(panels)}." if panels and panels != top else ""
    if not first.labelled_questions:
        said = f"{first.model} is first only by prediction from the panel"
        return f"{said}: none of {labels} is of it.{differs}"
    shown = bounded(first.score, SPECS[correction.measure])
    if len(rows) == 1:
        return f"{first.model} has {shown} by {labels}."
    clear = first.rank_interval == (1, 1)
    # A sample that settles nothing leaves the order to the panel, so it does not confirm the panel.
    borrowed = bool(panels and correction.further_labels and not clear)
    by = f"by {labels}{' and the panel' if borrowed else ''}, with {shown}"
    if len(top) > 1:
        said = f"{listed(top)} share first place {by}."
    elif clear:
        said = f"{first.model} is first {by}, clearly ahead of {rows[1].model}."
    else:
        rivals = [row.model for row in rows[1:] if row.rank_interval[0] == 1] or [rows[1].model]
        left_open = f"the labels leave that place open to {listed(rivals)}"
        said = f"{first.model} is first {by}, but {left_open}."
    if first.own_failures and not correction.failures_counted:
        said += f" That leaves out {counted(first.own_failures, 'answer')} that it failed."
    return f"{said} The panel agrees." if panels == top and not borrowed else said + differs
