"""Fitting a run's figures under its rules."""

from contextlib import AbstractContextManager

import pyarrow as pa
from threadpoolctl import threadpool_limits

from peerjury.events.errors import BadInput
from peerjury.events.plan.rules import Rules
from peerjury.projections.grades import ranked_rows
from peerjury.projections.ranking.standings import (
    Fits,
)
from peerjury.projections.scores.names import check_names, check_requirements
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.scores.rescoring import ScoreFunction
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.stops import is_finished
from peerjury.projections.tables import Tables
from peerjury.projections.truth.weights import judge_weights


def one_thread() -> AbstractContextManager[object]:
    """Hold linear algebra to one thread. More would split sums differently, and move digits."""
    limit: AbstractContextManager[object] = threadpool_limits(1)
    return limit


def rules_in_force(tables: Tables, given: Rules | None = None) -> Rules:
    """Lay the given rules over the plan's. Raises `BadInput` for a name that the log lacks."""
    rules = (given or Rules()).over(tables.plan.rules)
    # The plan's own rules may name a question or a criterion that the run has yet to reach.
    checked = rules if is_finished(tables.whole) else given or Rules()
    check_requirements(tables, rules, checked)
    check_names(tables, checked)
    return rules


def fitted(tables: Tables, given: Rules | None = None, score: ScoreFunction | None = None) -> Fits:
    """Return the figures behind the standings, for whatever needs more than the report shows."""
    scores = read_scores(tables, rules_in_force(tables, given), score)
    # Arrow keeps what it decoded for itself, though the figures are NumPy's from here on.
    pa.default_memory_pool().release_unused()
    counted = WeightedScores.of(scores, judge_weights(scores))
    offered = len(scores.counted_marks) + len(scores.counted_battles)
    if offered and not len(counted.questions) and tables is tables.whole and is_finished(tables):
        raise BadInput(
            "Under these judge_weights and category_weights every judgment weighs 0. "
            "Give at least one judge and one category a weight above 0."
        )
    return Fits(ranked_rows(counted))
