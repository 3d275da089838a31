"""How each answer did, which orders the evidence and fills the grid."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from statistics import fmean

import numpy as np
import pyarrow as pa

from peerjury.events.schema import AnswerId, Record
from peerjury.projections.checks.results import check_results
from peerjury.projections.grades import ranked_rows
from peerjury.projections.ranking.criteria import by_criterion
from peerjury.projections.ranking.weaknesses import faults
from peerjury.projections.report import Report
from peerjury.projections.scores.coded import (
    NOBODY,
    Codes,
    Floats,
    Scores,
    answer_ids,
    codes,
    unanswered,
)
from peerjury.projections.scores.failures import failed_tries
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.grouped import sums
from peerjury.projections.statistics.uncertainty import compact
from peerjury.report.wording import fault_key

_JUST_BELOW = 1e-6
"""A failure scores the bottom of the scale, and comes before an answer that was given that."""


class AnswerResults:
    """Each answer's score, grade or share of wins, and its faults."""

    def __init__(self, counted: WeightedScores, report: Report, battles: pa.Table) -> None:
        self._ranked = ranked = ranked_rows(counted)
        tables = counted.scores.tables
        self._kinds = {(each.kind, each.source) for each in report.weaknesses}
        self.failed = unanswered(tables, failed_tries(tables))
        """The answers that a model failed by itself."""
        self.scale: tuple[float, float] = (0, 1)
        if report.ranked_by in ("elo", "win_rate") and len(counted.battles):
            self.unit, self.scores = "share of its battles won", _win_shares(counted, battles)
        elif ranked.judged:
            self.unit, self.scores = "grade", _mean_scores(ranked)
        else:
            self.unit, self.scale, self.scores = "score", report.scale, _mean_scores(ranked)
            self.scores |= {v.id: v.score for v in report.verdicts if v.score is not None}
        self.scores |= dict.fromkeys(self.failed, self.scale[0] - _JUST_BELOW)

    @cached_property
    def faults(self) -> dict[AnswerId, list[str]]:
        """The same that the report counts as weaknesses."""
        found, judged = defaultdict(list), self._ranked.judged or self._ranked
        for fault in faults(judged):
            name = fault_key(fault.kind, fault.source, self._kinds)
            for key in _ids(judged.scores, fault.keys[fault.found]):
                found[key].append(name)
        return dict(found)

    @cached_property
    def criteria(self) -> dict[str, dict[AnswerId, float]]:
        """Each criterion's mean score by answer."""
        return {name: _mean_scores(part) for name, part in by_criterion(self._ranked).items()}

    def checks(self, questions: Iterable[str]) -> dict[AnswerId, list[Record]]:
        scores = (self._ranked.judged or self._ranked).scores
        rows = check_results(scores.tables, scores.rules)
        rows = rows.filter(codes(rows["question"], list(questions)) != NOBODY)
        found = defaultdict(list)
        for key, row in zip(answer_ids(rows), rows.to_pylist(), strict=True):
            found[key].append(row)
        return dict(found)

    def by_model(self, criterion: str | None = None) -> dict[str, dict[str, float]]:
        """Return each model's result on each question, as a mean over its trials."""
        scores = self.criteria.get(criterion, {}) if criterion else self.scores
        trials: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for (question, model, _), score in scores.items():
            trials[model][question].append(score)
        return {m: {q: fmean(each) for q, each in own.items()} for m, own in trials.items()}

    def selected(self, questions: Iterable[str], search: Mapping[str, str]) -> list[str]:
        """Keep the questions with the fault sought, and put the model's worst first.

        With an opponent, the worst is where it is furthest behind. `assets/order.js` does the same.
        """
        model, opponent, fault = map(search.get, ("model", "opponent", "fault"))
        if fault:
            faulty = {
                key.question
                for key, faults in self.faults.items()
                if fault in faults and (not model or key.model == model)
            }
            questions = filter(faulty.__contains__, questions)
        if not model:
            return list(questions)
        results = self.by_model(search.get("criterion"))
        own = results.get(model, {})
        if opponent:
            theirs = results.get(opponent, {})
            own = {question: own[question] - theirs[question] for question in own.keys() & theirs}
        return sorted(questions, key=lambda question: round(own.get(question, np.inf), 7))


def _ids(scores: Scores, keys: Codes) -> list[AnswerId]:
    """Name answers. Ballots without a question have clusters of their own, and get no name."""
    questions = [*scores.questions, *[""] * (scores.clusters - len(scores.questions))]
    return [
        AnswerId(questions[question], scores.models[model], int(scores.trials[trial]))
        for question, trial, model in np.transpose(scores.split_keys(keys)).tolist()
    ]


def _mean_scores(counted: WeightedScores) -> dict[AnswerId, float]:
    marks = counted.fresh
    keys = counted.scores.keys_of(marks)
    return _means(counted.scores, keys, marks.score, counted.weight(marks))


def _win_shares(counted: WeightedScores, battles: pa.Table) -> dict[AnswerId, float]:
    keys = np.append(*(counted.scores.keys_in(battles, side) for side in ("_a", "_b")))
    first = battles["counted"].to_numpy()
    won = np.append(first, 1 - first)
    known = (keys != NOBODY) & ~np.isnan(won)
    return _means(counted.scores, keys[known], won[known], np.ones(known.sum()))


def _means(scores: Scores, keys: Codes, values: Floats, weights: Floats) -> dict[AnswerId, float]:
    named = scores.split_keys(keys)[0] < len(scores.questions)
    answers, answer = compact(keys[named])
    means = sums(answer, (values * weights)[named]) / sums(answer, weights[named])
    return dict(zip(_ids(scores, answers), means.tolist(), strict=True))
