"""Verdicts from what jurors said: the formula, the thresholds and the rules."""

import pytest
from pytest import approx

from peerjury.events.errors import BadInput
from peerjury.events.schema import AnswerGiven, QuestionAsked, TableImported
from peerjury.projections.jury.verdicts import most_disputed
from peerjury.report.render.plain import as_json
from tests.support.juries import logged, report, said, verdict

pytestmark = pytest.mark.usefixtures("without_model")

THREE_FAULTS = [
    said("a", 82, "documentation", reason="The changes are not documented."),
    said("b", 84, "Sequencing", reason="It deployed before testing."),
    said("c", 85, "tool calls", reason="The search had bad arguments."),
]


def test_close_scores_for_different_faults_go_to_review(tmp_path):
    found = report(logged(tmp_path, THREE_FAULTS))
    (only,) = found.verdicts
    assert only.score == approx((82 * 0.8 + 84 * 0.9 + 85 * 0.7) / 2.4)
    assert only.score_variance == approx(14 / 9)
    assert only.divergent_categories == ("documentation", "sequencing", "tool_calls")
    assert only.requires_review and "diverge" in only.review_reasons[0]
    assert [theory.jurors for theory in only.theories] == [("a",), ("b",), ("c",)]
    assert only.reasoning_consensus is None
    assert "PEERJURY_EMBEDDINGS" in found.jury.notes[0]


def test_the_gravest_category_weighs_and_none_weighs_a_half(tmp_path):
    events = [said("a", 10, "tool_calls", "logic"), said("b", 50), said("c", 90, "style")]
    assert verdict(logged(tmp_path, events)).score == approx((10 + 25 + 45) / 2)


@pytest.mark.parametrize(
    ("rules", "weights"),
    [
        ({}, (2 * 1.5 * 0.8, 1.5 * 0.9, 0.7)),
        ({"jury": {"expertise_boost": 1}}, (1.6, 0.9, 0.7)),
        ({"jury": {"jurors": {"a": {"weight": 4}}}}, (4 * 1.5 * 0.8, 1.35, 0.7)),
        ({"jury": {"failure_weights": {"tool_calls": 2}}}, (2.4, 1.35, 2)),
        ({"judge_weights": {"c": 3, "b": 0}}, (2.4, 0, 2.1)),
        ({"judge_weights": "by_lab"}, (2.4, 1.35, 0.7)),
        ({"exclude": {"judges": ["a"]}}, (0, 1.35, 0.7)),
    ],
)
def test_weights_come_from_the_plan_and_yield_to_rules(tmp_path, rules, weights):
    jurors = {"a": {"weight": 2, "expertise": "Coding"}, "b": {"expertise": ["sequencing"]}}
    events = [QuestionAsked(question="q", category="coding"), *THREE_FAULTS]
    expected = sum(w * s for w, s in zip(weights, (82, 84, 85), strict=True)) / sum(weights)
    assert verdict(logged(tmp_path, events, jurors=jurors), **rules).score == approx(expected)


@pytest.mark.parametrize("rule", [{"jurors": {"d": {}}}, {"failure_weights": {"logik": 1}}])
def test_a_rule_that_names_nothing_in_the_run_is_refused(tmp_path, rule):
    with pytest.raises(BadInput, match="the run has no"):
        report(logged(tmp_path, THREE_FAULTS), jury=rule)


def test_thresholds_are_rules(tmp_path):
    run = logged(tmp_path, THREE_FAULTS)
    assert not verdict(run, jury={"max_divergent_categories": 3}).requires_review
    assert verdict(run, jury={"max_divergent_categories": 3, "score_variance": 1}).requires_review


@pytest.mark.parametrize("top", [100, 10, 1])
@pytest.mark.parametrize(("scores", "flagged"), [((76, 78, 82, 84), False), ((76, 84), True)])
def test_a_variance_over_ten_is_flagged_alike_on_every_scale(tmp_path, top, scores, flagged):
    events = [said(f"j{score}", score * top / 100) for score in scores]
    assert verdict(logged(tmp_path, events, scale=(0, top))).requires_review is flagged


def test_failed_jurors_are_absent_and_never_zeros(tmp_path):
    events = [
        *(said("a", 90, question="1"), said("b", 92, question="1"), said("c", None, question="1")),
        *(said("a", 90, question="2"), said("b", None, question="2")),
        AnswerGiven(question="3", model="agent", text="Nobody judged this."),
    ]
    found = report(logged(tmp_path, events))
    assert [each.score for each in found.verdicts] == [91, 90, None]
    assert [each.requires_review for each in found.verdicts] == [False, True, True]
    assert "too few jurors answered: 1 of 2" in found.verdicts[1].review_reasons[0]
    assert (found.jury.unjudged, found.jury.disputed) == (1, 0)


def test_a_jurors_own_answer_counts_only_by_rule(tmp_path):
    run = logged(tmp_path, [said("a", 60), said("b", 60), said("agent", 90)])
    assert (verdict(run).score, verdict(run, exclude_self=False).score) == (60, 70)


def test_the_queue_has_the_most_disputed_first(tmp_path):
    gaps = {"calm": 1, "loud": 60, "mild": 10}
    events = [said(j, 30 + gap * (j == "b"), question=q) for q, gap in gaps.items() for j in "ab"]
    found = report(logged(tmp_path, [said("a", 5, question="alone"), *events])).verdicts
    assert [each.question for each in most_disputed(found)] == ["loud", "mild", "alone"]


@pytest.mark.parametrize(("leads_to", "score"), [("review", 50), ("arbiter", 30)])
def test_an_arbiter_settles_only_where_the_plan_says(tmp_path, leads_to, score):
    rulings = [
        said("x", 30, role="arbiter", round=2, experiment="default"),
        said("x", 70, role="arbiter", round=1, experiment="default"),
        said("y", 99, role="arbiter", experiment="later"),
    ]
    only = verdict(
        logged(tmp_path, [said("a", 10), said("b", 90), *rulings], on_divergence=leads_to)
    )
    assert [each.score for each in only.rulings] == [30, 99]
    assert (only.score, only.jury_score, only.requires_review) == (score, 50, leads_to == "review")


def test_peoples_imported_scores_are_averaged_on_the_runs_scale(tmp_path):
    table = TableImported(name="people.csv", sha256="", kind="scores", role="person", scale=(1, 5))
    people = [said("ann", 5, role="person"), said("bo", 3, role="person")]
    only = verdict(logged(tmp_path, [*THREE_FAULTS, table, *people]))
    assert (only.score, only.settled_by) == (75, "person")


def test_the_order_of_events_changes_nothing(tmp_path):
    def shown(folder, events):
        lines = as_json(verdict(logged(folder, events))).splitlines()
        return [line for line in lines if '"seq"' not in line]

    assert shown(tmp_path / "one", THREE_FAULTS) == shown(tmp_path / "two", THREE_FAULTS[::-1])
