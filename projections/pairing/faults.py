"""The faults that a candidate has and its baseline has not, or has less often."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import bdtr

from peerjury.events.plan.jury import category_name
from peerjury.projections.pairing.pairs import Pairs, model_code
from peerjury.projections.pairing.runs import RunAlignment
from peerjury.projections.ranking.weaknesses import Fault, Source, faults
from peerjury.projections.scores.coded import Codes, Floats
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.grouped import means
from peerjury.projections.statistics.uncertainty import ALPHA, figure, holm


@dataclass(frozen=True)
class FaultChange:
    """Shares of answers with one fault, on the questions where both sides could show it."""

    kind: str
    source: Source
    baseline: float | None
    candidate: float | None
    difference: Estimate
    new: bool
    """None of the baseline's answers there has it."""
    sure: bool
    """The rise is beyond chance, allowing for the number of faults."""


def fault_changes(aligned: RunAlignment, names: tuple[str, str], pairs: Pairs) -> list[FaultChange]:
    """List the faults that rose, the largest rise first."""
    before = {(each.kind, each.source): each for each in faults(aligned.first)}
    later = before.values() if aligned.one_run else faults(aligned.later)
    found = []
    for fault in later:
        now = _by_question(aligned.later, fault, names[1], pairs.later)
        if earlier := before.get((fault.kind, fault.source)):
            was = _by_question(aligned.first, earlier, names[0], pairs.first)
        elif _was_looked_for(aligned.first, fault, before.values()):
            was = np.zeros(len(pairs))
        else:
            continue
        shares = Pairs(pairs.first, pairs.later, was, now, np.ones(len(pairs)), 1, True)
        if len(shares := shares.where(~np.isnan(was + now))):
            sides = figure(shares.baseline.mean()), figure(shares.candidate.mean())
            change = FaultChange(
                fault.kind, fault.source, *sides, shares.estimate, not sides[0], sure=False
            )
            found.append((change, _sign_test(shares.differences)))
    sure = holm([p for _, p in found]) < ALPHA
    risen = [
        replace(change, sure=bool(apart))
        for (change, _), apart in zip(found, sure, strict=True)
        if (change.difference.value or 0) > 0
    ]
    return sorted(risen, key=lambda each: (-(each.difference.value or 0), each.kind))


def _sign_test(differences: Floats) -> float:
    """Test two-sided whether as many questions rose as fell. It is exact for rare faults too."""
    rose, fell = np.count_nonzero(differences > 0), np.count_nonzero(differences < 0)
    return min(2 * float(bdtr(min(rose, fell), rose + fell, 0.5)), 1) if rose + fell else np.nan


def _was_looked_for(run: WeightedScores, fault: Fault, found: Iterable[Fault]) -> bool:
    """A fault that a run lacks is absent only if its judges or checks could have found it."""
    if fault.source == "flag":
        tables = run.scores.tables
        offered = map(category_name, tables.plan.judged.flags if tables.kind != "import" else ())
        return fault.kind in offered or any(each.source == "flag" for each in found)
    return fault.source == "failure"


def _by_question(run: WeightedScores, fault: Fault, model: str, questions: Codes) -> Floats:
    question, _, author = run.scores.split_keys(fault.keys)
    own = author == model_code(run, model)
    # The last place is empty, and stands for a question that this run lacks.
    return means(question[own], fault.found[own], run.scores.clusters + 1)[questions]
