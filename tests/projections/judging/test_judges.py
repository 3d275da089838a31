"""Judges' habits, weights and agreement. All data here is simulated or from a textbook."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from peerjury.events.plan.rules import Rules
from peerjury.projections.judging.agreement import agreement_report
from peerjury.projections.judging.panel import Panel
from peerjury.projections.report import build_report
from peerjury.projections.statistics.estimate import Estimate
from peerjury.report.wording import interval, number
from tests.support.studies.biases import World
from tests.support.worlds import battle, labs, scored, scores_of, sections

pytestmark = pytest.mark.filterwarnings("error")

# The worked example of Krippendorff's "Computing Krippendorff's Alpha-Reliability" (2011).
TEXTBOOK = {"A": "123321412...", "B": "1233224125.3", "C": ".3332342251.", "D": "12332441251."}


def coincidence_alpha(units, distance):
    """Alpha as it is defined, from the matrix of coincidences."""
    met = Counter()
    for values in units:
        for pair in permutations(values, 2):
            met[pair] += 1 / (len(values) - 1)
    total = Counter()
    for (value, _), count in met.items():
        total[value] += count
    observed = sum(count * distance(*pair) for pair, count in met.items())
    expected = sum(total[a] * total[b] * distance(a, b) for a in total for b in total)
    return 1 - (total.total() - 1) * observed / expected


def weights_of(events, rule, plan=None):
    judges = sections(scores_of(events, plan, Rules(judge_weights=rule)))[0]
    return {judge.judge: judge.weight for judge in judges}


def noisy(noise, shared=(), questions=150):
    """Judges with their own noise; those in `shared` make the very same errors."""
    rng, events = np.random.default_rng(0), []
    for question in range(questions):
        quality, common = rng.normal(5, 1, 3), rng.normal(0, 1, 3)
        for extra, (judge, sd) in enumerate(noise.items()):
            given = quality + extra + sd * (common if judge in shared else rng.normal(0, 1, 3))
            events.append(scored(question, judge, dict(zip("xyz", given, strict=True))))
    return events


def test_alpha_matches_the_textbook():
    events = []
    for judge, row in TEXTBOOK.items():
        for question, value in enumerate(row):
            if value != ".":
                events.append(scored(question, judge, {"x": int(value)}))
                events[-1]["marks"][0]["flags"] = [f"kind {value}"]
    agreement = sections(scores_of(events))[1]
    assert agreement.alpha == pytest.approx(0.849, abs=5e-4)
    assert agreement.alpha_flags == pytest.approx(0.743, abs=5e-4)


def test_alpha_and_correlations_match_their_definitions_and_ignore_all_but_blind_peers():
    rng, events, given, cited = np.random.default_rng(1), [], {}, {}
    for question in range(25):
        for judge in "abcd":
            marks = {
                m: int(rng.integers(1, 6)) + at for at, m in enumerate("abcd") if rng.random() < 0.8
            }
            events.append(scored(question, judge, marks))
            for mark in events[-1]["marks"]:
                mark["flags"] = [
                    flag for flag in ("vague", "wrong") if rng.random() < mark["score"] / 9
                ]
                if mark["model"] != judge:
                    given.setdefault((question, mark["model"]), {})[judge] = mark["score"]
                    cited.setdefault((question, mark["model"]), []).append(tuple(mark["flags"]))
            events.append(scored(question, judge, dict.fromkeys("abcd", 1), mode="named"))
        events.append(scored(question, "person", dict.fromkeys("abcd", 1), role="person"))
    judges, agreement, *_ = sections(scores_of(events))
    units = [list(unit.values()) for unit in given.values()]
    assert agreement.alpha == pytest.approx(coincidence_alpha(units, lambda a, b: (a - b) ** 2))
    assert agreement.alpha_flags == pytest.approx(coincidence_alpha(cited.values(), tuple.__ne__))
    vague = [["vague" in flags for flags in unit] for unit in cited.values()]
    by_flag = {row.flag: row.alpha for row in agreement.flags}
    assert by_flag["vague"] == pytest.approx(coincidence_alpha(vague, bool.__ne__))
    assert len(agreement.pairs) == 6
    for pair in agreement.pairs:
        two = (pair.judge_a, pair.judge_b)
        both = [[unit[j] for j in two] for unit in given.values() if set(two) <= set(unit)]
        assert pair.shared == len(both)
        assert pair.correlation == pytest.approx(np.corrcoef(np.transpose(both))[0, 1])
    assert [judge.judge for judge in judges] == list("abcd")
    gave = [unit["a"] for unit in given.values() if "a" in unit]
    assert (judges[0].generosity, judges[0].spread) == pytest.approx(
        (np.mean(gave), np.std(gave, ddof=1))
    )


def test_constant_scores_have_no_alpha_and_no_correlation():
    events = [scored(q, judge, {"x": 7, "y": 7}) for q in range(5) for judge in "ab"]
    agreement = sections(scores_of(events))[1]
    assert agreement.alpha is None and agreement.pairs[0].correlation is None


def test_failures_count_against_completion_and_a_silent_judge_is_listed():
    failed = {"type": "WorkFailed", "step": "judge", "subjects": ["x", "y"], "role": "peer"}
    call = {"type": "CallRecorded", "model": "a", "step": "judge", "billed_usd": 0.25}
    events = [
        scored(1, "a", {"x": 8, "y": None}),
        {**failed, "model": "a", "question": "2"},
        {**failed, "model": "silent", "question": "2"},
        {**call, "latency_s": 1},
        {**call, "latency_s": 3},
        {**call, "latency_s": 50, "step": "answer"},
    ]
    first, silent = sections(scores_of(events))[0]
    assert (first.completion, first.generosity, first.latency_s, first.cost_usd) == (
        0.25,
        8,
        2,
        0.5,
    )
    assert (silent.completion, silent.weight, silent.generosity, silent.cost_usd) == (
        0,
        0,
        None,
        None,
    )


def test_equal_named_and_lab_weights():
    events = noisy(dict.fromkeys("abcd", 1), questions=2)
    assert weights_of(events, "equal") == dict.fromkeys("abcd", 0.25)
    assert weights_of(events, {"a": 2, "b": 0}) == {"a": 0.5, "b": 0, "c": 0.25, "d": 0.25}
    by_lab = weights_of(events, "by_lab", labs(a="one", b="one", c="two", absent="two"))
    assert list(by_lab.values()) == pytest.approx([1 / 6, 1 / 6, 1 / 3, 1 / 3])


def test_peer_rank_follows_the_win_rates_of_scored_ballots():
    events = [scored(1, judge, {"a": 9, "b": 7, "c": 5, "d": 3}) for judge in "abcd"]
    weights = weights_of(events, "peer_rank")
    assert weights["a"] > weights["b"] > weights["c"] > weights["d"] == 0


def test_peer_rank_leaves_no_model_without_a_judge():
    events = [scored(1, "a", {"b": 5, "c": 2}), scored(1, "c", {"a": 9, "b": 5})]
    assert weights_of(events, "peer_rank") == {"a": 0.5, "c": 0.5}


def test_reliability_is_the_inverse_of_noise_whatever_the_leniency():
    noise = {"a": 0.6, "b": 0.6, "c": 0.85, "d": 0.85, "e": 1.7}
    precision = np.array([sd**-2 for sd in noise.values()])
    weights = weights_of(noisy(noise), "reliability")
    assert list(weights.values()) == pytest.approx(precision / precision.sum(), abs=0.06)
    assert weights_of(noisy({"a": 0.3, "b": 2}), "reliability") == pytest.approx(
        {"a": 0.5, "b": 0.5}
    )


def test_a_lab_cannot_vouch_for_itself():
    events = noisy(dict.fromkeys("abcde", 1), shared="ab")
    unknown, known = (
        weights_of(events, "reliability", plan) for plan in (None, labs(a="x", b="x"))
    )
    assert unknown["a"] + unknown["b"] > 0.55
    assert known["a"] + known["b"] <= 0.5 + 1e-9


def test_a_bloc_is_found_and_precise_judges_are_none():
    planted = agreement_report(Panel(World().draw(0, bloc=0.6)))
    assert [bloc.judges for bloc in planted.blocs] == [["m01", "m04", "m06"]]
    precise = noisy({"a": 0.1, "b": 0.1, "c": 1, "d": 1, "e": 1})
    assert sections(scores_of(precise))[1].blocs == []


def circles(events):
    scores = scores_of(events)
    wins, battles = np.zeros((len(scores.models),) * 2), scores.battles
    np.add.at(wins, (battles.first, battles.second), battles.result)
    agreement = agreement_report(Panel(scores), wins)
    return [cycle.models for cycle in agreement.cycles], agreement.circular_triples


@pytest.mark.parametrize(("questions", "listed"), [(2, []), (20, [["paper", "rock", "scissors"]])])
def test_a_circle_is_listed_only_when_every_lead_is_clear(questions, listed):
    beats = [("rock", "scissors"), ("scissors", "paper"), ("paper", "rock"), ("rock", "air")]
    events = [battle(q, "j", *pair, "first") for q in range(questions) for pair in beats] * 10
    assert circles(events) == (listed, 1)


def test_a_tangle_of_circles_is_counted_and_only_a_few_are_listed():
    size = 31
    pairs = [(f"m{a}", f"m{(a + gap) % size}") for a in range(size) for gap in range(1, 16)]
    listed, count = circles([battle(q, "j", *pair, "first") for q in range(20) for pair in pairs])
    assert (len(listed), count) == (20, (size**3 - size) // 24)


def test_judges_who_share_few_answers_are_no_bloc_by_luck():
    world = World(models=12, judges_per_answer=3, lifelike=True)
    assert sum(bool(sections(world.draw(seed))[1].blocs) for seed in range(12)) <= 2


def test_by_lab_knows_labs_from_model_names_and_says_which_it_lacks():
    judges = "GPT-4o", "openrouter/o3-mini", "claude-opus", "dolphin"
    events = [scored(1, judge, {"a": 7, "b": 5}) for judge in judges]
    weights = weights_of(events, "by_lab")
    assert [weights[judge] for judge in judges] == pytest.approx([1 / 6, 1 / 6, 1 / 3, 1 / 3])
    tables = scores_of(events).tables
    for rule, warned in (("by_lab", True), ("equal", False)):
        warnings = build_report(tables, Rules(judge_weights=rule)).warnings
        assert any("no lab is known for dolphin," in each for each in warnings) == warned


def test_a_figure_that_rounds_to_zero_has_no_minus_sign():
    assert (number(-0.001, "+.1f"), number(-0.001), number(-0.06, ".1f")) == (
        "+0.0",
        "0.00",
        "-0.1",
    )
    assert interval(Estimate(-1e-5, -0.5, -1e-6), ".1%") == "0.0% [-50.0%, 0.0%]"
