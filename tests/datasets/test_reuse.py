"""`tournament.answers`: what is taken from tables and earlier runs, and what is paid for."""

import copy
import shutil
from collections import Counter

import pyarrow as pa
import pytest

import peerjury
from peerjury.actors.driver import ProgressListener
from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.app.checking import check_plan
from peerjury.app.running import run_plan
from peerjury.app.verifying import verify
from peerjury.events.errors import BadInput, LogDamaged
from tests.support import ROOT, cut_log, data, engine, records
from tests.support.imports import command, saved

PRICE = {"input": 1, "output": 2}
QUESTIONS = [
    {"id": "plain", "text": "Why is the sky blue?"},
    {"id": "turns", "turns": ["Name a metal.", "And its symbol?"]},
    {"id": "chat", "messages": [{"role": "user", "content": "Refund?"}], "context": "None given."},
]


def model(name, *roles, **more):
    return {"name": name, "model": f"simulated/{name}", "roles": roles, "price": PRICE, **more}


JUDGE = model("judge", "judge")
ANN, BOB = model("ann", "answer", version="v1", lab="acme"), model("bob", "answer")


def plan(*models, **tournament):
    named = {key: str(value) for key, value in tournament.items() if hasattr(value, "exists")}
    return {"models": [*models, JUDGE], "tournament": {"modes": ["blind"], **tournament, **named}}


def run(plan, out, stop="complete", **options):
    heard = []
    listener = ProgressListener(heard.append)
    assert run_plan(plan, out, use_ray=False, listener=listener, **options).reason == stop
    assert verify(out).ok
    return "\n".join(heard)


def calls(out, step="answer"):
    return Counter(c["model"] for c in records(out, "CallRecorded") if c["step"] == step)


def judged(out):
    ballots = records(out, "JudgmentCast")
    return Counter(m["model"] for b in ballots for m in b["marks"] if not m.get("anchor"))


def rows(*models, questions=("q1", "q2"), **more):
    return [
        {"question": q, "question_text": f"What is {q}?", "model": m, "answer": f"{m}: {q}", **more}
        for m in models
        for q in questions
    ]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    run(plan(ANN, BOB, questions=saved(folder, QUESTIONS, "questions.jsonl")), folder / "main")
    return folder / "main"


@pytest.fixture
def asked(first):
    return first.parent / "questions.jsonl"


@pytest.mark.parametrize("design", [{"rubric": "Be brief."}, {"ballot": "pairwise"}])
def test_a_run_is_judged_again_and_only_the_judging_is_priced_and_paid(first, tmp_path, design):
    again = plan(answers=first, **design)
    estimate = check_plan(again, offline=True).estimate
    run(again, tmp_path)
    assert not calls(tmp_path)
    assert estimate.calls == calls(tmp_path, "judge").total() > 0
    said = lambda out: {  # noqa: E731
        (a["question"], a["model"]): (a["text"], a.get("earlier"))
        for a in records(out, "AnswerGiven")
    }
    assert said(tmp_path) == said(first)
    for answer in records(tmp_path, "AnswerGiven"):
        line = records(first)[answer["origin"]["line"] - 1]
        assert (line["hash"], line["text"]) == (answer["origin"]["sha256"], answer["text"])
    found, before = engine.report(tmp_path), engine.report(first)
    assert [each.model for each in found.cost.by_model] == ["judge"]
    assert found.cost.usd == pytest.approx(found.cost.by_model[0].usd)
    prices = [{t.model: t.usd_per_answer for t in r.tradeoffs} for r in (found, before)]
    assert prices[0] == pytest.approx(prices[1])
    assert all(prompt.text for prompt in exact_prompts(tmp_path))
    assert "already finished" in run(again, tmp_path)


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"version": "v2"}, "version"),
        ({"system": "Be kind."}, "system prompt"),
        ({"effort": "low"}, "effort"),
        ({"model": "simulated/other"}, "model"),
    ],
)
def test_a_changed_contestant_is_asked_again(first, asked, tmp_path, change, word):
    heard = run(plan(ANN | change, BOB, questions=asked, answers=first), tmp_path)
    assert calls(tmp_path) == {"ann": 4}
    assert "3 answers not reused" in heard
    assert f"the {word} of ann changed" in heard


def test_settings_are_remembered_through_a_run_that_only_judged(first, tmp_path):
    run(plan(answers=first), between := tmp_path / "between")
    run(plan(ANN, BOB | {"system": "Be kind."}, answers=between), tmp_path / "last")
    assert calls(tmp_path / "last") == {"bob": 4}


def test_a_changed_question_is_asked_again_and_a_moved_one_is_not(first, tmp_path):
    changed = copy.deepcopy(QUESTIONS)
    changed[0]["id"], changed[2]["context"] = "moved", "Within 30 days."
    questions = saved(tmp_path, changed, "questions.jsonl")
    heard = run(plan(ANN, BOB, questions=questions, answers=first), out := tmp_path / "run")
    assert {c["question"] for c in records(out, "CallRecorded") if c["step"] == "answer"} == {
        "chat"
    }
    assert "2 answers not reused (first to 'chat'), since the question's context changed" in heard


def test_a_judge_enters_with_its_answers_and_is_asked_for_no_more(tmp_path):
    table = saved(tmp_path, rows("x") + rows("judge", questions=["q1"]), "a.jsonl")
    run(plan(model("second", "judge"), answers=table), out := tmp_path / "run")
    assert not calls(out)
    assert judged(out) == {"x": 4, "judge": 2}


def test_a_table_serves_a_version_only_if_it_states_it(tmp_path):
    table = saved(tmp_path, rows("ann", "x"), "a.jsonl")
    assert "the table states none" in run(plan(ANN, answers=table), tmp_path / "one")
    assert calls(tmp_path / "one") == {"ann": 2}
    run(plan(ANN, answers={"file": str(table), "set": {"version": "v1"}}), tmp_path / "two")
    assert not calls(tmp_path / "two")


def test_own_failures_stay_and_outages_are_asked_again(tmp_path):
    table = rows("x", questions=["q1", "q2", "q3"])
    for name in ("bob", "y"):
        table += rows(name, questions=["q1"])
        table += rows(name, questions=["q2"], answer="", error="No.", failure="refusal")
        table += rows(name, questions=["q3"], answer="", error="HTTP 503")
    given = plan(BOB, answers=saved(tmp_path, table, "a.jsonl"))
    out = tmp_path / "run"
    assert "no fault of bob" in run(given, out)
    assert calls(out) == {"bob": 1}
    failed = {(f["model"], f["reason"]) for f in records(out, "WorkFailed")}
    assert failed == {("bob", "refusal"), ("y", "refusal"), ("y", "error")}
    assert "already finished" in run(given, out)
    run(given, out, retry_failed=True)
    assert calls(out) == {"bob": 2}
    saved(tmp_path, rows("y", questions=["q3"]), "a.jsonl")
    run(given, out)
    assert judged(out) == {"x": 3, "bob": 3, "y": 2}


@pytest.mark.parametrize("fate", ["gone", "damaged", "unnamed"])
def test_a_run_resumes_whatever_became_of_its_source(tmp_path, fate):
    table = saved(tmp_path, rows("x", "y"), "a.jsonl")
    questions = saved(tmp_path, "id,text\nq1,What is q1?\nq2,What is q2?\n")
    given = plan(BOB, answers=table, **({"questions": questions} if fate == "unnamed" else {}))
    run(given, out := tmp_path / "run")
    cut_log(out, records(out, "CallRecorded")[0]["seq"] - 1)
    if fate == "gone":
        table.unlink()
    elif fate == "unnamed":
        del given["tournament"]["answers"]
    else:
        saved(tmp_path, "{", "a.jsonl")
    heard = run(given, out)
    assert fate == "unnamed" or "goes on with the answers" in heard
    assert calls(out) == {"bob": 2}
    assert judged(out) == {"x": 2, "y": 2, "bob": 2}


def test_a_resume_refuses_to_keep_a_stale_answer(first, tmp_path):
    run(plan(ANN, answers=first), tmp_path)
    with pytest.raises(BadInput, match="under another version of ann"):
        run(plan(ANN | {"version": "v2"}, answers=first), tmp_path)


@pytest.mark.parametrize("own_questions", [True, False])
def test_answers_imported_with_a_plan_are_judged_and_not_paid_for(tmp_path, own_questions):
    questions = saved(tmp_path, "id,text\nq1,What is q1?\nq2,What is q2?\n")
    given = plan(ANN, BOB, **({"questions": questions} if own_questions else {}))
    table = rows("ann", "x") + rows("bob", questions=["q1"])
    peerjury.import_tables(table, out := tmp_path / "run", plan=given)
    run(given, out)
    assert calls(out) == {"bob": 1}
    assert judged(out) == {"ann": 2, "bob": 2, "x": 2}
    assert all(prompt.text for prompt in exact_prompts(out))
    assert "already finished" in run(given, out)


def test_rows_arrow_and_an_imported_run_mix(tmp_path):
    peerjury.import_tables(rows("x"), tmp_path / "imported")
    mapped = {
        "file": [{"question": "q1", "reply": {"text": "Hm."}}],
        "map": {"answer": "reply.text"},
        "set": {"model": "w"},
    }
    answers = [tmp_path / "imported", rows("y"), pa.Table.from_pylist(rows("z")), mapped]
    peerjury.run(plan(answers=answers), out := tmp_path / "run", use_ray=False)
    assert judged(out) == {"x": 2, "y": 2, "z": 2, "w": 1}


def test_a_sparse_design_with_gaps_is_priced_exactly(tmp_path):
    questions = [f"q{n}" for n in range(6)]
    table = rows("x", "y", "z", questions=questions)[1:-2]
    judges = model("j2", "judge"), model("j3", "judge")
    for ballot in ("scores", "pairwise"):
        given = plan(BOB, *judges, judges_per_answer=1, ballot=ballot)
        given["tournament"]["answers"] = str(saved(tmp_path, table, "a.jsonl"))
        estimate = check_plan(given, offline=True).estimate
        run(given, out := tmp_path / ballot)
        assert estimate.calls == len(records(out, "CallRecorded"))
        assert calls(out) == {"bob": 6}


def test_two_versions_under_one_name_must_be_told_apart(first, asked, tmp_path):
    run(plan(ANN | {"version": "v2"}, BOB, questions=asked, answers=first), new := tmp_path / "new")
    with pytest.raises(BadInput, match="ann differs in its version"):
        run(plan(answers=[str(first), str(new)]), tmp_path / "both")
    old = {"file": str(first), "set": {"model": "old-{model}"}}
    run(plan(answers=[old, str(new)]), tmp_path / "both")
    assert set(judged(tmp_path / "both")) == {"ann", "bob", "old-ann", "old-bob"}


def test_a_resume_leaves_a_source_that_now_holds_another_version(first, asked, tmp_path):
    main = shutil.copytree(first, tmp_path / "main")
    run(plan(answers=main), out := tmp_path / "run")
    shutil.rmtree(main)
    run(plan(ANN | {"version": "v2"}, BOB, questions=asked, answers=first), main)
    heard = run(plan(answers=main), out)
    assert "ann differs in its version from the one that the run holds" in heard
    assert "already finished" in heard


def test_an_export_keeps_versions_and_a_package_verifies(first, tmp_path):
    run(plan(answers=first), out := tmp_path / "run")
    command("export", out, "--format", "package", "--out", tmp_path / "package")
    assert verify(tmp_path / "package").problems == []
    command("export", out, "--format", "csv", "--out", tmp_path / "csv")
    run(plan(ANN, BOB, answers=tmp_path / "csv/answers.csv"), tmp_path / "again")
    assert not calls(tmp_path / "again")


def test_a_watch_will_not_reuse_the_answers_that_it_watches(first, tmp_path):
    path = engine.saved(plan(ANN, answers=first) | {"monitoring": {}}, tmp_path)
    refused = command("watch", path, "--out", tmp_path / "watch", "--once", status=2)
    assert "would never see a change" in " ".join(refused.output.split())


BARE = "question,model,answer\n7,x,Yes\n7,y,No\n"


@pytest.mark.parametrize(
    ("table", "more", "message"),
    [
        (BARE, {}, "by id alone"),
        (BARE, {"questions": "id,text\nq1,Why?\n"}, "no question id in .* matches"),
        (BARE + "7,x,Maybe\n", {}, "'x' already has a different answer"),
        (BARE, {"questions_per_model": 2}, "questions_per_model or answers"),
        (None, {}, "no table or run"),
        ("question,model,answer\n0,x,A\n1,y,B\n", {"questions": "text\nWhy?\nHow?\n"}, "from 0"),
    ],
)
def test_bad_answers_are_refused_before_anything_is_written(tmp_path, table, more, message):
    file = saved(tmp_path, table) if table else tmp_path / "absent.csv"
    if "questions" in more:
        more = {"questions": saved(tmp_path, more["questions"], "questions.csv")}
    with pytest.raises(BadInput, match=message):
        run(plan(answers=file, **more), tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "nothing", [None, " ", "<think>Hm, so", [{"role": "user", "content": "What is q2?"}]]
)
def test_a_blank_answer_is_a_failure_and_goes_before_no_judge(tmp_path, nothing):
    table = rows("x") + rows("y", questions=["q1"]) + rows("y", questions=["q2"], answer=nothing)
    for _ in range(2):
        run(plan(answers=saved(tmp_path, table, "a.jsonl")), out := tmp_path / "run")
    assert judged(out) == {"x": 2, "y": 1}
    assert [(f["model"], f["reason"]) for f in records(out, "WorkFailed")] == [("y", "empty")]


@pytest.mark.parametrize("imported", [False, True])
def test_judges_see_no_thinking_and_no_system_prompt_in_a_given_answer(tmp_path, imported):
    opening = [{"role": "system", "content": "Secret."}, {"role": "user", "content": "Go."}]
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "look", "arguments": "up"}}]}
    answers = {
        "x": "<think>Secret.</think>One.",
        "y": [*opening, {"role": "assistant", "content": "Two."}],
        "z": {"system": "Secret.", "messages": [call, {"role": "assistant", "content": "Three."}]},
    }
    table = [rows(name, questions=["q1"], answer=said)[0] for name, said in answers.items()]
    file, out = saved(tmp_path, table, "a.jsonl"), tmp_path / "run"
    if imported:
        peerjury.import_tables(file, out, plan=plan())
    for _ in range(2):
        heard = run(plan() if imported else plan(answers=file), out)
    assert "another answer" not in heard
    (prompt,) = (each.text for each in exact_prompts(out))
    assert "Secret" not in prompt
    assert all(said in prompt for said in (">\nOne.\n<", ">\nTwo.\n<", "Tool call 1: look(up)"))


def test_a_cap_that_ran_out_is_not_tried_again_until_it_is_raised(asked, tmp_path):
    thinker = BOB | {"simulated": {"faults": {"empty": 1}}}
    run(plan(ANN, thinker, questions=asked), old := tmp_path / "old", "failed")
    for _ in range(2):
        run(plan(ANN, thinker, answers=old), out := tmp_path / "run", "failed")
    assert "Raise max_tokens for bob" in records(out)[-1]["message"]
    assert not calls(out)
    command("export", out, "--format", "csv", "--out", tmp_path / "tables")
    command("import", tmp_path / "tables", "--out", tmp_path / "back")
    assert len(records(tmp_path / "back", "WorkFailed")) == 3
    run(plan(ANN, BOB | {"max_tokens": 20_000}, answers=old), out)
    assert calls(out) == {"bob": 4}


def test_an_answer_beside_an_error_is_pointed_out(tmp_path):
    table = rows("x", error=False) + rows("y", questions=["q1"], answer="HTTP 429", error="limit")
    file, said = saved(tmp_path, table, "a.jsonl"), "line 3 has both an answer and the error"
    assert said in run(plan(answers=file), tmp_path / "run")
    assert said in command("import", file, "--out", tmp_path / "imported").stderr


def test_a_template_that_shows_a_carried_column_resumes(tmp_path):
    template = saved(tmp_path, "{{ tier }} {{ context }} {{ question }}", "answer.jinja")
    table = saved(tmp_path, rows("x", tier="gold", context="Be brief."), "a.jsonl")
    own = plan(BOB, answers=table) | {"prompts": {"answer": str(template)}}
    run(own, out := tmp_path / "run")
    assert "already finished" in run(own, out)
    assert check_plan(own, offline=True, out=out).estimate.calls == 0


def test_a_version_that_a_plan_sets_stays_as_typed(tmp_path):
    saved(tmp_path, rows("ann", "x"), "a.jsonl")
    typed = (
        "models:\n- {name: ann, model: simulated/ann, version: 1.10, roles: [answer]}\n"
        "- {name: judge, model: simulated/judge, roles: [judge]}\n"
        "tournament: {answers: {file: a.jsonl, set: {version: 1.10}}}\n"
    )
    run(saved(tmp_path, typed, "plan.yaml"), tmp_path / "run")
    assert not calls(tmp_path / "run")


def test_an_emptied_log_is_called_damaged(first, asked, tmp_path):
    out = shutil.copytree(first, tmp_path / "run")
    (out / "events.jsonl").write_bytes(b"")
    with pytest.raises(LogDamaged, match="its tail was cut"):
        run(plan(ANN, BOB, questions=asked), out)


def test_strays_and_repeats_are_counted(tmp_path):
    table = saved(tmp_path, "question,model,answer,epoch\n1,x,A,1\n1,x,B,2\n1,y,C,1\n9,y,D,1\n")
    questions = saved(tmp_path, "id,text\n1,Why?\n", "questions.csv")
    heard = run(plan(questions=questions, answers=table), tmp_path / "run")
    assert "answers reused, at no cost: x 2, y 1" in heard
    assert "1 answer not reused (first to '9'), since the question's id matches none" in heard


def test_a_run_of_the_last_release_is_a_source(tmp_path):
    old = shutil.copytree(ROOT / "tests/formats/1/tournament", tmp_path / "old")
    run(plan(answers=old), out := tmp_path / "run")
    assert not calls(out)
    assert judged(out).total() == len(records(old, "AnswerGiven"))


def test_other_tools_files_are_judged_with_no_answering_call(tmp_path):
    logs = [str(data(f"formats/inspect/log.{kind}")) for kind in ("eval", "json")]
    assert "never compared" in run(plan(answers=logs), tmp_path)
    assert not calls(tmp_path)
    assert judged(tmp_path) == {"openai/gpt-4o": 1, "openai/gpt-4o-mini": 3}
