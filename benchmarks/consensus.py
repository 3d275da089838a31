"""How well the reasoning consensus tells agreement from its look-alikes, beside cosine alone.

python -m benchmarks.consensus [--data FOLDER]

The sets in reasons.yaml are model-labelled. The real reasons are Multivac's (Darji, 2026) and
PRD's (arXiv:2307.02762), read from the reference data where it is at hand.
"""

import argparse
import csv
import gzip
import json
import random
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

from peerjury.projections.jury.cases import Opinion
from peerjury.projections.jury.embedding import embedded
from tests.support import DATA
from tests.support.studies.consensus import Panels, labelled, measured, said


def multivac(file: Path) -> Panels:
    """Real reasons have no labels, so the sets are made from what is known: item and score."""
    by_item = defaultdict(list)
    with file.open(encoding="utf-8", newline="") as lines:
        for row in csv.DictReader(lines):
            if row["score"] and row["reason"].strip():
                opinion = said(row["reason"], 10 * float(row["score"]))
                by_item[row["question"], row["model"]].append(opinion)
    pairs = [list(pair) for each in by_item.values() for pair in combinations(each, 2)]
    gaps = [abs(first.score - second.score) for first, second in pairs]
    far = [pair for pair, gap in zip(pairs, gaps, strict=True) if gap >= 40]
    blaming = [(key[0], o) for key, each in by_item.items() for o in each if o.score < 70]
    return {
        "one answer, scores within 10": [
            p for p, gap in zip(pairs, gaps, strict=True) if gap <= 10
        ],
        "one answer, scores 40 apart": far,
        "the same, scores made equal": [[replace(o, score=80) for o in pair] for pair in far],
        "faults of different questions, scores made equal": list(_strangers(blaming)),
    }


def _strangers(opinions: list[tuple[str, Opinion]]) -> Iterator[list[Opinion]]:
    rng = random.Random(0)
    for _ in range(2000):
        (one, first), (other, second) = rng.sample(opinions, 2)
        if one != other:
            yield [first, replace(second, score=first.score)]


def prd(file: Path) -> Panels:
    """Long reasons on battles, a preference for the first answer standing for a score."""
    by_battle = defaultdict(list)
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            if int(row["question"]) % 10 == 0 and row["winner"] != "tie" and row["reason"]:
                opinion = said(row["reason"], 75 if row["winner"] == "model_a" else 25)
                by_battle[row["question"], row["model_a"], row["model_b"]].append(opinion)
    pairs = [list(pair) for each in by_battle.values() for pair in combinations(each, 2)]
    opposed = [pair for pair in pairs if pair[0].score != pair[1].score]
    return {
        "same winner": [pair for pair in pairs if pair[0].score == pair[1].score],
        "opposite winners": opposed,
        "the same, scores made equal": [[replace(o, score=50) for o in pair] for pair in opposed],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="The reference data's folder.")
    data = parser.parse_args().data
    groups = {f"{part} (model-labelled)": labelled(part) for part in ("calibration", "held_out")}
    real = {multivac: "multivac-sample/scores.csv", prd: "prd/battles-with-reasons.jsonl.gz"}
    for read, name in real.items():
        if (data / name).exists():
            groups[read.__name__] = read(data / name)
        else:
            print(f"Skipped {name}: it is not under --data.")
    for title, panels in groups.items():
        texts = {o.reason for each in panels.values() for panel in each for o in panel}
        with TemporaryDirectory() as cache:
            seconds = []
            for _ in range(2):
                start = time.perf_counter()
                embedded(texts, Path(cache))
                seconds.append(time.perf_counter() - start)
                embedded(["Something else, so that only the folder remembers."])
            figures = measured(panels, Path(cache))
        print(f"\n{title}: {len(texts):,} reasons, {seconds[0]:.1f} s to embed, ", end="")
        print(f"{seconds[1] / seconds[0]:.2%} of that from the cache")
        print(f"  {'':50}{'panels':>7}{'cosine':>8}{'pass: cosine':>14}{'consensus':>11}")
        for name, (mean, plain, ours) in figures.items():
            print(f"  {name:50}{len(panels[name]):7,}{mean:8.2f}{plain:14.0%}{ours:11.0%}")


if __name__ == "__main__":
    main()
