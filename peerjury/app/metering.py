"""Calls that are made outside a run, counted and kept within its budget."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from uuid import uuid4

from peerjury.actors.calls import Client, Fault, Prompt, Reply
from peerjury.actors.engine.budget import Budget
from peerjury.actors.engine.job import ModelConfig
from peerjury.actors.engine.recording import call_record
from peerjury.actors.providers.clients import open_client
from peerjury.events.schema import to_record

_NO_MONEY = Fault("cut", "budget_usd cannot cover its next call. Raise it, or lower max_tokens.")


class Meter:
    """Reserves each call's cost as a run does. A call that does not fit gets the fault `cut`."""

    def __init__(self, limit: float | None, configs: Mapping[str, ModelConfig]) -> None:
        self.budget = Budget(limit, configs)
        self.calls = 0
        self._freed = asyncio.Event()

    @property
    def usd(self) -> float | None:
        return None if self.budget.unpriced else self.budget.spent

    def open(self, config: ModelConfig) -> Client:
        return _MeteredClient(self, config)

    async def send(self, client: Client, config: ModelConfig, prompt: Prompt) -> Reply:
        budget, model, work_id = self.budget, config.endpoint.name, uuid4().hex
        while True:
            fitted = budget.fitted(config, prompt)
            most = budget.most(config, fitted)
            if not budget.is_too_soon(model, most) and budget.hold(work_id, model, most):
                break
            if not budget.in_flight:
                return Reply(fault=_NO_MONEY)
            await self._freed.wait()
        reply = await client.send(fitted)
        request = {"work_id": work_id, "step": "check", "attempt": 1, "prompt_sha256": ""}
        budget.release(work_id)
        budget.note(to_record(call_record(reply, config, most, **request)))
        self.calls += 1
        self._freed.set()
        self._freed = asyncio.Event()
        # A reply that a lowered cap cut short says nothing about the model.
        is_cut = fitted.max_tokens != prompt.max_tokens and reply.finish == "length"
        return Reply(fault=_NO_MONEY) if is_cut else reply


class _MeteredClient:
    def __init__(self, meter: Meter, config: ModelConfig) -> None:
        self._meter, self._config = meter, config
        self._client = open_client(replace(config.endpoint, concurrency=1))

    async def send(self, prompt: Prompt) -> Reply:
        return await self._meter.send(self._client, self._config, prompt)

    async def aclose(self) -> None:
        await self._client.aclose()
