"""What a finished run prints: its result, accuracy, checks, worst answers and cost."""

from collections import defaultdict
from collections.abc import Iterator

from peerjury.projections.ranking.findings import first_of
from peerjury.projections.ranking.standings import Fits
from peerjury.projections.report import Report
from peerjury.report.model import Bullets, Paragraph, Part, Section
from peerjury.report.overview import overview
from peerjury.report.printed import arranged
from peerjury.report.topics import OUTCOMES, RESULTS, Sources, sections
from peerjury.report.topics.cost import cost_sentence
from peerjury.report.topics.coverage import failures
from peerjury.report.wording import interval
from peerjury.report.worst import worst_section

_MOST_NAMED = 4


def summary_parts(report: Report, fits: Fits) -> list[Part]:
    shown = {*RESULTS, *OUTCOMES} - {"more-findings", "checks"}
    brief = [each for each in sections(Sources(report, full=False)) if each.id in shown]
    spent = [Paragraph(cost_sentence(report.cost))] if report.cost.calls else []
    return arranged(
        overview(report),
        [
            *brief,
            Section("checks", "Accuracy and checks", "", [Bullets([*_rates(report)])]),
            worst_section(report, fits),
            Section("failures", "Failures", "", [failures(report.coverage)]),
            Section("cost", "Cost", "", spent),
        ],
    )


def _rates(report: Report) -> Iterator[str]:
    """Yield a line for accuracy, unless the standings show it, and one for each check."""
    references = report.truth.references if report.truth else None
    if references and references.models and report.ranked_by != "accuracy":
        each = [f"{row.model} {interval(row.accuracy, '.0%')}" for row in references.models]
        yield f"Accuracy: {first_of(each, _MOST_NAMED)}."
    faults: defaultdict[str, list[str]] = defaultdict(list)
    for row in sorted(report.checks, key=lambda row: (-row.failed, -row.unknown)):
        counts = {"fails": row.failed, "has no result on": row.unknown}
        said = " and ".join(f"{verb} {count:,}" for verb, count in counts.items() if count)
        faults[row.check] += [f"{row.model} {said}"] if said else []
    for check, each in faults.items():
        if each:
            yield f"{check}: {first_of(each, _MOST_NAMED)}."
    if clean := [check for check, each in faults.items() if not each]:
        yield f"No answer fails {first_of(clean, 2 * _MOST_NAMED)}."
