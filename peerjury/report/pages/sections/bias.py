"""Each bias as the plain difference beside the corrected one."""

from collections.abc import Iterator, Sequence

from peerjury.projections.bias.effects import Effect, JudgeEffect
from peerjury.projections.bias.position import PositionEffect
from peerjury.projections.bias.report import TITLES, Bias
from peerjury.projections.statistics.estimate import Estimate
from peerjury.report.pages.parts import (
    Badge,
    Cell,
    Fold,
    Grid,
    Link,
    Part,
    Section,
    Span,
    behind,
    bounded,
    left_out,
)
from peerjury.report.render.blocks import Heading, Paragraph, interval, number

_MOST_ROWS = 200
_MEANINGS = {
    "self": "What a model gives its own answers, beyond what it gives others as good.",
    "lab": "What a judge gives the other models of its own lab.",
    "name": "What showing a model's name does to its score.",
    "home": "How much better a model does on the questions that it asked.",
    "position": "What a place on the ballot is worth, against the mean of all places.",
    "position_by_judge": "What each judge gives the answer that it sees first.",
    "length": "What twice the length is worth. Longer answers may also be better.",
}


def bias_section(bias: Bias) -> Section:
    parts = [
        *_families(bias, ""),
        *(_families(bias.battles, " in battles") if bias.battles else ()),
    ]
    lead = (
        "◇ is the raw difference, which mixes a bias with leniency and quality. The circle is the "
        "corrected one with its 95% interval: ● if it is significant after Holm's correction "
        "within its kind, ○ if not. A small run can miss a real bias."
    )
    return Section("bias", "Bias", lead, parts)


def _families(bias: Bias, suffix: str) -> Iterator[Part]:
    spec = "+z.2f" if bias.unit == "points" else "+z.3f"
    quiet: list[Part] = []
    for family, effects in bias.families().items():
        if not effects:
            continue
        title, meaning = TITLES[family].capitalize() + suffix, _MEANINGS[family]
        if family == "name" and bias.name_shift.value is not None:
            meaning += f" Names moved scores in general by {interval(bias.name_shift, spec)}."
        parts: list[Part] = [Paragraph(meaning), _effects(family, effects, bias.unit, spec)]
        tested = any(effect.p is not None for effect in effects)
        if any(effect.significant for effect in effects) or (family == "self" and tested):
            yield from (Heading(title), *parts)
        else:
            outcome = "tested and not found" if tested else "these ballots cannot test it"
            quiet.append(Fold(f"{title}: {outcome}", parts))
    if bias.affinity:
        yield Heading(f"Pairs that favour each other{suffix}")
        yield _affinities(bias, spec)
    yield from quiet


def _effects(family: str, effects: Sequence[Effect], unit: str, spec: str) -> Grid:
    if family != "position":
        effects = sorted(
            effects, key=lambda each: (not each.significant, -round(abs(each.value or 0), 9))
        )
    rows: list[list[Cell]] = [
        [
            _subject(family, each),
            number(each.raw, spec),
            bounded(Estimate(each.value, each.low, each.high), spec),
            Span(each.value, each.low, each.high, each.raw, each.significant),
            Badge("significant", "bad") if each.significant else _doubt(each),
            f"{each.questions:,}",
        ]
        for each in effects[:_MOST_ROWS]
    ]
    columns = ["Of", "Raw", "Corrected", f"Raw and corrected, in {unit}", "Test", "Questions"]
    return Grid(columns, rows, left_out(len(effects) - len(rows), "rows"), 8, "signed")


def _doubt(effect: Effect) -> str:
    return "untested" if effect.p is None else "not found"


def _subject(family: str, effect: Effect) -> Cell:
    name = effect.subject
    if isinstance(effect, JudgeEffect):
        return Link(name, behind(judge=name))
    if isinstance(effect, PositionEffect):
        return Link(name, behind(slot=str(effect.position)))
    filters = {
        "self": {"model": name, "judge": name},
        "name": {"model": name, "mode": "named"},
        "home": {"model": name, "asker": name},
    }
    return Link(name, behind(**filters[family])) if family in filters else name


def _affinities(bias: Bias, spec: str) -> Grid:
    rows: list[list[Cell]] = [
        [
            Link(pair.model_a, behind(judge=pair.model_a, model=pair.model_b)),
            Link(pair.model_b, behind(judge=pair.model_b, model=pair.model_a)),
            bounded(pair.a_gives_b, spec),
            bounded(pair.b_gives_a, spec),
            "yes" if pair.same_lab else "no",
        ]
        for pair in bias.affinity[:_MOST_ROWS]
    ]
    note = "Scores cannot show intent." + left_out(len(bias.affinity) - len(rows), "pairs")
    return Grid(["A", "B", "A gives B", "B gives A", "Same lab"], rows, note)
