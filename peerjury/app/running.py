"""Starting, resuming and extending runs, and putting them before arbiters."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from peerjury.actors.driver import RunOptions, drive
from peerjury.actors.engine import preflight
from peerjury.actors.engine.header import RunHeader, header_checkpoint, header_for
from peerjury.actors.engine.job import Job, ModelConfig
from peerjury.actors.protocols.prompts import check_variables, columns_shown, replacements
from peerjury.actors.providers.gemini import ignored_settings
from peerjury.actors.providers.presets import gateway_notices, with_gateway
from peerjury.app.goals import with_goal_defaults
from peerjury.app.old_logs import is_old
from peerjury.app.progress_file import saving_progress
from peerjury.datasets.reuse.contestants import with_answers
from peerjury.datasets.text import read_text
from peerjury.events.attachments.staging import store_staged
from peerjury.events.base import Notice, digest
from peerjury.events.caveats import keeping
from peerjury.events.errors import BadInput
from peerjury.events.log import has_log
from peerjury.events.plan.arbitration import ArbitrationSpec
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import Event, QuestionAsked, RunStopped, to_record
from peerjury.events.store import EventStore, Location, existing_store, open_store
from peerjury.plans.loading import PlanSource, load_plan
from peerjury.plans.named_files import table_events


def run_plan(
    plan: PlanSource,
    out: Location,
    *,
    extra_inputs: Sequence[Event] = (),
    **options: Any,
) -> RunStopped:
    """Do whatever the plan has left to do in the run `out`.

    `extra_inputs` join the rows of the plan's own tables.
    """
    store, how = open_store(out), RunOptions(**options)
    notices: list[str] = []

    def notice(warning: str) -> None:
        notices.append(warning)
        how.listener.notice(str(warning))

    plan = load_plan(plan, old_run=is_old(store), notice=keeping(notice))
    if plan.arbiters_only:
        raise BadInput(
            f"{plan.where('models')}: every model is an arbiter, so there is nothing to run. "
            "Use `peerjury arbitrate RUN --plan PLAN`."
        )
    plan, inputs = with_inputs(plan, store, notice)
    return _carry_on(plan, store, None, [*inputs, *extra_inputs], how, notices)


def with_inputs(plan: Plan, out: EventStore | None, notice: Notice) -> tuple[Plan, list[Event]]:
    """Read the tables and runs that a plan names, add their authors, and check the panel."""
    plan, own = _with_gateways(plan, out), replacements(plan, read_text)
    named = plan.named_columns(columns_shown(own))._replace(old_run=bool(out and is_old(out)))
    rows = table_events(plan, notice, named)
    plan, inputs = with_answers(plan, rows, out, notice, template=own.get("answer"), named=named)
    plan = with_goal_defaults(plan, out)
    for warning in preflight.check_panel(plan):
        notice(warning)
    preflight.check_measured(plan, inputs)
    if plan.tournament and plan.tournament.goal:
        inputs = _shuffled(inputs, plan.seed)
    return plan, inputs


def _with_gateways(plan: Plan, out: EventStore | None) -> Plan:
    preflight.load_keys(plan)
    models = tuple(map(with_gateway, plan.models))
    if models != plan.models and out and is_old(out):
        return plan  # It recorded no gateway, and must still resume.
    return plan.model_copy(update={"models": models})


def _shuffled(inputs: Sequence[Event], seed: int) -> list[Event]:
    """A goal stops after the first questions, which in a sorted table are not like the rest."""
    asked = [event for event in inputs if isinstance(event, QuestionAsked)]
    asked.sort(key=lambda event: digest(seed, event.question))
    return [*asked, *(event for event in inputs if not isinstance(event, QuestionAsked))]


def arbitrate(
    run: Location, plan: PlanSource, *, name: str | None = None, **options: Any
) -> RunStopped:
    """Put a run before the plan's arbiters, as an experiment named here or by the plan."""
    store = existing_store(run)
    plan, name = as_experiment(plan, name)
    preflight.check_panel(plan, arbiters_only=True)
    return _carry_on(plan, store, name, (), RunOptions(**options))


def as_experiment(plan: PlanSource, name: str | None = None) -> tuple[Plan, str]:
    """Return a plan cut down to its arbiters, and the name of their experiment."""
    fallback = Path(plan).stem if isinstance(plan, str | PathLike) else "arbiters"
    plan = load_plan(plan)
    spec = plan.arbitration or ArbitrationSpec()
    name = name or (spec.name if "name" in spec.model_fields_set else fallback)
    # Other models in the file are the run's own, so they need no key here.
    arbiters = plan.with_role("arbiter") or [
        model.model_copy(update={"roles": ("arbiter",)}) for model in plan.models
    ]
    plan = plan.model_copy(
        update={
            "arbitration": spec.model_copy(update={"name": name}),
            "models": tuple(arbiters),
            "search": None,
        }
    )
    return plan, name


def _carry_on(
    plan: Plan,
    store: EventStore,
    experiment: str | None,
    inputs: Sequence[Event],
    how: RunOptions,
    notices: Sequence[str] = (),
) -> RunStopped:
    listener = how.listener
    configs, retired, decide = _preflight(plan, store, experiment, inputs, how, notices)
    with store.hold():
        header = decide(retry_failed=how.retry_failed, give_up=how.give_up_batches)
        for warning in header.warnings:
            listener.notice(warning)
        # Rows that the run has are stored again too, which restores a lost attachment.
        store_staged(map(to_record, inputs), store)
        if header.finished is not None:
            state = "out of budget" if header.finished.reason == "budget" else "finished"
            listener.notice(f"The run was already {state}, so no call was made.")
            return header.finished
        ignored = ignored_settings(config.endpoint for config in configs.values())
        for warning in (*retired, *gateway_notices(plan.models), *ignored):
            listener.notice(warning)
        job = Job(store, header.setup, configs, experiment, how.wait)
        with saving_progress(store) as save:
            how = replace(how, listener=listener.also(save))
            checkpoint = partial(header_checkpoint, store, plan, inputs, experiment)
            return drive(job, header.events, lambda: decide().events, checkpoint, how)


@contextmanager
def held_for_live_calls(plan: Plan, store: EventStore) -> Iterator[tuple[Job, Sequence[Event]]]:
    """Check a plan as a run does, and hold the run. Yield the job and the header to append."""
    notices: list[str] = []
    plan, inputs = with_inputs(plan, store, notices.append)
    how = RunOptions(use_ray=False)
    configs, _, decide = _preflight(plan, store, None, inputs, how, notices, direct=True)
    with store.hold():
        header = decide()
        yield Job(store, header.setup, configs), header.events


def _preflight(
    plan: Plan,
    store: EventStore,
    experiment: str | None,
    inputs: Sequence[Event],
    how: RunOptions,
    notices: Sequence[str],
    *,
    direct: bool = False,
) -> tuple[dict[str, ModelConfig], list[str], Callable[..., RunHeader]]:
    """Return the models' configs, warnings of retirement, and the function that gives a header."""
    today = date.today().isoformat()
    if {"runtime_resources", "working_dir_files"} <= set(store.folder.resolve().parts):
        raise BadInput(
            f"{store} is in a Ray job's working folder, which Ray deletes. Give --out an absolute "
            "path on a lasting disk, such as /data/runs/big, or a bucket, such as s3://runs/big."
        )
    preflight.load_keys(plan)
    old_run = experiment is None and is_old(store)
    configs = preflight.configs_for(plan, today, direct=direct, old_run=old_run)
    # A run that has begun may have work left for its other models, so it is only warned.
    retired = preflight.check_retired(plan, configs, today, refuse=not has_log(store))
    if how.cluster in (None, "local"):
        preflight.check_keys(plan, configs)  # On a cluster, each node is asked for its own.
        preflight.check_functions(plan, configs)
    own = replacements(plan, read_text)
    check_variables(plan, own, inputs if experiment is None else None)
    decide = partial(
        header_for,
        store,
        plan,
        today,
        inputs=inputs,
        experiment=experiment,
        own=own,
        notices=notices,
    )
    if not store.exists():
        decide()  # So that a bad template leaves no empty folder behind.
    return configs, retired, decide
