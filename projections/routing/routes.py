"""Which model for which task: a primary and a fallback on each tier."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal

from peerjury.events.errors import BadInput, suggest
from peerjury.events.plan.jury import category_name
from peerjury.events.plan.models import ModelSpec
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.routing import DEFAULT_TASK, OutsideResult, RoutingSpec
from peerjury.events.plan.rules import Figure
from peerjury.projections.common.convertible import Result
from peerjury.projections.ranking.categories import by_category
from peerjury.projections.ranking.cautions import failure_counts, unscored_warnings
from peerjury.projections.ranking.findings import first_of, no_order
from peerjury.projections.ranking.standings import Fits
from peerjury.projections.routing.candidates import Answering, Candidate, Field, boards
from peerjury.projections.routing.pooling import PooledRun, pooled, sources
from peerjury.projections.routing.tiers import Route, pin_warnings, tiers
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.tables import Tables


@dataclass(frozen=True)
class TaskEvidence:
    """The evidence on one task."""

    task: str
    source: Literal["runs", "benchmarks", "none"]
    figure: Figure | None
    """What quality is measured in, where it comes from runs."""
    candidates: list[Candidate]
    """Best first."""
    benchmarks: list[OutsideResult]


@dataclass(frozen=True)
class Routes(Result):
    """The fields are the keys of `route --format json`."""

    simulated: bool
    warnings: list[str]
    routes: list[Route]
    tasks: list[TaskEvidence]

    def only(self, task: str) -> "Routes":
        """Keep one task, however it is spelled."""
        known = {category_name(each.task): each for each in self.tasks}
        if (found := known.get(category_name(task))) is None:
            raise BadInput(unknown_task(task, [each.task for each in self.tasks]))
        others = tuple(f"{each.task}: " for each in self.tasks if each is not found)
        return replace(
            self,
            warnings=[warning for warning in self.warnings if not warning.startswith(others)],
            routes=[route for route in self.routes if route.task == found.task],
            tasks=[found],
        )


def unknown_task(task: str, known: Sequence[str]) -> str:
    hint = suggest(task, known)
    listing = "" if hint.startswith("Choose") else f" The tasks are: {', '.join(known[:20])}."
    return f"Unknown task {task!r}: there is no route for it. {hint}{listing}"


def _plans(runs: Sequence[Tables], plan: Plan | None) -> list[Plan]:
    """Return the runs' plans, oldest first, and then the one that was given."""
    return [*(run.tables.plan for run in sources(runs)), *([plan] if plan else [])]


def routing_of(runs: Sequence[Tables], plan: Plan | None) -> RoutingSpec:
    """Return the given plan's `routing:`, else that of the latest run which has one."""
    return next((each.routing for each in _plans(runs, plan)[::-1] if each.routing), RoutingSpec())


def models_of(runs: Sequence[Tables], plan: Plan | None) -> dict[str, ModelSpec]:
    """Return how to reach each model. The given plan wins, and then the latest run."""
    found: dict[str, ModelSpec] = {}
    for each in _plans(runs, plan):
        for spec in each.models:
            if spec.provider != "imported" or spec.name not in found:
                found[spec.name] = spec
    return found


def routes(
    runs: Sequence[Tables],
    plan: Plan | None = None,
    benchmarks: Sequence[OutsideResult] = (),
    spec: RoutingSpec | None = None,
) -> Routes:
    """Route each category, and `default` on all questions. Raises `BadInput` if nothing can be."""
    spec, specs, used = spec or routing_of(runs, plan), models_of(runs, plan), sources(runs)
    used = [run for run in used if run.tables.kind != "audit"] or used
    counted = pooled(used) if used else None
    rated = counted.scores.models if counted else ()
    # With no run or plan to say which models the user has, the benchmarks do.
    names = _names(rated if used or specs else [row.model for row in benchmarks], specs)
    outside = [replace(row, model=names[row.model]) for row in benchmarks if row.model in names]
    field = Field(specs, Answering(used), outside)
    pins = {category_name(task): pair for task, pair in _pins(spec, names, field).items()}
    spelled = (
        *(each.task_type for each in spec.strategies),
        *(row.task for row in outside),
        *(counted.scores.categories if counted else ()),
        DEFAULT_TASK,
    )
    titles = {category_name(title): title for title in spelled}
    by_task = (*by_category(counted), (DEFAULT_TASK, counted)) if counted else ()
    parts = {category_name(name): part for name, part in by_task}

    active = [model for model in rated if not field.is_retired(model)]
    if rated and not (active or pins or outside):
        raise BadInput("There is nothing to route: every rated model is retired. Add a newcomer.")
    found = Routes(any(run.tables.simulated for run in used), [], [], [])
    for key in sorted(titles, key=lambda key: (key != DEFAULT_TASK, key)):
        fits = Fits(parts[key]) if key in parts else None
        if fits and fits.judge_each_other:
            found.warnings.append(
                f"{titles[key]}: {no_order(list(compress(rated, fits.ranking.rated)))}"
            )
            fits = None
        task = _task(titles[key], fits, field, spec)
        if task.candidates or key in pins:
            chosen = tiers(task.task, task.candidates, field, spec, pins.get(key))
            found.tasks.append(task)
            found.routes.extend(chosen)
            said = (*pin_warnings(chosen[0], task.candidates), *_benchmark_warnings(task, active))
            said += tuple(unscored_warnings(fits)) if fits else ()
            found.warnings.extend(f"{task.task}: {warning}" for warning in said)
    if not found.routes and found.warnings:
        raise BadInput(f"There is nothing to route. {found.warnings[0].partition(': ')[2]}")
    if not (found.routes or used):
        raise BadInput(
            "There is nothing to route: the benchmarks have no result for a model of the plan. "
            "Use the plan's names or ids in the table, or leave out --plan."
        )
    if not found.routes:
        raise BadInput(
            "There is nothing to route: no answer in these runs has been judged. Give a "
            "tournament, a jury or imported scores, add --benchmarks, or pin routing.strategies."
        )
    strangers = sorted({row.model for row in benchmarks} - names.keys())
    found.warnings[:0] = _warnings(found, used, field, strangers, counted)
    return found


def _names(rated: Sequence[str], specs: Mapping[str, ModelSpec]) -> dict[str, str]:
    """Map each way to name a model to its name: by itself, or by an id that only it has."""
    ids = [(id_, spec.name) for spec in specs.values() for id_ in (spec.model, spec.model_id)]
    unique = {id_: name for id_, name in ids if sum(other == id_ for other, _ in ids) == 1}
    return unique | {name: name for name in (*rated, *specs)}


def _pins(
    spec: RoutingSpec, names: Mapping[str, str], field: Field
) -> dict[str, tuple[str, str | None]]:
    for each in spec.strategies:
        for name in filter(None, (each.primary, each.fallback)):
            if name not in names:
                raise BadInput(
                    f"The strategy for {each.task_type!r} names {name!r}, which is in neither the "
                    f"runs nor the plan's models. {suggest(name, set(names.values()))}"
                )
            if field.is_retired(names[name]):
                raise BadInput(
                    f"The strategy for {each.task_type!r} names {name!r}, which is retired. Name "
                    "another model there."
                )
    return {e.task_type: (names[e.primary], names.get(e.fallback or "")) for e in spec.strategies}


def _task(title: str, fits: Fits | None, field: Field, spec: RoutingSpec) -> TaskEvidence:
    key = category_name(title)
    outside = field.results(key)
    if fits and fits.ranking.rated.any():
        return TaskEvidence(title, "runs", fits.ranked_by, field.measured(key, fits, spec), outside)
    return TaskEvidence(
        title, "benchmarks" if outside else "none", None, field.reported(key), outside
    )


def _benchmark_warnings(task: TaskEvidence, models: Sequence[str]) -> Iterator[str]:
    if task.source != "runs":
        return
    compared = [each.model for each in task.candidates]
    if task.task == DEFAULT_TASK and (apart := sorted(set(models) - set(compared))):
        yield f"never compared with {compared[0]}, so left out: {first_of(apart, 8)}."
    for name, board in boards(task.benchmarks).items():
        top = max(board, key=board.__getitem__)
        if board.get(compared[0], board[top]) < board[top]:
            yield f"the outside benchmark {name} puts {top} above {compared[0]}; the runs decide."


def _warnings(
    found: Routes,
    runs: Sequence[PooledRun],
    field: Field,
    strangers: Sequence[str],
    counted: WeightedScores | None,
) -> Iterator[str]:
    if found.simulated:
        yield "Simulated: these routes come from simulated models, and say nothing of real ones."
    if outdated := sorted({name for run in runs for name in run.outdated}):
        yield (
            f"Another id or version answered as {first_of(outdated, 8)} in earlier runs. "
            "Only the results of the latest one count."
        )
    if strangers:
        yield (
            f"The benchmarks' results for {first_of(strangers, 8)} are ignored: no run or plan "
            "has such a model. To route to one, add it to the models of a --plan."
        )
    everyone = [each for task in found.tasks for each in task.candidates]
    for fact, meaning in (
        ("provider", "provider of {} is unknown, so a fallback may share it. Give a --plan."),
        ("cost_usd", "cost of an answer from {} is unknown: neither cheapest nor under a cap."),
        ("latency_s", "latency of {} is unknown, and so under no cap."),
    ):
        if unknown := sorted({each.model for each in everyone if getattr(each, fact) is None}):
            yield "The " + meaning.format(first_of(unknown, 8))
    if counted and len(counted.failed):
        yield f"{failure_counts(counted)} Routes count those at the bottom of the scale."
