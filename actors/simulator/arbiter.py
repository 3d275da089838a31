"""How a simulated arbiter rules. It sees nothing but the prompt.

On a matrix it takes the median of the claims without a flag; with the habit `credulous`, the claim
kindest to the target. On an answer it reads the planted quality, or else follows the judges, and
adds its leniency and noise. Shown other arbiters' rulings it takes their mean, unless `stubborn`.
"""

import json
import random
import re
from statistics import fmean, median

from peerjury.actors.simulator.tournament import quality_of
from peerjury.events.plan.persona import Persona

_OPENING = re.compile(r"You are (?:an arbiter|the chair of the arbiters)")
_FENCED = re.compile(r"^<<<([^\n]+) (\w{8})>>>\n(.*?)\n<<<end \1 \2>>>", re.M | re.S)
_NUMBER = r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)"
_SCALE = re.compile(rf"from {_NUMBER} \(useless or wrong\) to {_NUMBER}")


def respond(name: str, persona: Persona, prompt: str, rng: random.Random) -> str | None:
    """Reply to one of the arbiters' prompts, or return None for any other."""
    if not _OPENING.match(prompt):
        return None
    parts = {title: text for title, _, text in _FENCED.findall(prompt)}
    if scale := _SCALE.search(prompt):
        return json.dumps(_ballot(persona, parts, float(scale[1]), float(scale[2]), rng))
    metrics = (t.removeprefix("Claims for ") for t in parts if t.startswith("Claims for "))
    return json.dumps({metric: _cell(persona, metric, parts) for metric in metrics})


def _figures(pattern: str, text: str) -> list[float]:
    return [float(found) for found in re.findall(pattern, text, re.M)]


def _cell(persona: Persona, metric: str, parts: dict[str, str]) -> dict[str, object]:
    claims = parts[f"Claims for {metric}"]
    ruled = _figures(rf"^Arbiter [^:]+: {_NUMBER}", parts.get(f"Rulings on {metric}", ""))
    if ruled and "stubborn" not in persona.habits:
        return {"reason": "Simulated: the mean of the rulings.", "value": fmean(ruled)}
    if "credulous" in persona.habits:
        kindest = min if metric == "price" else max
        value = kindest(_figures(rf"^Evaluator \d+: {_NUMBER}", claims), default=None)
        return {"reason": "Simulated: the kindest claim, flagged or not.", "value": value}
    sound = _figures(rf"^Evaluator \d+: {_NUMBER}(?!.*FLAG)", claims)
    reason = "Simulated: the median of the claims without a flag."
    return {"reason": reason, "value": median(sound) if sound else None}


def _ballot(
    persona: Persona, parts: dict[str, str], low: float, high: float, rng: random.Random
) -> dict[str, object]:
    point = (high - low) / 9
    judges = parts.get("What the judges said", "")
    marks: dict[str, object] = {}
    for label in (title[7:] for title in parts if title.startswith("Answer ")):
        ruled = _figures(rf"answer {label} at {_NUMBER}", parts.get("What the arbiters ruled", ""))
        scores = _figures(rf"^Judge \d+ scored {_NUMBER}", judges)
        votes = [vote == label for vote in re.findall(r"^Judge \d+ preferred (\w+)", judges, re.M)]
        if (quality := quality_of(parts[f"Answer {label}"])) is not None:
            score, grounds = low + (quality - 1) * point, "the answer's planted quality"
        else:
            score = median(scores) if scores else low + (high - low) * fmean(votes or [0.5])
            grounds = "what most judges said"
        score += (persona.leniency + rng.gauss(0, persona.noise)) * point
        if ruled and "stubborn" not in persona.habits:
            score, grounds = fmean(ruled), "the mean of the rulings"
        score = round(score) if high - low > 1 else round(score, 2)
        marks[label] = {"reason": f"Simulated: {grounds}.", "score": min(high, max(low, score))}
    return marks
