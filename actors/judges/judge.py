"""What a judge is shown, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from peerjury.actors.calls import Prompt
from peerjury.events.messages.types import Attachment
from peerjury.events.schema import Criterion, Winner


@dataclass(frozen=True)
class Ballot:
    """A question and its answers, in the order shown. It has no field for an author."""

    question: str = ""
    """With its system prompt and context."""
    answers: tuple[str, ...] = ()
    request: str = ""
    """The question alone."""
    reference: str | None = None
    own_rubric: str | None = None
    category: str | None = None
    evidence: str = ""
    row: Mapping[str, str] = field(default_factory=dict)
    """The columns of the question's row."""
    attachments: tuple[Attachment, ...] = ()
    """Those of the question and of the answers, whose texts have a note where each belongs."""


@dataclass(frozen=True)
class NamedBallot(Ballot):
    """A ballot that shows the authors, to measure what their names do to the scores."""

    authors: tuple[str, ...] = ()


@dataclass(frozen=True)
class DisputeBallot(Ballot):
    """A ballot for an arbiter, with what the judges and the other arbiters said."""

    rubric: str | None = None
    """The plan's and the question's, as one."""
    opinions: str = ""
    rulings: str = ""
    chair: bool = False
    side: str = ""
    """In a debate, what to argue in place of a ruling."""
    arguments: str = ""


class Score(NamedTuple):
    """What a judge said of one answer. The fields are those of a `Mark`."""

    score: float | None = None
    rejected: str | None = None
    reason: str | None = None
    flags: tuple[str, ...] = ()
    criteria: tuple[Criterion, ...] = ()


class Decision(NamedTuple):
    """A judge's reply: a score for each answer in the order shown, and for a pair the winner."""

    scores: Sequence[Score]
    winner: Winner | None = None
    reason: str | None = None


class Judge(ABC):
    """Scores answers. Protocols decide who judges what, and the engine makes the call."""

    @abstractmethod
    def prompt(self, ballot: Ballot) -> Prompt:
        """Build what is sent. The same ballot always gives the same prompt."""

    @abstractmethod
    def read(self, ballot: Ballot, reply: str) -> Decision:
        """Read the reply to a ballot's prompt. Raises `Unreadable`."""

    def prefix_ends(self, ballot: Ballot) -> tuple[int, int]:
        """Return where the prompt's instructions end and where its question ends, or zeros."""
        return 0, 0
