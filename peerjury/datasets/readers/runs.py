"""An earlier run, read as a data set of its questions and answers."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from peerjury.datasets.dataset import Dataset, Provenance, answer_id
from peerjury.events.attachments.staging import stage_run
from peerjury.events.base import Notice, digest, storable
from peerjury.events.caveats import BlockingCaveat
from peerjury.events.codec import stored_plan
from peerjury.events.conversation import question_of
from peerjury.events.cost import call_usd
from peerjury.events.errors import BadInput
from peerjury.events.fingerprints import Files, add_files
from peerjury.events.identity_keys import Contestant
from peerjury.events.log import LogReader
from peerjury.events.plan.models import IMPORTED
from peerjury.events.plan.table import ColumnMap
from peerjury.events.schema import AnswerId, Origin, QuestionAsked, Record
from peerjury.events.state import RunState
from peerjury.events.store import EventStore
from peerjury.events.thinking import dropped_thinking
from peerjury.events.trimming import as_read_today
from peerjury.projections.common.identity import served_status

_SETTINGS_OF_AN_IMPORT = ("model", "version", "system", "effort")


def read_run(run: EventStore) -> Dataset:
    reader = _RunReader(run)
    for record in LogReader(run):
        reader.take(record)
    return replace(reader.dataset, answers=[*reader.answers.values()])


def read_earlier_run(run: EventStore, mapping: ColumnMap, notice: Notice) -> Dataset:
    """Read a run that a plan names for its answers."""
    dataset = read_run(run)
    stage_run([*dataset.questions.values(), *dataset.answers], run)
    history = dataset.history
    for model in sorted(history.substituted.keys() & {each["model"] for each in dataset.answers}):
        served = history.substituted[model]
        notice(
            BlockingCaveat(
                f"{run} holds answers of {model} that {served} gave. Ask for them again."
            )
        )
    dataset = _renamed(dataset, mapping, run)
    if history.plan.audit:
        raise BadInput(f"{run} is an audit, whose reports are no answers. Remove it.")
    if not dataset.answers:
        raise BadInput(f"the run {run} holds no answers. Name one that does.")
    cells = (cell for each in dataset.questions.values() for cell in each.get("metadata", ()))
    names = list(dict.fromkeys(cell["name"] for cell in cells))
    return replace(dataset, answers=[*map(as_read_today, dataset.answers)], metadata=names)


def _renamed(dataset: Dataset, mapping: ColumnMap, run: EventStore) -> Dataset:
    if mapping.map or mapping.set.keys() - {"model"}:
        raise BadInput(
            f"{run} is a run, which has no columns to map. Only its models can be renamed, "
            'as by set: {model: "old-{model}"}.'
        )
    if not (pattern := mapping.set.get("model")):
        return dataset
    pattern = pattern.replace("{file}", storable(run.name))
    names = {key.model: pattern.replace("{model}", key.model) for key in dataset.provenance}
    if len({*names.values()}) < len(names):
        raise BadInput(
            f"{run} has several models, which cannot all be named {pattern!r}. Keep them apart, "
            f'as by set: {{model: "{pattern}-{{model}}"}}.'
        )
    dataset.history.labels.names = names
    return replace(
        dataset,
        answers=[each | {"model": names[each["model"]]} for each in dataset.answers],
        provenance={
            key._replace(model=names[key.model]): each for key, each in dataset.provenance.items()
        },
    )


class _RunReader:
    """Takes a log's records in order. Each answer is described by the plan of its time."""

    def __init__(self, run: EventStore) -> None:
        self.dataset = Dataset(str(run))
        self.answers: dict[AnswerId, Record] = {}
        self._name = storable(run.name)
        self._state = RunState()
        self._questions: dict[str, QuestionAsked] = {}
        self._contestants: dict[str, Contestant] = {}
        self._calls: defaultdict[str, list[Record]] = defaultdict(list)
        """By work id, since a call does not name its trial."""
        self._turns: defaultdict[AnswerId, list[str]] = defaultdict(list)
        self._files: dict[str, Files] = {}
        self._simulated_import = False

    def take(self, record: Record) -> None:
        self._state.take(record)
        history, question = self.dataset.history, record.get("question", "")
        history.labels.take(record)
        if record.get("experiment") or record.get("role", "peer") != "peer":
            return
        if files := record.get("origin", record).get("files"):
            add_files(self._files.setdefault(record["model"], {}), files)
        match record["type"]:
            case "RunStarted" | "RunResumed":
                self._take_plan(record)
            case "TableImported":
                self._simulated_import = record.get("simulated", False)
            case "QuestionAsked" if question not in history.asked:
                self.dataset.questions[question] = record
                self._questions[question] = question_of(record)
                if "work_id" in record and self._state.kind == "tournament":
                    history.asked.add(question)
                    history.in_format_1 |= self._state.header["format"] == 1
            case "EvidenceGathered":
                history.evidence[question] = record
            case "IdentityResolved" if record["status"] == "substituted":
                # More aliases are known than when an old run was made.
                if served_status(record["requested"], record["reported"]) == "substituted":
                    history.substituted[record["model"]] = record["reported"]
            case "CallRecorded" if record["step"] == "answer" and "fault" not in record:
                call = {"cost_usd": call_usd(record), "latency_s": record.get("latency_s")}
                call["output_tokens"] = record.get("output_tokens")
                call["thinking"] = dropped_thinking(record.get("reply"))
                self._calls[record["work_id"]].append(call | {"model": record["model"]})
            case "TurnAnswered":
                self._turns[answer_id(record)].append(record["work_id"])
            case "AnswerGiven" | "WorkFailed" if question:
                if record.get("step", "answer") == "answer":
                    self._take_answer(record)

    def _take_plan(self, record: Record) -> None:
        plan = self.dataset.history.plan = stored_plan(record)
        template = record["templates"].get("answer")
        self._contestants = {each.name: Contestant.of(each, plan, template) for each in plan.models}
        # A function that had only failed may have been fixed since.
        answered = {call["model"] for calls in self._calls.values() for call in calls} | {
            each["model"]
            for each in self.answers.values()
            if each["type"] == "AnswerGiven" or "origin" in each
        }
        self._files = {model: files for model, files in self._files.items() if model in answered}

    def _take_answer(self, record: Record) -> None:
        key = answer_id(record)
        if (self.answers.get(key, record)["type"], record["type"]) == ("AnswerGiven", "WorkFailed"):
            return
        self.dataset.questions.setdefault(key.question, {"question": key.question})
        was_called = "work_id" in record and "origin" not in record
        was_called &= key.question in self.dataset.history.asked
        works = [*self._turns.get(key, ()), record.get("work_id", "")]
        calls = [call for work in works for call in self._calls.get(work, ())]
        self.dataset.provenance[key] = self._provenance(record, key, calls, was_called=was_called)
        if was_called and record["type"] == "AnswerGiven" and calls:
            for work in works:
                self._calls.pop(work, None)
            record = record | {
                name: _total(call[name] for call in calls) for name in ("cost_usd", "latency_s")
            }
            if thinking := "\n".join(call["thinking"] for call in calls if call["thinking"]):
                record["thinking"] = thinking
        self.answers[key] = record

    def _provenance(
        self, record: Record, key: AnswerId, calls: list[Record], *, was_called: bool
    ) -> Provenance:
        contestant = self._contestants.get(key.model)
        spec, settings = contestant.model if contestant else None, {}
        if contestant and contestant.model.provider != IMPORTED:
            asked = self._questions.get(key.question) or QuestionAsked(question=key.question)
            settings = contestant.facts(asked)
        about: Record = {"version": settings.get("version")}
        about["simulated"] = bool(spec and spec.provider == "simulated")
        if earlier := record.get("origin"):
            about = {
                name: earlier[name]
                for name in ("contestant", "version", "simulated")
                if name in earlier
            }
            # The hash once left out the address.
            unplaced = {name: value for name, value in settings.items() if name != "base_url"}
            if about.get("contestant") in (digest(settings), digest(unplaced)):
                about["contestant"] = digest(settings)
            else:
                settings = {}
        elif was_called:
            about["contestant"] = digest(settings)
        else:
            about["simulated"] |= self._simulated_import
            settings = {name: settings.get(name) for name in _SETTINGS_OF_AN_IMPORT if settings}
        origin = Origin(source=self._name, sha256=record["hash"], line=record["seq"], **about)
        tokens = [call["output_tokens"] for call in calls]
        most = max(tokens) if tokens and None not in tokens else None
        return Provenance(origin, settings, spec, self._files.get(key.model), most)


def _total(values: Iterable[float | None]) -> float | None:
    known = list(values)
    return None if None in known else math.fsum(filter(None, known))
