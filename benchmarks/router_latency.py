"""The time that `peerjury serve` adds to a call, beside the same call made directly.

The provider is simulated and answers at once. It, the router and this client are three processes,
and the two kinds of call alternate, so both meet the same load.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import openai

from peerjury.app.running import run_plan

CALLS = 500
WARM_UP = 20
NAMES = ("one", "two", "three")


@contextmanager
def _process(*arguments: object) -> Iterator[str]:
    """Start a server, and yield the address that it prints."""
    command = [sys.executable, "-m", *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    ) as server:
        try:
            addresses = (re.search(r"http://[\d.:]+", line) for line in server.stdout or ())
            yield next(filter(None, addresses))[0]
        finally:
            server.terminate()


def _milliseconds(client: openai.OpenAI, model: str) -> float:
    started = time.perf_counter()
    client.chat.completions.create(model=model, messages=[{"role": "user", "content": "Hello"}])
    return 1000 * (time.perf_counter() - started)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        personas, run = Path(scratch, "personas.json"), Path(scratch, "run")
        personas.write_text(json.dumps({name: {} for name in NAMES}), "utf-8")
        with _process("peerjury.actors.simulator", personas) as provider:
            models = [{"name": n, "model": f"openai/{n}", "base_url": provider} for n in NAMES]
            tournament = {"questions_per_model": 5, "modes": ["blind"]}
            run_plan({"models": models, "tournament": tournament}, run, use_ray=False)
            with _process("peerjury", "serve", run, "--port", 0) as router:
                direct, routed = (
                    openai.OpenAI(base_url=f"{url}/v1", api_key="none")
                    for url in (provider, router)
                )
                pairs = [
                    (_milliseconds(direct, NAMES[0]), _milliseconds(routed, "default:cheap"))
                    for _ in range(WARM_UP + CALLS)
                ]
    times = np.array(pairs[WARM_UP:])
    print(f"Simulated provider, {CALLS} calls each with the openai client, in milliseconds")
    for name, share in (("median", 50), ("95th percentile", 95)):
        plain, through = np.percentile(times, share, axis=0)
        print(
            f"{name}: direct {plain:.2f}, routed {through:.2f}, "
            f"added {through - plain:.2f} ({through / plain:.2f} times)"
        )
    added = np.subtract(*np.median(times, axis=0)[::-1])
    print(f"The target, under 10 ms added at the median, is {'met' if added < 10 else 'missed'}.")


if __name__ == "__main__":
    main()
