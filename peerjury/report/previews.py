"""Attachments as a page holds them: inside it, as data URLs that a browser never runs."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass

from peerjury.events.attachments.formats import IMAGE_TYPES, MAX_BYTES
from peerjury.events.attachments.types import PDF, Attachment
from peerjury.events.errors import PeerjuryError
from peerjury.events.store import EventStore

MAX_BYTES_IN_A_LIST = 2_000_000
"""The bytes of attachments in one list of cases."""
MAX_BYTES_IN_A_FILE = 5_000_000
MAX_BYTES_WHEN_SERVED = 4 * MAX_BYTES
_NO_ROOM = "is left out to keep this page small. `peerjury serve` shows it, if you open its link."


@dataclass(frozen=True)
class Preview:
    note: str
    url: str | None = None
    file: str | None = None
    """For a PDF, which is only offered for download, the name to save it under."""
    problem: str | None = None


@dataclass
class Room:
    """The bytes that are left for attachments, on a page that several runs may share."""

    left: float


class Previews:
    """Loads attachments for one page, until they have filled its room."""

    def __init__(self, store: EventStore | None, room: float | Room) -> None:
        self._store, self._room = store, room if isinstance(room, Room) else Room(room)

    def __call__(self, attachments: Iterable[Attachment]) -> list[Preview]:
        return [self._preview(each) for each in dict.fromkeys(attachments) if each.sha256]

    def _preview(self, attachment: Attachment) -> Preview:
        note, media_type = attachment.note, attachment.media_type
        # The log may be a stranger's, and an SVG or an HTML file could hold a script.
        if self._store is None or media_type not in (*IMAGE_TYPES, PDF):
            return Preview(note, problem="cannot be shown.")
        if (attachment.size or 0) > self._room.left:
            return Preview(note, problem=_NO_ROOM)
        try:
            data = self._store.attachment(str(attachment.sha256))
        except PeerjuryError:
            return Preview(note, problem="is missing or damaged. `peerjury verify` says which.")
        self._room.left -= len(data)
        url = f"data:{media_type};base64,{base64.b64encode(data).decode()}"
        return Preview(note, url, f"{attachment.sha256!s:.8}.pdf" if media_type == PDF else None)
