"""Where a function runs, so that a baseline gets its own code and files, not the candidate's."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from peerjury.events.fingerprints import entry_file, files_folder, variable_fingerprints
from peerjury.events.plan.models import ModelSpec


@dataclass(frozen=True)
class _Root:
    folder: Path
    is_whole: bool
    """It is a whole project. Otherwise it is a variant, such as v2/, that may share files."""


def place_of(model: ModelSpec, folder: Path, models: Sequence[ModelSpec]) -> dict[str, object]:
    """Return the fields of `function_files.Place`, for a function among the plan's `models`."""
    homes = [*dict.fromkeys((folder.resolve(), Path.cwd()))]
    functions = [each for each in models if each.provider == model.provider and each != model]
    root = _root(model, homes, functions)
    rivals = [_root(each, homes, [model, *functions]) for each in functions]
    file = entry_file(model.model_id, homes[0], model.root)
    # With no root, a folder above the function may still turn out to hold a copy of the project.
    copies = [root.folder] if root else _folders_above(_source(model, homes[0]), homes)
    return {
        "file": file and str(file),
        "root": root and str(root.folder),
        "is_whole": bool(root and root.is_whole),
        "copies": [*map(str, copies)],
        "others": [str(each) for each in (*homes, *(each.folder for each in rivals if each))],
        "paths": [*map(str, homes), *(str(Path(path).absolute()) for path in sys.path)],
        "files_folder": str(files_folder(model.model_id, homes[0], model.root)),
        "is_tracked": model.version is None,
        "variables": variable_fingerprints(),
    }


def _root(model: ModelSpec, homes: list[Path], functions: Sequence[ModelSpec]) -> _Root | None:
    """Without `root`, find a second checkout by its `.git`, or by a file that both have."""
    if model.root is not None:
        return _Root((homes[0] / model.root).resolve(), is_whole=True)
    file = _source(model, homes[0])
    folders = [*_folders_above(file, homes)]
    files = {_source(each, homes[0]) for each in functions} - {file}
    for folder in folders:
        inside = file.relative_to(folder)
        if (folder / ".git").exists() or any((home / inside).is_file() for home in homes):
            return _Root(folder, is_whole=True)
    for folder in folders:
        inside = file.relative_to(folder)
        if any(other.parts[-len(inside.parts) :] == inside.parts for other in files):
            return _Root(folder, is_whole=False)
    return None


def _source(model: ModelSpec, folder: Path) -> Path:
    module = model.model_id.rpartition(":")[0].replace(".", "/")
    return entry_file(model.model_id, folder, model.root) or folder / f"{module}.py"


def _folders_above(file: Path, homes: list[Path]) -> Iterator[Path]:
    """Yield, from the top, the folders that hold the file but not the plan. A package is none."""
    for folder in reversed(file.parents):
        is_package = (folder / "__init__.py").exists() and not (homes[0] / "__init__.py").exists()
        if not (is_package or any(home.is_relative_to(folder) for home in homes)):
            yield folder
