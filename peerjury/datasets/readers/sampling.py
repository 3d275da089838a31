"""Taking a random sample of a table's questions, each with all of its rows."""

import heapq
from collections.abc import Iterable, Mapping
from dataclasses import replace

import pyarrow as pa

from peerjury.datasets.dataset import Dataset, LeftOut
from peerjury.datasets.tables.rows import InputTable, listed
from peerjury.events.base import digest
from peerjury.events.errors import BadInput
from peerjury.events.plan.table import ColumnMap

_SAMPLED = ("prompts", "questions", "answers", "scores", "battles")


def chosen(questions: Iterable[str], size: int, seed: int) -> set[str]:
    """Return those with the lowest hashes, so a larger sample holds every smaller one."""
    return set(heapq.nsmallest(size, set(questions), key=lambda q: digest("sample", seed, q)))


def sampled(tables: Mapping[str, InputTable], mapping: ColumnMap) -> dict[str, InputTable]:
    """Keep the same questions in each of one file's tables."""
    if mapping.sample is None:
        return dict(tables)
    for kind in tables.keys() - _SAMPLED:
        raise BadInput(f"{tables[kind].path} holds {kind}, which cannot be sampled. Give it apart.")
    keys = {kind: _questions(table, kind) for kind, table in tables.items()}
    every = (key for each in keys.values() for key in each)
    kept, found = chosen(every, mapping.sample, mapping.seed or 0), {}
    for kind, table in tables.items():
        part = table.only(pa.array([key in kept for key in keys[kind]], pa.bool_()))
        left_out = {**table.left_out, LeftOut.NOT_SAMPLED: len(table) - len(part)}
        if len(part):
            found[kind] = replace(part, left_out=left_out)
    return found


def sampled_run(run: Dataset, mapping: ColumnMap) -> Dataset:
    if mapping.sample is None:
        return run
    kept = chosen((each["question"] for each in run.answers), mapping.sample, mapping.seed or 0)
    answers = [each for each in run.answers if each["question"] in kept]
    run.left_out[LeftOut.NOT_SAMPLED] = len(run.answers) - len(answers)
    questions = {name: each for name, each in run.questions.items() if name in kept}
    return replace(run, questions=questions, answers=answers)


def _questions(table: InputTable, kind: str) -> list[str]:
    """Tell each row's question by its id, or else its text. A row with neither stands alone."""
    columns = ("id", "text") if kind == "prompts" else ("question", "question_text")
    ids, texts = (listed(table.names(column)) for column in columns)
    rows = enumerate(zip(ids, texts, strict=True), 1)
    return [name or text or str(row) for row, (name, text) in rows]
