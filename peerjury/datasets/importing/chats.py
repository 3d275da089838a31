"""What several tools' files share: chat messages, and how an answer ended."""

from collections.abc import Mapping, Sequence
from typing import Any

from peerjury.datasets.importing.ballots import is_criterion
from peerjury.datasets.tables.cells import column_name
from peerjury.events.conversation import readable
from peerjury.events.schema import ChatMessage, Record

_ROLES = {"developer": "system", "tool": "user"}
_MEDIA = ("image", "audio", "video", "file", "document")


def text_of(content: Any) -> str:
    """Return a message's words, without any thinking. A picture or the like is only named."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if not isinstance(content, dict):
        return "" if content is None else str(content)
    if medium := next((each for each in _MEDIA if each in str(content.get("type"))), None):
        return f"[{medium}]"
    if content.get("type") == "reasoning":
        return ""
    return text_of(next(filter(None, map(content.get, ("text", "content", "answer"))), None))


def asked(given: Any) -> Record:
    """Return the cells of a question that is given as text or as chat messages."""
    if not isinstance(given, list):
        return {"question_text": given}
    said = [{"role": _ROLES.get(m["role"], m["role"]), "content": text_of(m)} for m in given]
    if [message["role"] for message in said] == ["user"]:
        return {"question_text": said[0]["content"]}
    text = readable([ChatMessage.model_validate(message) for message in said], ())
    # Nobody can be asked to continue a chat in which the assistant spoke last.
    return {"question_text": text, "messages": said if said[-1]["role"] == "user" else None}


def with_rest(cells: Record, record: Record, *read: str) -> Record:
    """Add a record's keys that were not `read`, as further columns, so none is lost in silence."""
    rest = {column_name(key): value for key, value in record.items() if key not in read}
    return rest | {
        name: value for name, value in cells.items() if value is not None or name not in rest
    }


def replied(messages: Sequence[Record]) -> str | list[Record]:
    """Return a lone reply as its text, and anything more as a trace."""
    if len(messages) == 1 and not messages[0].get("tool_calls"):
        return text_of(messages[0])
    return [
        {"role": message["role"], "content": text_of(message)}
        | {key: message[key] for key in ("tool_calls", "tool_call_id", "error") if message.get(key)}
        for message in messages
    ]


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
