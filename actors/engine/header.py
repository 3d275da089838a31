"""The start of a stretch of work: compare the plan with the log, and record that it goes on."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

from peerjury.actors.calls import FUNCTION
from peerjury.actors.engine.checkpointing import without_amount
from peerjury.actors.engine.failures import Failures
from peerjury.actors.engine.stale_checks import CheckHistory
from peerjury.actors.protocols.ballots import unshown_in
from peerjury.actors.protocols.extension import differences
from peerjury.actors.protocols.prompts import built_in
from peerjury.actors.protocols.stages import is_retried, stages_of, template_names
from peerjury.actors.protocols.work import Setup
from peerjury.datasets.resume import StoredRows
from peerjury.events.base import digest
from peerjury.events.caveats import Caveat, stored_warnings
from peerjury.events.checkpoints import Checkpoint
from peerjury.events.codec import stored_plan
from peerjury.events.errors import BadInput
from peerjury.events.fingerprints import Files, add_files, files_folder
from peerjury.events.identity_keys import edited_files, is_unversioned_function
from peerjury.events.log import has_log
from peerjury.events.plan.models import ModelSpec
from peerjury.events.plan.plan import Plan
from peerjury.events.redaction import Redactor
from peerjury.events.schema import (
    FORMAT,
    OPENINGS,
    SHADOW_STEP,
    BatchEnded,
    Event,
    ExperimentStarted,
    Record,
    RunResumed,
    RunStarted,
    RunStopped,
    StoredWarning,
    from_record,
    to_record,
)
from peerjury.events.state import RunState
from peerjury.events.store import EventStore
from peerjury.version import VERSION

_STANDING_STOPS = ("complete", "settled", "failed", "budget")
"""Only another plan changes these. A spent budget's last cents might fit some smaller call."""


@dataclass(frozen=True)
class RunHeader:
    """What to append before work starts, or the stop that stands if nothing is left to do."""

    setup: Setup
    events: Sequence[Event]
    finished: RunStopped | None
    warnings: Sequence[str] = ()


@dataclass
class _Past(RunState):
    """What the log says of the run, or of one experiment on it."""

    replied: set[str] = field(default_factory=set)
    failures: Failures = field(default_factory=Failures)
    checks: CheckHistory = field(default_factory=CheckHistory)
    reopened: dict[str, int] = field(default_factory=dict)
    seq: int = 0
    files: dict[str, Files] = field(default_factory=dict)
    """Those that each function has used."""
    reused: set[str] = field(default_factory=set)
    """The functions whose files came with reused answers."""
    experiments: set[str] = field(default_factory=set)
    """Those that the run's own plans have named."""
    batches: dict[str, str] = field(default_factory=dict)
    """The model of each batch that has not ended."""


def fresh_setup(
    plan: Plan, date: str, experiment: str | None = None, own: Mapping[str, str] | None = None
) -> Setup:
    """`own` has the text of the templates that the plan replaces."""
    defaults = built_in()
    templates = {name: defaults[name] for name in template_names(stages_of(plan, experiment))}
    return Setup(plan, templates | dict(own or {}), date)


def header_for(
    store: EventStore,
    plan: Plan,
    today: str,
    *,
    inputs: Sequence[Event],
    experiment: str | None,
    own: Mapping[str, str] | None = None,
    retry_failed: bool = False,
    give_up: Collection[str] = (),
    notices: Sequence[str] = (),
) -> RunHeader:
    """Decide how this plan enters the run, without writing anything.

    `notices` has the warnings that reading the plan's files gave.
    """
    checkpoint = header_checkpoint(store, plan, inputs, experiment)
    past, rows = checkpoint.renewed() if has_log(store) else checkpoint.state
    setup = fresh_setup(plan, past.date or today, experiment, own)
    own = {name: setup.templates[name] for name in plan.prompts}
    if experiment in past.experiments:
        raise BadInput(f"The run's own plan has an experiment {experiment!r}. Choose another name.")
    if past.kind and experiment is None and past.kind != plan.kind:
        raise BadInput(
            f"{store} holds a run of the kind {past.kind}, and the plan is of the kind "
            f"{plan.kind}. Choose another --out."
        )
    given_up = _give_up(past, give_up)
    past.replied.update(past.batches.values())  # Their replies are already paid for.
    for batch, model in past.batches.items():
        if model in plan.retired:
            raise BadInput(
                f"{model} cannot retire while its batch {batch} is open, since that is paid for. "
                f"Collect it by a run without `retired`, or add --give-up-batch {batch}."
            )
    if past.header:
        if problems := list(_problems(past, plan, own, rows)):
            remedy = "choose another --out" if experiment is None else "choose another --name"
            raise BadInput(
                f"This plan would change what the calls in {store} meant:\n"
                + "".join(f"  {problem}\n" for problem in problems[:10])
                + f"Change it back to carry on, or {remedy}. Nothing was changed."
            )
        if past.replied:
            # A newer release may word its prompts differently; a run keeps the ones it began with.
            templates = {**setup.templates, **past.header["templates"]}
            setup = replace(setup, templates=templates, masking=past.header.get("masking", 1))
    fresh = redacted(rows.unstored(inputs), Redactor(folders=[plan.folder]))
    setup = replace(setup, reopened=past.reopened)
    reopened = past.failures.to_reopen(setup, everything=retry_failed)
    stale = dict(past.checks.stale(plan))
    reopened = tuple(dict.fromkeys(chain(reopened, *stale.values())))
    again = [f"The check {name} has changed, so it runs again on every answer." for name in stale]
    setup = replace(setup, reopened=past.reopened | dict.fromkeys(reopened, past.seq + 1))
    finished = None if fresh else _finished(past, setup, experiment)
    lost = past.failures.warnings(setup) if finished else []
    changes = [*rows.warnings(), *_unconfirmed(past, plan)]
    caveats = map(Caveat, [*changes, *unshown_in(setup, inputs)])
    kept = stored_warnings([*notices, *caveats], [plan.folder, store.folder.parent])
    return RunHeader(
        setup,
        [_header_event(setup, experiment, reopened, past, kept), *given_up, *fresh],
        finished,
        [*changes, *rows.notices(), *lost, *again],
    )


def redacted(inputs: Sequence[Event], redactor: Redactor) -> list[Event]:
    safe = []
    for event in inputs:
        given = to_record(event)
        record = redactor.record(given)
        safe.append(event if record is given else from_record(record))
    return safe


def _give_up(past: _Past, names: Collection[str]) -> list[BatchEnded]:
    """A name that is no longer open is passed over, so that the same command can be run again."""
    return [
        BatchEnded(batch=name, state="given up", unconfirmed=True)
        for name in names
        if past.batches.pop(name, None)
    ]


class _Recalled(NamedTuple):
    past: _Past
    rows: StoredRows

    def take(self, record: Record) -> None:
        past, rows = self
        kind, past.seq = record["type"], record["seq"]
        rows.take(record)
        past.take(record)
        if kind in OPENINGS:
            past.reopened |= dict.fromkeys(record.get("reopened", ()), past.seq)
            # A function that has only failed may be fixed.
            past.files = {m: f for m, f in past.files.items() if m in past.replied | past.reused}
            if kind != "ExperimentStarted" and (arbitration := record["plan"].get("arbitration")):
                past.experiments.add(arbitration["name"])
        elif kind == "TableImported" or (kind == "AnswerGiven" and not record.get("experiment")):
            past.stop = None  # There is something new to judge.
        elif past.own and kind == "BatchIntended":
            past.batches[record["batch"]] = record["model"]
        elif past.own and kind == "BatchEnded":
            del past.batches[record["batch"]]
        elif past.own and _is_reply_under_plan(record):
            past.replied.add(record["model"])
        if past.own:
            past.failures.note(record)
            past.checks.note(record)
            _note_files(past, record)


def header_checkpoint(
    store: EventStore, plan: Plan, inputs: Sequence[Event], experiment: str | None
) -> Checkpoint[_Recalled]:
    """Return the checkpoint that `header_for` starts from, with nothing taken yet."""
    empty = _Recalled(_Past(experiment=experiment), StoredRows(plan, inputs))
    return Checkpoint(store, empty, (without_amount(plan), inputs), str(experiment))


def _note_files(past: _Past, record: Record) -> None:
    if files := record.get("origin", record).get("files"):
        add_files(past.files.setdefault(record["model"], {}), files)
        if "origin" in record:
            past.reused.add(record["model"])


def _edits(past: _Past, plan: Plan) -> Iterator[tuple[ModelSpec, list[str] | None]]:
    """Yield the functions that have answered, each with its edited files, or None if unknown."""
    for model in filter(is_unversioned_function, plan.models):
        answers = "check" not in model.roles and not model.retired
        if answers and model.name in past.replied | past.reused:
            files = past.files.get(model.name, {})
            folder = files_folder(model.model_id, plan.folder, model.root)
            # The code may be on a cluster's other nodes alone.
            is_here = any((folder / path).exists() for path in files)
            yield model, edited_files(model, plan, files) if is_here else None


def _unconfirmed(past: _Past, plan: Plan) -> Iterator[str]:
    for model, edited in _edits(past, plan):
        if edited is None:
            yield (
                f"The code that {model.name} answered with is not recorded, or not on this "
                "machine. If it has changed since, choose another --out."
            )


def _is_reply_under_plan(record: Record) -> bool:
    """The router makes a shadow call with its client's settings, so that binds no plan."""
    is_reply = record["type"] == "CallRecorded" and "fault" not in record
    return is_reply and record["step"] != SHADOW_STEP


def _problems(past: _Past, plan: Plan, own: dict[str, str], rows: StoredRows) -> Iterator[str]:
    old, stored = stored_plan(past.header), past.header["templates"]
    yield from differences(old, plan, past.replied)
    for name in sorted({*old.prompts, *own} & set(stored)) if past.replied else ():
        if own.get(name) != stored[name]:
            yield f"{plan.where('prompts', name)}: the prompt template {name!r} has changed."
    for model, edited in _edits(past, plan):
        if edited:
            yield f"The function {model.name} has changed: it used another {', '.join(edited[:3])}."
    functions = {model.name for model in plan.models if model.provider == FUNCTION}
    yield from rows.problems(function_joins=bool(functions - {m.name for m in old.models}))


def _finished(past: _Past, setup: Setup, experiment: str | None) -> RunStopped | None:
    plan = setup.plan
    if not past.stop or past.stop["reason"] not in _STANDING_STOPS:
        return None
    if past.stop["reason"] == "settled" and past.header.get("version") != VERSION:
        return None  # Another release's rule stopped it, so its goal is tested again.
    if not _is_same_plan(stored_plan(past.header), plan, spent=past.stop["reason"] == "budget"):
        return None
    if past.stop["reason"] != "budget":
        retired = plan.retired
        failures = (f for f in past.failures.standing.values() if f["model"] not in retired)
        if past.seq + 1 in setup.reopened.values() or any(is_retried(f, setup) for f in failures):
            return None
        if failed := past.failures.stop(plan, experiment):
            return failed
    return RunStopped(reason=past.stop["reason"], message=past.stop.get("message"))


def _is_same_plan(old: Plan, new: Plan, *, spent: bool) -> bool:
    """A key that a release added, or a limit whose default it changed, gives a run no new work."""
    before, after = old.stored(), new.stored()
    limits = {"timeout_s"} if spent else {"timeout_s", "max_tokens"}
    for was, now, model in zip(before["models"], after["models"], new.models, strict=False):
        now |= {key: was[key] for key in limits - model.model_fields_set}
    return digest(before) == digest(after)


def _header_event(
    setup: Setup,
    experiment: str | None,
    reopened: tuple[str, ...],
    past: _Past,
    warnings: tuple[StoredWarning, ...],
) -> Event:
    plan = setup.plan
    common: Record = {"version": VERSION, "plan": plan.stored(), "templates": dict(setup.templates)}
    common["masking"] = setup.masking
    if experiment is not None:
        return ExperimentStarted(
            **common, experiment=experiment, date=setup.date, reopened=reopened
        )
    if past.kind is not None:
        # Until a model has replied, a plan may change its scale.
        scale = None if plan.scale == stored_plan(past.header).scale else plan.scale
        return RunResumed(**common, scale=scale, reopened=reopened, warnings=warnings)
    return RunStarted(
        **common,
        format=FORMAT,
        kind=plan.kind,
        date=setup.date,
        seed=plan.seed,
        scale=plan.scale,
        warnings=warnings,
    )
