"""Anthropic's Messages."""

from typing import Any, ClassVar, Literal

from peerjury.actors.bodies import NotAReply, at, count_at, list_at, text_at
from peerjury.actors.calls import Endpoint, Prompt, Reply, Usage
from peerjury.actors.providers.faults import ProviderError
from peerjury.actors.providers.schemas import closed
from peerjury.actors.providers.wire import (
    Provider,
    Request,
    Wire,
    broken_off,
    marked,
)
from peerjury.actors.wire_messages import anthropic_messages, anthropic_tools

_VERSION = "2026-10-21"
_PREVIOUS_VERSION = "2023-06-01"
_FORMAT = "output_config.format"
_CACHE = "cache_control"
_NO_THINKING = "disabled"
_SAMPLING = {"temperature", "top_p", "top_k"}
_CHAT_FIELDS = {"temperature", "thinking", "top_p"}
"""The fields that its Chat Completions endpoint also reads."""
_FORMAT_FIELDS = r"output_config|output[_ ]format|schemas?|json_schema|structured outputs?|grammar"
_FINISH: dict[str, Literal["length", "refusal"]] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "refusal",
}


class Anthropic(Wire):
    name = "anthropic"
    chat_path: ClassVar[str | None] = "/chat/completions"
    nearest_effort: ClassVar = {"minimal": "low"}

    def __init__(self, endpoint: Endpoint, provider: Provider) -> None:
        super().__init__(endpoint, provider)
        self._url = self.url("/messages")
        # The current version refuses every sampling setting.
        if endpoint.temperature is not None or _SAMPLING & endpoint.params.keys():
            self.refused.add(_VERSION)
        if "claude-sonnet-5-5" in endpoint.model_id:
            self.refused.add(_NO_THINKING)

    def authorization(self, key: str) -> dict[str, str]:
        return {"x-api-key": key}

    def request(self, prompt: Prompt) -> Request:
        body: dict[str, Any] = {
            "model": self.endpoint.model_id,
            "messages": anthropic_messages(prompt.turns),
            "max_tokens": self.cap(prompt),
        }
        if prompt.tools:
            body["tools"] = anthropic_tools(prompt.tools)
        if prompt.prefixes and _CACHE not in (*self.refused, *self.endpoint.params):
            body["messages"] = marked(prompt, {_CACHE: {"type": "ephemeral"}})
        if self.endpoint.temperature is not None:
            body["temperature"] = self.endpoint.temperature
        wanted = None if _FORMAT in self.refused else prompt.schema
        if wanted and (schema := closed(wanted, bounds=False)):
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        body = self.with_settings(body)
        if prompt.system:
            body["system"] = prompt.system
        version = _PREVIOUS_VERSION if _VERSION in self.refused else _VERSION
        return Request(self._url, body, {"anthropic-version": version})

    def effort_fields(self, effort: str) -> dict[str, Any]:
        if effort == "none":
            off = "between_tools" if _NO_THINKING in self.refused else _NO_THINKING
            return {"thinking": {"type": off}}
        return {"output_config": {"effort": effort}}

    def adapt_effort(self, sent: Request, error: ProviderError) -> str | None:
        ours = self.endpoint.effort == "none" and "thinking" not in self.endpoint.params
        if (
            ours
            and at(sent.body, "thinking", "type") == _NO_THINKING
            and error.says("between_tools")
        ):
            return self.drop(_NO_THINKING, of="thinking.type")
        return None

    def chat_settings(self) -> dict[str, Any]:
        return {name: value for name, value in self.settings().items() if name in _CHAT_FIELDS}

    def avoids_chat(self) -> bool:
        return bool(self.settings().keys() - _CHAT_FIELDS)

    def adapt(self, sent: Request, error: ProviderError) -> str | None:
        if at(sent.body, "messages", 0, "content", 0, _CACHE) and error.names(_CACHE):
            return self.drop(_CACHE)
        ours = at(self.endpoint.params, "output_config", "format") is None
        if ours and at(sent.body, "output_config", "format") and error.names(_FORMAT_FIELDS):
            return self.drop(_FORMAT)
        version = sent.headers.get("anthropic-version") or at(sent.body, "anthropic_version")
        if version == _VERSION and error.names("anthropic[-_]version"):
            return self.drop(_VERSION, of="anthropic-version")
        return None

    def read(self, document: Any, prompt: Prompt) -> Reply:
        reason, usage = text_at(document, "stop_reason"), self.usage(document)
        served = text_at(document, "model") or None
        if reason == "schema_enforcement_failed":
            return Reply(served=served, usage=usage, fault=broken_off(reason, usage))
        if reason not in _FINISH and not isinstance(at(document, "content"), list):
            raise NotAReply("JSON with no content")
        blocks = list_at(document, "content")
        text = "".join(text_at(block, "text") for block in blocks if at(block, "type") == "text")
        if reason == "refusal":
            text = text or text_at(document, "stop_details", "explanation")
        return Reply(text=text, finish=_FINISH.get(reason, "stop"), served=served, usage=usage)

    def usage(self, document: Any) -> Usage | None:
        usage = at(document, "usage")
        fresh, output = count_at(usage, "input_tokens"), count_at(usage, "output_tokens")
        cached = count_at(usage, "cache_read_input_tokens") or 0
        written = count_at(usage, "cache_creation_input_tokens") or 0
        if fresh is None or output is None or not fresh + cached + written + output:
            return None
        thinking = count_at(usage, "output_tokens_details", "thinking_tokens") or 0
        return Usage(fresh + cached + written, output, cached, written, min(thinking, output))
