"""A trace as a tree of spans, whichever tool exported it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

SpanKind = Literal["call", "tool", "other"]


@dataclass(slots=True)
class Span:
    """One step. `input` and `output` are as the tool wrote them, and are read only if needed."""

    id: str
    parent: str | None = None
    kind: SpanKind = "other"
    """A call is a request to a model."""
    start: float | None = None
    end: float | None = None
    """Both in seconds."""
    input: Any = None
    output: Any = None
    model: str | None = None
    finish_reason: str | None = None
    cost: float | None = None
    error: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass
class Trace:
    """Spans by id, so one that was exported twice counts once."""

    id: str
    spans: dict[str, Span] = field(default_factory=dict)
    input: Any = None
    output: Any = None
    """Both as the application stated them for the whole trace."""
    latency: float | None = None
    cost: float | None = None
    metadata: dict[str, Any] = field(default_factory=dict)

    def in_order(self) -> list[Span]:
        return sorted(self.spans.values(), key=lambda span: (span.start or 0, -(span.end or 0)))

    def ancestors(self, span: Span) -> Iterator[Span]:
        """Yield the parent first. A damaged file may have a cycle."""
        seen = {span.id}
        while (parent := self.spans.get(span.parent or "")) and parent.id not in seen:
            seen.add(parent.id)
            yield (span := parent)

    def innermost(self, spans: Iterable[Span]) -> list[Span]:
        """Leave out each span that wraps another of these, and so repeats what that one says.

        What happens inside a tool is further work, and no repeat.
        """
        spans = list(spans)
        wrappers: set[str] = set()
        for span in spans:
            for above in self.ancestors(span):
                if above.kind == "tool" or above.id in wrappers:
                    break
                wrappers.add(above.id)
        return [span for span in spans if span.id not in wrappers]

    def outside_tools(self, spans: Iterable[Span]) -> list[Span]:
        """Leave out the spans that are part of a tool's own work."""
        inside: dict[str, bool] = {}
        kept = []
        for span in spans:
            path, found = [], False
            for above in self.ancestors(span):
                if above.kind == "tool" or above.id in inside:
                    found = inside.get(above.id, True)
                    break
                path.append(above.id)
            inside |= dict.fromkeys(path, found)
            kept += [] if found else [span]
        return kept

    def seconds(self) -> float | None:
        starts = [span.start for span in self.spans.values() if span.start]
        ends = [span.end for span in self.spans.values() if span.end]
        if not (starts and ends) or max(ends) < min(starts):
            return self.latency
        return round(max(ends) - min(starts), 6)

    def usd(self) -> float | None:
        """Return None if a call has no price, since the sum of the others would be too low."""
        priced = self.innermost(span for span in self.spans.values() if span.cost)
        ids = {span.id for span in priced}
        calls = self.innermost(span for span in self.spans.values() if span.kind == "call")
        for call in calls if priced else ():
            is_priced = call.cost or any(above.id in ids for above in self.ancestors(call))
            if not (is_priced or call.error):
                return None
        return sum(span.cost or 0 for span in priced) or self.cost or None
