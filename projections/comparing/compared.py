"""The parts of a comparison of runs."""

from dataclasses import dataclass, field
from typing import Literal

from peerjury.events.plan.rules import Figure
from peerjury.projections.statistics.estimate import Estimate

BiasFate = Literal["held", "changed_sign", "appeared", "faded"]


@dataclass(frozen=True)
class ComparedRun:
    run: str
    seq: int
    simulated: bool
    questions: int
    winners: list[str]
    warnings: list[str]
    label: str
    """What findings and tables call it."""
    ranked_by_people: bool


@dataclass(frozen=True)
class ComparedModel:
    """A model, or an audit's target, with an entry for each run."""

    model: str
    ranks: list[int | None]
    values: list[Estimate]


@dataclass(frozen=True)
class QuestionFall:
    """A question on which a model has a lower score, or share of the votes, than before."""

    question: str
    earlier_question: str
    """Its id in the earlier run."""
    text: str | None
    before: float | None
    after: float | None


@dataclass(frozen=True)
class Change:
    """One model in a later run against an earlier one."""

    run: str
    model: str
    places_gained: int
    change: Estimate
    relative: Estimate
    """Less the median change of the models in both, which other questions or judges cause."""
    exceeds_noise: bool | None
    """Whether `relative` differs from 0, after Holm's correction over all the changes.

    For a model with no others beside it, whether `change` does.
    """
    paired_questions: int = 0
    """How many questions of both runs the change rests on; 0 where they count as independent."""
    moved: bool | None = None
    """Whether `change` itself differs from 0. None where anything else may be why."""
    since: str = ""
    """The earlier run."""
    fell_most: list[QuestionFall] = field(default_factory=list)


@dataclass(frozen=True)
class ComparedBias:
    """A bias that is significant in at least one run, and measured in at least two."""

    kind: str
    subject: str
    values: list[Estimate]
    significant: list[bool | None]
    fate: BiasFate


@dataclass(frozen=True)
class ComparedGroup:
    """Runs that are tested against the first of them."""

    runs: list[ComparedRun]
    compared_by: Figure | None
    models: list[ComparedModel]
    changes: list[Change]
