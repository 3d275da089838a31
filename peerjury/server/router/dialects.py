"""A caller's request, as each provider wants it."""

from dataclasses import replace
from typing import Any, Literal

from peerjury.actors.bodies import text_at
from peerjury.actors.calls import Message, Prompt
from peerjury.actors.providers.presets import chosen_cap
from peerjury.actors.providers.registry import wire_for
from peerjury.actors.providers.wire import Request, Wire
from peerjury.server.router import gemini
from peerjury.server.router.anthropic import message_fields
from peerjury.server.router.chat import Chat, text_of

_CAPS = ("max_completion_tokens", "max_tokens")
_ROLES: dict[str, Literal["system", "assistant"]] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
}
_PLAIN_FIELDS = {"model", "messages", "stream", "stream_options", "temperature", "user", *_CAPS}


def compatible_request(wire: Wire, chat: Chat) -> Request:
    """Address the OpenAI-compatible endpoint. The plan's settings fill what the caller left out."""
    endpoint = wire.endpoint
    if chat.body.keys() & {"reasoning", "reasoning_effort"}:
        wire = wire_for(replace(endpoint, effort=None))
    body = {**wire.chat_settings(), **chat.body, "model": endpoint.model_id}
    if endpoint.temperature is not None and "temperature" not in endpoint.params:
        body.setdefault("temperature", endpoint.temperature)
    known = wire.provider.is_own_address(endpoint.base_url) or endpoint.provider != "openai"
    # Anthropic needs a cap.
    planned = endpoint.max_tokens if wire.name == "anthropic" else chosen_cap(endpoint)
    # An unknown OpenAI-compatible server gets the cap under the name that the caller chose.
    if known or not _cap(chat):
        body = {name: value for name, value in body.items() if name not in _CAPS}
        if cap := _cap(chat) or planned:
            body[wire.provider.cap_field if known else "max_tokens"] = cap
    if endpoint.provider == "mistral":
        body.pop("stream_options", None)  # It refuses the field, and always sends the usage.
    # A compressed stream would arrive in bursts.
    return Request(wire.url(wire.chat_path or ""), body, {"accept-encoding": "identity"})


def native_request(wire: Wire, chat: Chat) -> tuple[Wire, Request] | None:
    """Put a conversation in the provider's own format. None where anything would be lost."""
    asked = {name for name, value in chat.body.items() if value is not None}
    plain = not (asked - _PLAIN_FIELDS or chat.uses_tools) and chat.is_text
    lost = "functions" in asked or chat.body.get("n") not in (None, 1)
    lost |= wire.name == "gemini" and bool(asked - _PLAIN_FIELDS - gemini.FIELDS)
    if not plain and (wire.name not in ("anthropic", "gemini") or lost):
        return None
    temperature = chat.body.get("temperature", wire.endpoint.temperature)
    cap = _cap(chat) or wire.endpoint.max_tokens
    endpoint = replace(wire.endpoint, temperature=temperature, max_tokens=cap)
    if wire.name == "gemini" and (effort := text_at(chat.body, "reasoning_effort")):
        endpoint = replace(endpoint, effort=effort)
    tuned = wire_for(endpoint)
    tuned.refused |= wire.refused
    said = (Message(_ROLES.get(text_at(m, "role"), "user"), text_of(m)) for m in chat.messages)
    request = tuned.request(Prompt(said))
    if not plain and wire.name == "gemini":
        request = replace(request, body=gemini.with_chat(dict(request.body or {}), chat))
    elif not plain:
        body = dict(request.body or {})
        request = replace(request, body=body | message_fields(chat, body))
    return tuned, request


def _cap(chat: Chat) -> Any:
    return next(filter(None, map(chat.body.get, _CAPS)), None)
