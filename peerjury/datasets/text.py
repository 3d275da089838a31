"""Bytes into text, for every file that a user gives."""

from pathlib import Path

from peerjury.events.errors import BadInput

MAX_TEXT_BYTES = 16 * 2**20

CERTAIN = ("utf-8", "utf-8-sig", "utf-16", "utf-32")
"""The bytes prove these, by their form or by a byte-order mark. Any other encoding is a guess."""
_UNICODE = (*CERTAIN, "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "ascii")


def encoding_of(content: bytes, legacy: tuple[str, ...] = ()) -> str:
    """Name the encoding of a whole file: a form of Unicode, or one of the `legacy` ones."""
    import chardet

    found = chardet.detect(
        content,
        max_bytes=len(content) + 1,
        include_encodings=(*_UNICODE, *legacy),
        no_match_encoding="utf-8",
        compat_names=False,
    )["encoding"]
    return "utf-8" if found is None or found == "ascii" else found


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
        return raw.decode(encoding_of(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None
