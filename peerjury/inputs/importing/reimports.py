"""Noticing a table of battles that has grown since it was imported.

Equal battles are normal, so only a whole earlier file, row for row, tells of a mistake.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from peerjury.events.schema import Record
from peerjury.inputs.tables.files import WarningHandler

_FEWEST = 5


@dataclass
class _Series:
    name: str
    count: int = 0
    mark: int = 0

    def add(self, battle: Record) -> None:
        said = map(battle.get, ("question", "judge", "role", "mode", "winner"))
        self.count += 1
        self.mark = hash((self.mark, *said, *(side["model"] for side in battle["marks"])))


class BattleFiles:
    def __init__(self) -> None:
        self._files = [_Series("")]

    def begin(self, name: str) -> None:
        self._files.append(_Series(name))

    def recall(self, battle: Record) -> None:
        self._files[-1].add(battle)

    def checked(
        self, name: str, records: Iterable[Record], warn: WarningHandler
    ) -> Iterator[Record]:
        earlier = {(old.count, old.mark): old.name for old in self._files if old.count >= _FEWEST}
        self._files.append(series := _Series(name))
        for record in records:
            if "winner" in record:
                series.add(record)
                if old := earlier.get((series.count, series.mark)):
                    warn(
                        f"{name} begins with the {series.count:,} battles of {old}, which this run "
                        "already has. If they are copies, import the longer file into a new run.",
                        "They now count twice, which overstates how settled the places are.",
                    )
            yield record
