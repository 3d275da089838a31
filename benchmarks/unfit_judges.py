"""Whether unfit judges are named, and sound ones spared.

    python -m benchmarks.unfit_judges report FOLDER [--runs 300]
    python -m benchmarks.unfit_judges check --server llama-server A.gguf [B.gguf ...]

`report` draws questions from the published sets in FOLDER. `check` runs `check --judges` on each
real model under llama.cpp, beside a sound simulated judge.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from peerjury.projections.fitting import one_thread
from tests.support.real_models import llama
from tests.support.studies.placebos import named_unfit
from tests.support.studies.real import imported

SETS = {
    "hanna/scores.csv": ((1, 5), 20),
    "multivac-sample/scores.csv": ((0, 10), 30),
    "prd/battles.csv": (None, 20),
}
"""Each set's scale, and how many of its questions a run has."""


def report(options, folder: Path) -> None:
    for number, (name, (scale, size)) in enumerate(SETS.items()):
        scores = imported(options.folder / name, scale, folder / str(number))
        with one_thread():
            real, shuffled = named_unfit(scores, size, options.runs)
        print(
            f"{name}, {size} questions, {options.runs} runs: some real judge is named in "
            f"{real:.1%}, a shuffled one in {shuffled:.1%}",
            flush=True,
        )


def check(options, folder: Path) -> None:
    for model in options.models:
        with llama(options.server, model, folder / "server.log") as address:
            real = {
                "name": model.stem,
                "model": f"llamacpp/{model.stem}",
                "base_url": address,
                "roles": ["judge"],
                "max_tokens": options.max_tokens,
                "timeout_s": 3600,
                # Without the penalty, such small models repeat themselves until the cap.
                "params": {"dry_multiplier": 0.8, "seed": 0},
            }
            plan = {
                "models": [
                    real,
                    {"name": "sound", "model": "simulated/sound", "roles": ["judge"]},
                    *(
                        {"name": n, "model": f"simulated/{n}", "roles": ["ask", "answer"]}
                        for n in "ab"
                    ),
                ],
                "tournament": {"ballot": options.ballot, "modes": ["blind"], "flags": []},
            }
            (path := folder / "plan.json").write_text(json.dumps(plan), "utf-8")
            subprocess.run([sys.executable, "-m", "peerjury", "check", path, "--judges"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    on_sets, on_models = commands.add_parser("report"), commands.add_parser("check")
    on_sets.set_defaults(measure=report)
    on_sets.add_argument("folder", type=Path)
    on_sets.add_argument("--runs", type=int, default=300)
    on_models.set_defaults(measure=check)
    on_models.add_argument("models", type=Path, nargs="+", help="GGUF files")
    on_models.add_argument("--server", required=True, help="llama-server")
    on_models.add_argument("--ballot", choices=["scores", "pairwise"], default="scores")
    on_models.add_argument("--max-tokens", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options.measure(options, Path(folder))


if __name__ == "__main__":
    main()
