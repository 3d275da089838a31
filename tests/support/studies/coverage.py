"""Simulated runs, and how often their intervals hold the truth."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from peerjury.events.plan.rules import Figure, Rules
from peerjury.projections.ranking.standings import Fits
from peerjury.projections.scores.coded import BLIND, NOBODY, PEER, Battles, Marks, Scores
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.tables import tabulate
from tests.support.planted import LENIENCY_SD, NOISE_SD, QUALITY_SD, World, fits_of
from tests.support.studies.lifelike import Lineup

REPEATS, TRUTH_QUESTIONS = 1000, 40_000
FIGURES: tuple[Figure, ...] = ("peer_score", "adjusted_score", "win_rate", "elo")

Assignment = Callable[[int, int, np.random.Generator], tuple[np.ndarray, np.ndarray]]
"""From questions and models to each ballot's judge, and the models on it."""


def everyone(questions: int, models: int, _: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    judge = np.broadcast_to(np.arange(models), (questions, models))
    return judge, (judge[..., None] + np.arange(1, models)) % models


def blocks(size: int, rounds: int) -> Assignment:
    """Each round splits the answers at random, and gives each block a judge from the next."""

    def assign(
        questions: int, models: int, chance: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        dealt = chance.random((questions, rounds, models)).argsort()
        dealt = dealt.reshape(questions, rounds, -1, size)
        judge = np.roll(dealt[..., 0], 1, axis=2)
        return judge.reshape(questions, -1), dealt.reshape(questions, -1, size)

    return assign


@dataclass(frozen=True)
class Design:
    name: str
    models: int
    questions: int
    assignment: Assignment = everyone
    spread: float = QUALITY_SD
    ballot_sd: float = 0.0
    """A judge's mood, drawn afresh for each ballot."""
    battles: bool = False
    lifelike: bool = False

    def run(self, seed: int, questions: int | None = None) -> Fits:
        panel, chance = np.random.default_rng(0), np.random.default_rng([1, seed])
        quality = 5.5 + self.spread * np.linspace(-1.5, 1.5, self.models)
        count = questions or self.questions
        if self.lifelike:
            return self._lifelike(Lineup.of(quality, panel), count, chance)
        world = World.draw(quality, count, chance)
        judge, model = self.assignment(count, self.models, chance)
        question = np.arange(count)[:, None, None]
        level = panel.normal(0, LENIENCY_SD, self.models)[judge]
        level += chance.normal(0, self.ballot_sd, judge.shape)
        score = world.answers[question, model] + level[..., None]
        score = (score + chance.normal(0, NOISE_SD, model.shape)).round().clip(1, 10)
        return fits_of(_scores(self.models, judge, model, score, self.battles))

    def _lifelike(self, lineup: Lineup, count: int, chance: np.random.Generator) -> Fits:
        sample, question = lineup.draw(count, chance), np.arange(count)[:, None, None]
        judge, model = self.assignment(count, self.models, chance)
        score = sample.given(question, judge[..., None], model, chance)
        score += chance.normal(0, self.ballot_sd, judge.shape)[..., None]
        scores = _scores(self.models, judge, model, score.round().clip(1, 10), self.battles)
        marks, fought, failed = scores.marks, scores.battles, sample.failed
        lost = failed[fought.question, fought.first] | failed[fought.question, fought.second]
        marks = marks[~failed[marks.question, marks.model]]
        return fits_of(replace(scores, marks=marks, battles=fought[~lost]))


@cache
def _blank() -> Scores:
    start = {"seq": 1, "hash": "-", "type": "RunStarted", "kind": "import", "scale": (1, 10)}
    return read_scores(tabulate([start | {"plan": {}}]), Rules())


def _scores(
    models: int, judge: np.ndarray, model: np.ndarray, score: np.ndarray, battles: bool
) -> Scores:
    """Code the ballots directly, since 9,000 logs would take far longer than their fits."""
    questions, ballots, size = model.shape
    order = judge.argsort(axis=1, kind="stable")
    rows = np.arange(questions)[:, None]
    judge, model, score = judge[rows, order], model[rows, order], score[rows, order]
    each = 1 if battles else size
    count = judge.size * each
    shared = {
        "row": np.arange(count),
        "question": np.arange(count) // (ballots * each),
        "judge": judge.repeat(each),
        "mode": np.full(count, BLIND),
        "role": np.full(count, PEER),
        "trial": np.zeros(count, int),
        "own": np.zeros(count, bool),
    }
    names = tuple(f"m{code:02}" for code in range(models))
    scores = replace(
        _blank(),
        models=names,
        judges=names,
        category=np.full(questions, NOBODY),
        judge_model=np.arange(models),
    )
    if battles:
        first, second = model.reshape(-1, 2).T
        result = 0.5 - np.sign(np.diff(score)).ravel() / 2
        return replace(scores, battles=Battles(**shared, first=first, second=second, result=result))
    marks = Marks(
        **shared,
        ballot=np.arange(count) // size,
        model=model.ravel(),
        position=np.zeros(count, int),
        score=score.ravel(),
        anchor=shared["own"],
    )
    return replace(scores, marks=marks)


def measure(
    design: Design, repeats: int, truth_questions: int = TRUTH_QUESTIONS
) -> dict[str, float]:
    """Return the share of each figure's intervals that cover, and of runs whose ranks all do."""
    truth, models = design.run(repeats, truth_questions), range(design.models)
    figures = [name for name in FIGURES if truth.of(name).rated.all()]
    held: dict[str, list[bool]] = {name: [] for name in (*figures, "ranks")}
    for seed in range(repeats):
        fits = design.run(seed)
        for name in figures:
            for model, value in zip(models, truth.of(name).value, strict=True):
                found = fits.estimate(name, model)
                if found.low is not None:
                    held[name].append(found.low <= value <= found.high)
        spans = zip(map(fits.ranking.rank_interval, models), truth.ranking.rank, strict=True)
        held["ranks"].append(all(not span or span[0] <= rank <= span[1] for span, rank in spans))
    return {name: float(np.mean(each)) for name, each in held.items()}
