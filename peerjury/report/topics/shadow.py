"""What the router's shadow trial says of the routes."""

from collections.abc import Iterator

from peerjury.projections.statistics.estimate import Estimate
from peerjury.report.cells import Bounded, Cell
from peerjury.report.model import Paragraph, Section, Table
from peerjury.report.topics import Sources, topic


@topic
def shadow_trial(sources: Sources) -> Iterator[Section]:
    if not (shadow := sources.report.shadow):
        return
    rows: list[list[Cell]] = [
        [
            each.task or "all",
            each.model or "all",
            f"{each.judged} of {each.requests}",
            str(each.failed),
            Bounded(each.gain, "+.1f"),
            Bounded(_per_thousand(each.extra_usd), "+.2f"),
            Bounded(each.extra_latency_s, "+.2f"),
        ]
        for each in ((shadow.overall, *shadow.switches) if shadow.switches else ())
    ]
    table = Table(
        ["Task", "Routed to", "Judged", "Failed", "Score", "USD per 1,000", "Latency, s"],
        rows,
        f"The routed model less {shadow.incumbent}, on the same requests, with 95% intervals. "
        "Requests whose route is the incumbent anyway are not sampled.",
    )
    lead = "The routed models against the incumbent, on live requests."
    yield Section("shadow", "Shadow trial", lead, [Paragraph(shadow.finding), table])


def _per_thousand(usd: Estimate) -> Estimate:
    return Estimate(*(None if part is None else 1000 * part for part in vars(usd).values()))
