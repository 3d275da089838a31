"""The routes."""

from peerjury.projections.ranking.findings import counted
from peerjury.projections.routing.routes import Routes, TaskEvidence
from peerjury.projections.routing.tiers import Route
from peerjury.report.model import Bullets, Heading, Paragraph, Part, Table
from peerjury.report.wording import MISSING, interval, number

_FIGURES = {
    "adjusted_score": "the adjusted score",
    "peer_score": "the peer score",
    "elo": "Elo",
    "win_rate": "the win rate",
    "accuracy": "accuracy",
    "pass_rate": "the pass rate",
}


def route_parts(routes: Routes) -> list[Part]:
    tasks = {task.task: task for task in routes.tasks}
    figures = dict.fromkeys(_FIGURES[task.figure] for task in routes.tasks if task.figure)
    parts: list[Part] = [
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
    parts.append(Bullets([f"{', '.join(names)}: {note}" for note, names in noted.items()]))
    if len(routes.tasks) == 1 and routes.tasks[0].source == "runs":
        parts += [Heading("Candidates"), _candidates(routes.tasks[0])]
    if outside := [row for task in routes.tasks for row in task.benchmarks]:
        rows = [[row.task, row.benchmark, row.model, f"{row.score:g}"] for row in outside]
        note = "Reported elsewhere, not measured here. They decide only tasks that no run covers."
        parts += [
            Heading("Outside benchmarks"),
            Table(["Task", "Benchmark", "Model", "Score"], rows, note),
        ]
    return parts


def _row(route: Route, task: TaskEvidence) -> list[str]:
    if (primary := route.primary) is None:
        return [route.task, route.tier, *[MISSING] * 6]
    basis = {
        "runs": counted(primary.questions, "question"),
        "benchmarks": "outside",
        "none": "none",
    }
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


def _candidates(task: TaskEvidence) -> Table:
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
