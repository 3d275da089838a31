"""What a run cost."""

from collections.abc import Iterator

from peerjury.projections.ranking.cost import Cost, Spend
from peerjury.projections.ranking.findings import counted
from peerjury.report.model import OnPage, Paragraph, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import dollars, number

_COLUMNS = ("Cost", "Calls", "Failed calls", "Tokens in", "Tokens out", "Median latency (s)")


@topic
def spending(sources: Sources) -> Iterator[Section]:
    cost = sources.report.cost
    if cost.calls or cost.searches:
        models = [[row.model, *_cells(row)] for row in cost.by_model]
        steps = [[row.step, *_cells(row)] for row in cost.by_step]
        tables = Table(["Model", *_COLUMNS], models), Table(["Step", *_COLUMNS], steps)
        parts = Paragraph(cost_sentence(cost)), *(tables if sources.full else [OnPage(tables)])
        lead = "Every request is counted, retries included, at the price that the log recorded."
        yield Section("cost", "Cost", lead, parts)


def cost_sentence(cost: Cost) -> str:
    made = counted(cost.calls, "call")
    if cost.searches:
        made += f" and {counted(cost.searches, 'search')}"
    summary = f"The run's {made} cost {dollars(cost.usd)}."
    if cost.usd is None:
        every = cost.unpriced_calls == cost.calls + cost.searches
        unpriced = "there was" if every else f"{cost.unpriced_calls:,} had"
        summary = f"The cost of {made} is unknown: {unpriced} no price or usage."
        if cost.known_usd:
            summary += f" The others cost {dollars(cost.known_usd)}."
    if cost.unconfirmed_calls:
        most = f", for at most {dollars(cost.unconfirmed_usd)}" if cost.unconfirmed_usd else ""
        summary += f" {cost.unconfirmed_calls:,} broke off and may have been billed as well{most}."
    return summary


def _cells(spend: Spend) -> list[str]:
    counts = (spend.calls + spend.searches, spend.faults, spend.input_tokens, spend.output_tokens)
    return [dollars(spend.usd), *(number(n, ",") for n in counts), number(spend.median_latency_s)]
