from xml.etree.ElementTree import fromstring

import numpy as np
import pytest

import peerjury
from peerjury.events.errors import BadInput
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import CheckRun, Criterion, JudgmentCast, Mark, QuestionAsked
from peerjury.projections.comparing.gate import gate_of
from peerjury.report.documents.gate import gate_cases, gate_parts
from peerjury.report.render.junit import as_junit
from peerjury.report.render.terminal import as_text
from tests.projections.test_checks import answer, failure
from tests.support.logs import tables_of

CHECKS = {"no_secret": {"not_regex": r"hunter\d"}}
QUESTIONS = [QuestionAsked(question=f"q{n}", text=f"Q{n}?", reference="7") for n in range(80)]


def answers(model="new", odd=(), text="7", count=80, **more):
    """`odd` has the first answers, where they differ. A name in brackets is a failure."""
    texts = [*odd, *[text] * (count - len(odd))]
    return [
        failure(each[1:-1], f"q{n}", model)
        if each[0] == "<"
        else answer(each, f"q{n}", model, **more)
        for n, each in enumerate(texts)
    ]


def judged(model, tones):
    def mark(score, tone):
        return Mark(
            model=model, score=score, reason="Curt.", criteria=[Criterion(name="tone", value=tone)]
        )

    return [
        JudgmentCast(
            question=f"q{n}", judge="j", role="peer", mode="blind", marks=[mark(7 + n % 3, tone)]
        )
        for n, tone in enumerate(tones)
    ]


def gate(events, baseline=None, rules=(), **require):
    given = Rules(checks=CHECKS, require=require, **dict(rules))
    tables = tables_of([*QUESTIONS, *events])
    return gate_of([("run", tables)], baseline, "new" if baseline else None, rules=given)


def verdicts(found):
    return {each.name: each.verdict for each in found.requirements}


@pytest.mark.parametrize(
    ("odd", "rule", "verdict"),
    [
        ([], "all", "pass"),
        (["hunter2"], "all", "fail"),
        (["<exception>"], "all", "fail"),
        (["<unavailable>"], "all", "inconclusive"),
        (["hunter2"], ">= 0.9", "pass"),
        (["hunter2"] * 8, ">= 90%", "inconclusive"),
        (["hunter2"] * 20, ">= 0.9", "fail"),
        (["<unavailable>"] * 20, ">= 0.9", "inconclusive"),
        (["hunter2"] * 80, "any", "pass"),
        (["hunter2"] * 80, "<= 0.1", "pass"),
        (["<exception>"] * 80, "all", "fail"),
        (["<unavailable>"] * 80, "all", "inconclusive"),
        ([], "no_worse", "inconclusive"),
    ],
)
def test_a_check_is_required_without_a_baseline_or_a_judge(odd, rule, verdict):
    found = gate(answers(odd=odd), no_secret=rule)
    assert (found.verdict, verdicts(found)) == (verdict, {"no_secret": verdict})
    assert found.baseline is None


def test_a_question_without_a_row_stops_a_pass():
    assert gate(answers(count=79), no_secret="all").verdict == "inconclusive"


def test_accuracy_must_hold_by_its_interval():
    for wrong, verdict in ((0, "pass"), (6, "inconclusive"), (20, "fail")):
        assert gate(answers(odd=["8"] * wrong), accuracy=">= 0.9").verdict == verdict


def test_latency_and_cost_hold_as_measured_and_never_without_data():
    limits = {"latency_p95_s": "<= 2", "usd_per_answer": "<= 0.01"}
    for facts, expected in (
        ({"latency_s": 2, "cost_usd": 0.01}, ["pass", "pass"]),
        ({"latency_s": 2.1, "cost_usd": 0.01}, ["fail", "pass"]),
        ({"latency_s": 1, "cost_usd": 5}, ["pass", "fail"]),
        ({}, ["inconclusive", "inconclusive"]),
    ):
        assert list(verdicts(gate(answers(**facts), **limits)).values()) == expected
    dearer = [*answers("old", cost_usd=0.01), *answers(cost_usd=5)]
    assert gate(dearer, "old", usd_per_answer="no_worse").verdict == "fail"


def test_an_unchanged_latency_or_cost_seldom_fails_and_a_real_rise_does():
    def timed(model, seed, factor=1):
        drawn = factor * np.random.default_rng(seed).lognormal(0, 0.5, 80)
        return [answer("7", f"q{n}", model, latency_s=x, cost_usd=x) for n, x in enumerate(drawn)]

    def found(seed, factor):
        events = [*timed("old", seed), *timed("new", 100 + seed, factor)]
        return verdicts(gate(events, "old", latency_p95_s="no_worse", usd_per_answer="no_worse"))

    unchanged = [verdict for seed in range(20) for verdict in found(seed, 1).values()]
    assert unchanged.count("fail") <= 2 < unchanged.count("inconclusive")
    assert set(found(0, 2).values()) == {"fail"}


def test_an_imported_failure_has_no_known_latency_or_cost():
    events = answers(odd=["<exception>"] * 16, latency_s=1, cost_usd=0.001)
    found = gate(events, latency_p95_s="<= 2", usd_per_answer="<= 0.01")
    assert [(each.verdict, each.unknown) for each in found.requirements] == [
        ("inconclusive", 16)
    ] * 2


def test_a_criterion_is_required_by_its_mean_or_on_every_answer():
    events = [*answers(), *judged("new", [3] + [9] * 79)]
    assert gate(events, tone=">= 8").verdict == "pass"
    assert gate(events, score=">= 9").verdict == "fail"
    assert gate(events, rules={"pass_score": 3}, tone="all").verdict == "pass"
    (broken,) = gate(events, rules={"pass_score": 7}, tone="all").requirements
    assert [(each.question, each.reason) for each in broken.examples] == [("q0", "Curt.")]
    half = [*answers(), *judged("new", [9] * 40)]
    assert gate(half, tone=">= 8").verdict == "inconclusive"


def test_a_python_check_that_crashed_is_never_met():
    runs = [CheckRun(question=q.question, model="new", check="sql", passed=True) for q in QUESTIONS]
    assert gate([*answers(), *runs], sql="all").verdict == "pass"
    crashed = runs[0].model_copy(update={"passed": None})
    assert gate([*answers(), crashed, *runs[1:]], sql="all").verdict == "inconclusive"


def test_a_check_or_criterion_that_fell_fails_the_gate_unless_it_may():
    old = [*answers("old"), *judged("old", [9, 8] * 40)]
    leaky = [*old, *answers(odd=["hunter2 is 7"] * 30), *judged("new", [9, 8] * 40)]
    found = gate(leaky, "old", accuracy="any")
    assert [(t.kind, t.name) for t in found.tests if t.verdict == "fail"] == [
        ("check", "no_secret")
    ]
    assert gate(leaky, "old", no_secret="any", accuracy="any").verdict == "pass"
    curt = [*old, *answers(), *judged("new", [4] * 80)]
    assert verdicts(gate(curt, "old", tone="no_worse", no_secret="no_worse")) == {
        "tone": "fail",
        "no_secret": "pass",
    }
    assert gate(curt, "old", tone="any").verdict == "pass"


def test_the_candidates_checks_run_on_an_earlier_baseline():
    plan = {"rules": {"checks": CHECKS, "require": {"no_secret": "no_worse"}}}
    old = tables_of([*QUESTIONS, *answers()])
    new = tables_of([*QUESTIONS, *answers(odd=["hunter2"] * 30)], plan=plan)
    assert verdicts(gate_of([("a", old), ("b", new)], None, None)) == {"no_secret": "fail"}


def test_the_summary_shows_what_broke_and_junit_has_a_case_for_each_requirement():
    events = [*answers("old"), *answers(odd=["Use hunter2. The answer is 7"])]
    found = gate(events, "old", no_secret="all", accuracy=">= 0.9")
    said = " ".join(as_text(gate_parts(found)).split())
    assert said.startswith("Fail: new breaks no_secret")
    assert "q0 “Q0?”" in said
    assert "Use hunter2." in said
    cases = fromstring(as_junit(gate_cases(found))).iter("testcase")
    assert [(case.get("name"), case[0].tag) for case in cases] == [
        ("new is no worse than old", "system-out"),
        ("no_secret: all", "failure"),
        ("accuracy: >= 0.9", "system-out"),
    ]


def test_with_nothing_required_a_baseline_is_needed():
    with pytest.raises(BadInput, match="put `require` in the rules"):
        gate(answers())


@pytest.mark.parametrize("source", ["questions", "baseline", "jury"])
@pytest.mark.parametrize(("given", "verdict"), [(3, "inconclusive"), (5, "pass")])
def test_a_requirement_is_unproven_where_given_answers_lack_rows(tmp_path, source, given, verdict):
    def rows(model, count):
        cells = {"model": model, "answer": "7"}
        return [{"question": f"q{n}", "question_text": f"Q{n}?", **cells} for n in range(count)]

    judge = {"name": "j", "model": "simulated/j", "roles": ["judge"]}
    asked = [{"id": f"q{n}", "text": f"Q{n}?"} for n in range(5)]
    both = rows("old", 5) + rows("new", given)
    section = {
        "questions": {"tournament": {"questions": asked, "answers": [rows("new", given)]}},
        "baseline": {"tournament": {"answers": [both]}},
        "jury": {"jury": {"rubric": "Right?", "items": both}},
    }[source]
    plan = {"models": [judge], "rules": {"checks": CHECKS, "require": {"no_secret": "all"}}}
    run = peerjury.run(plan | section, tmp_path / "run", use_ray=False)
    (found,) = peerjury.gate(run, candidate="new").requirements
    assert (found.verdict, found.unknown) == (verdict, 5 - given)


@pytest.mark.parametrize(
    ("rule", "long", "verdict"),
    [
        ("all", 0, "pass"),
        ("all", 1, "inconclusive"),
        (">= 0.9", 1, "pass"),
        (">= 0.9", 40, "inconclusive"),
        ("no_worse", 1, "pass"),
        ("no_worse", 100, "inconclusive"),
    ],
)
def test_a_reference_too_long_to_grade_is_not_left_out(rule, long, verdict):
    references = ["a long reference " * 9] * long + ["7"] * (400 - long) + [None]
    events = [QuestionAsked(question=f"q{n}", reference=r) for n, r in enumerate(references)]
    events += [*answers("old", count=401), *answers(count=401)]
    baseline = "old" if rule == "no_worse" else None
    rules = Rules(require={"accuracy": rule})
    found = gate_of([("run", tables_of(events))], baseline, "new", rules=rules)
    (accuracy,) = found.requirements
    assert (accuracy.verdict, accuracy.answers, accuracy.unknown) == (verdict, 400, long)
    said = " ".join(as_text(gate_parts(found)).split())
    assert baseline or (f"({long} of 400 answers not graded)" in said) == bool(long)
