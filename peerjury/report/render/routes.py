"""The routes, what a shadow trial says of them, and what a watch has seen, as blocks."""

from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

from peerjury.projections.statistics.estimate import Estimate
from peerjury.report.render.blocks import (
    MISSING,
    Block,
    Bullets,
    Heading,
    Paragraph,
    Table,
    dollars,
    interval,
    number,
)

if TYPE_CHECKING:
    from peerjury.app.watch.rounds import Look
    from peerjury.projections.jury.shadow import Shadow
    from peerjury.projections.routing.routes import Routes, TaskEvidence
    from peerjury.projections.routing.tiers import Route

_FIGURES = {
    "adjusted_score": "the adjusted score",
    "peer_score": "the peer score",
    "elo": "Elo",
    "win_rate": "the win rate",
}


def route_blocks(routes: "Routes") -> list[Block]:
    tasks = {task.task: task for task in routes.tasks}
    figures = dict.fromkeys(_FIGURES[task.figure] for task in routes.tasks if task.figure)
    blocks: list[Block] = [
        Heading("Routes"),
        *(Paragraph(warning, warning=True) for warning in routes.warnings),
        Table(
            ["Task", "Tier", "Primary", "Quality", "Cost", "Latency", "Fallback", "Evidence"],
            [_row(route, tasks[route.task]) for route in routes.routes],
            f"Quality is {' or '.join(figures) or 'as reported elsewhere'}, with its 95% interval "
            "where it has one. Cost and latency are the means for one answer.",
        ),
    ]
    noted: dict[str, list[str]] = {}
    for route in routes.routes:
        for note in route.notes:
            noted.setdefault(note, []).append(route.name)
    if noted:
        blocks.append(Bullets([f"{', '.join(names)}: {note}" for note, names in noted.items()]))
    if len(routes.tasks) == 1 and routes.tasks[0].source == "runs":
        blocks += [Heading("Candidates"), _candidates(routes.tasks[0])]
    if outside := [row for task in routes.tasks for row in task.benchmarks]:
        rows = [[row.task, row.benchmark, row.model, f"{row.score:g}"] for row in outside]
        note = "Reported elsewhere, not measured here. They decide only tasks that no run covers."
        blocks += [
            Heading("Outside benchmarks"),
            Table(["Task", "Benchmark", "Model", "Score"], rows, note),
        ]
    return blocks


def _row(route: "Route", task: "TaskEvidence") -> list[str]:
    if (primary := route.primary) is None:
        return [route.task, route.tier, *[MISSING] * 6]
    asked = f"{primary.questions} question{'s' * (primary.questions != 1)}"
    basis = {"runs": asked, "benchmarks": "outside", "none": "none"}
    marks = [mark for mark, on in (("thin", route.thin), ("pinned", route.pinned)) if on]
    return [
        route.task,
        route.tier,
        primary.model,
        interval(primary.quality, ".0f" if task.figure == "elo" else ".2f"),
        _cost(primary.cost_usd),
        _wait(primary.latency_s),
        route.fallback.model if route.fallback else MISSING,
        ", ".join([basis[task.source], *marks]),
    ]


def _candidates(task: "TaskEvidence") -> Table:
    return Table(
        ["Model", "Provider", "Quality", "Behind the best", "As good", "Cost", "Latency"],
        [
            [
                each.model,
                each.provider or "unknown",
                interval(each.quality),
                interval(each.behind_best),
                "yes" if each.not_worse else "",
                _cost(each.cost_usd),
                _wait(each.latency_s),
            ]
            for each in task.candidates
        ],
    )


def _cost(usd: float | None) -> str:
    """Keep three digits, since one answer often costs a small part of a cent."""
    if usd is None:
        return "unknown"
    places = max(2, 2 - int(f"{usd:e}".partition("e")[2]))
    return f"${usd:.{places}f}"


def _wait(seconds: float | None) -> str:
    return "unknown" if seconds is None else f"{number(seconds)} s"


def shadow_blocks(shadow: "Shadow") -> Iterator[Block]:
    yield Heading("Shadow trial")
    yield Paragraph(shadow.finding)
    if not shadow.switches:
        return
    yield Table(
        ["Task", "Routed to", "Judged", "Failed", "Score", "USD per 1,000", "Latency, s"],
        [
            [
                each.task or "all",
                each.model or "all",
                f"{each.judged} of {each.requests}",
                str(each.failed),
                interval(each.gain, "+.1f"),
                interval(_per_thousand(each.extra_usd), "+.2f"),
                interval(each.extra_latency_s, "+.2f"),
            ]
            for each in (shadow.overall, *shadow.switches)
        ],
        f"The routed model less {shadow.incumbent}, on the same requests, with 95% intervals. "
        "Requests whose route is the incumbent anyway are not sampled.",
    )


def _per_thousand(usd: Estimate) -> Estimate:
    return Estimate(*(None if part is None else 1000 * part for part in vars(usd).values()))


def look_blocks(look: "Look") -> list[Block]:
    done = f"Round {look.rounds} is in {look.run}." if look.ran else "No round was due."
    said = [f"A round is due but unfinished ({look.stopped})." if look.stopped else done]
    if look.spent_usd is not None:
        cap = f" of {dollars(look.budget_usd)}" if look.budget_usd else ""
        said.append(f"Spent so far: {dollars(look.spent_usd)}{cap}.")
    if look.due_in_s:
        said.append(f"The next is due in {timedelta(seconds=round(look.due_in_s))}.")
    return [Paragraph(" ".join(said)), *(Paragraph(a.text, warning=True) for a in look.alerts)]
