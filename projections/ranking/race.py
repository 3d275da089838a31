"""When a run with a goal may stop: a race between models, tested at a few planned sizes."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count as counting
from typing import get_args

import numpy as np

from peerjury.events.plan.plan import Plan
from peerjury.events.plan.rules import Figure, Rules
from peerjury.events.plan.tournament import Goal, is_judged
from peerjury.projections.scores.selective import is_selective
from peerjury.projections.statistics.arrays import Floats, Mask
from peerjury.projections.statistics.uncertainty import t_quantile

LOOKS = (20, 40, 80, 140, 240)
"""After how many questions the goal is tested. From then on, whenever their number has doubled."""
_LATER_SHARE = 0.1
"""Of the error allowed: what is kept for all the tests after those."""
LOOK_SHARE = (1 - _LATER_SHARE) / len(LOOKS)
_FEWEST = 10
"""Questions on which a pair must have met. Scores are only roughly normal, and fewer can tie."""
_PRIOR = 6.0
"""The mixture's precision: tightest for a gap of some 0.4 standard deviations of a difference."""
_DISASTER = 0.5
"""Of the scale: a gap that is allowed for, although it has not come up."""
_VOTES = (0.0, 50.0)
"""The scale on which a mean gap is the win rate above 50%, in points."""


@dataclass
class Trial:
    """What came of one trial of a question."""

    scores: list[tuple[str, str, float]] = field(default_factory=list)
    """The blind scores, as judge, author and score."""
    failed: set[str] = field(default_factory=set)
    """The authors who failed to answer by their own fault."""
    troubled: set[str] = field(default_factory=set)
    """Those who lost an answer, a ballot or a score, which matters if they have none left."""
    lost: set[tuple[str, str]] = field(default_factory=set)
    """Each judge and author whose ballot failed or gave no valid score."""
    weight: float = 1
    """The question's."""
    judge_weights: dict[str, float] = field(default_factory=dict)
    """Those left unnamed weigh 1."""


def is_graded(plan: Plan) -> bool:
    """Tell whether a plan ranks by references or checks, so that its goal is tested on those."""
    wanted = (plan.rules or Rules()).rank_by
    by_default = wanted == Rules().rank_by and not is_judged(plan.models)
    return by_default or wanted in ("accuracy", "pass_rate") or wanted not in get_args(Figure)


def racing_models(plan: Plan) -> list[str]:
    excluded = (plan.rules or Rules()).exclude.models
    return [model.name for model in plan.with_role("answer") if model.name not in excluded]


def _looks() -> Iterator[tuple[int, float]]:
    """Yield each size at which the goal is tested, with its share of the error allowed."""
    yield from ((size, LOOK_SHARE) for size in LOOKS)
    yield from ((LOOKS[-1] * 2**n, _LATER_SHARE / (n * (n + 1))) for n in counting(1))


class Race:
    """Takes questions in planned order and retires each model whose place is settled.

    At each look, every pair has a t interval for its mean difference on a question. The error
    allowed is split over the looks, and over the claims that could make the conclusion wrong.
    A question on which a pair cannot be compared is left out for that pair. Own failures are at
    the bottom of the scale, and so are the unscored answers of the side that is to lead.
    """

    def __init__(
        self,
        models: Sequence[str],
        goal: Goal,
        baseline: str | None = None,
        scale: tuple[float, float] | None = (1, 10),
        unasked: Collection[str] = (),
    ) -> None:
        """Start a race on scores, or without a scale, on votes. The `unasked` may lack answers."""
        self._unasked = unasked
        self._baseline, self._votes, self._scale = baseline, scale is None, scale or _VOTES
        self._models, self._goal = tuple(models), goal
        self._row = {model: row for row, model in enumerate(models)}
        size, error = len(models), 1 - goal.confidence
        if goal.top:
            # Only "an outsider beats an insider" can do harm, and that claim is one-sided.
            one_sided = error / max(goal.top * (size - goal.top), 1)
            # Between two equals, though, either claim is wrong.
            self._alpha = min(2 * one_sided / (1 + one_sided), error)
        else:
            self._alpha = error / max(size * (size - 1) // 2, 1)
        # Each is kept without the failures and with them, and for both kinds of `gaps`.
        self._count, self._weight, self._sum, self._squares = np.zeros((4, 2, 2, size, size))
        self._by_judge: dict[str, Floats] = {}
        """For each model: the scores lost, those tried, and what the lost ones put at stake."""
        self._has_failed = np.zeros(size, dtype=bool)
        self._levels, self._scored = np.zeros((2, size))
        self._beats = np.zeros((size, size), dtype=bool)
        self._close = np.eye(size, dtype=bool)
        self._racing = np.ones(size, dtype=bool)
        self._looks = _looks()
        self.horizon, self._share = next(self._looks)
        """How many questions the next look takes. No later one is opened before it."""
        self.seen = self._looked = 0
        self.retired: dict[str, int] = {}
        """After how many questions each model's place was settled."""
        self.leaders: list[str] = []
        """The models that are surely in the top."""

    @classmethod
    def of(cls, plan: Plan) -> "Race | None":
        """Return the race that a plan's goal asks for."""
        if not ((spec := plan.tournament) and spec.goal) or spec.goal.gate:
            return None
        scale = (0, 1) if is_graded(plan) else None if spec.ballot == "pairwise" else plan.scale
        unasked = {model.name for model in plan.with_role("answer") if not spec.is_asked(model)}
        return cls(racing_models(plan), spec.goal, spec.baseline, scale, unasked)

    @property
    def over(self) -> bool:
        return len(self.retired) == len(self._models)

    def entrants(self, index: int) -> list[str]:
        """Return the models that are to answer a question within the horizon."""
        gone = {m for m, at in self.retired.items() if at <= index and m != self._baseline}
        return [model for model in self._models if model not in gone]

    @staticmethod
    def as_scores(judge: str, first: str, second: str, winner: str) -> list[tuple[str, str, float]]:
        """Turn a vote into two scores, whose mean gap is the win rate above 50%, in points."""
        if judge in (first, second):
            return []
        # A score says something only beside its rival's, so each pair is a judge of its own.
        block = repr((judge, *sorted((first, second))))
        points = {"first": 50.0, "second": 0.0}.get(winner, 25.0)
        return [(block, first, points), (block, second, 50 - points)]

    def observe(
        self,
        scores: Iterable[tuple[str, str, float]],
        failed: Collection[str] = (),
        troubled: Collection[str] = (),
    ) -> None:
        """Take the next question, which has a single trial."""
        self.observe_trials([Trial(list(scores), set(failed), set(troubled))])

    def observe_trials(self, trials: Sequence[Trial]) -> None:
        """Take the next question. Its trials are averaged, so that it counts once."""
        self.seen += 1
        present = {mark[1] for trial in trials for mark in trial.scores if mark[0] != mark[1]}
        absent = set(self._unasked) - present
        if found := [each for trial in trials if (each := self._trial_gaps(trial, absent))]:
            gaps, known = map(np.array, zip(*found, strict=True))
            linked = known.any(axis=0) & np.outer(self._racing, self._racing)
            gap = (gaps * known).sum(axis=0) / np.maximum(known.sum(axis=0), 1) * linked
            weight = trials[0].weight
            self._count += linked
            self._weight += weight * linked
            self._sum += weight * gap
            self._squares += (weight * gap) ** 2
        if self.seen == self.horizon:
            self._look()
            self.horizon, self._share = next(self._looks)

    def end(self) -> None:
        """Take the next look early, since the questions have run out."""
        if not self.over and self.seen != self._looked:
            self._look()

    def _trial_gaps(self, trial: Trial, absent: set[str]) -> tuple[Floats, Mask] | None:
        peers = sorted(mark for mark in trial.scores if mark[0] != mark[1] and mark[1] in self._row)
        lost = np.array([model in trial.failed for model in self._models])
        without = (trial.troubled | absent) - {*trial.failed, *(mark[1] for mark in peers)}
        unscored = np.array([model in without for model in self._models])
        if not peers and not (lost | unscored).any():
            return None
        self._has_failed |= lost | unscored
        if not self._votes:
            self._count_losses(peers, trial.lost)
        return self._with_failures(peers, lost, unscored, trial.judge_weights)

    def _count_losses(
        self, peers: Sequence[tuple[str, str, float]], failed: set[tuple[str, str]]
    ) -> None:
        valid = {mark[:2] for mark in peers}
        lost = {each for each in failed - valid if each[0] != each[1] and each[1] in self._row}
        for judge, author in sorted(valid | lost):
            totals = self._by_judge.setdefault(judge, np.zeros((3, len(self._models))))
            totals[1, self._row[author]] += 1
            if (judge, author) in lost:
                above = [mark[2] - self._scale[0] for mark in peers if mark[1] == author] or [0]
                judges = len(above) + sum(each[1] == author for each in lost)
                totals[::2, self._row[author]] += 1, sum(above) / len(above) / judges

    def _drops(self) -> Floats:
        """Return how far each mean could fall by the scores that it, above others, has lost."""
        drop = np.zeros(len(self._models))
        for lost, tried, stake in self._by_judge.values():
            drop += stake * is_selective(lost, tried, lost.sum(), tried.sum())
        return drop / np.maximum(self._scored, 1)

    def _look(self) -> None:
        self._looked = self.seen
        count = np.maximum(self._count, 1)
        usual = np.where(self._count > 0, self._weight / count, 1)
        mean = self._sum / count / usual
        radius = self.radius(count, mean, self._squares / count / usual**2, self._share)
        least = mean - self._drops()[:, None]
        ahead, ahead_with_failures = (each.all(axis=0) for each in least > radius)
        self._beats |= (ahead_with_failures | ahead & ~self._has_failed[:, None]) & ~self._beats.T
        if self._goal.margin:
            close = (np.abs(mean) + radius < self._goal.margin).all(axis=(0, 1))
            self._close |= close & close.T
            undecided = ~(self._beats | self._beats.T | self._close)
            self._retire(undecided.sum(axis=1) == 0)
        else:
            self._settle_top(self._goal.top or 1)

    def radius(self, count: Floats, mean: Floats, mean_square: Floats, share: float) -> Floats:
        """Return how far a mean gap may be from the truth, at a look with this share of the error.

        One large gap joins the variance, since a model's disasters may be too rare to have come up.
        """
        unseen = (_DISASTER * (self._scale[1] - self._scale[0])) ** 2 / count
        df = np.maximum(count - 1, 1)
        error = np.sqrt((mean_square - mean**2 + unseen) / df)
        return np.where(count >= _FEWEST, t_quantile(df, self._alpha * share) * error, np.inf)

    def _with_failures(
        self,
        peers: Sequence[tuple[str, str, float]],
        lost: Mask,
        unscored: Mask,
        weights: Mapping[str, float],
    ) -> tuple[Floats, Mask]:
        """Return the gaps and which are known: as judged, then with failures at the bottom."""
        size, (low, high) = len(lost), self._scale
        none = np.zeros((2, size, size)), np.eye(size) > 0
        gap, linked = self.gaps(peers, weights) if peers else none
        author = np.array([self._row[mark[1]] for mark in peers], np.int64)
        marks = np.bincount(author, minlength=size)
        above = np.bincount(author, [mark[2] - low for mark in peers], size) / np.maximum(marks, 1)
        # A failure loses every vote, even to an answer that nobody was left to set it beside.
        level = np.where(lost, 0, high - low if self._votes else above)
        known = lost | (marks > 0) | self._votes
        counted = (lost[:, None] | lost) & known[:, None] & known
        fallen = np.where(counted, level[:, None] - level, gap)
        self._levels += above
        self._scored += marks > 0
        # An unscored answer is set against the rival's, or where that has none, its usual one.
        rival = np.where(known, level, self._levels / np.maximum(self._scored, 1))
        fallen = np.where(unscored[:, None], -rival, fallen)
        compared = np.stack([linked, linked | counted | unscored[:, None]])
        return np.stack([gap, fallen]), compared[:, None]

    def gaps(
        self, peers: Sequence[tuple[str, str, float]], weights: Mapping[str, float] | None = None
    ) -> tuple[Floats, Mask]:
        """Return the differences between one question's answers twice, and which are identified.

        The first come from the judges that scored both sides, so neither rival has a say in them.
        Where there is none, they come from a fit of score = answer + judge.

        If contestants judge, each pair has other judges, whose tastes can put three equals each
        ahead of the next. So the second then come from that fit alone, which has no such cycles.
        """
        judges, authors, given = zip(*peers, strict=True)
        column = {judge: column for column, judge in enumerate(dict.fromkeys(judges))}
        cells = [self._row[author] for author in authors], [column[judge] for judge in judges]
        marks, points = np.zeros((2, len(self._models), len(column)))
        weight = np.array([(weights or {}).get(judge, 1) for judge in column], np.float64)
        weight /= weight.max()
        np.add.at(marks, cells, weight[cells[1]])
        np.add.at(points, cells, weight[cells[1]] * given)
        shares = marks / marks.sum(axis=0)
        values, vectors = np.linalg.eigh(np.diag(marks.sum(axis=1)) - shares @ marks.T)
        # The null space of this Laplacian tells which answers are linked through shared judges.
        free = values < 1e-9
        surplus = points.sum(axis=1) - shares @ points.sum(axis=0)
        quality = vectors[:, ~free] @ (vectors[:, ~free].T @ surplus / values[~free])
        scored = np.sign(marks)
        shared = weight * scored @ scored.T
        given_beside = weight * points / np.where(scored, marks, 1) @ scored.T
        direct = (given_beside - given_beside.T) / np.where(shared > 0, shared, 1)
        fitted = quality[:, None] - quality
        gap = np.where(shared > 0, direct, fitted)
        both = np.stack([gap, gap if self._row.keys().isdisjoint(judges) else fitted])
        return both, vectors[:, free] @ vectors[:, free].T > 1e-6

    def _settle_top(self, top: int) -> None:
        while not self.over:
            racing, places = self._racing, top - len(self.leaders)
            wins, losses = self._beats[:, racing].sum(axis=1), self._beats[racing].sum(axis=0)
            inside, outside = racing & (wins >= racing.sum() - places), racing & (losses >= places)
            if not (inside | outside).any():
                return
            # One at a time, the clearest first, so that a cycle cannot empty the field.
            pick = np.argmax(inside * (wins + 1) if inside.any() else outside * (losses + 1))
            if inside.any():
                self.leaders.append(self._models[pick])
            self._retire(np.arange(len(racing)) == pick)

    def _retire(self, settled: Mask) -> None:
        self.retired |= {self._models[r]: self.seen for r in np.flatnonzero(settled & self._racing)}
        self._racing = self._racing & ~settled

    def conclusion(self) -> str | None:
        """Say what was settled, once the goal is met."""
        if not self.over:
            return None
        if self._goal.margin:
            unit = "" if self._scale == (0, 1) else " points"
            found = f"Every two models more than {self._goal.margin:g}{unit} apart are in order"
        elif len(self.leaders) == 1:
            found = f"The winner is {self.leaders[0]}"
        else:
            found = f"The top {len(self.leaders)} are {', '.join(sorted(self.leaders))}"
        confidence = f"{self._goal.confidence * 100:g}%"
        return f"{found}, with {confidence} confidence, after {self.seen} questions."
