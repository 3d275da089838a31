"""The review queue, people's decisions and the gate."""

import pytest
from pytest import approx

from peerjury.app.reviewing import decide, review
from peerjury.events.errors import BadInput
from peerjury.events.schema import AnswerGiven
from peerjury.projections.cache import open_tables
from peerjury.projections.report import build_report
from tests.support import json_of, peerjury, records, write_log
from tests.support.juries import logged, said

pytestmark = pytest.mark.usefixtures("without_model")

SCORES = """question,judge,model,score,reason,failure_categories
1,a,agent,82,Undocumented.,documentation
1,b,agent,84,Out of order.,sequencing
1,c,agent,85,Bad arguments.,tool_calls
2,a,agent,20,Wrong.,logic
2,b,agent,90,Right.,
2,c,agent,91,Right.,
3,a,agent,95,Good.,
3,b,agent,96,Good.,
3,c,agent,95,Good.,
"""


@pytest.mark.slow
def test_imported_scores_are_queued_decided_and_gated(tmp_path):
    (tmp_path / "scores.csv").write_text(SCORES, "utf-8")
    (tmp_path / "plan.yaml").write_text("jury:\n  rubric: Judge it.\n", "utf-8")
    run = tmp_path / "run"
    plan = ["--plan", tmp_path / "plan.yaml", "--scale", "0:100"]
    peerjury("import", tmp_path / "scores.csv", "--out", run, *plan)
    before = json_of("review", run, "--min-score", 70, status=1)
    assert [each["question"] for each in before["queue"]] == ["2", "1"]
    assert [each["question"] for each in before["gate"]["shortfalls"]] == ["2"]

    decided = peerjury("review", run, "--question", 2, "--score", 88, "--person", "ann")
    assert "Decided by ann: 88" in decided.stdout
    after = peerjury("review", run, "--min-score", 70).stdout
    assert "Out of order." in after and "2, by agent" not in after and "Passed" in after
    assert "--question" in peerjury("review", run, "--score", 5, status=2).stderr


@pytest.fixture
def run(tmp_path):
    scores = {"a": 40, "b": 80}
    return logged(tmp_path, [said(j, s, question=q) for q in "12" for j, s in scores.items()])


def test_the_latest_decision_stands_and_measures_the_jurors(run):
    undecided = open_tables(run).head.seq
    decide(run, "1", "agent", 10, person="ann")
    decide(run, "1", "agent", 70, "On second sight.", "bo")
    decide(run, "2", None, 90)
    found = review(run)
    assert found.queue == () and found.summary.mean_score == 80
    harsh, fair = found.summary.jurors
    assert (harsh.compared, harsh.mean_error.value) == (2, -40)
    assert (fair.mean_error.value, fair.mean_absolute_error.value) == approx((0, 10))
    assert build_report(open_tables(run).as_of(undecided)).jury.requires_review == 2


@pytest.mark.parametrize(
    ("decision", "message"),
    [
        (("9", "agent", 50), "no item '9'"),
        (("1", "agnet", 50), "Did you mean 'agent'"),
        (("1", "agent", 101), "off this run's scale"),
        (("1", "agent", float("nan")), "off this run's scale"),
        (("1", "agent", 50, None, " "), "name of the person"),
    ],
)
def test_a_bad_decision_leaves_the_log_alone(run, decision, message):
    with pytest.raises(BadInput, match=message):
        decide(run, *decision)
    assert len(records(run)) == 5


def test_what_was_not_judged_does_not_pass(tmp_path):
    events = [AnswerGiven(question="1", model="agent", text=""), said("a", 99, question="2")]
    gate = review(logged(tmp_path / "some", events), min_score=0).gate
    assert [each.why for each in gate.shortfalls] == ["unjudged", "too few jurors judged it"]
    assert not review(logged(tmp_path / "none", []), min_score=0).gate.passed


def test_a_run_without_a_jury_has_nothing_to_review(tmp_path):
    with pytest.raises(BadInput, match="has no jury"):
        review(write_log(tmp_path, [said("a", 5, role="peer")]))
