"""How fast, and in how much memory, large runs are read. All of the data is simulated.

The baseline, in the same run, is one evalica Bradley–Terry fit of the same matches, without
intervals. Name some of `million`, `ten-million` and `arena` to measure only those.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from shutil import rmtree
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from peerjury.projections.cache import CACHE_FOLDER, open_tables
from peerjury.projections.fitting import fitted, one_thread
from peerjury.projections.ranking.standings import standings

MODELS, BALLOT, CATEGORIES = 50, 8, 5
ARENA_MODELS, ARENA_BATTLES = 130, 1_500_000
PARTS = ("million", "ten-million", "arena")
STEPS = ("standings", "report, its cache deleted", "report")


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    gib: float | None = None

    def __str__(self) -> str:
        peak = f", {self.gib:.2f} GiB" if self.gib else ""
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s of CPU){peak}"


def named(prefix: str, codes: np.ndarray) -> pa.Array:
    names = [f"{prefix}{code:03}" for code in range(codes.max() + 1)]
    return pa.DictionaryArray.from_arrays(codes.ravel().astype(np.int32), names)


def write_scores(path: Path, count: int) -> None:
    """On each question, each of 50 judges scores 8 of the other models' answers."""
    chance = np.random.default_rng(0)
    questions = count // (MODELS * BALLOT)
    question, judge, position = np.indices((questions, MODELS, BALLOT), np.int32)
    others = chance.random((questions, MODELS, MODELS - 1), np.float32).argsort()[..., :BALLOT]
    model = (judge + 1 + others) % MODELS
    answers = chance.normal(5.5, 0.7, MODELS) + chance.normal(0, 1, (questions, MODELS))
    score = answers[question, model] + chance.normal(0, 0.7, (questions, 1, 1))
    score += chance.normal(0, 0.4, (MODELS, 1)) + chance.normal(0, 0.6, score.shape)
    columns = {
        "question": named("q", question),
        "category": named("c", question % CATEGORIES),
        "judge": named("m", judge),
        "model": named("m", model),
        "position": position.ravel() + 1,
        "score": score.round().clip(1, 10).ravel(),
    }
    pq.write_table(pa.table(columns), path)


def write_battles(path: Path) -> None:
    chance = np.random.default_rng(0)
    strength = chance.normal(0, 0.6, ARENA_MODELS)
    first = chance.integers(ARENA_MODELS, size=ARENA_BATTLES)
    second = (first + chance.integers(1, ARENA_MODELS, ARENA_BATTLES)) % ARENA_MODELS
    lead = strength[first] - strength[second] + chance.logistic(size=ARENA_BATTLES)
    winner = np.array(["model_b", "tie", "model_a"])[np.digitize(lead, [-0.5, 0.5])]
    columns = {"model_a": named("m", first), "model_b": named("m", second), "winner": winner}
    pq.write_table(pa.table(columns), path)


def child(*arguments: object, python: str = sys.executable) -> Usage:
    """Run Python in a process of its own, so that its peak memory is its own."""
    started = time.perf_counter()
    process = subprocess.Popen([python, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{arguments} failed")
    gib = used.ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)
    return Usage(time.perf_counter() - started, used.ru_utime + used.ru_stime, gib)


def imported(folder: Path, name: str, writer: str, *arguments: int) -> tuple[Path, Usage]:
    # Written by a child too: a process inherits its parent's peak.
    table, run = folder / f"{name}.parquet", folder / name
    call = f"{writer}({', '.join(map(repr, (str(table), *arguments)))})"
    child("-c", f"from benchmarks.report_speed import {writer}; {call}")
    return run, child("-m", "peerjury", "import", table, "--out", run)


def reports(run: Path) -> tuple[Usage, Usage]:
    """Time the whole command, first without a cache and then with one."""
    rmtree(run / CACHE_FOLDER, ignore_errors=True)
    command = ("-m", "peerjury", "report", run, "--format", "json")
    return child(*command), child(*command)


def timed(work: Callable[[], object]) -> None:
    """Print the time that some work takes once it is warm."""
    work()
    started, used = time.perf_counter(), time.process_time()
    work()
    print(time.perf_counter() - started, time.process_time() - used)


def time_standings(run: str) -> None:
    tables = open_tables(Path(run))
    with one_thread():
        timed(lambda: standings(fitted(tables)))


def time_evalica(run: str) -> None:
    import evalica

    fits = fitted(open_tables(Path(run)))
    first, second, result, _ = fits.matches.in_log_order()
    names = np.array(fits.counted.scores.models, object)
    outcomes = np.array([evalica.Winner.Y, evalica.Winner.Draw, evalica.Winner.X], object)
    given = names[first], names[second], outcomes[(2 * result).astype(int)]
    columns = [column.tolist() for column in given]
    timed(lambda: evalica.bradley_terry(*columns))


def within_child(timer: str, run: Path) -> Usage:
    call = f"from benchmarks.report_speed import {timer}; {timer}({str(run)!r})"
    return Usage(*map(float, subprocess.check_output([sys.executable, "-c", call]).split()))


def steps(run: Path) -> list[Usage]:
    whole = reports(run)
    return [within_child("time_standings", run), *whole]


def compare(rounds: list[list[Usage]], bases: list[list[Usage]], targets: Sequence[int]) -> None:
    """Print each step's median, and its ratio to the baseline that was timed in the same round."""
    for at, (step, target) in enumerate(zip(STEPS, targets, strict=True)):
        usage = sorted((each[at] for each in rounds), key=lambda u: u.seconds)[len(rounds) // 2]
        ratios = [a[at].seconds / b[at].seconds for a, b in zip(rounds, bases, strict=True)]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        cpu = median(
            a[at].cpu_seconds / b[at].cpu_seconds for a, b in zip(rounds, bases, strict=True)
        )
        print(f"  {step} {usage}: {median(ratios):.2f}x ({spread}; target {target}x)", end="")
        print(f", {cpu:.2f}x in CPU", flush=True)


def main(parts: Sequence[str], count: int) -> None:
    sizes = [10**6, 10**7] if "ten-million" in parts else [10**6] * ("million" in parts)
    with tempfile.TemporaryDirectory() as scratch:
        if "arena" in parts:
            run, importing = imported(Path(scratch), "arena", "write_battles")
            cold, warm = reports(run)
            print(f"{ARENA_BATTLES:,} battles among {ARENA_MODELS} models (target: under 4 GiB)")
            print(f"  import {importing}\n  {STEPS[1]} {cold}\n  report {warm}", flush=True)
        runs = [imported(Path(scratch), str(size), "write_scores", size) for size in sizes]
        # Everything takes turns, since a machine's speed drifts.
        rounds = [
            [[within_child("time_evalica", runs[0][0])] * len(STEPS), *(steps(r) for r, _ in runs)]
            for _ in range(count if runs else 0)
        ]
        for at, (size, (_, importing)) in enumerate(zip(sizes, runs, strict=True)):
            bases = [each[at] for each in rounds]
            evalica = f"evalica's {median(each[0].seconds for each in bases):.2f} s"
            print(f"{size:,} scores from {MODELS} models, against {'a million' if at else evalica}")
            print(f"  import {importing}")
            compare([each[at + 1] for each in rounds], bases, (12, 12, 12) if at else (1, 3, 3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    if not set(given.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    main(given.parts, given.rounds)
