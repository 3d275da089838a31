"""A rubric, criteria, a scale and flags, from the plan to the report."""

import json

import pytest

from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.app.running import run_plan
from peerjury.events.errors import BadInput
from peerjury.plans.loading import load_plan
from peerjury.projections.report import build_report
from tests.support import engine, records
from tests.support.panel import play, simulated_mind, simulated_plan, tables_of
from tests.support.runs import html_of, report_of

CRITERIA = {"tone": "Polite <b>and</b> brief", "grounded": "Uses only the context"}
JUDGED = {"rubric_file": "rubric.md", "criteria": CRITERIA, "scale": [0, 20], "flags": ["rude"]}
ROW = {"context": "Returns take 30 days.", "rubric": "It must give the days."}


def model(name, role, **persona):
    return {"name": name, "model": f"simulated/{name}", "roles": [role], "simulated": persona}


PANEL = [model("j1", "judge"), model("j2", "judge", noise=3), model("chief", "arbiter")]
CONTESTANTS = [
    model("warm", "answer", criteria={"tone": 2, "grounded": -2}),
    model("exact", "answer", criteria={"tone": -2, "grounded": 2}),
]


def carried_out(folder, plan, rows):
    (folder / "rubric.md").write_text("Follow Acme's policy.\n", "utf-8")
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)), "utf-8")
    run_plan(engine.saved(plan, folder), folder / "run", use_ray=False)
    return folder / "run"


@pytest.fixture(scope="module")
def tournament(tmp_path_factory):
    spec = {"questions": "rows.jsonl", "modes": ["blind"], **JUDGED}
    rows = [{"text": f"Question {n}?", **ROW} for n in range(10)]
    plan = {"models": CONTESTANTS + PANEL, "tournament": spec}
    return carried_out(tmp_path_factory.mktemp("tournament"), plan, rows)


@pytest.fixture(scope="module")
def jury(tmp_path_factory):
    asked = {"question_text": "Question?", "model": "bot", **ROW}
    rows = [{"question": f"q{n}", "answer": f"Answer {n}.", **asked} for n in range(4)]
    plan = {"models": PANEL, "jury": {"items": "rows.jsonl", **JUDGED}}
    return carried_out(tmp_path_factory.mktemp("jury"), plan, rows)


@pytest.mark.parametrize("kind", ["tournament", "jury"])
def test_they_reach_judges_arbiters_the_log_and_the_report(kind, request):
    run = request.getfixturevalue(kind)
    prompts = [each for each in exact_prompts(run) if each.step != "answer"]
    assert {each.model for each in prompts} == {"j1", "j2", "chief"}
    for each in prompts:
        parts = "Acme's policy", *CRITERIA.values(), ROW["context"], "Answer A"
        places = [each.text.index(part) for part in parts]
        assert "from 0 " in each.text and "to 20 " in each.text
        assert places == sorted(places) and ROW["rubric"] in each.text
        assert each.model == "chief" or ("rude" in each.text and "incorrect," not in each.text)
    marks = [mark for ballot in records(run, "JudgmentCast") for mark in ballot["marks"]]
    assert all([each["name"] for each in mark["criteria"]] == [*CRITERIA] for mark in marks)
    assert 10 < max(mark["score"] for mark in marks) <= 20
    report = report_of(run)
    assert (report.scale, [each.criterion for each in report.criteria]) == ((0, 20), [*CRITERIA])
    assert "Polite &lt;b&gt;and" in html_of(run)


def test_each_criterion_has_its_planted_leader_and_weights_replay_the_run(tournament):
    for each, leader in zip(report_of(tournament).criteria, ["warm", "exact"], strict=True):
        assert (each.leaders[0].model, each.leaders[0].real) == (leader, True)
        weighed = report_of(tournament, criterion_weights={each.criterion: 1}).standings[0]
        assert (weighed.model, weighed.adjusted_score) == (leader, each.standings[0].score)


def test_a_criterion_that_is_left_out_is_counted_and_never_scored():
    personas = {name: {} for name in "xyz"}
    plan = simulated_plan(personas, total_questions=2, modes=["blind"], criteria=["a1", "b1", "c1"])
    usual = simulated_mind(plan)

    def mind(work, prompt):
        if work.step != "judge":
            return usual(work, prompt)
        asked = prompt.schema["properties"]["A"]["properties"]
        assert [*asked][:3] == ["reason", "criteria", "score"]
        assert asked["criteria"]["required"] == ["a1", "b1", "c1"]
        parts = {"a1": 8} if work.model == "x" else {"a1": 8, "b1": 6}
        return json.dumps({k: {"reason": "So.", "criteria": parts, "score": 7} for k in "ABC"})

    report = build_report(tables_of(play(plan, mind=mind).events))
    assert [(each.scores, each.missing) for each in report.criteria] == [(12, 0), (8, 4), (0, 12)]
    assert {row.peer_score.value for row in report.criteria[1].standings} == {6}
    assert (report.criteria[2].standings, report.coverage.scores) == ([], 12)
    assert any("b1 in 4 of 12, c1 in 12 of 12" in warning for warning in report.warnings)


@pytest.mark.parametrize(
    ("tournament", "rules", "message"),
    [
        ({"scale": [5, 1]}, {}, "lowest score first"),
        ({"scale": 5}, {}, "the lowest and the highest"),
        ({"criteria": ["Tool use", "tool_use"]}, {}, "read alike"),
        ({"criteria": "tone"}, {}, "write names"),
        ({"rubric": " "}, {}, "the rubric is empty"),
        ({"criteria": ["tone"]}, {"criterion_weights": {"tune": 1}}, "no criterion 'tune'"),
        ({"ballot": "pairwise"}, {"criterion_weights": {"tone": 1}}, "score no criteria"),
    ],
)
def test_bad_settings_are_refused_before_any_call(tournament, rules, message):
    with pytest.raises(BadInput, match=message):
        load_plan({"tournament": tournament, "rules": rules})
