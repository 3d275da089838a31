"""The files that a function used, each with its hash, which tell whether it is still the same.

A function's process imports this module, so it needs only the standard library.
"""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from peerjury.events.secret_patterns import URL_PASSWORD, is_secret_name

Files = dict[str, str]
"""By path from `files_folder`, a file's fingerprint or `WRITTEN`.

`$NAME` is a variable, and `$* in FILE` stands for all the variables that a file names.
"""

WRITTEN = "written"
"""The function wrote it, as it would a cache or a log, so its changes are no edit."""
ABSENT = "absent"
_EDITED = "edited"
_OF_THE_MACHINE = {"HOME", "HOSTNAME", "PATH", "PWD", "PYTHONPATH", "TEMP", "TMP", "TMPDIR", "USER"}
_OF_THE_TERMINAL = {"CI", "COLUMNS", "DISPLAY", "EDITOR", "LANG", "LINES", "SHELL", "TERM", "_"}
"""These are also everyday words, so a file that holds one has not named the variable."""
NAMED_IN = "$* in "
_WORD = re.compile(rb"[a-z0-9]+")
_ASSIGNMENT = re.compile(r"^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(.*?)\s*?$", re.MULTILINE)


def fingerprint(path: Path) -> str:
    """Hash a file's content, the settings in a `.env` file, or the names in a folder."""
    try:
        if is_env_file(path.name) and path.is_file():
            lines = _ASSIGNMENT.findall(path.read_text("utf-8-sig", errors="replace"))
            return _short_hash(ascii(sorted(variable_fingerprints(dict(lines)).items())))
        if path.is_dir():
            names = sorted(each.name for each in path.iterdir() if not is_hidden(each.name))
            return hashlib.sha256(ascii(names).encode()).hexdigest()[:24]
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:24]
    except OSError:
        pass
    return ABSENT


def is_setting(variable: str) -> bool:
    """A new key, or another machine, is no new function."""
    return not is_secret_name(variable) and variable not in _OF_THE_MACHINE


def variable_fingerprints(environ: Mapping[str, str] = os.environ) -> Files:
    return {
        f"${name}": _short_hash(name + URL_PASSWORD.sub(r"\g<host>", value))
        for name, value in environ.items()
        if is_setting(name)
    }


def named_variables(source: Path, variables: Files) -> str:
    """Hash the variables whose words are all in a file, as APP_STYLE is in `"APP_"` and `style`.

    No reading from a copy of the environment can be seen. To count every variable instead would
    keep a run from resuming in another terminal.
    """
    try:
        words = set(_WORD.findall(source.read_bytes().lower()))
    except OSError:
        return ABSENT
    named = (
        found
        for name, found in variables.items()
        if name[1:] not in _OF_THE_TERMINAL
        and words.issuperset(_WORD.findall(os.fsencode(name).lower()))
    )
    return _short_hash(" ".join(sorted(named)))


def _short_hash(text: str) -> str:
    """It is too short to give a long value away."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]


def is_env_file(name: str) -> bool:
    return name.endswith(".env") or name.startswith(".env.")


def is_hidden(name: str) -> bool:
    """Keys and caches are kept under such names, and a new key is no new function."""
    return name.startswith(".") or name.endswith(".env") or name == "__pycache__"


def entry_file(target: str, folder: Path, root: str | None) -> Path | None:
    """Return the file of `app.py:answer`, or None for a module. A copy under `root` goes first."""
    where = target.rpartition(":")[0]
    if not where.endswith(".py"):
        return None
    file, base = (folder / where).resolve(), (folder / (root or "")).resolve()
    inside = (base / where).resolve()
    return (
        inside if inside.is_file() and not (file.is_relative_to(base) and file.exists()) else file
    )


def files_folder(target: str, folder: Path, root: str | None) -> Path:
    """Return where the paths of a function's files start, so that a project can be moved."""
    file = entry_file(target, folder, root)
    return file.parent if file else (folder / (root or "")).resolve()


def add_files(known: Files, more: Mapping[str, str]) -> None:
    """Merge what one call used. A file that two calls saw differently matches nothing again."""
    for path, found in more.items():
        seen = {known.get(path, found), found}
        known[path] = WRITTEN if WRITTEN in seen else found if len(seen) == 1 else _EDITED


def changed_files(files: Mapping[str, str], folder: Path) -> list[str]:
    variables = variable_fingerprints()

    def now(path: str) -> str:
        if path.startswith(NAMED_IN):
            return named_variables(folder / path.removeprefix(NAMED_IN), variables)
        return variables.get(path) or fingerprint(folder / path)

    return [path for path, was in sorted(files.items()) if was != WRITTEN and was != now(path)]
