"""The sourced figures that an evaluator publishes in an audit."""

from typing import Literal

from peerjury.events.base import Fact


class Claim(Fact):
    """One cell of an evaluator's matrix. The value is kept as it was typed."""

    metric: str
    value: str | None = None
    cited: str | None = None
    denominator: str | None = None
    source: str | None = None
    source_type: Literal["primary", "aggregator", "none"] | None = None
    label: Literal["verified", "estimated", "missing"] | None = None
    as_of: str | None = None
    reason: str | None = None
    """Why an arbiter ruled for this value."""
