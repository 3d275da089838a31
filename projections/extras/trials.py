"""How reliably each model passes when it is asked the same question again."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from peerjury.projections.extras import statistic
from peerjury.projections.ranking.standings import Fits
from peerjury.projections.scores.coded import Scores
from peerjury.projections.scores.failures import answered_keys, own_failures
from peerjury.projections.scores.graded import graded_figure
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.arrays import NOBODY, Codes, Columns, Floats, Mask
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.grouped import means, paired, sums
from peerjury.projections.statistics.uncertainty import compact, wilson

MOST_K = 100
_ROUNDING = 1e-9


@dataclass(frozen=True)
class PassRates:
    model: str
    k: int
    pass_any: Estimate
    """pass@k: the chance that at least one of k trials passes."""
    pass_all: Estimate
    """pass^k: the chance that all of them do."""


@dataclass(frozen=True)
class QuestionTrials:
    model: str
    question: str
    passed: int
    trials: int
    """Those with a score, or that the model failed by itself."""


@dataclass(frozen=True)
class Consistency:
    pass_score: float | None
    """None where the rules give none that is on the scale. The rest is then empty."""
    missing: dict[str, int]
    """Each model's trials that have no result. They count as not passed."""
    flaky: list[QuestionTrials]
    """One trial passed with every judge, and another with none."""
    judges_disagree: list[QuestionTrials]
    """Some judges passed a trial that others did not."""


@dataclass(frozen=True)
class _Cells(Columns):
    """A row for each question and model, with counts of its trials."""

    question: Codes
    model: Codes
    expected: Codes
    decided: Codes
    passed: Codes
    is_flaky: Mask
    is_disputed: Mask


@statistic
def trials(fits: Fits) -> list[PassRates]:
    scores = fits.counted.scores
    if not _is_wanted(scores) or (threshold := _pass_score(scores)) is None:
        return []
    cells = _cells(fits.counted, threshold)
    models = np.unique(cells.model[cells.decided > 0])
    return [row for model in models for row in _rates(scores, cells[cells.model == model])]


@statistic
def consistency(fits: Fits) -> Consistency | None:
    scores = fits.counted.scores
    if not (_is_wanted(scores) and len(fits.counted.marks)):
        return None
    if (threshold := _pass_score(scores)) is None:
        return Consistency(None, {}, [], [])
    cells = _cells(fits.counted, threshold)
    missing = sums(cells.model, cells.expected - cells.decided, len(scores.models))

    def listed(rows: _Cells) -> list[QuestionTrials]:
        return [
            QuestionTrials(scores.models[model], scores.questions[question], *map(int, counts))
            for model, question, *counts in sorted(
                zip(rows.model, rows.question, rows.passed, rows.decided, strict=True)
            )
        ]

    return Consistency(
        threshold,
        {name: int(count) for name, count in zip(scores.models, missing, strict=True) if count},
        listed(cells[cells.is_flaky]),
        listed(cells[cells.is_disputed]),
    )


def _is_wanted(scores: Scores) -> bool:
    spec = scores.tables.plan.tournament
    is_repeated = len(scores.trials) > 1 or (spec is not None and spec.trials > 1)
    return is_repeated or scores.rules.pass_score is not None


def _pass_score(scores: Scores) -> float | None:
    low, high = scores.tables.scale
    given = None if graded_figure(scores.tables) else scores.rules.pass_score
    if given is None:
        return 1.0 if (low, high) == (0, 1) else None
    return given if low <= given <= high else None


def _cells(counted: WeightedScores, threshold: float) -> _Cells:
    scores, models = counted.scores, max(counted.models, 1)
    scored, passed, share = _verdicts(counted, threshold)
    failed = np.setdiff1d(own_failures(scores), scored)
    lost = scores.tables.read("failures", ["question", "model", "trial", "step"])
    lost = lost.filter(np.asarray(lost["step"].to_pylist(), np.str_) == "answer")
    # Where grades stand for scores, a question without a reference has answers but no trials.
    given = scored if graded_figure(scores.tables) else answered_keys(scores)
    known = np.unique(np.concatenate([scored, given, scores.keys_in(lost)]))
    known = known[known != NOBODY]

    def cell_of(answers: Codes) -> Codes:
        question, _, model = scores.split_keys(answers)
        return paired(question, model, models)

    unscored = paired(counted.unscored.question, counted.unscored.model, models)
    keys = np.union1d(cell_of(known), unscored)

    def count(answers: Codes) -> Codes:
        return np.bincount(np.searchsorted(keys, cell_of(answers)), minlength=len(keys))

    question, model = np.divmod(keys, models)
    expected = _planned_trials(scores)
    np.maximum.at(expected, model, count(known))
    cells = _Cells(
        question,
        model,
        np.maximum(expected[model], 1),
        decided=count(scored) + count(failed),
        passed=count(scored[passed]),
        is_flaky=(count(scored[share == 1]) > 0) & (count(scored[share == 0]) + count(failed) > 0),
        is_disputed=count(scored[(share > 0) & (share < 1)]) > 0,
    )
    return cells[(question < len(scores.questions)) & (scores.question_weight[question] > 0)]


def _verdicts(counted: WeightedScores, threshold: float) -> tuple[Codes, Mask, Floats]:
    """Return the scored answers, whether each passes, and the share of its judges who say so."""
    scores, marks, least = counted.scores, counted.fresh, threshold - _ROUNDING
    answers, answer = compact(scores.keys_of(marks))
    weight, judges = counted.weight(marks), len(scores.judges) + 1
    mean = sums(answer, weight * marks.score, len(answers)) / sums(answer, weight, len(answers))
    opinions, opinion = compact(paired(answer, marks.judge + 1, judges))
    share = means(opinions // judges, means(opinion, marks.score) >= least, len(answers))
    return answers, mean >= least, share


def _planned_trials(scores: Scores) -> Codes:
    plan = scores.tables.plan
    spec = plan.tournament
    asked = {m.name: spec.trials for m in plan.models if spec.is_asked(m)} if spec else {}
    return np.array([asked.get(name, 1) for name in scores.models], np.int64)


def _rates(scores: Scores, cells: _Cells) -> Iterator[PassRates]:
    """A missing trial counts as not passed. Only the interval's top supposes that it passed."""
    weight, total = scores.question_weight[cells.question], int(cells.expected[0])
    questions = float(weight.sum() ** 2 / (weight @ weight))
    outcomes = cells.passed, cells.passed + cells.expected - cells.decided

    def between(least: float, most: float) -> Estimate:
        low, high = (wilson(float(np.clip(each, 0, 1)), questions) for each in (least, most))
        return Estimate(low.value, low.low, high.high)

    def all_among(counts: Codes) -> Floats:
        """For each k, the mean of C(count, k) / C(total, k)."""
        drawn = np.arange(min(total, MOST_K))
        chances = np.cumprod(np.maximum(counts[:, None] - drawn, 0) / (total - drawn), axis=1)
        return np.asarray(np.average(chances, axis=0, weights=weight))

    some = zip(*(1 - all_among(total - each) for each in outcomes), strict=True)
    every = zip(*map(all_among, outcomes), strict=True)
    for k, (any_ends, all_ends) in enumerate(zip(some, every, strict=True), 1):
        yield PassRates(scores.models[cells.model[0]], k, between(*any_ends), between(*all_ends))
