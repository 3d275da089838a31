"""A report's warnings, and what else the gate quotes without building a whole report."""

from collections.abc import Iterator
from dataclasses import dataclass

from peerjury.projections.grading.references import references_of
from peerjury.projections.judging.kinship import same_model_warnings
from peerjury.projections.judging.panel import Panel
from peerjury.projections.judging.weights import weight_warnings
from peerjury.projections.ranking import findings
from peerjury.projections.ranking.cautions import ranking_warnings
from peerjury.projections.ranking.cost import Tradeoff, tradeoffs
from peerjury.projections.ranking.coverage import Coverage, coverage
from peerjury.projections.ranking.criteria import (
    by_criterion,
    criterion_warnings,
)
from peerjury.projections.ranking.standings import (
    Fits,
    standings,
)
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.stops import EARLY_STOPS, is_imported, last_stop
from peerjury.projections.tables import Tables
from peerjury.projections.truth.chance import chance_warnings
from peerjury.projections.truth.fidelity import Fidelity
from peerjury.projections.truth.labels import Labels
from peerjury.projections.warnings.caveats import caveats
from peerjury.projections.warnings.leaks import leak_warnings
from peerjury.projections.warnings.served import ServedIdentity, served_identities
from peerjury.projections.warnings.truncation import truncation_warning


@dataclass(frozen=True)
class ReportExcerpt:
    """The fields of a report that the gate quotes."""

    warnings: list[str]
    coverage: Coverage
    tradeoffs: list[Tradeoff]


def excerpt_of(fits: Fits) -> ReportExcerpt:
    """Compute them without the rest of the report. Call it within `one_thread`."""
    scores, covered = fits.judged.counted.scores, judged_coverage(fits)
    warnings = report_warnings(
        fits, served_identities(scores.tables), by_criterion(fits.counted), covered
    )
    panel = Panel(scores)
    return ReportExcerpt(
        [*warnings, *chance_warnings(panel, _fidelities(panel))],
        covered,
        tradeoffs(scores.tables, standings(fits), fits.ranked_by),
    )


def _fidelities(panel: Panel) -> dict[str, Fidelity]:
    if not (len(Labels.of(panel.scores)) or references_of(panel.scores)):
        return {}
    from peerjury.projections.truth.report import equally_weighted, fidelities  # Slow to load.

    return fidelities(*equally_weighted(panel))


def judged_coverage(fits: Fits) -> Coverage:
    judged = fits.judged.counted
    return coverage(fits.judged if judged.scores.judges or len(judged.questions) else fits)


def report_warnings(
    fits: Fits, served: list[ServedIdentity], parts: dict[str, WeightedScores], covered: Coverage
) -> Iterator[str]:
    """Yield all but those about judges at chance, which also need the truth."""
    scores = fits.judged.counted.scores
    yield from run_warnings(scores.tables)
    yield from findings.identity_warnings(served)
    yield from criterion_warnings(parts)
    for row in covered.models:
        if row.truncated_answers:
            yield truncation_warning(row.model, row.truncated_answers)
    yield from ranking_warnings(fits)
    yield from weight_warnings(scores)


def run_warnings(tables: Tables) -> Iterator[str]:
    stop = last_stop(tables)
    if tables.simulated:
        yield "Simulated: these results come from simulated models, and say nothing of real ones."
    if stop is None and not is_imported(tables):
        yield f"The run was unfinished at event {tables.head.seq}: still going, or killed."
    if stop and stop.reason == "failed":
        yield f"The run ended, but too much of its work failed. {stop.message or ''}".strip()
    if stop and stop.reason in EARLY_STOPS:
        cause = EARLY_STOPS[stop.reason]
        yield f"The run stopped early, because {cause}. {stop.message or ''}".strip()
    yield from leak_warnings(tables)
    yield from same_model_warnings(tables)
    yield from (caveat.text for caveat in caveats(tables))
