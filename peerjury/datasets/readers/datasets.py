"""From a table or an earlier run to a `Dataset`, for imports and plans alike."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from peerjury.datasets.dataset import Dataset, LeftOut, Provenance, answer_id
from peerjury.datasets.readers.answers import Answered, answer_records
from peerjury.datasets.readers.inputs import plan_source, read_plan_tables
from peerjury.datasets.readers.mapping import resolved
from peerjury.datasets.readers.metadata import metadata_columns
from peerjury.datasets.readers.questions import Questions
from peerjury.datasets.readers.runs import read_earlier_run
from peerjury.datasets.readers.sampling import sampled, sampled_run
from peerjury.datasets.tables.files import refuse, telling
from peerjury.datasets.tables.rows import EXPORT_MARK, InputTable, listed
from peerjury.events.base import Notice, ignore_notice, storable
from peerjury.events.errors import BadInput
from peerjury.events.plan.named_columns import NamedColumns
from peerjury.events.plan.table import UNMAPPED, ColumnMap
from peerjury.events.schema import AnswerId, Origin, Record
from peerjury.events.store import EventStore

_UNNAMED = NamedColumns()


@dataclass
class Known:
    """The questions and answers that a new table is reconciled with, and then added to."""

    questions: Questions = field(default_factory=lambda: Questions(refuse))
    answered: Answered = field(default_factory=dict)


def table_dataset(
    table: InputTable,
    kind: str,
    known: Known,
    named: NamedColumns | None = None,
    notice: Notice = ignore_notice,
    *,
    hashed_ids: bool = False,
) -> Dataset:
    """Return a table's questions, and those of its answers that are not yet `known`."""
    if EXPORT_MARK in table:
        table = table.aliased({"metadata": ["other_columns"]})  # Its name before log format 3.
    answers = answer_records(table, known.answered) if kind == "answers" else []
    metadata = metadata_columns(table, kind, named, notice)
    questions, changed = known.questions.gather(table, kind, metadata, hashed_ids=hashed_ids)
    dataset = Dataset(str(table.path), questions, answers, metadata=[*metadata])
    dataset.left_out.update(table.left_out)
    if kind in ("questions", "answers"):
        dataset.left_out[LeftOut.DUPLICATE] = len(table) - (
            len(answers) if kind == "answers" else changed
        )
    return dataset


def read_dataset(
    place: Path | EventStore,
    wanted: Literal["questions", "answers"],
    notice: Notice = ignore_notice,
    mapping: ColumnMap = UNMAPPED,
    named: NamedColumns = _UNNAMED,
    *,
    with_provenance: bool = False,
) -> Dataset:
    """Read the table, other tool's file or run that a plan names.

    A run's answers always have their provenance. `with_provenance` gives a table's answers
    theirs, which takes the column `version` for the author's.
    """
    if not isinstance(place, Path):
        return sampled_run(read_earlier_run(place, mapping, notice), mapping)
    source = plan_source(place, mapping, telling(notice))
    source = replace(source, mapping=resolved(mapping, source.path), named=named)
    dataset, known = Dataset(str(place)), Known()
    versions: dict[tuple[str, str], str] = {}
    tables = read_plan_tables(source, wanted, named, notice)
    # Numbered before they are sampled, so that a row keeps its id in a larger sample.
    tables = {kind: known.questions.numbered(each, kind, notice) for kind, each in tables.items()}
    for kind, table in sampled(tables, mapping).items():
        if kind == "answers" and with_provenance:
            versions, table = _versions(table), table.without("version")
        if kind in (wanted, "prompts"):
            dataset.add(table_dataset(table, kind, known, named, notice))
        else:  # Another tool's other tables may still say what was asked.
            dataset.questions |= known.questions.gather(table, kind, {})[0]
            dataset.left_out[LeftOut.OTHER_KIND] += 0 if kind == "questions" else len(table)
    if wanted == "questions":
        _tidy_questions(dataset)
    _keep_one_outcome(dataset)
    for key in map(answer_id, dataset.answers if with_provenance else ()):
        origin = Origin(
            source=storable(place.name), sha256=source.sha256, version=versions.get(key[:2])
        )
        dataset.provenance[key] = Provenance(origin)
    return dataset


def _versions(table: InputTable) -> dict[tuple[str, str], str]:
    rows = zip(*(listed(table.names(n)) for n in ("question", "model", "version")), strict=True)
    return {(question, model): version for question, model, version in rows if version}


def _tidy_questions(dataset: Dataset) -> None:
    for question, fields in dataset.questions.items():
        if "text" not in fields:
            raise BadInput(f"{dataset.name} has no text for {question!r}. Give a file that has.")
        fields.update({key: fields[key].strip() for key in ("text", "reference") if key in fields})


def _keep_one_outcome(dataset: Dataset) -> None:
    """A run has one outcome for each trial: its answer if there is one, or its first failure."""
    trials = {record.get("trial", 0) for record in dataset.answers}
    # Trials numbered from 1 must line up with the first trial of the plan's own models.
    start = 1 if len(trials) > 1 and min(trials) == 1 else 0
    outcomes: dict[AnswerId, Record] = {}
    for record in dataset.answers:
        record["trial"] = record.get("trial", 0) - start
        first = outcomes.setdefault(key := answer_id(record), record)
        if first is not record:
            alike = first["type"] == record["type"]
            dataset.left_out[LeftOut.DUPLICATE if alike else LeftOut.ANSWERED_ELSEWHERE] += 1
            if record["type"] == "AnswerGiven":
                outcomes[key] = record
    dataset.answers = [*outcomes.values()]
