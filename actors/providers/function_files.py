"""Inside a function's process: keep it to its own code and files, and note which it uses."""

import json
import os
import re
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType
from typing import Any
from urllib.parse import unquote, urlsplit

from peerjury.events.fingerprints import (
    ABSENT,
    NAMED_IN,
    WRITTEN,
    Files,
    fingerprint,
    is_env_file,
    is_hidden,
    is_setting,
    named_variables,
)
from peerjury.events.secret_patterns import is_secret_name

_STANDARD_LIBRARY = Path(os.__file__).resolve().parent
_NO_FILES = ("/proc/", "/sys/", "/dev/")
_SYSTEM = ("/etc/", "/usr/", "/lib", "/run/", "/System/", "/Library/", "/private/etc/")
_HOLDS_KEYS = re.compile(r"\.(pem|crt|key|p12)$|^\.?(netrc|pgpass|id_rsa|id_ed25519)$")
_CHOOSES_A_MODEL = ("_BASE_URL", "_API_BASE", "_ENDPOINT", "_MODEL")
"""Of the many variables that libraries read, only these are taken to bear on an answer."""
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".R", ".jl", ".pl")
_OPENS_FOR_ITS_CALLER = ("peerjury", "pathlib", "configparser", "codecs", "gzip", "dotenv", "glob")
_WRITING = os.O_WRONLY | os.O_RDWR


@dataclass(frozen=True)
class Place:
    """Where a function runs. Every path is absolute."""

    file: str | None
    root: str | None
    is_whole: bool
    """The root is its working folder, and it imports nothing from the plan's folder."""
    copies: list[str]
    """The folders that may hold its own copy of the project."""
    others: list[str]
    """The plan's folder, the command's, and other functions' roots."""
    paths: list[str]
    """Where the command imports from."""
    files_folder: str
    is_tracked: bool
    variables: Files
    """The command's own, which a resume compares. Ray changes some in its workers."""

    def own_copy(self, path: Path) -> Path | None:
        """Return the function's copy of a file or folder that belongs to another checkout."""
        if _is_library(path):
            return None
        twins = (
            Path(copy, path.relative_to(other))
            for copy in self.copies
            for other in self.others
            if path.is_relative_to(other) and not path.is_relative_to(copy)
        )
        return next(filter(os.path.exists, twins), None)

    def enter(self, module: str) -> None:
        """Set the import path and the working folder."""
        paths = [self.paths[0], *sys.path, *self.paths]
        if self.root:
            own = [*dict.fromkeys(map(str, self._own_paths(Path(self.root), paths)))]
            if self.is_whole:
                os.chdir(self.root)
                os.environ["PWD"] = self.root
                paths = [path for path in paths if not self.own_copy(Path(path).resolve())]
                # A module such as base.app is named from the plan's folder.
                if module.split(".")[0] == Path(self.root).name:
                    paths.append(self.paths[0])
            paths = [*own, *paths]
            inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
            os.environ["PYTHONPATH"] = os.pathsep.join([*own, *inherited])  # For its subprocesses.
            sys.meta_path.insert(0, _OwnCopyFinder(self))
        if self.file:
            beside = Path(self.file).parent
            paths.insert(0, str((self.root and self.own_copy(beside)) or beside))
        sys.path[:] = dict.fromkeys(paths)

    def _own_paths(self, root: Path, paths: Sequence[str]) -> Iterator[Path]:
        projects = [self.own_copy(project) for project, _ in _local_installs(paths)]
        for project in filter(None, (root, *projects)):
            yield from filter(os.path.isdir, (project, project / "src"))
        yield from filter(None, (self.own_copy(Path(path).resolve()) for path in paths))


@dataclass(frozen=True)
class _OwnCopyFinder:
    """Redirects an import that an editable install's hook would take to another checkout."""

    place: Place

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        finders = [each for each in sys.meta_path if each is not self and path is None]
        specs = (each.find_spec(name, None) for each in finders if hasattr(each, "find_spec"))
        spec = next(filter(None, specs), None)
        origin = spec.origin if spec and spec.has_location else None
        if spec and origin and (twin := self.place.own_copy(Path(origin).resolve())):
            folder = twin.parents[bool(spec.submodule_search_locations)]
            return PathFinder.find_spec(name, [str(folder)]) or spec
        return spec


class FileWatch:
    """Sees each file that Python opens, imports included, through an audit hook."""

    def __init__(self, place: Place, module: str) -> None:
        self.mix_up: str | None = None
        """Set once the function has read another checkout's file in place of its own."""
        self._place = place
        self._package = module.split(".")[0] if place.file is None else None
        self._tops = {Path(each) for each in (*place.others, *place.copies, place.files_folder)}
        self._installed = {file for _, files in _local_installs(sys.path) for file in files}
        self._seen: dict[Path, str] = {}
        self._unreported: Files = {}
        self._inside = threading.local()
        self._has_copied_environment = False
        self._unsearched: list[Path] = []
        """The source files that have not been searched for the names of variables."""
        self._databases: dict[Path, list[int]] = {}

    def start(self) -> None:
        cached = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            # Cached bytecode hides the file, and misses an edit of equal length within a second.
            if not self._is_code(Path(loader.path).resolve()):
                return cached(loader, name)
            return loader.source_to_code(loader.get_data(loader.path), loader.path)

        SourceFileLoader.get_code = get_code  # type: ignore[assignment,method-assign]
        sys.addaudithook(self._hear)
        if self._place.is_tracked:
            self._watch_variables()

    def _watch_variables(self) -> None:
        kind: Any = type(os.environ)
        get, names = kind.__getitem__, kind.__iter__
        listed: dict[str, str] = {}

        def get_noted(environ: Any, name: Any) -> Any:
            # A copy, as for a subprocess, reads every variable by the very names that it listed.
            if isinstance(name, str) and listed.get(name) is not name:
                self._note_variable(name)
            return get(environ, name)

        def names_noted(environ: Any) -> Iterator[str]:
            self._has_copied_environment = True
            return (listed.setdefault(each, each) for each in names(environ))

        kind.__getitem__, kind.__iter__ = get_noted, names_noted

    def _note_variable(self, name: str) -> None:
        reader = sys._getframe(2)
        while reader.f_back and reader.f_globals.get("__name__") in ("os", "collections.abc"):
            reader = reader.f_back
        file = reader.f_code.co_filename
        is_own = file[0] != "<" and self._is_code(Path(file))
        if (is_own or name.endswith(_CHOOSES_A_MODEL)) and is_setting(name):
            self._unreported[f"${name}"] = self._place.variables.get(f"${name}", ABSENT)

    def take(self) -> Files:
        """Return the files that were used since the last time."""
        with self._unwatched():
            while self._has_copied_environment and self._unsearched:
                source = self._unsearched.pop()
                self._report(source, named_variables(source, self._place.variables), NAMED_IN)
            for path, was in [*self._databases.items()]:
                if _write_times(path) != was:
                    self._note(path, writes=True)
        files, self._unreported = self._unreported, {}
        return files

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            paths, writes = arguments[:1], bool(arguments[2] & _WRITING)
        elif event in ("os.rename", "os.remove", "os.mkdir") and arguments[-1] == -1:
            # The last argument is `dir_fd`. Under one, as in `rmtree`, a path is a bare name.
            paths, writes = arguments[: 1 + (event == "os.rename")], True
        elif event in ("os.listdir", "os.scandir") and not _is_importing():
            paths, writes = arguments, False
        elif event == "sqlite3.connect" and ":memory:" not in str(arguments[0]):
            paths, writes = (re.sub(r"^file:|\?.*", "", os.fsdecode(arguments[0])),), False
        elif event == "subprocess.Popen":
            # What it opens cannot be seen, but its script is among its arguments.
            self._has_copied_environment = True
            words = [word for each in arguments[1] for word in os.fsdecode(each).split()]
            named = (Path(os.fsdecode(arguments[2] or ""), word) for word in words)
            paths, writes = tuple(filter(_is_script, named)), False
        else:
            return
        if vars(self._inside):  # Taking a fingerprint opens the file too.
            return
        with self._unwatched():
            for path in paths:
                if isinstance(path, str | bytes | os.PathLike):
                    with suppress(OSError, ValueError):
                        whole = Path(os.fsdecode(path)).absolute()
                        if event == "sqlite3.connect":  # Only a change shows that it writes.
                            self._databases.setdefault(whole, _write_times(whole))
                        self._note(whole, writes=writes)

    @contextmanager
    def _unwatched(self) -> Iterator[None]:
        self._inside.busy = True
        try:
            yield
        finally:
            del self._inside.busy

    def _note(self, path: Path, *, writes: bool) -> None:
        if self._seen.get(path) == WRITTEN or (path in self._seen and not writes):
            return
        self._seen[path] = WRITTEN if writes else ABSENT
        if not self._is_input(real := path.resolve()):
            return
        if writes:
            self._report(path, WRITTEN)
            self._report(path.parent, WRITTEN)
            return
        twin = self._place.own_copy(real) if real.is_file() else None
        if twin and twin.is_file() and fingerprint(twin) != fingerprint(real):
            self.mix_up = self.mix_up or f"It read {real}, though it has its own {twin}."
        # A project's top folder also gains runs and reports.
        if self._place.is_tracked and real not in self._tops:
            self._report(path, fingerprint(path))
            if path.suffix in _SCRIPTS:
                self._unsearched.append(path)

    def _report(self, path: Path, found: str, prefix: str = "") -> None:
        if self._place.is_tracked and os.fsencode(path).decode(errors="ignore") == str(path):
            # A project can move, and leave the data outside it where it is.
            if any(path.resolve().is_relative_to(top) for top in [*self._tops]):
                path = Path(os.path.relpath(path, self._place.files_folder))
            self._unreported[prefix + path.as_posix()] = found

    def _is_code(self, path: Path) -> bool:
        return not _is_library(path) or path in self._installed or self._is_in_package(path)

    def _is_in_package(self, path: Path) -> bool:
        names = (path.stem, *path.parts)
        return self._package in names and any(part.endswith("-packages") for part in path.parts)

    def _is_input(self, path: Path) -> bool:
        """Tell the user's code and data, wherever they lie, from keys and the machine's files."""
        if str(path).startswith(_NO_FILES) or path.suffix == ".pyc" or not self._is_code(path):
            return False
        if is_env_file(path.name) or self._is_under_top(path):
            return True
        if path.suffix == ".py" and not str(path).startswith("/etc/"):
            self._tops.add(path.parent)
            return True
        names = path.stem, path.parent.name
        if _HOLDS_KEYS.search(path.name) or any(map(is_secret_name, names)):
            return False
        # Libraries keep their caches and settings in such places.
        is_machines = str(path).startswith((*_SYSTEM, sys.prefix, sys.base_prefix))
        if is_machines or any(map(is_hidden, path.parts)):
            return self._is_opened_by_its_code()
        return True

    def _is_opened_by_its_code(self) -> bool:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_globals.get("__name__", "").split(".")[0] in _OPENS_FOR_ITS_CALLER:
            frame = frame.f_back
        file = frame.f_code.co_filename if frame else "<"
        return file[0] != "<" and self._is_code(Path(file))

    def _is_under_top(self, path: Path) -> bool:
        return any(
            path.is_relative_to(top) and not any(map(is_hidden, path.relative_to(top).parts))
            for top in [*self._tops]
        )


def _is_script(path: Path) -> bool:
    with suppress(OSError, ValueError):  # An argument may be too long to be a file's name.
        return path.suffix in _SCRIPTS and path.is_file()
    return False


def _write_times(database: Path) -> list[int]:
    files = (database, Path(f"{database}-wal"))
    return [each.stat().st_mtime_ns for each in files if each.is_file() and each.stat().st_size]


def _is_library(path: Path) -> bool:
    in_packages = any(part in ("site-packages", "dist-packages") for part in path.parts)
    return in_packages or path.is_relative_to(_STANDARD_LIBRARY)


def _is_importing() -> bool:
    return str(sys._getframe(2).f_globals.get("__name__")).startswith("importlib")


def _local_installs(paths: Sequence[str]) -> Iterator[tuple[Path, list[Path]]]:
    """Yield each project that was installed from a folder, with the files that this copied."""
    for site in dict.fromkeys(paths):
        for record in Path(site).glob("*.dist-info/direct_url.json"):
            with suppress(OSError, ValueError):
                source = json.loads(record.read_bytes())
                if "dir_info" in source and not record.parent.name.startswith("peerjury-"):
                    lines = record.with_name("RECORD").read_text("utf-8").splitlines()
                    names = [line.split(",")[0] for line in lines if ".dist-info/" not in line]
                    project = Path(unquote(urlsplit(source["url"]).path)).resolve()
                    yield project, [Path(site, name).resolve() for name in names]
