"""What `check` prints of cheaper ways and of the size to choose."""

from collections.abc import Iterator

from peerjury.app.bills import Bill
from peerjury.app.cheaper import CostOption
from peerjury.app.checking import PlanCheck
from peerjury.report.model import Paragraph, Part, Table
from peerjury.report.wording import dollars


def cheaper_parts(check: PlanCheck) -> Iterator[Part]:
    if check.cheaper or check.margin or check.least_usd:
        yield _options(check)
    if best := check.recommendation:
        yield Paragraph(
            f"Recommended: total_questions: {best.total_questions}, judges_per_answer: "
            f"{best.judges_per_answer}, bias_sample: {best.bias_sample}. Expect a margin of "
            f"{_margin(best.margin)}" + (f", for {dollars(best.usd)}." if best.usd else ".")
        )


def _options(check: PlanCheck) -> Table:
    own = _range(check.least_usd, dollars(check.estimate.usd))
    rows = [("This plan", "", own, _margin(check.margin))]
    for option in check.cheaper:
        cost = _cost(option, check.estimate)
        if option.at_most:
            cost = _range(option.least_usd, cost) if option.least_usd else f"at most {cost}"
            rows.append((option.name, option.change, cost, "stops when sure"))
        else:
            rows.append((option.name, option.change, cost, _margin(option.margin)))
    if not any(margin for *_, margin in rows):
        return Table(("Option", "Set", "Cost"), [row[:3] for row in rows])
    source = (
        "from the pilot's own scores"
        if check.margin_from == "pilot"
        else "if scores vary as in published studies. For your own, add --pilot RUN"
    )
    note = f"The margin is half of a typical model's 95% interval, in points, {source}."
    return Table(("Option", "Set", "Cost", "Margin"), rows, note)


def _range(least_usd: float | None, most: str) -> str:
    return f"{dollars(least_usd)} to {most}" if least_usd and dollars(least_usd) != most else most


def _cost(option: CostOption, plan: Bill) -> str:
    if option.estimate.usd is not None:
        return dollars(option.estimate.usd)
    ours, whole = (each.input_tokens + each.output_tokens for each in (option.estimate, plan))
    return f"{ours / max(whole, 1):.0%} of the tokens" + (", half price" if option.batched else "")


def _margin(margin: float | None) -> str:
    return f"±{margin:.2f}" if margin else ""
