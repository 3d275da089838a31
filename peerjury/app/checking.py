"""Checking a plan before it is run: is it sound, do its models answer, what will it cost."""

from collections import Counter
from collections.abc import Awaitable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from peerjury.actors.calls import FUNCTION
from peerjury.actors.engine import preflight
from peerjury.actors.engine.header import RunHeader, fresh_setup, header_for
from peerjury.actors.engine.job import Job, ModelConfig
from peerjury.actors.engine.resume import ResumeState, recall
from peerjury.actors.protocols.function_calls import Checks, FunctionCalls
from peerjury.actors.protocols.prompts import check_variables, replacements
from peerjury.actors.protocols.rehearsal import rehearse, sample_ballots
from peerjury.actors.protocols.stages import Stage, open_stage, stages_of
from peerjury.actors.protocols.work import EvaluationProtocol, Forecast, Sample, Setup
from peerjury.actors.providers.gemini import ignored_settings
from peerjury.app.bills import Bill, bill
from peerjury.app.cheaper import Advice, CostOption, Recommendation, SizingTarget
from peerjury.app.fitness import Fitness, fitness_warnings, try_pairs
from peerjury.app.metering import Meter
from peerjury.app.old_logs import is_old
from peerjury.app.probing import Probe, at_once, try_model
from peerjury.app.running import as_experiment, with_inputs
from peerjury.datasets.text import read_text
from peerjury.events.conversation import attached_to, attachments_of
from peerjury.events.errors import BadInput
from peerjury.events.log import LogReader, has_log
from peerjury.events.messages.types import Attachment
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import AnswerGiven, Event, QuestionAsked, to_record
from peerjury.events.store import Location, open_store
from peerjury.plans.loading import PlanSource, load_plan
from peerjury.projections.common.convertible import Result
from peerjury.projections.tables import tabulate


@dataclass(frozen=True)
class ModelCheck:
    model: str
    requested: str
    estimate: Bill
    probe: Probe | None
    fitness: Fitness | None = None
    """With `judges`, for a judge whose probe was `ok`."""


@dataclass(frozen=True)
class PlanCheck(Result):
    """The fields are the keys of `check --format json`."""

    kind: str
    simulated: bool
    budget_usd: float | None
    estimate: Bill
    least_usd: float | None
    """With a goal: the cost if its first look meets it. `estimate` is then the most."""
    full_design: Bill | None
    """Everyone judging everything, where the plan asks for less."""
    models: list[ModelCheck]
    warnings: list[str]
    spent_usd: float | None = None
    """What a run that has begun counts against its budget. The estimate is then of the rest."""
    margin: float | None = None
    """Half the width of the interval to expect around a typical model's adjusted score."""
    margin_from: str | None = None
    cheaper: list[CostOption] = field(default_factory=list)
    recommendation: Recommendation | None = None
    check_calls: int = 0
    """The calls that this check made."""
    check_usd: float | None = 0.0
    """What they cost, or None if a price is unknown."""


@dataclass(frozen=True)
class _Probing:
    """What came of calling the models."""

    probes: Mapping[str, Probe] = field(default_factory=dict)
    fitness: Mapping[str, Fitness] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    calls: int = 0
    usd: float | None = 0.0


@dataclass(frozen=True)
class _PendingCalls:
    """The calls that a plan has yet to make."""

    setup: Setup
    forecasts: Sequence[Forecast]
    notices: Sequence[str] = ()
    spent_usd: float | None = None


def check_plan(
    path: PlanSource,
    *,
    offline: bool,
    out: Location | None = None,
    target: SizingTarget | None = None,
    judges: bool = False,
) -> PlanCheck:
    """Check a plan for a fresh run, or for the run in `out`, which is only read."""
    warnings: list[str] = []
    old_run, today = out is not None and is_old(out), date.today().isoformat()
    plan = load_plan(path, old_run=old_run, notice=warnings.append)
    arbiters_only, experiment = plan.arbiters_only, None
    if judges and offline:
        raise BadInput("Judges cannot be tried offline. Drop --judges or --offline.")
    if judges and (arbiters_only or plan.kind not in ("tournament", "jury")):
        raise BadInput("--judges tries a tournament's judges or a jury's. Drop it for this plan.")
    if out and arbiters_only:
        plan, experiment = as_experiment(path)
    out = None if out is None else open_store(out)
    if out and not out.exists() and (arbiters_only or out.folder.is_file()):
        raise out.missing()
    inputs: list[Event] = []
    if arbiters_only:
        warnings += preflight.check_panel(plan, arbiters_only=True)
    else:
        plan, inputs = with_inputs(plan, out, warnings.append)
    preflight.load_keys(plan)
    old_run &= not arbiters_only
    configs = preflight.configs_for(plan, today, old_run=old_run)
    own = replacements(plan, read_text)
    check_variables(plan, own, inputs)
    if begun := out if out and has_log(out) else None:
        header = header_for(begun, plan, today, inputs=inputs, experiment=experiment, own=own)
        pending = _remaining(Job(begun, header.setup, configs, experiment), header)
        warnings += header.warnings
    else:
        pending = _whole(fresh_setup(plan, today, own=own), inputs)
        if out:
            warnings.append(f"{out} holds no run yet, so the whole plan is priced.")
    estimate = bill(pending.forecasts, configs)
    advice = _advice(pending.setup, inputs, target or SizingTarget(), fresh=not begun)
    recommendation = advice.recommendation() if advice else None
    margin = advice.margin(plan) if advice else None
    # A run that lacks nothing calls nobody, so nothing about its models can be at fault.
    called = {} if begun and not estimate.calls else configs
    warnings += preflight.check_retired(plan, called, today, refuse=not (offline or begun))
    warnings += preflight.check_keys(plan, called, calling=not offline)
    warnings += ignored_settings(config.endpoint for config in called.values())
    preflight.check_functions(plan, called)
    warnings += _cautions(pending, estimate)
    probing = _Probing()
    if called and not offline:
        busy = {forecast.model for forecast in pending.forecasts} if begun else configs
        probing = _try_models(pending, inputs, busy, today, judges=judges, old_run=old_run)
    elif judges:
        warnings.append("The run lacks nothing, so no judge was tried. Drop --out to try them.")
    warnings += probing.warnings
    models = [
        ModelCheck(
            name,
            f"{config.endpoint.provider}/{config.endpoint.model_id}".rstrip("/"),
            bill([forecast for forecast in pending.forecasts if forecast.model == name], configs),
            probing.probes.get(name),
            probing.fitness.get(name),
        )
        for name, config in configs.items()
    ]
    kind, full = "arbitration" if arbiters_only else plan.kind, estimate
    if not (begun or arbiters_only) and (fuller := stages_of(plan)[0].full_design(plan)):
        full = bill(_whole(replace(pending.setup, plan=fuller), inputs).forecasts, configs)
    return PlanCheck(
        kind=kind,
        simulated=any(model.provider == "simulated" for model in plan.models),
        budget_usd=plan.budget_usd,
        estimate=estimate,
        least_usd=advice.least_usd(plan, estimate) if advice else None,
        full_design=None if full == estimate else full,
        models=models,
        warnings=[*warnings, *(advice.warnings if advice else ())],
        spent_usd=pending.spent_usd,
        margin=margin,
        margin_from=("pilot" if target and target.pilot else "typical") if margin else None,
        cheaper=advice.options(estimate, _batchable(configs)) if advice and estimate.calls else [],
        recommendation=recommendation,
        check_calls=probing.calls,
        check_usd=probing.usd,
    )


def _try_models(
    pending: _PendingCalls,
    inputs: Sequence[Event],
    names: Collection[str],
    today: str,
    *,
    judges: bool,
    old_run: bool,
) -> _Probing:
    setup, plan = pending.setup, pending.setup.plan
    configs = {
        name: config.knowing(setup.templates)
        for name, config in preflight.configs_for(plan, today, direct=True, old_run=old_run).items()
        if name in names
    }
    meter = Meter(plan.budget_usd and plan.budget_usd - (pending.spent_usd or 0), configs)
    ballots = _ballots(setup, inputs)
    samples = _sample_attachments(plan, inputs)

    def try_one(config: ModelConfig) -> Awaitable[Probe | None]:
        name = config.endpoint.name
        return try_model(config, ballots.get(name, ()), meter, samples.get(name, ()))

    found = at_once(configs, try_one)
    probes = {name: probe for name, probe in found.items() if probe}
    named = [m.name for m in plan.with_role("judge") if judges and m.provider != FUNCTION]
    able = {name: configs[name] for name in named if name in probes and probes[name].ok}
    fitness = at_once(able, lambda config: try_pairs(config, setup, meter))
    warnings = [
        *_schemas_dropped(probes),
        *(f"{name}: {each.message}" for name, each in probes.items() if each.ok and each.message),
        *fitness_warnings(fitness, setup),
        *meter.budget.overruns.values(),
    ]
    if untried := [name for name in configs if name not in probes]:
        warnings.append(
            f"budget_usd ran out before {', '.join(untried)} could be tried. Raise it, or lower "
            "max_tokens."
        )
    return _Probing(probes, fitness, warnings, meter.calls, meter.usd)


def _sample_attachments(plan: Plan, inputs: Sequence[Event]) -> dict[str, list[Attachment]]:
    """Return, for each model, the smallest attachment of each type that it will be sent."""
    asked = [a for each in inputs if isinstance(each, QuestionAsked) for a in attachments_of(each)]
    given = [a for each in inputs if isinstance(each, AnswerGiven) for a in attached_to(each)]

    def smallest(attachments: list[Attachment]) -> list[Attachment]:
        stored = sorted((a for a in attachments if a.sha256), key=lambda a: -a.tokens)
        return [*{each.media_type: each for each in stored}.values()]

    samples = {model.name: smallest(asked) for model in plan.with_role("answer") if not plan.jury}
    judging = (*plan.with_role("judge"), *plan.with_role("arbiter"))
    return samples | {model.name: smallest(asked + given) for model in judging}


def _advice(
    setup: Setup, inputs: Sequence[Event], target: SizingTarget, *, fresh: bool
) -> Advice | None:
    def price(plan: Plan) -> Bill:
        forecasts = _whole(replace(setup, plan=plan), inputs).forecasts
        return bill(forecasts, preflight.configs_for(plan, setup.date))

    target.check(setup.plan, fresh=fresh)
    return Advice(setup.plan, inputs, price, target) if fresh else None


def _batchable(configs: Mapping[str, ModelConfig]) -> list[str]:
    return [name for name, c in configs.items() if not c.batch and not preflight.no_batches(c)]


def _cautions(pending: _PendingCalls, estimate: Bill) -> list[str]:
    plan, cautions = pending.setup.plan, list(pending.notices)
    if estimate.calls and any(stage is not Checks for stage in stages_of(plan)[1:]):
        cautions.append("Arbiters are estimated at their most; fallback answers are left out.")
    if (
        plan.budget_usd
        and estimate.usd
        and estimate.usd > plan.budget_usd - (pending.spent_usd or 0)
    ):
        left = "what is left of " if pending.spent_usd else ""
        cautions.append(
            f"The estimate is over {left}budget_usd, so the run will probably stop early."
        )
    return cautions


def _schemas_dropped(probes: Mapping[str, Probe]) -> list[str]:
    return [
        f"{name} was tried without the ballot's schema, and a run will go without it too, so more "
        f"of its ballots may be unreadable. {probe.schema_dropped}"
        for name, probe in probes.items()
        if probe.ok and probe.schema_dropped
    ]


def _whole(setup: Setup, inputs: Sequence[Event]) -> _PendingCalls:
    later = _ahead(setup.plan)
    if setup.plan.arbiters_only:
        return _PendingCalls(setup, later)
    protocol = _opened(setup, inputs)
    first = protocol.forecast()
    answers = sum(each.calls for each in first if each.step == "answer")
    answers += sum(isinstance(event, AnswerGiven) for event in inputs)
    checks = FunctionCalls(setup.plan, "check").forecast(answers)
    return _PendingCalls(setup, [*later, *first, *checks], protocol.notices())


def _remaining(job: Job, header: RunHeader) -> _PendingCalls:
    """Count the calls that a resume would make if nothing failed."""
    first, *later = stages_of(job.setup.plan, job.experiment)
    state = _resumed(job, first, header)
    spent = state.ledger.budget.spent
    if header.finished and header.finished.reason != "budget":
        return _PendingCalls(job.setup, [], spent_usd=spent)
    notices, forecasts = [*state.protocol.notices()], _rest(state)
    if sent := len(state.ledger.batches.work):
        notices.append(f"Requests in batches under way ({sent:,}) are not in the estimate.")
    if later and (ahead := _ahead(job.setup.plan)):
        # While the first stage has work left, what will be disputed is not yet known.
        forecasts = [*forecasts, *ahead] if forecasts else _rest(_resumed(job, later[-1], header))
    if Checks in later:
        answers = sum(each.calls for each in forecasts if each.step == "answer")
        forecasts = [*forecasts, *_rest(_resumed(job, Checks, header))]
        forecasts += FunctionCalls(job.setup.plan, "check").forecast(answers)
    return _PendingCalls(job.setup, forecasts, notices, spent)


def _ahead(plan: Plan) -> list[Forecast]:
    return [forecast for stage in stages_of(plan) for forecast in stage.forecast_ahead(plan)]


def _resumed(job: Job, stage: Stage, header: RunHeader) -> ResumeState:
    """Stand where a resume would, without its header or a cache being written."""
    state = recall(job, stage, lambda store: tabulate(LogReader(store)))
    for event in header.events:
        state.take(to_record(event))
    return state


def _rest(state: ResumeState) -> list[Forecast]:
    """Scale the forecast of each model's step to the calls that are left of it."""
    whole, ledger = state.protocol.forecast(), state.ledger
    paid = {work for work, calls in ledger.unsettled.items() if calls.replies}
    paid |= ledger.batches.work
    left = Counter((w.model, w.step) for w in rehearse(state.protocol) if w.id not in paid)
    rest = []
    for each in whole:
        calls = left[each.model, each.step]
        if each.step == "arbitrate" and left:
            # Later rounds depend on the rulings, which a rehearsal does not make.
            calls = max(calls, each.calls - ledger.tallies[each.model].done)
        if calls and each.calls:
            share = calls / each.calls
            tokens = round(each.input_tokens * share), round(each.output_tokens * share)
            cached = (
                replace(p, reads=p.reads * share, writes=p.writes * share) for p in each.prefixes
            )
            rest.append(Forecast(each.model, each.step, calls, *tokens, tuple(cached)))
    return rest


def _ballots(setup: Setup, inputs: Sequence[Event]) -> dict[str, list[Sample]]:
    ballots = {} if setup.plan.arbiters_only else sample_ballots(_opened(setup, inputs))
    for stage in stages_of(setup.plan):
        for model, sample in stage.samples_ahead(setup).items():
            ballots.setdefault(model, []).append(sample)
    return ballots


def _opened(setup: Setup, inputs: Sequence[Event]) -> EvaluationProtocol:
    protocol = open_stage(stages_of(setup.plan)[0], setup)
    for event in inputs:
        protocol.fold(event)
    return protocol
