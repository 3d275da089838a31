"""How a run's work last ended, and whether the run is finished."""

from dataclasses import dataclass

from peerjury.events.schema import StopReason
from peerjury.projections.tables import Tables

EARLY_STOPS = {
    "budget": "its budget ran out",
    "credit": "a provider's credit was spent",
    "unavailable": "a model did not answer",
    "interrupted": "it was interrupted",
    "waiting": "it is waiting for batches",
}


@dataclass(frozen=True)
class Stop:
    """How the last stretch of work ended."""

    reason: StopReason
    message: str | None


def is_imported(tables: Tables) -> bool:
    """Tell whether the run began as an import, and has called no model since."""
    first = tables.whole.read("imports", ["seq"])["seq"][:1].to_pylist()
    return (tables.kind == "import" or first == [2]) and not len(tables.read("calls", ["seq"]))


def is_finished(tables: Tables) -> bool:
    stop = last_stop(tables)
    return is_imported(tables) or (stop is not None and stop.reason not in (*EARLY_STOPS, "failed"))


def last_stop(tables: Tables) -> Stop | None:
    stop = tables.state.last_stop
    return Stop(stop["reason"], stop["message"]) if stop else None
