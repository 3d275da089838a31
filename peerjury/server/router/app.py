"""The endpoint: `/chat/completions` and `/models`."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import quote

import orjson
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from peerjury.actors.bodies import at
from peerjury.actors.providers.faults import ProviderError
from peerjury.actors.providers.transport import Failed
from peerjury.app.routing.policy import Policy
from peerjury.events.plan.routing import DEFAULT_TASK
from peerjury.projections.routing.routes import unknown_task
from peerjury.server.router.chat import Chat, as_event, gathered
from peerjury.server.router.errors import Refused
from peerjury.server.router.route_table import RouteTable
from peerjury.server.router.shadow import ShadowTrial, TimedReply
from peerjury.server.router.upstream import UpstreamAnswer


class Router:
    """Serves whatever policy the route table holds."""

    def __init__(
        self, table: RouteTable, tell: Callable[[str], None], trial: ShadowTrial | None = None
    ) -> None:
        self._table, self._tell, self._trial = table, tell, trial
        self._started = int(time.time())

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        following = asyncio.create_task(self._table.follow())
        if self._trial:
            self._trial.start()
        try:
            yield
        finally:
            following.cancel()
            if self._trial:
                await self._trial.finish()
            await self._table.aclose()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            match request.method, request.path_params["path"].rstrip("/").split("/", 1):
                case "POST", ["chat", "completions"]:
                    chat = Chat.read(await request.body())
                    return await _while_wanted(self._complete(chat, send), receive)
                case "GET", ["models"]:
                    names = (r.name for r in self._table.policy.routes.routes if r.primary)
                    found: object = {"object": "list", "data": list(map(self._card, names))}
                case "GET", ["models", name]:
                    self._choose(self._table.policy, name, None)
                    found = self._card(name)
                case _:
                    known = "This server has POST /v1/chat/completions and GET /v1/models."
                    raise Refused(404, "unknown_url", known)
            response = Response(orjson.dumps(found), media_type="application/json")
        except Refused as refusal:
            response = refusal.response()
        return await response(scope, receive, send)

    def _card(self, name: str) -> dict[str, object]:
        return {"id": name, "object": "model", "created": self._started, "owned_by": "peerjury"}

    def _choose(
        self, policy: Policy, name: str, chat: Chat | None
    ) -> tuple[list[str], dict[str, str]]:
        """Return the models to try, in order, and what the headers say of the choice."""
        route = policy.route(name)
        if route is None and self._trial and name in self._trial.incumbent_names:
            route = policy.route(DEFAULT_TASK)
        if route is None:
            task, _, tier = name.rpartition(":")
            message = unknown_task(name, [each.task for each in policy.routes.tasks])
            if policy.route(task):
                message = (
                    f"There is no tier {tier!r}. The tiers are best, cheap and, where the plan "
                    "sets routing.max_cost_usd or routing.max_latency_s, capped."
                )
            raise Refused(404, "model_not_found", message, param="model")
        reason = "pinned" if route.pinned else "primary"
        if chat and route.tier == "cheap" and (sign := chat.complexity(policy.spec.escalate)):
            route, reason = policy.route(f"{route.task}:best") or route, f"escalated on {sign}"
        if route.primary is None:
            message = f"No model fits the cap for {route.task!r}. Use another tier, or raise it."
            raise Refused(404, "model_not_found", message, param="model")
        models = [each.model for each in (route.primary, route.fallback) if each]
        return models, {"task": route.task, "tier": route.tier, "reason": reason}

    async def _complete(self, chat: Chat, send: Send) -> None:
        policy, asked = self._table.policy, chat
        models, said = self._choose(policy, chat.body["model"], chat)
        routed, sampled = models[0], False
        if trial := self._trial:
            sampled = trial.draws(chat, routed)
            models, said["reason"] = [trial.incumbent], "shadow"
            asked = _with_usage(chat) if sampled and chat.streams else chat
        waiting = sorted(models, key=self._table.is_resting)
        failures: dict[str, Failed] = {}
        for model in waiting:
            if model != models[0]:
                why = failures[models[0]].fault.kind if models[0] in failures else "resting"
                said["reason"] = f"fallback from {models[0]} ({why})"
            headers, started = _headers({**said, "model": model}), time.perf_counter()
            try:
                # The last model is given all the time that it may need.
                stall_s = None if model == waiting[-1] else policy.spec.stall_s
                async with self._table.upstream(model).answer(asked, stall_s) as answer:
                    completion = await self._relay(answer, chat, headers, send, keep=sampled)
            except Failed as failure:
                if failure.fault.kind == "rejected":
                    raise _callers_fault(model, failure, headers) from None
                self._tell(f"{model} failed on {said['task']}: {failure}")
                failures[model] = failure
                continue
            if trial and sampled and completion:
                timed = TimedReply(model, completion, time.perf_counter() - started)
                trial.compare(chat, said["task"], routed, timed)
            return await send({"type": "http.response.body"})
        raise _all_failed(failures, _headers({"task": said["task"], "tier": said["tier"]}))

    async def _relay(
        self, answer: UpstreamAnswer, chat: Chat, headers: dict[str, str], send: Send, *, keep: bool
    ) -> dict[str, Any] | None:
        """Send all but the end of the response. Return the completion, if it is whole and kept."""

        async def write(content: bytes) -> None:
            await send({"type": "http.response.body", "body": content, "more_body": True})

        framing = {"content-type": "application/json", "content-length": str(len(answer.content))}
        if answer.events:
            framing = {"content-type": "text/event-stream", "x-accel-buffering": "no"}
        every = headers | framing | {"cache-control": "no-store"}
        raw = [(name.encode(), value.encode()) for name, value in every.items()]
        await send({"type": "http.response.start", "status": 200, "headers": raw})
        if answer.events is None:
            await write(answer.content)
            return answer.completion
        chunks = []
        try:
            async for event, data in answer.events:
                if keep:
                    chunks.append(data)
                only_usage = at(data, "choices") == [] and at(data, "usage")
                if not (keep and only_usage and not chat.wants_usage):
                    await write(event)
        except Failed as failure:
            # Part of an answer is out, so another model cannot take over.
            message = f"{headers['x-peerjury-model']} broke off in mid-answer: {failure}"
            self._tell(message)
            await write(as_event(Refused(502, "upstream_failed", message).body()))
            return None
        return gathered(chunks) if keep else None


async def _while_wanted(work: Awaitable[None], receive: Receive) -> None:
    """Give up the call, and so stop paying for it, when the caller hangs up."""
    answering = asyncio.ensure_future(work)
    hung_up = asyncio.ensure_future(receive())
    hung_up.add_done_callback(lambda _: answering.cancel())
    try:
        await asyncio.wait([answering])
        with suppress(asyncio.CancelledError):
            answering.result()
    finally:
        hung_up.cancel()


def _with_usage(chat: Chat) -> Chat:
    given = chat.body.get("stream_options")
    options = {**(given if isinstance(given, dict) else {}), "include_usage": True}
    return Chat({**chat.body, "stream_options": options})


def _headers(said: dict[str, str]) -> dict[str, str]:
    return {f"x-peerjury-{name}": quote(value, safe=" /:()@+") for name, value in said.items()}


def _callers_fault(model: str, failure: Failed, headers: dict[str, str]) -> Refused:
    """Hand back an error about the request itself, which another model would share."""
    error = failure.provider_error or ProviderError(400, "")
    status, param = max(error.status, 400), error.param or None
    code = min((c for c in error.codes if not c.endswith("_error")), default="invalid_request")
    return Refused(status, code, f"{model} refused it: {failure}", param=param, headers=headers)


def _all_failed(failures: dict[str, Failed], headers: dict[str, str]) -> Refused:
    faults = [failure.fault for failure in failures.values()]
    kinds = {fault.kind for fault in faults}
    status = 429 if kinds == {"rate_limit"} else 504 if kinds == {"timeout"} else 502
    if status == 429 and (waits := [f.retry_after_s for f in faults if f.retry_after_s]):
        headers = {**headers, "retry-after": str(math.ceil(min(waits)))}
    each = " ".join(f"{model}: {failure}" for model, failure in failures.items())
    code = "rate_limit_exceeded" if status == 429 else "upstream_failed"
    return Refused(status, code, f"No model answered. {each}", headers=headers)
