"""A message is a role and typed parts. None of them has a place for an author or for thinking."""

import math
from typing import Literal, Self

from peerjury.events.base import Fact

Speaker = Literal["system", "user", "assistant", "tool"]

PDF = "application/pdf"
BY_HASH = "sha256:"
"""Starts a source that names an attachment by its hash."""

# Providers count differently. These follow Anthropic's figures, and Gemini's for a small image.
_PATCH_PIXELS, _LEAST_IMAGE_TOKENS, _MOST_IMAGE_TOKENS, _PAGE_TOKENS = 28, 1120, 4784, 3000


class Attachment(Fact):
    """An image or a document. Its bytes are stored beside the log, under their hash."""

    media_type: str
    sha256: str | None = None
    """None where the source only referred to it, so that nobody can be shown it."""
    size: int | None = None
    """In bytes."""
    width: int | None = None
    height: int | None = None
    pages: int | None = None

    @property
    def note(self) -> str:
        """What stands for it in a transcript, and labels it on a ballot."""
        if self.sha256:
            return f"(Attachment {self.sha256[:8]}: {self.media_type})"
        return f"(Attachment: {self.media_type}, not shown)"

    @property
    def tokens(self) -> int:
        """An estimate of what it adds to a prompt."""
        if not self.sha256 or self.pages:
            return (self.pages or 0) * _PAGE_TOKENS
        sides = (math.ceil((side or 0) / _PATCH_PIXELS) for side in (self.width, self.height))
        return min(max(math.prod(sides), _LEAST_IMAGE_TOKENS), _MOST_IMAGE_TOKENS)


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
