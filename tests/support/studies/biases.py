"""Simulated panels with a bias planted in them, or with none."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations

import numpy as np
from scipy.special import expit

from peerjury.projections.bias import answers, favour
from peerjury.projections.bias.names import name_bias
from peerjury.projections.bias.position import position_bias
from peerjury.projections.bias.report import bias_report
from peerjury.projections.judging.agreement import agreement_report
from peerjury.projections.judging.panel import Panel
from peerjury.projections.scores.coded import NAMED, Scores
from tests.support.studies.lifelike import TASTE_SD, Lineup
from tests.support.worlds import ballot, scores_of

PLANTED = 0.3
SPAN = 9
FAMILIES = {
    "self": lambda panel: favour.self_bias(panel, SPAN)[0],
    "lab": lambda panel: favour.lab_bias(panel, SPAN)[0],
    "name": lambda panel: name_bias(panel.scores, SPAN)[0][0],
    "home": lambda panel: answers.home_advantage(panel, SPAN)[0],
    "position": lambda panel: position_bias(panel, SPAN)[0][0],
    "length": lambda panel: answers.length_bias(panel, SPAN)[0],
}
"""Where each planted effect should show."""


@dataclass(frozen=True)
class World:
    """One design, on which scores are drawn afresh. Models 2n and 2n + 1 share a lab."""

    models: int = 8
    questions: int = 200
    judges_per_answer: int | None = None
    """With a number, a fifth of the questions have self-judgments and named ballots."""
    whole: bool = False
    """Round scores and cut them to 1–10, which the best models reach."""
    battles: bool = False
    taste: float = TASTE_SD
    """The spread of each judge's lasting liking for each model, itself among them."""
    lifelike: bool = False
    """Draw scores as `lifelike` does, crowded at the top. Battles are as without it."""

    @cached_property
    def quality(self):
        ladder = np.linspace(1, -1, self.models)
        return 0.7 * ladder / ladder.std()

    @cached_property
    def length(self):
        """Binary logarithms: better models write more, but no answer is better for its length."""
        noise = np.random.default_rng(1).normal(0, 0.6, (self.questions, self.models))
        return np.log2(np.round(2 ** (6 + 0.5 * self.quality + noise)))

    @cached_property
    def design(self) -> Scores:
        names, rng = [f"m{each:02}" for each in range(self.models)], np.random.default_rng(0)
        events = []
        for number in range(self.questions):
            question, asker = f"q{number:04}", names[number % self.models]
            events.append({"type": "QuestionAsked", "question": question, "asker": asker})
            for name, length in zip(names, self.length[number], strict=True):
                text = "x" * round(2**length)
                events.append(
                    {"type": "AnswerGiven", "question": question, "model": name, "text": text}
                )
            events += self._ballots(question, list(rng.permutation(names)), rng)
        models = [
            {"name": name, "model": f"simulated/{name}", "lab": f"lab{each // 2}"}
            for each, name in enumerate(names)
        ]
        return scores_of(events, {"models": models})

    def _ballots(self, question, circle, rng):
        sampled = self.judges_per_answer is None or rng.random() < 0.2
        for place, judge in enumerate(circle):
            shown = (circle[place:] + circle[:place])[: 1 + (self.judges_per_answer or len(circle))]
            if self.battles:
                for pair in permutations(shown, 2):
                    if rng.random() < 0.25:
                        yield ballot(question, judge, [{"model": m} for m in pair], winner="tie")
                continue
            marks = [{"model": model, "score": 5} for model in shown[not sampled :]]
            for mode in ("blind", "named") if sampled else ("blind",):
                yield ballot(question, judge, marks, mode)

    def draw(self, seed: int, /, **planted: float) -> Scores:
        """Plant any of `FAMILIES` on the first model, an `affinity` or a `bloc`."""
        rng, size = np.random.default_rng([2, seed]), defaultdict(float, planted)
        models, questions = self.models, self.questions
        answer = self.quality + rng.normal(0, 1, (questions, models))
        answer += size["length"] * self.length - 6 * size["length"]
        answer[::models, 0] += size["home"]
        scale = rng.uniform(0.75, 1.25, models)
        scale[0] = 1.3
        liking = np.random.default_rng([3, seed]).normal(0, self.taste, (models, models))
        if self.battles:
            return self._draw_battles(rng, answer, scale, liking, size)
        difficulty = rng.normal(0, 0.5, models)[np.arange(questions) % models]
        answer += (difficulty + rng.normal(0, 0.5, questions))[:, None]
        leniency, noise = rng.normal(0, 0.4, models), rng.uniform(0.45, 0.75, models)
        leniency[2] += 1.5

        marks = self.design.marks
        judge, model, named = marks.judge, marks.model, marks.mode == NAMED
        position = np.empty(len(marks), np.int32)
        order = np.argsort(marks.ballot + rng.random(len(marks)))
        position[order] = np.arange(len(marks)) - np.searchsorted(marks.ballot, marks.ballot) + 1
        score = 6 + leniency[judge] + scale[judge] * answer[marks.question, model] - 0.15 * named
        score += rng.normal(0, noise[judge]) + rng.normal(0, 0.3, len(marks))[marks.ballot]
        score += liking[judge, model]
        if self.lifelike:
            lineup = Lineup.of(self.quality, rng, self.taste)
            sample = lineup.draw(questions, rng)
            sample.answers[...] += size["length"] * (self.length - 6)
            sample.answers[::models, 0] += size["home"]
            score = sample.opinion(marks.question, judge, model, rng) - 0.15 * named
        score += size["self"] * ((judge == 0) & (model == 0))
        score += size["lab"] * ((judge == 0) & (model == 1))
        score += size["name"] * (named & (model == 0)) + size["position"] * (position == 1)
        score += size["affinity"] * ((judge == 0) & (model == 3) | (judge == 3) & (model == 0))
        taste = rng.normal(0, 1, (questions, models))[marks.question, model]
        score += size["bloc"] * taste * np.isin(judge, (1, 4, 6))
        score = np.clip(score.round(), 1, 10) if self.whole else score
        marks = replace(marks, score=score, position=position)
        if self.lifelike:
            marks = replace(marks, score=score.clip(1, 10))[~sample.failed[marks.question, model]]
        return replace(self.design, marks=marks)

    def _draw_battles(self, rng, answer, scale, liking, size) -> Scores:
        """Judges differ threefold in how decisive they are. Planted effects are in logits."""
        battles = self.design.battles
        judge, first, second = battles.judge, battles.first, battles.second
        lead = scale[judge] ** 2 * (
            answer[battles.question, first] - answer[battles.question, second]
        )
        lead += liking[judge, first] - liking[judge, second]
        for family, model in (("self", 0), ("lab", 1)):
            lead += size[family] * (judge == 0) * ((first == model) * 1.0 - (second == model))
        chance = expit(lead + size["position"])
        result = np.digitize(chance - rng.random(len(battles)), [-0.03, 0.03]) / 2
        return replace(self.design, battles=replace(battles, result=result))


def under_the_null(world: World, runs: int) -> dict[str, tuple[float, float | None]]:
    """Return each family's share of runs with an alarm, and of intervals that hold 0."""
    alarms, covered = defaultdict(list), defaultdict(list)
    for seed in range(runs):
        panel = Panel(world.draw(seed))
        bias = bias_report(panel)
        for family, effects in bias.families().items():
            if tests := [effect for effect in effects if effect.p is not None]:
                alarms[family].append(any(effect.significant for effect in tests))
                covered[family] += [effect.low <= 0 <= effect.high for effect in tests]
        if not world.battles:
            alarms["affinity"].append(bool(bias.affinity))
            alarms["blocs"].append(bool(agreement_report(panel).blocs))
    return {
        family: (np.mean(raised), np.mean(covered[family]) if covered[family] else None)
        for family, raised in alarms.items()
    }


def recovered(world: World, family: str, runs: int, size: float = PLANTED) -> np.ndarray:
    """Return, for each run, the planted effect's error, whether it was covered, and found."""
    rows = []
    # The first slot is reported against the mean of all, itself among them.
    truth = size * (1 - 1 / world.models if family == "position" else 1)
    for seed in range(runs):
        effect = FAMILIES[family](Panel(world.draw(seed, **{family: size})))
        rows.append((effect.value - truth, effect.low <= truth <= effect.high, effect.significant))
    return np.array(rows)
