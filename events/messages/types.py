"""A message is a role and typed parts. None of them has a place for an author or for thinking."""

from typing import Literal, Self

from peerjury.events.attachments.types import BY_HASH as BY_HASH
from peerjury.events.attachments.types import Attachment as Attachment
from peerjury.events.base import Fact

Speaker = Literal["system", "user", "assistant", "tool"]


class Tool(Fact):
    """A function that a model may call."""

    name: str
    description: str | None = None
    parameters: str | None = None
    """The JSON Schema of its arguments, as JSON."""


class ToolCall(Fact):
    name: str
    arguments: str = "{}"
    """Compact JSON, or the model's own text where that is not valid JSON."""
    id: str | None = None


class ToolResult(Fact):
    text: str = ""
    id: str | None = None
    """That of the call."""
    name: str | None = None
    error: bool = False


class Part(Fact):
    """Exactly one field is set. A union would not fit in an Arrow column."""

    text: str | None = None
    attachment: Attachment | None = None
    tool_call: ToolCall | None = None
    tool_result: ToolResult | None = None


class Message(Fact):
    """A message of the role `tool` starts with its one result."""

    role: Speaker
    parts: tuple[Part, ...] = ()

    @classmethod
    def of(cls, role: Speaker, text: str) -> Self:
        return cls(role=role, parts=(Part(text=text),))

    @property
    def text(self) -> str:
        """Its words, without any other part."""
        return "\n\n".join(part.text for part in self.parts if part.text is not None)

    @property
    def is_text(self) -> bool:
        return all(part.text is not None for part in self.parts)

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [part.tool_call for part in self.parts if part.tool_call]

    @property
    def attachments(self) -> list[Attachment]:
        return [part.attachment for part in self.parts if part.attachment]
