"""What a span's attributes mean, under OpenTelemetry's GenAI conventions and OpenInference."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from peerjury.datasets.formats.traces.payloads import decoded
from peerjury.datasets.formats.traces.spans import Span, SpanKind
from peerjury.events.messages.parts import THINKING, first, listed, parsed

Fields = dict[str, Any]

_KINDS: dict[str, SpanKind] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "completion"), "call"),
    **dict.fromkeys(("llm", "generation"), "call"),
    # An embedding's input is no request, and its cost is further work, as a tool's is.
    **dict.fromkeys(("execute_tool", "tool", "embeddings", "embedding"), "tool"),
}
_KIND_KEYS = (
    *("openinference.span.kind", "gen_ai.operation.name", "llm.request.type"),
    *("langfuse.observation.type", "traceloop.span.kind"),
)
_MODELS = ("gen_ai.request.model", "llm.model_name", "gen_ai.response.model")
_INPUTS = ("gen_ai.prompt", "gcp.vertex.agent.llm_request", "langfuse.observation.input")
_OUTPUTS = ("gen_ai.completion", "gcp.vertex.agent.llm_response", "langfuse.observation.output")
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_DETAIL_EVENTS = ("gen_ai.client.inference.operation.details", "gen_ai.content.")
_WRAPPERS = ("message", "message_content", "tool_call", "tool", "image")
_BLOCKS = ("text", "input_text", "output_text", "image_url", "image", "tool_use", "tool_result")
_NAMED = {
    "service": ("service.name",),
    "release": ("service.version",),
    "environment": ("deployment.environment.name", "deployment.environment"),
    "session": ("session.id", "gen_ai.conversation.id"),
    "agent": ("gen_ai.agent.name",),
    "tags": ("tag.tags",),
}
_OWN_PREFIX = re.compile(r"^(traceloop\.association\.properties|langfuse\.trace\.metadata)\.")
_STANDARD = re.compile(
    r"(gen_ai|llm|openinference|openai|traceloop|langfuse|logfire|gcp|input|output|tool|tag|session"
    r"|retrieval|embedding|http|url|server|client|net|network|rpc|db|code|thread|error|otel)\."
)


class Event(NamedTuple):
    name: str
    fields: Fields
    at: int = 0


def has_messages(event: str) -> bool:
    known = event == "gen_ai.choice" or event.startswith(_DETAIL_EVENTS)
    return known or bool(_MESSAGE_EVENT.fullmatch(event))


def describe(span: Span, fields: Fields, events: Sequence[Event], resource: Fields) -> None:
    """Fill in what a span did, from its attributes and events."""
    for event in events:
        if event.name.startswith(_DETAIL_EVENTS):
            fields = event.fields | fields
    # The name that was asked for, since a call that failed has no other.
    settings = decoded(fields.get("llm.invocation_parameters"))
    asked = settings.get("model") if isinstance(settings, dict) else None
    span.model = asked or first(fields, *_MODELS)
    if (kind := first(fields, *_KIND_KEYS)) is not None:
        span.kind = _KINDS.get(str(kind).lower(), "other")
    span.input, span.output = _input(fields, events), _output(fields, events)
    if kind is None and (span.model or isinstance(span.input, dict)):
        span.kind = "call"
    reasons = listed(decoded(first(fields, "gen_ai.response.finish_reasons", "llm.finish_reason")))
    span.finish_reason = str(reasons[0]).lower() if reasons else None
    cost = first(fields, "gen_ai.usage.cost", "llm.cost.total", "operation.cost")
    span.cost = None if cost is None else max(float(cost), 0)
    span.metadata = _metadata(fields, resource)


def _input(fields: Fields, events: Sequence[Event]) -> Any:
    messages = (
        fields.get("gen_ai.input.messages")
        or _messages(fields, "llm.input_messages.")
        or _messages(fields, "gen_ai.prompt.")
        or list(_logged_messages(events))
    )
    if not messages:
        return first(fields, *_INPUTS, "input.value", "traceloop.entity.input")
    tools = [parsed(each.get("json_schema")) for each in _numbered(fields, "llm.tools.")]
    return {
        "messages": messages,
        "system": decoded(fields.get("gen_ai.system_instructions")),
        "tools": fields.get("gen_ai.tool.definitions")
        or tools
        or _numbered(fields, "llm.request.functions."),
    }


def _output(fields: Fields, events: Sequence[Event]) -> Any:
    choices = [event.fields for event in events if event.name == "gen_ai.choice"]
    return (
        fields.get("gen_ai.output.messages")
        or _messages(fields, "llm.output_messages.", "assistant")
        or _messages(fields, "gen_ai.completion.", "assistant")
        or [reply for choice in choices[:1] if (reply := _chosen(choice))]
        or first(fields, *_OUTPUTS, "output.value", "traceloop.entity.output")
    )


def _chosen(choice: Fields) -> Fields | None:
    message = decoded(choice.get("message"))
    message = message if isinstance(message, dict) else {"content": message}
    return _message({"finish_reason": choice.get("finish_reason"), **message}, "assistant")


def _logged_messages(events: Sequence[Event]) -> Iterator[Fields]:
    for event in events:
        named = _MESSAGE_EVENT.fullmatch(event.name)
        if named and (message := _message(event.fields, named[1])):
            yield message


def _messages(fields: Fields, prefix: str, role: str = "user") -> list[Fields]:
    return [message for each in _numbered(fields, prefix) if (message := _message(each, role))]


def _message(given: Fields, role: str) -> Fields | None:
    """Return a message in OpenAI's shape, or None if its content was not recorded."""
    content, calls = first(given, "contents", "content"), decoded(given.get("tool_calls"))
    if name := given.get("function_call_name"):
        calls = [{"name": name, "arguments": given.get("function_call_arguments_json")}]
    if given.get("role") in THINKING or (content is None and not calls):
        return None
    # Older instrumentation writes a list of content blocks as its JSON.
    blocks = parsed(content) if str(content)[:2] == "[{" else None
    kinds = (*_BLOCKS, *THINKING)
    if isinstance(blocks, list) and all(
        isinstance(b, dict) and b.get("type") in kinds for b in blocks
    ):
        content = blocks
    return {**given, "role": given.get("role") or role, "content": content, "tool_calls": calls}


def _numbered(fields: Fields, prefix: str) -> list[Fields]:
    """Rebuild the list that attributes such as `prefix.0.role` were flattened from."""
    tree: Fields = {}
    for key, value in fields.items():
        if key.startswith(prefix) and key[len(prefix) : len(prefix) + 1].isdecimal():
            *path, name = key.removeprefix(prefix).split(".")
            branch = tree
            for step in (step for step in path if step not in _WRAPPERS):
                branch = branch.setdefault(step, {})
            branch[name] = value
    return [each for each in _with_lists(tree) if isinstance(each, dict)]


def _with_lists(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if all(key.isdecimal() for key in tree):
        return [_with_lists(tree[key]) for key in sorted(tree, key=int)]
    return {key: _with_lists(value) for key, value in tree.items()}


def _metadata(fields: Fields, resource: Fields) -> Fields:
    """Return the application's own attributes, and the few standard ones that describe it."""
    renamed = {_OWN_PREFIX.sub("", key): value for key, value in fields.items()}
    own = {key: value for key, value in renamed.items() if not _STANDARD.match(key)}
    if isinstance(stated := decoded(own.pop("metadata", None)), dict):
        own |= stated
    for name, keys in _NAMED.items():
        if value := first(fields, *keys) or first(resource, *keys):
            own[name] = value
    return own
