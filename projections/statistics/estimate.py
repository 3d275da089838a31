"""A figure with its uncertainty."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. What cannot be computed is None, never 0 or NaN."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
