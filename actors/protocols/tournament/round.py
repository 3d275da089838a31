"""One question's progress: its evidence, its answers, and the ballots cast on them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field

from peerjury.actors.protocols.tournament.design import Design, Slate
from peerjury.actors.protocols.tournament.layout import ANCHORS
from peerjury.actors.protocols.work import Work
from peerjury.events.ballots import alone_id, is_split
from peerjury.events.base import digest
from peerjury.events.schema import Mode, QuestionAsked, Source, TurnAnswered, WorkFailed


@dataclass(frozen=True, slots=True)
class Ballot:
    """One call to a judge, with the authors in the order shown."""

    work: Work
    authors: tuple[str, ...]
    """Those who are not the work's subjects are anchors."""
    alone: bool = False
    """It stands in for part of a ballot that failed, so its answer has no position."""


@dataclass
class QuestionRound:
    """What is known of a question that may still be owed work."""

    question: str
    index: int
    asked: QuestionAsked | None = None
    sources: Sequence[Source] | None = None
    """None before any search; empty after one that failed or found nothing."""
    answers: MutableMapping[str, str] = field(default_factory=dict)
    """Each as a judge reads it, with all of its turns."""
    turns: dict[str, dict[int, TurnAnswered]] = field(default_factory=lambda: defaultdict(dict))
    """Each author's replies so far to a question with turns."""
    masked: MutableMapping[str, str] = field(default_factory=dict)
    failed: set[str] = field(default_factory=set)
    """The authors of whom no answer is to come: it finally failed, or they are not asked."""
    at_fault: set[str] = field(default_factory=set)
    """Those of them whose failure was their own, which a race counts against them."""
    troubled: set[str] = field(default_factory=set)
    """The authors who lost an answer, a blind ballot or a score, for whatever cause."""
    founding: tuple[int, Design] | None = None
    """The design under which it was first judged, and that design's place in the run's history."""
    covered: dict[tuple[str, Mode, int], set[str]] = field(default_factory=lambda: defaultdict(set))
    """The authors on settled ballots, anchors aside, by judge, mode and repeat."""
    peer_scores: int = 0
    peer_scores_due: int | None = None
    """How many make it whole, where that is known without laying it out."""
    scores: list[tuple[str, str, float]] = field(default_factory=list)
    """Judge, author and score of the blind marks, kept for an adaptive run."""
    entrants: Sequence[str] = ()
    """The models that are to answer."""
    called: dict[str, int] = field(default_factory=dict)
    """The turn that each of them was last asked to answer."""
    waiting: list[Slate] | None = None
    """The slates that lack an answer; None until they are laid out."""
    out: set[str] = field(default_factory=set)
    """The ids of work that was handed out and is not settled."""
    alike: Counter[tuple[str, int]] = field(default_factory=Counter)
    """The ballots handed out, by judge and size."""
    alone: dict[str, Work] = field(default_factory=dict)
    """The ballots on one answer each that stand in for failed ones, by work id."""
    settled: set[str] = field(default_factory=set)
    """The ids of work that has an outcome."""

    @property
    def asked_or_blank(self) -> QuestionAsked:
        return self.asked or QuestionAsked(question=self.question)

    def cover(self, judge: str, mode: Mode, repeat: int, authors: Iterable[str]) -> None:
        covered = self.covered[judge, mode, repeat]
        fresh = set(authors) - covered
        covered |= fresh
        self.peer_scores += len(fresh) - (judge in fresh)

    def split(self, failed: WorkFailed) -> None:
        """Have each answer judged alone, where one of them may have sunk the ballot for all."""
        if not is_split(vars(failed)):
            return
        judge, question, repeat = failed.model, self.question, failed.repeat
        for author in failed.subjects:
            if author != judge:
                key = alone_id(judge, question, repeat, author)
                self.alone[key] = Work(
                    key, judge, "judge", self.index, question, "blind", "peer", (author,), repeat
                )

    def earlier(self, author: str) -> list[TurnAnswered]:
        return [reply for _, reply in sorted(self.turns[author].items())]

    def next_turn(self, author: str) -> int:
        """Return the turn that an author is to answer, from 1, or 0 for a question's last."""
        turn = len(self.turns[author]) + 1
        return turn if self.asked and turn < len(self.asked.turns) else 0

    def unanswered(self) -> list[str]:
        return [a for a in self.entrants if a not in self.answers and a not in self.failed]

    def due(self, design: Design, order: Mapping[str, int]) -> Iterator[Ballot]:
        """Take the slates whose answers are in or have failed, and yield their uncast ballots."""
        pending, slates, self.waiting = set(self.unanswered()), self.waiting or [], []
        for slate in slates:
            if not pending.isdisjoint(slate.authors):
                self.waiting.append(slate)
            elif slate.judge in design.judges:
                for mode in design.modes_of(self.index, slate):
                    for repeat in range(design.repeats):
                        if ballot := self._ballot(slate, mode, repeat, order):
                            yield ballot
        for key, work in self.alone.items():
            if key not in self.settled and key not in self.out and work.model in design.judges:
                yield Ballot(work, work.subjects, alone=True)

    def _ballot(
        self, slate: Slate, mode: Mode, repeat: int, order: Mapping[str, int]
    ) -> Ballot | None:
        judge = slate.judge
        covered = self.covered.get((judge, mode, repeat), ())
        shown = [author for author in slate.authors if author in self.answers]
        owed = [a for a in shown if a not in covered and a not in slate.anchors]
        if not owed or shown == [judge]:
            return None
        # The id names the slate as planned, so that a ballot that failed while an answer was
        # missing is the same work when both are tried again.
        key = digest("judge", judge, self.question, mode, repeat, slate.authors)
        anchors = [author for author in shown if author not in owed]
        if not slate.anchors.issuperset(anchors):
            # Part of the slate was cast while these answers were missing.
            key = digest(key, owed)
            anchors = [author for author in anchors if author != judge][:ANCHORS]
            shown = sorted([*owed, *anchors], key=lambda author: digest(key, author))
        if mode == "fixed":
            shown.sort(key=order.__getitem__)
        else:
            # Named keeps blind's order, so that the names are all that differs between them.
            turn = repeat % len(shown)
            shown = shown[turn:] + shown[:turn]
        priority = self.index + (0.25 if mode == "blind" else 0.5)
        subjects = tuple(author for author in shown if author in owed)
        work = Work(key, judge, "judge", priority, self.question, mode, "peer", subjects, repeat)
        return Ballot(work, tuple(shown))


@dataclass
class PairRound(QuestionRound):
    """A question judged in pairs. Each order of a pair is a ballot of its own, with no anchors."""

    cast: set[tuple[str, Mode, int, tuple[str, ...]]] = field(default_factory=set)

    def cover(self, judge: str, mode: Mode, repeat: int, authors: Iterable[str]) -> None:
        self.cast.add((judge, mode, repeat, tuple(authors)))

    def split(self, failed: WorkFailed) -> None:
        """An answer cannot win a pair alone."""

    def _ballot(
        self, slate: Slate, mode: Mode, repeat: int, order: Mapping[str, int]
    ) -> Ballot | None:
        judge, pair = slate.judge, slate.authors
        if (judge, mode, repeat, pair) in self.cast or not self.answers.keys() >= set(pair):
            return None
        key = digest("pair", judge, self.question, mode, repeat, pair)
        priority = self.index + (0.25 if mode == "blind" else 0.5)
        work = Work(key, judge, "judge", priority, self.question, mode, "peer", pair, repeat)
        return Ballot(work, pair)
