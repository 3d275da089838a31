"""`check` prices cheaper ways, and sizes a study from a pilot."""

import numpy as np
import pytest

import peerjury as api
from peerjury.events.errors import BadInput
from tests.support import peerjury
from tests.support.engine import report, saved

PRICE = {"input": 2, "output": 10}


def study(models=8, provider="openai", model=None, **tournament):
    each = {"price": PRICE, **(model or {})}
    return {
        "models": [{"name": f"m{n}", "model": f"{provider}/m{n}", **each} for n in range(models)],
        "tournament": {"total_questions": 200, **tournament},
    }


def check(plan, **options):
    return api.check(plan, offline=True, **options)


def test_eight_models_on_200_questions_sparse_and_in_batches_cost_at_most_7_10():
    found = check(study())
    ways = {way.name: way for way in found.cheaper}
    typed = check(study(model={"batch": True}, judges_per_answer=3))
    assert ways["Fewer judges, in batches"].estimate == typed.estimate
    assert typed.estimate.usd <= 7.10
    assert ways["Fewer judges"].estimate.usd == pytest.approx(2 * typed.estimate.usd)
    assert ways["A bias sample"].estimate == check(study(bias_sample=0.2)).estimate
    assert found.margin == ways["Batches"].margin < ways["Fewer judges"].margin == typed.margin
    assert [way.name for way in typed.cheaper] == ["A goal"]


def test_a_bias_sample_is_not_offered_where_it_saves_nothing():
    plan = study(3, model={"roles": ["ask", "answer"]}, total_questions=10, modes=["blind"])
    plan["models"][0]["roles"] = ["judge"]
    assert [way.name for way in check(plan).cheaper] == ["Batches", "A goal"]


def test_batches_are_offered_only_where_they_can_be_had(tmp_path):
    plan = study(3, total_questions=10)
    plan["models"][0]["model"] = "mistral/large"
    plan["models"][1]["params"] = {"service_tier": "flex"}
    printed = peerjury("check", saved(plan, tmp_path), "--offline").stdout
    assert "batch: true on m2 " in printed
    assert "Fewer judges" not in printed


@pytest.fixture(scope="module")
def pilot(tmp_path_factory):
    """The first 30 of 300 questions, and all of them with two judges. The scores are made up."""
    chance, folder = np.random.default_rng(0), tmp_path_factory.mktemp("pilot")
    rows = [
        {"question": q, "model": f"m{m}", "judge": f"m{j}", "score": round(score + noise, 2)}
        for q in range(300)
        for m in range(6)
        for score in [5 + m / 5 + chance.uniform(-1, 1)]
        for j, noise in enumerate(chance.uniform(-2, 2, 6) + np.linspace(-0.8, 0.8, 6))
        if j != m
    ]
    two = [r for r in rows if (int(r["judge"][1]) - int(r["model"][1]) - 1 + r["question"]) % 5 < 2]
    api.import_tables(rows[: 30 * 30], out=folder / "pilot", scale=(1, 10))
    api.import_tables(two, out=folder / "whole", scale=(1, 10))
    return folder / "pilot"


def test_a_pilot_predicts_the_margin_of_a_larger_study_with_fewer_judges(pilot):
    found = check(study(6, total_questions=300, judges_per_answer=2), pilot=pilot)
    scores = [each.adjusted_score for each in report(pilot.parent / "whole").standings]
    assert found.margin == pytest.approx(np.median([s.high - s.low for s in scores]) / 2, rel=0.15)
    assert (found.margin_from, found.recommendation) == ("pilot", None)


def followed(found, pilot, **change):
    best = found.recommendation
    keys = ("total_questions", "judges_per_answer", "bias_sample")
    return check(study(6, **{key: getattr(best, key) for key in keys} | change), pilot=pilot)


def test_a_recommendation_just_meets_its_margin(pilot):
    found = check(study(6), pilot=pilot, margin=0.15)
    fewer = followed(found, pilot, total_questions=found.recommendation.total_questions - 1)
    assert followed(found, pilot).margin == found.recommendation.margin <= 0.15 < fewer.margin
    assert fewer.estimate.usd == pytest.approx(found.recommendation.usd, rel=0.03)


def test_a_recommendation_spends_its_budget(pilot, tmp_path):
    found = check(study(6), pilot=pilot, budget_usd=5)
    assert 4.9 < found.recommendation.usd <= 5
    assert followed(found, pilot).estimate.usd == pytest.approx(5, rel=0.03)
    path = saved(study(6) | {"budget_usd": 5}, tmp_path)
    printed = peerjury("check", path, "--offline", "--pilot", pilot).stdout
    assert f"Recommended: total_questions: {found.recommendation.total_questions}," in printed


@pytest.mark.parametrize(
    ("plan", "options", "said"),
    [
        (study(3), {"margin": 0.2, "pilot": None}, "needs a pilot"),
        (study(3), {"margin": 0.2, "budget_usd": 5}, "either"),
        (study(3), {"margin": float("nan")}, "above 0"),
        (study(3), {"margin": 1e-9}, "Widen it"),
        (study(3), {"budget_usd": 0.001}, "Raise it"),
        (study(3, model={"price": None}), {"budget_usd": 5}, "needs a price"),
        (study(3, ballot="pairwise"), {}, "ballots are scores"),
    ],
)
def test_what_cannot_be_sized_is_refused(pilot, plan, options, said):
    with pytest.raises(BadInput, match=said):
        check(plan, **{"pilot": pilot} | options)


def test_a_pilot_of_too_few_questions_is_refused(tmp_path):
    rows = [{"question": 1, "model": name, "judge": "j", "score": 5} for name in "ab"]
    api.import_tables(rows, out=tmp_path / "run", scale=(1, 10))
    with pytest.raises(BadInput, match="Run about 30"):
        check(study(3), pilot=tmp_path / "run")


def test_a_goal_is_priced_from_its_first_look_to_its_last_question():
    found = check(study(goal="winner"))
    assert found.estimate == check(study(judges_per_answer=2, bias_sample=0)).estimate
    assert found.least_usd == pytest.approx(found.estimate.usd * 20 / 200)
    (way,) = (way for way in check(study()).cheaper if way.name == "A goal")
    assert (way.least_usd, way.estimate) == (found.least_usd, found.estimate)


def test_one_judge_in_rotation_is_offered_only_where_answers_are_free(tmp_path):
    (tmp_path / "app.py").write_text("def answer(question):\n    return 'Yes.'\n", "utf-8")
    plan = study(3, model={"roles": ["ask", "judge"]})
    own = {"model": f"python/{tmp_path / 'app.py'}:answer", "roles": ["answer"]}
    plan["models"] += [{"name": name, **own} for name in ("old", "new")]
    assert "One judge in rotation" in [way.name for way in check(plan).cheaper]
    assert "One judge in rotation" not in [way.name for way in check(study()).cheaper]
