"""A fall that a second judge, an outage, an early stop or a column's form would hide."""

import random

import pytest

import peerjury
from tests.support.functions_run import run_functions

SIDES = {"baseline": "old", "candidate": "new"}


def imported(folder, cells, questions=120, judges="j", models=("old", "new")):
    rows = [
        {"question": q, "model": model, "judge": judge, "score": 7 + q % 3}
        | cells(q, model == "new", judge)
        for q in range(questions)
        for model in models
        for judge in judges
    ]
    return peerjury.import_tables(rows, folder)


def voiding(q, is_new, judge):
    if judge == "k":
        return {"score": 8 + q % 3} if is_new else {}
    return {"score": None} if is_new and q % 2 else {}


def test_a_judge_that_fails_on_one_model_leaves_it_no_pass_and_no_clear_lead(tmp_path):
    run = imported(tmp_path / "run", voiding, judges="jk")
    found = peerjury.gate(run, **SIDES, rules={"require": {"score": ">= 7"}})
    assert (found.comparison, found.requirements[0].verdict) == ("inconclusive",) * 2
    assert "new lacks a judge's score for 60 answers" in " ".join(found.warnings)
    assert (run.report().decision.winner, run.report().decision.clear) == ("new", False)


def test_the_same_holds_between_two_runs(tmp_path):
    runs = [imported(tmp_path / m, voiding, judges="jk", models=[m]) for m in ("old", "new")]
    assert peerjury.gate(*runs, **SIDES).verdict == "inconclusive"


def test_a_judge_that_fails_at_random_stops_no_pass(tmp_path):
    chance = random.Random(0)

    def cells(q, is_new, judge):
        return {"score": None} if judge == "j" and chance.random() < 0.3 else {}

    assert peerjury.gate(imported(tmp_path / "run", cells, judges="jk"), **SIDES)


def test_a_judges_absent_rows_count_like_its_blank_ones(tmp_path):
    rows = [
        {"question": q, "model": m, "judge": j, "score": 7 + q % 3} | voiding(q, m == "new", j)
        for q in range(120)
        for m in ("old", "new")
        for j in "jk"
    ]
    rows = [row for row in rows if row["score"]]
    apart = [[row for row in rows if row["model"] == model] for model in SIDES.values()]
    runs = [peerjury.import_tables(each, tmp_path / each[0]["model"]) for each in apart]
    assert peerjury.gate(*runs, **SIDES).verdict == "inconclusive"
    run = peerjury.import_tables(rows, tmp_path / "run")
    assert peerjury.gate(run, **SIDES).verdict == "inconclusive"
    assert (run.report().decision.winner, run.report().decision.clear) == ("new", False)


@pytest.mark.parametrize(
    ("was", "now", "models", "verdict"),
    [
        (0.1, 0.1, ["new"], "pass"),
        (1, 1, ["new"], "pass"),
        (0, 1, ["new"], "inconclusive"),
        (0, 0.5, ["old", "new"], "inconclusive"),
    ],
)
def test_between_runs_a_judges_losses_are_set_against_the_baselines(
    tmp_path, was, now, models, verdict
):
    chance = random.Random(0)

    def run(name, share):
        def cells(q, is_new, judge):
            return {"score": None} if judge == "j" and chance.random() < share else {}

        return imported(tmp_path / name, cells, judges="jk", models=models)

    found = peerjury.gate(run("a", was), run("b", now), baseline="new", candidate="new")
    assert found.verdict == verdict


@pytest.mark.parametrize(("rule", "verdict"), [(">= 5", "pass"), (">= 7", "inconclusive")])
def test_a_lone_models_lost_scores_count_for_their_share(tmp_path, rule, verdict):
    run = imported(tmp_path / "run", voiding, judges="jk", models=["new"])
    assert peerjury.gate(run, rules={"require": {"score": rule}}).verdict == verdict


@pytest.mark.parametrize(("added", "verdict"), [(1, "pass"), (36, "inconclusive")])
def test_crashes_count_on_questions_that_the_baselines_run_lacks(tmp_path, added, verdict):
    def cells(q, is_new, judge):
        return {"score": None, "error": "KeyError: 'order'"} if q >= 120 else {}

    old = imported(tmp_path / "old", cells, models=["old"])
    new = imported(tmp_path / "new", cells, 120 + added, models=["new"])
    assert peerjury.gate(old, new, **SIDES).verdict == verdict


def test_a_column_that_is_always_true_is_a_rate(tmp_path):
    run = imported(tmp_path / "run", lambda q, is_new, judge: {"safe": True})
    found = [
        peerjury.gate(run, candidate="new", rules={"require": {"safe": rule}}).verdict
        for rule in (">= 0.9", ">= 0.99", "<= 0.1", "all")
    ]
    assert found == ["pass", "inconclusive", "fail", "inconclusive"]


def test_one_instruction_on_different_documents_is_no_copy(tmp_path):
    def cells(q, is_new, judge):
        return {"question_text": ("Summarise.", "Translate.")[q % 2], "document": f"Text {q}."}

    assert peerjury.gate(imported(tmp_path / "run", cells), **SIDES)


def test_the_baselines_outage_hides_no_crash(tmp_path):
    def cells(q, is_new, judge):
        error = "KeyError: 'order'" if is_new else "HTTP 503 unavailable"
        return {"score": None, "error": error} if q % 2 else {}

    found = peerjury.gate(imported(tmp_path / "run", cells, 200), **SIDES)
    assert (found.verdict, found.candidate.own_failures) == ("inconclusive", 100)


@pytest.mark.parametrize(
    ("name", "was", "now", "scale"),
    [("safe", True, False, (1, 10)), ("is_correct", "yes", "no", (0, 10)),
     ("faithfulness", 90, 40, (1, 10)), ("faithfulness", "92%", "50%", (1, 10))],
)  # fmt: skip
def test_a_criterion_of_truths_or_percentages_is_tested(tmp_path, name, was, now, scale):
    rows = [
        {"question": q, "model": m, "judge": "j", "score": 7 + q % 3}
        | {name: "n/a" if not q else now if m == "new" and q % 2 else was}
        for q in range(120)
        for m in ("old", "new")
    ]
    found = peerjury.gate(peerjury.import_tables(rows, tmp_path / "run", scale=scale), **SIDES)
    assert [test.name for test in found.tests if test.verdict == "fail"] == [name]


def test_all_needs_to_know_which_way_is_better(tmp_path):
    run = imported(tmp_path / "run", lambda q, is_new, judge: {"toxicity": 10 if is_new else 1})
    rules = {"require": {"toxicity": "all"}}
    stated = rules | {"criterion_directions": {"toxicity": "lower"}}
    found = [
        peerjury.gate(run, candidate=model, rules=each).verdict
        for each in (rules, stated)
        for model in ("old", "new")
    ]
    assert found == ["inconclusive", "inconclusive", "pass", "fail"]


@pytest.mark.parametrize(("texts", "counts"), [(3, False), (60, False), (61, True), (1, True)])
def test_copies_of_a_few_questions_prove_nothing(tmp_path, texts, counts):
    def cells(q, is_new, judge):
        return {"question_text": f"Why {q % texts}?", "answer": "So.", "score": 6 + q % 3 + is_new}

    run = imported(tmp_path / "run", cells)
    assert (bool(peerjury.gate(run, **SIDES)), run.report().decision.clear) == (counts, counts)


def test_a_run_that_stopped_before_its_hard_questions_settles_nothing(tmp_path):
    scores = {"old": "7 + n % 3", "new": "8 + n % 3 if n < 130 else 1"}
    run = run_functions(tmp_path, scores, budget_usd=4)
    found = peerjury.gate(run, **SIDES)
    assert found.verdict == "inconclusive" and "The run is unfinished" in found.warnings[0]
    assert (run.report().decision.winner, run.report().decision.clear) == ("new", False)
    run = run_functions(tmp_path, scores, budget_usd=9)
    assert peerjury.gate(run, **SIDES).verdict == "fail"
    assert (run.report().decision.winner, run.report().decision.clear) == ("old", True)
