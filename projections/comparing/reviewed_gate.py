"""A gate on a jury whose items people have decided."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from peerjury.projections.comparing.gate_result import Gate
from peerjury.projections.jury.cases import JuryCase
from peerjury.projections.jury.reviewed import decided_cases, with_decisions
from peerjury.projections.pairing import verdicts
from peerjury.projections.pairing.regressions import Regression
from peerjury.projections.ranking.standings import Fits


def reviewed(by_jurors: Gate, fits: list[Fits], test: Callable[[list[Fits]], Gate]) -> Gate:
    """Count the decisions, unless they would improve the verdict.

    People choose what to review. If they lowered only the baseline, a pass would be unearned.
    """
    decided = [decided_cases(each) for each in fits]
    final = list(map(with_decisions, fits, decided))
    if final == fits:
        return by_jurors
    gate = test(final)
    if verdicts.worst([gate.verdict, by_jurors.verdict]) != gate.verdict:
        said = (
            "These are the jurors' figures. With people's decisions, which the report counts, the "
            f"verdict would be “{gate.verdict}”. Decisions never improve a gate's verdict, since "
            "people choose what to review."
        )
        return replace(by_jurors, warnings=[*by_jurors.warnings, said])
    said = "Where people decided an item, their score replaces the jurors'."
    if gate.verdict != by_jurors.verdict:
        said += f" By the jurors alone, the verdict would be “{by_jurors.verdict}”."
    own = [case for case in decided[-1] if case.model == gate.candidate.model]
    return replace(gate, warnings=[*gate.warnings, said], regressions=_with_reasons(gate, own))


def _with_reasons(gate: Gate, decided: Sequence[JuryCase]) -> list[Regression]:
    """Quote the person on a decided question, since the jurors' reasons explain another score."""
    rulings = [(case.question, case.decision) for case in decided if case.decision]
    lowest = dict(sorted(rulings, key=lambda each: -each[1].score))
    return [
        replace(each, judge=ruling.by, reason=ruling.reason)
        if (ruling := lowest.get(each.question or "")) and not each.failure
        else each
        for each in gate.regressions
    ]
