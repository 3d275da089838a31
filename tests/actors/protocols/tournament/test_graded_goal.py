"""A goal that is tested on references or checks, with or without a judge."""

import numpy as np
import pytest

import peerjury
from peerjury.events.errors import BadInput
from tests.support.studies.real import first_verdicts

FUNCTIONS = """
def right(row): return str(2 * int(row["text"]))
def same(row): return right(row)
def half(row): return right(row) if int(row["text"]) % 2 else "-1"
def wrong(row): return "-1"
def crash(row): return right(row) if int(row["text"]) % 2 else 1 / 0
def positive(row): return row["answer"] != "-1"
def contrary(row): return 10 if row["answer"] == "-1" else 1
"""
ROLES = {"positive": "check", "contrary": "judge"}
CHECK = {"checks": {"plus": {"not_regex": "-"}}}


@pytest.fixture
def run(tmp_path):
    (tmp_path / "f.py").write_text(FUNCTIONS)

    def run(names, goal="winner", *, references=True, count=100, rules=None):
        models = [
            {"name": n, "model": f"python/{tmp_path}/f.py:{n}", "roles": [ROLES.get(n, "answer")]}
            for n in names.split()
        ]
        rows = [{"text": str(n)} | {"reference": str(2 * n)} for n in range(count)]
        questions = rows if references else [row["text"] for row in rows]
        plan = {"models": models, "tournament": {"questions": questions, "goal": goal}}
        return peerjury.run(plan | {"rules": rules or {}}, tmp_path / "run", use_ray=False)

    return run


@pytest.mark.parametrize(
    ("more", "references", "rules"),
    [
        ("", True, None),
        ("contrary", True, {"rank_by": "accuracy"}),
        ("", False, CHECK),
        ("positive", False, None),
        ("positive contrary", False, {"rank_by": "positive"}),
    ],
)
def test_a_winner_is_found_by_what_the_plan_ranks_by(run, more, references, rules):
    done = run(f"right half wrong {more}", references=references, rules=rules)
    report = done.report()
    stopping = report.stopping
    assert (stopping.met, stopping.leaders) == (True, ["right"])
    assert stopping.conclusion == report.stopped.message and stopping.questions_used <= 40
    assert (report.decision.winner, report.decision.clear) == ("right", True)
    answers = len(done.table("answers"))
    assert answers == sum(each.after_questions for each in stopping.retired)
    assert len(done.table("calls")) == answers * (1 + len(more.split()))


def test_equals_use_every_question_and_more_questions_pay_for_nothing_twice(run):
    stopping = run("right same wrong", count=30).report().stopping
    assert (stopping.met, [each.model for each in stopping.retired]) == (False, ["wrong"])
    assert len(run("right same wrong", count=50).table("calls")) == 2 * 50 + 20


def test_a_model_does_not_win_by_crashing_on_hard_questions(run):
    assert run("right crash").report().stopping.leaders == ["right"]


@pytest.mark.parametrize(
    ("names", "references", "verdict", "questions"),
    [("half", True, "fail", 30), ("same", True, "pass", 60), ("half positive", False, "fail", 30)],
)
def test_a_gate_stops_without_a_judge(run, names, references, verdict, questions):
    goal = {"gate": {"baseline": "right", "candidate": names.split()[0], "margin": 0.08}}
    done = run(f"right {names}", goal, references=references)
    found = peerjury.gate(done)
    assert (found.verdict, found.questions) == (verdict, questions)
    assert done.report().stopping.met and done.report().stopping.questions_used == questions


def test_a_reports_own_rules_do_not_change_what_the_goal_found(run):
    done = run("right wrong contrary")
    assert done.report().stopping.leaders == ["wrong"]
    by_accuracy = done.report(rules={"rank_by": "accuracy"})
    assert by_accuracy.stopping == done.report().stopping


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"goal": {"margin": 5}}, "go from 0 to 1"),
        ({"rules": {"rank_by": "elo"}}, "remove rank_by"),
        ({"references": False}, "there are no references"),
    ],
)
def test_a_goal_that_nothing_can_test_is_refused(run, tmp_path, options, said):
    with pytest.raises(BadInput, match=said):
        run("right wrong", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("accuracy", [0.5, 0.9])
def test_equal_accuracies_seldom_give_a_winner(accuracy):
    one, other = (np.random.default_rng(0).random((2, 2000, 240)) < accuracy).astype(float)
    assert np.mean(first_verdicts(one - other, (0, 1)) > 0) <= 0.05
