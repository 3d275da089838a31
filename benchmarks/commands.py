"""The CPU of every command and Python entry point, in turns with an earlier release.

    python -m benchmarks.commands EARLIER_PYTHON --data FOLDER [--only PATTERN]

The small input is Multivac's 3,578 scores with their answers. The large ones are 107,676 arena
battles, and a simulated table of 30,000 scores with answers and references. Commands are timed
whole, and Python calls after their imports. Models are simulated, in one process. `watch` is left
out, since a round is a `run`. A dash means that the release has no such command or option.
"""

import argparse
import csv
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from statistics import median

EXAMPLES = Path(__file__).parents[1] / "examples"
WORDS = "the train left early and so we add both parts before we check each total again".split()  # noqa: SIM905
CHECKS = {"brief": {"not_contains": "sorry"}, "dated": {"regex": r"\d+"}}
ON_A_RUN = (
    "report RUN",
    "report RUN --out page.html",
    "replay RUN --rules elo.json",
    "gate RUN --baseline A --candidate B",
    "explain RUN A",
    "compare RUN RUN",
    "route RUN",
    "export RUN --out tables",
    "export RUN --format package --out package.zip",
    "verify package.zip",
    "serve RUN --port 0",
)
WITH_ANSWERS = ("report RUN --rules checks.json", "label RUN -n 50 --out sheet.csv")
OTHERS = (
    "--help",
    "schema",
    "demo --no-ray --out demo",
    "check examples/tournament.yaml --offline",
    "run examples/jury.yaml --no-ray --out jury",
    "review jury",
    "arbitrate demo --plan examples/arbiters.yaml --no-ray",
    "export demo --format svg --out charts",
    "export demo --format otlp --out events.json",
    "compare " + " ".join(f"week{number}" for number in range(30)),
)
IN_PYTHON = (
    "run = peerjury.open_run(RUN)",
    "report = run.report()",
    "report.to_dict()",
    "report._repr_html_()",
    "run.report(score=lambda judgment: judgment.score)",
    "run.table('scores'), run.table('battles')",
    "sum(1 for _ in run.events())",
    "run.explain(A)",
)
"""The other entry points are what the commands of the same name call."""


def write_tables(folder, name, questions, models, judges):
    """Half of the references are numbers and half short texts. No answer marks its result."""
    chance, answers, scores = random.Random(0), [], []
    for number in range(questions):
        reference = f"Port Alder{number}" if number % 2 else str(1000 + number)
        for model in range(models):
            right = chance.random() < 0.8 - 0.05 * model
            working = ". ".join(" ".join(chance.choices(WORDS, k=14)).capitalize() for _ in "12345")
            text = f"{working}. That gives {reference if right else 17}."
            answers.append([f"q{number}", f"Question {number}?", reference, f"m{model}", text])
            for judge in range(judges):
                score = min(max(round(chance.gauss(4 + 3 * right, 1.5)), 1), 10)
                scores.append([f"q{number}", f"j{judge}", f"m{model}", score, working[:90]])
    tables = {
        "answers": [["question", "text", "reference", "model", "answer"], *answers],
        "scores": [["question", "judge", "model", "score", "reason"], *scores],
    }
    for kind, rows in tables.items():
        with (folder / f"{name}-{kind}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)


def cpu(python, folder, line):
    """Return a command's CPU seconds, or None if it is refused. A server is asked for one page."""
    # -P, or the earlier release could import this checkout.
    command = [python, "-P", "-m", "peerjury", *line.split()]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, text=True, **pipes) as process:
        said = ""
        for each in process.stderr:
            said += each
            if url := re.match(r"Serving on (\S+)", each):
                urllib.request.urlopen(url[1]).read()
                process.send_signal(signal.SIGINT)
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode == 2 or "Traceback" in said:
        if python == sys.executable:
            raise SystemExit(f"{line} failed:\n{said}")
        return None
    return used.ru_utime + used.ru_stime


def show(title, earlier, now):
    ratio = f"{earlier:7.2f}{now / earlier:7.2f}x" if earlier else f"{'-':>7}"
    print(f"{title[:64]:<64}{now:7.2f}{ratio}", flush=True)


class Bench:
    def __init__(self, scratch, earlier, only):
        self.sides = {earlier: scratch / "earlier", sys.executable: scratch / "now"}
        self.only = only
        for folder in self.sides.values():
            shutil.copytree(EXAMPLES, folder / "examples")
            (folder / "elo.json").write_text(json.dumps({"rank_by": "elo"}))
            (folder / "checks.json").write_text(json.dumps({"checks": CHECKS}))

    def time(self, name, line, rounds=1, *, needed=False):
        """`needed` commands make a run for later ones, so --only does not skip them."""
        title = f"{name}: {line}" if name else line
        if needed or re.search(self.only, title):
            turns = [[cpu(*side, line) for side in self.sides.items()] for _ in range(rounds)]
            show(
                title,
                *(None if None in each else median(each) for each in zip(*turns, strict=True)),
            )

    def on_a_run(self, run, a, b, lines):
        for line in lines:
            names = {"RUN": run, "A": a, "B": b}
            words = [names.get(word, word) for word in line.split()]
            self.time(run, re.sub(r"--out |verify ", rf"\g<0>{run}-", " ".join(words)))
        if re.search(self.only, f"{run}: python"):
            found = [
                json.loads(subprocess.check_output([python, "-P", __file__, run, a], cwd=folder))
                for python, folder in self.sides.items()
            ]
            for line, *seconds in zip(IN_PYTHON, *found, strict=True):
                show(f"{run}: python {line}", *seconds)


def in_python(run, model):
    """Print the CPU of each call. The release under test runs this."""
    import peerjury

    names, seconds = {"peerjury": peerjury, "RUN": run, "A": model}, []
    peerjury.open_run  # noqa: B018 (it imports the libraries)
    for line in IN_PYTHON:
        started = time.process_time()
        exec(line, names)
        seconds.append(time.process_time() - started)
    print(json.dumps(seconds))


def main(earlier, data, only):
    print(f"{'CPU seconds':<64}{'now':>7}{'before':>7}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), earlier, only)
        write_tables(Path(scratch), "large", questions=2000, models=5, judges=3)
        write_tables(Path(scratch), "graded", questions=20_000, models=1, judges=0)
        Path(scratch, "data").symlink_to(data.resolve())

        bench.time("", "import examples/scores.csv --out week0", needed=True)
        bench.time("", "report week0", rounds=7)
        bench.time("", "gate week0 --baseline alder --candidate birch", rounds=7)
        for folder in bench.sides.values():
            for number in range(1, 30):
                shutil.copytree(folder / "week0", folder / f"week{number}")
        for line in OTHERS:
            bench.time("", line)

        files = "../data/multivac-sample/scores.csv ../data/multivac-sample/answers.jsonl.gz"
        bench.time("multivac", f"import {files} --scale 0:10 --out multivac", needed=True)
        bench.on_a_run("multivac", "claude_opus", "gemini_3_pro", ON_A_RUN + WITH_ANSWERS)

        for file in ("battles.csv.gz", "people.csv.gz --role person"):
            bench.time("arena", f"import ../data/arena-judged/{file} --out arena", needed=True)
        bench.on_a_run("arena", "gpt-4", "claude-v1", [ON_A_RUN[at] for at in (0, 1, 3, 4)])

        files = "../large-answers.csv ../large-scores.csv"
        bench.time("large", f"import {files} --out large", needed=True)
        bench.on_a_run("large", "m0", "m1", ON_A_RUN + WITH_ANSWERS)

        bench.time("graded", "import ../graded-answers.csv --out graded", needed=True)
        bench.time("graded", "report graded")


if __name__ == "__main__" and not __package__:
    in_python(*sys.argv[1:])
elif __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", help="the Python of the earlier release")
    parser.add_argument("--data", type=Path, required=True, help="the tests' reference data")
    parser.add_argument("--only", default="", help="time only the lines that match this pattern")
    given = parser.parse_args()
    main(given.earlier, given.data, given.only)
