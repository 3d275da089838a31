"""Finding a trace's request and its answer among its spans."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from peerjury.datasets.dataset import LeftOut
from peerjury.datasets.formats.traces.payloads import (
    decoded,
    finish_reason,
    is_recorded,
    is_words,
    read_input,
    read_output,
    texts_in,
)
from peerjury.datasets.formats.traces.spans import Span, Trace
from peerjury.events.messages.reading import Chat, UnknownShape
from peerjury.events.messages.types import Message, Tool

Messages = tuple[Message, ...]

_PYTHON_VALUE = re.compile(r"""(None|True|False)$|[\[({]+['"]|\[?[A-Z]\w*\(\w+=|<[\w.]+ object """)
"""How a decorator records a function's result that is not text."""


class Unusable(Exception):
    """A trace gives neither an answer nor a failure."""

    def __init__(self, reason: LeftOut, detail: str = "") -> None:
        self.reason, self.detail = reason, detail


@dataclass
class Conversation:
    """Calls to a model, each of which continues the one before."""

    request: Messages
    messages: list[Message]
    last: Span
    tools: dict[str, Tool] = field(default_factory=dict)
    is_answered: bool = False
    """The last call's reply was recorded."""

    @property
    def words(self) -> str:
        """The final reply, unless it still waits for a tool."""
        reply = self.messages[-1] if self.is_answered and self.messages else None
        return reply.text.strip() if reply and not reply.tool_calls else ""


@dataclass(frozen=True)
class Outcome:
    request: Messages
    said: Chat
    span: Span
    """The one that gave the answer, or that failed to."""
    error: str | None
    finish_reason: str | None
    is_guess: bool
    """Nothing but their order said which of several conversations gave the answer."""


def outcome_of(trace: Trace) -> Outcome:
    """Return what was asked and what came of it, or raise `Unusable`."""
    spans = trace.in_order()
    root = next((span for span in spans if span.parent not in trace.spans), None)
    stated = decoded(trace.output)
    if stated is None and root and root.kind != "call":
        stated = decoded(root.output)
    conversations, problem = _conversations(_calls(trace, spans, root))
    texts = texts_in(stated)
    named = [each for each in conversations if each.words and each.words in texts]
    if problem and not named:
        raise Unusable(LeftOut.UNKNOWN_TRACE, problem)
    if not conversations:
        has_calls = any(span.kind == "call" for span in spans)
        raise Unusable(LeftOut.NO_CONTENT if has_calls else LeftOut.NO_MODEL_CALL)
    # An application may rewrite the reply, and what it returned is what its user saw.
    returned = _final_words(stated)
    exact = [each for each in named if each.words == returned]
    chosen = (exact or named or conversations)[-1]
    messages = list(chosen.messages)
    if returned and returned != (messages[-1].text.strip() if messages else ""):
        messages = messages[:-1] if chosen.words else messages
        messages.append(Message.of("assistant", returned))
    error = _error(trace, spans, chosen, is_answered=bool(returned or chosen.words))
    why = chosen.last.finish_reason or finish_reason(chosen.last.output)
    if not (error or returned or chosen.is_answered or why in ("content_filter", "refusal")):
        raise Unusable(LeftOut.NO_CONTENT)
    is_blank = not returned and not (messages and is_recorded(messages[-1]))
    return Outcome(
        _request(chosen.request, trace.input or (root and root.input)),
        Chat() if is_blank else Chat(tuple(messages), tuple(chosen.tools.values())),
        chosen.last,
        error or ("The model's reply ended in an error." if why == "error" else None),
        why,
        is_guess=len(conversations) > 1 and not (named or returned or error),
    )


def _calls(trace: Trace, spans: Sequence[Span], root: Span | None) -> list[Span]:
    """Return the calls to models, each once. If none was recorded, the whole trace is one."""
    calls = trace.innermost(span for span in spans if span.kind == "call" and span.input)
    if calls:
        # A call that was not recorded still counts, or an earlier step would pass for the answer.
        recorded = {span.id for span in calls}
        calls += [
            span
            for span in trace.innermost(span for span in spans if span.kind == "call")
            if not span.input and not any(each.id in recorded for each in trace.ancestors(span))
        ]
        calls.sort(key=lambda span: span.start or 0)
        return trace.outside_tools(calls) or calls
    if trace.input:
        return [Span(root.id if root else "", input=trace.input, output=trace.output)]
    return trace.outside_tools(span for span in spans if span.kind == "other" and span.input)[:1]


def _conversations(calls: Sequence[Span]) -> tuple[list[Conversation], str | None]:
    """Return them in the order of their last calls, and the first thing that was unreadable."""
    found: dict[int, Conversation] = {}
    by_reply: dict[object, Conversation] = {}
    latest, problem = None, None
    for call in calls:
        try:
            sent, reply = read_input(call.input), read_output(call.output)
        except UnknownShape as error:
            problem = problem or str(error).split(" Write ")[0]
            continue
        if not (latest := _continued(sent.messages, call, by_reply, latest)):
            continue
        latest.messages += reply or ()
        latest.tools |= {tool.name: tool for tool in sent.tools}
        latest.last, latest.is_answered = call, reply is not None
        by_reply[_key(reply[-1]) if reply else sent.messages] = latest
        found[id(latest)] = found.pop(id(latest), latest)
    return [*found.values()], problem


def _continued(
    sent: Messages, call: Span, by_reply: dict[object, Conversation], latest: Conversation | None
) -> Conversation | None:
    """Add what a call was sent to the conversation that it continues, or else begin one."""
    if retried := by_reply.pop(sent, None):
        return retried
    replies = [at for at, each in enumerate(sent) if each.role == "assistant"]
    if replies and (earlier := by_reply.pop(_key(sent[replies[-1]]), None)):
        earlier.messages += sent[replies[-1] + 1 :]
        return earlier
    asked = [at for at, each in enumerate(sent) if each.role == "user" and is_recorded(each)]
    if asked:
        request = (each for each in sent[: asked[-1] + 1] if each.role != "system")
        return Conversation(tuple(filter(is_recorded, request)), list(sent), call)
    if latest:  # Where the provider keeps the history, a call sends only the tools' results.
        latest.messages += [each for each in sent if each.role == "tool"]
    return latest


def _key(reply: Message) -> object:
    """Tell a reply when it is sent back, though its calls may have gained or lost their ids."""
    return reply.text.strip(), tuple((call.name, call.arguments) for call in reply.tool_calls)


def _final_words(stated: object) -> str:
    """Return the words of a trace's stated output, if it is text or messages."""
    if isinstance(stated, str) and _PYTHON_VALUE.match(stated):
        return ""
    try:
        said = read_output(stated)
    except UnknownShape:
        return ""
    return said[-1].text.strip() if said and said[-1].role == "assistant" else ""


def _request(sent: Messages, stated: object) -> Messages:
    """Prefer the user's own words to a prompt that the application made of them."""
    try:
        asked = [each for each in read_input(stated).messages if each.role != "system"]
    except UnknownShape:
        return sent
    if len(asked) != 1 or not all(each.role == "user" and each.is_text for each in (*asked, *sent)):
        return sent
    words = asked[0].text.strip()
    return (asked[0],) if is_words(words) and words and words in sent[-1].text else sent


def _error(
    trace: Trace, spans: Sequence[Span], chosen: Conversation, *, is_answered: bool
) -> str | None:
    """Return the error in which a trace ended. One that it recovered from is none."""
    last = chosen.last
    later = [each for each in spans if each.error and (each.start or 0) >= (last.start or 0)]
    around = [each for each in trace.ancestors(last) if each.error]
    around += [each for each in spans if each.error and not each.parent]
    if is_answered and not around and not (last.error and chosen.words):
        return None
    # The innermost error names the cause, which tells an outage from the application's own bug.
    failed = [*trace.innermost(later)[-1:], *around]
    return failed[0].error if failed else None
