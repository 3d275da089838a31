"""What an answer gains from where it was shown."""

from dataclasses import dataclass, replace

import numpy as np

from peerjury.projections.bias.effects import Effect, JudgeEffect, slopes, tested, unknown
from peerjury.projections.judging.opinions import busiest
from peerjury.projections.judging.panel import Panel
from peerjury.projections.scores.coded import FIXED, MODES, Codes, Floats, Marks
from peerjury.projections.statistics.grouped import centred, lookup, means, paired, products, sums
from peerjury.projections.statistics.uncertainty import (
    Means,
    clustered_means,
    compact,
    figure,
    ratio,
)

_MOST_POSITIONS = 200


@dataclass(frozen=True)
class PositionEffect(Effect):
    position: int

    @property
    def subject(self) -> str:
        return f"position {self.position}"


@dataclass(frozen=True)
class FirstShown(JudgeEffect):
    """What one judge gives the first answer over the rest; in battles, over an even chance."""

    first_shown: float | None
    """The mean score, or result, of the answers that it saw first."""


def position_bias(panel: Panel, span: float) -> tuple[list[PositionEffect], list[FirstShown]]:
    """Estimate each position against the mean of all, from the same answers in other positions.

    Only shuffled ballots count, as a fixed order confounds position with author. `raw` is
    `fixed − blind` where the run has fixed ballots, and else the plain mean against the rest.
    """
    scores, marks = panel.scores, panel.scores.marks
    marks = marks[marks.panel & (marks.position > 0) & (marks.position <= _MOST_POSITIONS)]
    slots = int(marks.position.max(initial=0))
    if slots < 2:
        return [], []
    starts, sizes = marks.ballots
    size = np.repeat(np.maximum.reduceat(marks.position, starts), sizes)
    rows = (marks.mode != FIXED) & ~marks.own & (marks.judge >= 0)
    fixed, shuffled = marks[(marks.mode == FIXED) & ~marks.own], marks[rows]
    raw = _fixed_less_blind(panel, fixed, slots)
    if np.isnan(raw).all() and len(shuffled):
        raw = means(shuffled.position - 1, shuffled.score, slots)
        raw -= np.nanmean(raw)
    found, by_judge = unknown(slots), []
    if len(shuffled):
        answer = paired(shuffled.question, shuffled.model, len(scores.models))
        answer = compact(paired(answer, shuffled.mode, len(MODES)))[1].astype(np.intp)
        value = shuffled.score - panel.leniency[shuffled.judge]
        found = _slot_effects(shuffled, value, answer, size[rows], slots)
        by_judge = _first_shown(panel, shuffled, value, answer, found, span)
    return tested(PositionEffect, raw, found, span, range(1, slots + 1)), by_judge


def _fixed_less_blind(panel: Panel, fixed: Marks, slots: int) -> Floats:
    if not len(fixed):
        return np.full(slots, np.nan)
    peers, models = panel.peer_ratings, len(panel.scores.models)
    keys, answer = compact(paired(peers.question, peers.subject, models))
    place = lookup(keys, paired(fixed.question, fixed.model, models))
    change = fixed.score[place >= 0] - means(answer, peers.value)[place[place >= 0]]
    return means(fixed.position[place >= 0] - 1, change, slots)


def _slot_effects(marks: Marks, value: Floats, answer: Codes, size: Codes, slots: int) -> Means:
    """Regress on the slot within answers. Ballots of each size have a level of their own."""
    slot = marks.position.astype(np.intp) - 1
    sizes, level = compact(size)
    width, count = slots + len(sizes), sums(answer)[answer]
    columns = [slot, slots + level] if len(sizes) > 1 else [slot]

    def crossed(row: Codes, values: Floats) -> Floats:
        times = len(columns)
        return products(np.tile(row, times), np.concatenate(columns), width, np.tile(values, times))

    plain = sum(sums(paired(a, b, width), None, width**2) for a in columns for b in columns)
    normal = np.reshape(plain, (width, width)) - crossed(answer, count**-0.5)
    values, vectors = np.linalg.eigh(normal)
    known = values > 1e-10 * len(marks)
    inverse = (vectors[:, known] / values[known]) @ vectors[:, known].T
    value = centred(value, answer)
    effect = inverse @ sum(sums(column, value, width) for column in columns)
    residual = value - centred(np.sum([effect[column] for column in columns], axis=0), answer)

    moved = np.diag(normal)[:slots] > 1e-6
    contrast = np.eye(slots, width) - np.pad(moved / max(moved.sum(), 1), (0, len(sizes)))
    told = moved & (np.abs(contrast @ vectors[:, ~known]).max(axis=1, initial=0) < 1e-6)
    seen = compact(paired(marks.question[count > 1], slot[count > 1], slots))[0]
    questions = np.bincount(seen % slots, minlength=slots) * told
    bread = contrast @ inverse
    variance = np.sum(bread @ crossed(marks.question, residual) * bread, axis=1)
    error = np.sqrt(np.maximum(variance, 0) * ratio(questions, np.maximum(questions - 1, 0)))
    return Means(np.where(told, contrast @ effect, np.nan), error, questions)


def _first_shown(
    panel: Panel, marks: Marks, value: Floats, answer: Codes, slots: Means, span: float
) -> list[FirstShown]:
    """Set each score beside other judges' of the same answer, net of where they saw it."""
    chosen, judge = busiest(marks.judge, len(panel.scores.judges))
    first, listed = marks.position == 1, judge >= 0
    plain = means((2 * judge + first)[listed], marks.score[listed], 2 * len(chosen))
    net = value - slots.value[marks.position - 1]
    told = ~np.isnan(net)
    net[~told] = 0
    others = ratio(sums(answer, net)[answer] - net, sums(answer, told)[answer] - told)
    rows = listed & told & ~np.isnan(others)
    gap, ballot, first = (value - others)[rows], marks.ballot[rows], first[rows]
    ballots = int(marks.ballot.max()) + 1
    lead = gap[first] - means(ballot[~first], gap[~first], ballots)[ballot[first]]
    led = np.flatnonzero(rows)[first][~np.isnan(lead)]
    found = clustered_means(lead[~np.isnan(lead)], marks.question[led], judge[led], len(chosen))
    names = [panel.scores.judges[each] for each in chosen]
    raw = plain[1::2] - plain[::2]
    return tested(FirstShown, raw, found, span, names, list(map(figure, plain[1::2])))


def position_bias_in_battles(panel: Panel) -> tuple[list[PositionEffect], list[FirstShown]]:
    """Estimate the first answer's result less a half, from pairs that were seen both ways round."""
    scores, models = panel.scores, len(panel.scores.models)
    battles = scores.battles[scores.battles.panel & (scores.battles.mode != FIXED)]
    if not len(battles):
        return [], []
    pair, result = battles.oriented(models)
    side = np.where(battles.first < battles.second, 1.0, -1.0)
    found, both = slopes(side, result, pair, battles.question), np.array([1.0, -1.0])
    raw = (battles.result.mean() - 0.5) * both
    # The second position only mirrors the first, so it is no further test.
    overall = [
        tested(PositionEffect, raw[[at]], replace(found, value=found.value * sign), 1, [at + 1])[0]
        for at, sign in enumerate(both)
    ]
    chosen, judge = busiest(battles.judge, len(scores.judges))
    rows = judge >= 0
    judge, stratum = judge[rows], paired(judge, pair, models**2)[rows]
    found = slopes(side[rows], result[rows], stratum, battles.question[rows], judge, len(chosen))
    mean = means(judge, battles.result[rows], len(chosen))
    names = [scores.judges[each] for each in chosen]
    return overall, tested(FirstShown, mean - 0.5, found, 1, names, list(map(figure, mean)))
