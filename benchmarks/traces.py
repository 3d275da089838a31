"""How the time and memory of importing traces grow with the number of spans.

    python -m benchmarks.traces [--spans 10000]

Each import runs in a process of its own, after a small one that loads the code. Each simulated
trace has ten spans, with two calls to a model, and lies on two lines that are far apart.
"""

import argparse
import json
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from peerjury.app.importing import import_files
from tests.support.traces import batch, call, said, span

SPANS_PER_TRACE = 10
MOST_GROWTH = 12


def write(path: Path, spans: int) -> Path:
    traces = range(1, spans // SPANS_PER_TRACE + 1)
    calling = {"role": "assistant", "parts": [{"type": "tool_call", "name": "search"}]}
    with path.open("w") as file:
        for trace in traces:
            asked = [said("user", f"Question {trace}. " * 20)]
            history = [*asked, calling, {"role": "tool", "content": "A result. " * 50}]
            first = call(trace, 2, asked, [calling], parent=1)
            last = call(trace, 3, history, "An answer. " * 40, parent=1)
            print(json.dumps(batch(first, last)), file=file)
        for trace in traces:
            steps = [span(trace, n, {"http.method": "GET"}, parent=1) for n in range(4, 11)]
            print(json.dumps(batch(span(trace, 1), *steps)), file=file)
    return path


def measure(warm_up: Path, file: Path) -> tuple[int, float, float]:
    """Return the answers, the CPU seconds, and the MiB by which peak memory rose."""
    import_files([warm_up], file.with_suffix(".warm"))
    before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    answers = import_files([file], file.with_suffix(".run")).added.answers
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return answers, time.process_time() - started, (peak - before) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=10000, help="the smaller of the two sizes")
    size, found = parser.parse_args().spans, []
    with tempfile.TemporaryDirectory() as scratch:
        warm_up = write(Path(scratch, "warm-up.json"), SPANS_PER_TRACE)
        for spans in (size, 10 * size):
            file = write(Path(scratch, f"{spans}.json"), spans)
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                answers, seconds, memory = pool.submit(measure, warm_up, file).result()
            assert answers == spans // SPANS_PER_TRACE
            print(f"{spans:,} spans: {seconds:.2f} s of CPU, {memory:.0f} MiB")
            found.append((seconds, memory))
    seconds, memory = (large / small for small, large in zip(*found, strict=True))
    print(f"Ten times the spans: {seconds:.1f} times the time, {memory:.1f} times the memory")
    if max(seconds, memory) > MOST_GROWTH:
        raise SystemExit(f"That is over the target of {MOST_GROWTH}.")


if __name__ == "__main__":
    main()
