"""Arena-Hard's questions, answers and judgments, which join on `uid`."""

from collections.abc import Iterator

from peerjury.datasets.formats.mt_bench import ERROR
from peerjury.datasets.readers.chats import asked, failed, text_of
from peerjury.datasets.readers.registry import ImportFormat, Row, register
from peerjury.datasets.tables.files import Source
from peerjury.datasets.tables.objects import json_objects
from peerjury.events.schema import Record

_WINNERS = {
    **dict.fromkeys(("A>B", "A>>B", "B<A", "B<<A"), "model_a"),
    **dict.fromkeys(("B>A", "B>>A", "A<B", "A<<B"), "model_b"),
    **dict.fromkeys(("A=B", "B=A"), "tie"),
}
_QUESTION_KEYS = {"uid", "prompt", "category", "subcategory", "cluster", "language"}


def _recognises(source: Source, first: Record) -> bool:
    return (
        {"uid", "prompt"} <= first.keys() <= _QUESTION_KEYS
        or {"uid", "ans_id", "messages"} <= first.keys()
        or {"games", "judge", "model"} <= first.keys()
    )


def _rows(source: Source) -> Iterator[Row]:
    for line, record in json_objects(source):
        question = record["uid"] if "uid" in record else record["question_id"]
        key = {"question": question, "category": record.get("category")}
        if "games" in record:
            yield from (Row("battles", line, key | cells) for cells in _battles(record))
        elif "messages" in record:
            *before, last = record["messages"]
            reply = text_of(last) if last["role"] == "assistant" else ERROR
            cells = failed("The call failed.") if reply == ERROR else {"answer": reply}
            # A system prompt here is the contestant's own, and no part of the question.
            question = asked([each for each in before or [last] if each["role"] != "system"])
            yield Row("answers", line, key | question | cells | {"model": record["model"]})
        else:
            yield Row("questions", line, key | asked(record["prompt"]))


def _battles(record: Record) -> Iterator[Record]:
    """The baseline is shown first, and then second. The first version leaves out its name."""
    pair = record.get("baseline", "baseline"), record["model"]
    for number, game in enumerate(record["games"]):
        yield {
            "model_a": pair[number % 2],
            "model_b": pair[1 - number % 2],
            "judge": record["judge"],
            "winner": _WINNERS.get((game or {}).get("score") or ""),
            "reason": text_of((game or {}).get("judgment")),
        }


register(ImportFormat("Arena-Hard", _recognises, _rows))
