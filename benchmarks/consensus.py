"""How well the reasoning consensus tells agreement from its look-alikes, beside cosine alone.

python -m benchmarks.consensus [--data FOLDER]

The sets in reasons.yaml are model-labelled. The real reasons are Multivac's (Darji, 2026) and
PRD's (arXiv:2307.02762), read from the reference data where it is at hand.
"""

import argparse
import csv
import gzip
import json
import os
import random
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import yaml

from peerjury.projections.jury.cases import Opinion
from peerjury.projections.jury.consensus import agreement
from peerjury.projections.jury.embedding import cosine, embedded

HERE = Path(__file__).parent
DATA = Path(os.environ.get("PEERJURY_TEST_DATA", HERE.parent.parent / "shared" / "data"))
THRESHOLD = 0.7

Panels = dict[str, list[list[Opinion]]]
"""Groups of jurors on one item, by the name of their set."""


def said(reason: str, score: float = 80, *categories: str) -> Opinion:
    return Opinion("", score, 1, reason, categories, 0)


def labelled(part: str) -> Panels:
    """Scores are equal but in the last set, so only words and categories tell the sets apart."""
    sets = yaml.safe_load((HERE / "reasons.yaml").read_text("utf-8"))[part]
    faults, rng = sets["faults"], random.Random(0)
    alike = [[said(text, 80, fault[0]) for text in fault[1:4]] for fault in faults]
    mixed = [[rng.choice(each) for each in three] for three in combinations(alike, 3)]

    praising = list(combinations(sets["praise"], 3))

    def citing(count: int) -> list[list[Opinion]]:
        return [each for each in mixed if len({o.failure_categories for o in each}) == count]

    def uncited(panels: list[list[Opinion]]) -> list[list[Opinion]]:
        return [[replace(each, failure_categories=()) for each in panel] for panel in panels]

    return {
        "paraphrases, one category": alike,
        "paraphrases, no categories": uncited(alike),
        "only praise, at 80": [[said(text) for text in three] for three in praising],
        "only praise, at 95": [[said(text, 95) for text in three] for three in praising],
        "different faults, three categories": citing(3),
        "different faults, one category": citing(1),
        "different faults, no categories": uncited(mixed),
        "opposites, equal scores": [[said(fault[1]), said(fault[4])] for fault in faults],
        "opposites, 40 and 90": [[said(fault[1], 40), said(fault[4], 90)] for fault in faults],
    }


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


def measured(panels: Panels, cache: Path | None = None) -> dict[str, tuple[float, float, float]]:
    """Return each set's mean cosine, and the shares that pass by cosine alone and by consensus."""
    found = embedded({o.reason for each in panels.values() for p in each for o in p}, cache)
    if found.missing:
        raise SystemExit(f"Nothing was measured: {found.missing}")
    figures = {}
    for name, each in panels.items():
        cosines, agreed = [], []
        for panel in each:
            pairs = [
                (one, other, cosine(found.vectors[one.reason], found.vectors[other.reason]))
                for one, other in combinations(panel, 2)
            ]
            cosines.append(fmean(pair[2] for pair in pairs))
            agreed.append(fmean(agreement(*pair, (0, 100)) for pair in pairs))
        shares = (fmean(value >= THRESHOLD for value in values) for values in (cosines, agreed))
        figures[name] = (fmean(cosines), *shares)
    return figures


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
