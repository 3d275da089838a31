"""MT-Bench's questions, answers and judgments. The first Arena-Hard shares the first two."""

from collections.abc import Iterator

from peerjury.datasets.columns import EARLIER
from peerjury.datasets.readers.chats import failed, text_of
from peerjury.datasets.readers.registry import ImportFormat, Row, register
from peerjury.datasets.tables.files import Source
from peerjury.datasets.tables.objects import json_objects
from peerjury.events.schema import Record

ERROR = "$ERROR$"
"""Stands in the place of a reply whose call failed."""
_NO_SCORE = -1
_JUDGED = {"model", "model_id", "model_a", "answer", "judge", "score"}
"""With one of these, a row holds more than a question."""


def _recognises(source: Source, first: Record) -> bool:
    return "question_id" in first and (
        ("turns" in first and not first.keys() & _JUDGED)
        or {"model_id", "choices"} <= first.keys()
        or {"judge", "judgment", "score"} <= first.keys()
        or "g1_winner" in first
    )


def _rows(source: Source) -> Iterator[Row]:
    for line, record in json_objects(source):
        key = {"question": record.pop("question_id")}
        if "turns" in record:
            yield Row("questions", line, key | record)
        elif "choices" in record:
            yield from (Row("answers", line, key | cells) for cells in _answers(record))
        elif "g1_winner" in record:
            yield from (Row("battles", line, key | cells) for cells in _battles(record))
        else:
            yield Row("scores", line, key | _score(record))


def _answers(record: Record) -> Iterator[Record]:
    for trial, choice in enumerate(record["choices"]):
        *earlier, last = replies = [text_of(turn) for turn in choice["turns"]] or [""]
        cells = {"answer": last, EARLIER: earlier or None}
        if {ERROR, "ERROR"} & {*replies}:
            cells = failed("The file marks the call as failed.")
        yield {"model": record["model_id"], "trial": trial, **cells}


def _score(record: Record) -> Record:
    """Each turn is scored on a ballot of its own, and both belong to the one question."""
    return {
        "model": record["model"],
        "judge": _judge(record),
        "score": None if record["score"] == _NO_SCORE else record["score"],
        "reason": record["judgment"],
        "repeat": (record.get("turn") or 1) - 1,
        "category": record.get("category"),
    }


def _battles(record: Record) -> Iterator[Record]:
    """The second game shows the answers in the other order."""
    for game, one, other in (("g1", "model_1", "model_2"), ("g2", "model_2", "model_1")):
        winners = {one: "model_a", other: "model_b", "tie": "tie"}
        yield {
            "model_a": record[one],
            "model_b": record[other],
            "winner": winners.get(record[f"{game}_winner"]),
            "judge": _judge(record),
            "reason": record.get(f"{game}_judgment"),
        }


def _judge(record: Record) -> object:
    """The judge's name comes with that of its prompt."""
    return record["judge"][0] if isinstance(record["judge"], list) else record["judge"]


# Judges are asked for 1 to 10, but some give 0, and MT-Bench counts that.
register(ImportFormat("MT-Bench", _recognises, _rows, scale=(0.0, 10.0)))
