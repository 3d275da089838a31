"""AlpacaEval's outputs and annotations, which join on the instruction's text."""

from collections.abc import Iterator

from peerjury.datasets.readers.chats import with_rest
from peerjury.datasets.readers.registry import ImportFormat, Row, register
from peerjury.datasets.tables.files import Source
from peerjury.datasets.tables.objects import json_objects
from peerjury.events.base import digest, storable
from peerjury.events.schema import Record

_TIE = 1.5
_READ = ("instruction", "input", "output", "dataset", "generator", "model")


def _recognises(source: Source, first: Record) -> bool:
    named = first.keys() & {"question", "question_id", "prompt", "text"}
    return "instruction" in first and not named and bool(first.keys() & {"output", "output_1"})


def _rows(source: Source) -> Iterator[Row]:
    for line, record in json_objects(source):
        text = storable("\n\n".join(filter(None, (record["instruction"], record.get("input")))))
        key = {"question": digest(text), "question_text": text, "category": record.get("dataset")}
        if "output_1" in record:
            models = [record.get(f"generator_{side}", f"output_{side}") for side in (1, 2)]
            for side, model in enumerate(models, 1):
                yield Row(
                    "answers", line, key | {"model": model, "answer": record[f"output_{side}"]}
                )
            sides = {"model_a": models[0], "model_b": models[1], "judge": record.get("annotator")}
            yield Row("battles", line, key | sides | {"winner": _winner(record["preference"])})
        elif model := source.mapping.set.get("model", record.get("generator", record.get("model"))):
            yield Row(
                "answers",
                line,
                with_rest(key | {"model": model, "answer": record["output"]}, record, *_READ),
            )
        else:  # Training data has this shape too, and its outputs are nobody's answers.
            yield Row(
                "questions", line, with_rest(key | {"reference": record["output"]}, record, *_READ)
            )


def _winner(preference: float | None) -> str | None:
    """A preference runs from 1 for the first output to 2 for the second. Older files tie at 0."""
    if preference in (0, _TIE):
        return "tie"
    if preference is None or not 1 <= preference <= 2:
        return None
    return "model_a" if preference < _TIE else "model_b"


register(ImportFormat("AlpacaEval", _recognises, _rows))
