"""Runs side by side: what stayed the same, and what changed by more than the noise."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Literal

import numpy as np

from peerjury.events.errors import BadInput
from peerjury.events.plan.rules import Figure, Rules
from peerjury.projections.common.convertible import Result
from peerjury.projections.comparing.replay import model_places, target_places
from peerjury.projections.pairing.pairs import Pairing, Pairs
from peerjury.projections.pairing.runs import RunAlignment
from peerjury.projections.ranking.cautions import unscored_warnings
from peerjury.projections.ranking.findings import bounded, listed
from peerjury.projections.ranking.standings import Fits
from peerjury.projections.report import Report, fitted, one_thread, report_of
from peerjury.projections.scores.coded import Codes, Floats
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.fits import FEWEST_QUESTIONS, Fit, mean_fit, standard_error
from peerjury.projections.statistics.uncertainty import (
    ALPHA,
    estimate,
    figure,
    holm,
    p_value,
    welch_df,
)
from peerjury.projections.tables import Tables

BiasFate = Literal["held", "changed_sign", "appeared", "faded"]

_LEAST_SHARED = 0.25
"""Of a model's questions. With fewer in common, pairing would throw away more than it gains."""


@dataclass(frozen=True)
class ComparedRun:
    run: str
    seq: int
    simulated: bool
    questions: int
    winners: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class ComparedModel:
    """A model, or an audit's target, with an entry for each run."""

    model: str
    ranks: list[int | None]
    values: list[Estimate]


@dataclass(frozen=True)
class Change:
    """One model in a later run against the first."""

    run: str
    model: str
    places_gained: int
    change: Estimate
    relative: Estimate
    """Less the median change of the models in both, which other questions or judges cause."""
    exceeds_noise: bool | None
    """Whether `relative` differs from 0, after Holm's correction over all the changes.

    For a model with no others beside it, whether `change` does.
    """
    paired_questions: int = 0
    """How many questions of both runs the change rests on; 0 where they count as independent."""
    moved: bool | None = None
    """Whether `change` itself differs from 0. None where anything else may be why."""


@dataclass(frozen=True)
class ComparedBias:
    """A bias that is significant in at least one run, and measured in at least two."""

    kind: str
    subject: str
    values: list[Estimate]
    significant: list[bool | None]
    fate: BiasFate


@dataclass(frozen=True)
class Comparison(Result):
    """The fields are the keys of `compare --format json`."""

    runs: list[ComparedRun]
    compared_by: Figure | None
    """None where the runs share no figure, which leaves only their ranks."""
    findings: list[str]
    models: list[ComparedModel]
    changes: list[Change]
    biases: list[ComparedBias]


def compare(runs: Sequence[tuple[str, Tables]], rules: Rules | None = None) -> Comparison:
    if len(runs) < 2:
        raise BadInput("A comparison needs two runs or more. Name another run's folder.")
    names, fits = [name for name, _ in runs], []
    with one_thread():
        for name, tables in runs:
            try:
                fits.append(fitted(tables, rules))
            except BadInput as error:
                raise BadInput(f"{name}: {error}") from None
        reports = [report_of(each) for each in fits]
        by = common_figure(fits)
        commons = [RunAlignment(fits[0].counted, each.counted) for each in fits[1:]]
        changes = _changes(names, fits, commons, by) if by else []
    models, biases = _models(reports, by), _biases(reports)
    compared = [
        ComparedRun(
            name,
            report.seq,
            report.simulated,
            report.coverage.questions,
            sorted(row.model for row in models if row.ranks[at] == 1),
            report.warnings
            + ([*commons[at - 1].obstacles, *commons[at - 1].cautions] if at else []),
        )
        for at, (name, report) in enumerate(zip(names, reports, strict=True))
    ]
    said = list(_findings(compared, models, changes, biases))
    for name, each in zip(names, fits, strict=True):
        said += [f"In {name}, {warning}" for warning in unscored_warnings(each)]
    return Comparison(compared, by, said, models, changes, biases)


def common_figure(fits: Sequence[Fits]) -> Figure | None:
    one_scale = len({each.counted.scores.scale for each in fits}) == 1
    choices: list[Figure] = [fits[0].ranked_by, "elo", "adjusted_score"]
    for name in choices:
        usable = one_scale or not name.endswith("score")
        if usable and all(each.of(name).rated.any() for each in fits):
            return name
    return None


def _models(reports: Sequence[Report], by: Figure | None) -> list[ComparedModel]:
    places = [{**target_places(report), **model_places(report)} for report in reports]
    values = [
        {name: Estimate(value) for name, (_, value) in each.items()}
        | {row.model: getattr(row, by or report.ranked_by) for row in report.standings}
        for each, report in zip(places, reports, strict=True)
    ]
    return [
        ComparedModel(
            name,
            [each[name][0] if name in each else None for each in places],
            [each.get(name, Estimate()) for each in values],
        )
        for name in dict.fromkeys(name for each in places for name in each)
    ]


@dataclass(frozen=True)
class _Moves:
    """How some models' figures moved between two runs."""

    change: list[Estimate]
    p: Floats
    """Tests each change by itself."""
    covariance: Floats
    df: Floats
    paired: list[int]


def _changes(
    names: Sequence[str], fits: Sequence[Fits], commons: Sequence[RunAlignment], by: Figure
) -> list[Change]:
    rows, tests, own_tests, drops = [], [], [], []
    for name, later, common in zip(names[1:], fits[1:], commons, strict=True):
        old, new = fits[0].of(by), later.of(by)
        lowest = later.counted.scores.rules.failed_answers == "lowest"
        pairing = Pairing(common, by, count_failures=lowest)
        for models, was, now in _shared(fits[0], later, by):
            pairs = [pairing.of(model, model) for model in models]
            fewer = np.minimum(old.questions[was], new.questions[now])
            enough = np.maximum(_LEAST_SHARED * fewer, FEWEST_QUESTIONS)
            if (np.array([len(each) for each in pairs]) >= enough).all():
                moves = _paired(pairs, 1 + new.rivals[now].sum(axis=1))
            else:
                moves = _independent(old, new, was, now)
            change = np.array([each.value for each in moves.change], np.float64)
            relative = change - np.median(change) if len(models) > 1 else change * np.nan
            spread = _relative_error(moves.covariance, old.floor[was] + new.floor[now])
            gained = fits[0].ranking.rank[was] - later.ranking.rank[now]
            # With no others to go by, only the same judging can vouch for a model's own change.
            own = moves.p * np.nan if common.obstacles else moves.p
            tests += (p_value(relative, spread, moves.df) if len(models) > 1 else own).tolist()
            own_tests += (own if any(moves.paired) or len(models) == 1 else own * np.nan).tolist()
            for at, model in enumerate(models):
                net = estimate(relative[at], spread[at], moves.df[at])
                whole, shared = moves.change[at], moves.paired[at]
                rows.append(Change(name, model, int(gained[at]), whole, net, None, shared))
                drops.append((fits[0].worst(by).drop[was[at]], later.worst(by).drop[now[at]]))
    return [
        replace(
            row,
            exceeds_noise=_significant(
                p, row.change if row.relative.value is None else row.relative, *drop
            ),
            moved=_significant(own, row.change, *drop),
        )
        for row, p, own, drop in zip(rows, holm(tests), holm(own_tests), drops, strict=True)
    ]


def _significant(p: float, change: Estimate, earlier_drop: float, later_drop: float) -> bool | None:
    """Give None where the better run's unscored answers could account for the change."""
    if np.isnan(p) or p >= ALPHA:
        return None if np.isnan(p) else False
    rose = (change.value or 0) > 0
    least, drop = (change.low or 0, later_drop) if rose else (-(change.high or 0), earlier_drop)
    return None if drop > 0 and drop >= least else True


def _independent(old: Fit, new: Fit, was: Codes, now: Codes) -> _Moves:
    change = new.value[now] - old.value[was]
    covariance = old.covariance[np.ix_(was, was)] + new.covariance[np.ix_(now, now)]
    variances = np.square([old.error[was], new.error[now]])
    error = np.sqrt(variances.sum(axis=0))
    df = welch_df(variances, [old.questions[was], new.questions[now]])
    few = np.minimum(old.questions[was], new.questions[now]) < FEWEST_QUESTIONS
    p = np.where(few, np.nan, p_value(change, error, df))
    return _Moves(list(map(estimate, change, error, df)), p, covariance, df, [0] * len(was))


def _paired(pairs: Sequence[Pairs], group_sizes: Codes) -> _Moves:
    counts = [len(each) for each in pairs]
    question, model = np.concatenate([e.first for e in pairs]), np.repeat(range(len(pairs)), counts)
    weight = np.concatenate([each.weight for each in pairs])
    gaps = np.concatenate([each.differences for each in pairs])
    order = np.argsort(question, kind="stable")
    totals = (weight * gaps)[order]
    covariance = mean_fit(question[order], model[order], totals, weight[order], len(pairs))[1]
    changes, slopes = [], []
    for each, size in zip(pairs, group_sizes, strict=True):
        # Elo is centred, so a model's own figure shows only part of its gain on the others.
        share = 1 if each.elo_curve is None else 1 - 1 / max(size, 2)
        changes.append(Estimate(*(figure(share * end) for end in astuple(each.estimate))))
        ends = np.array(each.mean.ends())
        slopes.append(share * np.ptp(each.in_units(ends)) / np.ptp(ends))
    p, df = np.array([each.mean.p for each in pairs]), np.array(counts) - 1.0
    return _Moves(changes, p, covariance * np.outer(slopes, slopes), df, counts)


def _shared(first: Fits, later: Fits, by: Figure) -> Iterator[tuple[list[str], Codes, Codes]]:
    """Yield the sets of models that are in one group in both runs, with their codes in each."""
    old, new = first.of(by), later.of(by)
    code = {name: model for model, name in enumerate(later.counted.scores.models)}
    sets: dict[tuple[int, int], list[tuple[str, int, int]]] = {}
    for was, name in enumerate(first.counted.scores.models):
        if name in code and old.rated[was] and new.rated[now := code[name]]:
            sets.setdefault((old.group[was], new.group[now]), []).append((name, was, now))
    for members in sets.values():
        names, before, after = zip(*members, strict=True)
        yield list(names), np.array(before), np.array(after)


def _relative_error(covariance: Floats, floor: Floats) -> Floats:
    """Bound the error of a change less the median by that of the change less the others' mean."""
    count = len(covariance)
    contrast = (np.eye(count) - 1 / count) * (count / (count - 1) if count > 2 else 1)
    return standard_error((contrast @ covariance @ contrast).diagonal(), floor)


def _biases(reports: Sequence[Report]) -> list[ComparedBias]:
    measured = [
        {
            (kind, row.subject): row
            for kind, rows in report.bias.families().items()
            for row in rows
            if row.value is not None
        }
        for report in reports
    ]
    found = []
    for key in dict.fromkeys(key for each in measured for key in each):
        rows = [each.get(key) for each in measured]
        present = [row for row in rows if row]
        signs = {(row.value or 0) > 0 for row in present if row.significant}
        if len(present) < 2 or not signs:
            continue
        fate: BiasFate = "faded" if present[0].significant else "appeared"
        if len(signs) > 1:
            fate = "changed_sign"
        elif all(row.significant for row in present):
            fate = "held"
        values = [Estimate(row.value, row.low, row.high) if row else Estimate() for row in rows]
        found.append(
            ComparedBias(*key, values, [row.significant if row else None for row in rows], fate)
        )
    return found


def _findings(
    runs: Sequence[ComparedRun],
    models: Sequence[ComparedModel],
    changes: Sequence[Change],
    biases: Sequence[ComparedBias],
) -> Iterator[str]:
    if not any(row.ranks[0] and any(row.ranks[1:]) for row in models):
        yield f"No model of {runs[0].run} is ranked in another run, so nothing can be compared."
        return
    moved = [
        f"{each.model} {'rose' if (each.change.value or 0) > 0 else 'fell'} in {each.run}, by "
        + bounded(each.change, "+.2f")
        + (f" on the same {each.paired_questions:,} questions" if each.paired_questions else "")
        for each in changes
        if each.moved
    ]
    if moved:
        yield f"Beyond the noise: {listed(moved, 6)}."
    if len(models) > 1:
        yield from _among_models(runs, changes)
    elif not moved and any(each.moved is not None for each in changes):
        yield f"The change in {models[0].model} is within the noise."
    elif not moved:
        yield "The runs are too small, incomplete or unlike in judging to tell a change from noise."
    if absent := [row.model for row in models if not all(row.ranks)]:
        yield f"Not ranked in every run, which also shifts the others' ranks: {listed(absent)}."
    for fate in ("changed_sign", "held"):
        if named := [f"{b.kind.replace('_', ' ')} ({b.subject})" for b in biases if b.fate == fate]:
            yield f"Biases that {fate.replace('_', ' ')}: {listed(named)}."


def _among_models(runs: Sequence[ComparedRun], changes: Sequence[Change]) -> Iterator[str]:
    if all(run.winners == runs[0].winners for run in runs):
        yield f"First place stays with {listed(runs[0].winners)} in every run."
    else:
        each = [f"{listed(run.winners) or 'nobody'} in {run.run}" for run in runs]
        yield f"First place differs: {'; '.join(each)}."
    real = [
        f"{each.model} {'rose' if (each.relative.value or 0) > 0 else 'fell'} in {each.run}"
        for each in changes
        if each.exceeds_noise and each.relative.value is not None
    ]
    if real:
        yield f"Beyond the noise, against the other models: {listed(real, 6)}."
    elif any(each.relative.low is not None for each in changes):
        yield "No model's change against the others exceeds the noise."
    elif all(each.moved is None for each in changes):
        yield "These figures have no intervals in common, so no change can be told from noise."
