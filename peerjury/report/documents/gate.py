"""A gate's verdict, short enough for a pull request's comment."""

from typing import Literal

from peerjury.projections.comparing.gate_result import Gate, Side
from peerjury.projections.pairing.regressions import Regression
from peerjury.projections.pairing.verdicts import GateTest
from peerjury.projections.ranking.findings import FIGURE_NAMES, counted, first_of, listed
from peerjury.report.documents.requirements import (
    requirement_parts,
    requirements_headline,
    requirements_parts,
    summary,
)
from peerjury.report.model import Bullets, Heading, Paragraph, Part, Table
from peerjury.report.render.junit import Case
from peerjury.report.wording import (
    MISSING,
    SPECS,
    TITLES,
    dollars,
    excerpt,
    fault_name,
    interval,
    number,
    sentences,
)

_SHOWN = 3
_NAME = 60
_PROBLEMS: dict[str, Literal["failure", "error"]] = {"fail": "failure", "inconclusive": "error"}


def headline(gate: Gate) -> str:
    if gate.comparison == gate.verdict:
        return _comparison_headline(gate)
    return requirements_headline(_names(gate)[-1], gate.requirements)


def _comparison_headline(gate: Gate) -> str:
    was, now = _names(gate)
    failed = [_label(test) for test in gate.tests if test.verdict == "fail"]
    where = "" if gate.tests[0].verdict == "fail" else f" on {listed(failed, 3)}" if failed else ""
    return {
        "pass": f"Pass: {now} is no more than {_margin(gate)} worse than {was}",
        "fail": f"Fail: {now} is worse than {was}{where}",
        "inconclusive": f"Inconclusive: {now} may or may not be worse than {was}",
    }[gate.comparison or gate.verdict]


def gate_parts(gate: Gate) -> list[Part]:
    parts: list[Part] = [Heading(headline(gate)), *requirements_parts(gate.requirements)]
    if gate.baseline:
        if gate.comparison != gate.verdict:
            parts.append(Paragraph(f"{_comparison_headline(gate)}."))
        return [*parts, *_comparison(gate)]
    return [*parts, Paragraph(sentences(*gate.warnings), warning=True)] if gate.warnings else parts


def gate_cases(gate: Gate) -> list[Case]:
    """Return a JUnit case for the comparison, if there is one, and for each requirement."""
    cases = []
    if gate.baseline and gate.comparison:
        name = f"{gate.candidate.model} is no worse than {gate.baseline.model}"
        said = _comparison_headline(gate)
        cases.append(
            Case(name, _PROBLEMS.get(gate.comparison), said, [Heading(said), *_comparison(gate)])
        )
    for each in gate.requirements:
        parts = requirement_parts(each, shown=len(each.examples))
        cases.append(
            Case(f"{each.name}: {each.rule}", _PROBLEMS.get(each.verdict), summary(each), parts)
        )
    return cases


def _sides(gate: Gate) -> list[Side]:
    return [gate.baseline, gate.candidate] if gate.baseline else [gate.candidate]


def _comparison(gate: Gate) -> list[Part]:
    spec, scored = f"+{SPECS[gate.compared_by]}", gate.compared_by.endswith("score")
    each = ".2f" if scored else ".0%"
    difference = (
        f"The difference in {FIGURE_NAMES[gate.compared_by]} is {interval(gate.difference, spec)} "
        f"({gate.confidence * 100:g}% interval), paired on {counted(gate.questions, 'question')}. "
        f"The margin is {_margin(gate)}."
    )
    rows = [
        [name, number(side.mean, each), str(side.own_failures), *_burdens(side)]
        for name, side in zip(_names(gate), _sides(gate), strict=True)
    ]
    title = {"elo": "Votes", "win_rate": "Votes"}.get(gate.compared_by, TITLES[gate.compared_by])
    columns = ["Model", "Score" if scored else title, "Own failures", "Per answer", "Latency"]
    parts: list[Part] = []
    if gate.questions:
        parts.append(Paragraph(sentences(difference, _forecast(gate))))
    if fell := _falls(gate):
        parts.append(Paragraph(fell))
    if risen := _faults(gate):
        parts.append(Paragraph(risen))
    if gate.warnings:
        parts.append(Paragraph(sentences(*gate.warnings), warning=True))
    if gate.questions:
        parts.append(Table(columns, rows).filled())
    if worse := gate.regressions:
        parts.append(Paragraph(f"Lower on {counted(len(worse), 'question')}. The worst:"))
        parts.append(Bullets([_regression(row, each) for row in worse[:_SHOWN]]))
    return parts


def _label(test: GateTest) -> str:
    named = test.kind in ("check", "criterion", "category")
    return f"{test.kind} {excerpt(test.name, _NAME)}" if named else test.kind.replace("_", " ")


def _falls(gate: Gate) -> str:
    """Name the parts that fail the gate, and then those that fell by less."""
    fell = {(fall.kind, fall.name) for fall in gate.falls}
    beyond, others = [], []
    for test in sorted(gate.tests[1:], key=lambda test: test.difference.value or 0):
        specs = {"category": SPECS[gate.compared_by], "criterion": ".2f"}
        said = f"{_label(test)}, {interval(test.difference, '+' + specs.get(test.kind, '.1%'))}"
        if test.verdict == "fail":
            beyond.append(said)
        elif (test.kind, test.name) in fell:
            others.append(said)
    return sentences(
        f"Surely worse by more than the margin: {listed(beyond, 6)}." if beyond else "",
        f"Surely worse, though perhaps within the margin: {listed(others, 6)}." if others else "",
    )


def _faults(gate: Gate) -> str:
    """Name the faults that rose, keeping apart the rises that chance could explain."""
    openings = {
        (True, True): "New faults",
        (False, True): "Faults that are surely more frequent",
        (True, False): "New faults, perhaps by chance",
        (False, False): "More frequent, perhaps by chance",
    }
    said = []
    for (new, sure), opening in openings.items():
        named = [
            f"{fault_name(each.kind, each.source)} ({_share(each.candidate)} of answers"
            + (")" if new else f", up from {_share(each.baseline)})")
            for each in gate.faults
            if (each.new, each.sure) == (new, sure)
        ]
        if named:
            said.append(f"{opening}: {first_of(named, _SHOWN)}.")
    return sentences(*said)


def _share(share: float | None) -> str:
    return number(share, ".0%" if (share or 0) >= 0.1 else ".1%")


def _names(gate: Gate) -> list[str]:
    same = gate.baseline and gate.baseline.model == gate.candidate.model
    return [
        excerpt(side.model, _NAME) + (f" in {side.run}" if same else "") for side in _sides(gate)
    ]


def _margin(gate: Gate) -> str:
    if "%" in SPECS[gate.compared_by]:
        return f"{gate.margin:.1%}"
    return f"{gate.margin:g}" + (" Elo" if gate.compared_by == "elo" else "")


def _forecast(gate: Gate) -> str:
    if gate.more_questions:
        return f"About {counted(gate.more_questions, 'more question')} like these would settle it."
    if gate.comparison == "inconclusive" and (gate.difference.low or 0) >= -gate.margin:
        return "The interval is within it, but the warning below rules out a pass."
    if gate.comparison == "inconclusive" and not gate.margin:
        return "With no margin, only a candidate that is surely better passes."
    if gate.comparison == "pass" and (gate.difference.high or 0) < 0:
        return "It is surely worse, but within the margin."
    return ""


def _burdens(side: Side) -> list[str]:
    return [
        MISSING if side.usd_per_answer is None else dollars(side.usd_per_answer),
        MISSING if side.latency_s is None else f"{side.latency_s:.2f} s",
    ]


def _regression(row: Regression, spec: str) -> str:
    asked = excerpt(row.question or "Unnamed", _NAME)
    if row.text and row.text != row.question:
        asked += f" “{excerpt(row.text, _NAME)}”"
    who = f"It failed ({row.failure})" if row.failure else excerpt(row.judge or "A judge", _NAME)
    if row.shown_as:
        who += f", who saw it as {row.shown_as}"
    why = f"{who}: {excerpt(row.reason, 200)}" if row.reason else who if row.failure else ""
    return sentences(
        f"{asked}: {number(row.baseline, spec)} to {number(row.candidate, spec)}.", why
    )
