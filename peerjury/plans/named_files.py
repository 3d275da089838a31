"""The files that a plan names. They are read here, since a stored plan reads none."""

from collections.abc import Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from peerjury.datasets.dataset import Dataset, LeftOut, answer_id
from peerjury.datasets.labels import copied_labels
from peerjury.datasets.text import read_text
from peerjury.events.base import Notice, ignore_notice
from peerjury.events.caveats import keeping
from peerjury.events.errors import BadInput
from peerjury.events.plan.audit import KnownModel
from peerjury.events.plan.named_columns import NamedColumns
from peerjury.events.plan.places import Places
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.table import file_and_map
from peerjury.events.schema import Event
from peerjury.events.store import find_run
from peerjury.plans.memory_tables import as_table


def table_events(
    plan: Plan, notice: Notice = ignore_notice, named: NamedColumns | None = None
) -> list[Event]:
    """Read a tournament's `questions` or a jury's `items`, with a work id for each row."""
    table = (plan.jury and plan.jury.items) or (plan.tournament and plan.tournament.questions)
    if not table:
        return []
    file, mapping = file_and_map(table)
    named = named or plan.named_columns()
    # Reading tables loads Arrow, which most plans never need.
    from peerjury.datasets.readers.datasets import read_dataset

    if plan.tournament:
        dataset = read_dataset(plan.path_of(file), "questions", keeping(notice), mapping, named)
        asked = dict(islice(dataset.questions.items(), plan.tournament.total_questions))
        dataset.left_out[LeftOut.BEYOND_TOTAL] = len(dataset.questions) - len(asked)
        dataset.questions = asked
    else:
        place = find_run(file, plan.folder) or plan.path_of(file)
        dataset = read_dataset(place, "answers", keeping(notice), mapping, named)
        if not isinstance(place, Path):
            _keep_settled(dataset)
    given = (answer_id(each) for each in dataset.answers if each["type"] == "AnswerGiven")
    same = {each: each.question for each in given}
    labels, lines = copied_labels(dataset.history.labels, dataset.name, same)
    for line in (*dataset.notices(), *lines):
        notice(line)
    return [*dataset.events(), *labels]


def _keep_settled(run: Dataset) -> None:
    """Make items of a run's answers, each with its origin. A call that is pending is none yet."""
    settled = [each for each in run.answers if not each.get("retry")]
    run.left_out[LeftOut.UNFINISHED] = len(run.answers) - len(settled)
    run.answers = [each | {"origin": run.provenance[answer_id(each)].origin} for each in settled]
    run.questions = {each["question"]: run.questions[each["question"]] for each in settled}


def inlined(
    document: dict[str, Any], places: Places, folder: Path, notice: Notice
) -> dict[str, Any]:
    """Put rubrics, system prompts and a catalogue into the plan, so a log replays without them."""
    rubric, catalogue = partial(_from_file, "rubric"), partial(_catalogue, notice=notice)
    for name, key, read in (
        ("tournament", "rubric_file", rubric),
        ("jury", "rubric_file", rubric),
        ("audit", "catalogue", catalogue),
    ):
        section = document.get(name)
        if isinstance(section, Mapping) and section.get(key) is not None:
            try:
                document = document | {name: {**section, **read(section, folder)}}
            except BadInput as error:
                raise BadInput(f"{places.where(name, key)}: {name}.{key}: {error}") from None
    if isinstance(models := document.get("models"), list | tuple):
        models = list(models)
        for index, model in enumerate(models):
            if isinstance(model, Mapping) and model.get("system_file") is not None:
                try:
                    models[index] = {**model, **_from_file("system", model, folder)}
                except BadInput as error:
                    where = places.where("models", index, "system_file")
                    raise BadInput(f"{where}: system_file: {error}") from None
        document = document | {"models": models}
    return document


def _from_file(key: str, section: Mapping[str, Any], folder: Path) -> dict[str, object]:
    """Read `rubric` from `rubric_file`, or `system` from `system_file`."""
    file_key = f"{key}_file"
    if section.get(key) is not None:
        raise BadInput(f"give {key} or {file_key}, not both.")
    text = read_text(path := folder / str(section[file_key]))
    if not text.strip():
        raise BadInput(f"{path} is empty. Write the text there, or remove {file_key}.")
    return {key: text.replace("\r\n", "\n"), file_key: None}


def _catalogue(audit: Mapping[str, Any], folder: Path, notice: Notice) -> dict[str, object]:
    if isinstance(given := audit["catalogue"], list | tuple):
        return {}  # A plan holds these rows itself.
    if not isinstance(file := as_table(given, "catalogue"), str | Path):
        return {}
    from peerjury.datasets.tables.files import open_source, telling
    from peerjury.datasets.tables.rows import read_sheet

    path = folder / file if isinstance(file, str) else file
    table = read_sheet(open_source(path, telling(notice))).cells
    if "id" not in table.column_names:
        raise BadInput(f"{file} has no column `id`. Give it the columns id and name.")
    wanted = [column for column in KnownModel.model_fields if column in table.column_names]
    rows = [
        {key: cell.strip() for key, cell in row.items() if cell}
        for row in table.select(wanted).to_pylist()
    ]
    return {"catalogue": [row for row in rows if row.get("id")]}
