"""Whatever the ballots, every figure is finite or null, and owes nothing to names or order."""

import json
import random
from types import SimpleNamespace

import pytest

from peerjury.events.plan.rules import Rules
from peerjury.report.render.terminal import as_text
from peerjury.report.topics import Sources
from peerjury.report.topics.bias import bias_parts
from peerjury.report.topics.judges import judges as judges_topic
from peerjury.report.topics.truth import truth_parts
from tests.support.worlds import (
    answered,
    as_plain,
    asked,
    battle,
    labs,
    scored,
    scores_of,
    sections,
)

pytestmark = pytest.mark.filterwarnings("error")

NAMES = ["m0", "m1", "m2", "m3", "m4", "j0", "j1"]
WEIGHTS = ["equal", "by_lab", "peer_rank", "reliability"]


def ragged(seed, names=NAMES):
    """Return a random log with holes of every kind, its plan and some rules."""
    rng = random.Random(seed)
    models = names[: rng.randint(1, 5)]
    judges = rng.choice([models, names[5:], names[:1], names])
    questions, density = rng.choice([0, 1, 2, 5, 14]), rng.choice([0.2, 0.6, 1, 1])
    kinds = rng.choice([["scores"], ["battles"], ["scores", "battles"]])
    levels = rng.choice([[7], [1, 10], [9, 10], range(1, 11), [None], [None, 2.5, 4, 8]])
    winners = rng.choice([["first"], ["tie"], ["first", "second", "tie", "both_bad"]])
    modes = rng.choice([["blind"], ["named"], ["fixed"], ["blind", "named", "fixed"]])
    roles = rng.choice([["peer"], ["juror", "person"], ["peer", "person", "arbiter"], ["person"]])
    split, positions = rng.random() < 0.2, rng.random() < 0.7
    events = []
    for question in range(questions):
        pool = models[question % 2 :: 2] if split else models
        reference = rng.choice([None, "4", "4", "4", "a very long essay " * 9])
        events.append(asked(question, asker=rng.choice([None, *models]), reference=reference))
        texts = ["4", "It is 5.", "no idea", "", "The answer is 4"]
        events += [answered(question, m, rng.choice(texts)) for m in pool if rng.random() < density]
        for judge in judges * rng.choice([1, 1, 2]):
            for head in ({"mode": mode, "role": role} for mode in modes for role in roles):
                shown = [m for m in rng.sample(pool, len(pool)) if rng.random() < density]
                if shown and "scores" in kinds:
                    cast = scored(question, judge, {m: rng.choice(levels) for m in shown}, **head)
                    for mark in cast["marks"]:
                        mark["anchor"] = rng.random() < 0.05
                        mark["flags"] = rng.sample(["vague", "wrong"], rng.randint(0, 2))
                        mark["position"] = mark["position"] if positions else None
                    events.append(cast)
                if len(shown) > 1 and "battles" in kinds:
                    where, who = (None if rng.random() < 0.1 else x for x in (question, judge))
                    events.append(battle(where, who, *shown[:2], rng.choice(winners), **head))
    plan = labs(**{name: rng.choice(["x", "y", None]) for name in names})
    return events, plan, Rules(judge_weights=rng.choice(WEIGHTS), exclude_self=rng.random() < 0.7)


def leaves(value, back, path=""):
    """Flatten a report into `{path: figure}`, with rows keyed by their original names."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from leaves(each, back, f"{path}.{key}")
    elif isinstance(value, list | tuple):
        for place, each in enumerate(value):
            fields = each.values() if isinstance(each, dict) else []
            key = sorted(back[v] for v in fields if isinstance(v, str) and v in back) or place
            yield from leaves(each, back, f"{path}{key}")
    elif not isinstance(value, str):
        yield path, value


@pytest.mark.parametrize("seed", range(60))
def test_ragged_logs_give_the_same_finite_figures_under_any_names_and_order(seed):
    judges, agreement, bias, truth = report = sections(scores_of(*ragged(seed)))
    json.dumps(as_plain(report), allow_nan=False)
    panel = Sources(SimpleNamespace(judges=judges, agreement=agreement, standings=[], jury=None))
    text = as_text([*judges_topic(panel), *bias_parts(bias), *truth_parts(truth)])
    assert "nan" not in text.split() and "None" not in text
    assert sum(judge.weight or 0 for judge in judges) in (0, pytest.approx(1))

    renamed = random.Random(seed).sample("abcdefg", len(NAMES))
    events, plan, rules = ragged(seed, renamed)
    # Only people's labels keep their order, since a later one replaces an earlier.
    labels = (event for event in list(events) if event.get("role") == "person")
    random.Random(seed).shuffle(events)
    events = [next(labels) if event.get("role") == "person" else event for event in events]
    other = sections(scores_of(events, plan, rules))
    before = dict(leaves(as_plain(report), dict(zip(NAMES, NAMES, strict=True))))
    after = dict(leaves(as_plain(other), dict(zip(renamed, NAMES, strict=True))))
    assert after == pytest.approx(before, abs=1e-5)


def test_a_few_questions_that_agree_exactly_do_not_rule_a_bias_out():
    events = [battle(q, "j", *pair, "tie") for q in range(3) for pair in ("ab", "ba")]
    first = sections(scores_of(events))[2].position[0]
    assert first.value == 0 and first.low < -0.2 and first.high > 0.2
