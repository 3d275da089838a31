"""Stops a tournament once it has found the winner, the top or the order."""

from collections.abc import Sequence

from peerjury.events.schema import Event, Record, RunStopped, to_record
from peerjury.projections.ranking.race import Race
from peerjury.projections.ranking.stopping import advance, race_results
from peerjury.projections.tables import Tables, tabulate


def tables_so_far(records: Sequence[Record]) -> Tables:
    """Return the tables of a run that stopped here."""
    whole = [*records, to_record(RunStopped(reason="settled"))]
    return tabulate({**each, "seq": n, "hash": "-"} for n, each in enumerate(whole, 1))


class RaceTracker:
    """Reads the events at each look as a report does, so that it finds the same result."""

    def __init__(self, race: Race) -> None:
        self._race = race
        self._records: list[Record] = []
        self._finished: set[int] = set()

    @property
    def horizon(self) -> int:
        return self._race.horizon

    def entrants(self, index: int) -> Sequence[str]:
        return self._race.entrants(index)

    def conclusion(self) -> str | None:
        return self._race.conclusion()

    def see(self, event: Event) -> None:
        self._records.append(to_record(event))

    def take(self, index: int, event: Event) -> None:
        """`see` has kept it."""

    def finish(self, index: int, planned: int) -> None:
        self._finished.add(index)
        race, size = self._race, min(self.horizon, planned)
        # No question past the horizon has been opened, so the count tells that all are done.
        if len(self._finished) < size or race.seen >= size:
            return
        advance(race, race_results(tables_so_far(self._records)), size)
        if race.seen == planned:
            race.end()
