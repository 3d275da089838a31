"""A lead, a goal, a route and a change must hold with unscored answers at the scale's bottom."""

import numpy as np
import pytest

from peerjury.actors.engine.failures import Failures
from peerjury.events.errors import BadInput
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.tournament import Goal
from peerjury.events.schema import AnswerGiven, Mark, QuestionAsked, WorkFailed, to_record
from peerjury.projections.comparing.comparison import compare
from peerjury.projections.fitting import fitted
from peerjury.projections.ranking.race import Race
from peerjury.projections.routing.routes import routes
from peerjury.projections.scores.unscored import CAUSES, unscored_answers
from tests.support.logs import ballot, battle, report, rows, tables_of, values

ANSWER_FAILURES = {
    "exception": {"reason": "exception"},
    "default_cap": {"reason": "output_cap", "max_tokens": 16_384},
    "output_cap": {"reason": "output_cap", "max_tokens": 500},
    "imported_error": {"reason": "error"},
    "outage": {"reason": "server"},
}
BALLOT_FAILURES = {
    "copied": {"reason": "copied", "retry": False},
    "unreadable": {"reason": "unreadable", "retry": False},
    "too_long": {"reason": "too_long", "retry": True},
    "rejected": {"reason": "rejected", "retry": False},
    "bad_ballot": {"reason": "output_cap", "max_tokens": 500, "retry": True},
    "no_media": {"reason": "no_media", "retry": False},
    "lost_ballot": {"reason": "timeout", "retry": True},
}
REJECTED = {"below": "0", "off_scale": "15", "empty_score": None}
AT_THE_BOTTOM = (
    "exception",
    "default_cap",
    "copied",
    "below",
    "unreadable",
    "too_long",
    "rejected",
)
LEFT_OUT = [cause for cause in CAUSES if cause != "own_failure"]


def run(lost, questions=100, quality=(8, 7, 4), *, votes=False):
    """`lost` says, by question, how the model a loses its score."""
    chance, events = np.random.default_rng(0), []
    for number in range(questions):
        question, how = str(number), lost.get(number)
        given = dict(zip("abc", np.add(quality, chance.integers(-1, 2, 3)).tolist(), strict=True))
        failure = {"question": question, "message": "No.", "retry": False}
        events.append(QuestionAsked(question=question, text=f"Why {number}?"))
        if how:
            del given["a"]
        if how in ANSWER_FAILURES:
            events.append(WorkFailed(model="a", step="answer", **failure, **ANSWER_FAILURES[how]))
        elif how == "user_failure":
            about = {"step": "user", "reason": "server", "subjects": ["a"]}
            events.append(WorkFailed(model="customer", **failure, **about))
        elif how in BALLOT_FAILURES:
            about = {"mode": "blind", "role": "peer", "subjects": ["a"], **BALLOT_FAILURES[how]}
            events.append(AnswerGiven(question=question, model="a", text="So."))
            events.append(WorkFailed(model="j", step="judge", **failure | about))
        if votes:
            for x, y in ((x, y) for x in given for y in given if x < y):
                winner = ("tie", "first", "second")[np.sign(given[x] - given[y])]
                events.append(battle(x, y, winner, question, "j"))
                swapped = ("tie", "first", "second")[np.sign(given[y] - given[x])]
                events.append(battle(y, x, swapped, question, "j"))
            continue
        cast = ballot(question, "j", given)
        marks = [*cast.marks, *[Mark(model="a", rejected=REJECTED.get(how))] * (how in REJECTED)]
        events.append(cast.model_copy(update={"marks": tuple(marks), "work_id": f"w{number}"}))
    return events


def primaries(events):
    return {route.primary.model for route in routes([tables_of(events)]).routes}


def causes(events, **more):
    lacking, failed = unscored_answers(fitted(tables_of(events, **more)).counted.scores)
    return ["own_failure"] * len(failed) + [CAUSES[cause] for cause in lacking.cause]


@pytest.mark.parametrize("how", AT_THE_BOTTOM)
def test_a_model_that_scores_8_but_fails_on_45_percent_is_second(how):
    events = run(dict.fromkeys(range(45), how))
    result = report(events)
    assert [row.model for row in result.standings] == ["b", "a", "c"]
    assert rows(result)["a"].peer_score.value == pytest.approx(0.55 * 8 + 0.45, abs=0.1)
    assert primaries(events) == {"b"}


@pytest.mark.parametrize("how", LEFT_OUT)
def test_any_other_loss_is_no_score_but_gives_no_clear_lead_and_no_route(how):
    events = run(dict.fromkeys(range(45), how))
    result = report(events)
    assert causes(events) == [how] * 45
    assert values(result, "peer_score")["a"] == pytest.approx(8, abs=0.2)
    assert rows(result)["a"].rank_interval[1] > 1
    assert "clearly ahead" not in result.findings[0]
    assert "a has no score for 45 answers: 45 " in result.findings[0]
    assert any("a has no score for 45 answers" in each for each in result.warnings)
    assert primaries(events) == {"b"}


@pytest.mark.parametrize("rank_by", ["elo", "win_rate"])
@pytest.mark.parametrize(("lost", "clear"), [(90, False), (2, True)])
def test_the_same_holds_for_votes(rank_by, lost, clear):
    result = report(run(dict.fromkeys(range(lost), "outage"), 200, votes=True), rank_by=rank_by)
    assert result.standings[0].model == "a"
    assert (rows(result)["a"].rank_interval == (1, 1)) == clear


def test_a_few_lost_answers_among_hundreds_change_nothing():
    events = run(dict(enumerate(["outage", "bad_ballot", "missing_row"])), 300)
    result = report(events)
    assert "clearly ahead" in result.findings[0] and not result.warnings
    assert primaries(events) == {"a"}


def failed_ballot(question, subjects, judge="j", reason="unreadable"):
    about = {"mode": "blind", "role": "peer", "subjects": list(subjects), "question": question}
    retry = reason == "timeout"
    return WorkFailed(model=judge, step="judge", reason=reason, message="", retry=retry, **about)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        # The judge scored nothing on the question, so it may be the one at fault.
        ([failed_ballot("x", "a"), failed_ballot("x", "b")], ["bad_ballot"] * 2),
        # Another judge, who was working, may yet score it.
        (
            [
                *(ballot("x", judge, {"b": 7}) for judge in "jk"),
                *(failed_ballot("x", "a"), failed_ballot("x", "a", "k", "timeout")),
            ],
            ["bad_ballot"],
        ),
        # A judge that is down altogether excuses nothing.
        (
            [
                ballot("x", "j", {"b": 7}),
                *(failed_ballot("x", "a"), failed_ballot("x", "a", "k", "timeout")),
            ],
            ["own_failure"],
        ),
        ([ballot("x", "j", {"b": 7}), failed_ballot("x", "a"), ballot("x", "k", {"a": 7})], []),
        ([battle("b", "c", "first", "x", "j"), failed_ballot("x", "ab")], ["bad_ballot"]),
        (
            [battle("b", "c", "tie", "x", "j"), failed_ballot("x", "ab"), failed_ballot("x", "ca")],
            ["own_failure"],
        ),
    ],
)
def test_a_failed_ballot_counts_against_an_answer_only_where_it_is_singled_out(events, expected):
    found = causes([*run({}, 3), QuestionAsked(question="x", text="Why?"), *events])
    assert [cause for cause in found if cause != "missing_row"] == expected


def test_a_ballot_that_both_sides_lost_counts_against_the_leader():
    about = {"mode": "blind", "role": "peer", "subjects": list("abc"), "retry": False}
    events = [e for e in run({}) if e.type == "QuestionAsked" or int(e.question) >= 45]
    events += [
        WorkFailed(model="j", step="judge", question=str(q), reason="rejected", message="", **about)
        for q in range(45)
    ]
    assert "clearly ahead" not in report(events).findings[0]


def test_imported_scores_below_the_scale_count_although_another_judge_gave_valid_ones():
    events = run({})
    for question in range(100):
        cast = ballot(question, "k", {"b": 7, "c": 4})
        mark = Mark(model="a", rejected="0") if question < 45 else Mark(model="a", score=8)
        events.append(cast.model_copy(update={"marks": (*cast.marks, mark)}))
    assert "45 scored off the scale" in report(events).findings[0]


def test_sparse_designs_and_pools_lack_nothing():
    chance = np.random.default_rng(0)
    pairs = [chance.choice(list("abcde"), 2, replace=False).tolist() for _ in range(200)]
    assert not causes([battle(x, y, question=q, judge="j") for q, (x, y) in enumerate(pairs)])
    pools = ("abc", "abd", "efg")
    assert not causes([ballot(q, "j", dict.fromkeys(pools[q % 3], 5)) for q in range(60)])


@pytest.mark.parametrize("seed", range(10))
def test_losing_answers_in_any_mix_of_ways_never_makes_a_winner(seed):
    """The losses take the second model's worst answers, so the rest look like the best."""
    chance, quality = np.random.default_rng(seed), (6.8, 7, 4)
    scored = [e.marks[0].score for e in run({}, 200, quality) if e.type == "JudgmentCast"]
    worst = np.argsort(scored)[: chance.integers(40, 120)].tolist()
    ways = chance.choice([*AT_THE_BOTTOM, *LEFT_OUT], chance.integers(1, 4))
    events = run({question: str(chance.choice(ways)) for question in worst}, 200, quality)
    assert rows(report(events))["a"].rank_interval != (1, 1)
    assert primaries(events) == {"b"}


def test_two_models_that_only_judge_each_other_get_no_route_until_a_third_judges():
    events = [ballot(q, j, {m: s}) for q in range(30) for j, m, s in (("a", "b", 4), ("b", "a", 7))]
    with pytest.raises(BadInput, match="a and b have no order"):
        routes([tables_of(events)])
    third = [ballot(q, "j", {"a": 5, "b": 7 + q % 2}) for q in range(30)]
    assert primaries(events + third) == {"b"}


@pytest.mark.parametrize("goal", [Goal(top=1), Goal(margin=0.5)])
@pytest.mark.parametrize(("every", "met"), [(5, False), (100, True)])
def test_a_goal_is_not_met_on_the_answers_that_are_left(goal, every, met):
    race = Race("ab", goal)
    for question in range(150):
        scores = [("j", "a", 8.0 + question % 2), ("j", "b", 7.0)]
        race.observe(scores[question % every == 0 :], troubled={"a"})
    assert race.over == met


@pytest.mark.parametrize(("lost", "moved"), [(45, None), (1, True)])
def test_a_rise_must_hold_with_the_later_runs_unscored_answers(lost, moved):
    runs = run({}, quality=(7, 7, 4)), run(dict.fromkeys(range(lost), "outage"))
    found = compare([(name, tables_of(events)) for name, events in zip("xy", runs, strict=True)])
    assert next(each for each in found.changes if each.model == "a").moved is moved
    assert any("In y, a has no score" in each for each in found.findings) == (moved is None)


def test_two_timeouts_and_seven_key_errors_are_each_counted():
    messages = ["It timed out: the deadline is 1 s."] * 2 + [f"KeyError: 'k{n}'" for n in range(7)]
    about = {"model": "a", "step": "answer", "reason": "exception", "retry": False}
    failed = [
        WorkFailed(question=str(n), work_id=f"a{n}", message=message, **about)
        for n, message in enumerate(messages)
    ]
    listed = report([*run(dict.fromkeys(range(9), "missing_row")), *failed]).coverage.failures
    assert [(each.count, each.message[:8]) for each in listed] == [(2, "It timed"), (7, "KeyError")]
    failures = Failures()
    for event in failed:
        failures.note(to_record(event))
    said = failures.stop(Plan(models=[{"name": "a", "model": "simulated/a"}]), None).message
    assert "7 × KeyError" in said and "2 × It timed out" in said


@pytest.mark.parametrize(("reason", "mean"), [("exception", 4.5), ("server", 8)])
def test_a_jurys_mean_counts_own_failures_and_no_outage(reason, mean):
    about = {"model": "a", "step": "answer", "reason": reason, "message": "", "retry": False}
    events = [ballot(1, "j", {"a": 8}, role="juror"), QuestionAsked(question="2")]
    assert report([*events, WorkFailed(question="2", **about)]).jury.mean_score == mean


@pytest.mark.parametrize("with_answers", [True, False])
def test_each_failed_trial_counts_for_its_share(with_answers):
    about = {"model": "a", "step": "answer", "reason": "exception", "message": "", "retry": False}
    events = []
    for question in map(str, range(20)):
        events += [AnswerGiven(question=question, model="a", text="So.")] * with_answers
        events.append(ballot(question, "j", {"a": 9, "b": 7}))
        events += [WorkFailed(question=question, trial=trial, **about) for trial in (1, 2, 3)]
    assert values(report(events), "adjusted_score") == pytest.approx({"a": (9 + 3) / 4, "b": 7})
    left_out = report(events, failed_answers="exclude")
    assert values(left_out, "adjusted_score")["a"] == pytest.approx(9)
    assert "clearly ahead" not in left_out.findings[0]
    assert primaries(events) == {"b"}
