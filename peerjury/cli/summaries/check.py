"""What `check` prints."""

from peerjury.app.bills import Bill
from peerjury.app.checking import ModelCheck, PlanCheck
from peerjury.cli.summaries.cheaper import cheaper_parts
from peerjury.report.model import Bullets, Heading, Paragraph, Part, Table
from peerjury.report.wording import dollars

_BILL_COLUMNS = ("Calls", "Tokens in", "Tokens out", "Cost")


def check_parts(check: PlanCheck) -> list[Part]:
    label = " (simulated models and prices)" if check.simulated else ""
    designs = [("This plan", *_cells(check.estimate))]
    scope = "a fresh run"
    if check.spent_usd is not None:
        designs = [("Still to do", *_cells(check.estimate))]
        scope = "what the run still lacks"
    if check.full_design:
        designs = [
            ("This plan (sparse)", *_cells(check.estimate)),
            ("Full design", *_cells(check.full_design)),
        ]
    parts: list[Part] = [
        Heading(f"The {check.kind} plan is valid{label}"),
        Table(
            ("Model", *_BILL_COLUMNS, "Probe"),
            [(model.model, *_cells(model.estimate), _probed(model)) for model in check.models],
        ),
        Table(
            ("Design", *_BILL_COLUMNS),
            designs,
            f"Tokens and cost are estimates for {scope}. A model that reasons at length can "
            "use several times the output. budget_usd holds back any call that could exceed it, "
            "but cannot stop calls in flight at a server that ignores max_tokens.",
        ),
        *cheaper_parts(check),
        _plain_pairs(check),
    ]
    if check.check_calls:
        cost = "an unknown amount" if check.check_usd is None else dollars(check.check_usd)
        calls = f"{check.check_calls:,} call{'s' if check.check_calls > 1 else ''}"
        parts.append(Paragraph(f"This check spent {cost} on {calls}{label}."))
    if failed := [
        f"{m.model}: {m.probe.message}" for m in check.models if m.probe and not m.probe.ok
    ]:
        parts += [Paragraph("These gave no usable reply:", warning=True), Bullets(failed)]
    return parts


def _plain_pairs(check: PlanCheck) -> Table:
    verdicts = {True: "passed", False: "UNFIT", None: "not finished"}
    rows = [
        (model.model, *map(str, (f.right, f.wrong, f.tied, f.unreadable)), verdicts[f.fit])
        for model in check.models
        if (f := model.fitness)
    ]
    note = "The pairs are easy, so passing does not show that a judge can do your task."
    return Table(("Judge", "Right", "Wrong", "Tied", "Unreadable", "Plain pairs"), rows, note)


def _cells(bill: Bill) -> tuple[str, ...]:
    return f"{bill.calls:,}", f"{bill.input_tokens:,}", f"{bill.output_tokens:,}", dollars(bill.usd)


def _probed(model: ModelCheck) -> str:
    if model.probe is None:
        return "not tried"
    if not model.probe.ok:
        return "FAILED"
    verdict = "ok"
    if model.probe.identity == "substituted":
        verdict = f"SUBSTITUTED: served {model.probe.served}"
    if model.probe.schema_dropped:
        return f"{verdict}, ballot without its schema"
    return f"{verdict}, ballot read" if model.probe.ballot else verdict
