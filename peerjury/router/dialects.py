"""A caller's request, as each provider wants it."""

from dataclasses import replace
from typing import Any

from peerjury.actors.calls import Endpoint, Prompt
from peerjury.actors.providers.clients import WIRES
from peerjury.actors.providers.presets import PRESETS, is_own_address
from peerjury.actors.providers.wire import Request, Wire
from peerjury.router.chat import Chat, text_of

_CAPS = ("max_completion_tokens", "max_tokens")
_SYSTEM = ("system", "developer")
_PLAIN_FIELDS = {"model", "messages", "stream", "stream_options", "temperature", "user", *_CAPS}


def compatible_request(wire: Wire, chat: Chat) -> Request:
    """Address the OpenAI-compatible endpoint. The plan's settings fill what the caller left out."""
    endpoint = wire.endpoint
    preset = PRESETS[endpoint.provider]
    # Anthropic's and Gemini's params are fields of their own formats; only `thinking` carries over.
    settings = {
        name: value
        for name, value in {"temperature": endpoint.temperature, **endpoint.params}.items()
        if value is not None and (preset.wire == "openai" or name in ("temperature", "thinking"))
    }
    body = {**settings, **chat.body, "model": endpoint.model_id}
    own = is_own_address(endpoint.provider, endpoint.base_url)
    # An unknown OpenAI-compatible server gets the cap under the name that the caller chose.
    if own or endpoint.provider != "openai":
        body = {name: value for name, value in body.items() if name not in _CAPS}
        if cap := _cap(chat) or (preset.wire == "anthropic" and endpoint.max_tokens):
            body[preset.cap_field] = cap
    if endpoint.provider == "mistral":
        body.pop("stream_options", None)  # It refuses the field, and always sends the usage.
    path = "/openai/chat/completions" if preset.wire == "gemini" else "/chat/completions"
    return Request(wire.url(path), body)


def native_request(endpoint: Endpoint, chat: Chat) -> tuple[Wire, Request] | None:
    """Translate a plain conversation, for a gateway that has only Anthropic's or Gemini's format.

    Return None where anything would be lost.
    """
    format_ = PRESETS[endpoint.provider].wire
    asked = {name for name, value in chat.body.items() if value is not None}
    if format_ == "openai" or asked - _PLAIN_FIELDS or chat.uses_tools or not chat.is_text:
        return None
    temperature = chat.body.get("temperature", endpoint.temperature)
    cap = _cap(chat) or endpoint.max_tokens
    wire = WIRES[format_](replace(endpoint, temperature=temperature, max_tokens=cap))
    request = wire.request(Prompt(""))
    system = "\n\n".join(text_of(each) for each in chat.messages if each.get("role") in _SYSTEM)
    turns = [(m.get("role"), text_of(m)) for m in chat.messages if m.get("role") not in _SYSTEM]
    said: dict[str, Any]
    if format_ == "anthropic":
        said = {"messages": [{"role": role, "content": text} for role, text in turns]}
        said |= {"system": system} if system else {}
    else:
        sides = (("model" if role == "assistant" else "user", text) for role, text in turns)
        said = {"contents": [{"role": role, "parts": [{"text": text}]} for role, text in sides]}
        said |= {"systemInstruction": {"parts": [{"text": system}]}} if system else {}
    return wire, replace(request, body={**(request.body or {}), **said})


def _cap(chat: Chat) -> Any:
    return next(filter(None, map(chat.body.get, _CAPS)), None)
