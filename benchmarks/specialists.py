"""Do the routes find planted specialists, and beat the best single model on fresh questions?

Each repeat runs examples/routing.yaml under another seed. Fresh questions are then answered by the
simulated models, and scored by the quality planted in each answer, which no judge has touched.
"""

import random
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import numpy as np

from peerjury.actors.simulator.questions import invent
from peerjury.actors.simulator.replies import good_reply
from peerjury.actors.simulator.tournament import quality_of
from peerjury.app.routing.policy import RouteSources
from peerjury.app.running import run_plan
from peerjury.events.plan.persona import Persona
from peerjury.plans.loading import load_plan
from peerjury.projections.statistics.uncertainty import clustered_means
from peerjury.report.wording import interval
from tests.support.studies import lifelike

PLAN = Path(__file__).parent.parent / "examples" / "routing.yaml"
SPECIALISTS = {"creative": "poet", "reasoning": "logician"}
TASKS = (*SPECIALISTS, "factual")
FRESH = 100


def _lifelike(persona: Persona, chance: random.Random) -> Persona:
    habits = {
        "stretch": chance.lognormvariate(0, lifelike.LOG_SCALE_SD),
        "leniency": chance.gauss(0, lifelike.LENIENCY_SD),
        "taste": lifelike.TASTE_SD,
        "noise": lifelike.NOISE_SD,
        "gives_up": lifelike.FAILS,
    }
    return persona.model_copy(update=habits)


def _repeat(seed: int) -> tuple[int, bool, float, float, float]:
    plan = load_plan(PLAN).model_copy(update={"seed": seed})
    chance = random.Random(f"habits {seed}")
    models = [
        m.model_copy(update={"simulated": _lifelike(m.simulated, chance)}) for m in plan.models
    ]
    plan = plan.model_copy(update={"models": tuple(models)})
    with tempfile.TemporaryDirectory() as folder:
        run_plan(plan, folder, use_ray=False)
        routes = RouteSources([Path(folder)]).policy().routes.routes
    chosen = {route.name: route.primary.model for route in routes if route.primary}
    rng = random.Random(f"fresh {seed}")
    fresh = {task: [invent(task, rng) for _ in range(FRESH)] for task in TASKS}

    def quality(name: str, persona: Persona | None, task: str) -> float:
        replies = (good_reply(name, persona or Persona(), question) for question in fresh[task])
        return fmean(worth for reply in replies if (worth := quality_of(reply)) is not None)

    worth = {m.name: {t: quality(m.name, m.simulated, t) for t in TASKS} for m in plan.models}
    return (
        sum(chosen[task] == model for task, model in SPECIALISTS.items()),
        chosen["factual:cheap"] == "compact",
        fmean(worth[chosen[task]][task] for task in TASKS),
        fmean(worth[chosen[f"{task}:cheap"]][task] for task in TASKS),
        max(fmean(by_task.values()) for by_task in worth.values()),
    )


def main(repeats: int = 20) -> None:
    found, thrifty, best, cheap, single = np.array([_repeat(seed) for seed in range(repeats)]).T
    print(f"Simulated: {repeats} runs, each tried on {FRESH * len(TASKS)} fresh questions")
    print(f"Planted specialists picked: {found.sum():.0f} of {repeats * len(SPECIALISTS)}")
    print(f"The cheap equal on factual questions picked: {thrifty.sum():.0f} of {repeats}")
    print(f"The best single model, chosen with hindsight: {single.mean():.2f}")
    for tier, routed in (("best", best), ("cheap", cheap)):
        gain = clustered_means(routed - single, np.arange(repeats)).estimate()
        print(
            f"Routes, {tier} tier: {routed.mean():.2f}, a gain of {interval(gain)}, "
            f"ahead in {(routed > single).sum()} of {repeats}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
