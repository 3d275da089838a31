"""Real models under llama.cpp answer and judge a published question file, on Ray.

    python -m benchmarks.real_models --server llama-server --models A.gguf B.gguf C.gguf \\
        --questions mgsm_en.tsv history.json.gz --out runs/real

Each file gets a run, which is killed when half its calls are answered, and then resumed. A relay
notes what the servers receive. The script fails if a prompt could hold a reference, if recorded
work is paid for again, or if the report lacks a model's accuracy.
"""

import argparse
import json
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.support.real_models import (
    llama,
    trial,
)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--server", required=True, help="llama-server")
    parser.add_argument("--models", type=Path, nargs="+", required=True, help="GGUF files")
    parser.add_argument("--questions", type=Path, nargs="+", required=True)
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--peerjury", help="an installed command, in place of this checkout")
    parser.add_argument("--count", type=int, default=3, help="questions from each file")
    parser.add_argument("--max-tokens", type=int, default=256)
    args = parser.parse_args()
    # The installed command must not find this checkout on its path.
    peerjury = [sys.executable, "-m", "peerjury"]
    if args.peerjury:
        peerjury = ["env", "-u", "PYTHONPATH", "-C", args.out, Path(args.peerjury).resolve()]
    # Without the penalty, such small models repeat themselves until the cap.
    settings = {"max_tokens": args.max_tokens, "params": {"dry_multiplier": 0.8}, "timeout_s": 3600}
    args.out.mkdir(parents=True)
    with ExitStack() as servers:
        addresses = {
            model.stem: servers.enter_context(
                llama(args.server, model, args.out / f"{model.stem}.log")
            )
            for model in args.models
        }
        for path in args.questions:
            folder = args.out.resolve() / path.name.partition(".")[0]
            figures = trial(peerjury, addresses, path, folder, count=args.count, settings=settings)
            print(path.name, json.dumps(figures, indent=2), flush=True)


if __name__ == "__main__":
    main()
