"""The panel's blind ballots, with the fits that the reports on judges and biases share."""

from dataclasses import dataclass
from functools import cached_property

from peerjury.projections.judging.calibration import Calibration, calibrate
from peerjury.projections.judging.opinions import Opinions, ratings_of, votes_of
from peerjury.projections.scores.coded import NOBODY, Battles, Floats, Marks, Scores
from peerjury.projections.statistics.grouped import offsets


@dataclass(frozen=True)
class Panel:
    """What peers and jurors said blind, without anchors. Each fit is made once, when asked."""

    scores: Scores

    @cached_property
    def marks(self) -> Marks:
        marks = self.scores.marks
        return marks[marks.blind & ~marks.anchor & (marks.judge != NOBODY)]

    @cached_property
    def battles(self) -> Battles:
        return self.scores.battles[self.scores.battles.blind]

    @cached_property
    def ratings(self) -> Opinions:
        """Scores, self-judgments included."""
        return ratings_of(self.marks)[0]

    @cached_property
    def peer_ratings(self) -> Opinions:
        return self.ratings[~self.ratings.own]

    @cached_property
    def votes(self) -> Opinions:
        """Battles with a known judge and question."""
        battles = self.battles
        battles = battles[(battles.question < len(self.scores.questions)) & (battles.judge >= 0)]
        return votes_of(battles, len(self.scores.models))

    @cached_property
    def leniency(self) -> Floats:
        """How far above the panel each judge scores the same answers."""
        peers = self.peer_ratings
        return offsets(peers.value, peers.judge, len(self.scores.judges), peers.item)

    @cached_property
    def calibration(self) -> Calibration:
        return calibrate(self.ratings, ~self.ratings.own, self.leniency, self.scores.scale)
