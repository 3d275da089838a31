"""`check --judges`: plain pairs on the plan's own ballot."""

import pytest

from peerjury.actors.protocols.plain_pairs import PAIRS
from peerjury.app.checking import check_plan
from peerjury.events.errors import BadInput
from peerjury.events.plan.persona import Persona
from tests.support import ROOT, json_of
from tests.support.engine import plan_for, saved


def tried(plan, folder):
    check = check_plan(saved(plan, folder), offline=False, judges=True)
    return {each.model: each.fitness for each in check.models}, " ".join(check.warnings)


@pytest.mark.parametrize("ballot", ["scores", "pairwise"])
@pytest.mark.parametrize(
    ("persona", "counts"),
    [({"position_bias": 8}, (4, 4, 0)), ({"stretch": 0, "noise": 0}, (0, 0, 8))],
    ids=["by position", "all alike"],
)
def test_an_unfit_judge_is_named_and_sound_ones_are_not(ballot, persona, counts, server, tmp_path):
    server.personas["birch"] = Persona(**persona)
    found, warnings = tried(plan_for(server.url, tournament={"ballot": ballot}), tmp_path)
    assert [each.fit for each in found.values()] == [True, False, True]
    assert (found["birch"].right, found["birch"].wrong, found["birch"].tied) == counts
    assert "birch looks unfit" in warnings and warnings.count("unfit") == 1


def test_judges_alone_get_each_pair_in_both_orders_under_the_plans_rubric(server, tmp_path):
    plan = plan_for(server.url, 4, tournament={"rubric": "Be fair to penguins."})
    plan["models"][3]["roles"] = ["answer"]
    assert tried(plan, tmp_path)[0]["damson"] is None
    for pair in PAIRS:
        sent = [text for model, text in server.requests if model == "ash" and pair.better in text]
        assert [text.index(pair.better) < text.index(pair.worse) for text in sent] == [True, False]
        assert all("penguins" in text for text in sent)


def test_a_provider_that_fails_is_not_an_unfit_judge(server, tmp_path):
    server.personas["birch"] = Persona(faults={"down": 1})
    found, warnings = tried(plan_for(server.url), tmp_path)
    assert found["birch"] is None and "unfit" not in warnings


def test_jurors_score_each_answer_alone():
    found = json_of("check", ROOT / "examples" / "jury.yaml", "--judges")
    jurors = [each["fitness"] for each in found["models"] if each["fitness"]]
    assert len(jurors) > 1 and all(each["fit"] and each["right"] == 4 for each in jurors)


def test_it_cannot_be_done_offline(server, tmp_path):
    with pytest.raises(BadInput, match="offline"):
        check_plan(saved(plan_for(server.url), tmp_path), offline=True, judges=True)
