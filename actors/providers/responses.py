"""OpenAI's Responses, for the models that Chat Completions does not serve."""

import math
import re
from dataclasses import replace
from typing import Any

from peerjury.actors.bodies import at, count_at, list_at, text_at
from peerjury.actors.calls import Endpoint, Prompt, Reply, Usage
from peerjury.actors.providers.faults import ProviderError
from peerjury.actors.providers.openai import OpenAI
from peerjury.actors.providers.wire import Provider, Request, broken_off
from peerjury.actors.wire_messages import responses_tools

_CHAT = "Chat Completions"
_NO_CHAT_IDS = re.compile(r"(gpt-|o\d).*-(pro|codex|deep-research)\b|codex-")
_SAYS_NO_CHAT = (
    r"v1/responses|responses api|not a chat model|chatCompletion operation does not work"
    r"|OperationNotSupported|requested operation is unsupported"
)
_FORMAT_FIELDS = r"text\.format|json[_ ](schema|object|mode)|structured outputs?"


class ChatOrResponses(OpenAI):
    """Speaks Chat Completions until the model turns out to have only Responses."""

    def __init__(self, endpoint: Endpoint, provider: Provider) -> None:
        super().__init__(endpoint, provider)
        url = self.url("/responses")
        if endpoint.provider == "azure":  # Here the deployment is named in the body alone.
            url = url.copy_with(raw_path=re.sub(rb"/deployments/[^/]+", b"", url.raw_path))
        self._responses_url = url
        self._known = endpoint.provider == "openai" and bool(_NO_CHAT_IDS.match(endpoint.model_id))
        self._needs_responses = self._reaches_openai and endpoint.effort == "max"
        # A gateway may translate, so it is asked in the usual format first.
        if (self._known or self._needs_responses) and self._is_own:
            self.refused.add(_CHAT)

    def request(self, prompt: Prompt) -> Request:
        if _CHAT not in self.refused:
            return super().request(prompt)
        body: dict[str, Any] = {
            "model": self.endpoint.model_id,
            "store": False,
            **self._no_cache_write(),
        }
        if self.endpoint.temperature is not None:
            body["temperature"] = self.endpoint.temperature
        if prompt.tools:
            body["tools"] = responses_tools(prompt.tools)
        if form := self._response_format(prompt):
            body["text"] = {"format": {"type": form["type"], **form.get("json_schema", {})}}
        # Params of these two names may neither replace the prompt nor raise the budget's cap.
        cap = min(self.cap(prompt), count_at(self.endpoint.params, "max_output_tokens") or math.inf)
        ours = {"input": self._messages(prompt, "input_text"), "max_output_tokens": cap}
        return Request(self._responses_url, self.with_settings(body) | ours)

    def effort_fields(self, effort: str) -> dict[str, Any]:
        if _CHAT in self.refused:
            return {"reasoning": {"effort": effort}}
        return super().effort_fields(effort)

    def settings(self) -> dict[str, Any]:
        """Callers of the router and of LiteLLM speak Chat Completions, whatever the model does."""
        return OpenAI(self.endpoint, self.provider).settings()

    def avoids_chat(self) -> bool:
        return _CHAT in self.refused

    def lacks_chat(self, error: ProviderError) -> bool:
        no_route = error.status == 404 and "model_not_found" not in error.codes
        if lacks := error.says(_SAYS_NO_CHAT) or (self._known and no_route) or self._no_max(error):
            self.refused.add(_CHAT)
        return lacks

    def _no_max(self, error: ProviderError) -> bool:
        """OpenAI takes the effort `max` only on Responses."""
        return self._needs_responses and error.names("reasoning_effort")

    def adapt_effort(self, sent: Request, error: ProviderError) -> str | None:
        if sent.url != self._responses_url and self._no_max(error):
            return self.drop(_CHAT, of="this effort on")
        return None

    def adapt(self, sent: Request, error: ProviderError) -> str | None:
        if sent.url != self._responses_url:
            if error.status != 404 and (dropped := super().adapt(sent, error)):
                return dropped
            return f"{_CHAT} for this model" if self.lacks_chat(error) else None
        form = text_at(sent.body, "text", "format", "type")
        ours = form and at(self.endpoint.params, "text", "format") is None
        if ours and error.names(_FORMAT_FIELDS):
            return self.drop(form, of="text.format")
        return super().adapt(sent, error)

    def read(self, document: Any, prompt: Prompt) -> Reply:
        if not _is_response(document):
            return super().read(document, prompt)
        parts = [
            part
            for item in document["output"]
            if at(item, "type") == "message" and at(item, "phase") != "commentary"
            for part in list_at(item, "content")
        ]
        reply = Reply(
            text="".join(text_at(p, "text") for p in parts if at(p, "type") == "output_text"),
            served=text_at(document, "model") or None,
            usage=self.usage(document),
        )
        ending = text_at(document, "incomplete_details", "reason") or text_at(document, "status")
        refusal = "".join(text_at(part, "refusal") for part in parts)
        if refusal or ending == "content_filter":
            return replace(reply, text=refusal or reply.text, finish="refusal")
        if ending == "max_output_tokens":
            return replace(reply, finish="length")
        if ending not in ("completed", ""):
            return replace(reply, text="", fault=broken_off(ending, reply.usage))
        return reply

    def usage(self, document: Any) -> Usage | None:
        if not _is_response(document):
            return super().usage(document)
        # The counts mean what they do in Chat Completions, under other names.
        usage = {
            "prompt_tokens": at(document, "usage", "input_tokens"),
            "prompt_tokens_details": at(document, "usage", "input_tokens_details"),
            "completion_tokens": at(document, "usage", "output_tokens"),
            "completion_tokens_details": at(document, "usage", "output_tokens_details"),
        }
        return super().usage({"usage": usage})


def _is_response(document: Any) -> bool:
    return isinstance(at(document, "output"), list) and not at(document, "choices")
