"""What a gate found."""

from dataclasses import dataclass

from peerjury.events.plan.rules import Figure
from peerjury.projections.common.convertible import Result
from peerjury.projections.comparing.requirements import (
    Requirement,
)
from peerjury.projections.pairing.faults import FaultChange
from peerjury.projections.pairing.regressions import Regression
from peerjury.projections.pairing.verdicts import Fall, GateTest, GateVerdict
from peerjury.projections.statistics.estimate import Estimate


@dataclass(frozen=True)
class Side:
    run: str
    model: str
    mean: float | None
    """The score, or the share of votes, on the paired questions."""
    own_failures: int
    """Questions on which it refused, gave a blank or raised an exception."""
    usd_per_answer: float | None
    latency_s: float | None


@dataclass(frozen=True)
class Gate(Result):
    """The fields are the keys of `gate --format json`."""

    verdict: GateVerdict
    compared_by: Figure
    difference: Estimate
    """The candidate less the baseline."""
    margin: float
    questions: int
    """Those on which both have a result."""
    unpaired_questions: int
    more_questions: int | None
    """About how many more would settle an inconclusive verdict, if any number would."""
    baseline: Side | None
    """None where only the requirements are tested."""
    candidate: Side
    simulated: bool
    warnings: list[str]
    falls: list[Fall]
    regressions: list[Regression]
    faults: list[FaultChange]
    """Those that are new or more frequent in the candidate. They do not decide the verdict."""
    tests: list[GateTest]
    """The overall figure's, and then each part's."""
    unscored_answers: int
    """The candidate's, which a pass must also survive at the bottom of the scale."""
    comparison: GateVerdict | None
    """The verdict against the baseline, before the requirements."""
    requirements: list[Requirement]
    confidence: float
    """The level of its intervals. It is higher where the run stopped once the gate could decide."""

    def __bool__(self) -> bool:
        return self.verdict == "pass"
