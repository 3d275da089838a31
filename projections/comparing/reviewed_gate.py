"""What people's review decisions and labels do to a gate's verdict."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from peerjury.projections.comparing.gate_result import Gate
from peerjury.projections.jury.cases import JuryCase
from peerjury.projections.jury.reviewed import decided_cases, with_decisions
from peerjury.projections.pairing import verdicts
from peerjury.projections.pairing.regressions import Regression
from peerjury.projections.ranking.standings import Fits, standings
from peerjury.projections.truth.labels import Labels
from peerjury.projections.truth.standings import Correction, PeoplesStanding, peoples_standings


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


def labelled(gate: Gate, fits: list[Fits], names: tuple[str, str], margin_share: float) -> Gate:
    """Pass nothing that people's labels put surely behind, and by more than the margin."""
    found = list(map(_by_labels, fits))
    (before, earlier), (after, later) = found[0], found[-1]
    was, now = before.get(names[0]), after.get(names[1])
    if not (was and now and earlier and later and earlier.scale == later.scale):
        return gate
    if earlier.measure != later.measure or was.score.value is None or now.score.value is None:
        return gate
    figures = f"{now.score.value:.2f} against {was.score.value:.2f}"
    fall = (was.score.value - now.score.value) / (later.scale[1] - later.scale[0])
    if gate.comparison == "fail" and _is_surely_ahead(now, was, one_run=len(fits) == 1):
        said = (
            f"People's labels put the candidate surely ahead ({figures}), but the verdict follows "
            "the judges. Check them against the labels in the report."
        )
        return replace(gate, warnings=[*gate.warnings, said])
    if fall <= margin_share or not _is_surely_ahead(was, now, one_run=len(fits) == 1):
        return gate
    said = (
        f"People's labels put the candidate surely behind ({figures}), so it cannot pass, "
        "whatever the judges say."
    )
    return replace(
        gate,
        verdict=verdicts.worst([gate.verdict, "inconclusive"]),
        comparison=verdicts.worst([gate.comparison or "pass", "inconclusive"]),
        more_questions=None,
        warnings=[said, *gate.warnings],
    )


def _by_labels(fits: Fits) -> tuple[dict[str, PeoplesStanding], Correction | None]:
    panel = fits.judged.counted
    rows, correction = peoples_standings(panel, Labels.of(panel.scores), standings(fits.judged))
    return {row.model: row for row in rows}, correction


def _is_surely_ahead(one: PeoplesStanding, other: PeoplesStanding, *, one_run: bool) -> bool:
    if one_run and one.group != other.group:
        return False
    if one_run and one.rank_interval[1] < other.rank_interval[0]:
        return True
    low, high = one.score.low, other.score.high
    return low is not None and high is not None and low > high
