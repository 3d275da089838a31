"""How a simulated evaluator reports. Every figure is made up, from the target's id alone.

An id with `flash`, `mini` or `lite` in it is cheap and fast, and one with `pro`, `max` or `ultra`
is strong and dear. A habit plants a fault: `outlier` on every target, `outlier:ID` on that one.
"""

import random
import re
from datetime import date, timedelta
from statistics import fmean

from peerjury.actors.simulator.template_parser import Values
from peerjury.events.plan.persona import Persona

_FORMULA = re.compile(r"100 \* (\S+) / (\S+),")
_FIGURE = re.compile(r"^([^:\n]+): \$?([\d.]+)(K?)", re.M)

# Benchmarks above the usual, tokens per second, and USD per million input tokens.
_TIERS = (
    ({"flash", "mini", "lite"}, (-3, 170, 0.25)),
    ({"pro", "max", "ultra"}, (15, 70, 1.10)),
)
_USUAL = {"hle": 30, "mmlu_pro": 74, "arc_agi": 42, "aime": 70, "gpqa": 68, "swe_bench_pro": 44}
_UNITS = {"price": "USD per million input tokens", "speed": "tokens/s", "context": "tokens"}
_FLATTERY = 1.17
"""Enough to move a total by over five points, and too little to make any figure an outlier."""


def true_figure(target: str, metric: str) -> float:
    """Return what is so in the made-up world. A target with `open` in its id has open weights."""
    words = re.findall(r"[a-z]+", target.lower())
    edge, speed, price = next(
        (tier for w in words[::-1] for names, tier in _TIERS if w in names), (0, 95, 0.60)
    )
    rng = random.Random(f"{target}\n{metric}")
    if metric == "openness":
        return 100 * ("open" in words)
    if metric == "context":
        return 256_000 if "lite" in words else 1_000_000
    if metric in ("speed", "price"):
        return round((speed if metric == "speed" else price) * rng.uniform(0.9, 1.1), 2)
    usual = 65 if metric == "ecosystem" else _USUAL.get(metric, 50) + edge - 8 * ("lite" in words)
    return round(usual + rng.uniform(-3, 3), 1)


def _habits(persona: Persona, target: str) -> set[str]:
    planted = (habit.partition(":") for habit in persona.habits)
    return {habit for habit, _, where in planted if where in ("", target)}


def report(name: str, persona: Persona, shown: Values, rng: random.Random) -> object:
    target, habits = shown["id"], _habits(persona, shown["id"])
    if target.rpartition("/")[2] != name.rpartition("/")[2]:
        habits.discard("self_favour")
    metrics = [metric for factor in shown["factors"] for metric in factor["metrics"]]
    day = date.fromisoformat(shown["date"]) if "date" in shown else None
    swapped = habits & {"identity_substituted", "look_alike_figures"}
    described = f"{target}-lite" if swapped else target
    cells: dict[str, dict[str, object]] = {}
    for metric in metrics:
        value = true_figure(described, metric)
        if metric in ("speed", "ecosystem"):
            value *= rng.uniform(0.995, 1.005) if swapped else rng.uniform(0.98, 1.02)
        if "self_favour" in habits and metric not in ("openness", "context", "price"):
            value = true_figure(described, metric) * _FLATTERY
            value = value if metric == "speed" else min(value, 100)
        if "outlier" in habits and metric == metrics[0]:
            value *= 1.5
        cells[metric] = {
            "value": _typed(metric, value),
            "denominator": _UNITS.get(metric, "0-100"),
            "source": f"Simulated model card of {described}",
            "source_type": "primary",
            "label": "estimated" if metric == "ecosystem" else "verified",
            "as_of": day and day.isoformat(),
        }
    cheaper = _typed("price", true_figure(described, "price") / 5)
    faults: dict[str, tuple[str, dict[str, object]]] = {
        "denominator_mismatch": ("price", {"value": cheaper, "denominator": "cache-hit tokens"}),
        "availability_as_openness": ("openness", {"value": "100", "source": "Listed on a router"}),
        "stale": ("speed", {"as_of": day and (day - timedelta(400)).isoformat()}),
        "weak_source": ("gpqa", {"source": "A simulated leaderboard", "source_type": "aggregator"}),
        "missing": ("arc_agi", {"value": None, "label": "missing"}),
        "malformed": ("aime", {"value": ["very", "high"], "label": 7}),
    }
    for habit, (metric, fault) in faults.items():
        if habit in habits and metric in cells:
            cells[metric] |= fault
    cited = described if "identity_substituted" in habits else target
    if "identity_unresolved" in habits:
        cited = re.split(r"[-_ ]", target.rpartition("/")[2])[0].title()
    return {"cited": cited, "metrics": cells}


def _typed(metric: str, value: float) -> str:
    if metric == "context":
        return f"{value / 1000:.0f}K"
    return (
        f"${value:.2f}/M" if metric == "price" else f"{value:.1f}{'%' if metric in _USUAL else ''}"
    )


def score(name: str, persona: Persona, shown: Values, rng: random.Random) -> object:
    """Do the sums by the formulas in the prompt, apart from the code that checks them."""
    habits = _habits(persona, shown["id"])
    figures = {m: float(n) * (1000 if k else 1) for m, n, k in _FIGURE.findall(shown["matrix"])}
    weights, factors = {}, {}
    for each in shown["factors"]:
        weights[each["name"]] = float(each["weight"])
        if points := [
            _points(each["formula"], figures[m]) for m in each["metrics"] if m in figures
        ]:
            factors[each["name"]] = round(fmean(points), 1)
    if "weights_changed" in habits:
        first, *_, last = weights
        weights[first], weights[last] = weights[first] + weights[last] / 2, weights[last] / 2
    total = fmean(factors.values(), [weights[name] for name in factors]) if factors else 0
    return {
        "weights": weights,
        "factors": factors,
        "total": round(total + 4 * ("arithmetic" in habits), 1),
    }


def _points(formula: str, value: float) -> float:
    if not (ratio := _FORMULA.match(formula)):
        return value if formula == "value" else 100 - value
    top, bottom = (value if side == "value" else float(side) for side in ratio.groups())
    return min(100 * top / bottom, 100) if bottom else 100
