"""No lead and no pass comes from a judge's taste for a position, or from its one score."""

from itertools import combinations

import pytest

from peerjury.events.plan.rules import Rules
from peerjury.events.schema import AnswerGiven, QuestionAsked
from peerjury.projections.comparing.gate import gate_of
from tests.support.logs import ballot, battle, report, tables_of


@pytest.mark.parametrize("rank_by", ["elo", "win_rate"])
@pytest.mark.parametrize(("models", "questions"), [("ab", 100), ("ab", 15), ("abcde", 40)])
def test_no_lead_is_clear_where_one_side_was_always_shown_first(rank_by, models, questions):
    pairs = [(*pair, q) for q in range(questions) for pair in combinations(models, 2)]
    events = [battle(a, b, "first", q, "j") for a, b, q in pairs]
    result = report(events, rank_by=rank_by)
    assert not result.decision.clear and "clearly ahead" not in result.findings[0]
    assert {row.rank_interval for row in result.standings} == {(1, len(models))}
    assert any("shown first" in each for each in result.warnings)
    swapped = [battle(b, a, "second", q, "j") for a, b, q in pairs]
    assert report(events + swapped, rank_by=rank_by).decision.clear


def test_models_that_were_both_shown_second_can_be_compared():
    events = [battle("base", "good", "second", q, "j") for q in range(60)]
    events += [battle("base", "bad", "first", q, "j") for q in range(60)]
    assert report(events).standings[0].rank_interval == (1, 2)


def gate(judged, new="It is 5.", reference=None, **rules):
    events = []
    for q in map(str, range(200)):
        events.append(QuestionAsked(question=q, text=f"Sum {q}?", reference=reference))
        for model, text in (("old", "It is 4."), ("new", new)):
            events.append(AnswerGiven(question=q, model=model, text=text))
        events += judged(q)
    return gate_of([("run", tables_of(events))], "old", "new", rules=Rules(**rules))


def always(winner):
    return lambda q: [battle(*pair, winner, q, "j") for pair in (("old", "new"), ("new", "old"))]


def every_answer(score):
    return lambda q: [ballot(q, "j", {"old": score, "new": score})]


@pytest.mark.parametrize(
    "judged", [*map(always, ("first", "second", "tie")), *map(every_answer, (7, 10))]
)
def test_a_judge_that_tells_nothing_apart_passes_only_the_same_or_equally_right_answers(judged):
    blocked = gate(judged)
    assert blocked.verdict == "inconclusive" and "tells no answers apart" in blocked.warnings[0]
    assert gate(judged, new="It is 4.").verdict == "pass"
    assert gate(judged, new="The answer is 4.", reference="4").verdict == "pass"
    assert gate(judged, reference="4").verdict == "fail"


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        ({"contains": "4"}, "pass"),
        ({"contains": "9"}, "inconclusive"),
        ({"not_contains": "hunter2"}, "inconclusive"),
    ],
)
def test_full_marks_throughout_pass_on_a_check_that_nonsense_would_fail(check, verdict):
    assert gate(every_answer(10), new="Surely 4.", checks={"it": check}).verdict == verdict


def test_full_marks_pass_once_the_judge_has_marked_another_answer_down():
    assert gate(lambda q: [ballot(q, "j", {"old": 10, "new": 10, "weak": 2})])


@pytest.mark.parametrize(
    ("score", "scale", "verdict"),
    [(10, (1, 10), "inconclusive"), (0, (0, 1), "inconclusive"), (1, (0, 1), "pass")],
)
def test_one_imported_score_without_texts_passes_only_as_all_right(score, scale, verdict):
    events = [ballot(q, "j", {"old": score, "new": score}) for q in range(200)]
    assert gate_of([("run", tables_of(events, scale=scale))], "old", "new").verdict == verdict


@pytest.mark.parametrize(("fall", "passes"), [(0.7, False), (0, True)])
def test_a_judge_with_one_score_does_not_dilute_a_fall_that_another_sees(fall, passes):
    def judged(q):
        level = 6 + int(q) % 3
        return [*every_answer(10)(q), ballot(q, "k", {"old": level, "new": level - fall})]

    assert bool(gate(judged)) == passes
