"""Gemini's generateContent."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar
from urllib.parse import quote

from peerjury.actors.bodies import NotAReply, at, count_at, list_at, text_at
from peerjury.actors.calls import Endpoint, Prompt, Reply, Usage
from peerjury.actors.providers.faults import ProviderError
from peerjury.actors.providers.wire import Provider, Request, Wire, broken_off
from peerjury.actors.wire_messages import gemini_contents, gemini_tools

_BLOCKED = {
    "SAFETY",
    "RECITATION",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "LANGUAGE",
    "MODEL_ARMOR",
    "IMAGE_SAFETY",
    "IMAGE_PROHIBITED_CONTENT",
    "IMAGE_RECITATION",
}
_FORMAT_FIELDS = r"response_?(json_?)?schema|response_?mime_?type|json mode|schema|mime type"
_CHAT_FIELDS = {"temperature": "temperature", "topP": "top_p", "stopSequences": "stop"}
"""What its Chat Completions endpoint calls the fields of generationConfig that it reads."""
_FORMATS = ("responseJsonSchema", "responseMimeType")
_IGNORES_SAMPLING = re.compile(r"gemini-(3\.([5-9]|\d\d)|[4-9]|\d\d\b)")


def ignored_settings(endpoints: Iterable[Endpoint]) -> list[str]:
    """Name the sampling settings that Gemini takes without an error and does not apply."""
    notices = []
    for each in endpoints:
        config = at(each.params, "generationConfig") or each.params
        given = {n: at(config, n) for n in ("temperature", "topP", "topK", "top_p", "top_k")}
        if each.temperature is not None:
            given["temperature"] = each.temperature
        names = [name for name, value in given.items() if value is not None]
        if names and _IGNORES_SAMPLING.search(each.model_id):
            notices.append(
                f"Model {each.name!r} sets {' and '.join(names)}, which Gemini 3.5 and later "
                "ignore. It samples as it does by default, so remove that setting."
            )
    return notices


class Gemini(Wire):
    name = "gemini"
    chat_path: ClassVar[str | None] = "/openai/chat/completions"
    nearest_effort: ClassVar = {"max": "xhigh"}

    def __init__(self, endpoint: Endpoint, provider: Provider) -> None:
        super().__init__(endpoint, provider)
        model = quote(endpoint.model_id.removeprefix("models/"))
        self._url = self.url(f"/models/{model}:generateContent")
        theirs = at(endpoint.params, "generationConfig")
        self._own_format = not any(at(theirs, name) for name in (*_FORMATS, "responseSchema"))

    def authorization(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def request(self, prompt: Prompt) -> Request:
        config: dict[str, Any] = {"maxOutputTokens": self.cap(prompt)}
        if self.endpoint.temperature is not None:
            config["temperature"] = self.endpoint.temperature
        if prompt.schema and self._own_format and "responseMimeType" not in self.refused:
            config["responseMimeType"] = "application/json"
            if "responseJsonSchema" not in self.refused:
                config["responseJsonSchema"] = prompt.schema
        body = {"contents": gemini_contents(prompt.turns), "generationConfig": config}
        if prompt.tools:
            body["tools"] = gemini_tools(prompt.tools)
        body = self.with_settings(body)
        if prompt.system:
            body["systemInstruction"] = {"parts": [{"text": prompt.system}]}
        return Request(self._url, body)

    def effort_fields(self, effort: str) -> dict[str, Any]:
        thinking = {"thinkingBudget": 0} if effort == "none" else {"thinkingLevel": effort.upper()}
        return {"generationConfig": {"thinkingConfig": thinking}}

    def settings(self) -> dict[str, Any]:
        fields = self.with_settings({"generationConfig": {}})
        return {name: value for name, value in fields.items() if value != {}}

    def chat_settings(self) -> dict[str, Any]:
        config = self.settings().get("generationConfig", {})
        fields = {name: config[its] for its, name in _CHAT_FIELDS.items() if its in config}
        return fields | ({"reasoning_effort": self.endpoint.effort} if self.endpoint.effort else {})

    def avoids_chat(self) -> bool:
        config = at(self.endpoint.params, "generationConfig") or {}
        return bool({*self.endpoint.params, *config} - {"generationConfig", *_CHAT_FIELDS})

    def adapt(self, sent: Request, error: ProviderError) -> str | None:
        if self._own_format and error.names(_FORMAT_FIELDS):
            for name in _FORMATS:
                if at(sent.body, "generationConfig", name):
                    either = error.names_nothing and self.endpoint.effort is not None
                    return self.drop(name) + (" or this model's effort" if either else "")
        return None

    def read(self, document: Any, prompt: Prompt) -> Reply:
        candidate, usage = at(document, "candidates", 0), self.usage(document)
        reason = text_at(candidate, "finishReason")
        parts = list_at(candidate, "content", "parts")
        reply = Reply(
            text="".join(text_at(part, "text") for part in parts if not at(part, "thought")),
            served=text_at(document, "modelVersion") or None,
            usage=usage,
        )
        if reason in _BLOCKED or at(document, "promptFeedback", "blockReason"):
            return replace(reply, finish="refusal")
        # Thinking that uses up the cap can leave no candidate at all.
        only_thought = candidate is None and usage is not None and usage.reasoning > 0
        if reason in ("MAX_TOKENS", "CONTINUATION") or only_thought:
            return replace(reply, finish="length")
        if not (reason or parts):
            raise NotAReply("JSON with no candidate")
        if reason not in ("STOP", ""):
            return replace(reply, text="", fault=broken_off(reason, usage))
        return reply

    def sequel(self, sent: Request, document: Any, so_far: Reply) -> Request | None:
        """Ask for the rest of an unfinished reply, while the call's cap has room for it.

        Every part bills the prompt again. That comes out of the output cap, so the parts
        together use no more tokens than the budget reserved for one call.
        """
        candidate = at(document, "candidates", 0)
        token = text_at(candidate, "continuationToken")
        if at(candidate, "finishReason") != "CONTINUATION" or not token or sent.body is None:
            return None
        if so_far.usage is None:
            return None
        cap = count_at(sent.body, "generationConfig", "maxOutputTokens") or 0
        room = cap - so_far.usage.output - so_far.usage.input
        if room <= 0:
            return None
        config = {**sent.body["generationConfig"], "maxOutputTokens": room}
        body = {**sent.body, "generationConfig": config, "continuationToken": token}
        return replace(sent, body=body)

    def usage(self, document: Any) -> Usage | None:
        usage = at(document, "usageMetadata")
        if not (prompt := count_at(usage, "promptTokenCount")):
            return None
        tokens_in = prompt + (count_at(usage, "toolUsePromptTokenCount") or 0)
        thoughts = count_at(usage, "thoughtsTokenCount") or 0
        written, total = count_at(usage, "candidatesTokenCount"), count_at(usage, "totalTokenCount")
        # An absent count is a zero, but a garbled one is unknown.
        if written is None and total is None and "candidatesTokenCount" in usage:
            return None
        output = max((written or 0) + thoughts, (total or 0) - tokens_in)
        cached = min(count_at(usage, "cachedContentTokenCount") or 0, prompt)
        return Usage(tokens_in, output, cached, 0, thoughts)
