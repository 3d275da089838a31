"""How agreement with the full ranking falls when published judgments are thinned.

Each question keeps only the judgments that a sparse design would have paid for, or as many drawn
at random. Agreement is with the ranking from all the data, which holds the part that was kept.
"""

import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import kendalltau
from threadpoolctl import threadpool_limits

from peerjury.actors.protocols.tournament.design import Design
from peerjury.actors.protocols.tournament.layout import lay_out
from peerjury.app.importing import import_files
from peerjury.events.plan.rules import Rules
from peerjury.projections.cache import open_tables
from peerjury.projections.scores.coded import Battles, Marks, Scores
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.statistics.fits import Fit
from tests.support import DATA
from tests.support.panel import simulated_plan
from tests.support.planted import fits_of

REPEATS = 50
SETS = (
    ("prd/battles.csv", None, 2, (4, 3, 2, 1)),
    ("multivac-sample/scores.csv", (0, 10), 5, (7, 5, 3, 2, 1)),
)


def in_design(
    scores: Scores, rows: Marks | Battles, size: int, judges: int, seed: int
) -> np.ndarray:
    """Tell which rows lie on a sparse design's ballots. A question keeps its own panel."""
    shown = [rows.model] if isinstance(rows, Marks) else [rows.first, rows.second]
    sparse = Design.of(simulated_plan({}, seed, ballot_size=size, bias_sample=0))
    turns, wanted = Counter(), set()
    for question in np.unique(rows.question):
        here = rows.question == question
        panel = tuple(scores.judges[judge] for judge in np.unique(rows.judge[here]))
        authors = tuple(scores.models[model] for model in np.unique([s[here] for s in shown]))
        most = min(judges, len(panel) - 1)
        design = replace(sparse, authors=authors, judges=panel, labs=panel, judges_per_answer=most)
        for slate in lay_out([design], turns[design]):
            parts = [slate.authors] if len(shown) == 2 else [(author,) for author in slate.authors]
            wanted |= {(question, slate.judge, *part) for part in parts}
        turns[design] += 1
    names = [np.array(scores.judges)[rows.judge], *(np.array(scores.models)[s] for s in shown)]
    return np.array([key in wanted for key in zip(rows.question, *names, strict=True)])


def agreement(full: Fit, scores: Scores, rows: Marks | Battles) -> tuple[float, float]:
    """Return Kendall's tau and whether the winner is the same, as means over the groups."""
    kept = {"marks" if isinstance(rows, Marks) else "battles": rows}
    value = np.nan_to_num(fits_of(replace(scores, **kept)).ranking.value, nan=-np.inf)
    groups = [full.group == group for group in np.unique(full.group[full.rated])]
    taus = [kendalltau(full.value[group], value[group]).statistic for group in groups]
    winners = [full.value[group].argmax() == value[group].argmax() for group in groups]
    return np.mean(taus), np.mean(winners)


def main() -> None:
    for file, scale, size, budgets in SETS:
        if not (DATA / file).exists():
            print(f"{file} is absent; set PEERJURY_TEST_DATA to the reference data's folder")
            continue
        with tempfile.TemporaryDirectory() as folder:
            import_files([DATA / file], Path(folder) / "run", scale=scale)
            scores = read_scores(open_tables(Path(folder) / "run"), Rules())
        rows = scores.counted_marks or scores.counted_battles
        full = fits_of(scores).ranking
        print(f"{file}: {len(rows):,} peer judgments, ballots of {size}, {REPEATS} repeats")
        print("judges    kept  tau  same winner  at random: tau  same winner")
        for judges in budgets:
            results = []
            for seed in range(REPEATS):
                keep = in_design(scores, rows, size, judges, seed)
                drawn = np.random.default_rng(seed).permutation(keep)
                thinned = (agreement(full, scores, rows[each]) for each in (keep, drawn))
                results.append([keep.mean(), *next(thinned), *next(thinned)])
            print(
                "{:6}  {:6.1%}  {:.2f}  {:10.0%}  {:14.2f}  {:11.0%}".format(
                    judges, *np.mean(results, axis=0)
                ),
                flush=True,
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
