"""A goal stops only on what the plan's rules, and the questions not yet asked, would bear out."""

import pytest

import peerjury
from tests.support.functions_run import run_functions

WINNER = {"goal": "winner"}
GATE = {"goal": {"gate": {"baseline": "old", "candidate": "new"}}}
MODELS = {"a": "8 + n % 2", "b": "5 + n % 2"}
TWO_WRONG = {"j": "x", "k": "11 - x", "m": "11 - x"}


@pytest.mark.parametrize(
    ("scores", "judges", "rules", "winner"),
    [
        (MODELS, TWO_WRONG, {}, "b"),
        (MODELS, TWO_WRONG, {"exclude": {"judges": ["k", "m"]}}, "a"),
        (MODELS, TWO_WRONG, {"judge_weights": {"j": 8}}, "a"),
        (MODELS | {"c": "2"}, None, {"exclude": {"models": ["a"]}}, "b"),
        (
            {"a": "9 if n % 20 else 1", "b": "5 + n % 2"},
            None,
            {"exclude": {"questions": [str(n) for n in range(200) if n % 20]}},
            "b",
        ),
        (
            {"a": "9 if n % 20 else 1", "b": "6 if n % 20 else 10"},
            None,
            {"category_weights": {"usual": 0}},
            "b",
        ),
        (
            MODELS,
            {"j": "{'score': x, 'criteria': {'brevity': 11 - x}}"},
            {"criterion_weights": {"brevity": 1}},
            "b",
        ),
    ],
)
def test_the_goal_names_the_winner_of_the_standings(tmp_path, scores, judges, rules, winner):
    report = run_functions(tmp_path, scores, judges, WINNER, rules=rules).report()
    assert report.stopping.leaders == [report.decision.winner] == [winner]


def test_a_light_category_cannot_decide_the_goal(tmp_path):
    scores, rules = {"a": "8 if n % 20 else 1", "b": "7"}, {"category_weights": {"rare": 20}}
    report = run_functions(tmp_path, scores, None, WINNER, rules=rules).report()
    assert report.decision.winner == "b" and report.stopping.leaders != ["a"]


def test_a_report_under_other_rules_says_that_the_goals_result_is_not_its_own(tmp_path):
    run = run_functions(tmp_path, MODELS, TWO_WRONG, WINNER)
    report = run.report(rules={"exclude": {"judges": ["k", "m"]}})
    assert "it chose b, which the standings put lower" in " ".join(report.warnings)
    assert (report.decision.winner, report.decision.clear) == ("a", False)


def test_an_answer_that_breaks_the_strict_judge_wins_no_goal(tmp_path):
    judges = {"kind": "x", "strict": "1 / 0 if x == 10 else 8"}
    report = run_functions(tmp_path, {"a": "9 + n % 2", "b": "8"}, judges, WINNER).report()
    assert report.decision.winner == "a" and not (report.stopping.met or report.decision.clear)


def test_copies_of_a_few_questions_meet_no_goal(tmp_path):
    report = run_functions(tmp_path, MODELS, None, WINNER, texts=4).report()
    assert not (report.stopping.met or report.stopping.leaders or report.decision.clear)


@pytest.mark.parametrize(
    ("new", "rules"),
    [
        ("8 + n % 3 if n % 20 else 1", {}),
        (
            "7 + n % 3 + 0.125 * (n in (77, 133))",
            {"checks": {"clean": {"not_contains": "125"}}, "require": {"clean": "all"}},
        ),
    ],
)
def test_a_gate_goal_passes_nothing_that_the_other_questions_fail(tmp_path, new, rules):
    run = run_functions(tmp_path, {"old": "7 + n % 3", "new": new}, None, GATE, rules=rules)
    assert peerjury.gate(run).verdict == "fail"


def test_a_gate_goal_stops_although_every_answer_of_the_baseline_is_reused(tmp_path):
    (tmp_path / "first").mkdir()
    run_functions(tmp_path, {"old": "7 + n % 3", "other": "5"})
    (tmp_path / "run").rename(tmp_path / "first" / "run")
    reusing = GATE | {"answers": [str(tmp_path / "first" / "run")]}
    run = run_functions(tmp_path, dict.fromkeys(("old", "new"), "7 + n % 3"), None, reusing)
    assert (peerjury.gate(run).verdict, peerjury.gate(run).questions) == ("pass", 60)
