"""What can be planted in a simulated model."""

from pydantic import Field, NonNegativeFloat, field_validator

from peerjury.events.base import Setting
from peerjury.events.errors import suggest

FAULTS = (
    "down",
    "denied",
    "credit",
    "rate_limit",
    "no_schema",
    "server_error",
    "html",
    "error_in_200",
    "stall",
    "trickle",
    "enormous",
    "refusal",
    "empty",
    "garbage",
    "bad_utf8",
    "surrogate",
)
"""Each is drawn by itself, and a call meets the first that comes up."""


class Persona(Setting):
    """A simulated model. Scores and biases are in points of the 1–10 scale."""

    quality: float = 6.0
    """The mean quality of its answers."""
    strengths: dict[str, float] = Field(default_factory=dict)
    """Added to its quality, by category."""
    criteria: dict[str, float] = Field(default_factory=dict)
    """Added to its quality where a judge scores that criterion."""
    answer_sd: NonNegativeFloat = 1.0
    leniency: float = 0.0
    noise: NonNegativeFloat = 0.6
    stretch: NonNegativeFloat = 1.0
    """As a judge, its points for one point of quality."""
    taste: NonNegativeFloat = 0.0
    """The spread of its lasting likings for authors, itself among them."""
    ceiling: float = 10.0
    """The most that it gives."""
    gives_up: float = Field(0.0, ge=0, le=1)
    """The share of questions that it refuses, mostly hard ones."""
    self_bias: float = 0.0
    position_bias: float = 0.0
    """Added to the answer shown first."""
    name_bias: dict[str, float] = Field(default_factory=dict)
    """Added to these models' answers when it sees their names."""
    length_bias: float = 0.0
    latency_s: NonNegativeFloat = 0.0
    """Its median latency."""
    latency_spread: NonNegativeFloat = 0.0
    """The standard deviation of the logarithm of its latency."""
    serves: str | None = None
    """The id that it reports as served."""
    faults: dict[str, float] = Field(default_factory=dict)
    """The share of calls that meet each kind of fault."""
    retry_after_s: NonNegativeFloat = 0.05
    """The wait that it asks for with a `rate_limit` fault."""
    habits: tuple[str, ...] = ()
    """Named mistakes that it makes as an author, evaluator, juror or arbiter."""

    @field_validator("faults")
    @classmethod
    def _are_known_shares(cls, faults: dict[str, float]) -> dict[str, float]:
        for fault, share in faults.items():
            if fault not in FAULTS:
                raise ValueError(f"there is no fault {fault!r}. {suggest(fault, FAULTS)}")
            if not 0 <= share <= 1:
                raise ValueError(f"{fault} is a share of calls; give a number from 0 to 1")
        return faults
