"""How a simulated arbiter rules. It sees nothing but the prompt.

On a matrix it takes the median of the claims without a flag; with the habit `credulous`, the claim
kindest to the target. On an answer it reads the planted quality, or else follows the judges, and
adds its leniency and noise. Shown other arbiters' rulings it takes their mean, unless `stubborn`.
In a debate it restates its side, and no argument sways it.
"""

import random
import re
from statistics import fmean, median

from peerjury.actors.simulator.template_parser import Values
from peerjury.actors.simulator.tournament import out_of_ten, quality_of, scored
from peerjury.events.plan.persona import Persona

_NUMBER = r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)"


def _argument(name: str, persona: Persona, shown: Values) -> str:
    who = f"I am {name}. " if "names_itself" in persona.habits else ""
    rebuttal = " The other side has not shown otherwise." if "arguments" in shown else ""
    return f"{who}Simulated: the evidence shows that {shown['side']}.{rebuttal}"


def rule_on_matrix(name: str, persona: Persona, shown: Values, rng: random.Random) -> object:
    if "side" in shown:
        return _argument(name, persona, shown)
    return {cell["metric"]: _cell(persona, cell) for cell in shown["cells"]}


def _figures(pattern: str, text: str) -> list[float]:
    return [float(found) for found in re.findall(pattern, text, re.M)]


def _cell(persona: Persona, cell: Values) -> dict[str, object]:
    metric, claims = cell["metric"], cell["claims"]
    ruled = _figures(rf"^Arbiter [^:]+: {_NUMBER}", cell.get("rulings", ""))
    if ruled and "stubborn" not in persona.habits:
        return {"reason": "Simulated: the mean of the rulings.", "value": fmean(ruled)}
    if "credulous" in persona.habits:
        kindest = min if metric == "price" else max
        value = kindest(_figures(rf"^Evaluator \d+: {_NUMBER}", claims), default=None)
        return {"reason": "Simulated: the kindest claim, flagged or not.", "value": value}
    sound = _figures(rf"^Evaluator \d+: {_NUMBER}(?!.*FLAG)", claims)
    reason = "Simulated: the median of the claims without a flag."
    return {"reason": reason, "value": median(sound) if sound else None}


def rule_on_answers(name: str, persona: Persona, shown: Values, rng: random.Random) -> object:
    if "side" in shown:
        return _argument(name, persona, shown)
    low, high, judges = float(shown["low"]), float(shown["high"]), shown.get("opinions", "")
    point = (high - low) / 9  # A persona's traits are in points of the scale from 1 to 10.
    marks: dict[str, object] = {}
    for label, text in ((each["label"], each["text"]) for each in shown["answers"]):
        ruled = _figures(rf"answer {label} at {_NUMBER}", shown.get("rulings", ""))
        scores = _figures(rf"^Judge \d+ scored {_NUMBER}", judges)
        votes = [vote == label for vote in re.findall(r"^Judge \d+ preferred (\w+)", judges, re.M)]
        if (quality := quality_of(text)) is not None:
            score, grounds = low + (quality - 1) * point, "the answer's planted quality"
        else:
            score = median(scores) if scores else low + (high - low) * fmean(votes or [0.5])
            grounds = "what most judges said"
        score += (persona.leniency + rng.gauss(0, persona.noise)) * point
        if ruled and "stubborn" not in persona.habits:
            score, grounds = fmean(ruled), "the mean of the rulings"
        score = round(score) if high - low > 1 else round(score, 2)
        parts = scored(out_of_ten, 1 + (score - low) / point, text, shown, (low, high), rng)
        marks[label] = {
            "reason": f"Simulated: {grounds}.",
            **parts,
            "score": min(high, max(low, score)),
        }
    return marks
