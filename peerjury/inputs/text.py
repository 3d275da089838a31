"""Bytes into text, for every file that a user gives."""

import re
from pathlib import Path

from peerjury.events.errors import BadInput

MAX_TEXT_BYTES = 16 * 2**20

CERTAIN = ("utf-8", "utf-8-sig", "utf-16", "utf-32")
"""The bytes prove these, by their form or by a byte-order mark. Any other encoding is a guess."""
UNICODE = (*CERTAIN, "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_RIVALS = ("ascii", "cp1252", "cp1251", "gb18030", "cp932", "cp949")
"""Offered so that other scripts have something to fit better than cp1252."""
_BEFORE, _AFTER = 48, 64


def encoding_of(sample: bytes, among: tuple[str, ...]) -> str:
    """Name the encoding if it is `among` these. Otherwise decoding as UTF-8 will say where not."""
    import chardet

    # chardet weighs all it is shown alike, so pages of English would drown the bytes that tell.
    beyond = re.search(rb"[\x80-\xff]", sample)
    at = beyond.start() if beyond else 0
    start = max(at - _BEFORE, 0) // 4 * 4  # Whole UTF-32 letters.
    found = chardet.detect(
        sample[start:] if len(sample) >= 16 else sample * 8,  # It needs 16 bytes to see UTF-32.
        max_bytes=min(at, _BEFORE) // 4 * 4 + _AFTER,
        include_encodings=(*UNICODE, *_RIVALS),
        compat_names=False,
        no_match_encoding="utf-8",
    )["encoding"]
    return found if found in among else "utf-8"


def read_text(path: Path) -> str:
    """Read a plan, a rubric or a template. These go to the models, so nothing is guessed."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the file's name.") from None
    if len(raw) > MAX_TEXT_BYTES:
        raise BadInput(
            f"{path} is over {MAX_TEXT_BYTES >> 20} MiB. Keep tables in files of their own."
        )
    try:
        return raw.decode(encoding_of(raw, CERTAIN))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None
