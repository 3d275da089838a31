"""The biases of a run: those that were found, and those that were looked for."""

from collections.abc import Iterator, Sequence

from peerjury.projections.bias.effects import Effect
from peerjury.projections.bias.position import PositionEffect
from peerjury.projections.bias.report import TITLES, Bias, strongest
from peerjury.projections.common.grouping import group_by
from peerjury.projections.ranking.findings import counted, listed
from peerjury.projections.statistics.estimate import Estimate
from peerjury.report.cells import Badge, Bounded, Cell, Link, Span, behind
from peerjury.report.model import (
    Bullets,
    Detail,
    Fold,
    Heading,
    OnPage,
    Paragraph,
    Part,
    Section,
    Table,
)
from peerjury.report.topics import Sources, topic
from peerjury.report.topics.bias_meanings import IN_BATTLES, IN_SCORES
from peerjury.report.wording import interval, number, sentences

_MOST_NAMED = 5
"""Of one kind, outside its fold."""
_MOST_ROWS = 200
_OF_PAIRS = {"bias": "peer", "kind": "scores"}
_ROUNDS_TO_ZERO = 0.005
_PAIRS = "pairs that favour each other"
_UNITS = {
    "points": "Both are in points of the judges' scale.",
    "win rate": "Both are in win rate, where +0.100 is ten more wins in a hundred.",
}
_HOW_TO_READ = (
    "Raw is a plain difference between the answers that a bias would favour and others. Corrected "
    "removes what else makes them differ: judges' habits, answers' quality, questions' difficulty."
)
_ARTEFACTS = "One that was not found is listed if its raw figure would mislead."
_DESPITE_INTERVAL = (
    "† Its interval leaves out zero, but that happens by chance to one test in twenty. To be "
    "found, a bias must stand out among all the tests of its kind (Holm's correction), and be "
    "more than a trace or a few identical scores."
)


@topic
def biases(sources: Sources) -> Iterator[Section]:
    bias, (low, high) = sources.report.bias, sources.report.scale
    lead = "Whether anything but an answer's quality moved the judges."
    if bias.unit == "points":
        lead += f" Scores run from {low:g} to {high:g}."
    lead += (
        " ◇ is the raw figure. The circle is the corrected one with its 95% interval: ● if a bias "
        "was found, ○ if not. Open a kind below for what exactly it compares."
    )
    if any(bias.distinct().values()) or bias.battles:
        yield Section("bias", "Bias", lead, bias_parts(bias))


def bias_parts(bias: Bias) -> list[Part]:
    if not bias.battles:
        return list(_parts(bias, ""))
    return [*_parts(bias, ""), Heading("Bias in battles"), *_parts(bias.battles, " in battles")]


def _spec(bias: Bias) -> str:
    return "+z.2f" if bias.unit == "points" else "+z.3f"


def _parts(bias: Bias, suffix: str) -> Iterator[Part]:
    shown = [
        (family, effect)
        for family, effects in bias.distinct().items()
        for effect in strongest(effects)[:_MOST_NAMED] or _artefact(effects)
    ]
    shown.sort(key=lambda each: _order(each[1]))
    rows = [[TITLES[family], *_row(bias, family, effect)] for family, effect in shown]
    effects = [effect for _, effect in shown]
    artefacts = "" if all(e.significant for e in effects) else _ARTEFACTS
    note = sentences(_HOW_TO_READ, _UNITS[bias.unit], artefacts, *_cautions(effects))
    yield Table(["Bias", *_columns(bias)], rows, note, axis="signed")
    yield Bullets(list(_notes(bias)))
    yield from _untested(bias)
    yield OnPage(_families(bias, suffix))


def _order(effect: Effect) -> tuple[bool, float]:
    """Those that were found come first, and the larger before the smaller."""
    return not effect.significant, -round(abs(effect.value or 0), 9)


def _despite_interval(effect: Effect) -> bool:
    apart = (effect.low or 0) > 0 or (effect.high or 0) < 0
    return apart and not effect.significant and not effect.untested


def _cautions(effects: Sequence[Effect]) -> Iterator[str]:
    if any(map(_despite_interval, effects)):
        yield _DESPITE_INTERVAL
    for why, alike in group_by(effects, lambda effect: effect.untested).items():
        if why:
            yield f"Untested ({why}): {listed([effect.subject for effect in alike])}."


def _artefact(effects: Sequence[Effect]) -> list[Effect]:
    """Return the largest raw figure that would have misled: one beyond its whole interval."""
    misleading = [
        effect
        for effect in effects
        if effect.raw is not None and effect.low is not None and effect.high is not None
        if abs(effect.raw) > max(-effect.low, effect.high, _ROUNDS_TO_ZERO)
    ]
    return sorted(misleading, key=lambda effect: -abs(effect.raw or 0))[:1]


def _notes(bias: Bias) -> Iterator[str]:
    spec, families = _spec(bias), bias.distinct()
    for family, effects in families.items():
        if more := len(strongest(effects)[_MOST_NAMED:]):
            yield f"Found too, and smaller: {counted(more, 'more case')} of {TITLES[family]}."
    for pair in bias.affinity[:_MOST_NAMED]:
        yield (
            f"{pair.model_a} and {pair.model_b}{', of one lab,' if pair.same_lab else ''} favour "
            f"each other, by {interval(pair.a_gives_b, spec)} and "
            f"{interval(pair.b_gives_a, spec)}. Scores cannot show intent."
        )
    if more := len(bias.affinity[_MOST_NAMED:]):
        yield f"Found too: {counted(more, 'more such pair')}."
    if bias.length and bias.length.significant:
        yield "The length effect is for twice the length. Longer answers may be better."
    if bias.home_average.value is not None:
        yield f"The average home advantage is {interval(bias.home_average, spec)} {bias.unit}."
    if bias.name_shift.value is not None:
        yield f"Showing names moved scores in general by {interval(bias.name_shift, spec)} points."
    clean = [TITLES[family] for family in families if _outcome(bias, family) == "not found"]
    if bias.affinity_tests and not bias.affinity:
        clean.append(_PAIRS)
    if clean:
        yield f"Tested and not found: {', '.join(clean)}. A small run can miss a real bias."


def _untested(bias: Bias) -> Iterator[Fold]:
    untested = [
        f"{', '.join(TITLES.get(family, _PAIRS) for family in alike)} ({why})"
        for why, alike in group_by(bias.untested, bias.untested.__getitem__).items()
    ]
    if untested:
        said = Bullets([f"Could not be tested: {'; '.join(untested)}."])
        yield Fold("Tests that this run does not allow", [said], printed=True)


def _outcome(bias: Bias, family: str) -> str:
    tested = [effect for effect in bias.distinct()[family] if not effect.untested]
    if not tested:
        return "could not be tested"
    if not (found := strongest(tested)):
        return "not found"
    return f"found in {len(found)} of {len(tested)}" if tested[1:] else "found"


def _families(bias: Bias, suffix: str) -> Iterator[Fold]:
    for family, effects in bias.distinct().items():
        if not effects:
            continue
        shown = (effects if family == "position" else sorted(effects, key=_order))[:_MOST_ROWS]
        rows = [_row(bias, family, effect) for effect in shown]
        note, more = sentences(*_cautions(shown)), len(effects) - len(shown)
        what, raw, corrected = (IN_SCORES if bias.unit == "points" else IN_BATTLES)[family]
        meaning = f"{what} Raw is {raw}. Corrected {corrected}. {_UNITS[bias.unit]}"
        yield Fold(
            f"{TITLES[family].capitalize()}{suffix}: {_outcome(bias, family)}",
            [Paragraph(meaning), Table(_columns(bias), rows, note, more, axis="signed")],
        )
    yield Fold(f"{_PAIRS.capitalize()}{suffix}: {len(bias.affinity)} found", [_affinities(bias)])


def _columns(bias: Bias) -> list[str]:
    drawn = Detail(f"Raw and corrected, in {bias.unit}")
    return ["Of", "Raw", f"Corrected ({bias.unit})", "Result", drawn, Detail("Questions")]


def _row(bias: Bias, family: str, effect: Effect) -> list[Cell]:
    return [
        _subject(bias, family, effect),
        number(effect.raw, _spec(bias)),
        Bounded(Estimate(effect.value, effect.low, effect.high), _spec(bias)),
        _result(effect),
        Span(effect.value, effect.low, effect.high, effect.raw, effect.significant),
        f"{effect.questions:,}",
    ]


def _result(effect: Effect) -> Cell:
    if effect.significant:
        return Badge("found", "bad")
    if effect.untested:
        return Badge("untested")
    return "not found †" if _despite_interval(effect) else "not found"


def _subject(bias: Bias, family: str, effect: Effect) -> Cell:
    """Link to the ballots that this effect was measured on, and no others."""
    name = effect.subject
    slot = str(effect.position) if isinstance(effect, PositionEffect) else "1"
    filters = {
        "self": {"bias": "self", "model": name, "judge": name},
        "lab": {"bias": "lab", "judge": name},
        "name": {"bias": "name", "model": name, "mode": "named"},
        "home": {"bias": "peer", "model": name, "asker": name},
        "position": {"bias": "position", "slot": slot},
        "position_by_judge": {"bias": "position", "slot": slot, "judge": name},
    }
    kind = "scores" if bias.unit == "points" else "battles"
    return Link(name, behind(**filters[family], kind=kind)) if family in filters else name


def _affinities(bias: Bias) -> Table:
    rows: list[list[Cell]] = [
        [
            Link(pair.model_a, behind(judge=pair.model_a, model=pair.model_b, **_OF_PAIRS)),
            Link(pair.model_b, behind(judge=pair.model_b, model=pair.model_a, **_OF_PAIRS)),
            Bounded(pair.a_gives_b, _spec(bias)),
            Bounded(pair.b_gives_a, _spec(bias)),
            "yes" if pair.same_lab else "no",
        ]
        for pair in bias.affinity[:_MOST_ROWS]
    ]
    columns = ["A", "B", "A gives B", "B gives A", "Same lab"]
    return Table(columns, rows, "Scores cannot show intent.", len(bias.affinity) - len(rows))
