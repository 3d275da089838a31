"""Runs side by side: what stayed the same, and what changed by more than the noise."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial

import numpy as np

from peerjury.events.errors import BadInput
from peerjury.events.plan.rules import Figure, Rules
from peerjury.projections.common.convertible import Result
from peerjury.projections.comparing.compared import (
    BiasFate,
    Change,
    ComparedBias,
    ComparedGroup,
    ComparedModel,
    ComparedRun,
    QuestionFall,
)
from peerjury.projections.comparing.findings import bias_findings, group_findings
from peerjury.projections.comparing.names import short_names
from peerjury.projections.comparing.replay import model_places, target_places
from peerjury.projections.comparing.sides import common_figure
from peerjury.projections.fitting import fitted, one_thread
from peerjury.projections.pairing.pairs import Pairing, Pairs
from peerjury.projections.pairing.runs import RunAlignment
from peerjury.projections.ranking.cautions import unscored_warnings
from peerjury.projections.ranking.findings import counted, listed
from peerjury.projections.ranking.standings import Fits
from peerjury.projections.report import Report, report_of, reviewed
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
from peerjury.projections.truth.report import headline

_MOST_FALLS = 10
_LEAST_SHARED = 0.25
"""Of a model's questions. With fewer in common, pairing would throw away more than it gains."""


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
    _groups: list[ComparedGroup]
    """What the tables show. JSON leaves this out."""


@dataclass(frozen=True)
class _Run:
    shown: ComparedRun
    fits: Fits
    report: Report


def compare(runs: Sequence[tuple[str, Tables]], rules: Rules | None = None) -> Comparison:
    if len(runs) < 2:
        raise BadInput("A comparison needs two runs or more. Name another run's folder.")
    labels = short_names([name for name, _ in runs])
    with one_thread():
        every = [_read(*run, label, rules) for run, label in zip(runs, labels, strict=True)]
        related = _related(every)
        groups = [_group(members, by) for members, by in related]
    said = [line for group in groups for line in group_findings(group)]
    grouped = {run.label for group in groups for run in group.runs}
    if not groups:
        said.append(
            f"No model of {labels[0]} is ranked in another run, so nothing can be compared."
        )
        groups = [_group(every, None)]
    elif apart := [label for label in labels if label not in grouped]:
        said.append(f"Left out, for sharing no model with another run: {listed(apart, 6)}.")
    biases = _biases([run.report for run in every])
    said += [*bias_findings(biases), *(line for run in every for line in _caveats(run))]
    by = related[0][1] if related else common_figure([run.fits for run in every])
    shown = {run.label: run for group in groups[::-1] for run in group.runs}
    return Comparison(
        [shown.get(run.shown.label, run.shown) for run in every],
        by,
        said,
        _models([run.report for run in every], by),
        [change for group in groups for change in group.changes],
        biases,
        groups,
    )


def _read(name: str, tables: Tables, label: str, rules: Rules | None) -> _Run:
    try:
        fits = fitted(tables, rules)
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None
    report = report_of(fits, breakdowns=False)
    if report.reviewed_standings:
        fits = reviewed(fits, report.verdicts)
    winners = sorted(model for model, rank in _ranks(report).items() if rank == 1)
    facts = report.seq, report.simulated, report.coverage.questions, winners, report.warnings
    return _Run(ComparedRun(name, *facts, label, bool(_peoples_ranks(report))), fits, report)


def _peoples_ranks(report: Report) -> dict[str, int]:
    """Return people's ranks where the run's own report leads with them."""
    truth = report.truth
    if not (truth and truth.leads and truth.correction) or truth.correction.of_evaluators:
        return {}
    return {row.model: row.rank for row in truth.standings}


def _ranks(report: Report) -> Mapping[str, int | None]:
    places = {**target_places(report), **model_places(report)}
    return _peoples_ranks(report) or {name: rank for name, (rank, _) in places.items()}


def _related(runs: Sequence[_Run]) -> list[tuple[list[_Run], Figure | None]]:
    """Set each run against the first that shares a model with it, by a figure that both have.

    So a run of other models, or on another scale, changes nothing for the rest.
    """
    ranked = [{name for name, rank in _ranks(run.report).items() if rank} for run in runs]
    groups: dict[tuple[int, Figure | None], list[_Run]] = {}
    for at, run in enumerate(runs):
        options = [
            (first, common_figure([runs[first].fits, run.fits]))
            for first in range(at)
            if ranked[first] & ranked[at]
        ]
        if options:
            key = min(options, key=lambda option: option[1] is None)
            groups.setdefault(key, [runs[key[0]]]).append(run)
    return [(members, by) for (_, by), members in groups.items()]


def _group(runs: Sequence[_Run], by: Figure | None) -> ComparedGroup:
    first, *later = runs
    alignments = [RunAlignment(first.fits.counted, run.fits.counted) for run in later]
    shown = [
        replace(run.shown, warnings=[*run.shown.warnings, *aligned.obstacles, *aligned.cautions])
        for run, aligned in zip(later, alignments, strict=True)
    ]
    changes = _changes(runs, alignments, by) if by else []
    models = _models([run.report for run in runs], by)
    return ComparedGroup([first.shown, *shown], by, models, changes)


def _models(reports: Sequence[Report], by: Figure | None) -> list[ComparedModel]:
    places = [{**target_places(report), **model_places(report)} for report in reports]
    ranks = list(map(_ranks, reports))
    values = [
        {name: Estimate(value) for name, (_, value) in each.items()}
        | {row.model: getattr(row, by or report.ranked_by) for row in report.final_standings}
        for each, report in zip(places, reports, strict=True)
    ]
    return [
        ComparedModel(
            name,
            [each.get(name) for each in ranks],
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


def _changes(runs: Sequence[_Run], alignments: Sequence[RunAlignment], by: Figure) -> list[Change]:
    rows, tests, own_tests, drops = [], [], [], []
    first, earlier_ranks = runs[0].fits, _ranks(runs[0].report)
    for run, aligned in zip(runs[1:], alignments, strict=True):
        later, ranks = run.fits, _ranks(run.report)
        old, new = first.of(by), later.of(by)
        lowest = later.counted.scores.rules.failed_answers == "lowest"
        pairing = Pairing(aligned, by, count_failures=lowest)
        for models, was, now in _shared(first, later, by):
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
            # With no others to go by, only the same judging can vouch for a model's own change.
            own = moves.p * np.nan if aligned.obstacles else moves.p
            tests += (p_value(relative, spread, moves.df) if len(models) > 1 else own).tolist()
            own_tests += (own if any(moves.paired) or len(models) == 1 else own * np.nan).tolist()
            for at, model in enumerate(models):
                net = estimate(relative[at], spread[at], moves.df[at])
                whole, shared = moves.change[at], moves.paired[at]
                before, after = earlier_ranks.get(model), ranks.get(model)
                gained = before - after if before and after else 0
                change_of = partial(Change, run.shown.run, model, gained, whole, net, None, shared)
                rows.append(
                    change_of(since=runs[0].shown.run, fell_most=_falls(aligned, pairs[at]))
                )
                drops.append((first.worst(by).drop[was[at]], later.worst(by).drop[now[at]]))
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


def _falls(aligned: RunAlignment, pairs: Pairs) -> list[QuestionFall]:
    old, new = aligned.first.scores.questions, aligned.later.scores.questions
    pairs = pairs.where(
        (pairs.differences < 0) & (pairs.first < len(old)) & (pairs.later < len(new))
    )
    found = []
    for at in np.argsort(pairs.differences, kind="stable")[:_MOST_FALLS]:
        question = new[pairs.later[at]]
        asked = aligned.asked[1].get(question)
        figures = figure(pairs.baseline[at]), figure(pairs.candidate[at])
        found.append(
            QuestionFall(question, old[pairs.first[at]], asked.text if asked else None, *figures)
        )
    return found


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


def _caveats(run: _Run) -> Iterator[str]:
    """Say what the run's own report says that its judges' figures leave out."""
    label, jury = run.shown.label, run.report.jury
    if run.shown.ranked_by_people:
        yield f"In {label}: {headline(run.report.truth)[0]} Changes are in the panel's figures."
    if jury and run.report.reviewed_standings and jury.mean_score is not None:
        yield (
            f"In {label}, people have decided {counted(jury.decided, 'item')}, and the mean of the "
            f"scores that stand is {jury.mean_score:.1f}. Its figures count those decisions."
        )
    yield from (f"In {label}, {warning}" for warning in unscored_warnings(run.fits))
