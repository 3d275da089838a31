"""Each rule, applied to every figure that it should touch."""

import pytest

from peerjury.events.errors import BadInput
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import Criterion, JudgmentCast, Mark, RunStopped
from peerjury.plans.loading import load_rules
from peerjury.projections.report import build_report
from tests.support import ROOT
from tests.support.logs import ballot, report, tables_of, tournament, values

FIGURES = ("peer_score", "adjusted_score", "elo", "win_rate")
EVENTS = tournament({"a": 7, "b": 6.5, "c": 6, "d": 5}, 16, strengths={("d", "odd"): 2})
BALLOTS = [event for event in EVENTS if event.type == "JudgmentCast"]


def assert_same_figures(one, other, tolerance=1e-9):
    for figure in FIGURES:
        assert values(one, figure) == pytest.approx(values(other, figure), abs=tolerance)


@pytest.mark.parametrize(
    ("rules", "doubled"),
    [
        ({"judge_weights": {"b": 2}}, lambda cast: cast.judge == "b"),
        ({"category_weights": {"odd": 2}}, lambda cast: int(cast.question) % 2),
    ],
)
def test_a_weight_of_two_counts_like_a_second_copy(rules, doubled):
    weighted = report(EVENTS, **rules)
    assert_same_figures(weighted, report([*EVENTS, *filter(doubled, BALLOTS)]), 0.003)
    for figure in FIGURES:
        assert values(weighted, figure) != pytest.approx(values(report(EVENTS), figure), abs=0.003)


def test_only_the_ratios_of_weights_matter():
    tiny = report(
        EVENTS,
        judge_weights=dict.fromkeys("abcd", 1e-6),
        category_weights={"odd": 1e6, "even": 1e6},
    )
    for row, plain in zip(tiny.standings, report(EVENTS).standings, strict=True):
        assert (row.elo.low, row.adjusted_score.low) == pytest.approx(
            (plain.elo.low, plain.adjusted_score.low)
        )


def test_exclusions_and_weights_of_zero_equal_a_log_without_those_rows():
    without_judge = report([cast for cast in BALLOTS if cast.judge != "b"])
    assert_same_figures(report(EVENTS, exclude={"judges": ["b"]}), without_judge)
    assert_same_figures(report(EVENTS, judge_weights={"b": 0}), without_judge)
    fewer = report(EVENTS, exclude={"questions": [3]})
    assert_same_figures(fewer, report([cast for cast in BALLOTS if cast.question != "3"]))
    assert fewer.coverage.questions == 15
    trimmed = [cast.model_copy(update={"marks": cast.marks[1:]}) for cast in BALLOTS]
    assert_same_figures(report(EVENTS, exclude={"models": ["a"]}), report(trimmed))


def test_excluding_everything_leaves_an_empty_report():
    result = report(EVENTS, exclude={"judges": list("abcd")})
    assert [row.rank for row in result.standings] == [None] * 4
    assert report(EVENTS, exclude={"models": list("abcd")}).standings == []


def test_criteria_replace_scores_but_never_revive_a_failed_one():
    def mark(model, score, **criteria):
        parts = [Criterion(name=name, value=value) for name, value in criteria.items()]
        return Mark(model=model, score=score, criteria=parts)

    marks = [
        mark("a", 5, right=2, clear=10, deep=9),
        mark("b", 5, right=8, clear=4),
        mark("lacks", 5, right=8),
        mark("voided", None, right=9, clear=9),
    ]
    cast = JudgmentCast(question="q", judge="j", role="peer", mode="blind", marks=marks)
    result = report([cast], criterion_weights={"right": 3, "clear": 1})
    assert values(result, "peer_score") == {"b": 7, "a": 4, "lacks": None, "voided": None}
    assert (result.coverage.unweighed_scores, result.coverage.invalid_scores) == (1, 1)
    assert values(result, "win_rate")["b"] == 1


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"judge_weights": {"aa": 1}}, "no judge 'aa'. Did you mean 'a'"),
        ({"category_weights": {"od": 1}}, "no category 'od'. Did you mean 'odd'"),
        ({"criterion_weights": {"depth": 1}}, "no criterion 'depth'"),
        ({"factor_weights": {"price": 0.5}}, "no factor 'price'"),
        ({"exclude": {"judges": ["z"]}}, "exclude.judges.*Choose from: a, b, c, d"),
        ({"exclude": {"models": ["z"]}}, "exclude.models"),
        ({"exclude": {"questions": ["99"]}}, "exclude.questions"),
    ],
)
def test_a_name_that_the_log_lacks_is_refused(rules, message):
    with pytest.raises(BadInput, match=message):
        report(EVENTS, **rules)


def test_a_name_that_comes_later_is_known_as_of_an_earlier_event():
    tables = tables_of([ballot(1, "j", {"a": 5}), ballot(2, "late", {"a": 9})])
    early = build_report(tables.as_of(2), Rules(judge_weights={"late": 2}))
    assert values(early, "peer_score") == {"a": 5}


def test_a_plans_rules_may_run_ahead_of_an_unfinished_run():
    plan = {"rules": {"exclude": {"questions": ["later"]}}}
    assert report(EVENTS, kind="tournament", plan=plan).coverage.questions == 16
    with pytest.raises(BadInput, match="later"):
        report([*EVENTS, RunStopped(reason="complete")], kind="tournament", plan=plan)


def test_given_rules_lie_over_the_plans():
    own = {"rank_by": "elo", "exclude": {"judges": ["a"]}, "category_weights": {"odd": 2}}
    rules = report(
        EVENTS, plan={"rules": own}, exclude={"models": ["d"]}, category_weights={"even": 3}
    ).rules
    assert (rules["rank_by"], rules["category_weights"]) == ("elo", {"even": 3})
    assert rules["exclude"] == {"judges": ["a"], "models": ["d"], "questions": []}
    assert (
        report(EVENTS, plan={"rules": own}, rank_by="adjusted_score").ranked_by == "adjusted_score"
    )


def test_a_reports_rules_reproduce_it():
    first = report(EVENTS, judge_weights={"b": 2}, rank_by="win_rate")
    assert report(EVENTS, **first.rules) == first


def test_rules_files(tmp_path):
    assert load_rules(ROOT / "examples" / "rules.yaml").category_weights == {"reasoning": 2}
    path = tmp_path / "rules.yaml"
    path.write_text("# nothing\n", "utf-8")
    assert load_rules(path) == Rules()
    for text in ("rank_bye: elo", "judge_weights: {a: -1}", "criterion_weights: {a: 0}"):
        path.write_text(f"exclude_self: true\n{text}\n", "utf-8")
        with pytest.raises(BadInput, match="line 2"):
            load_rules(path)


def test_weights_that_leave_nothing_are_refused():
    for rules in (
        {"judge_weights": dict.fromkeys("abcd", 0)},
        {"category_weights": {"odd": 0, "even": 0}},
    ):
        with pytest.raises(BadInput, match="every judgment weighs 0"):
            report(EVENTS, **rules)
