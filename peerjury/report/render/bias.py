"""The biases of a run: those that were found, and those that were looked for."""

from collections.abc import Sequence

from peerjury.projections.bias.effects import Effect
from peerjury.projections.bias.report import TITLES, Bias, strongest
from peerjury.projections.statistics.estimate import Estimate
from peerjury.report.render.blocks import Block, Bullets, Heading, Table, interval, number

_MOST_ROWS = 5


def bias_blocks(bias: Bias) -> list[Block]:
    blocks = [*_blocks(bias), *(_blocks(bias.battles) if bias.battles else [])]
    return [Heading("Bias"), *blocks] if blocks else []


def _blocks(bias: Bias) -> list[Block]:
    spec = "+.2f" if bias.unit == "points" else "+.3f"
    rows, notes = [], []
    clean: list[str] = []
    untested: list[str] = []
    for family, effects in bias.families().items():
        title, found = TITLES[family], strongest(effects)
        rows += [_row(title, effect, spec) for effect in found[:_MOST_ROWS]]
        if len(found) > _MOST_ROWS:
            notes.append(f"{len(found) - _MOST_ROWS} more with {title} are in the JSON report.")
        if effects and not found:
            (clean if any(effect.p is not None for effect in effects) else untested).append(title)
        if not found and (artefact := _artefact(effects)):
            rows.append(_row(title, artefact, spec))
    notes += [
        f"{pair.model_a} and {pair.model_b}{', of one lab,' * pair.same_lab} favour each other, by "
        f"{interval(pair.a_gives_b, spec)} and {interval(pair.b_gives_a, spec)}. "
        "Scores cannot show intent."
        for pair in bias.affinity[:_MOST_ROWS]
    ]
    if len(bias.affinity) > _MOST_ROWS:
        notes.append(f"{len(bias.affinity) - _MOST_ROWS} more such pairs are in the JSON report.")
    elif bias.affinity_tests and not bias.affinity:
        clean.append("pairs that favour each other")
    if bias.length and bias.length.significant:
        notes.append("The length effect is for twice the length. Longer answers may be better.")
    if bias.name_shift.value is not None:
        notes.append(f"Showing names moved scores in general by {interval(bias.name_shift, spec)}.")
    if clean:
        notes.append(f"Tested and not found: {', '.join(clean)}. A small run can miss a real bias.")
    if untested:
        notes.append(f"These ballots cannot test: {', '.join(untested)}.")
    columns = ["Bias", "Of", "Raw", f"Corrected ({bias.unit})", "Significant"]
    note = "Raw is the plain difference. Significant is after Holm's correction within each kind."
    return [*([Table(columns, rows, note)] if rows else []), *([Bullets(notes)] if notes else [])]


def _row(title: str, effect: Effect, spec: str) -> list[str]:
    corrected = interval(Estimate(effect.value, effect.low, effect.high), spec)
    verdict = "yes" if effect.significant else "no"
    return [title, effect.subject, number(effect.raw, spec), corrected, verdict]


def _artefact(effects: Sequence[Effect]) -> Effect | None:
    """Return the largest raw figure that would have misled: one beyond its whole interval."""
    misleading = [
        effect
        for effect in effects
        if effect.raw is not None and effect.low is not None and effect.high is not None
        if abs(effect.raw) > max(-effect.low, effect.high, 0.005)
    ]
    return max(misleading, key=lambda effect: abs(effect.raw or 0), default=None)
