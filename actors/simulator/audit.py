"""How a simulated evaluator reports. Every figure is made up, from the target's id alone.

An id with `flash`, `mini` or `lite` in it is cheap and fast, and one with `pro`, `max` or `ultra`
is strong and dear. A habit plants a fault: `outlier` on every target, `outlier:ID` on that one.
"""

import json
import random
import re
from datetime import date, timedelta
from statistics import fmean

from peerjury.events.plan.persona import Persona

_TARGET = re.compile(r"^Target id: (.+)$", re.M)
_TODAY = re.compile(r"^Today's date is (\d{4}-\d\d-\d\d)", re.M)
_METRICS = re.compile(r"^Metrics:\n((?:- .*\n)+)", re.M)
_FACTOR = re.compile(r"^- (.+) \(weight ([\d.e-]+)\) from (.+): points = (.+)$", re.M)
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


def respond(name: str, persona: Persona, prompt: str, rng: random.Random) -> str | None:
    """Reply to one of an audit's prompts, or return None for any other."""
    if not (found := _TARGET.search(prompt)):
        return None
    target = found[1]
    planted = (habit.partition(":") for habit in persona.habits)
    habits = {habit for habit, _, where in planted if where in ("", target)}
    if prompt.startswith("You are auditing one language model"):
        if target.rpartition("/")[2] != name.rpartition("/")[2]:
            habits.discard("self_favour")
        return json.dumps(_report(target, habits, prompt, rng))
    if prompt.startswith("You are scoring one language model"):
        return json.dumps(_scoring(habits, prompt))
    return None


def _report(target: str, habits: set[str], prompt: str, rng: random.Random) -> dict[str, object]:
    listed, today = _METRICS.search(prompt), _TODAY.search(prompt)
    lines = listed[1].splitlines() if listed else []
    metrics = [metric for line in lines for metric in line[2:].partition(": ")[0].split(", ")]
    day = date.fromisoformat(today[1]) if today else None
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
    return f"${value:.2f}/M" if metric == "price" else f"{value:.1f}{'%' * (metric in _USUAL)}"


def _scoring(habits: set[str], prompt: str) -> dict[str, object]:
    """Do the sums by the formulas in the prompt, apart from the code that checks them."""
    figures = {m: float(n) * (1000 if k else 1) for m, n, k in _FIGURE.findall(prompt)}
    weights, factors = {}, {}
    for name, weight, metrics, formula in _FACTOR.findall(prompt):
        weights[name] = float(weight)
        if points := [_points(formula, figures[m]) for m in metrics.split(", ") if m in figures]:
            factors[name] = round(fmean(points), 1)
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
