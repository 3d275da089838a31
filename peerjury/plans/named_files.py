"""The files that a plan names. They are read here, since a stored plan reads none."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from peerjury.datasets.text import read_text
from peerjury.events.base import Notice, unheard
from peerjury.events.errors import BadInput
from peerjury.events.plan.audit import KnownModel
from peerjury.events.plan.places import Places
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.table import file_and_map
from peerjury.events.schema import Event


def table_events(plan: Plan, notice: Notice = unheard, shown: Collection[str] = ()) -> list[Event]:
    """Read the plan's table as events, each with a work id of its own that names its row.

    `shown` names the further columns that templates show. A function is given all of them.
    """
    table = (plan.jury and plan.jury.items) or (plan.tournament and plan.tournament.questions)
    if not table:
        return []
    file, mapping = file_and_map(table)
    # Reading tables loads Arrow, which most plans never need.
    from peerjury.datasets.importing.plan_tables import answer_events, question_events

    if plan.tournament:
        wanted = None if any(model.provider == "python" for model in plan.models) else shown
        asked = question_events(plan.folder / file, notice, mapping, wanted=wanted)
        return [*asked[: plan.tournament.total_questions]]
    return [*answer_events(plan.folder / file, notice, mapping, wanted=shown)]


def inlined(
    document: dict[str, Any], places: Places, folder: Path, notice: Notice
) -> dict[str, Any]:
    """Put rubrics, system prompts and a catalogue into the plan, so a log replays without them."""
    catalogue = partial(_catalogue, notice=notice)
    for name, key, read in (
        ("tournament", "rubric_file", _rubric),
        ("jury", "rubric_file", _rubric),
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
                    models[index] = {**model, **_system(model, folder)}
                except BadInput as error:
                    where = places.where("models", index, "system_file")
                    raise BadInput(f"{where}: system_file: {error}") from None
        document = document | {"models": models}
    return document


def _system(model: Mapping[str, Any], folder: Path) -> dict[str, object]:
    if model.get("system") is not None:
        raise BadInput("give system or system_file, not both.")
    system = read_text(path := folder / str(model["system_file"]))
    if not system.strip():
        raise BadInput(f"{path} is empty. Write the system prompt there, or remove system_file.")
    return {"system": system.replace("\r\n", "\n"), "system_file": None}


def _rubric(section: Mapping[str, Any], folder: Path) -> dict[str, object]:
    if section.get("rubric") is not None:
        raise BadInput("give rubric or rubric_file, not both.")
    rubric = read_text(path := folder / str(section["rubric_file"]))
    if not rubric.strip():
        raise BadInput(f"the rubric in {path} is empty. Write what to judge by.")
    return {"rubric": rubric.replace("\r\n", "\n"), "rubric_file": None}


def _catalogue(audit: Mapping[str, Any], folder: Path, notice: Notice) -> dict[str, object]:
    if not isinstance(file := audit["catalogue"], str):
        return {}
    from peerjury.datasets.tables.files import open_source, telling
    from peerjury.datasets.tables.rows import read_sheet

    table = read_sheet(open_source(folder / file, telling(notice))).cells
    if "id" not in table.column_names:
        raise BadInput(f"{file} has no column `id`. Give it the columns id and name.")
    wanted = [column for column in KnownModel.model_fields if column in table.column_names]
    rows = [
        {key: cell.strip() for key, cell in row.items() if cell}
        for row in table.select(wanted).to_pylist()
    ]
    return {"catalogue": [row for row in rows if row.get("id")]}
