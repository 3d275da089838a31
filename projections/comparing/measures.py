"""One model's value on each of its answers, for anything that a requirement can name."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.plan.checks import MEASURED
from peerjury.projections.checks.answers import counted_rows, failed_answers
from peerjury.projections.checks.results import check_names, check_results
from peerjury.projections.grading.references import grades_of, references_of, usable_references
from peerjury.projections.pairing.pairs import model_code
from peerjury.projections.ranking.criteria import by_criterion
from peerjury.projections.ranking.directions import PASS_FLAG, RATE, direction, scale_of
from peerjury.projections.scores.scale import Scale
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.stops import is_finished
from peerjury.projections.tables import written_answers

MeasureKind = Literal["check", "accuracy", "criterion", "score", "latency_p95_s", "usd_per_answer"]
Attempt = tuple[str, int]
"""A question and a trial."""
STATE_DIRECTION = "State its direction under criterion_directions."


class Reading(NamedTuple):
    value: float = math.nan
    """NaN where it is unknown."""
    reason: str | None = None
    own_failure: bool = False
    """The model gave no answer by its own fault, which counts as the worst value."""
    lacking: float = 0
    """The share of its scores that were lost."""


@dataclass(frozen=True)
class Measure:
    kind: MeasureKind
    readings: dict[Attempt, Reading]
    scale: Scale = RATE
    lower_is_better: bool = False
    doubt: str | None = None
    """Why its best value is not known."""
    ungradable: int = 0
    """The answers whose reference is too long to grade."""


class Measures:
    """Give it the judges' own rows, and not the grades that may stand in for them."""

    def __init__(self, run: WeightedScores, model: str) -> None:
        self._run, self._model = run, model
        self._tables, self._rules = run.scores.tables, run.scores.rules

    def of(self, name: str) -> Measure:
        if name in check_names(self._tables, self._rules):
            return self._check(name)
        if name in MEASURED:
            return self._measured(name == "latency_p95_s")
        # Where references are graded, they outrank a criterion of the same name.
        if name == "accuracy" and (
            (graded := self._accuracy()).readings or name not in self._criteria
        ):
            return graded
        if part := self._criteria.get(name):
            lower, scale = direction(name, part) == "lower", scale_of(name, part, part)
            return Measure("criterion", self._scores(part), scale, lower, _doubt(name, part))
        if name == "score":
            return Measure("score", self._scores(self._run), self._run.scores.scale)
        return Measure("criterion", {}, self._run.scores.scale)

    @cached_property
    def texts(self) -> dict[Attempt, str]:
        rows = self._own(counted_rows(written_answers(self._tables, ["text"]), self._rules))
        return dict(zip(_attempts(rows), rows["text"].to_pylist(), strict=True))

    @cached_property
    def questions(self) -> int:
        return len({question for question, _ in (*self.texts, *self._failures, *self._judged)})

    def _own(self, table: pa.Table) -> pa.Table:
        return table.filter(pc.field("model") == self._model)

    @cached_property
    def _criteria(self) -> dict[str, WeightedScores]:
        return by_criterion(self._run, most=None)

    @cached_property
    def _failures(self) -> dict[Attempt, Reading]:
        rows = self._own(failed_answers(self._tables, self._rules)).to_pylist()
        return {
            (row["question"], row["trial"]): Reading(
                reason=f"No answer ({row['reason']}): {row['message']}", own_failure=row["own"]
            )
            for row in rows
        }

    @cached_property
    def _judged(self) -> set[Attempt]:
        """An imported table may have scores without their answers."""
        marks = self._own(self._tables.read("marks", ["question", "model", "trial"])).drop_null()
        return set(_attempts(counted_rows(marks, self._rules)))

    @cached_property
    def _absent(self) -> dict[Attempt, Reading]:
        """The answers that the model should have given, and of which the log says nothing."""
        tables, scores = self._tables, self._run.scores
        tried = Counter(question for question, _ in {*self.texts, *self._failures, *self._judged})
        trials = max(tried.values(), default=1)
        spec = tables.plan.tournament
        if not is_finished(tables):
            expected = list(scores.questions)
        elif not self._is_given():
            return {}  # A finished run leaves out an answer that it could ask for only by design.
        elif spec and spec.questions:
            expected, trials = list(scores.questions), 1
        else:
            expected, trials = self._usual_questions(set(tried)), 1
        lacking = Reading(reason="No answer is in the log. Finish the run, or import every row.")
        # Negative numbers keep these apart from the trials that were made.
        return {(q, -1 - at): lacking for q in expected for at in range(trials - tried[q])}

    def _is_given(self) -> bool:
        """Tell whether the model's answers came from tables or runs, so that none was asked for."""
        plan = self._tables.plan
        if self._tables.kind == "import":
            return True
        if plan.jury:  # A fallback answers only the disputed items.
            return all(model.name != self._model for model in plan.with_role("answer"))
        spec, models = plan.tournament, (each for each in plan.models if each.name == self._model)
        return spec is not None and not all(map(spec.is_asked, models))

    def _usual_questions(self, own: set[str]) -> list[str]:
        """Return those that most of the models that share this one's questions have."""
        rows = written_answers(self._tables)
        by_model = defaultdict(set)
        for question, model in zip(
            *(rows[k].to_pylist() for k in ("question", "model")), strict=True
        ):
            by_model[model].add(question)
        others = [each for name, each in by_model.items() if name != self._model and each & own]
        if not others and len(by_model) > 1:
            return []
        count = Counter(question for each in others for question in each)
        return [q for q in self._run.scores.questions if 2 * count[q] >= len(others)]

    def _check(self, name: str) -> Measure:
        results = self._own(check_results(self._tables, self._rules))
        rows = results.filter(pc.field("check") == name)
        values = pc.cast(rows["passed"], "float64").to_numpy().tolist()
        readings = map(Reading, values, rows["reason"].to_pylist())
        unread = self._unread("Only its scores were imported, and not the answer.")
        return Measure("check", unread | dict(zip(_attempts(rows), readings, strict=True)))

    def _unread(self, why: str) -> dict[Attempt, Reading]:
        scores_only = self._judged - self.texts.keys() - self._failures.keys()
        return self._absent | dict.fromkeys(sorted(scores_only), Reading(reason=why))

    def _accuracy(self) -> Measure:
        scores = self._run.scores
        references = references_of(scores)
        usable = {scores.questions[code] for code in usable_references(references)}
        if not usable:
            return Measure("accuracy", {})
        long = {scores.questions[code] for code, text in references.items() if text.strip()}
        long -= usable
        lacking = self._unread("Only its scores were imported.") | self._failures
        readings = {key: each for key, each in lacking.items() if key[0] in usable}
        grading, answers, grades = grades_of(scores, references)
        rows = zip(*scores.split_keys(answers), grades, grading.unread, strict=True)
        for question, trial, model, grade, unread in rows:
            if scores.models[model] == self._model:
                reading = Reading(float(grade == 1), f"The reference is {references[question]}.")
                formula = Reading(reason="It is a formula. Install peerjury[math].")
                key = scores.questions[question], scores.trials[trial]
                readings[key] = formula if unread else reading
        why = "Its reference is too long to grade. Shorten it, or exclude the question."
        ungraded = {key: Reading(reason=why) for key in (*self.texts, *lacking) if key[0] in long}
        return Measure("accuracy", readings | ungraded, ungradable=len(ungraded))

    def _scores(self, run: WeightedScores) -> dict[Attempt, Reading]:
        """Return each answer's weighted mean, with the reason of its harshest judge."""
        scores, marks = run.scores, run.fresh
        marks = marks[np.array([name == self._model for name in scores.models], bool)[marks.model]]
        marks = marks[np.argsort(marks.score, kind="stable")]
        said = self._tables.read("marks", ["reason"])["reason"].take(marks.row).to_pylist()
        given = defaultdict(list)
        for at, (question, trial) in enumerate(zip(marks.question, marks.trial, strict=True)):
            named = question < len(scores.questions)
            name = scores.questions[question] if named else f"unnamed {question}"
            given[name, scores.trials[trial]].append(at)
        unscored = Reading(reason="No judge gave it this score.")
        readings = dict.fromkeys([*self.texts, *sorted(self._judged)], unscored)
        weight = run.weight(marks)
        for key, rows in given.items():
            mean = float(marks.score[rows] @ weight[rows] / weight[rows].sum())
            readings[key] = Reading(
                round(mean, 12), next(filter(None, (said[at] for at in rows)), None)
            )
        for key, share in self._lacking(run).items():
            if key in given:
                why = "One of its judges gave it no valid score."
                readings[key] = Reading(readings[key].value, why, lacking=share)
        return readings | self._absent | self._failures

    def _lacking(self, run: WeightedScores) -> dict[Attempt, float]:
        """With no rival to compare its losses with, every score that a judge lost counts."""
        scores, code = run.scores, model_code(run, self._model)
        answers, shares = run.judge_losses.shares(code)
        question, trial, _ = scores.split_keys(answers)
        counts = np.isin(question, run.unscored.of(code).question) | (run.models == 1)
        rows = zip(question[counts], trial[counts], shares[counts].tolist(), strict=True)
        named = len(scores.questions)
        return {(scores.questions[q], scores.trials[t]): x for q, t, x in rows if q < named}

    def _measured(self, latency: bool) -> Measure:
        """Add up each answer's calls. Waiting on a provider's fault is no part of its latency."""
        in_calls, stated = ("latency_s", "latency_s") if latency else ("usd", "cost_usd")
        attempt_of: dict[str, Attempt] = {}
        for name in ("failures", "turns", "answers"):
            rows = self._own(self._tables.read(name, ["work_id", "question", "model", "trial"]))
            attempt_of.update(zip(rows["work_id"].to_pylist(), _attempts(rows), strict=True))
        answers = self._own(counted_rows(written_answers(self._tables, [stated]), self._rules))
        given = zip(_attempts(answers), answers[stated].to_pylist(), strict=True)
        totals = {key: value for key, value in given if value is not None}
        calls = self._own(
            self._tables.read("calls", ["model", "step", "work_id", "fault", in_calls])
        )
        called = set(map(attempt_of.get, calls["work_id"].to_pylist()))
        for call in calls.filter(pc.field("step") == "answer").to_pylist():
            key, value = attempt_of.get(call["work_id"]), call[in_calls]
            crashed = key in self._failures and self._failures[key].own_failure
            if key and not (call["fault"] and (value is None or (latency and not crashed))):
                totals[key] = totals.get(key, 0) + (math.nan if value is None else value)
        why = (
            "Its latency was not recorded."
            if latency
            else "Its cost is unknown. Give the model a price."
        )
        readings = self._unread(why) | dict.fromkeys(self.texts, Reading(reason=why))
        for key, failure in self._failures.items():
            if not failure.own_failure:
                readings[key] = failure
                totals.pop(key, None)
            elif key not in called:
                readings[key] = Reading(reason=f"It is not known for this. {failure.reason}")
        for key, total in totals.items():
            if (key in readings or key in self._failures) and not math.isnan(total):
                readings[key] = Reading(
                    total, f"It took {total:.3g} s." if latency else f"It cost ${total:.3g}."
                )
        kind: MeasureKind = "latency_p95_s" if latency else "usd_per_answer"
        return Measure(kind, readings, Scale(0, math.inf), lower_is_better=True)


def _doubt(name: str, part: WeightedScores) -> str | None:
    if not direction(name, part):
        return f"It is not known which way is better. {STATE_DIRECTION}"
    is_rate = name != PASS_FLAG and scale_of(name, part, part) == RATE
    if is_rate and part.scores.scale.low == 1 and (part.marks.score == 1).all():
        return (
            "Every value is 1, which may mean true or the bottom of the scale. Require a limit, "
            'such as ">= 0.9".'
        )
    return None


def _attempts(table: pa.Table) -> list[Attempt]:
    return list(zip(table["question"].to_pylist(), table["trial"].to_pylist(), strict=True))
