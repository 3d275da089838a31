"""The judges of a run, and how far they agree."""

from collections.abc import Sequence

from peerjury.projections.judging.agreement import Agreement
from peerjury.projections.judging.judges import Judge
from peerjury.report.render.blocks import MISSING, Block, Bullets, Heading, Table, dollars, number

_MOST_JUDGES = 12
_MOST_NOTES = 3


def judges_blocks(
    judges: Sequence[Judge], agreement: Agreement, *, jury: bool = False
) -> list[Block]:
    """A jury's weights differ from verdict to verdict, so there they stand with each opinion."""
    if not judges:
        return []
    notes = _notes(agreement)
    return [Heading("Judges"), _table(judges, jury), *([Bullets(notes)] if notes else [])]


def _table(judges: Sequence[Judge], jury: bool) -> Table:
    shown = sorted(judges, key=lambda j: (-(j.weight or 0), -j.judgments))[:_MOST_JUDGES]
    columns = {
        "Judge": [j.judge for j in shown],
        "Weight": [number(None if jury else j.weight, ".1%") for j in shown],
        "Generosity": [number(j.generosity) for j in shown],
        "Spread": [number(j.spread) for j in shown],
        "Judgments": [f"{j.judgments:,}" for j in shown],
        "Completed": [number(j.completion, ".1%") for j in shown],
        "Seconds": [number(j.latency_s) for j in shown],
        "Cost": [MISSING if j.cost_usd is None else dollars(j.cost_usd) for j in shown],
    }
    filled = {name: cells for name, cells in columns.items() if set(cells) != {MISSING}}
    more = len(judges) - len(shown)
    note = f"{more:,} more in the JSON report." if more else None
    return Table(list(filled), list(zip(*filled.values(), strict=True)), note)


def _notes(agreement: Agreement) -> list[str]:
    alphas = {
        "on raw scores": agreement.alpha,
        "net of leniency and difficulty": agreement.alpha_within_questions,
        "on verdicts": agreement.alpha_battles,
        "on failure categories": agreement.alpha_flags,
    }
    known = [f"{alpha:.2f} {basis}" for basis, alpha in alphas.items() if alpha is not None]
    notes = [f"Agreement (Krippendorff's alpha): {', '.join(known)}."] if known else []
    notes += [
        f"{', '.join(bloc.judges)} vote more alike than their agreement with the rest explains."
        for bloc in agreement.blocs[:_MOST_NOTES]
    ]
    notes += [
        f"No order fits these: {' beats '.join([*cycle.models, cycle.models[0]])}."
        for cycle in agreement.cycles[:_MOST_NOTES]
    ]
    return notes
