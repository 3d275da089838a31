"""The CPU and peak memory of `report --format html`, in turns with an earlier release.

The run is simulated: five models answer each question, and three judges give reasons. The earlier
release makes it, so that both can read it. The target is half of that release's figures.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import yaml

from benchmarks.report_speed import Usage, child


def make_run(python: str, folder: Path, questions: int) -> Path:
    models = [
        {"name": f"m{at}", "model": f"simulated/m{at}", "simulated": {"quality": 8 - at}}
        | ({} if at < 3 else {"roles": ["ask", "answer"]})
        for at in range(5)
    ]
    plan = {"models": models, "tournament": {"questions_per_model": questions // len(models)}}
    (folder / "plan.yaml").write_text(yaml.safe_dump(plan), encoding="utf-8")
    command = [python, "-m", "peerjury", "run", "plan.yaml", "--no-ray", "--out", "run"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return folder / "run"


def reported(python: str, run: Path) -> Usage:
    page = run.with_suffix(".html")
    # -P, or the earlier release would import this checkout from the working folder.
    return child("-P", "-m", "peerjury", "report", run, "--out", page, python=python)


def main(earlier: str, questions: int, rounds: int, given: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = given or make_run(earlier, Path(scratch), questions)
        # Each reads a copy of its own, since their caches differ.
        sides = {
            name: (python, Path(shutil.copytree(run, Path(scratch, name))))
            for name, python in (("earlier", earlier), ("now", sys.executable))
        }
        turns = [[reported(*side) for side in sides.values()] for _ in range(rounds + 1)]
        for title, taken in (("first report", turns[:1]), ("with a cache", turns[1:])):
            cpu = [median(turn[at].cpu_seconds for turn in taken) for at in (0, 1)]
            peak = [median(1024 * (turn[at].gib or 0) for turn in taken) for at in (0, 1)]
            print(
                f"{title}: {cpu[0]:.2f} to {cpu[1]:.2f} s of CPU ({cpu[1] / cpu[0]:.2f}x), "
                f"{peak[0]:.0f} to {peak[1]:.0f} MiB ({peak[1] / peak[0]:.2f}x)"
            )
        for name, (_, copy) in sides.items():
            page = copy.with_suffix(".html").read_bytes()
            held = page.count(b" data-asker=")
            print(f"{name}: {len(page) / 1e6:.1f} MB, {held:,} questions")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", help="the Python of the earlier release")
    parser.add_argument("--questions", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--run", type=Path, help="a run to read, in place of a new one")
    given = parser.parse_args()
    main(given.earlier, given.questions, given.rounds, given.run)
