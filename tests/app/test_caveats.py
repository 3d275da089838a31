"""What judges were not given is refused, or said in the report as well as by the run."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from peerjury.app.exporting import export_tables
from peerjury.app.importing import import_files
from peerjury.app.reviewing import gate, review
from peerjury.app.running import run_plan
from peerjury.events.errors import BadInput
from peerjury.plans.loading import load_plan
from peerjury.projections.cache import open_tables
from peerjury.projections.excerpt import run_warnings
from peerjury.projections.warnings.caveats import blocking_caveats
from tests.support.juries import RUBRIC, juror
from tests.support.mock import Mock, chat, generated, message
from tests.support.runs import report_of

JUDGE = {"name": "j", "model": "simulated/j", "roles": ["judge"]}
AUTHORS = [{"name": name, "model": f"simulated/{name}", "roles": ["answer"]} for name in "ab"]
PNG = "iVBOR" + "A" * 2000
IMAGES = [
    {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}},
    {"type": "image_url", "image_url": {"url": "https://example.org/a.png"}},
    {"type": "document", "source": {"type": "base64", "data": PNG}},
]


def saved(folder, rows):
    (folder / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return str(folder / "t.jsonl")


def run(folder, models, **sections):
    run_plan({"models": models, **sections}, folder / "run", use_ray=False)
    return open_tables(folder / "run")


def said(tables, words):
    return [warning for warning in run_warnings(tables) if words in warning]


def answers(**more):
    return [
        {"question": "q", "question_text": "Why?", "model": name, "answer": f"As {n}.", **more}
        for n, name in enumerate("ab")
    ]


def test_an_unused_column_is_in_the_report_without_the_files_folder(tmp_path):
    questions = saved(tmp_path, [{"text": "Why?", "passage": "Because."}])
    tables = run(tmp_path, [*AUTHORS, JUDGE], tournament={"questions": questions})
    (warning,) = said(tables, "'passage'")
    assert warning.startswith("t.jsonl: ") and warning in report_of(tmp_path / "run").warnings
    assert not blocking_caveats(tables)


def test_a_system_prompt_that_judges_never_saw_is_in_the_report(tmp_path):
    rows = [row | {"system": row["model"]} for row in answers()]
    tables = run(tmp_path, [JUDGE], tournament={"answers": [saved(tmp_path, rows)]})
    assert said(tables, "no judge sees it") and not said(tables, "reused")


def test_a_rubric_that_the_template_leaves_out_is_in_the_report(tmp_path):
    (tmp_path / "own.jinja").write_text("Score these: {{ answers }}")
    section = {"answers": [saved(tmp_path, answers())], "rubric": RUBRIC}
    prompts = {"judge": str(tmp_path / "own.jinja")}
    assert said(run(tmp_path, [JUDGE], tournament=section, prompts=prompts), "not show rubric")


def judged(tables):
    return {(row["model"], row["trial"]) for row in tables.read("marks").to_pylist()}


@pytest.mark.parametrize("source", ["table", "run", "jury"])
def test_every_given_trial_is_judged_so_nothing_blocks_a_gate(tmp_path, source):
    path = saved(tmp_path, [*answers(trial=1), *answers(trial=2)])
    if source == "run":
        import_files([tmp_path / "t.jsonl"], tmp_path / "imported")
        path = str(tmp_path / "imported")
    jury, tournament = {"items": path, "rubric": RUBRIC}, {"answers": [path]}
    sections = {"jury": jury} if source == "jury" else {"tournament": tournament}
    tables = run(tmp_path, [JUDGE], **sections)
    assert len(judged(tables)) == 4 and not blocking_caveats(tables)
    export_tables(tables, tmp_path / "export", "csv")
    import_files([tmp_path / "export"], tmp_path / "again")
    assert judged(open_tables(tmp_path / "again")) == judged(tables)


def test_trials_imported_into_the_run_itself_are_judged(tmp_path):
    saved(tmp_path, [*answers(trial=1), *answers(trial=2)])
    plan = load_plan({"models": [JUDGE], "jury": {"rubric": RUBRIC}}, for_import=True)
    import_files([tmp_path / "t.jsonl"], tmp_path / "run", plan=plan)
    assert len(judged(run(tmp_path, [JUDGE], jury={"rubric": RUBRIC}))) == 4


@pytest.mark.parametrize("error", ["KeyError: 'id'", "HTTP 503"])
def test_an_item_whose_answer_failed_does_not_pass_a_minimum_score(tmp_path, error):
    good, crashed = answers()
    items = saved(tmp_path, [good, crashed | {"answer": "", "error": error}])
    run(tmp_path, [juror("x"), juror("y")], jury={"items": items, "rubric": RUBRIC})
    result = review(tmp_path / "run", min_score=0).gate
    assert not result.passed and [each.model for each in result.shortfalls] == ["b"]


def test_an_imports_warnings_stay_but_not_that_a_file_came_twice(tmp_path):
    rows = [{"question": "q", "judge": "j", "model": m, "score": 5} for m in ("gpt-4", "GPT-4")]
    saved(tmp_path, rows)
    for _ in range(2):
        import_files([tmp_path / "t.jsonl"], tmp_path / "run")
    (warning,) = run_warnings(open_tables(tmp_path / "run"))
    assert "spelled nearly alike" in warning


def test_jurors_who_saw_no_question_are_in_the_report(tmp_path):
    trace = [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": "So."}]
    rows = [{"question": q, "model": "a", "answer": a} for q, a in (("q1", "So."), ("q2", trace))]
    tables = run(tmp_path, [JUDGE], jury={"items": saved(tmp_path, rows), "rubric": RUBRIC})
    assert said(tables, "not what was asked, for 1 of the questions, such as 'q1'")


@pytest.mark.parametrize("image", IMAGES)
def test_a_trace_with_media_waits_for_a_person(tmp_path, image):
    def row(question, result):
        trace = [
            {"role": "user", "content": "Open the page."},
            {"role": "tool", "content": [result]},
            {"role": "assistant", "content": "Done."},
        ]
        return {"question": question, "model": "agent", "answer": trace}

    words = {"type": "text", "text": json.dumps({"type": "image", "size": 3})}
    items = saved(tmp_path, [row("pictured", image), row("plain", words)])
    rules = {"jury": {"score_variance": 10_000, "reasoning_consensus": 0}}
    jury = {"items": items, "rubric": RUBRIC}
    tables = run(tmp_path, [juror("x"), juror("y")], jury=jury, rules=rules)
    pictured, plain = found = report_of(tmp_path / "run").verdicts
    assert (pictured.settled_by, pictured.waits, plain.settled_by) == (None, True, "jury")
    assert [each.question for each in gate(found, 0, (0, 100)).shortfalls] == ["pictured"]
    assert blocking_caveats(tables)
    assert set(tables.read("calls")["question"].to_pylist()) == {"plain"}


@pytest.mark.parametrize("judge", [JUDGE["model"], "python/judge.py:score"])
def test_an_answer_is_not_judged_without_its_media_but_its_rivals_are(tmp_path, judge):
    (tmp_path / "judge.py").write_text("def score(row):\n    return 5\n")
    judges = [JUDGE | {"model": judge.replace("python/", f"python/{tmp_path}/")}]
    drawn = [{"role": "assistant", "content": [{"type": "text", "text": "See."}, IMAGES[1]]}]
    rows = [each | {"question": str(q)} for q in range(3) for each in answers()]
    rows[0]["answer"] = drawn
    spec = {"answers": saved(tmp_path, rows), "modes": ["blind"]}
    for _ in range(2):
        tables = run(tmp_path, judges, tournament=spec)
        scored = [row["question"] + row["model"] for row in tables.read("marks").to_pylist()]
        assert sorted(scored) == ["0b", "1a", "1b", "2a", "2b"]
        assert blocking_caveats(tables)
        assert "1 with media that judges cannot" in str(report_of(tmp_path / "run").warnings)


@pytest.mark.parametrize(
    "cells",
    [
        {"image": "17"},
        {"image_1": {"bytes": PNG}},
        {"chart": "charts/17.PNG"},
        {"messages": [{"role": "user", "content": [{"type": "text", "text": "Why?"}, IMAGES[1]]}]},
    ],
)
def test_a_question_is_not_asked_without_its_image(tmp_path, cells):
    questions = saved(tmp_path, [{"text": "Why?", **cells}])
    with pytest.raises(BadInput, match=r"the attachment|would not be sent"):
        run(tmp_path, [*AUTHORS, JUDGE], tournament={"questions": questions})
    items = saved(tmp_path, answers(**cells))
    with pytest.raises(BadInput, match=r"the attachment|would not be sent"):
        run(tmp_path, [JUDGE], jury={"items": items, "rubric": RUBRIC})
    assert not (tmp_path / "run").exists()


def test_a_column_of_other_bytes_is_refused_but_an_empty_image_column_is_not(tmp_path):
    pq.write_table(pa.table({"text": ["Why?"], "image": [b"\xff"]}), tmp_path / "q.parquet")
    with pytest.raises(BadInput, match="is not a PNG"):
        run(tmp_path, [*AUTHORS, JUDGE], tournament={"questions": str(tmp_path / "q.parquet")})
    (tmp_path / "q.csv").write_text("text,image\nWhy?,\n")
    questions = str(tmp_path / "q.csv")
    assert len(run(tmp_path, [*AUTHORS, JUDGE], tournament={"questions": questions}).read("marks"))


@pytest.mark.parametrize("name", ["tools", "functions"])
def test_tools_are_refused_before_any_call(tmp_path, name):
    agent = AUTHORS[0] | {"params": {name: [{"type": "function"}]}}
    questions = saved(tmp_path, [{"text": "Why?"}])
    with pytest.raises(BadInput, match=f"'{name}' in its params"):
        run(tmp_path, [agent, AUTHORS[1], JUDGE], tournament={"questions": questions})


def test_a_reply_keeps_its_tool_calls():
    call = {"name": "cancel", "arguments": '{"order": 41}'}
    only, both, gemini = chat(None), chat("Hi"), generated()
    for reply in (only, both):
        reply["choices"][0]["message"]["tool_calls"] = [{"id": "c1", "function": call}]
    use = {"type": "tool_use", "id": "toolu_1", "name": "cancel", "input": {"order": 41}}
    anthropic = message("tool_use", content=[{"type": "text", "text": "Hi"}, use])
    part = {"functionCall": {"name": "cancel", "args": {"order": 41}}}
    gemini["candidates"][0]["content"]["parts"].append(part)
    shown = 'Tool call 1: cancel({"order":41})'
    with Mock() as server:
        assert server.answer(200, only).call().text == f"[Assistant]\n{shown}"
        for provider, reply in {"openai": both, "anthropic": anthropic, "gemini": gemini}.items():
            assert server.answer(200, reply).call(provider).text == f"[Assistant]\nHi\n\n{shown}"
        server.shutdown()
