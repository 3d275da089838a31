"""No lead is called clear that a judge's habits, a model's failures or a small sample can undo."""

import numpy as np
import pytest

from peerjury.events.plan.rules import Rules
from peerjury.events.schema import QuestionAsked, WorkFailed
from peerjury.projections.bias.effects import JudgeEffect, ModelEffect
from peerjury.projections.bias.report import Bias, bias_findings
from peerjury.projections.report import build_report
from peerjury.projections.routing.routes import routes
from peerjury.report.topics.standings import standings_section
from tests.support.logs import ballot, battle, report, rows, tables_of, values

QUALITY = {"a": 8, "b": 7.5, "c": 5, "d": 4}


def judged(quality, questions, habits=None, judges=None, seed=0, answer_sd=0.6):
    """Every judge scores every answer. A habit turns a model and its score into another score."""
    chance, events = np.random.default_rng(seed), []
    for question in range(questions):
        events.append(QuestionAsked(question=str(question), category="pq"[question % 2]))
        answers = {m: level + chance.normal(0, answer_sd) for m, level in quality.items()}
        for judge in judges or quality:
            habit = (habits or {}).get(judge, lambda _, score: score)
            given = {m: habit(m, a + chance.normal(0, 0.6)) for m, a in answers.items()}
            events.append(
                ballot(question, judge, {m: min(max(round(s), 1), 10) for m, s in given.items()})
            )
    return events


def order(result):
    return "".join(row.model for row in result.standings)


def is_clear(result):
    assert ("clearly ahead" in result.findings[0]) == (result.standings[0].rank_interval == (1, 1))
    return result.standings[0].rank_interval == (1, 1)


@pytest.mark.parametrize("models", ["abcd", "abd"])
@pytest.mark.parametrize(
    "habit",
    [lambda *_: 10, lambda *_: 1, lambda _, s: 6 + (s - 6) / 4, lambda _, s: s + 5],
    ids=["all 10", "all 1", "squeezed", "at the ceiling"],
)
def test_a_judge_gains_no_place_by_squeezing_the_scale_and_is_named(models, habit):
    result = report(
        judged({m: QUALITY[m] for m in models}, 300 if models == "abd" else 120, {"b": habit})
    )
    assert order(result) == models and is_clear(result)
    [warning] = [each for each in result.warnings if "models: b gives 0." in each]
    assert warning.count("times") == 1


def test_a_judge_gains_no_place_by_stretching_the_scale():
    quality = {"a": 7, "b": 6.5, "c": 4.3, "d": 4}
    result = report(judged(quality, 200, {"d": lambda _, s: 5.5 + 2.5 * (s - 5.5)}))
    scores = values(result, "adjusted_score")
    assert order(result) == "abcd" and "models: d gives " in result.warnings[-1]
    assert (scores["c"] - scores["d"]) / (scores["a"] - scores["d"]) == pytest.approx(0.1, abs=0.05)


def test_a_judge_that_is_only_harsh_is_not_named():
    result = report(judged(QUALITY, 120, {"b": lambda _, s: s - 1}))
    assert order(result) == "abcd" and is_clear(result)
    assert not any("squeeze" in warning for warning in result.warnings)


@pytest.mark.parametrize("rank_by", ["adjusted_score", "peer_score", "elo", "win_rate"])
@pytest.mark.parametrize("lead", [0, 1])
def test_a_clear_lead_holds_without_the_two_rivals_ballots(lead, rank_by):
    quality = {"a": 7 + lead, "b": 7, "c": 6, "d": 6}
    spite = {"a": lambda model, score: score - 1.5 * (model == "b")}
    result = report(judged(quality, 80, spite), rank_by=rank_by)
    assert order(result)[0] == "a" and is_clear(result) == bool(lead)
    assert [each.leaders[0].real for each in result.categories] == [bool(lead)] * 2
    # The adjusted score has already put most of the spite down to the judge's scale.
    undone = not lead and rank_by != "adjusted_score"
    assert ("without the ballots that it and b cast" in result.findings[0]) == undone


def failing(reason, failures=24, battles=False):
    """The best of three models fails the first of 60 questions."""
    events = judged({"a": 8.5, "b": 7, "c": 5}, 60, judges="xyz")
    for at, event in enumerate(events):
        if event.type == "JudgmentCast" and int(event.question) < failures:
            events[at] = event.model_copy(update={"marks": event.marks[1:]})
    if battles:
        events = [e for e in events if e.type == "QuestionAsked"] + [
            battle(
                x.model, y.model, "first" if x.score > y.score else "second", e.question, e.judge
            )
            for e in events
            if e.type == "JudgmentCast"
            for at, one in enumerate(e.marks)
            for other in e.marks[at + 1 :]
            for x, y in [(one, other) if int(e.question) % 2 else (other, one)]
        ]
    cause = {"reason": reason, "message": "No.", "retry": False}
    lost = (WorkFailed(model="a", step="answer", question=str(q), **cause) for q in range(failures))
    return [*events, *lost]


def primaries(events, **rules):
    found = routes([tables_of(events, plan={"rules": rules})])
    return {route.primary.model for route in found.routes}, found


@pytest.mark.parametrize(
    ("reason", "battles"), [("refusal", False), ("empty", False), ("exception", True)]
)
def test_no_clear_lead_and_no_route_rests_on_leaving_out_own_failures(reason, battles):
    events = failing(reason, battles=battles)
    result = report(events, failed_answers="exclude")
    assert order(result) == "abc" and not is_clear(result)
    assert "its own failures are counted" in result.findings[0]
    assert not any(each.leaders[0].real for each in result.categories)
    assert "a failed 24 of 60 answers" in result.warnings[-1]
    assert "drops a to place 2" in result.warnings[-1]
    assert order(report(events)) == "bac"
    for rule in ("exclude", "lowest"):
        chosen, found = primaries(events, failed_answers=rule)
        assert chosen == {"b"} and any("a failed 24 of 60" in each for each in found.warnings)


def test_lowest_scores_each_failure_once_at_the_bottom_of_the_scale():
    events = failing("refusal")
    left_out, lowest = report(events, failed_answers="exclude"), report(events)
    expected = values(left_out, "peer_score")
    expected["a"] = 0.6 * expected["a"] + 0.4 * 1
    assert values(lowest, "peer_score") == pytest.approx(expected)
    assert values(lowest, "adjusted_score") == pytest.approx(expected)
    assert lowest.coverage.scores == left_out.coverage.scores
    assert not any("never counted" in finding for finding in lowest.findings)
    quality = primaries(events, failed_answers="lowest")[1].tasks[0].candidates[1].quality
    assert quality.value == pytest.approx(expected["a"])


def test_a_lone_models_failures_count_although_their_questions_have_no_ballot():
    events = [
        e
        for e in failing("refusal")
        if e.type != "JudgmentCast" or any(mark.model == "a" for mark in e.marks)
    ]
    rules = {"exclude": {"models": ["b", "c"]}}
    mean = values(report(events, failed_answers="exclude", **rules), "adjusted_score")["a"]
    counted = values(report(events, failed_answers="lowest", **rules), "adjusted_score")
    assert counted == pytest.approx({"a": 0.6 * mean + 0.4})


@pytest.mark.parametrize(("reason", "failures"), [("server", 1), ("refusal", 1)])
def test_a_rare_outage_or_refusal_takes_no_lead_away(reason, failures):
    events = failing(reason, failures)
    assert is_clear(report(events)) and is_clear(report(events, failed_answers="exclude"))
    assert primaries(events)[0] == {"a"}


@pytest.mark.parametrize(("questions", "clear"), [(2, False), (5, False), (40, True)])
def test_scores_that_never_vary_are_not_certain(questions, clear):
    result = report([ballot(q, "x", {"a": 9.5, "b": 9, "c": 8}) for q in range(questions)])
    score = result.standings[0].adjusted_score
    assert is_clear(result) == clear
    assert score.value - score.low > score.high - score.value > 0
    assert (score.low < 9) != clear


@pytest.mark.parametrize(("questions", "clear"), [(3, False), (5, False), (6, True)])
@pytest.mark.parametrize("rank_by", ["adjusted_score", "win_rate"])
def test_a_clean_sweep_is_worth_no_more_than_a_sign_test(questions, clear, rank_by):
    events = [ballot(q, judge, {"a": 1, "b": 0}) for q in range(questions) for judge in "xyz"]
    result = build_report(tables_of(events, scale=(0, 1)), Rules(rank_by=rank_by))
    assert is_clear(result) == clear


@pytest.mark.parametrize("rank_by", ["adjusted_score", "elo", "win_rate"])
def test_a_judge_that_prefers_the_runner_up_is_a_finding_and_widens_the_interval(rank_by):
    quality = {"a": 7, "b": 6, "c": 4}
    taste = {"z": lambda model, score: score + 2 * (model == "b")}
    split, alike = (
        report(judged(quality, 100, habits, "xyz"), rank_by=rank_by) for habits in (taste, None)
    )
    assert split.findings[1].startswith("The winner depends on who judges: z puts b above a by ")
    assert not any("who judges" in finding for finding in alike.findings)
    wide, narrow = (rows(result)["b"].across_judges for result in (split, alike))
    plain = getattr(rows(alike)["b"], rank_by)
    assert narrow.low < plain.low < plain.value == narrow.value < plain.high < narrow.high
    assert wide.high - wide.low > 3 * (narrow.high - narrow.low)
    [shown] = standings_section(split.standings, rank_by).parts[-1].parts
    [column] = [at for at, name in enumerate(shown.columns) if name.endswith("across judges")]
    assert wide in [row[column].estimate for row in shown.rows]


@pytest.mark.parametrize("rank_by", ["adjusted_score", "elo"])
def test_one_judge_says_nothing_of_others(rank_by):
    result = report(judged(QUALITY, 20, judges="x"), rank_by=rank_by)
    assert [row["across_judges"] for row in result.to_dict()["standings"]] == [None] * 4


@pytest.mark.parametrize("weights", ["reliability", "by_lab"])
def test_weights_by_reliability_are_warned_of(weights):
    warnings = report(judged(QUALITY, 10), judge_weights=weights).warnings
    assert any("shared error" in each for each in warnings) == (weights == "reliability")


def test_findings_put_the_largest_bias_first_and_count_the_rest():
    def effect(kind, size, name):
        return kind(size, size, size - 0.1, size + 0.1, 0.001, True, 40, name)

    bias = Bias(
        self=[effect(ModelEffect, 0.2 + n / 10, f"m{n}") for n in range(5)],
        lab=[effect(JudgeEffect, 0.3, "j")],
        name=[effect(ModelEffect, 0.4, "n")],
        position_by_judge=[effect(JudgeEffect, -1.01, "k")],
    )
    assert bias_findings(bias) == [
        "Significant first-shown bias by judge (points): k -1.01 [-1.11, -0.91].",
        "Significant self bias (points): m4 +0.60 [+0.50, +0.70], m3 +0.50 [+0.40, +0.60], "
        "m2 +0.40 [+0.30, +0.50] and 2 more.",
        "Significant name bias (points): n +0.40 [+0.30, +0.50].",
        "1 more kind of bias is significant: same-lab bias.",
    ]


def test_a_winner_is_clear_exactly_where_its_leads_interval_lies_above_zero():
    def found(questions, second):
        return report(judged({"a": 8, "b": second, "c": 3, "d": 2}, questions))

    assert found(5, 4).findings[0].endswith("On fewer than 6 questions, any lead could be chance.")
    every = [found(20, second) for second in (7.9, 7.6, 7.4, 7.3, 7.2, 7, 6)]
    for each in every:
        decision, (first, second, *_) = each.decision, each.standings
        assert decision.winner == first.model
        assert decision.clear == ("[-" not in each.findings[0]) == (first.rank_interval == (1, 1))
        assert decision.clear == (second.rank_interval[0] == 2) == (decision.more_questions is None)
    assert {each.decision.clear for each in every} == {True, False}
    assert every[0].decision.more_questions > 20
