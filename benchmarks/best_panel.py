"""How well the judges that a few labels recommend agree with people, on LLMBar and PRD.

    python -m benchmarks.best_panel FOLDER [--repeats 300] [--labels 100]

FOLDER holds llmbar/ and prd/. Each repeat draws labels at random, one person's for each pair, and
gives the report those alone. The recommended judges are then measured on the other pairs that
people decided, beside the whole panel and the set that is best on all of people's labels.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.corrected import SETS, imported, in_random_order
from peerjury.projections.fitting import one_thread
from peerjury.projections.judging.panel import Panel
from peerjury.projections.truth import evidence
from peerjury.projections.truth.best_panel import best_panel
from peerjury.projections.truth.fidelity import admitted_opinions, right_wins, weighted
from peerjury.projections.truth.labels import Labels
from peerjury.projections.truth.report import standards


def measure(scores, size: int, repeats: int) -> dict[str, np.ndarray]:
    pairs, verdict = evidence.peoples_verdicts(scores, Labels.of(scores))
    seen = evidence.on_pairs(Panel(scores), pairs[verdict != 0], verdict[verdict != 0])
    names, votes = [scores.judges[each] for each in seen.judges], admitted_opinions(scores, seen)
    # A pair that a set leaves unjudged counts as a tie.
    parts = {
        members: right_wins(np.nan_to_num(weighted(votes, np.array(members, float))), seen.truth)
        for members in product((False, True), repeat=len(names))
    }
    best, whole, rows = max(parts, key=lambda each: parts[each].mean()), (True,) * len(names), []
    for repeat in range(repeats):
        labels = in_random_order(scores, np.random.default_rng(repeat))[np.arange(size)]
        kept = scores.battles.panel | np.isin(scores.battles.row, labels.row)
        panel = Panel(replace(scores, battles=scores.battles[kept]))
        found = best_panel(panel, standards(panel, Labels.of(panel.scores)))
        chosen = tuple(name in (found.judges or names) for name in names)  # Or nothing changes.
        rest = np.repeat(~np.isin(seen.keys, evidence.pair_keys(labels, scores)[0]), 2)
        ours, top, every = (parts[each][rest].mean() for each in (chosen, best, whole))
        rows.append(
            (sum(chosen), ours, top, every, ours - top, ours - every, found.agreement.value)
        )
    keys = ("judges", "recommended", "best", "whole", "less best", "less whole", "reported")
    return dict(zip(keys, np.transpose(rows), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=300)
    parser.add_argument("--labels", type=int, default=100)
    given = parser.parse_args()
    for name in ("llmbar", "prd"):
        found = measure(imported(given.folder / name, *SETS[name]), given.labels, given.repeats)
        print(f"{name}, {given.labels} labels, {given.repeats} repeats, with standard errors:")
        for key, values in found.items():
            print(f"  {key}: {values.mean():.4f} ± {values.std() / np.sqrt(len(values)):.4f}")


if __name__ == "__main__":
    with one_thread():
        main()
