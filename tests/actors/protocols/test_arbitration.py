import json

import pytest

from peerjury.actors.protocols.arbitration.protocol import Arbitration
from peerjury.actors.protocols.prompts import built_in
from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.actors.protocols.work import Setup
from peerjury.app.running import arbitrate, run_plan
from peerjury.events.errors import BadInput
from peerjury.events.plan.rules import Rules
from peerjury.plans.loading import load_plan
from peerjury.projections.arbiters.reconciliation import reconciliation
from peerjury.projections.cache import open_tables
from tests.support import ROOT, records
from tests.support.audits import KIMI, MIMO, TOTAL, change, command, imported, panel


def arbiter(name, *habits, **persona):
    simulated = {"habits": habits, "noise": 0, **persona}
    return {
        "name": name,
        "model": f"simulated/{name}",
        "roles": ["arbiter"],
        "simulated": simulated,
    }


def heard(run, *arbiters, ends="complete", **section):
    plan = {"models": arbiters, "arbitration": {"name": "trial", **section}}
    assert arbitrate(run, plan, use_ray=False).reason == ends
    return reconciliation(open_tables(run), Rules()).experiments[-1]


def from_tables(folder, *options, **tables):
    for name, rows in tables.items():
        (folder / f"{name}.csv").write_text("\n".join(rows), "utf-8")
    command(
        "import", *(folder / f"{name}.csv" for name in tables), "--out", folder / "run", *options
    )
    return folder / "run"


def report(run, *options):
    return json.loads(command("report", run, "--format", "json", *options))


@pytest.fixture
def audit(tmp_path):
    imported(tmp_path, change(panel(), "e1", KIMI, "openness", value="100"))
    return tmp_path / "run"


def test_two_arbiters_imported_totals(tmp_path):
    totals = ROOT / "examples" / "arbiters-totals.csv"
    command("import", totals, "--out", tmp_path / "run", "--scale", "0:100", "--role", "arbiter")
    (found,) = report(tmp_path / "run")["reconciliation"]["experiments"]
    assert found["agreed_places"] == ["Flash", "Pro", "Qwen"]
    assert (found["widest_gap"]["model"], found["widest_gap"]["gap"]) == ("Kimi", 7.0)
    assert found["ruled_by_one"] == ["MiMo"]
    blend = {each["model"]: each["score"] for each in found["blend"]}
    assert (blend["Flash"], blend["MiMo"]) == (82, 65.7)
    assert "MiMo" not in [each["model"] for each in found["arbiters"][1]["ranking"]]
    assert "The widest gap is on Kimi: 7.0." in command("report", tmp_path / "run")


def test_a_criterion_explains_the_gap_between_imported_scores(tmp_path):
    rows = ["question,judge,model,score,depth,style", "q,x,m,8,8,8", "q,y,m,6,3,9"]
    run = from_tables(tmp_path, "--role", "arbiter", scores=rows)
    widest = reconciliation(open_tables(run), Rules()).experiments[0].widest_gap
    assert (widest.gap, widest.factor) == (2, "depth")


def test_independent_arbiters_reconcile_a_matrix(audit):
    found = heard(audit, arbiter("owl"), arbiter("dodo", "credulous"))
    widest = found.widest_gap
    assert (widest.model, widest.factor, widest.gap) == (KIMI, "openness", 15)
    assert {r.model: r.score for r in found.blend} == pytest.approx(
        {KIMI: TOTAL + 7.5, MIMO: TOTAL}
    )
    assert (found.calls, found.changes, found.agreement) == (4, 1, pytest.approx(21 / 22))
    assert all(opinion.reason for ruling in found.rulings for opinion in ruling.opinions)


def test_a_chair_sees_only_the_cells_that_differ_and_settles_them(audit):
    bench = arbiter("owl"), arbiter("dodo", "credulous"), arbiter("crane", "stubborn")
    found = heard(audit, *bench, pattern="chair")
    (seen,) = (prompt.text for prompt in exact_prompts(audit) if prompt.model == "crane")
    assert (seen.count("<<<Claims for"), seen.count("<<<Claims for openness")) == (1, 1)
    assert "dodo" not in seen
    assert [each.score for each in found.blend] == pytest.approx([TOTAL, TOTAL])
    assert (found.calls, found.changes) == (5, 0)


@pytest.mark.parametrize(
    ("habits", "rounds", "agreement"), [((), 2, 1), (["stubborn"], 4, 21 / 22)]
)
def test_deliberation_ends_on_agreement_or_at_its_bound(audit, habits, rounds, agreement):
    bench = arbiter("owl", *habits), arbiter("dodo", "credulous", *habits)
    found = heard(audit, *bench, pattern="deliberation", rounds=4)
    assert (found.rounds, found.calls) == (rounds, 2 + 2 * rounds)
    assert found.agreement == pytest.approx(agreement)


def test_an_arbiter_that_fails_leaves_a_gap(audit):
    found = heard(audit, arbiter("owl"), arbiter("mute", faults={"refusal": 1}), ends="failed")
    assert [each.score for each in found.blend] == pytest.approx([TOTAL, TOTAL])
    assert (found.failed, found.agreement, found.widest_gap) == (2, None, None)


def test_experiments_are_free_to_repeat_and_leave_earlier_results_alone(audit):
    before, head = report(audit), len(records(audit))
    first = heard(audit, arbiter("owl"))
    assert heard(audit, arbiter("owl")) == first
    heard(audit, arbiter("dodo", "credulous"), name="second")
    after = report(audit)
    assert after["audit"] == before["audit"]
    compared = [
        (e["name"], e["calls"], e["changes"]) for e in after["reconciliation"]["experiments"]
    ]
    assert compared == [("trial", 2, 0), ("second", 2, 1)]
    earlier = report(audit, "--as-of", head)
    assert (earlier["audit"], earlier["reconciliation"]) == (before["audit"], None)


@pytest.mark.parametrize(
    "model", [{"name": "Mi", "model": "simulated/x"}, {"name": "x", "model": "simulated/MiMo-V2.5"}]
)
def test_a_ranked_arbiter_is_refused_and_the_log_untouched(audit, model):
    before = records(audit)
    with pytest.raises(BadInput, match="outside the ranked set"):
        arbitrate(audit, {"models": [model]}, use_ray=False)
    assert records(audit) == before


def test_a_plan_shows_a_ranked_arbiter_or_lab_before_any_call(audit):
    entrant = {"name": "a", "model": "openai/gpt-5"}
    twin = {"name": "b", "model": "openrouter/openai/gpt-5-2026-01-15", "roles": ["arbiter"]}
    with pytest.raises(BadInput, match=r"'b'.* is the ranked model 'a'"):
        Arbitration.check(load_plan({"models": [entrant, twin]}))
    (warning,) = Arbitration.check(load_plan({"models": [entrant, twin | {"model": "openai/o3"}]}))
    assert "lab openai" in warning
    plan = load_plan({"models": [arbiter("owl") | {"lab": "Xiaomi"}]})
    (warning,) = Arbitration(Setup(plan, built_in(), "2026-01-15"), open_tables(audit)).notices()
    assert MIMO in warning


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"pattern": "chair"}, "needs 3 or more"),
        ({"chair": "owl"}, "pattern: chair"),
        ({"rounds": 0}, "rounds"),
    ],
)
def test_a_pattern_that_cannot_be_held_is_refused(audit, section, message):
    with pytest.raises(BadInput, match=message):
        heard(audit, arbiter("owl"), arbiter("dodo"), **section)


def test_arbiters_rule_on_the_most_disputed_answers_without_names(tmp_path):
    given = {("q1", "alpha"): (9, 1), ("q1", "bravo"): (6, 6), ("q2", "alpha"): (5, 6)}
    scores = [
        f"{question},{judge},{model},{score},{judge} finds {model} so-so"
        for (question, model), both in given.items()
        for judge, score in zip(("xray", "yankee"), both, strict=True)
    ]
    run = from_tables(
        tmp_path,
        scores=["question,judge,model,score,reason", *scores],
        answers=[
            "question,model,answer,question_text",
            'q1,alpha,"I am alpha. [Simulated answer, quality 9.00, style x]",Why?',
        ],
    )
    before = report(run)["standings"]
    found = heard(run, arbiter("owl"), disputes=1)
    (prompt,) = exact_prompts(run)
    assert "Why?" in prompt.text and "so-so" in prompt.text
    assert not [name for name in ("alpha", "xray", "yankee") if name in prompt.text]
    (ruling,) = found.rulings
    assert (ruling.matter, ruling.model, ruling.panel, ruling.value) == ("q1", "alpha", 5, 9)
    assert [(each.model, each.score) for each in found.blend] == [("alpha", 7.25), ("bravo", 6)]
    assert report(run)["standings"] == before
    assert heard(run, arbiter("owl"), disputes=5).calls == 2


def test_a_harsh_judge_does_not_win_the_amended_totals(tmp_path):
    quality, harshness = {"best": 8, "harsh": 7, "last": 5}, {"best": 0, "harsh": 4, "last": 0}
    given = [
        f"q{question},{judge},{model},{quality[model] - harshness[judge]}"
        for question in range(20)
        for judge in quality
        for model in quality
        if judge != model
    ]
    run = from_tables(tmp_path, scores=["question,judge,model,score", *given])
    found = heard(run, arbiter("owl"), disputes=1)
    assert [each.model for each in found.blend] == list(quality)


def test_models_that_never_met_are_not_ranked_against_each_other(tmp_path):
    given = ["q1,x,m1,9", "q1,y,m1,5", "q1,x,m2,4", "q2,x,m3,8", "q2,x,m4,2"]
    found = heard(
        from_tables(tmp_path, scores=["question,judge,model,score", *given]), arbiter("o")
    )
    placed = [(each.model, each.group, each.rank) for each in found.blend]
    assert placed == [("m1", 1, 1), ("m2", 1, 2), ("m3", 2, 1), ("m4", 2, 2)]


def test_arbiters_rule_on_split_battles(tmp_path):
    battles = [
        "q1,j1,alpha,bravo,model_a",
        "q1,j2,bravo,alpha,model_b",
        "q1,j3,alpha,bravo,model_b",
    ]
    rows = ["question,judge,model_a,model_b,winner", *battles, "q2,j1,alpha,bravo,model_b"]
    found = heard(from_tables(tmp_path, battles=rows), arbiter("owl"))
    (ruling,) = found.rulings
    assert (ruling.model, ruling.against, ruling.value) == ("alpha", "bravo", 100)
    assert [(each.model, each.score) for each in found.blend] == [("alpha", 75), ("bravo", 25)]


def test_a_jurys_arbiters_hear_what_requires_review_once(tmp_path):
    (tmp_path / "plan.yaml").write_text("jury: {rubric: Judge the work.}", "utf-8")
    rows = ["question,judge,model,score", "t1,x,m,90", "t1,y,m,20", "t2,x,m,80", "t2,y,m,81"]
    run = from_tables(tmp_path, "--plan", tmp_path / "plan.yaml", "--scale", "0:100", scores=rows)
    found = heard(run, arbiter("owl"))
    assert [ruling.matter for ruling in found.rulings] == ["t1"]
    assert "Judge the work." in next(exact_prompts(run)).text


def test_a_tournaments_own_arbiters_cost_nothing_on_a_resume(tmp_path):
    models = [{"name": name, "model": f"simulated/{name}"} for name in ("alpha", "bravo", "echo")]
    plan = {
        "models": [*models, arbiter("owl"), arbiter("hawk", leniency=-3)],
        "tournament": {"questions_per_model": 2, "modes": ["blind"]},
        "arbitration": {"pattern": "deliberation", "disputes": 3},
    }
    run_plan(plan, tmp_path / "run", use_ray=False)
    calls = records(tmp_path / "run", "CallRecorded")
    assert sum(call["step"] == "arbitrate" for call in calls) == 3 * 2 * 2
    (tmp_path / "again").mkdir()
    lines = (tmp_path / "run" / "events.jsonl").read_bytes().splitlines(keepends=True)
    (tmp_path / "again" / "events.jsonl").write_bytes(b"".join(lines[:-4]))
    run_plan(plan, tmp_path / "again", use_ray=False)
    assert len(records(tmp_path / "again", "CallRecorded")) == len(calls)
    assert all(prompt.text for prompt in exact_prompts(tmp_path / "again"))


def test_the_command_shows_the_rulings_and_names_an_arbiter_that_failed(audit, tmp_path):
    models = [arbiter("owl"), arbiter("mute", faults={"refusal": 1})]
    (tmp_path / "pair.json").write_text(json.dumps({"models": models}), "utf-8")
    shown = command("arbitrate", audit, "--plan", tmp_path / "pair.json", "--no-ray", status=3)
    assert "Arbiters: pair" in shown
    assert "mute failed" in shown
