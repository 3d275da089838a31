"""Each model's rate on each check."""

from collections.abc import Iterator

from peerjury.report.cells import Bounded, Cell, Link, answers_of
from peerjury.report.model import Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import MISSING, sentences


@topic
def checks(sources: Sources) -> Iterator[Section]:
    if not (every := sources.report.checks):
        return
    rows: list[list[Cell]] = [
        [
            each.check,
            each.model,
            Bounded(each.rate, ".1%"),
            Link(f"{each.failed:,}", answers_of(each.model, fault=each.check))
            if each.failed
            else "0",
            f"{each.unknown:,}" if each.unknown else MISSING,
        ]
        for each in every
    ]
    note = sentences(
        "Intervals are at 95%.",
        "Unknown answers met an outage or a check that crashed, and are in no rate."
        if any(each.unknown for each in every)
        else "",
    )
    table = Table(["Check", "Model", "Passed", "Failed", "Unknown"], rows, note, printed=40)
    lead = "The share of answers that pass each check. Choose a count to read those that failed."
    yield Section("checks", "Checks", lead, [table.filled()])
