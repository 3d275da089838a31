"""What is put before arbiters: the matrix of one target, or one disputed answer or battle."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from peerjury.actors.calls import Prompt
from peerjury.actors.protocols.work import Work
from peerjury.events.schema import Event


@dataclass(frozen=True)
class Finding:
    """An arbiter's ruling on one cell of a case."""

    share: float
    """Its place on the scale, from 0 to 1, by which rulings are compared."""
    said: str
    """The ruling and its reason, as other arbiters are shown it."""


Findings = Mapping[str, Finding]


@dataclass(frozen=True)
class ArbitrationRound:
    """What one arbiter is asked in one round."""

    round: int
    cells: tuple[str, ...]
    earlier: Sequence[tuple[str, Findings]] = ()
    """The rulings so far, each under an anonymous label."""
    chair: bool = False
    side: str = ""
    """In a debate, what the arbiter is to argue. Without one, it rules."""
    arguments: str = ""
    """The debate so far, by side and with no debater named."""

    def rulings_on(self, cell: str) -> str:
        return "\n".join(
            f"{who}: {found[cell].said}" for who, found in self.earlier if cell in found
        )


class ArbitrationCase(ABC):
    """It holds no name of a judge or evaluator, and nothing that an arbiter has said."""

    key: str
    """A digest of all that is shown, so that the same case is never paid for twice."""
    question: str
    subjects: tuple[str, ...]
    trial: int = 0
    cells: tuple[str, ...]
    sides: tuple[str, str]
    """The two claims of a debate on it."""

    @abstractmethod
    def prompt(self, templates: Mapping[str, str], round_: ArbitrationRound) -> Prompt: ...

    @abstractmethod
    def read(self, work: Work, round_: ArbitrationRound, reply: str) -> Event:
        """Return the ruling as an event. Raises `Unreadable`."""

    @abstractmethod
    def findings(self, event: Event) -> Findings:
        """Return what one of its events rules. A cell without a value is left out."""


def one_line(text: str) -> str:
    """Flatten a model's words, so that they cannot pass for another entry of a list."""
    return " ".join(text.split())
