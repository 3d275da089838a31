"""The findings that do not open the report."""

from collections.abc import Iterator

from peerjury.report.model import Bullets, Section
from peerjury.report.overview import overview
from peerjury.report.topics import Sources, topic


@topic
def findings(sources: Sources) -> Iterator[Section]:
    further = overview(sources.report).further
    yield Section("more-findings", "Findings in detail", "", [Bullets(further)], "In detail")
