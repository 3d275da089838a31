"""How often `gate` errs on real differences by question, and the questions that it needs.

    python -m benchmarks.gate FOLDER

FOLDER holds multivac-sample/ and hanna/ (docs/evidence/data.md). Each pair of models that shares
ten questions is a population, in both directions. Its differences are shifted to a known mean and
drawn with replacement. The margin is the default.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from peerjury.projections.gate import MARGIN_SHARE
from peerjury.projections.report import one_thread
from tests.support.studies import gates
from tests.support.studies.real import imported

SETS = {"multivac-sample": (0, 10), "hanna": (1, 5)}
SIZES = (10, 20, 30, 50, 100, 200)


def error_rates(every_gaps: list[np.ndarray], span: float) -> None:
    chance, margin = np.random.default_rng(1), MARGIN_SHARE * span
    methods = {"gate": partial(gates.gate_ends, span=span), "plain t": gates.plain_ends}
    for name, ends in methods.items():
        for size in SIZES:
            rates = np.array([gates.errors(g, size, margin, ends, chance) for g in every_gaps])
            (fail, passed), (most_fail, most_passed) = rates.mean(axis=0), rates.max(axis=0)
            print(
                f"  {name:8}{size:4} questions. "
                f"No change: {fail:5.1%} fail (worst {most_fail:5.1%}). "
                f"A margin worse: {passed:5.1%} pass (worst {most_passed:5.1%}).",
                flush=True,
            )


def needed(baseline: np.ndarray, candidate: np.ndarray, span: float) -> list[int]:
    draw = partial(gates.drawn, chance=np.random.default_rng(0))
    methods = (
        lambda size: gates.gate_ends(draw(candidate - baseline, 0, size), span),
        lambda size: gates.plain_ends(draw(candidate - baseline, 0, size)),
        lambda size: gates.plain_ends(draw(candidate, 0, size), -draw(baseline, 0, size)),
    )
    return [gates.questions_needed(ends, MARGIN_SHARE * span) for ends in methods]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    print(
        f"{gates.REPEATS} repeats for each population and size. Target: at most 5% of each error."
    )
    for name, scale in SETS.items():
        with tempfile.TemporaryDirectory() as scratch:
            scores = imported(folder / name / "scores.csv", scale, Path(scratch) / "run")
            found, span = list(gates.populations(scores)), scores.scale.span
        print(f"{name}: {len(found) // 2} pairs of models, margin {MARGIN_SHARE * span:g}")
        error_rates([candidate - baseline for baseline, candidate in found], span)
        sizes = np.percentile([needed(*each, span) for each in found[::2]], [50, 25, 75], axis=0)
        for method, row in zip(("gate", "paired t", "unpaired t"), sizes.T, strict=True):
            print(
                "  80% power, {}: {:.0f} questions (quartiles {:.0f}, {:.0f})".format(method, *row)
            )
    print("Simulated worst case: equal scores, but 1 answer in 15 falls by 3/4 of the scale")
    error_rates([np.append(np.zeros(14), -7.5)], 10)


if __name__ == "__main__":
    with one_thread():
        main()
