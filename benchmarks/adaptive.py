"""Adaptive runs of 8 simulated models with 200 questions: what they save, how often they err."""

import random
import sys

import numpy as np
from threadpoolctl import threadpool_limits

from peerjury.actors.calls import Reply
from peerjury.actors.protocols.outcomes import failure
from peerjury.actors.protocols.tournament.protocol import Tournament
from peerjury.actors.protocols.work import Work
from peerjury.events.plan.tournament import Goal
from peerjury.events.schema import AnswerGiven, Event, JudgmentCast, Mark
from tests.support.panel import opened, simulated_plan
from tests.support.studies.lifelike import QUALITY_SD, Lineup, Sample
from tests.support.studies.races import ERROR_REPEATS, MODELS, NAMES, QUESTIONS, REPEATS, raced


def share_of_calls(seed: int, spread: float, modes: list[str]) -> tuple[float, bool, bool]:
    """Run the whole protocol, its calls finishing in any order. The first model leads by 1.0."""
    chance, disorder = np.random.default_rng(seed), random.Random(seed)
    others = chance.normal(5, spread, MODELS - 1)
    world = Lineup.of(np.array([others.max() + 1, *others]), chance).draw(QUESTIONS, chance)
    panel = {name: {} for name in NAMES}
    plan = simulated_plan(panel, seed, total_questions=QUESTIONS, modes=modes, goal="winner")
    protocol, queue, calls = opened(plan).protocol, [], 0
    # Work that is owed when the goal is met still counts, as if it were all in flight.
    while queue := queue + list(protocol.pending()):
        calls += 1
        for event in outcome(protocol, queue.pop(disorder.randrange(len(queue))), world, chance):
            protocol.fold(event)
    fixed = sum(forecast.calls for forecast in protocol.forecast())
    said = protocol.settled() or ""
    right = f"winner is {NAMES[0]}," in said
    return calls / fixed, right, "winner is" in said and not right


def outcome(
    protocol: Tournament, work: Work, world: Sample, chance: np.random.Generator
) -> list[Event]:
    """Settle work straight from the world's numbers, since wording prompts would take longest."""
    if work.step == "ask":
        return protocol.read(work, Reply('["A?", "B?", "C?", "D?", "E?"]'))
    about = {"work_id": work.id, "question": work.question}
    question, model = int(work.question[1:]) - 1, NAMES.index(work.model)
    if work.step == "answer":
        if world.failed[question, model]:
            return [failure(work, "refusal", "It gave up.", retry=False)]
        return [AnswerGiven(**about, model=work.model, text="")]
    given = world.given(question, model, np.arange(MODELS), chance).tolist()
    marks = [Mark(model=name, score=given[NAMES.index(name)]) for name in work.subjects]
    return [JudgmentCast(**about, judge=work.model, role="peer", mode=work.mode, marks=marks)]


def main(repeats: int = REPEATS, races_run: int = ERROR_REPEATS) -> None:
    print(
        f"Simulated: the winner leads by 1.0; {repeats} repeats; calls against the fixed design's"
    )
    print("the other seven      modes   mean  median  90th centile  within a third  right, wrong")
    every = ["blind", "named", "fixed"]
    for spread, modes in ((QUALITY_SD, every), (0, every), (QUALITY_SD, ["blind"])):
        shares, right, wrong = np.transpose(
            [share_of_calls(n, spread, modes) for n in range(repeats)]
        )
        print(
            f"{f'spread by {spread}' if spread else 'all 1.0 behind':19}  {len(modes):5}"
            f"  {shares.mean():5.1%}  {np.median(shares):6.1%}  {np.quantile(shares, 0.9):12.1%}"
            f"  {np.mean(shares <= 1 / 3):14.1%}  {right.mean():.1%}, {wrong.mean():.1%}",
            flush=True,
        )
    print(f"\nEqual models, {races_run} repeats")
    for models in (MODELS, 3):
        races = [
            raced(np.full(models, 5.5), Goal(top=1), n, lifelike=True) for n in range(races_run)
        ]
        print(
            f"{models} models: a winner named in {np.mean([race.over for race in races]):.1%}, "
            f"a given model retired in {np.mean([NAMES[0] in race.retired for race in races]):.1%}",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
