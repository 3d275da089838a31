import pytest
import yaml

from peerjury.app.routing.litellm import as_litellm
from peerjury.app.running import run_plan
from peerjury.datasets.benchmarks import read_benchmarks
from peerjury.events.errors import BadInput
from peerjury.events.plan.models import ModelSpec
from peerjury.events.schema import IdentityResolved, JudgmentCast, Mark, QuestionAsked, WorkFailed
from peerjury.events.writer import LogWriter
from peerjury.plans.loading import load_plan
from peerjury.projections.cache import open_tables
from peerjury.projections.report import build_report
from peerjury.projections.routing.candidates import lab_of, provider_of
from peerjury.projections.routing.routes import models_of, routes
from tests.support import ROOT, json_of, peerjury, write_log
from tests.support.router import planted

QUALITY = {
    "Current events": {"big": 7, "twin": 6.98, "near": 6.6, "tiny": 4},
    "code": {"big": 6, "twin": 5, "near": 7, "tiny": 4},
}
COSTS = {"big": 0.02, "twin": 0.01, "near": 0.002, "tiny": 0.0001}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    planted(folder, QUALITY, costs=COSTS, waits={"big": 9, "twin": 2, "near": 5})
    return folder


@pytest.fixture(scope="module")
def run(folder):
    return open_tables(folder)


def picks(found):
    ends = ((route.name, route.primary, route.fallback) for route in found.routes)
    return {name: tuple(end and end.model for end in pair) for name, *pair in ends}


def plan_of(models=(), **routing):
    specs = [{"name": name, **spec} for name, spec in dict(models).items()]
    return load_plan({"models": specs, "routing": routing}, for_import=True)


def test_the_example_routes_each_planted_specialist(tmp_path):
    plan = yaml.safe_load((ROOT / "examples/routing.yaml").read_text("utf-8"))
    plan["tournament"]["questions_per_model"] = 12
    run_plan(plan, tmp_path, use_ray=False)
    found = routes([open_tables(tmp_path)])
    assert found.simulated
    assert picks(found)["creative"][0] == "poet"
    assert picks(found)["reasoning"][0] == "logician"
    assert all(route.primary.cost_usd > 0 and route.primary.latency_s for route in found.routes)


def test_one_run_gives_the_figures_of_its_report(run):
    shown = {row.model: row.adjusted_score for row in build_report(run).standings}
    for each in routes([run]).tasks[0].candidates:
        assert vars(each.quality) == pytest.approx(vars(shown[each.model]))


def test_cheap_goes_by_paired_differences_not_by_overlap(run):
    found = routes([run]).only("current_events")
    best, *_, near, _ = found.tasks[0].candidates
    assert near.model == "near" and near.quality.high > best.quality.low
    assert near.behind_best.low > 0
    assert picks(found)["Current events:cheap"] == ("twin", "big")


@pytest.mark.parametrize(("questions", "sd", "thin"), [(4, 0.2, True), (12, 1.8, False)])
def test_weak_evidence_does_not_pass_for_equivalence(tmp_path, questions, sd, thin):
    quality, costs = {"t": {"dear": 6.1, "cheap": 6}}, {"dear": 1, "cheap": 0.1}
    run = planted(tmp_path, quality, questions=questions, sd=sd, costs=costs, seed=3)
    best, cheap = routes([run]).only("t").routes
    assert best.fallback.behind_best.low < 0
    assert (cheap.primary.model, cheap.thin) == ("dear", thin)
    assert "too little evidence" in cheap.notes[0]


def test_caps_admit_only_what_is_known_to_fit(run):
    assert picks(routes([run], plan_of(max_cost_usd=0.005)))["code:capped"] == ("near", "tiny")
    assert picks(routes([run], plan_of(max_latency_s=3)))["code:capped"] == ("twin", None)
    assert picks(routes([run], plan_of(max_latency_s=1)))["code:capped"] == (None, None)


def test_the_fallback_is_from_another_provider(run):
    models = {
        "near": {"model": "openai/a"},
        "big": {"model": "openai/b"},
        "twin": {"model": "openrouter/openai/c"},
        "tiny": {"model": "openai/d", "base_url": "http://127.0.0.1:1/v1"},
    }
    assert picks(routes([run], plan_of(models)))["code"] == ("near", "tiny")
    models["tiny"] = {"model": "openai/d"}
    assert picks(routes([run], plan_of(models)))["code"] == ("near", "twin")
    models["twin"] = {"model": "openai/c"}
    alone = routes([run], plan_of(models)).only("code").routes[0]
    assert alone.fallback.model == "big" and "same provider" in alone.notes[-1]


@pytest.mark.parametrize(
    ("model", "base_url", "provider", "lab"),
    [
        ("openai/x", "https://api.openai.com/v1", "openai", "openai"),
        ("openai/google/x", "https://openrouter.ai/api/v1", "openrouter", "gemini"),
        ("openai/x", "http://box:8000/v1", "box:8000", "box:8000"),
        ("google/x", None, "gemini", "gemini"),
        ("imported/x", None, None, None),
    ],
)
def test_providers_and_labs(model, base_url, provider, lab):
    spec = ModelSpec(name="m", model=model, base_url=base_url)
    assert (provider_of(spec), lab_of(spec)) == (provider, lab)


def test_a_pin_wins_with_a_warning_only_where_the_evidence_disagrees(run):
    pins = [
        {"task_type": "code", "primary": "tiny"},
        {"task_type": "current_events", "primary": "twin", "fallback": "tiny"},
        {"task_type": "legal", "primary": "big"},
    ]
    found = routes([run], plan_of(strategies=pins))
    assert picks(found)["code"] == picks(found)["code:cheap"] == ("tiny", "near")
    assert picks(found)["Current events"] == ("twin", "tiny")
    assert picks(found)["legal"][0] == "big"
    about_pins = [warning for warning in found.warnings if "pinned" in warning]
    assert [warning.split(":")[0] for warning in about_pins] == ["code", "legal"]
    assert "evidence disagrees: near leads" in about_pins[0]
    with pytest.raises(BadInput, match="Did you mean 'tiny'"):
        routes([run], plan_of(strategies=[{"task_type": "code", "primary": "tinny"}]))


def test_runs_combine_through_shared_models_whatever_their_judges_and_scales(tmp_path):
    kind = planted(tmp_path / "a", {"t": {"a": 6, "b": 5}}, lenient=2, top=100)
    harsh = planted(tmp_path / "b", {"t": {"b": 5, "c": 7}}, lenient=-2, seed=1)
    found = routes([kind, harsh]).only("t").tasks[0].candidates
    assert [each.model for each in found] == ["c", "a", "b"]
    assert found[1].behind_best.low < 1 < found[1].behind_best.high


def test_repeating_the_questions_adds_no_certainty(tmp_path):
    def width(*runs):
        gap = routes(runs).tasks[0].candidates[1].behind_best
        return gap.high - gap.low

    quality = {"t": {"a": 6, "b": 5}}
    first, again = (planted(tmp_path / name, quality, date=name) for name in ("1", "2"))
    fresh = planted(tmp_path / "3", quality, seed=1)
    assert width(first, first) == width(first)
    assert width(first, again) == pytest.approx(width(first), rel=0.02)
    assert width(first, fresh) < 0.85 * width(first)


def test_an_earlier_version_of_a_model_is_not_pooled_with_it(tmp_path):
    for name, worth in (("old", 9), ("new", 5)):
        planted(tmp_path / name, {"t": {"a": worth, "b": 6, "c": 4}}, seed=worth)
        seen = IdentityResolved(model="a", requested="a", reported=name, status="substituted")
        cause = {"step": "answer", "reason": "x", "message": "x", "retry": False}
        asked = [QuestionAsked(question=f"{name}{n}", category="t") for n in range(9)]
        failed = [WorkFailed(model="c", question=each.question, **cause) for each in asked]
        with LogWriter(tmp_path / name) as log:
            log.append([seen, *asked, *failed])
    found = routes([open_tables(tmp_path / name) for name in ("old", "new")])
    assert picks(found)["t"] == ("b", "a")
    assert any("answered as a in earlier runs" in warning for warning in found.warnings)
    assert any("c has no score for 18 answers" in warning for warning in found.warnings)


def test_battles_route_by_elo_and_unknowns_stay_unknown(tmp_path):
    marks = (Mark(model="a"), Mark(model="b"))
    winners = ["first"] * 10 + ["second"] * 30
    battles = [JudgmentCast(role="peer", mode="blind", marks=marks, winner=w) for w in winners]
    found = routes([open_tables(write_log(tmp_path, battles))])
    assert found.tasks[0].figure == "elo" and picks(found)["default:cheap"] == ("b", "a")
    best = found.routes[0].primary
    assert (best.cost_usd, best.latency_s, best.provider) == (None, None, None)
    assert sum("unknown" in warning for warning in found.warnings) == 3


def test_a_run_without_judgments_has_nothing_to_route(tmp_path):
    with pytest.raises(BadInput, match="nothing to route"):
        routes([open_tables(write_log(tmp_path, []))])


def test_outside_benchmarks_decide_only_what_no_run_covers(run, tmp_path):
    table = tmp_path / "board.csv"
    rows = "tiny,legal,80\nbig,legal,70\nstranger,legal,99\ntiny,code,90\nnear,code,10\ntwin,code,"
    table.write_text(f"Model,Category,Score\n{rows}", "utf-8")
    found = routes([run], benchmarks=read_benchmarks(table))
    assert picks(found)["legal"] == ("tiny", "big") and picks(found)["code"][0] == "near"
    legal = found.only("legal")
    assert legal.tasks[0].source == "benchmarks" and legal.routes[0].thin
    assert legal.routes[0].primary.quality.low is None
    assert "stranger are ignored" in found.warnings[0]
    assert "board puts tiny above near" in found.warnings[-1]
    table.write_text("model,task,score\nbig,legal,70\nbig,code,good", "utf-8")
    with pytest.raises(BadInput, match="line 3: the score 'good'"):
        read_benchmarks(table)


def test_litellm_names_variables_and_never_keys(run, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-very-secret")
    models = {
        "near": {"model": "anthropic/claude"},
        "big": {"model": "vllm/org/big", "base_url": "http://box:8000"},
        "twin": {"model": "azure/d", "base_url": "https://n.openai.azure.com?api-version=1"},
    }
    plan = plan_of(models)
    text = as_litellm(routes([run], plan), models_of([run], plan))
    config = yaml.safe_load(text)
    named = {entry["model_name"]: entry["litellm_params"] for entry in config["model_list"]}
    assert "secret" not in text
    assert named["code"] == {"model": "anthropic/claude", "api_key": "os.environ/ANTHROPIC_API_KEY"}
    assert named["code:fallback"] == {
        "model": "openai/org/big",
        "api_base": "http://box:8000/v1",
        "api_key": "none",
    }
    assert named["Current events:cheap"]["api_version"] == "1"
    assert {"code": ["code:fallback"]} in config["router_settings"]["fallbacks"]
    with pytest.raises(BadInput, match="needs a provider"):
        as_litellm(routes([run]), {})


def test_the_command(folder):
    found = json_of("route", folder, "--task", "code", "--max-cost", "0.001")
    assert [route["primary"]["model"] for route in found["routes"]] == ["near", "near", "tiny"]
    refusal = peerjury("route", folder, "--task", "cod", status=2).stderr
    assert "Unknown task 'cod'" in refusal and "Current events" in refusal


def test_a_model_that_scores_higher_on_two_questions_is_not_said_to_be_led(tmp_path):
    def ballot(number):
        scores = {"steady": 6 + number % 2, "weak": 3, **({"rare": 10} if number < 2 else {})}
        marks = tuple(Mark(model=model, score=score) for model, score in scores.items())
        return JudgmentCast(question=str(number), judge="j", role="peer", mode="blind", marks=marks)

    best = routes([open_tables(write_log(tmp_path, map(ballot, range(20))))]).routes[0]
    assert best.primary.model == "steady"
    assert best.notes == ["Scoring higher, but on too few questions to be chosen: rare."]


def test_benchmarks_are_routed_by_without_a_run():
    table = ROOT / "examples" / "benchmarks.csv"
    found = json_of("route", "--benchmarks", table)
    best = next(route for route in found["routes"] if route["tier"] == "best")
    assert (best["task"], best["primary"]["model"]) == ("code", "logician")
    assert [task["source"] for task in found["tasks"]] == ["benchmarks"]
    assert "--benchmarks" in peerjury("route", status=2).stderr
