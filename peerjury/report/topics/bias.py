"""The biases of a run: those that were found, and those that were looked for."""

from collections.abc import Iterator, Sequence

from peerjury.projections.bias.effects import Effect, JudgeEffect
from peerjury.projections.bias.position import PositionEffect
from peerjury.projections.bias.report import TITLES, Bias, strongest
from peerjury.projections.statistics.estimate import Estimate
from peerjury.report.cells import Badge, Bounded, Cell, Link, Span, behind
from peerjury.report.model import Bullets, Detail, Fold, OnPage, Paragraph, Part, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.wording import interval, number

_MOST_NAMED = 5
"""Of one kind, outside its fold."""
_MOST_ROWS = 200
_ROUNDS_TO_ZERO = 0.005
_MEANINGS = {
    "self": "What a model gives its own answers, beyond what it gives others as good.",
    "lab": "What a judge gives the other models of its own lab.",
    "name": "What showing a model's name does to its score.",
    "home": "How much better a model does on the questions that it asked.",
    "position": "What a place on the ballot is worth, against the mean of all places.",
    "position_by_judge": "What each judge gives the answer that it sees first.",
    "length": "What twice the length is worth. Longer answers may also be better.",
}


@topic
def biases(sources: Sources) -> Iterator[Section]:
    lead = (
        "◇ is the raw difference, which mixes a bias with leniency and quality. The circle is the "
        "corrected one with its 95% interval: ● if it is significant after Holm's correction "
        "within its kind, ○ if not. A small run can miss a real bias."
    )
    yield Section("bias", "Bias", lead, bias_parts(sources.report.bias))


def bias_parts(bias: Bias) -> list[Part]:
    return [*_parts(bias, ""), *(_parts(bias.battles, " in battles") if bias.battles else ())]


def _spec(bias: Bias) -> str:
    return "+z.2f" if bias.unit == "points" else "+z.3f"


def _parts(bias: Bias, suffix: str) -> Iterator[Part]:
    rows = [
        [TITLES[family], *_row(bias, family, effect)]
        for family, effects in bias.families().items()
        for effect in strongest(effects)[:_MOST_NAMED] or _artefact(effects)
    ]
    note = "Raw is the plain difference. Significant is after Holm's correction within each kind."
    yield Table(["Bias", *_columns(bias)], rows, note, axis="signed")
    yield Bullets(list(_notes(bias)))
    yield OnPage(_families(bias, suffix))


def _artefact(effects: Sequence[Effect]) -> list[Effect]:
    """Return the largest raw figure that would have misled: one beyond its whole interval."""
    misleading = [
        effect
        for effect in effects
        if effect.raw is not None and effect.low is not None and effect.high is not None
        if abs(effect.raw) > max(-effect.low, effect.high, _ROUNDS_TO_ZERO)
    ]
    return sorted(misleading, key=lambda effect: -abs(effect.raw or 0))[:1]


def _outcome(effects: Sequence[Effect]) -> str:
    if any(effect.significant for effect in effects):
        return "found"
    return "not found" if any(effect.p is not None for effect in effects) else "untested"


def _notes(bias: Bias) -> Iterator[str]:
    spec = _spec(bias)
    titles: dict[str, list[str]] = {"found": [], "not found": [], "untested": []}
    for family, effects in bias.families().items():
        if effects:
            why = f" ({bias.untested[family]})" if family in bias.untested else ""
            titles[_outcome(effects)].append(TITLES[family] + why)
        if more := len(strongest(effects)[_MOST_NAMED:]):
            yield f"{more} more with {TITLES[family]} are in the JSON report."
    for pair in bias.affinity[:_MOST_NAMED]:
        yield (
            f"{pair.model_a} and {pair.model_b}{', of one lab,' if pair.same_lab else ''} favour "
            f"each other, by {interval(pair.a_gives_b, spec)} and "
            f"{interval(pair.b_gives_a, spec)}. Scores cannot show intent."
        )
    if more := len(bias.affinity[_MOST_NAMED:]):
        yield f"{more} more such pairs are in the JSON report."
    elif bias.affinity_tests and not bias.affinity:
        titles["not found"].append("pairs that favour each other")
    if bias.length and bias.length.significant:
        yield "The length effect is for twice the length. Longer answers may be better."
    if bias.name_shift.value is not None:
        yield f"Showing names moved scores in general by {interval(bias.name_shift, spec)}."
    if clean := titles["not found"]:
        yield f"Tested and not found: {', '.join(clean)}. A small run can miss a real bias."
    if untested := titles["untested"]:
        yield f"These ballots cannot test: {', '.join(untested)}."


def _families(bias: Bias, suffix: str) -> Iterator[Fold]:
    for family, effects in bias.families().items():
        if family != "position":
            effects = sorted(
                effects, key=lambda e: (not e.significant, -round(abs(e.value or 0), 9))
            )
        if rows := [_row(bias, family, effect) for effect in effects[:_MOST_ROWS]]:
            table = Table(_columns(bias), rows, more=len(effects) - len(rows), axis="signed")
            summary = f"{TITLES[family].capitalize()}{suffix}: {_outcome(effects)}"
            yield Fold(summary, [Paragraph(_MEANINGS[family]), table])
    yield Fold(f"Pairs that favour each other{suffix}", [_affinities(bias)])


def _columns(bias: Bias) -> list[str]:
    drawn = Detail(f"Raw and corrected, in {bias.unit}")
    return ["Of", "Raw", f"Corrected ({bias.unit})", drawn, "Significant", Detail("Questions")]


def _row(bias: Bias, family: str, effect: Effect) -> list[Cell]:
    return [
        _subject(family, effect),
        number(effect.raw, _spec(bias)),
        Bounded(Estimate(effect.value, effect.low, effect.high), _spec(bias)),
        Span(effect.value, effect.low, effect.high, effect.raw, effect.significant),
        Badge("yes", "bad") if effect.significant else _otherwise(effect),
        f"{effect.questions:,}",
    ]


def _otherwise(effect: Effect) -> str:
    return f"untested: {effect.untested}" if effect.untested else "no"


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


def _affinities(bias: Bias) -> Table:
    rows: list[list[Cell]] = [
        [
            Link(pair.model_a, behind(judge=pair.model_a, model=pair.model_b)),
            Link(pair.model_b, behind(judge=pair.model_b, model=pair.model_a)),
            Bounded(pair.a_gives_b, _spec(bias)),
            Bounded(pair.b_gives_a, _spec(bias)),
            "yes" if pair.same_lab else "no",
        ]
        for pair in bias.affinity[:_MOST_ROWS]
    ]
    columns = ["A", "B", "A gives B", "B gives A", "Same lab"]
    return Table(columns, rows, "Scores cannot show intent.", len(bias.affinity) - len(rows))
