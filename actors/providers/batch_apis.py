"""The three batch APIs: where requests go, how a batch is found again, how its results read."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from datetime import datetime
from typing import Any, ClassVar
from urllib.parse import quote

import httpx
import orjson

from peerjury.actors.bodies import NotAReply, at, count_at, list_at, text_at
from peerjury.actors.calls import BatchStatus
from peerjury.actors.providers.batch_http import BatchHttp, Spool
from peerjury.actors.providers.schemas import as_openapi
from peerjury.actors.providers.transport import Failed
from peerjury.actors.providers.wire import Request

Result = tuple[str, int, Any]
"""A request's id, with the status and the body that it would have had as a direct call."""

UNDONE = 0
"""The status of a request that its batch never got to."""

_MOST_PAGES = 1000
_CLOCKS_DIFFER_S = 24 * 3600
"""A list is searched this far before a batch's own time, in case this machine's clock is wrong."""


class BatchApi(ABC):
    """One provider's batches. A method that meets an error raises `Failed` or `NotAReply`."""

    most_requests: ClassVar[int]
    most_bytes: int
    """Just under the provider's limit, to leave room for what surrounds the requests."""
    separator: ClassVar[bytes] = b","
    path: ClassVar[str] = "/batches"

    def __init__(self, http: BatchHttp) -> None:
        self._http, self._url = http, http.wire.url

    @abstractmethod
    def entry(self, key: str, request: Request) -> dict[str, Any]:
        """Return a direct request as a batch holds it."""

    async def upload(self, name: str, spool: Spool) -> str | None:
        """Send the requests ahead, if this API wants that, and return their file. It is free."""
        return None

    @abstractmethod
    async def create(self, name: str, spool: Spool, file: str | None) -> Any: ...

    @abstractmethod
    def status(self, batch: Any) -> BatchStatus: ...

    @abstractmethod
    def results(self, batch: Any) -> AsyncIterator[Result]: ...

    async def delete_upload(self, name: str, file: str | None) -> None:
        return None

    def failure(self, batch: Any) -> tuple[int, Any] | None:
        """Return the error that ended a whole batch, if one did."""
        return None

    async def get(self, batch_id: str) -> Any:
        return await self._http.json("GET", self._url(f"{self.path}/{quote(batch_id, safe='')}"))

    @abstractmethod
    def candidates(self, name: str, requests: int, since: float) -> AsyncIterator[Any]:
        """Yield the provider's batches that could be the one of this name."""

    async def is_named(self, batch: Any, name: str) -> bool | None:
        """Say whether a candidate is the batch of this name, or None if that cannot yet be told."""
        return True

    async def _listed(self, url: httpx.URL, cursor: str, since: float = 0) -> AsyncIterator[Any]:
        """Page through a list that has the newest first."""
        asked = url = url.copy_merge_params({"limit": 100})
        for _ in range(_MOST_PAGES):
            page = await self._http.json("GET", asked)
            if not isinstance(items := at(page, "data"), list):
                raise NotAReply("a list without data")
            for item in items:
                yield item
            if not at(page, "has_more") or (items and _is_before(items[-1], since)):
                return
            asked = url.copy_merge_params({cursor: _id(items[-1] if items else None)})
        raise NotAReply("a list with no end")


class OpenAIBatches(BatchApi):
    most_requests, most_bytes, separator = 50_000, 199_000_000, b"\n"
    _ENDS = ("completed", "failed", "expired", "cancelled")

    def __init__(self, http: BatchHttp) -> None:
        super().__init__(http)
        if self._url("").host != "api.openai.com":  # Groq and Together take files of 100 MB.
            self.most_bytes = min(self.most_bytes, 99_000_000)

    def entry(self, key: str, request: Request) -> dict[str, Any]:
        return {"custom_id": key, "method": "POST", "url": _route(request), "body": request.body}

    async def upload(self, name: str, spool: Spool) -> str:
        mark = secrets.token_hex(16)
        part = f"--{mark}\r\nContent-Disposition: form-data; name="
        head = (
            f'{part}"purpose"\r\n\r\nbatch\r\n{part}"file"; filename="{name}.jsonl"\r\n'
            "Content-Type: application/jsonl\r\n\r\n"
        )
        body = spool.between(head.encode(), f"\n\r\n--{mark}--\r\n".encode())
        form = {"content-type": f"multipart/form-data; boundary={mark}"}
        return _id(await self._http.json("POST", self._url("/files"), body, form))

    async def create(self, name: str, spool: Spool, file: str | None) -> Any:
        body = {
            "input_file_id": file,
            "endpoint": _route(spool.sample),
            "completion_window": "24h",
            "metadata": {"peerjury": name},
        }
        return await self._http.json("POST", self._url(self.path), orjson.dumps(body))

    def status(self, batch: Any) -> BatchStatus:
        state = text_at(batch, "status")
        done = count_at(batch, "request_counts", "completed")
        file = text_at(batch, "input_file_id") or None
        return BatchStatus(_id(batch), state.replace("_", " "), state in self._ENDS, done, file)

    def failure(self, batch: Any) -> tuple[int, Any] | None:
        if not (error := at(batch, "errors", "data", 0)) or at(batch, "status") != "failed":
            return None
        # The account's queue of batches is full, which a smaller batch may get past.
        status = 429 if at(error, "code") == "token_limit_exceeded" else 500
        return status, {"error": error}

    async def results(self, batch: Any) -> AsyncIterator[Result]:
        for file in filter(None, (text_at(batch, f"{x}_file_id") for x in ("output", "error"))):
            async for line in self._http.lines(self._url(f"/files/{quote(file)}/content")):
                key = text_at(line, "custom_id")
                if status := count_at(line, "response", "status_code"):
                    yield key, status, at(line, "response", "body")
                else:
                    undone = at(line, "error", "code") in ("batch_expired", "batch_cancelled")
                    yield key, UNDONE if undone else 500, line

    async def candidates(self, name: str, requests: int, since: float) -> AsyncIterator[Any]:
        async for batch in self._listed(self._url(self.path), "after", since):
            if at(batch, "metadata", "peerjury") == name:
                yield batch

    async def delete_upload(self, name: str, file: str | None) -> None:
        files = [file]
        if file is None:  # No batch came of it, so only its name can find it.
            listed = self._listed(self._url("/files").copy_add_param("purpose", "batch"), "after")
            files = [_id(each) async for each in listed if at(each, "filename") == f"{name}.jsonl"]
        for each in filter(None, files):
            try:
                await self._http.json("DELETE", self._url(f"/files/{quote(each)}"))
            except Failed as failure:
                if not failure.provider_error or failure.provider_error.status != 404:
                    raise


class AnthropicBatches(BatchApi):
    most_requests, most_bytes, path = 100_000, 255_000_000, "/messages/batches"
    _STATUS_OF: ClassVar = {
        "invalid_request_error": 400,
        "authentication_error": 401,
        "billing_error": 402,
        "permission_error": 403,
        "not_found_error": 404,
        "request_too_large": 413,
        "rate_limit_error": 429,
    }

    def entry(self, key: str, request: Request) -> dict[str, Any]:
        return {"custom_id": key, "params": request.body}

    async def create(self, name: str, spool: Spool, file: str | None) -> Any:
        body = spool.between(b'{"requests":[', b"]}")
        return await self._http.json("POST", self._url(self.path), body)

    def status(self, batch: Any) -> BatchStatus:
        state = text_at(batch, "processing_status")
        done = count_at(batch, "request_counts", "succeeded")
        return BatchStatus(_id(batch), state.replace("_", " "), state == "ended", done)

    async def results(self, batch: Any) -> AsyncIterator[Result]:
        # The key goes with the request, so an address that the server names must be its own.
        url, named = self._url(f"{self.path}/{quote(_id(batch))}/results"), at(batch, "results_url")
        if isinstance(named, str) and named.startswith(f"{url.scheme}://{url.netloc.decode()}/"):
            url = httpx.URL(named)
        async for line in self._http.lines(url):
            key, result = text_at(line, "custom_id"), at(line, "result")
            if at(result, "type") == "succeeded":
                yield key, 200, at(result, "message")
            elif at(result, "type") == "errored":
                kind = text_at(result, "error", "error", "type") or text_at(result, "error", "type")
                yield key, self._STATUS_OF.get(kind, 500), at(result, "error")
            else:
                yield key, UNDONE, None

    async def candidates(self, name: str, requests: int, since: float) -> AsyncIterator[Any]:
        """Its batches bear no name, so time and size narrow them down."""
        async for batch in self._listed(self._url(self.path), "after_id", since):
            counts = at(batch, "request_counts") or {}
            size = sum(count_at(counts, kind) or 0 for kind in counts)
            if size in (0, requests) and not _is_before(batch, since):
                yield batch

    async def is_named(self, batch: Any, name: str) -> bool | None:
        if not self.status(batch).ended:
            return None
        keys = [key async for key, _, _ in self.results(batch)]
        return any(key.startswith(name) for key in keys) if keys else None


class GeminiBatches(BatchApi):
    """Requests go inline, so nothing is uploaded. The replies come in one body, hence the count."""

    most_requests, most_bytes = 10_000, 19_900_000
    _ENDS = ("succeeded", "failed", "cancelled", "expired")
    _STATUS_OF: ClassVar = {1: UNDONE, 3: 400, 5: 404, 7: 403, 8: 429, 9: 400, 16: 401}
    """By gRPC's code."""

    def entry(self, key: str, request: Request) -> dict[str, Any]:
        body = dict(request.body or {})
        given = at(self._http.wire.endpoint.params, "generationConfig", "responseJsonSchema")
        if not given and "responseJsonSchema" in (config := dict(body["generationConfig"])):
            # In a batch, that field is reported to scramble the reply's values, with no error.
            config["responseSchema"] = as_openapi(config.pop("responseJsonSchema"))
            body["generationConfig"] = config
        return {"request": body, "metadata": {"key": key}}

    async def create(self, name: str, spool: Spool, file: str | None) -> Any:
        head = f'{{"batch":{{"displayName":"{name}","inputConfig":{{"requests":{{"requests":['
        url = str(spool.sample.url).replace(":generateContent", ":batchGenerateContent")
        return await self._http.json("POST", httpx.URL(url), spool.between(head.encode(), b"]}}}}"))

    async def get(self, batch_id: str) -> Any:
        return await super().get(batch_id.removeprefix("batches/"))

    def status(self, batch: Any) -> BatchStatus:
        state = text_at(batch, "metadata", "state").rpartition("_")[2].lower()
        done = text_at(batch, "metadata", "batchStats", "successfulRequestCount")
        ended = state in self._ENDS or at(batch, "done") is True
        # A batch that was cut short counts replies that it never delivers.
        counted = done.isdecimal() and (state == "succeeded" or not ended)
        return BatchStatus(_id(batch, "name"), state, ended, int(done) if counted else None)

    def failure(self, batch: Any) -> tuple[int, Any] | None:
        if not at(batch, "error") or self.status(batch).state in ("cancelled", "expired"):
            return None
        return 429 if self._status(batch) == 429 else 500, {"error": at(batch, "error")}

    async def results(self, batch: Any) -> AsyncIterator[Result]:
        output = at(batch, "metadata", "output") or at(batch, "response")
        for line in list_at(output, "inlinedResponses", "inlinedResponses"):
            yield self._result(line)
        if file := text_at(output, "responsesFile"):
            url = self._url(f"/{quote(file)}:download").copy_add_param("alt", "media")
            async for line in self._http.lines(url):
                yield self._result(line)

    def _result(self, line: Any) -> Result:
        key = text_at(line, "metadata", "key") or text_at(line, "key")
        if at(line, "error"):
            return key, self._status(line), line
        return key, 200, at(line, "response")

    def _status(self, failed: Any) -> int:
        code = count_at(failed, "error", "code") or 0
        return code if code >= 400 else self._STATUS_OF.get(code, 500)

    async def candidates(self, name: str, requests: int, since: float) -> AsyncIterator[Any]:
        asked = url = self._url(self.path).copy_add_param("pageSize", 100)
        for _ in range(_MOST_PAGES):
            page = await self._http.json("GET", asked)
            for batch in _named(page, name):
                yield batch
            if not (token := text_at(page, "nextPageToken")):
                return
            asked = url.copy_add_param("pageToken", token)
        raise NotAReply("a list with no end")


BATCH_APIS: dict[str, type[BatchApi]] = {
    "openai": OpenAIBatches,
    "anthropic": AnthropicBatches,
    "gemini": GeminiBatches,
}


def _named(page: Any, name: str) -> Iterator[Any]:
    # Google leaves out an empty list, so only other keys show that this is no list of batches.
    if not isinstance(page, dict) or (page and not {"operations", "nextPageToken"} & page.keys()):
        raise NotAReply("a list without operations")
    return (b for b in list_at(page, "operations") if at(b, "metadata", "displayName") == name)


def _id(document: Any, key: str = "id") -> str:
    if not (found := text_at(document, key)):
        raise NotAReply(f"JSON with no {key}")
    return found


def _route(request: Request) -> str:
    return "/v1/responses" if request.url.path.endswith("/responses") else "/v1/chat/completions"


def _is_before(batch: Any, since: float) -> bool:
    created = at(batch, "created_at")
    if isinstance(created, str):
        created = datetime.fromisoformat(created).timestamp()
    return isinstance(created, int | float) and created < since - _CLOCKS_DIFFER_S
