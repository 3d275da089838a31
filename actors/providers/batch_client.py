"""One model's batches, as its actor handles them. Like a direct client, it never retries."""

from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import orjson

from peerjury.actors.bodies import NotAReply
from peerjury.actors.calls import BatchStatus, Endpoint, Fault, Prompt, Reply, object_of
from peerjury.actors.providers.batch_apis import BATCH_APIS, UNDONE, Result
from peerjury.actors.providers.batch_http import BatchHttp, Spool
from peerjury.actors.providers.clients import CONNECT_S, HttpClient
from peerjury.actors.providers.faults import error_in, fault_of
from peerjury.actors.providers.registry import SIMULATED
from peerjury.actors.providers.tool_calls import with_tool_calls
from peerjury.actors.providers.transport import Failed, Transport, encodable

_SAMPLE = Prompt("Reply in JSON.", object_of({"reply": {"type": "string"}}))
"""Stands in for the prompts of a batch, which are not kept, when a refusal is read."""
_MOST_REPLIES, _MOST_CHARACTERS = 500, 2**19
"""Of the replies that are handed over at a time."""


@dataclass
class _Reading:
    """An ended batch whose results are being handed over."""

    results: AsyncIterator[Result]
    seen: set[str] = field(default_factory=set)


class BatchClient(HttpClient):
    """`name` is always the run's own name for a batch. The supervisor calls through `do`."""

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(Transport(endpoint, CONNECT_S))
        self._first_sample = self._wire.request(_SAMPLE)
        self._http = BatchHttp(self._transport, self._first_sample)
        self._api = BATCH_APIS[self._endpoint.provider](self._http)
        self._is_embedded = endpoint.provider == SIMULATED and not endpoint.base_url
        self._spools: dict[str, Spool] = {}
        self._readings: dict[str, _Reading] = {}
        self._strangers: set[str] = set()

    async def do(self, action: str, *arguments: Any) -> Any:
        """Return what the method of this name returns, or the `Fault` that it met."""
        if self._secrets.problem:
            return Fault("denied", self._secrets.problem)
        try:
            with self._transport.failures():
                return await getattr(self, action)(*arguments)
        except Failed as failure:
            fault, error = failure.fault, failure.provider_error
            if error and fault.kind == "server":  # It may have acted before it failed.
                fault = replace(fault, maybe_billed=True)
            elif error and error.status in (401, 403):
                fault = replace(fault, message=f"{self._remedy(error.status)} {fault.message}")
            return self._transport.without_key(fault)

    async def stage(self, name: str, staged: int, prompts: Sequence[tuple[str, Prompt]]) -> int:
        """Add to the prompts staged for a batch, and return how many of these it had room for."""
        if not staged:
            self._spools[name] = Spool(self._wire.request(_SAMPLE))
        spool, api = self._spool(name), self._api
        for taken, (work_id, prompt) in enumerate(prompts):
            said = tuple(replace(each, text=encodable(each.text)) for each in prompt.messages)
            request = self._wire.request(replace(prompt, messages=said))
            entry = orjson.dumps(api.entry(f"{name}-{work_id}", request))
            if spool.count:
                entry = api.separator + entry
                too_large = spool.file.tell() + len(entry) > api.most_bytes
                if too_large or spool.count == api.most_requests:
                    return taken
            spool.file.write(entry)
            spool.count += 1
        return len(prompts)

    async def create(self, name: str) -> BatchStatus:
        """Create a staged batch. After a fault that is `maybe_billed`, the batch may exist."""
        spool = self._spool(name)
        with spool.file:
            try:
                with self._transport.failures():
                    file = await self._api.upload(name, spool)
            except Failed as failure:
                raise Failed(replace(failure.fault, maybe_billed=False)) from None
            status = self._api.status(await self._api.create(name, spool, file))
        return replace(status, ended=False)

    def _spool(self, name: str) -> Spool:
        if name not in self._spools:
            raise Failed(Fault("lost", "The actor that held the batch died before it was sent."))
        return self._spools[name]

    async def find(
        self, name: str, requests: int, since: float, others: Collection[str]
    ) -> BatchStatus | bool:
        """Return the batch of this name, or else whether some batch may yet turn out to be it."""
        possible = False
        async for batch in self._api.candidates(name, requests, since):
            status = self._api.status(batch)
            if status.id in others or f"{name} {status.id}" in self._strangers:
                continue
            if is_named := await self._api.is_named(batch, name):
                return status
            possible |= is_named is None
            if is_named is False:
                self._strangers.add(f"{name} {status.id}")
        return possible

    async def poll(self, name: str, batch_id: str) -> BatchStatus:
        """Return a batch's status. Once it has ended, `read` starts from its first result."""
        if self._is_embedded and name not in self._spools:
            # The simulator that held it ended with an earlier process.
            self._readings[name] = _Reading(_nothing())
            return BatchStatus(batch_id, "lost", ended=True)
        batch = await self._api.get(batch_id)
        status = self._api.status(batch)
        if not status.ended:
            return status
        self._readings[name] = _Reading(self._api.results(batch))
        if failure := self._api.failure(batch):
            fault = fault_of(error_in(*failure), {}, self._endpoint.provider)
            message = fault.message.partition(": ")[2]
            fault = replace(fault, message=f"The batch failed: {message}")
            return replace(status, fault=self._transport.without_key(fault))
        return status

    async def read(self, name: str, delivered: int) -> list[tuple[str, Reply]]:
        """Return the next results by work id, and none after the last."""
        reading, size = self._readings[name], 0
        replies: list[tuple[str, Reply]] = []
        async for key, status, document in reading.results:
            reading.seen.add(key)
            reply = self._reply(name, status, document)
            replies.append((key.removeprefix(f"{name}-"), reply))
            size += len(reply.text)
            if len(replies) == _MOST_REPLIES or size > _MOST_CHARACTERS:
                break
        if not replies:
            del self._readings[name]
            if (seen := len(reading.seen)) < delivered:  # The rest are paid for, so not yet lost.
                raise NotAReply(f"{seen:,} results of a batch that has {delivered:,}")
        return replies

    async def delete_upload(self, name: str, file: str | None) -> None:
        self._readings.pop(name, None)  # It may hold the whole of the results.
        if not self._is_embedded or name in self._spools:
            await self._api.delete_upload(name, file)

    def _reply(self, name: str, status: int, document: Any) -> Reply:
        self._simulated |= self._http.simulated
        if status == UNDONE:
            reply = Reply(fault=Fault("server", "The batch expired or was cancelled before it."))
            return self._safe(reply, None)
        try:
            with self._transport.failures():
                self._transport.check(status, document, {})
                reply = with_tool_calls(self._wire.read(document, _SAMPLE), document)
        except Failed as failure:
            sent = self._spools[name].sample if name in self._spools else self._first_sample
            reply = self._failed(sent, failure, self._wire.usage(document))
        # How long a batch waited says nothing of the model's speed.
        return self._safe(reply, None)

    async def aclose(self) -> None:
        for spool in self._spools.values():
            spool.file.close()
        await super().aclose()


async def _nothing() -> AsyncIterator[Result]:
    results: list[Result] = []
    for result in results:
        yield result
