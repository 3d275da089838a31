"""Where each model is strong."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from peerjury.projections.ranking.categories import Category
from peerjury.projections.ranking.findings import FIGURE_NAMES, counted
from peerjury.projections.report import Report
from peerjury.projections.statistics.estimate import Estimate
from peerjury.report.cells import Bounded, Cell, behind
from peerjury.report.charts import MOST_HEAT_ROWS, Heat, Patch
from peerjury.report.model import Fold, OnPage, Section, Table
from peerjury.report.topics import Sources, topic
from peerjury.report.topics.standings import drawn_groups
from peerjury.report.wording import SPECS, left_out, number, sentences

_MOST_CATEGORIES = 30


@topic
def categories(sources: Sources) -> Iterator[Section]:
    if len(every := sources.report.categories) > 1:
        summary = "Each category's leader, and whether the lead is real"
        parts = OnPage(_heats(sources.report)), Fold(summary, [_leaders(every)], printed=True)
        lead = "Where each model is strong. Each category is fitted by itself."
        yield Section("categories", "Categories", lead, parts)


def _leaders(categories: Sequence[Category]) -> Table:
    rows: list[list[Cell]] = []
    for category in categories:
        spec = SPECS[category.ranked_by]
        score = {row.model: row.score.value for row in category.standings}
        rows += [
            [
                category.category,
                leader.model,
                number(score[leader.model], spec),
                Bounded(leader.lead, f"+{spec}"),
                "yes" if leader.real else "no",
            ]
            for leader in category.leaders
        ]
    note = "The lead is over the runner-up. Real allows for the number of categories."
    return Table(["Category", "Leader", "Score", "Lead [95%]", "Real"], rows, note)


def _heats(report: Report) -> Iterator[Heat]:
    for suffix, models in drawn_groups(report):
        members = set(models)
        covered = [c for c in report.categories if any(row.model in members for row in c.standings)]
        if len(covered) > 1 and len(models) > 1:
            yield _category_heat(covered, models, suffix)


def _category_heat(categories: Sequence[Category], models: Sequence[str], suffix: str) -> Heat:
    shown = sorted(categories, key=lambda each: -each.questions)[:_MOST_CATEGORIES]
    shown.sort(key=lambda each: each.category)
    gaps = {each.category: _gaps(each) for each in shown}
    distances: dict[str, list[float]] = defaultdict(list)
    for each in shown:
        distances[each.ranked_by] += map(abs, gaps[each.category].values())
    # The tones stop short of the extremes, or one outlier would wash out the rest.
    reach = {name: float(np.quantile(found or [0], 0.95)) or 1 for name, found in distances.items()}
    patches = {}
    for each in shown:
        name, spec = each.category, SPECS[each.ranked_by]
        real = {leader.model for leader in each.leaders if leader.real}
        for row in each.standings:
            if row.score.value is not None:
                patches[row.model, name] = Patch(
                    ("★ " if row.model in real else "") + format(row.score.value, spec),
                    min(max(gaps[name][row.model] / reach[each.ranked_by], -1), 1),
                    f"{row.model} in {name}",
                    f"{_ends(row.score, spec)}\n"
                    f"Place {row.rank}, on {counted(row.questions, 'question')}",
                    behind(model=row.model, category=name),
                )
    note = "No category's leader is separated from its runner-up."
    if any(leader.real and leader.model in models for each in shown for leader in each.leaders):
        note = "★ marks a lead that is real, allowing for the number of categories."
    if any(len({row.group for row in c.standings if row.model in models}) > 1 for c in shown):
        note += " Some of these models never met within a category, and cannot be compared there."
    omitted = left_out(len(categories) - len(shown), "categories")
    note = sentences(note, omitted, left_out(len(models) - MOST_HEAT_ROWS, "models"))
    figures = " or ".join(dict.fromkeys(FIGURE_NAMES[each.ranked_by] for each in shown))
    return Heat(
        f"{figures.capitalize()} by category{suffix}",
        models[:MOST_HEAT_ROWS],
        list(gaps),
        [[patches.get((model, name)) for name in gaps] for model in models[:MOST_HEAT_ROWS]],
        ("Below the category's mean", "Above it"),
        note,
    )


def _ends(score: Estimate, spec: str) -> str:
    if score.low is None or score.high is None:
        return "No interval"
    return f"{score.low:{spec}} to {score.high:{spec}}"


def _gaps(category: Category) -> dict[str, float]:
    """Return how far each model lies from the mean of those it can be compared with."""
    groups: dict[int, dict[str, float]] = defaultdict(dict)
    for row in category.standings:
        if row.score.value is not None:
            groups[row.group][row.model] = row.score.value
    means = {group: fmean(values.values()) for group, values in groups.items()}
    return {m: value - means[g] for g, values in groups.items() for m, value in values.items()}
