"""OpenAI's JSON Lines: chats, and the requests and results of a batch."""

from collections.abc import Iterator

from peerjury.datasets.importing.chats import asked, ended, failed, replied, text_of, with_rest
from peerjury.datasets.importing.registry import ImportFormat, Row, register
from peerjury.datasets.tables.files import Source
from peerjury.datasets.tables.objects import json_objects
from peerjury.events.base import digest, storable
from peerjury.events.schema import Record

_CHAT_KEYS = {"messages", "tools", "functions", "parallel_tool_calls", "id", "model", "metadata"}


def _is_chat(source: Source, first: Record) -> bool:
    """Chats that end with the user are a plain table of questions."""
    messages = first.get("messages")
    last = messages[-1] if isinstance(messages, list) and messages else None
    return first.keys() <= _CHAT_KEYS and isinstance(last, dict) and last.get("role") == "assistant"


def _chat_rows(source: Source) -> Iterator[Row]:
    """What follows the user's last turn is the named model's answer, or else the reference."""
    for line, record in json_objects(source):
        messages = record["messages"]
        end = [at for at, message in enumerate(messages, 1) if message["role"] == "user"][-1]
        cells = asked(messages[:end])
        cells["question"] = record.get("id", digest(storable(cells["question_text"])))
        cells = with_rest(cells, record, "messages", "id", "model")
        if model := source.mapping.set.get("model", record.get("model")):
            answer = replied(messages[end:]) or None
            yield Row("answers", line, cells | {"model": model, "answer": answer})
        else:
            yield Row("questions", line, cells | {"reference": text_of(messages[end:][-1:])})


def _batch_rows(source: Source) -> Iterator[Row]:
    results = []
    for line, record in json_objects(source):
        key = {"question": record["custom_id"]}
        if "body" in record:
            yield Row("questions", line, key | _request(record["body"]))
        else:
            results.append(Row("answers", line, key | _result(record)))
    # A batch has one model, which its failed requests do not name.
    model = next((row.cells["model"] for row in results if row.cells.get("model")), None)
    yield from (row._replace(cells=row.cells | {"model": model}) for row in results)


def _request(body: Record) -> Record:
    given = body["messages"] if "messages" in body else body["input"]
    return asked(given) | {"system": body.get("instructions")}


def _result(record: Record) -> Record:
    response = record.get("response") or {}
    body, status = response.get("body") or {}, response.get("status_code", 200)
    if (error := record.get("error") or body.get("error")) or status != 200 or not body:
        return failed(error or f"The request ended with status {status} and no reply.")
    if "choices" in body:
        choice = body["choices"][0]
        message = choice["message"]
        answer, why = replied([message]), choice.get("finish_reason")
        refused = message.get("refusal")
    else:
        parts = [p for item in body["output"] if item["type"] == "message" for p in item["content"]]
        calls = [item for item in body["output"] if item["type"] == "function_call"]
        answer = replied([{"role": "assistant", "content": parts, "tool_calls": calls}])
        why = (body.get("incomplete_details") or {}).get("reason")
        refused = any(part["type"] == "refusal" for part in parts)
    return ended(answer, "refusal" if refused else why) | {"model": body.get("model")}


register(
    ImportFormat(
        "OpenAI chat",
        _is_chat,
        _chat_rows,
        when_asked="a conversation must end with the user, and the first here ends with the "
        "assistant. So each is asked only up to the user's last turn.",
    )
)
register(
    ImportFormat(
        "OpenAI batch",
        lambda _, first: (
            "custom_id" in first
            and (isinstance(first.get("body"), dict) or {"response", "error"} <= first.keys())
        ),
        _batch_rows,
    )
)
