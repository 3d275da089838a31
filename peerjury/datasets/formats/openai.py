"""JSON Lines of chats, and the requests and results of an OpenAI batch."""

import json
from collections.abc import Iterator

from peerjury.datasets.readers.chats import (
    answer_cell,
    asked,
    ended,
    failed,
    question_cells,
    with_rest,
)
from peerjury.datasets.readers.conversations import TOOL_COLUMNS
from peerjury.datasets.readers.registry import ImportFormat, Row, register
from peerjury.datasets.tables.files import Source
from peerjury.datasets.tables.objects import json_objects
from peerjury.events.base import digest, storable
from peerjury.events.errors import BadInput
from peerjury.events.messages.reading import Chat, UnknownShape, chat_record, read_answer, read_chat
from peerjury.events.schema import Record
from peerjury.events.trimming import answer_fields

_LISTS = ("messages", "contents", "conversations")
_SETTINGS = ("system", "systemInstruction", "system_instruction", "config", "toolConfig")
_READ = (*_LISTS, *_SETTINGS, *TOOL_COLUMNS, "id", "model")
_CHAT_KEYS = {
    *_READ,
    *("metadata", "parallel_tool_calls", "tool_choice", "generationConfig", "inferenceConfig"),
    *("max_tokens", "max_completion_tokens", "temperature", "top_p", "stream"),
}
_ONLY_TEXT = (
    "Or read only a question and the last reply, with --map question_text=messages.0.content "
    "--map answer=messages.-1.content."
)


def _is_chat(source: Source, first: Record) -> bool:
    """Chats that end with the user are a plain table of questions."""
    messages = next(filter(None, map(first.get, _LISTS)), None)
    last = messages[-1] if isinstance(messages, list) and messages else None
    speaker = last.get("role", last.get("from")) if isinstance(last, dict) else None
    return first.keys() <= _CHAT_KEYS and speaker in ("assistant", "model", "gpt")


def _chat_rows(source: Source) -> Iterator[Row]:
    """What follows the user's last turn is the named model's answer, or else the reference."""
    for line, record in json_objects(source):
        try:
            messages, tools = read_chat(record)
        except UnknownShape as problem:
            raise BadInput(f"{source.path} line {line}: {problem} {_ONLY_TEXT}") from None
        end = [at for at, message in enumerate(messages, 1) if message.role == "user"][-1]
        cells = question_cells(messages[:end])
        cells["question"] = record.get("id", digest(storable(cells["question_text"])))
        cells = with_rest(cells, record, *_READ)
        if model := source.mapping.set.get("model", record.get("model")):
            # Each contestant may have been offered other tools.
            answer = answer_cell(Chat(messages[end:], tools)) or None
            yield Row("answers", line, cells | {"model": model, "answer": answer})
        else:
            reference = answer_fields(Chat(messages[end:]))["text"]
            offered = _offered(chat_record(Chat(tools=tools)))
            yield Row("questions", line, cells | offered | {"reference": reference})


def _offered(request: Record) -> Record:
    tools = request.get("tools") or request.get("functions")
    return {"tools": json.dumps(tools)} if tools else {}


def _batch_rows(source: Source) -> Iterator[Row]:
    results: list[Row] = []
    for line, record in json_objects(source):
        key = {"question": record["custom_id"]}
        if "body" in record:
            yield Row("questions", line, key | _request(record["body"]))
        else:
            results += (Row("answers", line, key | cells) for cells in _results(record))
    # A batch has one model, which its failed requests do not name.
    model = next((row.cells["model"] for row in results if row.cells.get("model")), None)
    yield from (row._replace(cells=row.cells | {"model": model}) for row in results)


def _request(body: Record) -> Record:
    given = body["messages"] if "messages" in body else body["input"]
    return asked(given) | _offered(body) | {"system": body.get("instructions")}


def _results(record: Record) -> list[Record]:
    """A request for several choices gives a trial for each."""
    response = record.get("response") or {}
    body, status = response.get("body") or {}, response.get("status_code", 200)
    if (error := record.get("error") or body.get("error")) or status != 200 or not body:
        return [failed(error or f"The request ended with status {status} and no reply.")]
    if len(choices := body.get("choices") or ()) > 1:
        each = (_result(body | {"choices": [choice]}) for choice in choices)
        return [cells | {"trial": trial} for trial, cells in enumerate(each)]
    return [_result(body)]


def _result(body: Record) -> Record:
    if "choices" in body:
        choice = body["choices"][0]
        why, refused = choice.get("finish_reason"), choice["message"].get("refusal")
    else:
        parts = [p for item in body["output"] if item["type"] == "message" for p in item["content"]]
        why = (body.get("incomplete_details") or {}).get("reason")
        refused = any(part["type"] == "refusal" for part in parts)
    answer = answer_cell(read_answer(body))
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
