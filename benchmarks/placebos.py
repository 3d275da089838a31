"""False alarms of self bias, lab bias and affinity on published scores, and the power that is left.

    python -m benchmarks.placebos FOLDER [--runs 300]

FOLDER holds `hanna/scores.csv` and `multivac-sample/scores.csv`.
"""

import argparse
import tempfile
from pathlib import Path

from peerjury.projections.fitting import one_thread
from tests.support.studies.placebos import alarms, as_pass_or_fail, power
from tests.support.studies.real import imported

SETS = {"hanna": (1, 5), "multivac-sample": (0, 10)}
PASS_MARKS = {"hanna": (2, 3), "multivac-sample": (8, 9)}
MOST_ALARMS, LEAST_POWER = 0.1, 0.5
PLANTED = ((1.0, False), (1.0, True), (0.5, False))
"""The points added, and whether scores stop at the top of the scale."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=300)
    options = parser.parse_args()
    for name, scale in SETS.items():
        with tempfile.TemporaryDirectory() as folder:
            scores = imported(options.folder / name / "scores.csv", scale, Path(folder) / "run")
            for mark in PASS_MARKS[name]:
                shares = alarms(as_pass_or_fail(scores, mark), options.runs, redraw=False)
                said = ", ".join(f"{family} {share:.1%}" for family, share in shares.items())
                print(f"{name}, a pass from {mark:g}: alarms {said}", flush=True)
            for redraw in (False, True):
                drawn = "names and questions" if redraw else "names"
                print(f"{name}, {drawn} drawn {options.runs:,} times", flush=True)
                for family, share in alarms(scores, options.runs, redraw=redraw).items():
                    missed = f"  MISSED: over {MOST_ALARMS:.0%}" if share > MOST_ALARMS else ""
                    print(f"  {family:<9} alarms {share:.1%}{missed}", flush=True)
                for size, cut in PLANTED if name != "hanna" else ():
                    found = power(scores, size, options.runs, redraw=redraw, cut=cut)
                    missed = "  MISSED: not most" if size == 1 and found <= LEAST_POWER else ""
                    top = ", cut at the top," if cut else ""
                    print(f"  self bias of {size:g}{top} found {found:.1%}{missed}", flush=True)


if __name__ == "__main__":
    with one_thread():
        main()
