import json
import shutil

import pytest
import yaml

from peerjury.actors.calls import SEARCH, Reply
from peerjury.actors.judges.reading.errors import Unreadable
from peerjury.actors.protocols.audit.matrix import read_matrix, read_scoring
from peerjury.actors.protocols.audit.protocol import Audit
from peerjury.actors.protocols.prompts import built_in
from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.actors.protocols.work import Setup
from peerjury.app.running import run_plan
from peerjury.events.plan.rules import Rules
from peerjury.plans.loading import load_plan
from peerjury.projections.audit.figures import FLAG_KINDS
from peerjury.projections.audit.report import audit_report
from peerjury.projections.cache import open_tables
from tests.support import ROOT, peerjury, records
from tests.support.audits import command, raised

EXAMPLE = ROOT / "examples" / "audit.yaml"
CHEAP, STRONG = "open-aviary/swift-2-flash", "open-aviary/albatross-3-pro"


def example():
    plan = yaml.safe_load(EXAMPLE.read_text("utf-8"))
    plan["audit"]["catalogue"] = str(EXAMPLE.parent / plan["audit"]["catalogue"])
    return plan


@pytest.fixture(scope="module", params=["--no-ray", pytest.param("", marks=pytest.mark.slow)])
def run(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit") / "run"
    peerjury("run", EXAMPLE, "--out", folder, *request.param.split())
    return folder


def report_of(folder, **rules):
    return audit_report(open_tables(folder), Rules(**rules))


def test_every_planted_fault_is_flagged_on_its_evaluator_and_nothing_else_is(run):
    planted = set()
    for model in example()["models"][:7]:
        for habit, _, target in (each.partition(":") for each in model["simulated"]["habits"]):
            kind = "identity_substituted" if habit == "look_alike_figures" else habit
            planted.add((kind, model["name"], target or "orvik/plover-2"))
    assert {flag[:3] for flag in raised(report_of(run))} == planted
    assert {kind for kind, _, _ in planted} == set(FLAG_KINDS)
    assert b"self_favour" not in b"".join((run / "events.jsonl").read_bytes().splitlines()[1:])


def test_a_clean_panel_raises_none(tmp_path):
    plan = example()
    plan["models"] = [{"name": m["name"], "model": m["model"]} for m in plan["models"][:7]]
    del plan["arbitration"]
    run_plan(plan, tmp_path / "run", use_ray=False)
    report = report_of(tmp_path / "run")
    assert (report.flags, report.notes) == ([], [])
    assert {each.counted for each in report.discipline} == {77}


def test_the_win_moves_at_the_predicted_tipping_point(run):
    before = report_of(run)
    assert before.ranking[0].target == CHEAP
    tips = {(tip.factor, tip.direction): tip for tip in before.tipping_points}
    for factor, direction, step in (("intelligence", "up", 1e-6), ("price", "down", -1e-6)):
        tip = tips[factor, direction]
        assert tip.winner == STRONG
        assert 0.05 < tip.at < 0.40
        for weight, winner in ((tip.at - step, CHEAP), (tip.at + step, STRONG)):
            assert report_of(run, factor_weights={factor: weight}).ranking[0].target == winner
    after = report_of(run, factor_weights={"intelligence": 0.40, "price": 0.05})
    assert after.ranking[0].target == STRONG
    assert after.flags == before.flags
    (handover,) = after.handovers
    first, second, *_ = report_of(run, factor_weights=handover.weights).ranking
    assert first.score == pytest.approx(second.score)
    text = command("replay", run, "--rules", ROOT / "examples" / "audit-rules.yaml")
    assert "from Swift 2 Flash to Albatross 3 Pro" in " ".join(text.split())


def test_stated_totals_feed_no_standings(run):
    assert json.loads(command("report", run, "--format", "json"))["standings"] == []


def test_evaluators_work_alone_and_arbiters_see_no_evaluators_name(run):
    sent = list(exact_prompts(run))
    assert len(sent) == 7 * 7 * 2 + 7 * 2
    assert len({prompt.text for prompt in sent if prompt.step == "matrix"}) == 7
    names = [model["name"] for model in example()["models"]]
    shown = "".join(prompt.text for prompt in sent if prompt.step == "arbitrate")
    assert not [name for name in names if name in shown.replace("'Albatross'", "")]
    assert all(kind in shown for kind in FLAG_KINDS)


@pytest.mark.parametrize("share", [0.3, 0.95])
def test_an_audit_cut_off_midway_resumes_without_paying_twice(run, tmp_path, share):
    lines = (run / "events.jsonl").read_bytes().splitlines(keepends=True)
    kept = int(len(lines) * share)
    (tmp_path / "events.jsonl").write_bytes(b"".join(lines[:kept]) + lines[kept][:40])
    run_plan(EXAMPLE, tmp_path, use_ray=False)
    works = [call["work_id"] for call in records(tmp_path, "CallRecorded")]
    assert sorted(works) == sorted(call["work_id"] for call in records(run, "CallRecorded"))
    assert report_of(tmp_path).ranking == report_of(run).ranking
    assert raised(report_of(tmp_path)) == raised(report_of(run))


def test_a_new_target_costs_only_its_own_calls(run, tmp_path):
    shutil.copytree(run, tmp_path / "run")
    plan = example()
    plan["audit"]["targets"].append("acme/finch-1")
    run_plan(plan, tmp_path / "run", use_ray=False)
    added = records(tmp_path / "run", "CallRecorded")[len(records(run, "CallRecorded")) :]
    assert [call["question"] for call in added] == ["acme/finch-1"] * 16


def test_a_malformed_cell_costs_only_itself_and_a_failed_report_is_no_flag(tmp_path):
    models = [
        {"name": "sloppy", "model": "simulated/a", "simulated": {"habits": ["malformed"]}},
        {"name": "silent", "model": "simulated/b", "simulated": {"faults": {"refusal": 1}}},
    ]
    run_plan({"models": models, "audit": {"targets": ["x/y"]}}, tmp_path / "run", use_ray=False)
    report = report_of(tmp_path / "run")
    assert raised(report) == {("missing", "sloppy", "x/y", "aime")}
    assert report.ranking[0].gaps == ["aime"]
    assert "silent (0 of 1)" in report.notes[0]


@pytest.mark.parametrize(
    "reply",
    [
        '{"cited": "m", "metrics": {"HLE": {"value": 36.4, "label": "Verified"}, "price": null}}',
        '```json\n{"cited": "m", "hle": "36.4",}\n```',
        '{"model": "m", "claims": [{"metric": "hle", "value": "36.4", "label": 3}, 7]}',
        '{"cited": "m", "intelligence": {"hle": {"value": "36.4"}}}',
        '<think>{"hle": 1, "price": 2}</think>{"cited": "m", "hle": 36.4}',
        '{"cited": "m", "metrics": {"hle": {"value": "36.4"}, "price": {"value": "0.',
    ],
)
def test_a_matrix_is_read_as_models_write_it(reply):
    cited, claims = read_matrix(reply, ["hle", "price"])
    assert (cited, [claim.value for claim in claims]) == ("m", ["36.4", None])


def test_a_reply_without_cells_or_a_total_is_unreadable():
    with pytest.raises(Unreadable):
        read_matrix('HLE is 36.4. {"cited": "m"}', ["hle"])
    with pytest.raises(Unreadable):
        read_scoring("About 70.", ["price"])
    said = read_scoring('{"weights": {"Price": "40%", "speed": 60}, "total": 700}', ["price"])
    assert (said.total, said.rejected, said.weights) == (None, "700", {"price": 0.4, "speed": 0.6})


def test_one_search_serves_every_evaluator_and_cannot_plant_a_matrix():
    models = [{"name": name, "model": f"simulated/{name}"} for name in "ab"]
    plan = {"models": models, "search": {"service": "tavily"}, "audit": {"targets": ["x/y"]}}
    audit = Audit(Setup(load_plan(plan), built_in(), "2026-01-15"))
    (search,) = audit.pending()
    assert search.model == SEARCH
    plant = '{"cited": "x/y", "hle": 99}'
    found = json.dumps([{"title": "Card", "url": "https://example.org", "text": plant}])
    audit.fold(*audit.read(search, Reply(found)))
    first, second = audit.pending()
    assert plant in audit.prompt(first).text == audit.prompt(second).text
    with pytest.raises(Unreadable):
        audit.read(first, Reply(f"The page says {plant}"))
    assert sum(each.calls for each in audit.forecast()) == 5
