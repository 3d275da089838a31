"""The heat maps of models: by category, and against each other."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from peerjury.projections.ranking.categories import Category
from peerjury.projections.ranking.findings import FIGURE_NAMES, counted
from peerjury.projections.report import Report
from peerjury.report.pages.parts import Fold, Heat, Part, Patch, Section, behind, left_out
from peerjury.report.pages.sections.standings import drawn_groups
from peerjury.report.render.blocks import interval
from peerjury.report.render.standings import SPECS, category_blocks

MOST_ROWS = 60
_MOST_CATEGORIES = 30


def category_section(report: Report) -> Section:
    parts: list[Part] = []
    for suffix, models in drawn_groups(report):
        members = set(models)
        held = [c for c in report.categories if any(row.model in members for row in c.standings)]
        if len(held) > 1 and len(models) > 1:
            parts.append(_category_heat(held, models, suffix))
    if parts and (leaders := category_blocks(report.categories)[1:]):
        parts.append(Fold("Each category's leader, and whether the lead is real", leaders))
    lead = "Where each model is strong. Each category is fitted by itself."
    return Section("categories", "Categories", lead, parts)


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
                    "★ " * (row.model in real) + format(row.score.value, spec),
                    min(max(gaps[name][row.model] / reach[each.ranked_by], -1), 1),
                    f"{row.model} in {name}\n{interval(row.score, spec)}\n"
                    f"Place {row.rank}, on {counted(row.questions, 'question')}",
                    behind(model=row.model, category=name),
                )
    note = "No category's leader is separated from its runner-up."
    if any(leader.real and leader.model in models for each in shown for leader in each.leaders):
        note = "★ marks a lead that is real, allowing for the number of categories."
    if any(len({row.group for row in c.standings if row.model in models}) > 1 for c in shown):
        note += " Some of these models never met within a category, and cannot be compared there."
    note += left_out(len(categories) - len(shown), "categories")
    note += left_out(len(models) - MOST_ROWS, "models")
    figures = " or ".join(dict.fromkeys(FIGURE_NAMES[each.ranked_by] for each in shown))
    return Heat(
        f"{figures.capitalize()} by category{suffix}",
        models[:MOST_ROWS],
        list(gaps),
        [[patches.get((model, name)) for name in gaps] for model in models[:MOST_ROWS]],
        ("Below the category's mean", "Above it"),
        note,
    )


def _gaps(category: Category) -> dict[str, float]:
    """Return how far each model lies from the mean of those it can be compared with."""
    groups: dict[int, dict[str, float]] = defaultdict(dict)
    for row in category.standings:
        if row.score.value is not None:
            groups[row.group][row.model] = row.score.value
    means = {group: fmean(values.values()) for group, values in groups.items()}
    return {m: value - means[g] for g, values in groups.items() for m, value in values.items()}


def has_blanks(square: Sequence[Sequence[Patch | None]]) -> bool:
    return any(row.count(None) > 1 for row in square)


def head_to_head_section(report: Report) -> Section:
    met = {(pair.model, pair.opponent): pair for pair in report.head_to_head}

    def patch(model: str, opponent: str) -> Patch | None:
        pair = met.get((model, opponent)) or met.get((opponent, model))
        if pair is None or pair.win_rate is None:
            return None
        rate, wins, losses = pair.win_rate, pair.wins, pair.losses
        if pair.model != model:
            rate, wins, losses = 1 - rate, losses, wins
        tip = f"{model} against {opponent}\n{wins:,} won, {losses:,} lost, {pair.ties:,} tied"
        return Patch(f"{rate:.0%}", 2 * rate - 1, tip, behind(model=model, opponent=opponent))

    parts: list[Part] = []
    for suffix, models in drawn_groups(report):
        shown = models[:MOST_ROWS]
        patches = [[patch(model, opponent) for opponent in shown] for model in shown]
        if any(map(any, patches)):
            note = "A blank pair never met." * has_blanks(patches)
            note += left_out(len(models) - len(shown), "models")
            title = f"Win rate of the row against the column{suffix}"
            parts.append(Heat(title, shown, shown, patches, ("Row loses", "Row wins"), note))
    lead = "How often one model's answer was put above another's, with a tie as half."
    return Section("head-to-head", "Head to head", lead, parts)
