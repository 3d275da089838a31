"""Blocs of judges that err together, and circles of models that beat each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.special import ndtr

from peerjury.projections.judging.opinions import Overlap
from peerjury.projections.scores.coded import NOBODY, Floats, Mask, Scores
from peerjury.projections.statistics.fits import linked
from peerjury.projections.statistics.grouped import paired, products, sums
from peerjury.projections.statistics.uncertainty import ALPHA, compact, figure, holm, ratio

_LEAST_QUESTIONS = 10
_LEAST_SCALE = 0.25
_LEAST_LIKENESS = 0.2
_LUCK = 6
"""Judges differ most on the rare bad answer, so a pair that happened to share none would seem a
bloc. This is added to a gap's variance, the more as two judges share fewer answers."""
_MOST_ROUNDS = 8
_MOST_CYCLES = 20


@dataclass(frozen=True)
class Bloc:
    judges: list[str]
    likeness: float | None
    """How much less they disagree than their agreement with the rest implies, from 0 to 1."""


@dataclass(frozen=True)
class Cycle:
    models: list[str]
    """Each beats the next, and the last the first."""
    win_rates: list[float | None]


def blocs(names: Sequence[str], both: Overlap, scale: Floats, questions: Floats) -> list[Bloc]:
    """Find judges that are closer than independent noise allows.

    Two precise judges correlate highly without being a bloc. Independent ones differ by
    σ²ⱼ + σ²ₖ, so that sum is fitted to every pair, and the pairs significantly below it (Holm,
    each shared question counting once) are taken out and the rest fitted again. It takes four
    judges, and what all of them share cannot be seen without a reference.
    """
    unit = np.where(scale > _LEAST_SCALE, scale, np.nan)
    own = both.variance / unit[:, None] ** 2
    gap = own + own.T - 2 * both.covariance / np.outer(unit, unit)
    usable = (questions >= _LEAST_QUESTIONS) & ~np.isnan(gap) & ~np.eye(len(names), dtype=np.bool_)
    usable &= np.minimum.outer(usable.sum(axis=0), usable.sum(axis=0)) >= 3
    if not usable.any() or gap[usable].max() < 1e-4 * own[usable].max() + 1e-12:
        return []
    gap, apart = np.where(usable, np.maximum(gap, 1e-12), np.nan), np.zeros_like(usable)
    judged = np.diag(both.shared)
    variance = 2 + _LUCK * (1 - ratio(both.shared, np.sqrt(np.outer(judged, judged)))) ** 2
    for _ in range(_MOST_ROUNDS):
        expected = _sums_of_noise(gap, questions * (usable & ~apart))
        z = np.log(expected / gap) * np.sqrt(questions / variance)
        p = holm(np.where(np.triu(usable), ndtr(-z), np.nan))
        likeness = 1 - gap / expected
        close = (np.fmin(p, p.T) < ALPHA) & (likeness > _LEAST_LIKENESS)
        if not (new := close & ~apart).any():
            break
        # A true bloc makes the rest look a little alike too, so the clearest pairs go first.
        apart |= new & (z >= 0.8 * z[new].max())
    bloc = linked(close)
    groups = (np.flatnonzero(bloc == first).tolist() for first in np.unique(bloc[bloc != NOBODY]))
    return [
        Bloc([names[j] for j in group], figure(np.nanmean(likeness[np.ix_(group, group)])))
        for group in groups
    ]


def _sums_of_noise(gap: Floats, evidence: Floats) -> Floats:
    """Fit `gap[j, k] = noise[j] + noise[k]`, each gap's error being in proportion to its size."""
    typical = np.nanmean(gap)
    expected = np.full(gap.shape, typical)
    for _ in range(4):
        weight = evidence / expected**2
        prior = 0.1 / typical**2
        normal = np.diag(weight.sum(axis=1) + prior) + weight
        noise = np.linalg.solve(normal, np.nansum(weight * gap, axis=1) + prior * typical / 2)
        expected = np.maximum(np.add.outer(noise, noise), 1e-3 * typical)
    return expected


def cycles(scores: Scores, wins: Floats) -> tuple[list[Cycle], int]:
    """Return the clearest circles of three whose every lead is significant, and the count of all.

    A question's matches are taken as one vote, which can only understate the evidence.
    """
    rate = ratio(wins, wins + wins.T)
    triples = _circles(rate > 0.5 + 1e-9)
    if not triples:
        return [], 0
    z = np.nan_to_num((2 * rate - 1) * np.sqrt(np.minimum(_meetings(scores), wins + wins.T)))
    p = holm(np.where(np.triu(wins + wins.T, 1) > 0, 2 * ndtr(-np.abs(z)), np.nan))
    clear = (np.fmin(p, p.T) < ALPHA) & (z > 0)
    if not _circles(clear):
        return [], triples
    # Raise the bar until few circles are left, as 130 models can have 90,000.
    bars = np.unique(z[clear])
    low, high = 0, len(bars) - 1
    while low < high:
        middle = (low + high + 1) // 2
        enough = _circles(clear & (z >= bars[middle])) >= _MOST_CYCLES
        low, high = (middle, high) if enough else (low, middle - 1)
    beats = (clear & (z >= bars[low])).astype(np.float64)
    import networkx as nx

    graph = nx.from_numpy_array(beats * (beats @ beats).T, create_using=nx.DiGraph)
    found = []
    for circle in islice(nx.simple_cycles(graph, length_bound=3), 50 * _MOST_CYCLES):
        order = np.roll(circle, -np.argmin(circle))
        leads = order, np.roll(order, -1)
        cycle = Cycle([scores.models[each] for each in order], list(map(figure, rate[leads])))
        found.append((-round(z[leads].min(), 9), cycle.models, cycle))
    return [cycle for *_, cycle in sorted(found)[:_MOST_CYCLES]], triples


def _circles(beats: Mask) -> int:
    steps = beats.astype(np.float64)
    return round(np.sum(steps @ steps * steps.T) / 3)


def _meetings(scores: Scores) -> Floats:
    """Return on how many questions each two models were both judged."""
    marks, battles, models = scores.counted_marks, scores.counted_battles, len(scores.models)
    answers = compact(paired(marks.question, marks.model, models))[0]
    met = products(*np.divmod(answers, models), models, np.ones(len(answers)))
    fought = compact(paired(battles.question, battles.oriented(models)[0], models**2))[0]
    pairs = sums(fought % models**2, None, models**2).reshape(models, models)
    return met + pairs + pairs.T
