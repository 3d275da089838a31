"""How often slices with no real difference raise a finding, on published judgments.

    python -m benchmarks.slices FOLDER [--runs 300]

FOLDER holds hanna/, multivac-sample/ and prd/ (docs/evidence/data.md). Each run deals the
questions at random to slices of unequal size.
"""

import argparse
import tempfile
from pathlib import Path

from peerjury.projections.fitting import one_thread
from tests.support.planted import fits_of
from tests.support.studies.placebos import as_pass_or_fail
from tests.support.studies.real import imported
from tests.support.studies.slices import alarm_rate

COUNTS = (2, 5, 10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=300)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, one_thread():
        hanna = imported(given.folder / "hanna/scores.csv", (1, 5), Path(scratch, "a"))
        multivac = imported(
            given.folder / "multivac-sample/scores.csv", (0, 10), Path(scratch, "b")
        )
        sets = {
            "HANNA": hanna,
            "HANNA as pass or fail": as_pass_or_fail(hanna, 3),
            "Multivac": multivac,
            "PRD votes": imported(given.folder / "prd/battles.csv", None, Path(scratch, "c")),
        }
        print(f"Runs with a finding, for {COUNTS} slices")
        for name, scores in sets.items():
            for alone in (False, True):
                fits = fits_of(scores)
                rates = [alarm_rate(fits, count, given.runs, alone=alone) for count in COUNTS]
                print(name, "one model" if alone else "all models", *(f"{r:.1%}" for r in rates))
        found = alarm_rate(fits_of(hanna), 5, given.runs, alone=True, fall=0.5)
        print(f"HANNA, one model, half a point lost on one of five slices: found in {found:.0%}")


if __name__ == "__main__":
    main()
