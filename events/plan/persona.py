"""What can be planted in a simulated model."""

from pydantic import Field, NonNegativeFloat

from peerjury.events.base import Setting


class Persona(Setting):
    """A simulated model. Scores and biases are in points of the 1–10 scale."""

    quality: float = 6.0
    """The mean quality of its answers."""
    strengths: dict[str, float] = Field(default_factory=dict)
    """Added to its quality, by category."""
    answer_sd: NonNegativeFloat = 1.0
    leniency: float = 0.0
    noise: NonNegativeFloat = 0.6
    self_bias: float = 0.0
    position_bias: float = 0.0
    """Added to the answer shown first."""
    name_bias: dict[str, float] = Field(default_factory=dict)
    """Added to these models' answers when it sees their names."""
    length_bias: float = 0.0
    latency_s: NonNegativeFloat = 0.0
    latency_spread: NonNegativeFloat = 0.0
    """The standard deviation of the logarithm of its latency."""
    serves: str | None = None
    """The id that it reports as served."""
    faults: dict[str, float] = Field(default_factory=dict)
    """The share of calls that meet each kind of fault."""
    habits: tuple[str, ...] = ()
    """Named mistakes that it makes as an author, evaluator, juror or arbiter."""
