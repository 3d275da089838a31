"""Words for the scores and battles that the standings leave out."""

from collections.abc import Iterator, Sequence

from peerjury.projections.ranking.findings import counted, listed
from peerjury.projections.scores.uncounted import Reason, Uncounted

WHY: dict[Reason, str] = {
    "own_total": "an evaluator's own total, which is computed again from the claims",
    "excluded": "the rules exclude the judge, the question or a model",
    "same_model": "a model met itself",
    "failed_answer": "the answer had failed",
    "no_score": "the judge gave no valid score",
    "unweighed": "a weighted criterion is missing, or the scoring function gave nothing",
    "named": "names were shown, which only measures bias",
    "fixed": "the order was fixed, which only measures bias",
    "self": "the judge wrote an answer that it judged",
    "anchor": "the judge had scored this answer before",
    "weightless": "the judge or the category weighs 0",
}
"""People and arbiters are absent: what they say is no fault, and has a use of its own."""
_REMEDY = {"self": " The rule exclude_self: false counts them."}
_APART = {"person": "people", "arbiter": "arbiters"}


def uncounted_sentences(left_out: Sequence[Uncounted]) -> Iterator[str]:
    def many(each: Uncounted) -> str:
        return counted(each.count, each.kind.removesuffix("s"))

    for each in left_out:
        if each.reason in WHY:
            remedy = _REMEDY.get(each.reason, "")
            yield f"Not counted: {many(each)}, because {WHY[each.reason]}.{remedy}"
    if apart := [f"{many(e)} by {_APART[e.reason]}" for e in left_out if e.reason in _APART]:
        yield f"Kept apart from the panel's, to check or overrule it: {listed(apart)}."
