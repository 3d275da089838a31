"""The grid of questions against models."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from peerjury.projections.report import Report
from peerjury.report.cells import behind
from peerjury.report.pages.results import AnswerResults
from peerjury.report.wording import excerpt, number

MOST_CELLS = 2_500
_MOST_MODELS = 60
_TONES = 7


class GridCell(NamedTuple):
    text: str
    tone: int
    """From 0, at the bottom of the scale, to 6."""
    href: str


@dataclass(frozen=True)
class Grid:
    models: list[str]
    rows: list[tuple[str, str, list[GridCell | None]]]
    """Each question's id, its text, and a cell for each model."""
    unit: str
    left_out: int


def grid(
    results: AnswerResults, report: Report, titles: Mapping[str, str], cells: int
) -> Grid | None:
    """Lay out these questions, starting with those on which the models differ most."""
    by_model = results.by_model()
    models = [row.model for row in report.standings if row.model in by_model][:_MOST_MODELS]
    scores = {
        question: found
        for question in titles
        if (found := [by_model[m][question] for m in models if question in by_model[m]])
    }
    if len(models) < 2 or not scores:
        return None
    failures = Counter(key[:2] for key in results.failed)
    trials = Counter(key[:2] for key in results.scores)
    low, high = results.scale

    def cell(question: str, model: str) -> GridCell | None:
        if (score := by_model[model].get(question)) is None:
            return None
        text = number(score, ".0%" if results.unit != "score" else ".1f" if high > 1 else ".2f")
        if failed := failures[question, model]:
            text = "failed" if failed == trials[question, model] else f"{text}, {failed} failed"
        tone = min(max(int(_TONES * (score - low) / (high - low or 1)), 0), _TONES - 1)
        return GridCell(text, tone, behind(question=question, model=model))

    kept = sorted(scores, key=lambda question: _interest(scores[question]))[: cells // len(models)]
    rows = [(q, excerpt(titles[q], 70), [cell(q, model) for model in models]) for q in kept]
    return Grid(models, rows, results.unit, len(scores) - len(kept))


def _interest(scores: Sequence[float]) -> tuple[float, float]:
    return round(min(scores) - max(scores), 7), round(fmean(scores), 7)
