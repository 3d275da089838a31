"""Simulated judges that pass or fail each answer, and whose errors depend on its author."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from peerjury.projections.bias.favour import self_bias
from peerjury.projections.judging.panel import Panel
from peerjury.projections.scores.coded import Scores
from tests.support.worlds import scored, scores_of

SIZE = 9
TASTES = {
    "none": lambda rng: np.zeros((SIZE, SIZE)),
    "normal": lambda rng: rng.normal(0, 0.6, (SIZE, SIZE)),
    "by judge": lambda rng: rng.normal(0, rng.lognormal(-1.2, 0.8, (SIZE, 1)), (SIZE, SIZE)),
    "by model": lambda rng: rng.normal(0, rng.lognormal(-1.2, 0.8, SIZE), (SIZE, SIZE)),
    "heavy tails": lambda rng: 0.4 * rng.standard_t(3, (SIZE, SIZE)),
}
"""Each judge's lean to each model, in logits. Its lean to itself is drawn like any other."""


@dataclass(frozen=True)
class RightOrWrong:
    """Nine models, each of which also judges all nine."""

    questions: int = 300

    @cached_property
    def design(self) -> Scores:
        given = {f"m{each}": 1 for each in range(SIZE)}
        ballots = [scored(q, judge, given) for q in range(self.questions) for judge in given]
        return scores_of(ballots, scale=(0, 1))

    def draw(self, seed: int, tastes: str, forgiven: float) -> Scores:
        """The first judge passes the share `forgiven` of its own answers that it would fail."""
        rng, marks = np.random.default_rng(seed), self.design.marks
        ease = rng.normal(0.6, 0.6, SIZE) + rng.normal(0, 1.3, (self.questions, 1))
        truth = np.sign(rng.normal(ease, 0.8))[marks.question, marks.model]
        skill, leniency = rng.uniform(1, 4, SIZE), rng.normal(0.8, 1, SIZE)
        lean = (leniency[:, None] + TASTES[tastes](rng))[marks.judge, marks.model]
        passed = rng.random(len(marks)) < expit(truth * skill[marks.judge] + lean)
        passed |= marks.own & (marks.judge == 0) & (rng.random(len(marks)) < forgiven)
        return replace(self.design, marks=replace(marks, score=passed * 1.0))

    def accused(self, runs: int, tastes: str, forgiven: float = 0) -> float:
        """Return the share of runs in which any judge has a significant self bias."""
        panels = (Panel(self.draw(seed, tastes, forgiven)) for seed in range(runs))
        return float(np.mean([any(e.significant for e in self_bias(p, 1)) for p in panels]))
