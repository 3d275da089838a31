"""Attachments: a run's peak memory as their total size grows.

Two models answer a question on each image, and a third judges them, on a simulated server in a
process of its own. The measured process holds the supervisor, the models' clients and the writer.
"""

import argparse
import io
import os
import resource
import subprocess
import sys
import tempfile
import threading
from itertools import pairwise
from pathlib import Path

SELF = [sys.executable, "-m", "benchmarks.attachments"]
ROLES = {"ash": "answer", "birch": "answer", "cedar": "judge"}
SIDE = 577
"""An RGB image of noise with this many pixels a side has 1 MB."""


def serve():
    from peerjury.actors.simulator.server import SimulatedServer
    from peerjury.events.plan.persona import Persona

    with SimulatedServer({name: Persona() for name in ROLES}) as server:
        print(server.url, flush=True)
        threading.Event().wait()


def run(folder, url):
    from peerjury.app.running import run_plan
    from peerjury.events.log import LogReader

    models = [
        {"name": name, "model": f"openai/{name}", "base_url": url, "roles": [role]}
        for name, role in ROLES.items()
    ]
    tournament = {"questions": str(folder / "questions.csv"), "modes": ["blind"]}
    run_plan({"models": models, "tournament": tournament}, folder / "run", use_ray=False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    ballots = sum(record["type"] == "JudgmentCast" for record in LogReader(folder / "run"))
    print(ballots, peak // (2**20 if sys.platform == "darwin" else 2**10))


def measured(images, url):
    """Return the size of the stored images and the peak memory, in MiB."""
    from PIL import Image

    with tempfile.TemporaryDirectory() as scratch:
        folder, noise = Path(scratch), io.BytesIO()
        Image.frombytes("RGB", (SIDE, SIDE), os.urandom(3 * SIDE**2)).save(noise, "PNG")
        for n in range(images):  # Bytes after an image's end give each file a hash of its own.
            (folder / f"{n}.png").write_bytes(noise.getvalue() + b"%d" % n)
        rows = (f"What does picture {n} show?,{n}.png\n" for n in range(images))
        (folder / "questions.csv").write_text("text,image\n" + "".join(rows), "utf-8")
        ballots, peak = map(int, subprocess.check_output([*SELF, "--run", scratch, url]).split())
        size = sum(file.stat().st_size for file in (folder / "run/attachments").iterdir()) >> 20
    assert ballots == images, ballots
    print(f"{images:,} images, {size:,} MiB stored: {peak} MiB at the peak")
    return size, peak


def main(counts):
    print("Simulated provider")
    with subprocess.Popen([*SELF, "--serve"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            results = [measured(count, url) for count in counts]
        finally:
            server.kill()
    for (few, low), (many, high) in pairwise(results):
        print(f"{many - few:,} MiB more attachments took {high - low} MiB more memory")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[100, 1000, 2000])
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--run", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.serve:
        serve()
    elif given.run:
        run(Path(given.run[0]), given.run[1])
    else:
        main(given.images)
