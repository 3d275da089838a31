"""How often `gate` errs on real differences by question, and the questions that it needs.

    python -m benchmarks.gate FOLDER [--votes | --parts | --disasters]

FOLDER holds multivac-sample/ and hanna/, or prd/ and arena-judged/ (docs/evidence/data.md). Each
pair of models that shares ten questions is a population, in both directions. Its differences are
shifted to a known mean and drawn with replacement. Votes need 50 questions, and are drawn with the
chances that give a known gap. The margin is the default. `--parts` tests criteria and categories
too, and `--disasters` is a simulation that reads no data.
"""

import argparse
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from peerjury.projections.comparing.gate import MARGIN_ELO, MARGIN_SHARE
from peerjury.projections.fitting import one_thread
from peerjury.projections.pairing.verdicts import decided
from tests.support.studies import gates, vote_gates
from tests.support.studies.real import imported

SETS = {"multivac-sample": (0, 10), "hanna": (1, 5)}
SIZES = (10, 20, 30, 50, 100, 200)
VOTES = {"prd/battles.csv": (False, True), "arena-judged/battles.csv.gz": (False,)}
"""Whether to compare two models through a third, which takes questions that all three answered."""
PART_REPEATS, DISASTER_REPEATS = 100, 10_000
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


def shifted(found: list[tuple[np.ndarray, np.ndarray]], span: float) -> None:
    """Take two models' scores, as heights above the bottom of the scale."""
    margin = MARGIN_SHARE * span
    populations = [partial(gates.errors, now - was, now, margin=margin) for was, now in found]
    error_rates(populations, partial(gates.gate_ends, span=span))


def needed(baseline: np.ndarray, candidate: np.ndarray, span: float) -> list[int]:
    chance = np.random.default_rng(0)
    draw = partial(gates.drawn, chance=chance)

    def gate_ends(size: int) -> np.ndarray:
        gaps, drops = gates.unchanged(candidate - baseline, candidate, size, chance)
        return gates.gate_ends(gaps, span, drops=drops)

    methods = (
        gate_ends,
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
        low, span = scores.scale.low, scores.scale.span
        found = [(was - low, now - low) for was, now in gates.populations(scores)]
        print(f"{name}: {len(found) // 2} pairs of models, margin {MARGIN_SHARE * span:g}")
        shifted(found, span)
        sizes = np.transpose([needed(*each, span) for each in found[::2]])
        for method, row in zip(("gate", "paired t", "unpaired t"), sizes, strict=True):
            power(method, row)


def with_parts(folder: Path) -> None:
    chance = np.random.default_rng(0)
    for name, scale, by, margin in (
        ("multivac-sample/scores.csv", (0, 10), "adjusted_score", 10 * MARGIN_SHARE),
        ("prd/battles.csv", None, "elo", MARGIN_ELO),
    ):
        found = list(gates.tested_parts(read(folder / name, scale), by, margin, MARGIN_SHARE))
        print(f"{name}: {len(found)} pairs, up to {max(map(len, found)) - 1} parts each")
        for size in (30, 100, 200):
            rates = [gates.fails_with_parts(each, size, PART_REPEATS, chance) for each in found]
            print(f"  {size:4} questions: {np.mean(rates):.1%} fail (worst {max(rates):.1%}).")


def with_disasters(_: Path) -> None:
    chance = np.random.default_rng(0)
    cases = list(product((3, 5, 7.5, 8.5), (0, 0.5), (0, 0.3, 1)))
    print(f"Simulated: {len(cases)} cases of (level, gain, noise), {DISASTER_REPEATS} repeats each")
    for size in (*range(10, 101, 5), 120, 140, 160, 200, 300, 500):
        rates = [gates.passes_with_disasters(*c, size, chance, DISASTER_REPEATS) for c in cases]
        worst = cases[int(np.argmax(rates))]
        print(f"  {size:4} questions: {np.mean(rates):.1%} pass (worst {max(rates):.1%}, {worst}).")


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
    studies = {"--votes": on_votes, "--parts": with_parts, "--disasters": with_disasters}
    for flag, study in studies.items():
        parser.add_argument(flag, dest="study", action="store_const", const=study)
    given = parser.parse_args()
    print("Target: at most 5% of each error.")
    (given.study or on_scores)(given.folder)


if __name__ == "__main__":
    with one_thread():
        main()
