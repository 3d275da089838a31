"""A caller's request, as each provider wants it."""

from dataclasses import replace
from typing import Any

from peerjury.actors.calls import Endpoint, Prompt
from peerjury.actors.providers.bodies import at
from peerjury.actors.providers.clients import WIRES
from peerjury.actors.providers.openai import OpenAI, chat_effort
from peerjury.actors.providers.presets import PRESETS, is_own_address
from peerjury.actors.providers.wire import Request, Wire
from peerjury.events.plan.models import ModelSpec
from peerjury.server.router.chat import Chat, text_of

_CAPS = ("max_completion_tokens", "max_tokens")
_SYSTEM = ("system", "developer")
_PLAIN_FIELDS = {"model", "messages", "stream", "stream_options", "temperature", "user", *_CAPS}
# The fields of the providers' own formats that their OpenAI-compatible endpoints also read.
_ANTHROPIC_SHARES = {"temperature", "thinking", "top_p"}
_GEMINI_SHARES = {"temperature": "temperature", "topP": "top_p", "stopSequences": "stop"}


def compatible_request(wire: Wire, chat: Chat) -> Request:
    """Address the OpenAI-compatible endpoint. The plan's settings fill what the caller left out."""
    endpoint = wire.endpoint
    preset = PRESETS[endpoint.provider]
    body = {**_chat_settings(endpoint, chat), **chat.body, "model": endpoint.model_id}
    known = is_own_address(endpoint.provider, endpoint.base_url) or endpoint.provider != "openai"
    # Anthropic needs a cap.
    planned = endpoint.max_tokens if preset.wire == "anthropic" else chosen_cap(endpoint)
    # An unknown OpenAI-compatible server gets the cap under the name that the caller chose.
    if known or not _cap(chat):
        body = {name: value for name, value in body.items() if name not in _CAPS}
        if cap := _cap(chat) or planned:
            body[preset.cap_field if known else "max_tokens"] = cap
    if endpoint.provider == "mistral":
        body.pop("stream_options", None)  # It refuses the field, and always sends the usage.
    path = "/openai/chat/completions" if preset.wire == "gemini" else "/chat/completions"
    return Request(wire.url(path), body)


def chosen_cap(endpoint: Endpoint) -> int | None:
    """Return the plan's cap, unless it is the default, which may be over the server's limit.

    A stored plan spells out its defaults, so only the value tells.
    """
    default = ModelSpec.model_fields["max_tokens"].default
    return None if endpoint.max_tokens == default else endpoint.max_tokens


def _chat_settings(endpoint: Endpoint, chat: Chat) -> dict[str, Any]:
    """Return those of the plan's settings that the OpenAI-compatible endpoint has a field for."""
    format_ = PRESETS[endpoint.provider].wire
    if chat.body.keys() & {"reasoning", "reasoning_effort"}:
        endpoint = replace(endpoint, effort=None)
    fields = native_settings(endpoint)
    if format_ == "anthropic":
        fields = {name: fields[name] for name in _ANTHROPIC_SHARES & fields.keys()}
    elif format_ == "gemini":
        config = fields.get("generationConfig", {})
        fields = {name: config[its] for its, name in _GEMINI_SHARES.items() if its in config}
        fields |= chat_effort(endpoint)
    if endpoint.temperature is not None and "temperature" not in endpoint.params:
        fields = {"temperature": endpoint.temperature, **fields}
    return fields


def native_settings(endpoint: Endpoint) -> dict[str, Any]:
    """Return the fields that `effort` and `params` add to a request in the provider's format."""
    format_ = PRESETS[endpoint.provider].wire
    if format_ == "openai":
        return OpenAI(endpoint).with_params(chat_effort(endpoint))
    body = WIRES[format_](replace(endpoint, temperature=None)).request(Prompt("")).body or {}
    body.get("generationConfig", {}).pop("maxOutputTokens", None)
    ours = ("model", "messages", "contents", "max_tokens")
    return {name: value for name, value in body.items() if name not in ours and value != {}}


def needs_native(endpoint: Endpoint) -> bool:
    """Say whether the OpenAI-compatible endpoint would lose a setting that was ranked."""
    match PRESETS[endpoint.provider].wire:
        case "anthropic":
            return bool(native_settings(endpoint).keys() - _ANTHROPIC_SHARES)
        case "gemini":
            config = at(endpoint.params, "generationConfig") or {}
            return bool({*endpoint.params, *config} - {"generationConfig", *_GEMINI_SHARES})
    return False


def native_request(endpoint: Endpoint, chat: Chat) -> tuple[Wire, Request] | None:
    """Translate a plain conversation into Anthropic's or Gemini's own format.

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
