"""Each bias with a planted effect and with none. All data here is simulated."""

import re
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from peerjury.projections.bias.names import name_bias
from peerjury.projections.bias.report import bias_findings, bias_report
from peerjury.projections.judging.panel import Panel
from peerjury.report.render.terminal import as_text
from peerjury.report.topics.bias import bias_parts
from tests.support.studies.biases import FAMILIES, World, recovered, under_the_null
from tests.support.studies.right_or_wrong import RightOrWrong
from tests.support.worlds import answered, asked, battle, scored, scores_of

pytestmark = pytest.mark.filterwarnings("error")

FULL = World(taste=0)
BATTLES = World(models=6, questions=80, battles=True)


def bias_of(events, **options):
    return bias_report(Panel(scores_of(events, **options)))


def significant(effects):
    return [effect.subject for effect in effects if effect.significant]


@pytest.mark.parametrize(
    "world",
    [World(models=5, questions=40), World(models=10, questions=100, judges_per_answer=3), BATTLES],
    ids=["full", "sparse", "battles"],
)
def test_with_nothing_planted_alarms_are_rare_and_intervals_cover(world):
    found = under_the_null(world, 30)
    assert {"self", "lab", "position", "position_by_judge", "length"} <= set(found)
    assert np.mean([alarms for alarms, _ in found.values()]) <= 0.08
    assert max(alarms for alarms, _ in found.values()) <= 0.2
    assert 0.92 <= np.mean([cover for _, cover in found.values() if cover]) <= 0.98


@pytest.mark.parametrize("family", FAMILIES)
def test_a_planted_effect_is_recovered(family):
    # Only 25 questions are a model's own, so one run says little about its home advantage.
    error, covered, _ = recovered(FULL, family, 25 if family == "home" else 3).T
    assert abs(error.mean()) < 0.1
    assert covered.mean() > 0.6


def test_only_the_planted_models_are_named():
    bias = bias_report(Panel(FULL.draw(0, self=0.6, name=0.6, home=1.5)))
    assert significant(bias.self) == significant(bias.name) == significant(bias.home) == ["m00"]
    assert bias.name_shift.low < -0.15 < bias.name_shift.high < 0
    assert "m00" in bias_findings(bias)[0] and not bias.affinity


def test_the_average_home_advantage_covers_what_was_planted_on_one_model_of_five():
    world = World(models=5, questions=40)
    found = [bias_report(Panel(world.draw(seed, home=1))).home_average for seed in range(20)]
    assert sum(each.low < 1 / 5 < each.high for each in found) >= 18
    assert np.mean([each.value for each in found]) == pytest.approx(1 / 5, abs=0.1)


def test_a_pair_that_trades_favours_is_found():
    bias = bias_report(Panel(FULL.draw(0, affinity=0.8)))
    assert [(pair.model_a, pair.model_b) for pair in bias.affinity] == [("m00", "m03")]
    assert 0 < bias.affinity[0].b_gives_a.low < bias.affinity[0].b_gives_a.value < 1
    assert "m00 and m03 favour each other" in as_text(bias_parts(bias))


@pytest.mark.parametrize("battles", [False, True])
def test_strong_tastes_are_no_bias_however_many_questions_show_them(battles):
    world = World(models=6, questions=150, taste=0.5, battles=battles)
    runs = [bias_report(Panel(world.draw(seed))) for seed in range(8)]
    assert sum(bool(significant(b.self + b.lab) or b.affinity) for b in runs) <= 2
    assert max(abs(e.value) for b in runs for e in b.self) > (0.1 if battles else 0.8)


def test_a_bias_that_stands_out_from_taste_is_found():
    bias = bias_report(Panel(World(questions=60).draw(0, self=2, lab=2)))
    assert "m00" in significant(bias.self) and "m00" in significant(bias.lab)


def test_two_labs_that_only_judge_each_other_cannot_be_tested():
    bias = bias_report(Panel(World(models=4, questions=20).draw(0)))
    assert len(bias.lab) == 4 and "cannot tell it from quality" in bias.untested["lab"]


def test_what_could_not_be_tested_says_why_and_what_was_not_found_does_not():
    few, enough = (bias_of(panel_of((8, 6, 4), (0, 0, 0), questions=n)) for n in (4, 5))
    assert few.untested["self"] == few.self[0].untested == "too few questions"
    assert re.search(r"not be tested: self bias[^(]*\(too few questions", as_text(bias_parts(few)))
    assert "self" not in enough.untested and enough.self[0].untested is None
    assert enough.untested["name"] == "there are no named ballots"
    assert "affinity" in few.untested and "affinity" not in enough.untested


def test_raw_figures_show_the_artefacts_that_correction_removes():
    bias = bias_report(Panel(FULL.draw(1)))
    lenient = bias.self[2]
    assert lenient.raw > 1 and lenient.low < 0 < lenient.high
    assert bias.length.raw > 0.3 and not bias.length.significant
    assert max(abs(effect.raw) for effect in bias.home) > 0.5 and not significant(bias.home)


def panel_of(quality, leniency, own=0, questions=20):
    """Noiseless judges on a scale that ends at 10."""
    names = "abcde"[: len(quality)]
    return [
        scored(
            question,
            judge,
            {
                model: min(10, level + extra + own * (model == judge == "b"))
                for model, level in zip(names, quality, strict=True)
            },
        )
        for question in range(questions)
        for judge, extra in zip(names, leniency, strict=True)
    ]


@pytest.mark.parametrize("leniency", [(2, 0, 0, 0), (0, 2, 0, 0), (-2, 1, 1, 0)])
def test_the_end_of_the_scale_is_no_self_bias(leniency):
    bias = bias_of(panel_of((9, 7, 5, 3), leniency))
    assert len(bias.self) == 4 and not significant(bias.self) and not bias.affinity


def test_an_exact_self_bias_is_found_exactly():
    bias = bias_of(panel_of((8, 6, 4), (0, 1, 0), own=2))
    assert [effect.value for effect in bias.self] == pytest.approx([0, 2, 0], abs=1e-6)
    assert bias.self[1].raw == 3 and significant(bias.self) == ["b"]


def test_two_models_cannot_tell_whose_bias_it_is():
    effects = bias_of(panel_of((8, 6), (0, 0), own=2)).self
    assert [(e.raw, e.value, e.significant) for e in effects] == [
        (0, None, False),
        (2, None, False),
    ]


def test_one_question_gives_a_value_and_no_test():
    effect = bias_of(panel_of((8, 6, 4), (0, 0, 0), own=2, questions=1)).self[1]
    assert (effect.value, effect.low, effect.p) == (pytest.approx(2), None, None)


def test_an_order_that_never_changes_says_nothing_of_position():
    bias = bias_of(panel_of((8, 6, 4), (0, 0, 0)))
    assert [(e.raw, e.value) for e in bias.position] == [(2, None), (0, None), (-2, None)]
    assert all(effect.value is None for effect in bias.position_by_judge)
    assert re.search(r"(?s)Could not be tested: .*position\s+bias", as_text(bias_parts(bias)))


def test_position_is_told_from_author_and_fixed_ballots_give_only_the_raw_figure():
    rng, quality, events = np.random.default_rng(0), {"a": 7, "b": 5, "c": 3}, []
    for question in range(60):
        for judge in "xyz":
            order = [str(model) for model in rng.permutation(list(quality))]
            given = {model: quality[model] + 3 * (model == order[0]) for model in order}
            events.append(scored(question, judge, given))
            events.append(scored(question, judge, {"a": 1, "b": 1, "c": 1}, mode="fixed"))
    bias = bias_of(events)
    assert [effect.value for effect in bias.position] == pytest.approx([2, -1, -1])
    assert [effect.raw for effect in bias.position] == pytest.approx([-7, -5, -3], abs=0.3)
    assert [effect.value for effect in bias.position_by_judge] == pytest.approx([3, 3, 3])


def test_small_ballots_that_score_higher_are_no_position_bias():
    rng, events = np.random.default_rng(0), []
    for question in range(40):
        for judge in "wxyz":
            order = [str(model) for model in rng.permutation(list("abcdef"))]
            events.append(scored(question, judge, dict.fromkeys(order[:4], 5)))
            events.append(scored(question, judge, dict.fromkeys(order[4:], 7)))
    assert [effect.value for effect in bias_of(events).position] == pytest.approx([0] * 4, abs=1e-6)


def test_a_length_bias_is_taken_out_of_the_scores():
    rng, events = np.random.default_rng(0), []
    for question in range(30):
        doublings = {"terse": rng.integers(3), "wordy": 2 + rng.integers(3)}
        events += [
            asked(question),
            scored(question, "j", {m: 3.0 + d for m, d in doublings.items()}),
        ]
        events += [answered(question, model, "x" * 2 ** (4 + d)) for model, d in doublings.items()]
    bias = bias_of(events)
    terse, wordy = bias.equal_length
    assert bias.length.value == pytest.approx(1)
    assert wordy.raw - terse.raw > 1.5 and wordy.value == pytest.approx(terse.value)


def with_runaways(runaways, spread, slope=0.0, battles=False):
    """300 answers, of which the first few by `a` loop to 16 times the length and score 1."""
    rng, events = np.random.default_rng(0), []
    for question in range(100):
        doublings = dict(zip("abc", rng.normal(0, spread, 3), strict=True))
        given = {m: 7 + slope * d + rng.normal(0, 0.3) for m, d in doublings.items()}
        if question < runaways:
            doublings["a"], given["a"] = 4, 1
        events.append(asked(question))
        events += [answered(question, m, "x" * round(200 * 2**d)) for m, d in doublings.items()]
        if not battles:
            events.append(scored(question, "j", given))
        for a, b in permutations("abc", 2) if battles else ():
            events.append(battle(question, "j", a, b, "first" if given[a] > given[b] else "second"))
    return bias_of(events)


@pytest.mark.parametrize("battles", [False, True])
@pytest.mark.parametrize("spread", [0, 0.01, 0.5])
@pytest.mark.parametrize("runaways", [1, 3])
def test_a_few_very_long_bad_answers_are_no_length_effect(runaways, spread, battles):
    bias = with_runaways(runaways, spread, battles=battles)
    assert not bias.length.significant
    assert not any("length" in finding for finding in bias_findings(bias))


def test_a_very_long_bad_answer_does_not_hide_a_real_length_effect():
    length = with_runaways(1, 0.5, slope=0.4).length
    assert length.significant and length.value == pytest.approx(0.4, abs=0.1)


@pytest.mark.parametrize("tastes", ["by judge", "by model", "heavy tails"])
def test_right_or_wrong_scores_seldom_bring_a_false_charge_of_self_bias(tastes):
    assert RightOrWrong(questions=150).accused(50, tastes) <= 0.06


def test_a_judge_that_passes_its_own_wrong_answers_is_caught():
    assert RightOrWrong(questions=150).accused(10, "none", forgiven=0.8) >= 0.7


def test_a_strict_judge_that_passes_only_the_best_model_is_not_biased_for_being_it():
    rng, events = np.random.default_rng(0), []
    for question in range(100):
        worth = dict(zip("abcdefgh", rng.normal([5, 0, 0, 0, 0, 0, 0, 0], 0.5), strict=True))
        for judge, bar in {"a": 3, "w": -1, "x": -0.8, "y": -0.6, "z": -1}.items():
            given = {m: int(x + rng.normal(0, 0.3) > bar) for m, x in worth.items()}
            events.append(scored(question, judge, given))
    (effect,) = bias_of(events, scale=(0, 1)).self
    assert effect.raw == 0 and not effect.significant


@pytest.mark.parametrize("family", ["self", "lab"])
def test_favour_is_found_in_battles(family):
    bias = bias_report(Panel(replace(BATTLES, questions=200, taste=0).draw(0, **{family: 2})))
    assert bias.unit == "win rate"
    assert significant(bias.families()[family]) == ["m00"]


def test_a_judge_that_always_picks_itself_has_a_finite_bias():
    events = [
        battle(
            q,
            judge,
            *pair,
            "second" if judge == pair[1] == "a" else "first" if judge == pair[0] == "a" else "tie",
        )
        for q in range(20)
        for judge in "abcd"
        for pair in permutations("abcd", 2)
    ]
    effects = bias_of(events).self
    assert significant(effects) == ["a"] and effects[0].value == pytest.approx(0.5)


def test_battles_that_always_show_the_better_model_first_say_nothing_of_position():
    events = [battle(q, "j", *pair, "first") for q in range(20) for pair in ("ab", "bc", "ac")]
    bias = bias_of(events)
    assert (bias.position[0].raw, bias.position[0].value) == (0.5, None)
    assert bias.position_by_judge[0].first_shown == 1 and not significant(bias.position_by_judge)


def test_a_shift_that_the_ceiling_spares_the_best_models_is_no_name_bias():
    world = World(lifelike=True)
    runs = (name_bias(world.draw(seed), 9)[0] for seed in range(60))
    assert sum(any(effect.significant for effect in run) for run in runs) <= 6
