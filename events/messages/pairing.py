"""Ties each tool result to its call, as providers require of a history."""

from collections.abc import Sequence

from peerjury.events.messages.types import Message, Part, ToolCall


def with_paired_calls(messages: Sequence[Message]) -> list[Message] | None:
    """Give every call a new id, and its result that id and name. None if either lacks the other.

    Ids in files are often absent or repeated. Nine letters and digits suit every provider.
    """
    paired, count = [], 0
    waiting: list[tuple[ToolCall, str]] = []
    for message in messages:
        if waiting and message.role != "tool":
            return None
        parts = []
        for part in message.parts:
            if call := part.tool_call:
                count += 1
                waiting.append((call, key := f"call{count:05d}"))
                parts.append(Part(tool_call=call.model_copy(update={"id": key})))
            elif result := part.tool_result:
                if not waiting:
                    return None
                by_id = [each for each in waiting if result.id and each[0].id == result.id]
                by_name = [each for each in waiting if each[0].name == result.name]
                waiting.remove(match := (by_id or by_name or waiting)[0])
                tied = result.model_copy(update={"id": match[1], "name": match[0].name})
                parts.append(Part(tool_result=tied))
            else:
                parts.append(part)
        paired.append(Message(role=message.role, parts=tuple(parts)))
    return None if waiting else paired
