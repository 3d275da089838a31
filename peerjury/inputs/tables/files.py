"""Opening a user's file: gzip, text encodings, and the limits on size."""

import gzip
import hashlib
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, TypeVar, cast

from peerjury.events.errors import BadInput
from peerjury.inputs.tables.workbooks import Workbook, read_workbook

MAX_FILE_BYTES = 4 * 2**30
MAX_LINE_BYTES = 128 * 2**20

_BLOCK_BYTES = 2**20
_ARCHIVES = (b"\xd0\xcf\x11\xe0", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh91AY")
# Runs of high bytes are another script, and a UTF-8 pair means a damaged UTF-8 file.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{3}|[\xc2-\xdf][\x80-\xbf]|[\x81\x8d\x8f\x90\x9d]")
_Result = TypeVar("_Result")

WarningHandler = Callable[[str, str], None]
"""Hears of a problem with its remedy, and of what is done about it if reading goes on."""


def refuse(problem: str, handling: str) -> None:
    """The `WarningHandler` of a caller that has nowhere to show a warning."""
    raise BadInput(problem)


@dataclass(frozen=True)
class Source:
    """A file that is within the limits. Its hash is of the content, after decompression."""

    path: Path
    sha256: str
    start: bytes
    encoding: str
    workbook: Workbook | None = None

    def text(self, errors: str = "strict") -> IO[str]:
        if self.workbook:
            return io.StringIO(self.workbook.text, newline="")
        return io.TextIOWrapper(binary(self.path), self.encoding, errors, newline="")

    def decoded(self, read: "Callable[[Source], _Result]", warn: WarningHandler) -> _Result:
        """Call `read`, again as Windows-1252 if the file is not UTF-8 and looks like that."""
        try:
            return read(self)
        except UnicodeError:
            problem = self._undecodable()
        if self.encoding != "utf-8" or any(map(_NOT_WESTERN.search, _blocks(self.path))):
            raise BadInput(problem)
        warn(problem, "It was read as Windows-1252; check its accented letters.")
        return read(replace(self, encoding="cp1252"))

    def _undecodable(self) -> str:
        place = ""
        with self.text("replace") as file:
            for number, line in enumerate(file, 1):
                if (at := line.find("\ufffd")) >= 0:
                    place = f" line {number}, at {line[max(at - 20, 0) : at + 20].strip()!r},"
                    break
        return (
            f"{self.path}{place} is not {self.encoding.upper().removesuffix('-SIG')} text. Save "
            "it as UTF-8, or name its encoding with `import --encoding`, such as cp1251 or gbk."
        )


def open_source(path: Path, encoding: str | None = None) -> Source:
    """Read a file through once, so that a broken or enormous one is refused before it is parsed."""
    if not path.is_file():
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
        if unbroken > MAX_LINE_BYTES and not start.startswith(b"PAR1"):
            raise BadInput(
                f"{path} has a line over {MAX_LINE_BYTES >> 20} MiB long. Write one row a line."
            )
    if not start.strip():
        raise BadInput(f"{path} is empty. It needs a header and at least one row.")
    if start.startswith(b"PK\x03\x04"):
        with binary(path) as file:
            return Source(path, content.hexdigest(), start, "utf-8", read_workbook(path, file))
    if start.startswith(_ARCHIVES):
        raise BadInput(
            f"{path} is an archive, or a workbook that is .xls or has a password. Unpack it, or "
            "save the sheet as .xlsx with no password, or as CSV (UTF-8)."
        )
    # A byte-order mark, or the zeros of UTF-16, outrank a name given for all of the files.
    marked = json.detect_encoding(start)
    return Source(
        path, content.hexdigest(), start, marked if marked != "utf-8" else encoding or marked
    )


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
