"""Settings for a process that is the command line's own. Most of a short command is start-up."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader

from peerjury.events import field_help

_READING = ("import", "report", "replay", "compare", "gate", "explain", "export", "verify")
"""Commands that are soon over, and share their process with no model's code."""
_SELDOM_USED = ("numpy.f2py", "numpy.testing", "numpy.polynomial", "numpy.fft")
"""SciPy imports all that NumPy has, these included."""
_UNUSED = ("pandas", "pyarrow._azurefs", "pyarrow._gcsfs", "pyarrow._hdfs", "pyarrow._s3fs")
"""Arrow imports these wherever it finds them, and works without them. pandas alone takes 0.4 s."""
_EXIT_STATUS: list[int] = []


class _FewerImports:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if name in _UNUSED:
            raise ModuleNotFoundError(f"The command line does without {name}.", name=name)
        if name in _SELDOM_USED and (spec := PathFinder.find_spec(name, path)) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            return spec
        return None


def collect_often() -> None:
    """Call it before drawing a page: a cycle in each template's call holds a question's rows."""
    gc.freeze()
    gc.set_threshold(10_000)


def leave(command: str, status: object) -> None:
    """End a short command once its exit handlers have run, without freeing each object."""
    if command in _READING and isinstance(status, int):
        _EXIT_STATUS.append(status)


def _exit_at_once() -> None:
    if _EXIT_STATUS:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(_EXIT_STATUS[0])


def prepare(command: str) -> None:
    """Call it before the command imports its libraries."""
    sys.meta_path.insert(0, _FewerImports())
    field_help.wanted = command == "schema"
    # Imports and records make many objects and few cycles, which the default seeks every 700.
    gc.set_threshold(500_000 if command in _READING else 20_000)
    atexit.register(_exit_at_once)  # The first handler runs last.
    atexit.register(gc.freeze)  # Collecting them at exit would take a tenth of a short command.
    if command in _READING:
        # Figures are computed on one thread. OpenBLAS's others would spin from the moment it loads.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # Arrow's allocator would ask for huge pages, each of which the kernel must first clear.
        os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")
        # Looking for plugins reads the metadata of every installed package.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
