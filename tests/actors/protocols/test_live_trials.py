"""Contestants are asked for several trials, and talk to a simulated user."""

import random
from collections import Counter

import pytest

from peerjury.actors.protocols.rehearsal import rehearse
from peerjury.events.plan.models import ModelSpec
from peerjury.events.schema import AnswerGiven, QuestionAsked
from tests.actors.protocols.test_trials import DESIGNS, MODELS, QUESTIONS, judged, plan_of, sent
from tests.support.panel import opened, play

pytestmark = pytest.mark.usefixtures("without_model")


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_each_trial_is_asked_for_and_judged_once_whatever_is_killed(design):
    plan = plan_of(trials=3, **design)
    whole = play(plan, given=QUESTIONS)
    answers = Counter(event.id for event in whole.events if isinstance(event, AnswerGiven))
    assert answers == {(q, model, trial): 1 for q in "12" for model in MODELS for trial in range(3)}
    assert judged(whole).keys() == answers.keys()
    stretches, chance = [play(plan, given=QUESTIONS, most_calls=1)], random.Random(1)
    while stretches[-1].calls:
        stretches.append(play(plan, stretches[-1].events, disorder=chance, most_calls=11))
    assert sent(*stretches) == sent(whole)
    assert sum(f.calls for f in opened(plan, given=QUESTIONS).protocol.forecast()) == len(
        whole.calls
    )


def test_raising_trials_pays_only_for_the_new_ones():
    first = play(plan_of(), given=QUESTIONS)
    later = play(plan_of(trials=3), first.events)
    assert {work.trial for work, _, _ in later.calls} == {1, 2}
    assert sent(first, later) == sent(play(plan_of(trials=3), given=QUESTIONS))


def test_the_forecast_counts_every_turn_of_the_longest_conversations():
    plan = plan_of(trials=2, max_turns=3)
    user = ModelSpec(name="customer", model="simulated/customer", roles=["user"])
    plan = plan.model_copy(update={"models": (*plan.models, user)})
    questions = [
        QuestionAsked(work_id=text, question=text, text=text, user_scenario="Wants a refund.")
        for text in ("Hello.", "Wants a refund.")
    ]
    protocol, foreseen = opened(plan, given=questions).protocol, Counter()
    for each in protocol.forecast():
        foreseen[each.step] += each.calls
    assert foreseen == Counter(work.step for work in rehearse(protocol))
    assert (foreseen["answer"], foreseen["user"]) == (4 * 2 * (3 + 3), 4 * 2 * (2 + 3))
