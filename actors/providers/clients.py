"""The client of one model or search service.

Every model actor imports this at start-up, so nothing heavy is imported for a real provider.
"""

import asyncio
import re
import time
from dataclasses import astuple, replace
from typing import Any

from peerjury.actors.bodies import text_at
from peerjury.actors.calls import (
    FUNCTION,
    SIMULATED_HEADER,
    Client,
    Endpoint,
    Fault,
    Prompt,
    Reply,
    Usage,
)
from peerjury.actors.providers.faults import ProviderError
from peerjury.actors.providers.tool_calls import with_tool_calls
from peerjury.actors.providers.transport import Failed, Transport, cause_of, encodable
from peerjury.actors.providers.wire import Request

CONNECT_S = 15
_MOST_PARTS = 16
_LONGEST_ID = 300
_CAP_FIELDS = r"max_tokens|max_completion_tokens|max_?output_?tokens"
_EFFORT_FIELDS = r"(reasoning[_. ])?effort|thinking[_ ]?(level|budget|config|\.type)"
_CAP_USED_UP = "could not finish the message because max_tokens"


def open_client(endpoint: Endpoint) -> Client:
    if endpoint.provider == FUNCTION:
        from peerjury.actors.providers.functions import FunctionClient

        return FunctionClient(endpoint)
    return HttpClient(Transport(endpoint, CONNECT_S))


class HttpClient:
    """Sends a prompt once. Whatever happens comes back as a `Reply` that is safe to log."""

    def __init__(self, transport: Transport) -> None:
        self._transport, self._secrets = transport, transport.secrets
        self._wire, self._endpoint = transport.wire, transport.wire.endpoint
        self._simulated = self._endpoint.persona is not None

    async def send(self, prompt: Prompt) -> Reply:
        if self._secrets.problem:
            return Reply(fault=Fault("denied", self._secrets.problem))
        started = time.perf_counter()
        deadline = asyncio.get_running_loop().time() + self._endpoint.timeout_s
        try:
            request = self._wire.request(_encodable(prompt))
            reply, document = await self._exchange(request, prompt, deadline)
            for _ in range(_MOST_PARTS - 1):
                if reply.fault or not (sequel := self._wire.sequel(request, document, reply)):
                    break
                part, document = await self._exchange(sequel, prompt, deadline)
                reply = _joined(reply, part)
        except Exception as error:
            # Only the request can be at fault here: `_exchange` answers for all that follows.
            reply = Reply(fault=Fault("denied", f"No request could be made: {cause_of(error)}"))
        return self._safe(reply, time.perf_counter() - started)

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _exchange(
        self, request: Request, prompt: Prompt, deadline: float
    ) -> tuple[Reply, Any]:
        sending, document = self._transport.open(self._wire, request), None
        try:
            with self._transport.failures():
                # One deadline for the call: a trickle of blank lines outlasts any read timeout.
                async with asyncio.timeout_at(deadline), sending as response:
                    self._simulated |= SIMULATED_HEADER in response.headers
                    _, document = await self._transport.receive(response)
                reply = with_tool_calls(self._wire.read(document, prompt), document)
                if tier := text_at(document, "service_tier"):
                    reply = replace(reply, service_tier=tier)
                return reply, document
        except Failed as failure:
            usage = self._wire.usage(failure.document or document)
            return self._failed(request, failure, usage), None

    def _failed(self, sent: Request, failure: Failed, usage: Usage | None) -> Reply:
        fault = failure.fault
        if error := failure.provider_error:
            if error.status == 400 and error.says(_CAP_USED_UP):
                # OpenAI's way to say that reasoning took the whole cap. The model is healthy.
                return Reply(finish="length", usage=usage)
            fault = self._with_remedy(sent, fault, error)
        return Reply(usage=usage, fault=replace(fault, maybe_billed=False) if usage else fault)

    def _with_remedy(self, sent: Request, fault: Fault, error: ProviderError) -> Fault:
        if error.status in (400, 422):
            if dropped := self._wire.adapt_effort(sent, error):
                return Fault("adapted", f"The server refuses {dropped}. {fault.message}")
            if remedy := self._plan_remedy(error):
                return Fault("denied", f"{remedy} {fault.message}")
        if fault.kind == "rejected" or error.status in (404, 500, 501):
            if dropped := self._wire.lower_cap(sent, error) or self._wire.adapt(sent, error):
                return Fault("adapted", f"The server refuses {dropped}. {fault.message}")
            # Every prompt would meet the same refusal, and a fixed plan should try them again.
            if fault.kind == "rejected" and (setting := self._refused_setting(error)):
                return Fault("denied", f"Change this model's {setting}. {fault.message}")
        if fault.kind == "denied" and (remedy := self._remedy(error.status)):
            return replace(fault, message=f"{remedy} {fault.message}")
        return fault

    def _plan_remedy(self, error: ProviderError) -> str | None:
        """Name what only the plan can fix. Without its effort, another model would be ranked."""
        if self._endpoint.effort is not None and error.names(_EFFORT_FIELDS):
            return "Change this model's effort."
        if error.names("anthropic-workspace-id"):
            return "Give this model headers: {anthropic-workspace-id: YOUR_WORKSPACE_ID}."
        return None

    def _refused_setting(self, error: ProviderError) -> str | None:
        if error.says(r"context|too long|prompt|input (length|tokens)"):
            return None
        if error.names(_CAP_FIELDS):
            return "max_tokens"
        if self._endpoint.effort is not None and error.names_nothing:
            return "effort"
        if self._endpoint.temperature is not None and error.names("temperature"):
            return "temperature"
        blamed = (name for name in self._endpoint.params if error.names(re.escape(name)))
        return next((f"params.{name}" for name in blamed), None)

    def _remedy(self, status: int) -> str | None:
        if status == 403 and self._endpoint.provider == "searxng":
            return "Add json to search.formats in SearXNG's settings.yml."
        if status in (401, 403) and self._transport.tokens:
            return "Check that your Google account may use Vertex AI in this project."
        if status in (401, 403) and self._endpoint.variables:
            return f"Check the key in {' and '.join(self._endpoint.variables)}."
        if status in (401, 403):
            return "No key was sent; name its variable in api_key_env."
        if 300 <= status < 400:
            return "Redirects are not followed; give the final address as base_url."
        return "Check the model's id and base_url." if status in (404, 405) else None

    def _safe(self, reply: Reply, latency_s: float | None) -> Reply:
        return replace(
            reply,
            text=encodable(self._secrets.out_of_reply(reply.text)),
            served=reply.served
            and encodable(self._secrets.out_of_reply(reply.served))[:_LONGEST_ID],
            latency_s=latency_s,
            simulated=self._simulated,
            fault=reply.fault and self._transport.without_key(reply.fault),
        )


def _encodable(prompt: Prompt) -> Prompt:
    if all(each.text.isascii() for each in prompt.messages):
        return prompt
    said = tuple(replace(each, text=encodable(each.text)) for each in prompt.messages)
    return replace(prompt, messages=said)


def _joined(first: Reply, then: Reply) -> Reply:
    """Add a part to a reply. If the part failed, so did the call, and all parts are billed."""
    usage = first.usage if then.fault else None
    if first.usage and then.usage:
        usage = Usage(*map(sum, zip(astuple(first.usage), astuple(then.usage), strict=True)))
    text = "" if then.fault else first.text + then.text
    return replace(then, text=text, usage=usage, served=then.served or first.served)
