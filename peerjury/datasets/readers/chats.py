"""What several tools' files share: chat messages, and how an answer ended."""

from collections.abc import Mapping, Sequence
from typing import Any

from peerjury.datasets.columns import is_criterion
from peerjury.datasets.tables.cells import column_name
from peerjury.events.conversation import readable
from peerjury.events.messages.reading import Chat, chat_json, read_chat
from peerjury.events.messages.types import Message
from peerjury.events.schema import Record
from peerjury.events.trimming import answer_fields


def text_of(content: Any) -> str:
    """Return a reply's words, given its content or an object that has them in `content`."""
    content = content.get("content", content) if isinstance(content, dict) else content
    return read_chat([{"role": "assistant", "content": content}]).messages[0].text


def asked(given: Any) -> Record:
    """Return the cells of a question that is given as text or as chat messages."""
    is_text = not isinstance(given, list)
    return {"question_text": given} if is_text else question_cells(read_chat(given).messages)


def question_cells(said: Sequence[Message]) -> Record:
    cells = {"question_text": readable(said, ())}
    is_plain = len(said) == 1 and said[0].is_text
    # Nobody can be asked to continue a chat in which the assistant spoke last.
    if is_plain or said[-1].role not in ("user", "tool"):
        return cells
    return cells | {"messages": chat_json(said)}


def with_rest(cells: Record, record: Record, *read: str) -> Record:
    """Add a record's keys that were not `read`, as further columns, so none is lost in silence."""
    rest = {column_name(key): value for key, value in record.items() if key not in read}
    return rest | {
        name: value for name, value in cells.items() if value is not None or name not in rest
    }


def replied(messages: Sequence[Record], tools: Any = None) -> str:
    return answer_cell(read_chat({"messages": messages, "tools": tools}))


def answer_cell(said: Chat) -> str:
    """Return the cell `answer`: a lone reply's text, or else the JSON of the trace."""
    fields = answer_fields(said)
    # A model's own JSON is wrapped, so that it is not taken for a trace.
    is_text = "messages" not in fields and not fields["text"].lstrip().startswith(("[", "{"))
    return str(fields["text"]) if is_text else chat_json(*said)


def failed(error: Any, reason: str = "error") -> Record:
    """Return the cells of an answer that never came."""
    message = error.get("message") or error if isinstance(error, dict) else error
    return {"answer": None, "error": message, "failure": reason}


def ended(answer: Any, why: str | None) -> Record:
    """Return the cells of an answer, given the provider's word for why it stopped."""
    if why in ("content_filter", "refusal"):
        return failed("The model or its provider declined.", "refusal")
    cut = why in ("length", "max_tokens", "max_output_tokens", "model_length")
    return {"answer": answer, "truncated": cut}


def criteria(scores: Mapping[str, Any]) -> Record:
    """Name further scores so that none takes one of our columns."""
    names = {name: column_name(name) for name in scores}
    return {n if is_criterion(n) else f"{n}_score": scores[name] for name, n in names.items()}
