"""A report's topics, each built once for every format. Nothing here estimates anything.

A module joins by being in this folder and decorating a function with `@topic`.
"""

import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module

from peerjury.projections.report import Report
from peerjury.projections.tables import Tables
from peerjury.report.model import Section


@dataclass(frozen=True)
class Sources:
    """What a topic may draw on."""

    report: Report
    tables: Tables | None = None
    """The log, which only a page is given."""
    before: Report | None = None
    """On a served page, the report under the run's own rules."""
    address: str | None = None
    """That of the run, on a served page."""
    full: bool = False
    """Whether text and Markdown print the detail that a short report leaves out."""


Topic = Callable[[Sources], Iterator[Section]]

TOPICS: list[Topic] = []

# Sections by id, in the order in which they are read. Any other comes before the accounts.
RESULTS = (
    "audit",
    "weights",
    "matrix",
    "flags",
    "identity",
    "shadow",
    "verdicts",
    "people",
    "standings",
    "checks",
    "more-findings",
)
OUTCOMES = ("stopping", "arbiters")
_ANALYSES = (
    "trials",
    "slices",
    "weaknesses",
    "criteria",
    "setup",
    "categories",
    "head-to-head",
    "truth",
    "bias",
    "judges",
    "tradeoffs",
    "questions",
)
DETAIL = ("categories", "bias", "judges", "tradeoffs", "questions", "head-to-head")
"""What the short text report leaves out. Anything found there is among its findings."""
_ACCOUNTS = ("coverage", "cost")
_NEEDS = {
    "arbiters": "reconciliation",
    **dict.fromkeys(("audit", "audit_flags", "audit_identity", "audit_matrix"), "audit"),
    "verdicts": "jury",
    "truth": "truth",
    "people": "truth",
}
"""Modules that are slow to import, and the field of a report without which they show nothing."""


def topic(build: Topic) -> Topic:
    TOPICS.append(build)
    return build


def load_topics(report: Report | None = None) -> None:
    """Import every topic, less those that this report has nothing for."""
    for module in pkgutil.iter_modules(__path__):
        if not (report and module.name in _NEEDS and getattr(report, _NEEDS[module.name]) is None):
            import_module(f"{__name__}.{module.name}")


def sections(sources: Sources) -> list[Section]:
    load_topics(sources.report)
    built = {section.id: section for build in TOPICS for section in build(sources)}
    first = [*RESULTS, *OUTCOMES, *_ANALYSES]
    order = [*first, *sorted(built.keys() - {*first, *_ACCOUNTS}), *_ACCOUNTS]
    return [built[name] for name in order if name in built]
