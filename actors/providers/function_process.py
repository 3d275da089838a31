"""The process in which a user's function runs. It is a script, and loads no third-party library.

It reads a line of JSON that names the function, and writes one to say whether it could be imported.
From then on it writes one line for each question that it reads.
"""

import asyncio
import faulthandler
import importlib
import importlib.util
import inspect
import json
import os
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path
from typing import IO, Any

from peerjury.actors.providers.function_files import FileWatch, Place

_GRACE_S = 2
"""For exit handlers, such as those that flush an app's traces."""
_LATE_S = 1
_LONGEST_MESSAGE = 1000


def main() -> None:
    requests, replies = _private_pipes()
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, lines), daemon=True).start()

    first = json.loads(lines.get())
    place, module = Place(**first["place"]), first["target"].rpartition(":")[0]
    watch = FileWatch(place, module)
    nowhere = os.open(os.devnull, os.O_WRONLY)

    environ = dict(os.environ)

    def serve(action: Callable[[], Any], timeout_s: float) -> bool:
        # The run ends a late call. If the run is dead and the call holds the interpreter's lock,
        # as a regex does, no Python thread can. This timer is a thread in C.
        faulthandler.dump_traceback_later(timeout_s + _LATE_S, exit=True, file=nowhere)
        try:
            reply = {"value": json.dumps(action(), default=_plain)}
        except BaseException as error:  # `sys.exit` is a failed answer too.
            reply = {"error": _described(error)}
        faulthandler.cancel_dump_traceback_later()
        seen: dict[str, Any] = {"files": watch.take(), "mix_up": watch.mix_up}
        # The run redacts the reply, and cannot see the secrets that the function itself loaded.
        loaded_since = dict(os.environ.items() - environ.items())
        environ.update(loaded_since)
        seen["environ"] = loaded_since
        replies.write(json.dumps(reply | seen).encode() + b"\n")
        replies.flush()
        return "value" in reply

    # One loop for the import and every call, since an app's async clients are tied to theirs.
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    loaded: list[Callable[[Any], Any]] = []

    def load() -> None:
        place.enter(module)
        watch.start()
        loaded.append(_load(first["target"], place.file))

    def call(row: Any) -> Any:
        value = loaded[0](row)
        return loop.run_until_complete(value) if inspect.isawaitable(value) else value

    if serve(load, first["timeout_s"]):
        while line := lines.get():
            request = json.loads(line)
            serve(partial(call, request["row"]), request["timeout_s"])


def _private_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Keep the pipes from the function: what it prints goes to stderr, and it reads nothing."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    if sys.platform != "win32":
        # A forked child that held the pipe open would hide a crash.
        os.register_at_fork(
            after_in_child=lambda: os.dup2(nothing, replies.fileno(), inheritable=False)
        )
    return requests, replies


def _listen(requests: IO[bytes], lines: "queue.SimpleQueue[bytes]") -> None:
    """The pipe closes however the run ends, and a function that hangs must not outlive it."""
    for line in requests:
        lines.put(line)
    lines.put(b"")
    time.sleep(_GRACE_S)
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)  # This process leads a group of its own.
    os._exit(1)


def _load(target: str, file: str | None) -> Callable[[Any], Any]:
    where, _, name = target.rpartition(":")
    sys.argv = [where]
    module = _file(Path(file)) if file else importlib.import_module(where)
    function: Any = reduce(getattr, name.split("."), module)
    if not callable(function):
        raise TypeError(f"{name} is a {type(function).__name__}, not a function")
    with suppress(ValueError):  # Not every callable tells its signature.
        try:
            inspect.signature(function, follow_wrapped=False).bind({})
        except TypeError:
            raise TypeError(f"{name} must take one argument, the question's row") from None
    return function  # type: ignore[no-any-return]


def _file(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    if not (path.is_file() and spec and spec.loader):
        raise FileNotFoundError(f"there is no file {path}")
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    spec.loader.exec_module(module)
    return module


def _plain(value: Any) -> Any:
    """Providers' SDKs give messages as pydantic objects, and NumPy has numbers of its own."""
    if getattr(value, "shape", None) == ():
        return value.item()
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    raise TypeError(f"it returned a {type(value).__name__}; return text, chat messages or a score")


def _described(error: BaseException) -> str:
    """Say what was raised, and at which line of the user's."""
    text = " ".join(" ".join(traceback.format_exception_only(error)).split())
    libraries = (str(Path(__file__).parent), "<", str(Path(os.__file__).parent))
    lines = [
        f" ({Path(frame.filename).name}, line {frame.lineno})"
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(libraries) and "-packages" not in frame.filename
    ]
    return text[:_LONGEST_MESSAGE] + "".join(lines[-1:])


if __name__ == "__main__":
    main()
