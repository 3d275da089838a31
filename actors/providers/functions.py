"""A user's Python function as a contestant, a judge or a check.

Each call in flight has a process to itself, which later calls reuse. So a deadline can end a call
that hangs, and a crash costs one answer and is blamed on the right question.
"""

import asyncio
import json
import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, cast

from peerjury.actors.calls import FUNCTION, Endpoint, Fault, Prompt, Reply
from peerjury.actors.providers.function_places import place_of
from peerjury.actors.providers.tool_calls import with_chat
from peerjury.actors.wire_messages import chat_messages, chat_tools, data_url
from peerjury.events.attachments.staging import hashes_in, staged
from peerjury.events.base import storable
from peerjury.events.errors import BadInput
from peerjury.events.fingerprints import WRITTEN, Files, add_files
from peerjury.events.messages.reading import (
    Chat,
    UnknownShape,
    holds_answer,
    read_answer,
    stored_chat,
)
from peerjury.events.messages.types import Message, Part
from peerjury.events.plan.models import ModelSpec
from peerjury.events.redaction import Redactor
from peerjury.events.trimming import added_to, answer_fields

_SCRIPT = Path(__file__).with_name("function_process.py")
_LEAST_IMPORT_S = 45
_EXIT_S = 3
_LONGEST_REPLY = 16 * 2**20
_SET_ROOT = (
    "Set the model's `root` to its own checkout and read files from there, or to `.` if the "
    "other file is meant."
)
_ROLES = (("answer",), ("judge",), ("check",))
_PROVIDERS_SETTINGS = ("base_url", "api_key_env", "headers", "params", "temperature", "effort")


def function_endpoint(model: ModelSpec, folder: Path, models: Sequence[ModelSpec] = ()) -> Endpoint:
    """Resolve a plan's function without importing it, or say what is wrong with its entry."""
    where, _, name = model.model_id.rpartition(":")
    if not (where and all(map(str.isidentifier, name.split(".")))):
        raise BadInput(
            "Write a function as python/app.py:answer or python/package.module:answer, "
            f"not {model.model}."
        )
    if model.roles not in _ROLES:
        raise BadInput(
            f"{model.name} is a function, which has one role. "
            "Write roles: [answer], [judge] or [check]."
        )
    for setting in _PROVIDERS_SETTINGS:
        if getattr(model, setting) not in (None, {}):
            raise BadInput(f"{model.name} is a function, which is sent no {setting}. Remove it.")
    return Endpoint(
        name=model.name,
        provider=FUNCTION,
        model_id=model.model_id,
        concurrency=model.concurrency,
        max_tokens=model.max_tokens,
        timeout_s=model.timeout_s,
        scores="answer" not in model.roles,
        place=place_of(model, folder, models),
    )


def import_problem(target: str, place: Mapping[str, Any], timeout_s: float) -> str | None:
    """Import a function in a process of its own. Return what went wrong, if anything did."""
    with closing(_Process()) as process:
        fault = process.load(target, place, timeout_s)
    return fault.message if fault else None


class _Process:
    """Runs one call at a time. Its methods block."""

    def __init__(self) -> None:
        # In its own session, so that Ctrl-C lets its call finish and a kill takes its children.
        self._child = subprocess.Popen(
            [sys.executable, "-P", _SCRIPT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._requests = cast(IO[bytes], self._child.stdin)
        self._replies = cast(IO[bytes], self._child.stdout)
        self._overdue = False
        self.loaded = False
        self.files: Files = {}
        """Those that it has used and that no reply has named yet."""
        self._environ: dict[str, str] = {}
        self._folders: list[Path] = []
        self.redactor = Redactor()

    @property
    def is_alive(self) -> bool:
        return not self._overdue and self._child.poll() is None

    def load(self, target: str, place: Mapping[str, Any], timeout_s: float) -> Fault | None:
        self._folders = [Path(each) for each in (place["root"], place["files_folder"]) if each]
        found = self.ask({"target": target, "place": place}, max(timeout_s, _LEAST_IMPORT_S))
        self.loaded = not isinstance(found, Fault)
        if self.loaded:
            return None
        message = f"{target} cannot be imported. {found.message.rstrip('.')}."
        if place["is_whole"] and found.kind == "exception":
            message += f" It runs in {place['root']}; to choose another folder, set `root`."
        return Fault("denied", self.redactor.error(message))

    def ask(self, request: dict[str, Any], timeout_s: float) -> Any:
        """Return what the function returned, or a `Fault`."""
        deadline = threading.Timer(timeout_s, self._expire)
        deadline.start()
        try:
            with suppress(OSError):  # It has died, and its exit status will say how.
                self._requests.write(
                    json.dumps(request | {"timeout_s": timeout_s}).encode() + b"\n"
                )
                self._requests.flush()
            line = self._replies.readline(_LONGEST_REPLY)
            if len(line) == _LONGEST_REPLY:
                self.kill()
                self._child.wait()
                return _failed(f"It returned over {_LONGEST_REPLY >> 20} MiB. Return less.")
            if not line.endswith(b"\n"):
                return self._ending(self._child.wait(), timeout_s)
        finally:
            deadline.cancel()
        reply = json.loads(line)
        add_files(self.files, reply["files"])
        if reply["environ"] or not self.loaded:
            self._environ |= reply["environ"]
            self.redactor = Redactor(self._environ, folders=self._folders)
        if reply["mix_up"]:
            return Fault("denied", f"{storable(reply['mix_up'])} {_SET_ROOT}")
        return _failed(storable(reply["error"])) if "error" in reply else json.loads(reply["value"])

    def _ending(self, status: int, timeout_s: float) -> Fault:
        if self._overdue:
            return _failed(f"It timed out: the deadline, timeout_s, is {timeout_s:g} s.")
        if status >= 0:
            return _failed(f"Its process exited with status {status}.")
        name = next((each.name for each in signal.Signals if each == -status), str(-status))
        return _failed(f"Its process was ended by the signal {name}.")

    def _expire(self) -> None:
        self._overdue = True
        self.kill()

    def kill(self) -> None:
        with suppress(OSError):
            if sys.platform == "win32":
                self._child.kill()
            else:
                os.killpg(self._child.pid, signal.SIGKILL)

    def close(self) -> None:
        with suppress(OSError):
            self._requests.close()
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(_EXIT_S)
        self.kill()
        self._child.wait()
        self._replies.close()


class FunctionClient:
    """Calls a function once for each prompt. Whatever it does comes back as a `Reply`."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._threads = ThreadPoolExecutor(endpoint.concurrency, "peerjury-function")
        self._idle: list[_Process] = []
        self._code: Files = {}
        self._edited: str | None = None

    async def send(self, prompt: Prompt) -> Reply:
        loop, process = asyncio.get_running_loop(), self._free_process()
        call = self._threads.submit(self._call, process, prompt)
        try:
            reply = await asyncio.wrap_future(call)
        except BaseException:
            process.kill()
            call.add_done_callback(lambda _: process.close())
            raise
        reply, process.files = self._with_files(reply, process.files), {}
        if self._edited:
            why = f"{self._edited} was edited during the run. Change it back, and run it again."
            reply = Reply(fault=Fault("denied", why, maybe_billed=True))
        if process.loaded and process.is_alive:
            self._idle.append(process)
        else:
            await loop.run_in_executor(self._threads, process.close)
        return reply

    def _with_files(self, reply: Reply, files: Files) -> Reply:
        """A process that starts after an edit would answer as another function."""
        for path, found in files.items():
            if path.endswith(".py"):
                seen = {self._code.setdefault(path, found), found}
                if len(seen) > 1 and WRITTEN not in seen:
                    self._edited = path
        return replace(reply, files=files)

    def _free_process(self) -> _Process:
        while self._idle:
            if (process := self._idle.pop()).is_alive:
                return process
            process.close()
        return _Process()

    def _call(self, process: _Process, prompt: Prompt) -> Reply:
        endpoint = self._endpoint
        if not process.loaded and (
            fault := process.load(endpoint.model_id, endpoint.place, endpoint.timeout_s)
        ):
            remedy = "Each call in flight imports it anew; if only one can, set concurrency: 1."
            return Reply(fault=replace(fault, message=f"{fault.message} {remedy}"))
        first = prompt.messages[0]
        row = json.loads(first.text) if endpoint.scores else _question_row(prompt)
        if prompt.attachments:
            row["attachments"] = [data_url(each, first) for each in prompt.attachments]
        started = time.perf_counter()
        found = process.ask({"row": row}, endpoint.timeout_s)
        latency_s = time.perf_counter() - started
        if endpoint.scores and not isinstance(found, Fault):
            reply = _as_verdict(found, process.redactor)
        elif isinstance(found, dict) and "answer" in found and "messages" not in found:
            context = process.redactor.answer(_as_context(found.get("context"))) or None
            reply = replace(_as_reply(found["answer"], prompt, process.redactor), context=context)
        else:
            reply = _as_reply(found, prompt, process.redactor)
        served = None if reply.fault else endpoint.model_id
        return replace(reply, served=served, latency_s=latency_s, billed_usd=_stated_cost(found))

    async def aclose(self) -> None:
        loop, idle, self._idle = asyncio.get_running_loop(), self._idle, []
        await asyncio.gather(*(loop.run_in_executor(self._threads, each.close) for each in idle))
        self._threads.shutdown(wait=False)


def _failed(message: str) -> Fault:
    return Fault("exception", message, maybe_billed=True)


def _question_row(prompt: Prompt) -> dict[str, Any]:
    sent = chat_messages(prompt.messages, rename=False)
    last = sent[-1]["content"]
    text = prompt.messages[-1].text if isinstance(last, list) else last
    row = {**(prompt.row or {}), "text": text, "messages": sent}
    return row | ({"tools": chat_tools(prompt.tools, rename=False)} if prompt.tools else {})


def _as_verdict(found: object, redactor: Redactor) -> Reply:
    """Keep what a judge or a check returned as JSON, which `judges/function.py` reads."""
    return Reply(redactor.answer(storable(json.dumps(found, ensure_ascii=False))))


def _as_context(value: object) -> str:
    """A retriever may give a text, a list of passages, or documents with fields."""
    if isinstance(value, list):
        return "\n\n".join(filter(None, map(_as_context, value)))
    if value is None or isinstance(value, str):
        return storable(value or "")
    return storable(json.dumps(value, ensure_ascii=False))


def _stated_cost(found: object) -> float | None:
    """Anything but an amount leaves the cost unknown."""
    usd = found.get("cost_usd") if isinstance(found, dict) else None
    is_amount = isinstance(usd, int | float) and not isinstance(usd, bool) and 0 <= usd < math.inf
    return cast(float, usd) if is_amount else None


def _as_reply(found: object, prompt: Prompt, redactor: Redactor) -> Reply:
    """Make a reply of what a function returned, without the secrets that its process knows."""
    if not isinstance(found, str | Fault):
        found = _added(found, prompt)
    if isinstance(found, Fault):
        return Reply(fault=replace(found, message=redactor.error(found.message)))
    fields = {"text": storable(found)} if isinstance(found, str) else answer_fields(found)
    record = redactor.record(fields)
    said = stored_chat(record)
    attached = tuple(map(staged, set(hashes_in([record]))))
    return with_chat(Reply(attached=attached), said) if said else Reply(record["text"])


def _added(value: object, prompt: Prompt) -> Chat | Fault:
    """Return what an agent added to the conversation."""
    if not holds_answer(value):
        return _failed(
            f"It returned {storable(repr(value))[:80]}. Return text, a list of chat messages, "
            'or {"answer": …, "context": …}.'
        )
    try:
        sent = [
            Message(role=each.role, parts=each.parts or (Part(text=each.text),))
            for each in prompt.messages
        ]
        said = added_to(sent, read_answer(value))
    except UnknownShape as problem:
        return _failed(str(problem))
    if not said.messages:
        return _failed("Its messages hold no reply. End them with the assistant's.")
    return said
