"""Taking columns from other names and from paths into nested JSON, as `--map` and `--set` ask."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from peerjury.datasets.tables.cells import as_text, column_name
from peerjury.datasets.tables.files import Source
from peerjury.datasets.tables.objects import first_object
from peerjury.datasets.tables.rows import InputTable, listed, read_sheet
from peerjury.events.base import storable
from peerjury.events.errors import BadInput, suggest
from peerjury.events.messages.reading import is_chat
from peerjury.events.plan.table import ColumnMap

Steps = tuple[str, ...]

_PLAIN = ("question", "question_text", "text", "model", "model_a", "model_b", "judge", "score")
_ONE_HOT = ("winner_model_a", "winner_model_b", "winner_a", "winner_b", "winner_tie")
_EACH, _EACH_KEY = "*", "~"


def read_mapped(source: Source, expect: Collection[str]) -> InputTable:
    """Read a table as `read_sheet` does, under its mapping."""
    paths = source.mapping.map
    heads = [column_name(head) for path in paths.values() for head in (path, path.split(".")[0])]
    table = read_sheet(source, (*expect, *heads) if expect else ())
    if (paths or source.mapping.set) and table.shortest:
        # Once columns have moved, a row that was cut short can only pass for an empty one.
        for needed in filter(table.__contains__, (*heads, "answer", "score", "winner")):
            table.require(needed)
    table = with_values(with_paths(table, paths), source)
    _refuse_objects(source, table)
    return _with_trials(_with_winner(table))


def _refuse_objects(source: Source, table: InputTable) -> None:
    """A JSON object would reach a prompt or a ranking as raw JSON, unless the user asks for it."""
    first = first_object(source)
    for key, value in first.items():
        name = column_name(key)
        given = name in source.mapping.map or name in source.mapping.set
        if name not in _PLAIN or name not in table or given:
            continue
        if isinstance(value, dict) and value and not is_chat(value):
            paths = ", ".join(f"{key}.{child}" for child in list(value)[:10])
            raise table.fault(
                0,
                f"the {name} is a JSON object. Map {name} to the path that holds it: {paths}. "
                f"To keep the whole object as text, map {name} to {key}.",
            )


def _with_winner(table: InputTable) -> InputTable:
    """Make `winner` of a column of 1 and 0 for each outcome, as Chatbot Arena publishes it."""
    columns = list(filter(table.__contains__, _ONE_HOT))
    if "winner" in table or len(columns) < 2:
        return table
    flags = (listed(table.verdicts(name)) for name in columns)
    winners = []
    for row, cells in enumerate(zip(*flags, strict=True)):
        won = [name for name, cell in zip(columns, cells, strict=True) if cell not in ("0", None)]
        if len(won) > 1 or (won and "1" not in cells):
            raise table.fault(row, f"one of {', '.join(columns)} must be 1, and the others 0.")
        if not won and "winner_tie" not in columns and None not in cells:
            raise table.fault(row, "neither model won. If that is a tie, add a column winner_tie.")
        winners.append(won[0].removeprefix("winner_") if won else None)
    return table.with_columns({"winner": winners}, without=columns)


def _with_trials(table: InputTable) -> InputTable:
    """An `epoch` numbers the trials, where it holds whole numbers."""
    with suppress(BadInput):
        table.amounts("epoch", whole=True)
        return table.aliased({"trial": ["epoch"]})
    return table


def with_values(table: InputTable, source: Source) -> InputTable:
    if not (values := source.mapping.set):
        return table
    return table.with_columns({name: [as_text(text)] * len(table) for name, text in values.items()})


def resolved(mapping: ColumnMap, path: Path) -> ColumnMap:
    """Spell the columns as headers are spelled, and put the file's name in."""
    if both := {*map(column_name, mapping.map)} & {*map(column_name, mapping.set)}:
        raise BadInput(f"The column {min(both)!r} is both mapped and set. Keep one of the two.")
    stem = storable(path.name).removesuffix(".gz").rsplit(".", 1)[0]
    return ColumnMap(
        map={column_name(name): each for name, each in mapping.map.items()},
        set={column_name(name): text.replace("{file}", stem) for name, text in mapping.set.items()},
        sample=mapping.sample,
        seed=mapping.seed,
    )


def with_paths(table: InputTable, paths: Mapping[str, str]) -> InputTable:
    """Fill columns from their paths. The columns that they came from go, so none is read twice."""
    if not paths:
        return table
    steps = {}
    for name, path in paths.items():
        if (found := steps_of(path, table.cells.column_names)) is None:
            raise BadInput(
                f"{table.path} has no column {path.split('.')[0]!r} to take the {name} from. "
                + suggest(path.split(".")[0], table.cells.column_names)
            )
        steps[name] = found
    nested = {name: each for name, each in steps.items() if len(each) > 1}
    columns: dict[str, list[str | None]] = {}
    if nested:
        owners, columns = _followed(table, nested)
        if empty := [name for name, cells in columns.items() if not any(cells)]:
            raise BadInput(
                f"{table.path} has nothing at {paths[empty[0]]!r} to take the {empty[0]} from. "
                "Part keys with dots, count a list's items from 0, or write * for each of them."
            )
        cells = table.cells.take(owners).combine_chunks()
        table = replace(table, cells=cells, lines=table.lines[owners])
    columns |= {name: table.texts(each[0]) for name, each in steps.items() if name not in nested}
    return table.with_columns(columns, without={each[0] for each in steps.values()})


def steps_of(path: str, columns: Iterable[str]) -> Steps | None:
    """Return a path's column and the keys below it. A column's own name may have dots."""
    by_letters = {column_name(name).replace("_", ""): name for name in columns}
    for head, *rest in ([path], path.split(".")):
        if found := by_letters.get(column_name(head).replace("_", "")):
            return (found, *rest)
    return None


def _followed(
    table: InputTable, paths: Mapping[str, Steps]
) -> tuple[list[int], dict[str, list[str | None]]]:
    """Return the row that each new row comes from, and the new rows' cells."""
    lists = {_to_last_list(steps) for steps in paths.values()}
    deepest = max(lists, key=len)
    if any(deepest[: len(each)] != each for each in lists):
        raise BadInput(
            f"The mapping of {table.path} goes through two lists side by side, so its rows are "
            "not clear. Use * on one list, or on lists that lie one within the other."
        )
    heads = {steps[0]: table.texts(steps[0]) for steps in paths.values()}
    owners: list[int] = []
    values: dict[str, list[str | None]] = {name: [] for name in paths}
    for row in range(len(table)):
        record = {head: _parsed(cells[row]) for head, cells in heads.items()}
        for keys in _choices(record, deepest):
            owners.append(row)
            for name, steps in paths.items():
                values[name].append(as_text(_value(record, steps, keys)))
    return owners, values


def _to_last_list(steps: Steps) -> Steps:
    alike = tuple(_EACH if step == _EACH_KEY else step for step in steps)
    return alike[: max((at for at, step in enumerate(alike, 1) if step == _EACH), default=0)]


def _parsed(cell: str | None) -> Any:
    try:
        value = json.loads(cell or "null")
        as_text(value)  # Turns away what is nested too deep.
    except (ValueError, RecursionError):
        return None
    return value


def _choices(value: Any, steps: Steps) -> Iterator[tuple[Any, ...]]:
    """Yield the keys that the stars of a path stand for, once for each row."""
    if not steps:
        yield ()
    elif steps[0] != _EACH:
        yield from _choices(_child(value, steps[0]), steps[1:])
    elif isinstance(value, list | dict):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from ((key, *rest) for rest in _choices(value[key], steps[1:]))


def _value(value: Any, steps: Steps, keys: Sequence[Any]) -> Any:
    chosen = iter(keys)
    for step in steps:
        if step == _EACH_KEY:
            return next(chosen)
        value = value[next(chosen)] if step == _EACH else _child(value, step)
    return value


def _child(value: Any, step: str) -> Any:
    try:
        return value[int(step)] if isinstance(value, list) else value[step]
    except (LookupError, TypeError, ValueError):
        return None
