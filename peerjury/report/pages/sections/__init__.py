"""A report's figures laid out as sections. Nothing here estimates anything."""

from peerjury.projections.report import Report
from peerjury.projections.tables import Tables
from peerjury.report.pages.parts import Section
from peerjury.report.pages.sections import accounts, arbiters, audit, bias, judges, jury, standings
from peerjury.report.pages.sections.matrices import category_section, head_to_head_section
from peerjury.report.pages.sections.questions import question_section
from peerjury.report.pages.sections.truth import truth_section
from peerjury.report.render.standings import ranks_models


def report_sections(tables: Tables, report: Report, before: Report | None = None) -> list[Section]:
    """Return the sections that have data. `before` is the report under the run's own rules."""
    every = [
        *(audit.audit_sections(report.audit) if report.audit else ()),
        accounts.shadow_section(report),
        jury.verdict_section(tables, report),
        standings.standings_section(report, before) if ranks_models(report) else None,
        accounts.stopping_section(report),
        arbiters.arbiter_section(report),
        category_section(report),
        head_to_head_section(report),
        truth_section(report.truth),
        bias.bias_section(report.bias),
        judges.judge_section(report),
        standings.tradeoff_section(report),
        question_section(report.questions),
        accounts.coverage_section(report),
        accounts.cost_section(report),
    ]
    return [section for section in every if section and section.parts]
