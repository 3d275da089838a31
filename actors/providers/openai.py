"""OpenAI's Chat Completions, and the servers that speak it."""

import re
from typing import Any, Literal

from peerjury.actors.bodies import NotAReply, amount_at, at, count_at, text_at
from peerjury.actors.calls import Endpoint, Fault, Prompt, Reply, Usage
from peerjury.actors.providers.faults import ProviderError
from peerjury.actors.providers.schemas import closed
from peerjury.actors.providers.wire import (
    Provider,
    Request,
    Wire,
    broken_off,
    marked,
)
from peerjury.actors.wire_messages import chat_messages, chat_tools, responses_input

_OTHER_CAP = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_UNKNOWN_FIELD = (
    r"unsupported|not support|unknown|unrecogni[sz]ed|unexpected|extra|not (permitted|allowed)"
    r"|deprecated|instead"
)
_FORMAT_FIELDS = r"response[_ ]format|json[_ ](schema|object|mode)|structured outputs?|grammar"
_BROKEN_OFF = {"error", "insufficient_system_resource", "aborted", "abort"}
# From gpt-5.6, a long prompt is written to the cache unasked, at a premium. That is turned
# off, and only the prefixes that a later prompt will read back are marked.
_CACHES_UNASKED = re.compile(r"gpt-(5\.([6-9]|\d\d)|[6-9])")
_OWN_IDS = re.compile(r"(chat)?gpt-(?!oss)|o\d")
_CACHE_FIELD = "prompt_cache_options"
_CACHE_MARK = "prompt_cache_breakpoint"


class OpenAI(Wire):
    name = "openai"
    chat_path = "/chat/completions"

    def __init__(self, endpoint: Endpoint, provider: Provider) -> None:
        super().__init__(endpoint, provider)
        self._url = self.url("/chat/completions")
        # An unknown server gets the older name: one that wants the newer says so, whereas
        # one that does not know the newer may ignore it and generate without a cap.
        self._is_own = provider.is_own_address(endpoint.base_url)
        self._cap = provider.cap_field if self._is_own else "max_tokens"
        self._caches = _CACHES_UNASKED.match(endpoint.model_id) is not None
        self._reaches_openai = endpoint.provider in ("openai", "azure") and (
            self._is_own or _OWN_IDS.match(endpoint.model_id) is not None
        )

    def authorization(self, key: str) -> dict[str, str]:
        if self.endpoint.provider == "azure" and "/deployments/" in self.base.path:
            return {"api-key": key}
        return super().authorization(key)

    def request(self, prompt: Prompt) -> Request:
        cap = _OTHER_CAP[self._cap] if self._cap in self.refused else self._cap
        body: dict[str, Any] = {
            "model": self.endpoint.model_id,
            "messages": self._messages(prompt, "text"),
            cap: self.cap(prompt),
        }
        if prompt.tools:
            body["tools"] = chat_tools(prompt.tools)
        # A project may store every exchange unless told not to. Other servers refuse the field.
        if self._reaches_openai and "store" not in self.refused:
            body["store"] = False
        if self.endpoint.temperature is not None:
            body["temperature"] = self.endpoint.temperature
        if response_format := self._response_format(prompt):
            body["response_format"] = response_format
        return Request(self._url, self.with_settings(body | self._no_cache_write()))

    def effort_fields(self, effort: str) -> dict[str, Any]:
        if self.endpoint.provider == "openrouter":
            return {"reasoning": {"effort": effort}}
        return {"reasoning_effort": effort}

    def _messages(self, prompt: Prompt, kind: str) -> list[dict[str, Any]]:
        if prompt.prefixes and self._no_cache_write() and _CACHE_MARK not in self.refused:
            return marked(prompt, {_CACHE_MARK: {"mode": "explicit"}}, kind)
        return (chat_messages if kind == "text" else responses_input)(prompt.messages)

    def _no_cache_write(self) -> dict[str, Any]:
        theirs = any(name.startswith("prompt_cache") for name in self.endpoint.params)
        needed = self._caches and self.endpoint.provider in ("openai", "azure")
        if theirs or not needed or _CACHE_FIELD in self.refused:
            return {}
        return {_CACHE_FIELD: {"mode": "explicit"}}

    def _response_format(self, prompt: Prompt) -> dict[str, Any] | None:
        schema = prompt.schema
        if not schema or schema.get("type") != "object":
            return None
        if "response_format" in self.endpoint.params:
            return None
        if "json_schema" not in self.refused and self.endpoint.provider != "deepseek":
            strict = closed(schema)
            named = {"name": "reply", "schema": strict or schema, "strict": strict is not None}
            # llama.cpp documents the schema one level up, and its builds differ in which they read.
            beside = {"schema": named["schema"]} if self.endpoint.provider == "llamacpp" else {}
            return {"type": "json_schema", "json_schema": named, **beside}
        if "json_object" not in self.refused and "json" in prompt.text.lower():
            return {"type": "json_object"}
        return None

    def adapt(self, sent: Request, error: ProviderError) -> str | None:
        ours_sent = at(sent.body, _CACHE_FIELD) and _CACHE_FIELD not in self.endpoint.params
        if ours_sent and error.names(_CACHE_FIELD):
            return self.drop(_CACHE_FIELD)
        said = at(sent.body, "messages") or at(sent.body, "input")
        if at(said, 0, "content", 0, _CACHE_MARK) and error.names(_CACHE_MARK):
            return self.drop(_CACHE_MARK)
        form = text_at(sent.body, "response_format", "type")
        ours = form and "response_format" not in self.endpoint.params
        if ours and error.names(_FORMAT_FIELDS) and not error.says("json_validate_failed"):
            return self.drop(form, of="response_format")
        ours = "store" not in self.endpoint.params and at(sent.body, "messages")
        if ours and at(sent.body, "store") is False and error.names("store"):
            return self.drop("store")
        if at(sent.body, self._cap) and error.names(self._cap) and error.says(_UNKNOWN_FIELD):
            return self.drop(self._cap)
        return None

    def read(self, document: Any, prompt: Prompt) -> Reply:
        choice = at(document, "choices", 0)
        reason, usage = text_at(choice, "finish_reason"), self.usage(document)
        text, refusal = _content(at(choice, "message"))
        finish: Literal["stop", "length", "refusal"] = "stop"
        fault = None
        if reason in _BROKEN_OFF:
            text, fault = "", broken_off(reason, usage)
        elif refusal or reason in ("content_filter", "refusal"):
            text, finish = refusal or text, "refusal"
        elif reason in ("length", "model_length"):
            finish = "length"
        elif not isinstance(at(choice, "message"), dict):
            raise NotAReply("JSON with no message among its choices")
        if usage and self._is_ollama(document) and _was_cut(prompt.text, usage.input):
            text, fault = "", _cut_by_ollama(usage.input)
        return Reply(
            text=text,
            finish=finish,
            served=text_at(document, "model") or None,
            usage=usage,
            billed_usd=self._charge(at(document, "usage")),
            fault=fault,
        )

    def usage(self, document: Any) -> Usage | None:
        usage = at(document, "usage")
        prompt, completion = count_at(usage, "prompt_tokens"), count_at(usage, "completion_tokens")
        total = count_at(usage, "total_tokens")
        reasoning = count_at(usage, "completion_tokens_details", "reasoning_tokens") or 0
        if prompt is None or not (prompt or completion):
            return None
        # Some servers leave reasoning out of completion_tokens, and none out of the total.
        if total is not None and total >= prompt + (completion or 0):
            output = total - prompt
        elif completion is None:
            return None
        else:
            apart = self.endpoint.provider == "xai" or reasoning > completion
            output = completion + reasoning if apart else completion
        details = at(usage, "prompt_tokens_details")
        cached = count_at(details, "cached_tokens") or count_at(usage, "prompt_cache_hit_tokens")
        cached = min(cached or 0, prompt)
        written = min(count_at(details, "cache_write_tokens") or 0, prompt - cached)
        self._caches |= written > 0  # The name of a deployment or an alias does not tell.
        return Usage(prompt, output, cached, written, min(reasoning, output))

    def _charge(self, usage: Any) -> float | None:
        """Only OpenRouter's `cost` is known to be in dollars."""
        if self.endpoint.provider != "openrouter" and self.host != "openrouter.ai":
            return None
        cost = amount_at(usage, "cost")
        if cost is None or at(usage, "is_byok") is not True:
            return cost
        upstream = amount_at(usage, "cost_details", "upstream_inference_cost")
        return None if upstream is None else cost + upstream

    def _is_ollama(self, document: Any) -> bool:
        fingerprint = at(document, "system_fingerprint")
        return self.endpoint.provider == "ollama" or fingerprint == "fp_ollama"


def _content(message: Any) -> tuple[str, str]:
    """Return a message's text and its refusal. Reasoning that the server set apart is left out."""
    content, refusal = at(message, "content"), text_at(message, "refusal")
    if isinstance(content, list):
        texts = (text_at(part, "text") for part in content if at(part, "type") in ("text", None))
        return "".join(texts), refusal or "".join(text_at(part, "refusal") for part in content)
    if content is not None and not isinstance(content, str):
        raise NotAReply("a message whose content is not text")
    return content or "", refusal


def _was_cut(prompt: str, tokens_read: int) -> bool:
    """Say whether fewer tokens were read than words were sent, or just a window's worth.

    Under 1,000 tokens no window is the cause; some builds leave a cached prefix uncounted.
    """
    if tokens_read < 1000:
        return False
    at_window = any(abs(tokens_read - 2**power) <= 4 for power in range(11, 19))
    return tokens_read < 0.9 * len(prompt.split()) or (at_window and len(prompt) > 5 * tokens_read)


def _cut_by_ollama(tokens_read: int) -> Fault:
    return Fault(
        "rejected",
        f"Ollama cut the prompt to {tokens_read:,} tokens, so its reply is not used. "
        "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or lower ballot_size.",
    )
