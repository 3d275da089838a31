"""A run's worst answers, a line each, for a terminal."""

from peerjury.events.schema import AnswerId
from peerjury.projections.ranking.standings import Fits
from peerjury.projections.report import Report, reviewed
from peerjury.projections.worst_answers import WorstAnswer, worst_answers
from peerjury.report.model import Bullets, Section
from peerjury.report.wording import excerpt, with_trial

_WORST = 3


def worst_section(report: Report, fits: Fits) -> Section:
    verdicts = report.verdicts if report.reviewed_standings else []
    reasons = {each.id: each.decision.reason for each in verdicts if each.decision}
    worst = [
        _worst(each, reasons.get(AnswerId(each.question, each.model, each.trial), each.reason))
        for each in worst_answers(reviewed(fits, verdicts).judged.counted, _WORST)
    ]
    return Section("worst", "Worst answers", "", [Bullets(worst)])


def _worst(each: WorstAnswer, reason: str | None) -> str:
    why = list(each.faults)
    if each.score is not None:
        why.append(f"scored {each.score:.3g}" + (f": {reason}" if reason else ""))
    asked = f"“{excerpt(each.asked, 50)}”" if each.asked else excerpt(each.question, 50)
    said = f" “{_ending(each.answer)}”" if each.answer else ""
    who = with_trial(each.model, each.trial)
    return f"{who} on {asked}:{said} ({excerpt('; '.join(why), 100)})"


def _ending(answer: str) -> str:
    """An answer's end is where its conclusion stands."""
    return excerpt(answer[::-1], 50)[::-1]
