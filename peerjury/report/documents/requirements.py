"""A gate's requirements, with the answers that broke them."""

from collections.abc import Sequence

from peerjury.projections.comparing.requirements import Example, Requirement
from peerjury.projections.ranking.findings import counted, listed
from peerjury.report.model import Bullets, Paragraph, Part, Table
from peerjury.report.wording import dollars, excerpt, interval, sentences

_SHOWN = 3
_NAME = 60


def requirements_headline(model: str, found: Sequence[Requirement]) -> str:
    ungraded = (
        f" ({each.unknown:,} of {counted(each.answers, 'answer')} not graded)"
        for each in found
        if each.kind == "accuracy" and each.unknown
    )
    return _outcome(model, found) + "".join(ungraded)


def _outcome(model: str, found: Sequence[Requirement]) -> str:
    if failed := _with_verdict(found, "fail"):
        return f"Fail: {model} breaks {listed(failed, 4)}"
    if unproven := _with_verdict(found, "inconclusive"):
        return f"Inconclusive: {model} may or may not meet {listed(unproven, 4)}"
    return f"Pass: {model} meets {counted(len(found), 'requirement')}"


def requirements_parts(found: Sequence[Requirement]) -> list[Part]:
    rows = [[excerpt(each.name, _NAME), each.rule, _value(each), each.verdict] for each in found]
    table = Table(["Requirement", "Needs", "Has", "Verdict"], rows)
    unmet = [each for each in found if each.verdict != "pass"]
    return [table, *(part for each in unmet for part in requirement_parts(each))] if found else []


def requirement_parts(found: Requirement, shown: int = _SHOWN) -> list[Part]:
    return [Paragraph(summary(found)), Bullets([_example(e) for e in found.examples[:shown]])]


def summary(found: Requirement) -> str:
    answers = counted(found.answers, "answer")
    return sentences(
        f"{excerpt(found.name, _NAME)} needs {found.rule}, and has {_value(found)}.",
        f"Falling short: {found.broken:,} of {answers}." if found.broken else "",
        f"Unknown: {found.unknown:,} of {answers}." if found.unknown else "",
        found.reason or "",
    )


def _with_verdict(found: Sequence[Requirement], verdict: str) -> list[str]:
    return [excerpt(each.name, _NAME) for each in found if each.verdict == verdict]


def _value(found: Requirement) -> str:
    if (value := found.value.value) is None:
        return "no value"
    if found.kind == "usd_per_answer":
        return dollars(value)
    if found.kind == "latency_p95_s":
        return f"{value:.3g} s"
    return interval(found.value, ".1%" if found.kind in ("check", "accuracy") else ".2f")


def _example(row: Example) -> str:
    asked = excerpt(row.question, _NAME) + (f", trial {row.trial}" if row.trial else "")
    if row.text and row.text != row.question:
        asked += f" “{excerpt(row.text, _NAME)}”"
    answer = f"The answer: “{excerpt(row.answer, 200)}”" if row.answer is not None else ""
    return sentences(f"{asked}:", excerpt(row.reason, 300) if row.reason else "", answer)
