"""Where a command may write. Every path that a user gives for output passes `check_output`."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from peerjury.events.errors import BadInput
from peerjury.events.layout import ATTACHMENTS_FOLDER, HEAD_FILE, LOG_FILE

CHECKSUMS = "SHA256SUMS"
"""The list of a package's files."""

_BESIDE_A_LOG = re.compile(rf"{ATTACHMENTS_FOLDER}|cache|pending|\.progress\.json|.*\.lock")
_OF_A_WATCH = ("watch.json", "alerts.log")
_INPUT_SUFFIXES = {
    *(".yaml", ".yml", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".xlsx", ".parquet"),
    *(".eval", ".gz", ".zip", ".py", ".env"),
}
_LITELLM = b"model_list:"
_START_OF_LOG_OR_HEAD = re.compile(rb'\{"seq":\d+,"(at|hash)":')


def check_local(path: Path) -> None:
    """Refuse a URL, which would be taken for a folder with a name such as `s3:`."""
    if url := re.match(r"([A-Za-z][\w+.-]+):(/|$)", path.as_posix()):
        raise BadInput(
            f"{url[1]}:// is a URL. A run may be at s3://BUCKET/PATH, given as text, and other "
            "files take only local paths. Give a local path, and copy the result there afterwards."
        )


def check_output(path: Path, option: str = "--out") -> None:
    """Refuse a URL, and a file or folder that belongs to any run, under whatever name."""
    check_local(path)
    names = (path.absolute(), Path(os.path.realpath(path)))
    with suppress(OSError):  # Writing to such a path fails too, with the cause.
        if any(map(_belongs_to_a_run, names)) or _holds_a_log(path):
            raise BadInput(f"{path} would replace a run's own files. Choose another {option}.")


def write_output(path: Path, content: bytes | list[bytes], option: str = "--out") -> None:
    pieces = [content] if isinstance(content, bytes) else content
    check_output(path, option)
    try:
        if path.is_file() and _may_be_an_input(path, pieces):
            raise BadInput(
                f"{path} exists and is no earlier output of this kind, so it was left alone. "
                f"Choose another {option}, or delete the file."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.writelines(pieces)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}. Choose another {option}.") from None


def replace_file(path: Path, data: bytes | memoryview, *, sync: bool = False) -> None:
    """Write one of our own files so that a reader meets the old one or the new one, whole.

    With `sync`, that also holds after a power cut.
    """
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        with draft.open("wb") as file:
            file.write(data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _may_be_an_input(path: Path, pieces: list[bytes]) -> bool:
    """Tell a plan, a table or a function from what the same command wrote before."""
    suffix = path.suffix.lower() or path.name
    if suffix not in _INPUT_SUFFIXES or not (old := path.read_bytes()):
        return False
    content = b"".join(pieces)
    with suppress(ValueError, AttributeError, RecursionError):
        keys = json.loads(content).keys()
        return 2 * len(keys & json.loads(old).keys()) <= len(keys)
    if _LITELLM in content:
        return _LITELLM not in old
    # A report has paragraphs and tables, and a list of questions has one to a line.
    return suffix != ".txt" or not (b"\n\n" in old and re.search(b"  |\\|", old))


def _belongs_to_a_run(path: Path) -> bool:
    # In lower case, since macOS and Windows ignore the case of a name.
    if path.name.lower() in (LOG_FILE, HEAD_FILE):
        return True
    if path.name.lower() in _OF_A_WATCH and (path.parent / _OF_A_WATCH[0]).exists():
        return True
    for inner in (path, *path.parents):
        if (inner.parent / LOG_FILE).is_file():
            in_package = (inner.parent / CHECKSUMS).is_file() and path.is_file()
            if in_package or _BESIDE_A_LOG.fullmatch(inner.name.lower()):
                return True
    return False


def _holds_a_log(path: Path) -> bool:
    """Go by the content too, for a hard link, a backup, or the file that a run's log links to."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_START_OF_LOG_OR_HEAD.match(file.read(64)))
