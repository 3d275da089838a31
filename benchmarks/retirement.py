"""A simulated year of a leaderboard: each week one model joins and the oldest retires.

The tournament's own protocol lays out the ballots, with one resume a week. Scores are then drawn
on those ballots many times, each time for other models and judges. Models improve and judges grow
harsher through the year, which is what could move the scale.
"""

import sys
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from peerjury.events.plan.rules import Rules
from peerjury.projections.scores.coded import Scores
from peerjury.projections.scores.reading import read_scores
from tests.support.panel import play, simulated_plan, tables_of, with_retired
from tests.support.planted import fits_of
from tests.support.studies.lifelike import QUALITY_SD, Lineup

WEEKS, REPEATS, PANEL, QUESTIONS = 52, 100, 8, 30
GAIN, HARSHER = 1.5, 1.0
"""The points by which the last model is better than the first, and the last judge harsher."""


def year(weeks: int) -> Scores:
    """Return the blind ballots of the whole year, which adds a question a week."""
    names, events = [f"model-{number:03d}" for number in range(PANEL + weeks)], []
    for week in range(weeks + 1):
        design = {"total_questions": QUESTIONS + week, "judges_per_answer": 3, "bias_sample": 0}
        plan = simulated_plan({name: {} for name in names[: PANEL + week]}, **design)
        stretch = play(with_retired(plan, *names[:week]), events)
        assert {work.model for work, _, _ in stretch.calls}.isdisjoint(names[:week])
        events = stretch.events
    scores = read_scores(tables_of(events), Rules())
    return replace(scores, marks=scores.counted_marks)


def lineup_of(count: int, chance: np.random.Generator, *, alike: bool) -> Lineup:
    """Judges that are `alike` differ only in leniency, with no tastes or scales of their own."""
    time = np.linspace(-0.5, 0.5, count)
    found = Lineup.of(GAIN * time + chance.normal(0, QUALITY_SD, count), chance)
    found = replace(found, leniency=found.leniency - HARSHER * time, fails=np.zeros(count))
    return replace(found, scale=np.ones(count), taste=0 * found.taste) if alike else found


def truth_of(lineup: Lineup, chance: np.random.Generator) -> np.ndarray:
    """Return what all the year's judges would give each model, over 10,000 questions."""
    rows, models = np.arange(10_000)[:, None], np.arange(len(lineup.quality))
    judges = (rows + models) % len(models)
    return lineup.draw(len(rows), chance).given(rows, judges, models, chance).mean(axis=0)


def measured(scores: Scores, seed: int, *, alike: bool) -> list[float]:
    """Return the error in the last panel's lead over the first, and how many gaps are covered."""
    chance, count = np.random.default_rng(seed), len(scores.models)
    lineup = lineup_of(count, chance, alike=alike)
    fits = fits_of(lineup.draw(scores.clusters, chance).scored(scores, chance))
    fit, truth = fits.adjusted_score, truth_of(lineup, chance)
    first, last = list(range(PANEL)), list(range(count - PANEL, count))
    gaps = [(fit.lead(new, old), truth[new] - truth[old]) for new in last for old in first]
    plain = fits.peer_score.value - truth
    return [
        np.mean([gap.value - true for gap, true in gaps]),
        np.mean([gap.low <= true <= gap.high for gap, true in gaps]),
        np.mean([gap.high - gap.low for gap, _ in gaps]) / 2,
        plain[last].mean() - plain[first].mean(),
    ]


def main(weeks: int = WEEKS, repeats: int = REPEATS) -> None:
    scores = year(weeks)
    print(
        f"Simulated: {weeks} weeks, {len(scores.models)} models, {scores.clusters} questions, "
        f"{len(scores.marks):,} scores, {repeats} draws"
    )
    print("judges     drift     sd   gaps covered  half-width  drift of plain means")
    for name, alike in (("alike", True), ("lifelike", False)):
        rows = [measured(scores, seed, alike=alike) for seed in range(repeats)]
        drift, covered, width, plain = np.transpose(rows)
        error = covered.std() / np.sqrt(repeats)
        print(
            f"{name:8}  {drift.mean():+.3f}  {drift.std():.3f}  {covered.mean():.1%} ± {error:.1%}"
            f"  {width.mean():10.2f}  {plain.mean():+.3f}"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
