"""Why an adaptive run stopped, and what that saved."""

from collections import defaultdict
from dataclasses import dataclass

import pyarrow.compute as pc

from peerjury.projections.ranking.race import LAG, Race
from peerjury.projections.scores.failures import failed_tries
from peerjury.projections.tables import Tables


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
    """Run the race again on the log's blind scores. Rules have no say, as they had none then."""
    plan = tables.plan
    spec = plan.tournament
    if spec is None or spec.goal is None or (race := Race.of(plan)) is None:
        return None
    asked = tables.read("questions", ["question", "index", "work_id"]).to_pylist()
    own = [row for row in asked if row["work_id"]]
    planned = len(own)
    if not spec.has_questions:
        planned = spec.total_questions or (spec.questions_per_model or 0) * len(
            plan.with_role("ask")
        )
        own.sort(key=lambda row: row["index"])
    places = {
        row["question"]: n if spec.has_questions else row["index"] for n, row in enumerate(own)
    }
    scores, failed = _blind_scores(tables, places), _own_failures(tables, places)
    troubled = _troubled(tables, places)
    last = max([*scores, *failed, *troubled], default=-1)
    while not race.over and race.seen <= last:
        at = race.seen
        race.observe(scores.get(at, ()), failed.get(at, ()), troubled.get(at, ()))
    finished = _is_finished(tables)
    met = race.over and finished

    full = min(race.seen, min(race.retired.values(), default=race.seen) + LAG)
    typical = {question for question, at in places.items() if at < full and at in scores}
    calls = tables.read("calls", ["step", "question", "experiment", "fault", "usd"]).to_pylist()
    calls = [call for call in calls if call["experiment"] is None and call["fault"] is None]
    weights = [
        planned / max(len(own), 1)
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
        confidence=spec.goal.confidence,
        met=met,
        conclusion=race.conclusion() if met else None,
        leaders=race.leaders if finished else [],
        retired=[SettledModel(*each) for each in race.retired.items() if finished],
        questions_used=sum(place < race.seen for place in scores),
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


def _own_failures(tables: Tables, places: dict[str, int]) -> dict[int, set[str]]:
    failed = defaultdict(set)
    for row in failed_tries(tables).to_pylist():
        if row["question"] in places:
            failed[places[row["question"]]].add(row["model"])
    answers = tables.read("answers", ["question", "model"]).to_pylist() if failed else []
    for row in answers:
        failed.get(places.get(row["question"], -1), set()).discard(row["model"])
    return failed


def _troubled(tables: Tables, places: dict[str, int]) -> dict[int, set[str]]:
    """Return who lost an answer, a blind ballot or a score in the run's own work."""
    found: dict[int, set[str]] = defaultdict(set)
    live = pc.field("work_id").is_valid() & pc.field("experiment").is_null()
    blind = (pc.field("role") == "peer") & (pc.field("mode") == "blind")
    failures = tables.read("failures").filter(live & (blind | (pc.field("step") == "answer")))
    marks = tables.read(
        "marks", ["work_id", "experiment", "role", "mode", "question", "model", "score"]
    )
    invalid = marks.filter(live & blind & pc.field("score").is_null())
    for row in (*failures.to_pylist(), *invalid.to_pylist()):
        if row["question"] in places:
            found[places[row["question"]]].update(row.get("subjects") or [row["model"]])
    return found


def _blind_scores(
    tables: Tables, places: dict[str, int]
) -> dict[int, list[tuple[str, str, float]]]:
    columns = ["work_id", "question", "role", "mode", "judge", "model", "score"]
    marks = tables.read("marks", columns).to_pydict().values()
    scores = defaultdict(list)
    for work, question, role, mode, judge, model, score in zip(*marks, strict=True):
        if work and (role, mode) == ("peer", "blind") and score is not None and question in places:
            scores[places[question]].append((judge, model, score))
    columns = [*columns[:5], "model_a", "model_b", "winner"]
    battles = tables.read("battles", columns).to_pydict().values()
    for work, question, role, mode, *vote in zip(*battles, strict=True):
        if work and (role, mode) == ("peer", "blind") and question in places:
            scores[places[question]] += Race.as_scores(*vote)
    return scores
