"""Configuration in the `evaluation_pipeline:` shape."""

import pytest

from peerjury.events.errors import BadInput
from peerjury.events.plan.plan import Plan
from peerjury.plans.loading import load_plan


def pipeline(first, **beside):
    jurors = [{**first, "weight": 0.4, "expertise": ["logic"]}, {"id": "anthropic/claude"}]
    strategy = {"task_type": "coding", "primary": "gpt", "fallback": "gemini/flash"}
    inside = {
        "jury": {"models": jurors},
        "thresholds": {"score_variance": 5, "max_divergent_categories": 1},
        "routing": {"strategies": [strategy]},
        "monitoring": {"continuous_eval": True, "re_eval_interval": "7d"},
    }
    return {"evaluation_pipeline": inside, **beside}


@pytest.mark.parametrize(
    "document",
    [
        pipeline({"id": "openai/gpt"}),
        pipeline({"id": "gpt", "provider": "openai"}),
        pipeline({"id": "gpt", "model": "openai/gpt"}),
        pipeline({"id": "gpt", "base_url": "http://127.0.0.1:8000/v1"}),
        pipeline({"id": "gpt"}, models=[{"name": "gpt", "model": "openai/gpt"}]),
        pipeline({"id": "gpt"}, models=[{"name": "mine", "model": "openai/gpt"}]),
    ],
)
def test_providers_can_be_given_in_any_of_the_ways(document):
    plan = load_plan(document)
    first, second = plan.with_role("judge")
    assert (first.model, second.model) == ("openai/gpt", "anthropic/claude")
    assert plan.jury.jurors[first.name].weight == 0.4
    assert plan.routing.strategies[0].primary == first.name
    assert (plan.models[2].model, plan.models[2].roles) == ("gemini/flash", ("answer",))
    assert (plan.rules.jury.score_variance, plan.rules.jury.reasoning_consensus) == (5, 0.7)
    assert Plan.model_validate(plan.stored()).jury == plan.jury


def test_keys_beside_the_pipeline_join_it():
    beside = {"jury": {"rubric": "Mine."}, "rules": {"jury": {"min_jurors": 1}}, "seed": 3}
    plan = load_plan(pipeline({"id": "openai/gpt"}, **beside))
    assert (plan.jury.rubric, plan.seed) == ("Mine.", 3)
    assert (plan.rules.jury.min_jurors, plan.rules.jury.score_variance) == (1, 5)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (pipeline({"id": "gpt"}), "'gpt' has no provider"),
        (pipeline({"id": "anthropic/claude"}), "listed twice"),
        (pipeline({"id": "openai/gpt", "wieght": 1}), "wieght"),
        (pipeline({}), "id: this key is required"),
        (pipeline({"id": "openai/gpt"}, models="gpt"), "should be a list"),
        ({"evaluation_pipeline": None}, "evaluation_pipeline"),
        ({"evaluation_pipeline": {"jury": {"models": []}, "treshold": {}}}, "'thresholds'"),
    ],
)
def test_a_bad_pipeline_is_explained(document, message):
    with pytest.raises(BadInput, match=message):
        load_plan(document)
