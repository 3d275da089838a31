"""The simulated provider's three batch APIs. A batch takes as long as its model's `latency_s`."""

import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal
from urllib.parse import parse_qsl

import orjson

from peerjury.actors.bodies import at, list_at, text_at
from peerjury.actors.simulator.formats import WireCall, error_body, read_call

Ending = Literal["completed", "expired", "cancelled", "failed"]
Answered = tuple[int, Any]
"""A status, with a JSON document or the bytes of a file."""

_PATH = re.compile(
    r"/(?:(?P<kind>messages/batches|batches|files)(?:/(?P<id>[\w-]+)(?:/(?:content|results))?)?"
    r"|models/(?P<model>.+):batchGenerateContent)$"
)
_FILE_PART = re.compile(rb'filename="([^"]*)"\r\n(?:[^\r\n]+\r\n)*\r\n')
_MOST_REQUESTS = {"openai": 50_000, "anthropic": 100_000, "gemini": 100_000}
_GRPC_CODES = {400: 3, 401: 16, 402: 8, 404: 5, 429: 8}


@dataclass
class SimulatedBatch:
    wire: str
    id: str
    ending: Ending
    due: float
    results: list[tuple[Any, Answered | None]]
    """Each request's key, with its answer unless the batch never got to it."""
    given: dict[str, Any]
    """What its creator said of it."""
    created: float = field(default_factory=time.time)

    @property
    def ended(self) -> bool:
        return time.time() >= self.due

    def count(self, *, good: bool) -> int:
        answers = (answer for _, answer in self.results if answer and self.ended)
        return sum((status == 200) == good for status, _ in answers)


class BatchService:
    """`endings` are planted in the next batches; one that is cut short delivers its first half."""

    def __init__(
        self, answer: Callable[[WireCall], Answered], wait_s: Callable[[str], float]
    ) -> None:
        self._answer, self._wait_s = answer, wait_s
        self.batches: dict[str, SimulatedBatch] = {}
        self.uploads: dict[str, tuple[str, bytes]] = {}
        self.endings: list[Ending] = []

    def serve(self, scope: dict[str, Any], content: bytes) -> Answered | None:
        """Answer a request, if its path is one of these APIs'."""
        if not (path := _PATH.search(scope["path"])):
            return None
        method, query = scope["method"], dict(parse_qsl(scope["query_string"].decode("latin-1")))
        wire = "anthropic" if path["kind"] == "messages/batches" else "openai"
        if (
            path["model"]
            or "/v1beta/" in scope["path"]
            or b"x-goog-api-key" in dict(scope["headers"])
        ):
            wire = "gemini"
        try:
            if path["kind"] == "files":
                return self._file(method, path["id"], content)
            if not path["id"] and method == "GET":
                return 200, self._list(wire, query, scope)
            if not path["id"]:
                return self._create(wire, orjson.loads(content), path["model"], scope)
            batch = self.batches[path["id"]]
        except KeyError:
            return error_body(wire, 404, "There is no such batch or file.")
        except ValueError as error:
            return error_body(wire, 400, f"The batch is not valid: {error}")
        if scope["path"].endswith("/results"):
            return 200, _lines(_anthropic_result(*result) for result in batch.results)
        return 200, _described(batch, scope)

    def _file(self, method: str, file: str | None, content: bytes) -> Answered:
        if file is None and method == "GET":
            return 200, {"object": "list", "data": list(map(self._upload, self.uploads))}
        if file is None:
            if not (part := _FILE_PART.search(content)):
                raise ValueError("the form holds no file")
            end = content.index(b"\r\n" + content[: content.index(b"\r\n")], part.end())
            file = f"file-{secrets.token_hex(8)}"
            self.uploads[file] = part[1].decode(), content[part.end() : end]
            return 200, self._upload(file)
        if method == "DELETE":
            del self.uploads[file]
            return 200, {"id": file, "object": "file", "deleted": True}
        if file in self.uploads:
            return 200, self.uploads[file][1]
        kind, _, name = file.partition("-")
        batch = self.batches[name]
        wanted = (r for r in batch.results if bool(r[1] and r[1][0] == 200) == (kind == "output"))
        return 200, _lines(_openai_result(*result, batch.ending) for result in wanted)

    def _upload(self, file: str) -> dict[str, Any]:
        name, content = self.uploads[file]
        fixed = {"object": "file", "purpose": "batch", "status": "processed", "created_at": 0}
        return {"id": file, "filename": name, "bytes": len(content), **fixed}

    def _create(self, wire: str, body: Any, model: str | None, scope: dict[str, Any]) -> Answered:
        if wire == "openai":
            lines = map(orjson.loads, self.uploads[text_at(body, "input_file_id")][1].splitlines())
            asked = [(at(x, "custom_id"), text_at(x, "url"), at(x, "body")) for x in lines]
        elif wire == "anthropic":
            each = list_at(body, "requests")
            asked, body = [(at(x, "custom_id"), "/messages", at(x, "params")) for x in each], {}
        else:
            each = list_at(body, "batch", "inputConfig", "requests", "requests")
            path = f"/models/{model}:generateContent"
            asked = [(at(x, "metadata"), path, at(x, "request")) for x in each]
            body = {"displayName": at(body, "batch", "displayName"), "model": f"models/{model}"}
        calls = [(key, call) for key, path, given in asked if (call := read_call(path, "", given))]
        if not 0 < len(calls) == len(asked) <= _MOST_REQUESTS[wire]:
            raise ValueError(f"give from 1 to {_MOST_REQUESTS[wire]:,} requests for a chat")
        ending = self.endings.pop(0) if self.endings else "completed"
        done = len(calls) if ending == "completed" else len(calls) // 2
        if ending == "failed" or (wire == "gemini" and ending != "completed"):
            done = 0
        results = [(k, self._answer(c) if n < done else None) for n, (k, c) in enumerate(calls)]
        due = time.time() + self._wait_s(calls[0][1].model)
        # Providers keep no order.
        batch = SimulatedBatch(
            wire, f"batch_{secrets.token_hex(8)}", ending, due, results[::-1], body
        )
        self.batches[batch.id] = batch
        return 200, _described(batch, scope)

    def _list(self, wire: str, query: dict[str, str], scope: dict[str, Any]) -> dict[str, Any]:
        ids = [batch.id for batch in reversed(self.batches.values()) if batch.wire == wire]
        after = query.get("after") or query.get("after_id") or query.get("pageToken")
        start = ids.index(after) + 1 if after else 0
        page = ids[start : start + int(query.get("limit") or query.get("pageSize") or 20)]
        items = [_described(self.batches[each], scope, whole=False) for each in page]
        more = start + len(page) < len(ids)
        if wire == "gemini":
            return {"operations": items} | ({"nextPageToken": page[-1]} if more else {})
        ends = {"first_id": at(page, 0), "last_id": at(page[-1:], 0)}
        return {"object": "list", "data": items, "has_more": more, **ends}


def _described(batch: SimulatedBatch, scope: dict[str, Any], *, whole: bool = True) -> Any:
    if batch.wire == "gemini":
        return _as_gemini(batch, whole=whole)
    return _as_openai(batch) if batch.wire == "openai" else _as_anthropic(batch, scope)


def _as_openai(batch: SimulatedBatch) -> dict[str, Any]:
    good, total = batch.count(good=True), len(batch.results)
    failed = batch.ended and batch.ending == "failed"
    error = {"code": "token_limit_exceeded", "message": "The simulated queue is full."}
    has_errors = batch.ended and good < total and not failed
    return batch.given | {
        "id": batch.id,
        "object": "batch",
        "created_at": int(batch.created),
        "status": batch.ending if batch.ended else "in_progress",
        "request_counts": {"total": total, "completed": good, "failed": batch.count(good=False)},
        "output_file_id": f"output-{batch.id}" if good else None,
        "error_file_id": f"error-{batch.id}" if has_errors else None,
        "errors": {"object": "list", "data": [error]} if failed else None,
    }


def _openai_result(key: str, answer: Answered | None, ending: Ending) -> dict[str, Any]:
    response = answer and {"status_code": answer[0], "body": answer[1]}
    error = None if answer else {"code": f"batch_{ending}", "message": f"The batch is {ending}."}
    return {"custom_id": key, "response": response, "error": error}


def _as_anthropic(batch: SimulatedBatch, scope: dict[str, Any]) -> dict[str, Any]:
    counts = dict.fromkeys(("processing", "canceled", "expired"), 0)
    counts |= {"succeeded": batch.count(good=True), "errored": batch.count(good=False)}
    counts["expired" if batch.ended else "processing"] = len(batch.results) - sum(counts.values())
    host, base = dict(scope["headers"])[b"host"].decode(), scope["path"].partition("/messages/")[0]
    url = f"http://{host}{base}/messages/batches/{batch.id}/results"
    return {
        "id": batch.id,
        "type": "message_batch",
        "created_at": _moment(batch.created),
        "expires_at": _moment(batch.created + 24 * 3600),
        "processing_status": "ended" if batch.ended else "in_progress",
        "request_counts": counts,
        "results_url": url if batch.ended else None,
    }


def _anthropic_result(key: str, answer: Answered | None) -> dict[str, Any]:
    if answer is None:
        return {"custom_id": key, "result": {"type": "expired"}}
    kind, part = ("succeeded", "message") if answer[0] == 200 else ("errored", "error")
    return {"custom_id": key, "result": {"type": kind, part: answer[1]}}


def _as_gemini(batch: SimulatedBatch, *, whole: bool) -> dict[str, Any]:
    state = batch.ending.replace("completed", "succeeded") if batch.ended else "running"
    metadata = batch.given | {
        "state": f"BATCH_STATE_{state.upper()}",
        "createTime": _moment(batch.created),
        "batchStats": {"successfulRequestCount": str(batch.count(good=True))},
    }
    if whole and state == "succeeded":
        lines = [_gemini_result(key, *answer) for key, answer in batch.results if answer]
        metadata["output"] = {"inlinedResponses": {"inlinedResponses": lines}}
    return {"name": f"batches/{batch.id}", "metadata": metadata, "done": batch.ended}


def _gemini_result(metadata: Any, status: int, body: Any) -> dict[str, Any]:
    error = {"code": _GRPC_CODES.get(status, 13), "message": at(body, "error", "message")}
    return {"metadata": metadata} | ({"response": body} if status == 200 else {"error": error})


def _lines(documents: Any) -> bytes:
    return b"".join(orjson.dumps(document) + b"\n" for document in documents)


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()
