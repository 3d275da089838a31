"""What the log says of an image or a PDF."""

import math

from peerjury.events.base import Fact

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
