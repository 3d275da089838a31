"""What run a log holds: its kind, plan and scale, and how it stopped."""

from dataclasses import dataclass, field

from peerjury.events.schema import OPENINGS, Kind, Record


@dataclass(kw_only=True)
class RunState:
    """Folds a log's records, for the run itself or for one experiment on it."""

    experiment: str | None = None
    kind: Kind | None = None
    """None until the run has begun."""
    scale: tuple[float, float] | None = None
    date: str | None = None
    header: Record = field(default_factory=dict)
    """The latest of its own, whose plan and templates are in force."""
    own: bool = False
    """Whether the record last taken is its own."""
    stop: Record | None = None
    """How its own last stretch of work ended. None while that goes on, and after a kill."""
    last_stop: Record | None = None
    """The same for the last stretch of the log, whoever's it is."""

    @property
    def plan(self) -> Record:
        """The plan in force as it is stored. `codec.stored_plan(header)` gives its object."""
        plan: Record = self.header.get("plan", {})
        return plan

    def take(self, record: Record) -> None:
        kind = record["type"]
        if kind in OPENINGS:
            self.kind = record.get("kind") or self.kind
            if scale := record.get("scale"):
                self.scale = float(scale[0]), float(scale[1])
            self.own = record.get("experiment") == self.experiment
            if self.own:
                self.header, self.date = record, self.date or record.get("date")
        elif kind not in ("RunStopped", "CallRecorded"):
            return
        self.last_stop = record if kind == "RunStopped" else None
        if self.own:
            self.stop = self.last_stop
