"""The one way that messages are shown to a judge or a reader.

Stored prompts are checked against their hashes, so the words here are part of the log's format.
"""

from collections.abc import Iterator, Sequence

from peerjury.events.messages.types import Message, Tool, ToolResult


def transcript(messages: Sequence[Message], tools: Sequence[Tool] = ()) -> str:
    """Lay out a chat. A lone message of text needs no title.

    Calls are numbered, since their ids would tell a judge which provider made them.
    """
    if len(messages) == 1 and messages[0].is_text and not tools:
        return messages[0].text
    sections = [f"[Tools on offer]\n{tool_list(tools)}"] if tools else []
    calls = _Calls()
    for message in messages:
        if body := "\n\n".join(filter(None, _lines(message, calls))):
            sections.append(f"[{message.role.title()}]\n{body}")
    return "\n\n".join(sections)


def tool_list(tools: Sequence[Tool]) -> str:
    return "\n".join(
        f"{tool.name}({tool.parameters or ''}){f': {tool.description}' if tool.description else ''}"
        for tool in tools
    )


class _Calls:
    """Numbers the calls, and matches each result to its own."""

    def __init__(self) -> None:
        self._count = 0
        self._open: list[tuple[int, str | None, str]] = []

    def add(self, call_id: str | None, name: str) -> int:
        self._count += 1
        self._open.append((self._count, call_id, name))
        return self._count

    def answered_by(self, result: ToolResult) -> str:
        """Go by the id, else by the name, else take the only call that is open."""
        matches = (
            [call for call in self._open if result.id and call[1] == result.id]
            or [call for call in self._open if call[2] == result.name]
            or (self._open if len(self._open) == 1 else [])
        )
        if not matches:
            return result.name or "a tool call"
        number, _, name = matches[0]
        self._open.remove(matches[0])
        return f"call {number}, {name}"


def _lines(message: Message, calls: _Calls) -> Iterator[str | None]:
    for part in message.parts:
        if call := part.tool_call:
            yield f"Tool call {calls.add(call.id, call.name)}: {call.name}({call.arguments})"
        elif result := part.tool_result:
            title = "Error from" if result.error else "Result of"
            yield f"{title} {calls.answered_by(result)}:\n{result.text}"
        elif attachment := part.attachment:
            yield attachment.note
        else:
            yield part.text
