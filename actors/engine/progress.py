"""How far a run has got."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelProgress:
    model: str
    done: int
    failed: int
    expected: int
    in_flight: int
    usd: float | None
    seconds_left: float | None
    trouble: str | None


@dataclass(frozen=True)
class Progress:
    models: tuple[ModelProgress, ...] = ()
    usd: float = 0.0
    unpriced_calls: int = 0
    budget_usd: float | None = None
    notices: tuple[str, ...] = ()
    """Everything worth telling the user so far, oldest first."""

    @property
    def seconds_left(self) -> float | None:
        """The slowest model's time; models work side by side."""
        known = [model.seconds_left for model in self.models if model.seconds_left is not None]
        return max(known, default=None)
