"""How often the bias tests cry wolf, how well their intervals cover, and what they recover.

    python -m benchmarks.false_alarms [--runs 1000] [SCENARIO ...]

All data is simulated. Models differ in quality and wordiness, and judges in leniency, taste and
how much of the scale they use. Scores crowd at the top, and hard questions are failed.
"""

import argparse

import numpy as np

from tests.support.studies.biases import FAMILIES, World, recovered, under_the_null
from tests.support.studies.right_or_wrong import TASTES, RightOrWrong

MOST_ALARMS = 0.08
PLANTED = {"self": 1.0, "lab": 1.0}
"""The others get 0.3, which for these two is no more than an ordinary taste."""


SCENARIOS = {
    "full": World(lifelike=True),
    "small": World(models=5, questions=15, lifelike=True),
    "sparse": World(models=12, judges_per_answer=3, lifelike=True),
    "whole": World(whole=True, lifelike=True),
    "battles": World(models=6, questions=80, battles=True),
}


def pass_or_fail(runs: int) -> None:
    world = RightOrWrong()
    for tastes in TASTES:
        print(f"  self, tastes {tastes:<12} alarms {world.accused(runs, tastes):.1%}", flush=True)
    for tastes in ("none", "normal"):
        found = world.accused(runs, tastes, forgiven=0.5)
        print(f"  half of its own failures passed, tastes {tastes}: found {found:.1%}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("scenarios", nargs="*", default=[*SCENARIOS, "planted", "pass-or-fail"])
    options = parser.parse_args()
    for name in options.scenarios:
        print(f"Simulated: {name}, {options.runs:,} runs", flush=True)
        if name == "pass-or-fail":
            pass_or_fail(options.runs)
            continue
        if name == "planted":
            for family in FAMILIES:
                size = PLANTED.get(family, 0.3)
                error, covered, found = recovered(SCENARIOS["full"], family, options.runs, size).T
                print(
                    f"  {family:<12} {size:.1f}: mean error {error.mean():+.3f}, within 0.1 in "
                    f"{np.mean(np.abs(error) <= 0.1):.1%}, covered {covered.mean():.1%}, "
                    f"significant {found.mean():.1%}",
                    flush=True,
                )
            continue
        for family, (alarms, covered) in under_the_null(SCENARIOS[name], options.runs).items():
            coverage = "" if covered is None else f", covered {covered:.1%}"
            missed = f"  MISSED: over {MOST_ALARMS:.0%}" if alarms > MOST_ALARMS else ""
            print(f"  {family:<18} alarms {alarms:.1%}{coverage}{missed}", flush=True)


if __name__ == "__main__":
    main()
