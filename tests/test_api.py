"""Tables in, tables and events out, and a notebook's event loop."""

import asyncio
import html
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import peerjury
from peerjury.actors.simulator.server import SimulatedServer
from peerjury.plans.loading import load_plan
from tests.support import engine, records

ROWS = [
    {"id": 1, "text": "Name a <b>prime</b>.", "reference": 7, "category": "sums"},
    {"id": 2, "messages": [{"role": "user", "content": "Capital of Peru?"}], "reference": "Lima"},
]
SCORES = [
    {"question": question, "judge": "j", "model": model, "score": score}
    for question in range(3)
    for model, score in (("a", 8.1), ("b", 4))
]


def plan(questions, **more):
    models = [{"name": name, "model": f"simulated/{name}"} for name in "abc"]
    return {"models": models, "tournament": {"questions": questions, "modes": ["blind"], **more}}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return peerjury.run(plan(ROWS), tmp_path_factory.mktemp("run"), use_ray=False)


def test_frames_and_arrow_tables_are_the_same_questions_as_rows(run, tmp_path):
    frame = pd.DataFrame(ROWS)
    arrow = pa.Table.from_pandas(frame.astype({"reference": str}))
    for number, table in enumerate((frame, frame.set_index("id"), arrow)):
        other = peerjury.run(plan(table), tmp_path / str(number), use_ray=False)
        assert other.table("questions") == run.table("questions")
    assert peerjury.run(plan(frame), run, use_ray=False).seq == run.seq


def test_tables_in_memory_are_never_written_to_a_file(run, tmp_path):
    answers = run.table("answers").select(["question", "question_text", "model", "answer"])
    judges = [{"name": "j", "model": "simulated/j", "roles": ["judge"]}]
    jury = {"models": judges, "jury": {"rubric": "Is it right?", "items": answers}}
    reused = {"models": judges, "tournament": {"answers": answers.to_pylist(), "modes": ["blind"]}}
    assert load_plan(jury).path_of(load_plan(jury).jury.items).arrow == answers
    for name, given in {"jury": jury, "reused": reused}.items():
        assert len(peerjury.run(given, tmp_path / name, use_ray=False).table("answers")) == 6
    frame = pd.DataFrame({"id": ["m-1"], "name": ["M One"]})
    audit = load_plan({"models": plan(ROWS)["models"], "audit": {"catalogue": frame}}).audit
    assert [each.id for each in audit.catalogue] == ["m-1"]


def test_an_arrow_table_is_imported_once(tmp_path):
    first = peerjury.import_tables(pa.Table.from_pylist(SCORES[:2]), tmp_path).seq
    assert peerjury.import_tables(pa.Table.from_pylist(SCORES[:2]), tmp_path).seq == first
    assert peerjury.import_tables(pa.Table.from_pylist(SCORES[2:4]), tmp_path).seq > first


def test_one_column_serves_as_the_questions():
    texts = ["Why?", "How?"]
    columns = (texts, pd.Series(texts), pa.chunked_array([texts]), pa.array(texts), np.array(texts))
    assert len({peerjury.check(plan(each), offline=True).estimate for each in columns}) == 1


def test_a_plan_that_holds_rows_serves_arbiters_and_a_single_trace(run, tmp_path):
    arbiter = {"name": "chief", "model": "simulated/chief", "roles": ["arbiter"]}
    copy = shutil.copytree(run.path, tmp_path / "run")
    assert peerjury.arbitrate(copy, plan(ROWS) | {"models": [arbiter]}, use_ray=False).seq > run.seq
    jury = {"rubric": "Is it right?", "items": run.table("answers")}
    assert peerjury.judge("Lima.", {"models": plan(ROWS)["models"], "jury": jury}).opinions


def test_tables_and_events_come_out(run):
    sizes = [len(run.table(name)) for name in ("questions", "answers", "scores", "battles")]
    assert sizes == [2, 6, 18, 0]
    assert "winner" in run.table("battles").column_names
    assert len(run.table("calls")) == len(records(run.path, "CallRecorded"))
    assert [event["seq"] for event in run.events()] == list(range(1, run.seq + 1))
    with pytest.raises(peerjury.BadInput, match="scores"):
        run.table("score")


def test_tables_go_back_in(run, tmp_path):
    again = peerjury.import_tables([run.table("answers"), run.table("scores")], tmp_path / "again")
    assert again.report().standings[0].peer_score == run.report().standings[0].peer_score
    narrow = pd.DataFrame(SCORES).astype({"score": np.float32})
    for name, table in {"rows": SCORES, "frame": narrow}.items():
        imported = peerjury.import_tables(table, tmp_path / name, scale=(0, 10))
        assert imported.table("scores")["score"].to_pylist() == [8.1, 4] * 3


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ([{"id": 1, "text": "a"}, {"id": 1, "text": "b"}], "the table 'questions' row 2: the id"),
        ([], "the table 'questions' is empty"),
        (pd.DataFrame({"body": ["a"]}), "the table 'questions' has no column 'text'"),
        ({"text": ["a"]}, "list of rows"),
    ],
)
def test_a_bad_table_is_named_with_its_row(table, said):
    with pytest.raises(peerjury.BadInput, match=said):
        peerjury.check(plan(table), offline=True)


def test_a_report_shows_itself_and_keeps_text_as_text(run):
    report = run.report()
    frame = report._repr_html_()
    assert frame.count("<") == 2 and 'sandbox="allow-scripts"' in frame
    assert "&lt;b&gt;prime" in html.unescape(frame)
    assert "_repr_html_" not in report.to_dict()


def test_a_report_says_that_a_function_scored_it(run):
    def halved(judgment):
        return judgment.score / 2

    replay = run.replay(score=halved)
    for report in (run.report(score=halved), replay.after):
        assert "scoring function halved" in report.warnings[-1]
        assert "scoring function halved" in report._repr_html_()
    assert "scoring function" not in str(replay.before.warnings)


def test_the_loop_stays_free_and_a_cancelled_run_loses_no_call(out):
    async def notebook(plan):
        assert all(model.probe.ok for model in peerjury.check(plan).models)
        probes = len(server.requests)
        task = asyncio.create_task(peerjury.arun(plan, out, use_ray=False))
        while len(server.requests) < probes + 4:
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert records(out)[-1]["reason"] == "interrupted"
        run = await peerjury.arun(plan, out, use_ray=False)
        assert run.report().stopped.reason == "complete"
        assert len(run.table("calls")) == len(server.requests) - probes

    with SimulatedServer(engine.personas(latency_s=0.1)) as server:
        asyncio.run(notebook(engine.plan_for(server.url, model={"concurrency": 1})))
