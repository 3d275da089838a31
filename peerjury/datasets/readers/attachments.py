"""A table's images and PDFs: those in its columns, and those inside its messages."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from peerjury.datasets.tables.cells import ATTACHMENT_COLUMNS
from peerjury.datasets.tables.lists import listed_in
from peerjury.datasets.tables.rows import InputTable
from peerjury.events.attachments.formats import Unusable
from peerjury.events.attachments.staging import stage_file, stage_inline
from peerjury.events.base import Notice, ignore_notice, storable
from peerjury.events.layout import ATTACHMENTS_FOLDER
from peerjury.events.messages.parts import first, parsed
from peerjury.events.messages.types import BY_HASH, Attachment

_URL = re.compile(r"[a-z][a-z0-9+.-]+://|data:", re.I)
_LONGEST_PATH = 1000


class Attacher:
    """Finds the bytes that a table's cells refer to, without leaving the folders that it may read.

    A strict one refuses what cannot be had. Any other marks it as missing, and notes why.
    """

    def __init__(self, table: InputTable, *, strict: bool) -> None:
        self._table, self._strict = table, strict
        self._folder = Path(table.path.parent).resolve()
        further = table.named.attachment_folders if table.named else ()
        self._allowed = [self._folder, *(each.resolve() for each in further)]
        self._files: dict[Path, Attachment] = {}
        self._problems: list[str] = []

    def attach(self, row: int, media_type: str, source: str) -> Attachment:
        """With its row given, this is an `Attach`."""
        try:
            if not (source := source.strip()):
                raise Unusable("has neither bytes nor a path. Give one of them.")
            return stage_inline(source) or self._file(source)
        except Unusable as problem:
            message = f"the attachment {storable(source[:80])!r} {problem}"
            if self._strict:
                raise self._table.fault(row, message) from None
            self._problems.append(f"{self._table.place(row)}: {message}")
        return Attachment(media_type=media_type)

    def report(self, notice: Notice = ignore_notice) -> None:
        if self._problems:
            count = len(self._problems)
            notice(f"{self._problems[0]} No judge can be shown such media ({count:,} in all).")

    def _file(self, source: str) -> Attachment:
        if _URL.match(source):
            raise Unusable(
                "is a URL, and none is fetched. Save the file beside the table and give its path, "
                "or give a base64 data URL."
            )
        # An export keeps its attachments beside it. Windows writes paths with backslashes.
        name = re.sub(f"^{BY_HASH}", f"{ATTACHMENTS_FOLDER}/", source).replace("\\", "/")
        try:
            path = (self._folder / name).resolve()
            if not any(map(path.is_relative_to, self._allowed)):
                raise Unusable(
                    "is outside the table's folder. Move it there, or list its folder under the "
                    "plan's attachment_folders."
                )
            if path.is_file():
                return self._files.get(path) or self._files.setdefault(path, stage_file(path))
        except Unusable:
            raise
        except (OSError, ValueError, RuntimeError) as error:
            cause = getattr(error, "strerror", None) or "it is no valid path"
            raise Unusable(f"cannot be read: {cause}. Correct its path or its rights.") from None
        raise Unusable("is not a file. Paths start from the table's folder.")


def with_attachments(table: InputTable, attacher: Attacher) -> InputTable:
    """Make one column `attachments`, as the log stores it, of every column that names some."""
    columns = [name for name in ATTACHMENT_COLUMNS if name in table]
    if not columns or (table.named and table.named.old_run):
        return table
    stored = []
    for row in range(len(table)):
        found = [
            (name, attacher.attach(row, *each))
            for name in columns
            for each in _sources(table.column(name)[row].as_py())
        ]
        dumped = [each.model_dump(exclude_defaults=True) for each in _without_copies(found)]
        stored.append(json.dumps(dumped) if dumped else None)
    dropped = [name for name in columns if not _is_also_sent(table, name)]
    return table.with_columns({"attachments": stored}, without=dropped)


def _without_copies(found: list[tuple[str, Attachment]]) -> Iterator[Attachment]:
    """Drop a file that another column has listed. A list, or numbered columns, may repeat one."""
    listed_by: dict[str | None, str] = {}
    for column, each in found:
        series = "numbered" if column[-1].isdigit() else column
        if listed_by.setdefault(each.sha256, series) == series or not each.sha256:
            yield each


def _is_also_sent(table: InputTable, column: str) -> bool:
    """A function or a template that is given a column of paths keeps it."""
    if not (table.named and (table.named.every or column in table.named.shown)):
        return False
    cells = filter(None, table.texts(column))
    return all(len(cell) < _LONGEST_PATH and BY_HASH not in cell for cell in cells)


def _sources(cell: str | None) -> Iterator[tuple[str, str]]:
    """Yield the media type, as far as it is known, and the source of each item in a cell."""
    if not (cell := (cell or "").strip()):
        return
    items = listed_in(cell) if cell.startswith("[") else None
    for item in [parsed(cell) if cell.startswith("{") else cell] if items is None else items:
        if not isinstance(item, Mapping):
            yield from [("application/*", str(item))] if item else ()
        elif "media_type" in item and not first(item, "path", "url"):  # As an export writes it.
            yield str(item["media_type"]), BY_HASH + str(sha) if (sha := item.get("sha256")) else ""
        elif any(item.values()):
            yield "application/*", str(first(item, "bytes", "path", "url", "src") or item)
