"""Which scores and battles each kind of bias is measured on, so that a reader can be shown them."""

import numpy as np

from peerjury.projections.scores.coded import FIXED, NOBODY, Battles, Marks, Mask, Scores


def measured_on(scores: Scores, rows: Marks | Battles) -> dict[str, Mask]:
    """Those under `peer` bear on the home advantage, and on pairs that favour each other."""
    shuffled, lab = rows.panel & (rows.mode != FIXED), np.append(scores.judge_lab, NOBODY)

    def kin(model: np.ndarray) -> Mask:
        same: Mask = (lab[rows.judge] != NOBODY) & (scores.model_lab[model] == lab[rows.judge])
        return same & ~rows.own

    if isinstance(rows, Battles):
        return {
            "self": rows.blind & rows.own,
            "lab": rows.blind & (kin(rows.first) != kin(rows.second)),
            "position": shuffled,
        }
    fresh = rows.blind & ~rows.anchor & (rows.judge != NOBODY)
    return {
        "self": fresh & rows.own,
        "lab": fresh & kin(rows.model),
        "position": shuffled & ~rows.own & (rows.position > 0) & (rows.judge != NOBODY),
        "name": shuffled & ~rows.own & ~rows.anchor,
        "peer": fresh & ~rows.own,
    }
