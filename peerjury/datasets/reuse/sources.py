"""Tables and runs, read as the questions and answers that they have to offer."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from peerjury.events.base import Notice, digest, storable
from peerjury.events.caveats import Doubt
from peerjury.events.codec import stored_plan
from peerjury.events.conversation import question_of
from peerjury.events.cost import call_usd
from peerjury.events.errors import BadInput
from peerjury.events.fingerprints import Files, add_files
from peerjury.events.identity_keys import Contestant
from peerjury.events.log import LogReader
from peerjury.events.plan.models import IMPORTED, ModelSpec
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.table import ColumnMap
from peerjury.events.schema import (
    AnswerGiven,
    AnswerId,
    EvidenceGathered,
    Origin,
    QuestionAsked,
    Record,
    WorkFailed,
    from_record,
)
from peerjury.events.state import RunState
from peerjury.events.store import EventStore
from peerjury.projections.common.identity import served_status

_SAID_OF_AN_IMPORT = ("model", "version", "system", "effort")


@dataclass(frozen=True)
class CandidateAnswer:
    """A model's answer to a question, or its failure to give one."""

    outcome: AnswerGiven | WorkFailed
    origin: Origin
    facts: dict[str, Any] = field(default_factory=dict)
    """What is known of the settings that it was given under."""
    spec: ModelSpec | None = None
    """Its author's entry in the plan of that time."""
    files: Files | None = None
    """Those that its author used, if that is a function without a version."""
    output_tokens: int | None = None
    """Of its longest turn, where the run bought it."""


@dataclass
class AnswerSource:
    name: str
    questions: dict[str, QuestionAsked] = field(default_factory=dict)
    offers: dict[AnswerId, CandidateAnswer] = field(default_factory=dict)
    evidence: dict[str, EvidenceGathered] = field(default_factory=dict)
    put: set[str] = field(default_factory=set)
    """The questions that a tournament put. Of any other, a table may give only a part."""
    plan: Plan = field(default_factory=Plan)
    substituted: dict[str, str] = field(default_factory=dict)
    """What a provider served in place of each model that it substituted."""
    in_format_1: bool = False
    """A tournament was under way in it before imported answers were judged."""


def read_source(
    place: Path | EventStore, mapping: ColumnMap, shown: Collection[str], notice: Notice
) -> AnswerSource:
    if not place.exists():
        raise BadInput(f"there is no table or run at {place}. Paths start from the plan's folder.")
    if isinstance(place, Path):
        return _read_table(place, mapping, shown, notice)
    source = read_run(place)
    for model in sorted(source.substituted.keys() & {each.model for each in source.offers}):
        served = source.substituted[model]
        notice(Doubt(f"{place} holds answers of {model} that {served} gave. Ask for them again."))
    source = _renamed(source, mapping, place)
    if source.plan.audit:
        raise BadInput(f"{place} is an audit, whose reports are no answers. Remove it.")
    if not source.offers:
        raise BadInput(f"the run {place} holds no answers. Name one that does.")
    return source


def _read_table(
    path: Path, mapping: ColumnMap, shown: Collection[str], notice: Notice
) -> AnswerSource:
    # Reading tables loads Arrow, which most plans never need.
    from peerjury.datasets.importing.plan_tables import read_answers

    table = read_answers(path, notice, mapping, wanted=shown, versioned=True)
    source = AnswerSource(str(path), {asked.question: asked for asked in table.questions})
    for outcome in table.outcomes:
        key = outcome.question or "", outcome.model
        version = table.versions.get(key)
        origin = Origin(source=storable(path.name), sha256=table.sha256, version=version)
        source.offers[AnswerId(*key, outcome.trial)] = CandidateAnswer(outcome, origin)
    return source


def _renamed(source: AnswerSource, mapping: ColumnMap, run: EventStore) -> AnswerSource:
    if mapping.map or mapping.set.keys() - {"model"}:
        raise BadInput(
            f"{run} is a run, which has no columns to map. Only its models can be renamed, "
            'as by set: {model: "old-{model}"}.'
        )
    if not (name := mapping.set.get("model")):
        return source
    name = name.replace("{file}", storable(run.name))
    offers = {
        key._replace(model=name.replace("{model}", key.model)): offer
        for key, offer in source.offers.items()
    }
    if len({each.model for each in offers}) < len({each.model for each in source.offers}):
        raise BadInput(
            f"{run} has several models, which cannot all be named {name!r}. Keep them apart, "
            f'as by set: {{model: "{name}-{{model}}"}}.'
        )
    return replace(source, offers=offers)


def read_run(run: EventStore) -> AnswerSource:
    reading = _RunReading(run)
    for record in LogReader(run):
        reading.take(record)
    return reading.source


class _RunReading:
    """Folds a log. Each answer is described by the plan in force when it was given."""

    def __init__(self, run: EventStore) -> None:
        self.source = AnswerSource(str(run))
        self._name = storable(run.name)
        self._state = RunState()
        self._contestants: dict[str, Contestant] = {}
        self._calls: defaultdict[tuple[str, str], list[Record]] = defaultdict(list)
        self._files: dict[str, Files] = {}
        self._simulated_import = False

    def take(self, record: Record) -> None:
        self._state.take(record)
        source, question = self.source, record.get("question", "")
        if record.get("experiment") or record.get("role", "peer") != "peer":
            return
        if files := record.get("origin", record).get("files"):
            add_files(self._files.setdefault(record["model"], {}), files)
        match record["type"]:
            case "RunStarted" | "RunResumed":
                source.plan, template = stored_plan(record), record["templates"].get("answer")
                self._contestants = {
                    model.name: Contestant.of(model, source.plan, template)
                    for model in source.plan.models
                }
                # A function that had only failed may have been mended.
                answered = {
                    model
                    for (_, model, _), offer in source.offers.items()
                    if isinstance(offer.outcome, AnswerGiven) or offer.outcome.origin
                } | {model for _, model in self._calls}
                self._files = {m: files for m, files in self._files.items() if m in answered}
            case "TableImported":
                self._simulated_import = record.get("simulated", False)
            case "QuestionAsked" if question not in source.put:
                source.questions[question] = question_of(record)
                if "work_id" in record and self._state.kind == "tournament":
                    source.put.add(question)
                    source.in_format_1 |= self._state.header["format"] == 1
            case "EvidenceGathered":
                source.evidence[question] = EvidenceGathered.model_validate(record, extra="ignore")
            case "IdentityResolved" if record["status"] == "substituted":
                # More aliases are known than when an old run was made.
                if served_status(record["requested"], record["reported"]) == "substituted":
                    source.substituted[record["model"]] = record["reported"]
            case "CallRecorded" if record["step"] == "answer" and "fault" not in record:
                call = {"usd": call_usd(record), "latency_s": record.get("latency_s")}
                call["output_tokens"] = record.get("output_tokens")
                self._calls[question, record["model"]].append(call)
            case "AnswerGiven" | "WorkFailed" if question:
                if record.get("step", "answer") == "answer":
                    self._take_outcome(
                        record, AnswerId(question, record["model"], record.get("trial", 0))
                    )

    def _take_outcome(self, record: Record, key: AnswerId) -> None:
        outcome, before = from_record(record), self.source.offers.get(key)
        assert isinstance(outcome, AnswerGiven | WorkFailed)
        if before and isinstance(before.outcome, AnswerGiven) and isinstance(outcome, WorkFailed):
            return
        asked = self.source.questions.setdefault(key[0], QuestionAsked(question=key[0]))
        contestant = self._contestants.get(outcome.model)
        spec, facts = contestant.model if contestant else None, {}
        if contestant and contestant.model.provider != IMPORTED:
            facts = contestant.facts(asked)
        tokens: list[Any] = [call["output_tokens"] for call in self._calls.get(key[:2], ())]
        about: Record = {"version": facts.get("version")}
        about["simulated"] = bool(spec and spec.provider == "simulated")
        if outcome.origin:
            about = outcome.origin.model_dump(include={"contestant", "version", "simulated"})
            # The hash once left out the address.
            unplaced = {name: value for name, value in facts.items() if name != "base_url"}
            if outcome.origin.contestant in (digest(facts), digest(unplaced)):
                about["contestant"] = digest(facts)
            else:
                facts = {}
        elif outcome.work_id and key[0] in self.source.put:
            about["contestant"] = digest(facts)
            if isinstance(outcome, AnswerGiven) and (calls := self._calls.pop(key[:2], None)):
                spent = {"cost_usd": _total(c["usd"] for c in calls)}
                spent["latency_s"] = _total(c["latency_s"] for c in calls)
                outcome = outcome.model_copy(update=spent)
        else:
            about["simulated"] |= self._simulated_import
            facts = {name: facts.get(name) for name in _SAID_OF_AN_IMPORT} if facts else {}
        origin = Origin(source=self._name, sha256=record["hash"], line=record["seq"], **about)
        files = self._files.get(outcome.model)
        most = max(tokens) if tokens and None not in tokens else None
        self.source.offers[key] = CandidateAnswer(outcome, origin, facts, spec, files, most)


def _total(values: Iterable[float | None]) -> float | None:
    known = list(values)
    return None if None in known else math.fsum(filter(None, known))
