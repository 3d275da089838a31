"""Opening a user's file: gzip, text encodings, and the limits on size."""

import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, cast

from peerjury.datasets.tables.memory import MemoryTable
from peerjury.datasets.tables.workbooks import Workbook, read_workbook
from peerjury.datasets.text import CERTAIN, encoding_of
from peerjury.events.base import Notice
from peerjury.events.errors import BadInput
from peerjury.events.outputs import check_local
from peerjury.events.plan.named_columns import NamedColumns
from peerjury.events.plan.table import UNMAPPED, ColumnMap

MAX_FILE_BYTES = 4 * 2**30
MAX_LINE_BYTES = 128 * 2**20
MAX_PART_BYTES = 512 * 2**20
PARQUET = b"PAR1"

_ZIP = b"PK\x03\x04"
_BLOCK_BYTES = 2**20
_ARCHIVES = (b"\xd0\xcf\x11\xe0", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh91AY")
"""How .xls, xz, Zstandard and bzip2 files start."""
_BEYOND_ASCII = r"[^\x00-\x7f]"
_SAVE_AS_UTF_8 = (
    "Save it as UTF-8, or name its encoding with `import --encoding`, such as cp1251 or gbk."
)

WarningHandler = Callable[[str, str], None]
"""Hears of a problem with its remedy, and of what is done about it if reading goes on."""


def refuse(problem: str, handling: str) -> None:
    """The `WarningHandler` of a caller that has nowhere to show a warning."""
    raise BadInput(problem)


def telling(notice: Notice) -> WarningHandler:
    return lambda problem, handling: notice(f"{problem} {handling}")


@dataclass(frozen=True)
class Source:
    """A file that is within the limits. Its hash is of the content, after decompression."""

    path: Path
    sha256: str
    start: bytes
    encoding: str = "utf-8"
    mapping: ColumnMap = UNMAPPED
    named: NamedColumns | None = None
    """What the plan needs of the file. An import has no plan."""
    parts: tuple["Source", ...] = ()
    """For a folder that is read as one table, its files."""

    @property
    def is_archive(self) -> bool:
        return self.start.startswith(_ZIP)

    @property
    def memory(self) -> MemoryTable | None:
        return self.path if isinstance(self.path, MemoryTable) else None

    @property
    def is_arrow(self) -> bool:
        return self.memory.rows is None if self.memory else self.start.startswith(PARQUET)

    @cached_property
    def workbook(self) -> Workbook | None:
        """Read when first asked for, since another tool's file may be a zip archive too."""
        if not self.is_archive:
            return None
        with binary(self.path) as file:
            return read_workbook(self.path, file)

    @property
    def unit(self) -> str:
        return "row" if self.memory or self.start.startswith((_ZIP, PARQUET)) else "line"

    def place(self, line: int) -> str:
        return f"{self.path} {self.unit} {line}"

    @contextmanager
    def text(self, errors: str = "strict") -> Iterator[IO[str]]:
        try:
            with io.TextIOWrapper(binary(self.path), self.encoding, errors, newline="") as file:
                yield file
        except UnicodeError:
            place = "" if errors == "replace" else self.first("\ufffd")
            raise BadInput(
                f"{self.path}{place} is not {self.encoding.upper().removesuffix('-SIG')} text. "
                + _SAVE_AS_UTF_8
            ) from None

    def first(self, pattern: str) -> str:
        """Quote the first place where a pattern is found, for a message."""
        with self.text("replace") as file:
            for number, line in enumerate(file, 1):
                if found := re.search(pattern, line):
                    near = line[max(found.start() - 20, 0) : found.start() + 20]
                    return f" line {number}, at {near.strip()!r},"
        return ""


def open_source(
    path: Path,
    warn: WarningHandler,
    encoding: str | None = None,
    legacy: tuple[str, ...] = (),
) -> Source:
    """Open a file in the `encoding` that is named, or else in Unicode or a `legacy` one."""
    if isinstance(path, MemoryTable):
        return Source(path, path.sha256, b"")
    source = _measured(path)
    if path.suffix.lower() == ".xlsx" and source.workbook and (unread := source.workbook.unread):
        warn(
            f"{path} has sheets of a single column: {', '.join(map(repr, unread[:20]))}. If one "
            "is the table, hide the other sheets.",
            "They were taken for notes, and not read.",
        )
    if source.start.startswith((_ZIP, PARQUET)):
        return source
    with binary(path) as file:
        found = encoding_of(file.read(), () if encoding else legacy)
    # A byte-order mark, or the zeros of UTF-16, outrank a name given for all of the files.
    source = replace(source, encoding=encoding if encoding and found == "utf-8" else found)
    if source.encoding in (*CERTAIN, encoding):
        return source
    # ASCII with a control character may be named as a legacy encoding, which reads it the same.
    if (place := source.first(_BEYOND_ASCII)) or found not in legacy:
        warn(
            f"{path}{place} is not UTF-8 text. {_SAVE_AS_UTF_8}",
            f"It was read as {found}, which is a guess; check its accented letters.",
        )
    return source


def _measured(path: Path) -> Source:
    """Read a file through once, so that a broken or enormous one is refused before parsing."""
    if not path.is_file():
        check_local(path)
        what = "is not an ordinary file" if path.exists() else "does not exist"
        raise BadInput(f"{path} {what}. Give the name of a saved table.")
    content, start, size, unbroken = hashlib.sha256(), b"", 0, 0
    for block in _blocks(path):
        start = start or block[:4096]
        content.update(block)
        size += len(block)
        last = max(block.rfind(b"\n"), block.rfind(b"\r"))
        unbroken = unbroken + len(block) if last < 0 else len(block) - last - 1
        if size > MAX_FILE_BYTES:
            raise too_large(path)
        if unbroken > MAX_LINE_BYTES and not start.startswith((_ZIP, PARQUET)):
            raise BadInput(
                f"{path} has a line over {MAX_LINE_BYTES >> 20} MiB long. Write one row a line."
            )
    if not start.strip():
        raise BadInput(f"{path} is empty. It needs a header and at least one row.")
    if start.startswith(_ARCHIVES):
        raise BadInput(
            f"{path} is an archive, or a workbook that is .xls or has a password. Unpack it, or "
            "save the sheet as .xlsx with no password, or as CSV (UTF-8)."
        )
    return Source(path, content.hexdigest(), start)


def too_large(path: Path) -> BadInput:
    return BadInput(
        f"{path} holds over {MAX_FILE_BYTES >> 30} GiB once decompressed. Split it, and import "
        "the parts one after another."
    )


def binary(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if zipped else path.open("rb")


def _blocks(path: Path) -> Iterator[bytes]:
    try:
        with binary(path) as file:
            while block := file.read(_BLOCK_BYTES):
                yield block
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise BadInput(f"{path} is a cut or damaged gzip file. Copy it again.") from None
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
