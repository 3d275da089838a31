"""The standings for each value of a column, and the values on which a model surely does worse."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from peerjury.events.errors import BadInput, suggest
from peerjury.events.plan.jury import category_name
from peerjury.events.plan.named_columns import MOST_SLICE_VALUES
from peerjury.events.plan.rules import Figure
from peerjury.projections.common.grouping import group_by
from peerjury.projections.ranking.categories import Category, fitted_apart, split_by
from peerjury.projections.ranking.findings import bounded, first_of, listed
from peerjury.projections.ranking.standings import Fits
from peerjury.projections.scores.coded import NOBODY, Codes, Floats, Scores, codes
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.fits import FEWEST_QUESTIONS
from peerjury.projections.statistics.grouped import offsets, sums
from peerjury.projections.statistics.uncertainty import (
    ALPHA,
    estimate,
    figure,
    holm,
    p_value,
    welch_df,
)

CATEGORY = "category"
BY_MATCHES = ("elo", "win_rate")
"""Under these figures, a slice is set against the rest by its win rate."""


@dataclass(frozen=True)
class Slice:
    """One model on the questions that have one value of a column."""

    by: str
    value: str
    model: str
    questions: int
    ranked_by: Figure
    score: Estimate
    group: int | None
    rank: int | None
    real_lead: bool
    """It is surely first here, allowing for the number of slices."""
    against_rest: Estimate
    """Its mean here less its mean on all other questions. The interval is for one comparison."""
    worse: bool
    """That gap is surely below zero, allowing for the number of slices and models."""


@dataclass(frozen=True)
class SliceColumn:
    name: str
    values: Sequence[str]
    value_of: Codes
    """For each cluster."""


@dataclass(frozen=True)
class Gap:
    """One model's mean on a slice, set against its other questions."""

    by: str
    value: str
    model: str
    questions: int
    mean: float
    against_rest: Estimate
    p: float
    worse: bool = False


def slices(fits: Fits, columns: Sequence[str]) -> list[Slice]:
    """Fit each value of each column by itself. Raises `BadInput` for a column that is not kept."""
    counted = fits.counted
    read = {each.name: each for each in (_column(counted.scores, name) for name in columns)}
    if not read:
        return []
    parts = {
        (column.name, value): part
        for column in read.values()
        for value, part in split_by(counted, column.values, column.value_of)
    }
    fitted = dict(zip(parts, fitted_apart((key[1], parts[key]) for key in parts), strict=True))
    found = gaps(counted.scores.models, question_results(fits), read.values())
    rows = [_row(gap, fitted.get((gap.by, gap.value)), fits.ranked_by) for gap in found]
    return sorted(rows, key=lambda r: (r.by, r.value, r.group is None, r.group, r.rank, r.model))


def _row(gap: Gap, fitted: Category | None, ranked_by: Figure) -> Slice:
    # Where every answer failed there is nothing to fit, and the mean is the lowest result.
    row = Slice(
        by=gap.by,
        value=gap.value,
        model=gap.model,
        questions=gap.questions,
        ranked_by="win_rate" if ranked_by in BY_MATCHES else ranked_by,
        score=Estimate(figure(gap.mean)),
        group=None,
        rank=None,
        real_lead=False,
        against_rest=gap.against_rest,
        worse=gap.worse,
    )
    if fitted and (own := next((s for s in fitted.standings if s.model == gap.model), None)):
        row = replace(row, ranked_by=fitted.ranked_by, score=own.score)
        leads = any(each.real and each.model == gap.model for each in fitted.leaders)
        return replace(row, group=own.group, rank=own.rank, real_lead=leads)
    return row


def usual_columns(fits: Fits) -> list[str]:
    """Return what to slice by unasked. A jury or a lone model has no leaders to show weak spots."""
    scores = fits.counted.scores
    alone = scores.tables.kind == "jury" or np.count_nonzero(scores.contestants) == 1
    return [CATEGORY] if alone and 1 < len(scores.categories) <= MOST_SLICE_VALUES else []


def _column(scores: Scores, given: str) -> SliceColumn:
    asked = scores.tables.read("questions", ["question", "metadata"])
    cells = pc.list_flatten(asked["metadata"])
    names = pc.struct_field(cells, "name")
    stored = sorted({*pc.unique(names).to_pylist(), *([CATEGORY] if scores.categories else [])})
    alike = [each for each in stored if category_name(each) == category_name(given)]
    if not alike:
        advice = suggest(given, stored) if stored else "It has no column to slice by."
        raise BadInput(
            f"The run kept no column {given!r}. {advice} A run keeps a column of its table that "
            f"has 2 to {MOST_SLICE_VALUES} short values, each shared by several questions."
        )
    name = given if given in alike else alike[0]
    if name == CATEGORY and scores.categories:
        return SliceColumn(name, scores.categories, scores.category)
    own = pc.equal(names, name)
    texts = pc.struct_field(cells, "value").filter(own)
    values = sorted(set(pc.unique(texts).to_pylist()) - {""})
    if len(values) > MOST_SLICE_VALUES:
        raise BadInput(
            f"The column {name!r} has {len(values):,} values, and at most {MOST_SLICE_VALUES} can "
            "be slices. Add a column that groups them."
        )
    owner = pc.list_parent_indices(asked["metadata"]).filter(own).to_numpy()
    question = codes(asked["question"], scores.questions)[owner]
    value_of = np.full(scores.clusters, NOBODY)
    value_of[question[question != NOBODY]] = codes(texts, values)[question != NOBODY]
    return SliceColumn(name, values, value_of)


def question_results(fits: Fits) -> tuple[Floats, Floats]:
    """Return each model's result on each question, or NaN: as seen, and in the worst case.

    In the worst case, the answers that lack a score are at the bottom of the scale.
    """
    rows = fits.rows
    seen = np.full((rows.models, rows.scores.clusters), np.nan)
    lowest = 0 if fits.ranked_by in BY_MATCHES else rows.scores.scale.low
    if fits.ranked_by in BY_MATCHES:
        matches, totals = fits.matches, fits.matches.totals
        seen[matches.model, matches.question] = totals.cell_points / totals.cell_mass
    elif len(marks := rows.marks):
        question, model, answer = rows.cells
        # Otherwise a slice would look worse for having had harsher judges.
        judge, judges = marks.judge + 1, len(rows.scores.judges) + 1
        fair = marks.score - offsets(marks.score, judge, judges, answer)[judge]
        weight = rows.mark_weight
        seen[model, question] = sums(answer, weight * fair) / sums(answer, weight)
    worst, lost = seen.copy(), rows.unscored
    above = np.nan_to_num(seen[lost.model, lost.question] - lowest)
    worst[lost.model, lost.question] = lowest + (1 - lost.share) * above
    return seen, worst


def gaps(
    models: Sequence[str], results: tuple[Floats, Floats], columns: Iterable[SliceColumn]
) -> list[Gap]:
    """Test every model on every slice, as one family."""
    found = [gap for column in columns for gap in _gaps_in(column, models, results)]
    sure = holm([gap.p for gap in found]) < ALPHA
    return [
        replace(gap, worse=bool(apart) and (gap.against_rest.value or 0) < 0)
        for gap, apart in zip(found, sure, strict=True)
    ]


def _gaps_in(
    column: SliceColumn, models: Sequence[str], results: tuple[Floats, Floats]
) -> Iterator[Gap]:
    for code, value in enumerate(column.values):
        inside = column.value_of == code
        for model, seen, worst in zip(models, *results, strict=True):
            if not len(here := _known(seen[inside])):
                continue
            gap, p = _gap(here, _known(seen[~inside]))
            if p < ALPHA and (gap.value or 0) < 0:
                # The rest must still be better with its unscored answers at the bottom.
                worst_gap, worst_p = _gap(here, _known(worst[~inside]))
                p = max(p, worst_p) if (worst_gap.value or 0) < 0 else 1.0
            yield Gap(column.name, value, model, len(here), float(here.mean()), gap, p)


def _known(results: Floats) -> Floats:
    return results[~np.isnan(results)]


def _gap(here: Floats, rest: Floats) -> tuple[Estimate, float]:
    """Compare two means with the larger of Welch's error and that under one common spread.

    Each alone is too sure on skewed scores: the first where a small slice happens not to vary,
    the second where it happens to hold the rare bad answers.
    """
    if not len(rest):
        return Estimate(), np.nan
    gap, sizes = float(here.mean() - rest.mean()), np.array([len(here), len(rest)])
    if sizes.min() < FEWEST_QUESTIONS:
        return Estimate(figure(gap)), np.nan
    own = np.array([here.var(ddof=1), rest.var(ddof=1)]) / sizes
    common = np.append(here, rest).var(ddof=1) * (1 / sizes).sum()
    if (error := float(np.sqrt(max(own.sum(), common)))) < 1e-9:
        return Estimate(figure(gap)), 1.0
    df = float(welch_df(own, sizes)) if own.sum() > 0 else sizes.sum() - 2
    return estimate(gap, error, df), float(p_value(gap, error, df))


def gap_spec(ranked_by: Figure) -> str:
    return "+z.2f" if ranked_by.endswith("score") else "+z.1%"


def slice_findings(found: Sequence[Slice], ranked_by: Figure) -> Iterator[str]:
    """Name the three worst slices, and count the others."""
    worse = sorted((row for row in found if row.worse), key=lambda row: row.against_rest.value or 0)
    places = list(group_by(worse, lambda row: (row.by, row.value)).items())
    for (by, value), rows in places[:3]:
        sizes = [f"{row.model} {bounded(row.against_rest, gap_spec(ranked_by))}" for row in rows]
        yield f"Surely worse where {by} is {value} than on the rest: {first_of(sizes, 4)}."
    if others := [f"{by} is {value}" for (by, value), _ in places[3:]]:
        yield f"Some model is also surely worse where {listed(others, 6)}."
