"""Starting a private Ray that talks to nobody, or joining the user's cluster.

Left to its defaults, Ray probes cloud metadata addresses, posts usage statistics, listens on every
interface and takes work from any local process. Each setting here turns one of those off, and a
test under strace holds them to it.
"""

import logging
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from peerjury.events.errors import PeerjuryError

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    # Under `uv run`, Ray would copy the working folder, .env included, to its workers.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
# Ray reads its token once in a process, so every private session of this process shares one.
_PRIVATE = _QUIET | {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}
_IN_TURN = threading.RLock()
"""A process has one Ray, which the first of two runs to end would shut down under the other."""
_LONGEST_TEMP_PREFIX = 24
"""Ray's socket paths must fit 107 bytes, which leaves about 40 for its folder."""
_OBJECT_STORE_BYTES = 512 * 2**20
_TUNING = {
    # A batch of ballots is read once, so the object store would only add messages.
    "max_direct_call_object_size": 8 * 2**20,
    "enable_metrics_collection": False,
}


@contextmanager
def ray_session(address: str | None) -> Iterator[bool]:
    """Have Ray up for the block, and yield whether it is private. The user's own Ray is kept."""
    with _IN_TURN:
        if (ray := sys.modules.get("ray")) and ray.is_initialized():
            yield False
        elif address is None or address == "local":
            with private_ray():
                yield True
        else:
            with _joined(address):
                yield False


@contextmanager
def private_ray() -> Iterator[None]:
    with _environment(_PRIVATE), ExitStack() as cleanup:
        import ray
        from ray._private import ray_constants, services, utils
        from ray._private.node import Node

        folder = _temp_folder()
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        cleanup.callback(ray.shutdown)
        # In case the user imported Ray, and so read the environment, before we set it.
        cleanup.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        cleanup.enter_context(patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        # No setting stops the API server's probe for cloud metadata. One machine needs neither
        # it nor the autoscaler, and nobody reads the workers' logs.
        idle: dict[str, Any] = dict.fromkeys(
            ("start_api_server", "start_monitor", "start_log_monitor"), lambda *_, **__: None
        )
        # A signal to the command's process group must reach the driver alone, which lets the
        # calls in flight finish. Ray would take it as an order to exit.
        apart = partial(services.ConsolePopen, start_new_session=True)
        with (
            patch.multiple(Node, **idle),
            patch.object(services, "ConsolePopen", apart),
            patch.object(utils, "set_sigterm_handler", lambda handler: None),
        ):
            try:
                ray.init(
                    address="local",
                    include_dashboard=False,
                    num_gpus=0,
                    resources={"TPU": 0},
                    object_store_memory=_OBJECT_STORE_BYTES,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                    _temp_dir=folder,
                    _system_config=dict(_TUNING),
                )
            except Exception as error:  # Ray raises plain ones.
                raise PeerjuryError(
                    f"Ray did not start: {error}\nNo call was made. If this machine is busy, run "
                    "the same command again, or add --no-ray."
                ) from None
        with _janitor(folder):
            yield


def _temp_folder() -> str:
    """Make Ray's folder in the first of the system's temporary places where its sockets fit."""
    usual = tempfile._candidate_tempdir_list()  # type: ignore[attr-defined]
    for place in (tempfile.gettempdir(), *usual):
        # On Windows, Ray uses no socket files.
        if sys.platform == "win32" or len(os.fsencode(place)) <= _LONGEST_TEMP_PREFIX:
            with suppress(OSError):
                return tempfile.mkdtemp(prefix="pj", dir=place)
    raise PeerjuryError(
        f"Ray needs a temporary folder with a path of at most {_LONGEST_TEMP_PREFIX} bytes. "
        "Set TMPDIR to a writable one, or use --no-ray."
    )


@contextmanager
def _janitor(folder: str) -> Iterator[None]:
    import psutil
    from ray._private.worker import global_worker

    node: Any = global_worker.node
    (raylet,) = node.all_processes["raylet"]
    # Workers end with the raylet; the agents do not.
    ids = [str(each.process.pid) for kind in node.all_processes.values() for each in kind]
    for child in psutil.Process(raylet.process.pid).children():
        with suppress(psutil.Error):
            if re.search(r"agent\.py|agent.main\.py|^ray::\w+Agent", " ".join(child.cmdline())):
                ids.append(str(child.pid))
    script = Path(__file__).with_name("janitor.py")
    with subprocess.Popen(
        [sys.executable, "-P", script, folder, *ids],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as janitor:
        try:
            yield
        finally:
            janitor.kill()


@contextmanager
def _joined(address: str) -> Iterator[None]:
    if "://" in address:
        raise PeerjuryError(
            f"{address} is not a cluster's own address. The log is written on the machine that "
            "runs this command, so run it on a node of the cluster, with --address auto or "
            "HOST:PORT, or send it there with `ray job submit`."
        )
    with _environment(_QUIET):
        import ray

        try:
            ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
        except Exception as error:
            ray.shutdown()
            raise PeerjuryError(
                f"Cannot join the Ray cluster at {address}: {str(error).strip().splitlines()[0]}\n"
                "Check the address, that this machine is a node of it, and that RAY_AUTH_MODE "
                "and the token are the cluster's."
            ) from None
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
