"""One trial of one question: its answers, and the ballots cast on them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from peerjury.actors.protocols.tournament.design import Design, Slate
from peerjury.actors.protocols.tournament.dialogue import Dialogue
from peerjury.actors.protocols.tournament.layout import ANCHORS
from peerjury.actors.protocols.work import Work, work_id
from peerjury.events.ballots import alone_id, is_split
from peerjury.events.base import digest
from peerjury.events.conversation import attached_to, exchange
from peerjury.events.messages.types import Attachment
from peerjury.events.schema import (
    AnswerGiven,
    EvidenceGathered,
    JudgmentCast,
    Mode,
    QuestionAsked,
    Source,
    TurnAnswered,
    WorkFailed,
)

RoundId = tuple[str, int]
"""A question and a trial."""
RoundEvent = EvidenceGathered | TurnAnswered | AnswerGiven | JudgmentCast | WorkFailed


@dataclass(frozen=True, slots=True)
class Assignment:
    """One call to a judge, with the authors in the order shown."""

    work: Work
    authors: tuple[str, ...]
    """Those who are not the work's subjects are anchors."""
    alone: bool = False
    """It stands in for part of a ballot that failed, so its answer has no position."""


class Contribution(NamedTuple):
    """What one model has done in a round."""

    answered: bool
    scored: frozenset[str]
    """The authors on its settled blind ballots."""


@dataclass
class OpenQuestion:
    """What the trials of a question share."""

    id: str
    index: int
    asked: QuestionAsked | None = None
    sources: Sequence[Source] = ()
    may_search: bool = True
    """Until it is searched or answered. Once anyone answers without evidence, nobody sees any."""
    entrants: Sequence[str] = ()
    """The models that a goal has not dropped."""


@dataclass
class Round:
    """The answers of one trial are judged side by side."""

    question: OpenQuestion
    trial: int
    expected: Sequence[str] = ()
    """The models that are asked to answer, unless their answer is given."""
    called: dict[str, int] = field(default_factory=dict)
    """The turn that each of them was last asked to answer."""
    turns: dict[str, dict[int, TurnAnswered]] = field(default_factory=lambda: defaultdict(dict))
    """Each author's replies so far to a question with turns."""
    answers: MutableMapping[str, str] = field(default_factory=dict)
    """Each as a judge reads it, with all of its turns."""
    masked: MutableMapping[str, str] = field(default_factory=dict)
    attached: dict[str, list[Attachment]] = field(default_factory=dict)
    """The attachments in each author's trace."""
    failed: set[str] = field(default_factory=set)
    """The authors whose answer, or whose simulated user, failed for good."""
    first_design: tuple[int, Design] | None = None
    """The design under which it was first judged, and that design's place in the run's history."""
    waiting: list[Slate] | None = None
    """The slates that lack an answer; None until they are laid out."""
    assigned: dict[str, Assignment] = field(default_factory=dict)
    """The ballots that were handed out and are not settled, by work id."""
    alike: Counter[tuple[str, int]] = field(default_factory=Counter)
    """The ballots handed out, by judge and size."""
    alone: dict[str, Work] = field(default_factory=dict)
    """The ballots on one answer each that stand in for failed ones, by work id."""
    covered: dict[tuple[str, Mode, int], set[str]] = field(default_factory=lambda: defaultdict(set))
    """The authors on settled ballots, anchors aside, by judge, mode and repeat."""
    retired_with: dict[tuple[int, str], Contribution] = field(default_factory=dict)
    """What a model had done before it came back, by the place of a design that lacked it."""
    peer_scores: int = 0
    peer_scores_due: int | None = None
    """How many complete the round, where that is known without laying it out."""
    out: set[str] = field(default_factory=set)
    """The ids of work that was handed out and is not settled."""
    settled: set[str] = field(default_factory=set)
    """The ids of work that has an outcome."""

    @property
    def id(self) -> RoundId:
        return self.question.id, self.trial

    @property
    def asked(self) -> QuestionAsked:
        return self.question.asked or QuestionAsked(question=self.question.id)

    def take(self, event: RoundEvent) -> None:
        if event.work_id:
            self.out.discard(event.work_id)
            self.settled.add(event.work_id)
            self.assigned.pop(event.work_id, None)
        if not isinstance(event, WorkFailed) or event.step == "search":
            self.question.may_search = False
        if isinstance(event, EvidenceGathered):
            self.question.sources = event.sources
        elif isinstance(event, TurnAnswered):
            self.turns[event.model][event.turn] = event
        elif isinstance(event, AnswerGiven):
            self.answers[event.model] = exchange(self.asked, event).answer
            if attached := attached_to(event):
                self.attached[event.model] = attached
        elif isinstance(event, JudgmentCast):
            authors = [mark.model for mark in event.marks if not mark.anchor]
            self._cover(event.judge or "", event.mode, event.repeat, authors)
        elif event.step == "answer":
            self.failed.add(event.model)
        elif event.step == "user":
            self.failed.update(event.subjects)
        elif event.step == "judge" and event.mode:
            self._cover(event.model, event.mode, event.repeat, event.subjects)
            self._split(event)

    def has_every_score(self) -> bool:
        return self.peer_scores == self.peer_scores_due and self.alone.keys() <= self.settled

    def contribution(self, place: int, model: str) -> Contribution:
        """Return what a model had done by the design at `place`, in which it is retired."""
        return self.retired_with.get((place, model)) or Contribution(
            model in self.answers, frozenset(self.covered.get((model, "blind", 0), ()))
        )

    def hand_out(self, work: Work) -> Work:
        """Place work in this round. Its priority becomes relative to the question's place."""
        self.out.add(work.id)
        priority = self.question.index + work.priority
        return replace(work, priority=priority, question=self.question.id, trial=self.trial)

    def _cover(self, judge: str, mode: Mode, repeat: int, authors: Iterable[str]) -> None:
        covered = self.covered[judge, mode, repeat]
        fresh = set(authors) - covered
        covered |= fresh
        self.peer_scores += len(fresh) - (judge in fresh)

    def _split(self, failed: WorkFailed) -> None:
        """Have each answer judged alone, where one of them may have failed the ballot for all."""
        if not is_split(vars(failed)):
            return
        judge, repeat = failed.model, failed.repeat
        for author in failed.subjects:
            if author != judge:
                key = alone_id(judge, self.question.id, repeat, author, self.trial)
                work = self._work(key, judge, "blind", (author,), repeat)
                self.alone[key] = replace(work, priority=self.question.index)

    def _work(self, key: str, judge: str, mode: Mode, shown: tuple[str, ...], repeat: int) -> Work:
        priority = self.question.index + (0.25 if mode == "blind" else 0.5)
        question, trial = self.id
        return Work(
            key, judge, "judge", priority, question, mode, "peer", shown, repeat=repeat, trial=trial
        )

    def earlier(self, author: str) -> list[TurnAnswered]:
        return [reply for _, reply in sorted(self.turns[author].items())]

    def next_turn(self, author: str) -> int:
        """Return the turn that an author is to answer, from 1, or 0 for a question's last."""
        turn = len(self.turns[author]) + 1
        return turn if turn < len(self.asked.turns) or self.asked.user_scenario else 0

    def dialogue(self, author: str) -> Dialogue | None:
        if not self.asked.user_scenario:
            return None
        return Dialogue(self.asked, author, self.earlier(author))

    def unanswered(self) -> list[str]:
        return [a for a in self.expected if a not in self.answers and a not in self.failed]

    def assign(self, design: Design, order: Mapping[str, int]) -> Iterator[Work]:
        """Hand out the ballots that can now be cast."""
        for each in self._due(design, order):
            self.assigned[each.work.id] = each
            self.out.add(each.work.id)
            self.alike[each.work.model, len(each.authors)] += 1
            yield each.work

    def _due(self, design: Design, order: Mapping[str, int]) -> Iterator[Assignment]:
        """Take the slates whose answers are in or have failed, and yield their uncast ballots."""
        pending, slates, self.waiting = set(self.unanswered()), self.waiting or [], []
        for slate in slates:
            if not pending.isdisjoint(slate.authors):
                self.waiting.append(slate)
            elif slate.judge in design.judges:
                for mode in design.modes_of(self.question.index, slate):
                    for repeat in range(design.repeats):
                        if ballot := self._ballot(slate, mode, repeat, order):
                            yield ballot
        for key, work in self.alone.items():
            if key not in self.settled and key not in self.out and work.model in design.judges:
                yield Assignment(work, work.subjects, alone=True)

    def _ballot(
        self, slate: Slate, mode: Mode, repeat: int, order: Mapping[str, int]
    ) -> Assignment | None:
        judge = slate.judge
        covered = self.covered.get((judge, mode, repeat), ())
        shown = [author for author in slate.authors if author in self.answers]
        unscored = [a for a in shown if a not in covered and a not in slate.anchors]
        if not unscored or shown == [judge]:
            return None
        # The id names the slate as planned, so that a ballot that failed while an answer was
        # missing is the same work when both are tried again.
        key = work_id(
            "judge", judge, self.question.id, mode, repeat, slate.authors, trial=self.trial
        )
        anchors = [author for author in shown if author not in unscored]
        if not slate.anchors.issuperset(anchors):
            # Part of the slate was cast while these answers were missing.
            key = digest(key, unscored)
            anchors = [author for author in anchors if author != judge][:ANCHORS]
            shown = sorted([*unscored, *anchors], key=lambda author: digest(key, author))
        if mode == "fixed":
            shown.sort(key=order.__getitem__)
        else:
            # Named keeps blind's order, so that the names are all that differs between them.
            turn = repeat % len(shown)
            shown = shown[turn:] + shown[:turn]
        subjects = tuple(author for author in shown if author in unscored)
        return Assignment(self._work(key, judge, mode, subjects, repeat), tuple(shown))


@dataclass
class PairRound(Round):
    """A round judged in pairs. Each order of a pair is a ballot of its own, with no anchors."""

    cast: set[tuple[str, Mode, int, tuple[str, ...]]] = field(default_factory=set)

    def _cover(self, judge: str, mode: Mode, repeat: int, authors: Iterable[str]) -> None:
        self.cast.add((judge, mode, repeat, pair := tuple(authors)))
        self.covered[judge, mode, repeat].update(pair)

    def _split(self, failed: WorkFailed) -> None:
        """An answer cannot win a pair alone."""

    def _ballot(
        self, slate: Slate, mode: Mode, repeat: int, order: Mapping[str, int]
    ) -> Assignment | None:
        judge, pair = slate.judge, slate.authors
        if (judge, mode, repeat, pair) in self.cast or not self.answers.keys() >= set(pair):
            return None
        key = work_id("pair", judge, self.question.id, mode, repeat, pair, trial=self.trial)
        return Assignment(self._work(key, judge, mode, pair, repeat), pair)
