"""What a run covered and what it cost, as blocks."""

from collections.abc import Sequence

from peerjury.events.plan.rules import Figure
from peerjury.projections.cost import Cost, Spend, Tradeoff
from peerjury.projections.ranking.coverage import Coverage, ModelCoverage
from peerjury.projections.ranking.findings import counted, listed
from peerjury.report.render.blocks import (
    Block,
    Bullets,
    Heading,
    Paragraph,
    Table,
    dollars,
    excerpt,
    first_of,
    number,
)
from peerjury.report.render.standings import SPECS, TITLES

_SHOWN = 12


def coverage_blocks(coverage: Coverage) -> list[Block]:
    held = {"question": coverage.questions, "score": coverage.scores, "match": coverage.matches}
    blocks: list[Block] = []
    if parts := [counted(count, noun) for noun, count in held.items() if count]:
        summary = f"The standings count {listed(parts)}."
        if (unjudged := coverage.questions_asked - coverage.questions) > 0:
            summary += f" {counted(unjudged, 'more question')} had no judgment that counts."
        blocks.append(Paragraph(summary))
    worst = sorted(coverage.models, key=lambda row: row.judged / max(row.sought, 1))
    gaps = [f"{row.model}: {gap}." for row in worst if (gap := _gaps(row))]
    blocks += [Bullets(first_of(gaps, _SHOWN, "--format json"))] if gaps else []
    blocks += failure_blocks(coverage)
    if any(each.retry for each in coverage.failures):
        blocks.append(
            Paragraph("Run the plan again to retry what can be; nothing is bought twice.")
        )
    if any(not each.retry and each.step != "search" for each in coverage.failures):
        blocks.append(Paragraph("--retry-failed gives calls that failed for good one more try."))
    return [Heading("Coverage"), *blocks] if blocks else []


def failure_blocks(coverage: Coverage) -> list[Block]:
    failures = [
        f"{each.model} failed {counted(each.count, 'time')} at the step {each.step} "
        f"({each.reason.replace('_', ' ')}): {excerpt(each.message, 300)}"
        for each in sorted(coverage.failures, key=lambda each: -each.count)
    ]
    return [Bullets(first_of(failures, _SHOWN, "--format json"))] if failures else []


def _gaps(row: ModelCoverage) -> str:
    lacking = f"only {row.judged:,} of {row.sought:,} judgments of its answers are usable"
    parts = [lacking] if row.judged < row.sought else []
    kinds = {
        "failed": row.failed_answers,
        "cut off by the output cap": row.truncated_answers,
        "masked for naming its author": row.masked_answers,
    }
    parts += [f"{counted(count, 'answer')} {kind}" for kind, count in kinds.items() if count]
    return ", ".join(parts)


def tradeoff_blocks(tradeoffs: Sequence[Tradeoff], ranked_by: Figure) -> list[Block]:
    if len(tradeoffs) < 2:
        return []
    rows = [
        [
            each.model,
            number(each.quality.value, SPECS[ranked_by]),
            number(each.latency_s),
            dollars(None if each.usd_per_answer is None else 1000 * each.usd_per_answer),
            _fronts(each),
        ]
        for each in tradeoffs
    ]
    columns = ["Model", TITLES[ranked_by], "Latency (s)", "1,000 answers", "Pareto front"]
    note = "On the front, no model of its group is as good for less money or time."
    return [Heading("Quality, speed and cost"), Table(columns, rows, note)]


def _fronts(row: Tradeoff) -> str:
    fronts = ["cost"] * bool(row.pareto_cost) + ["speed"] * bool(row.pareto_latency)
    return ", ".join(fronts) or ("both together" if row.pareto else "")


def cost_blocks(cost: Cost) -> list[Block]:
    if not cost.calls and not cost.searches:
        return []
    made = counted(cost.calls, "call")
    if cost.searches:
        made += f" and {counted(cost.searches, 'search')}"
    summary = f"{made} cost {dollars(cost.usd)}."
    if cost.usd is None:
        summary = f"The cost of {made} is unknown: {cost.unpriced_calls:,} had no price or usage."
        if cost.known_usd:
            summary += f" The others cost {dollars(cost.known_usd)}."
    if cost.unconfirmed_calls:
        most = f", for at most {dollars(cost.unconfirmed_usd)}" if cost.unconfirmed_usd else ""
        summary += f" {cost.unconfirmed_calls:,} broke off and may have been billed as well{most}."
    columns = ["Calls", "Faults", "Tokens in", "Tokens out", "Latency (s)", "Cost"]
    return [
        Heading("Cost"),
        Paragraph(summary),
        Table(["Model", *columns], [[row.model, *_cells(row)] for row in cost.by_model]),
        Table(
            ["Step", *columns],
            [[row.step, *_cells(row)] for row in cost.by_step],
            "Latency is the median.",
        ),
    ]


def _cells(spend: Spend) -> list[str]:
    counts = (spend.calls + spend.searches, spend.faults, spend.input_tokens, spend.output_tokens)
    return [*(number(n, ",") for n in counts), number(spend.median_latency_s), dollars(spend.usd)]
