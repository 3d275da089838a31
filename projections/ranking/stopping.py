"""Why an adaptive run stopped, and what that saved."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.plan.rules import Rules
from peerjury.projections.common.copies import copied_questions
from peerjury.projections.grades import ranked_rows
from peerjury.projections.ranking.race import Race, Trial, is_graded
from peerjury.projections.scores.failures import failed_tries
from peerjury.projections.scores.graded import graded_figure
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.scores.rescoring import rescored
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.tables import Tables

Results = defaultdict[int, defaultdict[int, Trial]]
"""What came of each trial, by its question's place and its own number."""


@dataclass(frozen=True)
class SettledModel:
    """A model whose place was settled, after which it answered no further questions."""

    model: str
    after_questions: int


@dataclass(frozen=True)
class Stopping:
    """An adaptive run against its goal, and against the same plan without one.

    The fixed design's figures are estimates: the mean over the questions on which every model
    took part, times the number planned. An unfinished run lists no leaders and no retirements.
    """

    top: int | None
    margin: float | None
    gate: bool
    """Whether the goal is a gate's verdict, which `gate` reports."""
    confidence: float
    met: bool
    conclusion: str | None
    leaders: list[str]
    retired: list[SettledModel]
    questions_used: int
    questions_planned: int
    calls: int
    fixed_calls: int | None
    usd: float | None
    fixed_usd: float | None


def stopping_report(tables: Tables) -> Stopping | None:
    """Run the race again on the log. A report's own rules have no say, as they had none then."""
    plan = tables.plan
    spec = plan.tournament
    if spec is None or spec.goal is None:
        return None
    places = _places(tables)
    planned = len(places)
    if not spec.has_questions:
        planned = spec.total_questions or (spec.questions_per_model or 0) * len(
            plan.with_role("ask")
        )
    results, finished = race_results(tables), _is_finished(tables)
    scored = {at for at, trials in results.items() if any(each.scores for each in trials.values())}
    seen = max(results, default=-1) + 1
    retired, leaders, conclusion = {}, [], None
    if race := Race.of(plan):
        advance(race, results, seen)
        if finished:
            race.end()
        seen, retired, leaders, conclusion = (
            race.seen,
            race.retired,
            race.leaders,
            race.conclusion(),
        )
    elif (stop := tables.state.stop) and (stop["reason"] == "settled" or stop.get("settled")):
        conclusion = f"The gate could decide after {seen} questions."
    met = finished and conclusion is not None
    if not met:
        conclusion = None
    elif race and copied_questions(tables):
        met, leaders = False, []
        conclusion = "The goal is not met, since most of the questions are copies of others."
    full = min(retired.values(), default=seen)
    typical = {question for question, at in places.items() if at < full and at in scored}
    calls = tables.read("calls", ["step", "question", "experiment", "fault", "usd"]).to_pylist()
    calls = [call for call in calls if call["experiment"] is None and call["fault"] is None]
    weights = [
        planned / max(len(places), 1)
        if call["step"] == "ask"
        else planned * (call["question"] in typical) / max(len(typical), 1)
        for call in calls
    ]
    costs = [call["usd"] for call in calls]
    priced = bool(costs) and None not in costs
    fixed_usd = sum(w * usd for w, usd in zip(weights, costs, strict=True)) if priced else None
    return Stopping(
        top=spec.goal.top,
        margin=spec.goal.margin,
        gate=spec.goal.gate is not None,
        confidence=spec.goal.confidence,
        met=met,
        conclusion=conclusion,
        leaders=leaders if finished else [],
        retired=[SettledModel(*each) for each in retired.items() if finished],
        questions_used=sum(place < seen for place in scored),
        questions_planned=planned,
        calls=len(calls),
        fixed_calls=round(sum(weights)) if typical else None,
        usd=sum(costs) if priced else None,
        fixed_usd=fixed_usd if typical else None,
    )


def _is_finished(tables: Tables) -> bool:
    """Tell whether the latest plan ran to its end. Until then, questions may be half judged."""
    stop = tables.state.stop
    return stop is not None and stop["reason"] in ("complete", "settled", "failed")


def advance(race: Race, results: Results, size: int) -> None:
    """Give a race its next questions, until it is over or has had `size`."""
    while not race.over and race.seen < size:
        race.observe_trials([each for _, each in sorted(results[race.seen].items())])


def _places(tables: Tables) -> dict[str, int]:
    """Return each of the run's own questions with its place in the planned order."""
    asked = tables.read("questions", ["question", "index", "work_id"]).to_pylist()
    own, spec = [row for row in asked if row["work_id"]], tables.plan.tournament
    given = spec and spec.has_questions
    return {row["question"]: n if given else row["index"] for n, row in enumerate(own)}


def _with_grades(tables: Tables) -> Tables:
    """Return tables whose only marks are the grades that the plan ranks by."""
    plan = tables.plan.rules or Rules()
    rules = Rules(rank_by=plan.rank_by, checks=plan.checks, require=plan.require)
    scores = read_scores(tables, rules)
    return ranked_rows(WeightedScores.of(scores, np.ones(len(scores.judges)))).scores.tables


def race_results(tables: Tables) -> Results:
    """Return the scores, failures and losses that the plan's goal is tested on."""
    found: Results = defaultdict(lambda: defaultdict(Trial))
    rules = tables.plan.rules or Rules()
    weights = _question_weights(tables, rules)
    places = {question: at for question, at in _places(tables).items() if weights[question]}
    by_judge = rules.judge_weights if isinstance(rules.judge_weights, dict) else {}
    by_judge = by_judge | dict.fromkeys(rules.exclude.judges, 0)
    if is_graded(tables.plan):
        tables = _with_grades(tables)
    for question, trial, judge, scores in _blind_scores(tables, rules):
        if question in places and (weight := by_judge.get(judge, 1)):
            trial_of = found[places[question]][trial]
            trial_of.scores += scores
            trial_of.judge_weights |= {mark[0]: weight for mark in scores}
    for question, trial, model in _own_failures(tables):
        if question in places:
            found[places[question]][trial].failed.add(model)
    for row in _troubles(tables):
        judge = row.get("judge") or (row["model"] if row["mode"] == "blind" else "")
        if row["question"] in places and by_judge.get(judge, 1):
            trial_of = found[places[row["question"]]][row["trial"]]
            authors = row.get("subjects") or [row["model"]]
            trial_of.troubled.update(authors)
            trial_of.lost.update((judge, author) for author in authors if judge)
    for question, at in places.items():
        for trial_of in found.get(at, {}).values():
            trial_of.weight = weights[question]
    return found


def _question_weights(tables: Tables, rules: Rules) -> dict[str, float]:
    asked = tables.read("questions", ["question", "category"]).to_pylist()
    weights = {row["question"]: rules.category_weights.get(row["category"], 1) for row in asked}
    return weights | dict.fromkeys(rules.exclude.questions, 0)


def _own_failures(tables: Tables) -> set[tuple[str, int, str]]:
    def keys(rows: pa.Table) -> set[tuple[str, int, str]]:
        return {(row["question"], row["trial"], row["model"]) for row in rows.to_pylist()}

    failed = keys(failed_tries(tables))
    return failed and failed - keys(tables.read("answers", ["question", "trial", "model"]))


def _troubles(tables: Tables) -> list[dict[str, Any]]:
    """Return the lost answers, blind ballots and scores of the run's own work."""
    live = pc.field("work_id").is_valid() & pc.field("experiment").is_null()
    blind = (pc.field("role") == "peer") & (pc.field("mode") == "blind")
    answering = pc.field("step").isin(["answer", "user"])
    failures = tables.read("failures").filter(live & (blind | answering))
    about = ["question", "trial", "judge", "model", "score"]
    marks = tables.read("marks", ["work_id", "experiment", "role", "mode", *about])
    cast = blind if graded_figure(tables) else live & blind
    invalid = marks.filter(cast & pc.field("score").is_null())
    return [*failures.to_pylist(), *invalid.to_pylist()]


def _blind_scores(
    tables: Tables, rules: Rules
) -> Iterator[tuple[str, int, str, list[tuple[str, str, float]]]]:
    """Imported ballots have no work id, and no part in a goal. A grade has none either."""
    columns, graded = ["work_id", "question", "role", "mode", "judge"], graded_figure(tables)
    marks = tables.read("marks", ["trial", *columns, "model", "score"])
    given = marks["score"].to_numpy()
    values = (given if graded else rescored(tables, rules, given, None)).tolist()
    rows = zip(*marks.drop_columns("score").to_pydict().values(), values, strict=True)
    for trial, work, question, role, mode, judge, model, score in rows:
        if (work or graded) and (role, mode) == ("peer", "blind") and not math.isnan(score):
            yield question, trial, judge or "", [(judge or "", model, score)]
    battles = tables.read(
        "battles", ["trial_a", *columns, "model_a", "model_b", "winner"]
    ).to_pydict()
    for trial, work, question, role, mode, *vote in zip(*battles.values(), strict=True):
        if work and (role, mode) == ("peer", "blind"):
            yield question, trial, vote[0], Race.as_scores(*vote)
