"""What a protocol is, and what it hands to the engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from peerjury.actors.calls import Prompt, Reply
from peerjury.actors.protocols.masking import MASKING
from peerjury.events.base import digest
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import Event, Mode, Role


@dataclass(frozen=True)
class Setup:
    """All that a protocol knows besides the events."""

    plan: Plan
    templates: Mapping[str, str]
    date: str
    """The day the run started, which a resume keeps."""
    reopened: Mapping[str, int] = field(default_factory=dict)
    """For the engine: work whose failures before this event number do not settle it."""
    masking: int = MASKING


@dataclass(frozen=True, slots=True)
class Work:
    """One reply that is pending. It holds no text; its protocol builds the prompt when it is due.

    The id hashes the step, model, inputs, mode, trial and repeat, never the time or attempt.
    """

    id: str
    model: str
    step: str
    priority: float = 0
    """Each model does its lowest first."""
    question: str | None = None
    mode: Mode | None = None
    role: Role | None = None
    subjects: tuple[str, ...] = ()
    trial: int = 0
    """That of the answer to give, or of the answers to judge. It is in the id only if not 0."""
    repeat: int = 0
    experiment: str | None = None


def work_id(*parts: object, **numbers: int) -> str:
    """Hash what identifies work. A number such as `trial` is left out at 0, as older runs did."""
    counted = {name: number for name, number in numbers.items() if number}
    return digest(*parts, counted) if counted else digest(*parts)


@dataclass(frozen=True)
class Prefix:
    """A part of some prompts that a cache could hold. `end` counts all the tokens up to there."""

    tokens: int
    end: int
    writes: float
    reads: float


@dataclass(frozen=True)
class Forecast:
    """The calls that one model will make in one step of a fresh run, with total tokens."""

    model: str
    step: str
    calls: int
    input_tokens: int
    output_tokens: int
    prefixes: tuple[Prefix, ...] = ()


@dataclass(frozen=True)
class Sample:
    """A prompt as a run will send it, and the run's own reader of the reply."""

    prompt: Prompt
    read: Callable[[Reply], object]
    """Raises `Unreadable`."""


class EvaluationProtocol(ABC):
    """Folds events into state and says what work is pending. No clock, file, network or Ray.

    The engine folds the log, calls `pending`, and from then on alternates the two. A `WorkFailed`
    that is folded settles its work: on a resume the engine withholds the ones to be tried again.
    So what is pending must follow from which events were folded, not from their order. Events of
    other protocols and of imports are folded too, and are to be ignored.
    """

    template_names: ClassVar[tuple[str, ...]] = ()
    """The files in `templates/` that it fills, without `.jinja`."""
    ballot_steps: ClassVar[tuple[str, ...]] = ()
    """The steps whose replies have a shape, which `check` tries on each model."""
    reads_results: ClassVar[bool] = False
    """It is built from the tables of the stages before it, as well as from the setup."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.more_to_come = False
        """Its judges are also sent ballots that it knows nothing of, with the same instructions."""
        self._handed_out: set[str] = set()

    def newly_pending(self, works: Iterable[Work]) -> list[Work]:
        """For `pending`: keep the work that has not passed through here before."""
        fresh = [work for work in works if work.id not in self._handed_out]
        self._handed_out.update(work.id for work in fresh)
        return fresh

    @abstractmethod
    def fold(self, event: Event) -> None:
        """Take in one event, cheaply, and let go of text that no work will need again."""

    @abstractmethod
    def pending(self) -> Iterable[Work]:
        """Return the unsettled work that is due and that this has not returned before."""

    @abstractmethod
    def prompt(self, work: Work) -> Prompt:
        """Build the prompt of unsettled work: the same text every time."""

    @abstractmethod
    def read(self, work: Work, reply: Reply) -> Sequence[Event]:
        """Turn a reply with text into one or more outcomes that carry the work's id.

        Raises `Unreadable`. Changes no state: the engine folds what this returns.
        """

    @abstractmethod
    def forecast(self) -> Sequence[Forecast]:
        """Estimate the whole of the work from the plan and the given events, done or not."""

    def reused_prefixes(self, work: Work) -> tuple[int, int]:
        """Return where a ballot's instructions end, and where its question ends.

        Either is 0 unless the same judge is sent that part again.
        """
        return 0, 0

    def notices(self) -> Sequence[str]:
        """Return what the user should know before the first call."""
        return ()

    def settled(self) -> str | None:
        """Say why no more work is pending, if a goal was met before the plan ran out."""
        return None

    def made_up_reply(self, work: Work) -> str | None:
        """For a rehearsal: return a reply, if further work waits on what this one says."""
        return None

    @classmethod
    def check(cls, plan: Plan) -> Sequence[str]:
        """Refuse a plan with `BadInput` before any call is made, or return warnings."""
        return ()

    @classmethod
    def full_design(cls, plan: Plan) -> Plan | None:
        """Return the plan without its savings, so that `check` can show what they are worth."""
        return None

    @classmethod
    def forecast_ahead(cls, plan: Plan) -> Sequence[Forecast]:
        """Estimate a later stage from the plan alone, before there are results to read."""
        return ()

    @classmethod
    def samples_ahead(cls, setup: Setup) -> Mapping[str, Sample]:
        """Make up a later stage's ballot for each of its models."""
        return {}
