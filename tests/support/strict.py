"""Three providers that refuse what the real ones are known to, and what their SDKs cannot type.

Whatever is not refused is answered by simulated models.
"""

import re
from collections.abc import Iterator
from functools import cache

import httpx
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from google.genai import types as google
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter, ValidationError

from tests.support.mock import error

KEY = "for-the-mock"
CURRENT = (
    "gpt-6-luna",
    "gpt-6-sol",
    "claude-haiku-5-5",
    "claude-opus-5-5",
    "gemini-3.8-flash",
)
INVALID = "Request contains an invalid argument."
_adapter = cache(TypeAdapter)


class Strict:
    """A `Mock.respond` that notes each refusal."""

    def __init__(self, simulated_url):
        self.refusals, self.gemini_takes_schemas = [], True
        self.upstream = httpx.Client(base_url=simulated_url, trust_env=False)

    def __call__(self, sent):
        if refusal := next(self._faults(sent), None):
            self.refusals.append(refusal)
            return 400, error(refusal, type="invalid_request_error", status="INVALID_ARGUMENT")
        reply = self.upstream.post(sent.path, json=sent.body)
        return reply.status_code, reply.content

    def _faults(self, sent):
        gemini = re.fullmatch(r"/v1beta/models/(.+):generateContent", sent.path)
        model = gemini[1] if gemini else sent.body.get("model")
        if model not in CURRENT:
            yield f"The model {model} does not exist."
        if gemini:
            yield from _gemini(sent, self.gemini_takes_schemas)
        else:
            yield from {"/v1/chat/completions": _openai, "/v1/messages": _anthropic}[sent.path](
                sent
            )


def _openai(sent):
    body = sent.body
    if sent.headers.get("authorization") != f"Bearer {KEY}":
        yield "Incorrect API key provided."
    yield from _untyped(CompletionCreateParamsNonStreaming, body)
    yield from (f"Unsupported parameter: '{name}'." for name in {"max_tokens", "stop"} & {*body})
    if body.get("temperature", 1) != 1:
        yield "Unsupported value: 'temperature'."
    form = body.get("response_format", {})
    if form.get("type") == "json_object" and "json" not in str(body["messages"]).lower():
        yield "'messages' must contain the word 'json'."
    if named := form.get("json_schema"):
        if not re.fullmatch(r"[\w-]{1,64}", named["name"], re.ASCII):
            yield "Invalid 'response_format.json_schema.name'."
        for node in _nodes(named["schema"]) if named.get("strict") else ():
            if _is_open(node) or {*node.get("properties", ())} != {*node.get("required", ())}:
                yield "Invalid schema for response_format: an object is open or has optional keys."


def _anthropic(sent):
    body, version = sent.body, sent.headers.get("anthropic-version")
    if sent.headers.get("x-api-key") != KEY:
        yield "invalid x-api-key"
    if version not in ("2026-10-21", "2023-06-01"):
        yield "anthropic-version: header is required"
    yield from (f"{name}: not supported" for name in {"temperature", "top_p", "top_k"} & {*body})
    yield from _untyped(MessageCreateParamsNonStreaming, body)
    if body["max_tokens"] > 21_333:
        yield "max_tokens: too large for a call that is not streamed"
    banned = {"minimum", "maximum", "minLength", "maxLength", "oneOf", "$ref"}
    for node in _nodes(body.get("output_config", {}).get("format", {}).get("schema", {})):
        if _is_open(node) or banned & {*node}:
            yield f"output_config.format.schema: {sorted(node)} is not supported"


def _gemini(sent, takes_schemas):
    body = dict(sent.body)
    if sent.headers.get("x-goog-api-key") != KEY:
        yield "API key not valid."
    config = body.pop("generationConfig", {})
    try:
        google.GenerationConfig.model_validate(config)
        for content in body.pop("contents"):
            google.Content.model_validate(content)
    except ValidationError as invalid:
        yield str(invalid)
    yield from (f"Unknown name {name}" for name in body)
    if "responseJsonSchema" in config:
        alone = "responseSchema" not in config
        if not (takes_schemas and alone and config.get("responseMimeType") == "application/json"):
            yield INVALID


def _untyped(params, body):
    """Validating drops the keys that a type does not know, so the body must come back whole."""
    try:
        if _plain(_adapter(params).validate_python(body)) != body:
            yield "Unknown parameter."
    except ValidationError as invalid:
        yield str(invalid)


def _plain(value):
    """Pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return [*map(_plain, value)] if isinstance(value, list | Iterator) else value


def _nodes(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for each in [*inner, *filter(None, [schema.get("items")])]:
        yield from _nodes(each)


def _is_open(node):
    return node.get("type") == "object" and node.get("additionalProperties") is not False
