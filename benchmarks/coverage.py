"""How often 95% intervals hold the truth, over seeded repeats of simulated runs.

Scores are whole numbers from 1 to 10. A figure's truth is its value over 40,000 questions of the
same panel, since an interval speaks of new questions, not of new judges.
"""

import sys
from dataclasses import replace

from peerjury.projections.fitting import one_thread
from tests.support.studies.coverage import (
    FIGURES,
    REPEATS,
    Design,
    blocks,
    measure,
)

DESIGNS = (
    Design("8 models, 200 questions, all judge all", 8, 200),
    Design("8 models, 20 questions", 8, 20),
    Design("8 models, 6 questions", 8, 6),
    Design("8 near-equal models, 50 questions", 8, 50, spread=0.02),
    Design("20 models, ballots of 5, 3 judges an answer", 20, 100, blocks(5, 3)),
    Design("the same, with a mood on each ballot", 20, 100, blocks(5, 3), ballot_sd=1.0),
    Design("12 models, ballots of 2, 1 judge an answer", 12, 60, blocks(2, 1)),
    Design("8 models, single scores, 2 an answer", 8, 60, blocks(1, 2)),
    Design("6 models, battles on 80 questions", 6, 80, blocks(2, 10), battles=True),
)


def main(repeats: int = REPEATS) -> None:
    columns = (*FIGURES, "ranks")
    print(f"Simulated, {repeats} repeats. Targets: 92% to 98%; all ranks together at least 95%.")
    print(f"{'':46}{''.join(f'{name:>16}' for name in columns)}")
    for design in DESIGNS:
        shares = measure(replace(design, lifelike=True), repeats)
        cells = (f"{shares[name]:16.1%}" if name in shares else f"{'–':>16}" for name in columns)
        print(f"{design.name:46}{''.join(cells)}", flush=True)


if __name__ == "__main__":
    with one_thread():
        main(*map(int, sys.argv[1:]))
