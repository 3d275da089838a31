"""The scores that a judge failed to give one model in particular.

Another judge may have scored those answers, so they do not look unscored. But an answer that breaks
the strict judge must not be rated by the kind one alone.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import bdtrc

from peerjury.projections.scores.coded import Marks, Scores, codes
from peerjury.projections.statistics.arrays import NOBODY, Codes, Floats, Mask
from peerjury.projections.statistics.grouped import sums

_CHANCE = 0.01


def is_selective(lost: Floats, tried: Floats, all_lost: Floats, all_tried: Floats) -> Mask:
    """Tell where more of a judge's lost scores are one model's than chance would make them."""
    p = bdtrc(lost - 1, np.asarray(all_lost, np.int64), tried / np.maximum(all_tried, 1))
    selective: Mask = (lost > 0) & (p < _CHANCE)
    return selective


def selectively_lost(scores: Scores, blank: Marks, judged: Codes, judge: Codes) -> Codes:
    """Return an answer's key once for each such judge. `judge` validly scored each of `judged`.

    `blank` has the marks without a score. A run of one model has nobody to compare its losses
    with, so all of them count.
    """
    failed, by = _on_failed_ballots(scores)
    width = np.int64(len(scores.judges) + 1)
    lost = np.append(scores.keys_of(blank), failed) * width + np.append(blank.judge, by) + 1
    if not len(lost):
        return judged[:0]
    valid = np.unique(judged * width + judge + 1)
    lost = np.setdiff1d(lost, valid)
    answer, by = np.divmod(np.append(lost, valid), width)
    gone, models = np.arange(len(answer)) < len(lost), len(scores.models)

    def totals(group: Codes) -> tuple[Floats, Floats]:
        at = np.unique(group, return_inverse=True)[1]
        size = len(group)
        return sums(at, gone, size)[at[gone]], sums(at, None, size)[at[gone]]

    kept = is_selective(*totals(by * models + answer % models), *totals(by)) | (models == 1)
    if isinstance(weights := scores.rules.judge_weights, dict):
        kept &= np.array([1, *(weights.get(name, 1) for name in scores.judges)])[by[gone]] > 0
    found: Codes = answer[gone][kept]
    return found


def _on_failed_ballots(scores: Scores) -> tuple[Codes, Codes]:
    """Return each answer on a failed ballot that would have counted, and the ballot's judge."""
    blind = (pc.field("mode") == "blind") & pc.field("role").isin(["peer", "juror"])
    rules = scores.rules
    rows = [
        row | {"judge": row["model"], "model": author}
        for row in scores.tables.read("failures").filter(blind).to_pylist()
        if row["model"] not in rules.exclude.judges
        for author in row["subjects"] or ()
        if author != row["model"] or not rules.exclude_self
    ]
    texts = dict.fromkeys(("question", "model", "judge"), pa.string())
    table = pa.Table.from_pylist(rows, pa.schema(texts | {"trial": pa.int64()}))
    keys = scores.keys_in(table)
    return keys[keys != NOBODY], codes(table["judge"], scores.judges)[keys != NOBODY]
