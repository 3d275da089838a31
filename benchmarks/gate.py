"""How often `gate` errs on real differences by question, and the questions that it needs.

    python -m benchmarks.gate FOLDER [--votes]

FOLDER holds multivac-sample/ and hanna/, or prd/ and arena-judged/ (docs/evidence/data.md). Each
pair of models that shares ten questions is a population, in both directions. Its differences are
shifted to a known mean and drawn with replacement. Votes need 50 questions, and are drawn with the
chances that give a known gap. The margin is the default.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from peerjury.projections.gate import MARGIN_SHARE
from peerjury.projections.pairing.verdicts import decided
from peerjury.projections.report import one_thread
from tests.support.studies import gates, vote_gates
from tests.support.studies.real import imported

SETS = {"multivac-sample": (0, 10), "hanna": (1, 5)}
SIZES = (10, 20, 30, 50, 100, 200)
VOTES = {"prd/battles.csv": (False, True), "arena-judged/battles.csv.gz": (False,)}
"""Whether to compare two models through a third, which takes questions that all three answered."""
MOST_PAIRS = 30
"""Of a set of votes: those that met on most questions."""


def error_rates(populations: list, gate_ends, sizes=SIZES) -> None:
    """Take, for each population, what gives its two error rates."""
    chance = np.random.default_rng(1)
    for name, ends in {"gate": gate_ends, "plain t": gates.plain_ends}.items():
        for size in sizes:
            rates = np.array(
                [errors(size=size, ends=ends, chance=chance) for errors in populations]
            )
            (fail, passed), (most_fail, most_passed) = rates.mean(axis=0), rates.max(axis=0)
            print(
                f"  {name:8}{size:4} questions. "
                f"No change: {fail:5.1%} fail (worst {most_fail:5.1%}). "
                f"A margin worse: {passed:5.1%} pass (worst {most_passed:5.1%}).",
                flush=True,
            )


def shifted(every_gaps: list[np.ndarray], span: float) -> None:
    populations = [partial(gates.errors, gaps, margin=MARGIN_SHARE * span) for gaps in every_gaps]
    error_rates(populations, partial(gates.gate_ends, span=span))


def needed(baseline: np.ndarray, candidate: np.ndarray, span: float) -> list[int]:
    draw = partial(gates.drawn, chance=np.random.default_rng(0))
    methods = (
        lambda size: gates.gate_ends(draw(candidate - baseline, 0, size), span),
        lambda size: gates.plain_ends(draw(candidate - baseline, 0, size)),
        lambda size: gates.plain_ends(draw(candidate, 0, size), -draw(baseline, 0, size)),
    )
    return [
        gates.questions_needed(lambda size, ends=ends: decided(*ends(size), MARGIN_SHARE * span)[0])
        for ends in methods
    ]


def power(method: str, sizes) -> None:
    spread = np.percentile(sizes, [50, 25, 75])
    print("  80% power, {}: {:.0f} questions (quartiles {:.0f}, {:.0f})".format(method, *spread))


def read(file: Path, scale=None):
    with tempfile.TemporaryDirectory() as scratch:
        return imported(file, scale, Path(scratch) / "run")


def on_scores(folder: Path) -> None:
    for name, scale in SETS.items():
        scores = read(folder / name / "scores.csv", scale)
        found, span = list(gates.populations(scores)), scores.scale.span
        print(f"{name}: {len(found) // 2} pairs of models, margin {MARGIN_SHARE * span:g}")
        shifted([candidate - baseline for baseline, candidate in found], span)
        sizes = np.transpose([needed(*each, span) for each in found[::2]])
        for method, row in zip(("gate", "paired t", "unpaired t"), sizes, strict=True):
            power(method, row)
    print("Simulated worst case: equal scores, but 1 answer in 15 falls by 3/4 of the scale")
    shifted([np.append(np.zeros(14), -7.5)], 10)


def on_votes(folder: Path) -> None:
    ends = partial(gates.gate_ends, span=1, votes=True)
    for name, ways in VOTES.items():
        scores, chance = read(folder / name), np.random.default_rng(0)
        for third in ways:
            every = vote_gates.populations(scores, through_third=third)
            found = sorted(every, key=lambda each: -len(each.baseline))[: 2 * MOST_PAIRS]
            print(f"{name}: {len(found) // 2} pairs, {'through a third' if third else 'that met'}")
            error_rates([each.errors for each in found], ends, (*SIZES, 500))
            power("gate", [each.needed(ends, chance) for each in found[::2]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--votes", action="store_true")
    given = parser.parse_args()
    print(
        f"{gates.REPEATS} repeats for each population and size. Target: at most 5% of each error."
    )
    (on_votes if given.votes else on_scores)(given.folder)


if __name__ == "__main__":
    with one_thread():
        main()
