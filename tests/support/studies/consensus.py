"""Jurors' model-labelled reasons, and how often they are found to agree."""

import random
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from statistics import fmean

import yaml

from peerjury.projections.jury.cases import Opinion
from peerjury.projections.jury.consensus import agreement
from peerjury.projections.jury.embedding import cosine, embedded
from peerjury.projections.scores.scale import PERCENT
from tests.support import ROOT

THRESHOLD = 0.7

Panels = dict[str, list[list[Opinion]]]
"""Groups of jurors on one item, by the name of their set."""


def said(reason: str, score: float = 80, *categories: str) -> Opinion:
    return Opinion("", score, 1, reason, categories, 0)


def labelled(part: str) -> Panels:
    """Scores are equal but in the last set, so only words and categories tell the sets apart."""
    sets = yaml.safe_load((ROOT / "benchmarks" / "reasons.yaml").read_text("utf-8"))[part]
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
            agreed.append(fmean(agreement(*pair, PERCENT) for pair in pairs))
        shares = (fmean(value >= THRESHOLD for value in values) for values in (cosines, agreed))
        figures[name] = (fmean(cosines), *shares)
    return figures
