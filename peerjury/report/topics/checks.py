"""Each model's rate on each check."""

from collections.abc import Iterator

from peerjury.report.model import Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import MISSING, interval, sentences


@topic
def checks(sources: Sources) -> Iterator[Section]:
    if not (every := sources.report.checks):
        return
    rows = [
        [
            each.check,
            each.model,
            interval(each.rate, ".1%"),
            f"{each.failed:,}",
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
    yield Section(
        "checks", "Checks", "The share of answers that pass each check.", [table.filled()]
    )
