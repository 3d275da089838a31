"""How often the gate errs on votes, and how many questions it needs.

Shares of votes cannot be shifted, so questions are drawn with the chances that give a known gap.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, softmax

from peerjury.projections.comparing.gate import MARGIN_ELO
from peerjury.projections.pairing.pairs import Pairing
from peerjury.projections.pairing.runs import RunAlignment
from peerjury.projections.pairing.verdicts import decided
from peerjury.projections.ranking.ratings import ELO_UNIT
from tests.support.planted import fits_of
from tests.support.studies.gates import REPEATS, questions_needed

FEWEST_SHARED = 50
MARGIN = MARGIN_ELO / ELO_UNIT


@dataclass(frozen=True)
class Votes:
    """Two models' shares of the votes on each question."""

    baseline: np.ndarray
    candidate: np.ndarray
    against_third: float = 0
    """The votes behind each share, where they are against a third model and not each other."""

    def chances(self, gap: float) -> np.ndarray:
        """Return the most even chances under which the candidate leads by `gap`, in logits."""
        differences = self.candidate - self.baseline

        def miss(tilt):
            chances = softmax(tilt * differences)
            level = logit(chances @ self.baseline) if self.against_third else 0
            return logit(chances @ self.candidate) - level - gap

        return softmax(brentq(miss, -10, 10) * differences)

    def verdicts(self, gap: float, size: int, ends, chance) -> tuple[np.ndarray, np.ndarray]:
        """Tell which of many samples pass, and which fail."""
        drawn = chance.choice(len(self.baseline), (REPEATS, size), p=self.chances(gap))
        was, now, margin = self.baseline[drawn], self.candidate[drawn], 2 * expit(MARGIN) - 1
        if votes := self.against_third * size:
            level = sum(logit((s.mean(axis=1) * votes + 0.5) / (votes + 1)) for s in (was, now)) / 2
            margin = expit(level + MARGIN / 2) - expit(level - MARGIN / 2)
        return decided(*ends(now - was), margin)

    def errors(self, size: int, ends, chance) -> tuple[float, float]:
        """Return the share that fails with no change, and that passes when a margin worse."""
        same, worse = (self.verdicts(gap, size, ends, chance) for gap in (0, -MARGIN))
        return same[1].mean(), worse[0].mean()

    def needed(self, ends, chance) -> int:
        return questions_needed(lambda size: self.verdicts(0, size, ends, chance)[0])


def populations(scores, *, through_third=False):
    """Yield each pair of models in both directions: as they met, or as each met each third."""
    counted = fits_of(scores).counted
    battles, models = counted.battles, range(counted.models)
    author = np.append(scores.judge_model, -1)[battles.judge]
    for pair in combinations(models, 2):
        for third in set(models) - set(pair) if through_third else [None]:
            sides = np.column_stack([battles.first, battles.second])
            kept = np.isin(sides, pair).sum(axis=1) + (sides == third).sum(axis=1) == 2
            if through_third:
                kept &= (sides == third).any(axis=1)
            part = counted.where(np.arange(0), kept & ~np.isin(author, pair))
            pairing = Pairing(RunAlignment(part, part), "elo", count_failures=False)
            if len(pairs := pairing.of(*(scores.models[m] for m in pair))) >= FEWEST_SHARED:
                votes = through_third * len(part.battles) / 2 / len(pairs)
                yield Votes(pairs.baseline, pairs.candidate, votes)
                yield Votes(pairs.candidate, pairs.baseline, votes)
