"""Each tool's format, on what its real files seldom show: failures, repeats and gold answers."""

import json
import struct

import pytest

from peerjury.datasets.formats.inspect_ai import zipfile
from peerjury.datasets.tables import files
from peerjury.events.conversation import exchange, question_of
from peerjury.events.messages.reading import read_chat
from peerjury.projections.cache import open_tables
from tests.support.datasets import answer_events, question_events
from tests.support.imports import command, events, imported, marks, refusal, result, saved
from tests.support.inspect_logs import header, sample, write_log


def held(folder, kind, *keys):
    return [tuple(map(event.get, keys)) for event in events(folder / "run", kind)]


def answers(folder):
    return held(folder, "AnswerGiven", "question", "model", "text")


def scores(folder):
    return [(m["judge"], m.get("trial", 0), m.get("score")) for m in marks(folder / "run")]


def battles(folder):
    ballots = events(folder / "run", "JudgmentCast")
    return [(*(m["model"] for m in each["marks"]), each["winner"]) for each in ballots]


def said(*turns):
    return [{"role": role, "content": text} for role, text in turns]


EPOCHS = [
    sample(2, "four", "I", epoch=2),
    sample(2),
    sample(3, error={"message": "Timed out."}),
    sample(3, "5", "P", epoch=2),
    sample(4, "", "I", stop="content_filter"),
]


@pytest.mark.parametrize("name", ["log.eval", "log.json"])
def test_inspect_keeps_epochs_and_failures_with_their_question(tmp_path, name):
    content = json.dumps(header() | {"samples": EPOCHS}, indent=2)
    if name == "log.eval":
        content = write_log(tmp_path / name, EPOCHS).read_bytes()
    imported(tmp_path, content, name=name)
    given = [("sums/2", 1, "four"), ("sums/2", None, "4"), ("sums/3", 1, "5")]
    assert held(tmp_path, "AnswerGiven", "question", "trial", "text") == given
    failures = [("sums/3", "error"), ("sums/4", "refusal")]
    assert held(tmp_path, "WorkFailed", "question", "reason") == failures
    (row,) = result("report", tmp_path / "run")["standings"]
    # The refusal counts as a trial that scored 0, and the timeout not at all.
    assert row["peer_score"]["value"] == pytest.approx((0 + 1 + 0.5 + 0) / 4)


def test_trials_come_back_from_an_export(tmp_path):
    command("import", write_log(tmp_path / "a.eval", EPOCHS), "--out", tmp_path / "first")
    command("export", tmp_path / "first", "--out", tmp_path / "tables")
    command("import", tmp_path / "tables", "--out", tmp_path / "run")
    for kind in ("AnswerGiven", "JudgmentCast"):
        assert events(tmp_path / "run", kind) == events(tmp_path / "first", kind)


def test_a_jury_judges_every_trial_and_no_failure(tmp_path):
    write_log(tmp_path / "a.eval", EPOCHS)
    models = [{"name": name, "model": f"simulated/{name}"} for name in "xyz"]
    plan = {"models": models, "jury": {"rubric": "Is it right?", "items": "a.eval"}}
    file = saved(tmp_path, json.dumps(plan), "plan.yaml")
    for _ in range(2):
        command("run", file, "--out", tmp_path / "run", "--no-ray")
    assert {m["question"] for m in marks(tmp_path / "run")} == {"sums/2", "sums/3"}
    assert held(tmp_path, "WorkFailed", "question", "reason") == [
        ("sums/3", "error"),
        ("sums/4", "refusal"),
    ]


def test_inspect_keeps_a_trace_without_its_input_or_thinking(tmp_path):
    given = said(("user", "Hi"), ("assistant", "Hello"), ("user", "Add."))
    call = {"role": "assistant", "content": "", "tool_calls": [{"function": "add"}]}
    reply = [{"type": "reasoning", "reasoning": "Hm."}, {"type": "text", "text": "attachment://a"}]
    chat = [*given, call, *said(("tool", "4"), ("assistant", reply))]
    events = [{"event": "model", "model": m, "tools": [{"name": m}]} for m in ("add", "grader")]
    traced = sample(1, input=given, messages=chat, attachments={"a": "4."}, events=events)
    log = header() | {"samples": [traced]}
    imported(tmp_path, json.dumps(log), name="log.json")
    tables = open_tables(tmp_path / "run")
    (asked,), (answer,) = (tables.read(name).to_pylist() for name in ("questions", "answers"))
    assert question_of(asked).messages == read_chat(given).messages
    assert answer["text"] == "4."
    assert exchange(question_of(asked), answer).answer == (
        "[Tools on offer]\nadd()\n\n"
        "[Assistant]\nTool call 1: add({})\n\n[Tool]\nResult of call 1, add:\n4\n\n[Assistant]\n4."
    )


def test_inspects_further_scorers_are_criteria_and_can_be_the_score(tmp_path):
    graded = {
        "answer": {"value": "I"},
        "match": {"value": True},
        "rubric": {"value": {"tone": 0.5}},
    }
    log = json.dumps(header() | {"samples": [sample(1, scores=graded)]})
    imported(tmp_path, log, name="log.json")
    imported(tmp_path, log, "--map", "score=tone", "--set", "judge=tone", name="log.json")
    assert scores(tmp_path) == [("match", 0, 1), ("tone", 0, 0.5)]
    criteria = {each["name"]: each["value"] for each in marks(tmp_path / "run")[0]["criteria"]}
    assert criteria == {"answer_score": 0, "tone": 0.5}


def test_two_logs_of_one_model_need_names(tmp_path):
    logs = [write_log(tmp_path / f"{name}.eval", [sample(1, name)]) for name in ("old", "new")]
    both = ("import", *logs, "--out", tmp_path / "run")
    assert "model={file}" in command(*both, status=2).stderr
    command(*both, "--set", "model={file}")
    assert answers(tmp_path) == [("sums/1", "old", "old"), ("sums/1", "new", "new")]


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_PART_BYTES"])
def test_an_archive_past_the_limit_is_refused_unopened(tmp_path, monkeypatch, limit):
    log = write_log(tmp_path / "a.eval", [sample(1, "4" * 2**20)]).read_bytes()
    monkeypatch.setattr(files, limit, 2**20)
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("It was unpacked."))
    assert "once decompressed" in refusal(tmp_path, log, name="a.eval")


def test_a_cut_archive_or_one_that_understates_its_size_is_refused(tmp_path):
    log = bytearray(write_log(tmp_path / "a.eval", [sample(1, "4" * 2**20)]).read_bytes())
    assert "cut or damaged" in refusal(tmp_path, bytes(log[:-30]), name="a.eval")
    struct.pack_into("<I", log, log.index(b"PK\x01\x02") + 24, 100)
    assert "cut or damaged" in refusal(tmp_path, bytes(log), name="a.eval")


def test_mt_bench_failures_repeats_and_both_orders(tmp_path):
    choices = [{"turns": ["a", "b"]}, {"turns": ["c", "d"]}, {"turns": ["$ERROR$", "e"]}]
    imported(tmp_path, [{"question_id": 1, "model_id": "x", "choices": choices}], name="a.jsonl")
    assert held(tmp_path, "AnswerGiven", "earlier", "text") == [(["a"], "b"), (["c"], "d")]
    pair = {"question_id": 1, "model_1": "x", "model_2": "y", "judge": ["big", "pair-v2"]}
    games = [("model_1", "model_1"), ("tie", "error")]
    rows = [pair | {"g1_winner": one, "g2_winner": other} for one, other in games]
    imported(tmp_path, rows, name="b.jsonl")
    assert battles(tmp_path) == [("x", "y", "first"), ("y", "x", "second"), ("x", "y", "tie")]
    assert held(tmp_path, "WorkFailed", "model", "step") == [("x", "answer"), ("big", "judge")]


def test_arena_hard_shows_the_baseline_first(tmp_path):
    row = {"uid": "u", "judge": "big", "model": "new", "baseline": "old"}
    games = [[{"score": "B>>A"}, {"score": "A>B"}], [{"score": None}, None]]
    added = imported(tmp_path, [row | {"games": each} for each in games], name="a.jsonl")["added"]
    assert battles(tmp_path) == [("old", "new", "second"), ("new", "old", "first")]
    assert added["failed_ballots"] == 2


def test_alpaca_eval_joins_outputs_and_preferences(tmp_path):
    pair = {"output_1": "a", "generator_1": "old", "output_2": "b", "generator_2": "new"}
    given = enumerate((1.02, 2, 1.5, 0, None, -1))
    rows = [
        pair | {"instruction": f"Do {n}", "annotator": "big", "preference": p} for n, p in given
    ]
    assert imported(tmp_path, json.dumps(rows), name="a.json")["added"]["failed_ballots"] == 2
    assert [winner for *_, winner in battles(tmp_path)] == ["first", "second", "tie", "tie"]
    output = [{"instruction": "Do 0", "output": "c", "generator": "third"}]
    added = imported(tmp_path, json.dumps(output), name="b.json")["added"]
    assert (added["questions"], added["answers"]) == (0, 1)


@pytest.mark.parametrize(
    "row",
    [
        {"messages": said(("user", "2 + 2?"), ("assistant", "4"))},
        {"instruction": "2 + 2?", "input": "", "output": "4"},
    ],
)
def test_a_reply_is_the_reference_unless_a_model_is_named(tmp_path, row):
    imported(tmp_path, [row], name="a.jsonl")
    assert held(tmp_path, "QuestionAsked", "text", "reference") == [("2 + 2?", "4")]
    assert not answers(tmp_path)
    imported(tmp_path, [row], "--set", "model=mine", name="a.jsonl")
    assert [each[1:] for each in answers(tmp_path)] == [("mine", "4")]


def test_an_openai_batch_joins_requests_and_results(tmp_path):
    def chat(text, why="stop", **more):
        message = {"role": "assistant", "content": text, **more}
        return {"model": "gpt", "choices": [{"message": message, "finish_reason": why}]}

    parts = [{"type": "output_text", "text": "Six"}]
    bodies = [
        {"error": {"message": "Too long."}},
        chat("Fo", "length"),
        chat(None, refusal="No."),
        {"model": "gpt", "output": [{"type": "reasoning"}, {"type": "message", "content": parts}]},
    ]
    replies = [{"status_code": 400 if "error" in body else 200, "body": body} for body in bodies]
    rows = [{"custom_id": n, "response": each, "error": None} for n, each in enumerate(replies)]
    rows.append({"custom_id": 4, "response": None, "error": {"message": "Expired."}})
    imported(tmp_path, rows, name="out.jsonl")
    request = {"custom_id": 1, "method": "POST", "body": {"messages": said(("user", "2 + 2?"))}}
    imported(tmp_path, [request], name="in.jsonl")
    assert held(tmp_path, "AnswerGiven", "text", "truncated") == [("Fo", True), ("Six", None)]
    assert held(tmp_path, "WorkFailed", "question", "model", "reason") == [
        ("0", "gpt", "error"),
        ("2", "gpt", "refusal"),
        ("4", "gpt", "error"),
    ]
    assert held(tmp_path, "QuestionAsked", "question", "text")[-1] == ("1", "2 + 2?")


def test_promptfoo_tells_a_failed_assertion_from_a_failed_call(tmp_path):
    def tried(question, prompt="A", checks=({},), **more):
        return {
            "provider": {"id": "acme:bot", "label": ""},
            "prompt": {"label": prompt, "raw": f"{prompt}: {question}"},
            "testCase": {"vars": {"q": question, "gold": "four"}},
            "response": {"output": "4"},
            "gradingResult": {"componentResults": list(checks)},
            "score": 1,
        } | more

    results = [
        tried("2 + 2?"),
        tried("2 + 2?", score=0, error="Expected four.", failureReason=1),
        tried("2 + 2?", "B", score=0, response={"error": "HTTP 500"}, failureReason=2),
        tried("Unchecked?", checks=()),
        tried("Graded?", score=0, checks=[{"metadata": {"graderError": True}}]),
        tried("Graded?", score=0, checks=[{"pass": False, "tokensUsed": {}}]),
    ]
    imported(tmp_path, json.dumps({"results": {"results": results, "stats": {}}}), name="a.json")
    assert held(tmp_path, "QuestionAsked", "text") == [("2 + 2?",), ("Unchecked?",), ("Graded?",)]
    assert [each[1:] for each in scores(tmp_path)] == [(0, 1), (1, 0), (0, None), (1, None)]
    assert held(tmp_path, "WorkFailed", "model", "message") == [("acme:bot (B)", "HTTP 500")]


def test_promptfoo_keeps_two_settings_of_one_provider_apart(tmp_path):
    tried = {"provider": {"id": "bot"}, "prompt": {"raw": "Hi"}, "testCase": {"vars": {"q": "Hi"}}}
    results = [tried | {"promptIdx": n, "response": {"output": f"As {n}"}} for n in (1, 0, 1)]
    imported(tmp_path, json.dumps({"results": {"results": results, "stats": {}}}), name="a.json")
    assert [each[1:] for each in answers(tmp_path)] == [
        (f"bot #{n + 1}", f"As {n}") for n in (1, 0, 1)
    ]


@pytest.mark.parametrize("scorer", ["rubric", "context", "turns"])
def test_a_scorers_name_never_makes_it_part_of_the_question(tmp_path, scorer):
    graded = [{"match": {"value": 1}, scorer: {"value": value}} for value in (0.5, 1)]
    samples = [sample(1, scores=each, epoch=epoch) for epoch, each in enumerate(graded, 1)]
    log = write_log(tmp_path / "a.eval", samples)
    for asked in (*question_events(log), answer_events(log)[0]):
        assert (asked.text, asked.rubric, asked.context) == ("What is 1 + 2?", None, None)
    assert not imported(tmp_path, log.read_bytes(), name="a.eval")["warnings"]
    assert marks(tmp_path / "run")[0]["criteria"] == [{"name": scorer, "value": 0.5}]


@pytest.mark.parametrize(
    ("row", "column"),
    [
        ({"question_id": 1, "turns": ["One", "Two"]}, "tier"),
        ({"instruction": "2 + 2?", "output": "4"}, "tier"),
        ({"input": "2 + 2?", "target": "4"}, "metadata"),
        ({"messages": said(("user", "2 + 2?"), ("assistant", "4"))}, "metadata"),
    ],
)
def test_a_further_key_of_a_tools_questions_is_kept_or_named(tmp_path, row, column):
    file, heard = saved(tmp_path, [row | {column: {"a": 1}}], "a.jsonl"), []
    (asked,) = question_events(file, wanted=None)
    assert [(cell.name, cell.value) for cell in asked.metadata] == [(column, '{"a": 1}')]
    assert not question_events(file, heard.append)[0].metadata
    assert f"nothing uses the column {column!r}" in heard[-1]


@pytest.mark.parametrize("author", [{}, {"generator": "bot"}])
def test_an_instruction_keeps_its_context_and_category(tmp_path, author):
    row = {"instruction": "Sum up.", "Context": "It rained.", "category": "news", "output": "Wet."}
    imported(tmp_path, [row | author], name="a.jsonl")
    assert held(tmp_path, "QuestionAsked", "context", "category") == [("It rained.", "news")]


def test_lm_eval_takes_the_first_filter_and_the_likeliest_option(tmp_path):
    def line(doc, endings, replies, **more):
        requests = {f"gen_args_{n}": {"arg_0": "Q?", "arg_1": e} for n, e in enumerate(endings)}
        return {"doc_id": doc, "target": "1", "arguments": requests, "resps": replies} | more

    written = line(0, [{"until": []}], [["One", "1"]], metrics=["em"])
    options = [[["-1.5", "False"]], [["-10.5", "False"]]]
    rows = [
        written | {"filter": "strict", "em": 0.0},
        line(1, [" yes", " no"], options, filter="strict", metrics=["em"], em=0.0),
        written | {"filter": "loose", "em": 1.0},
    ]
    (tmp_path / "acme__bot").mkdir()
    imported(tmp_path, rows, name="acme__bot/samples_my_task_2025-01-02T03-04-05.6.jsonl")
    given = [("my_task/0", "One"), ("my_task/0", "1"), ("my_task/1", "yes")]
    assert answers(tmp_path) == [(question, "acme/bot", text) for question, text in given]
    assert held(tmp_path, "QuestionAsked", "reference") == [("1",), ("no",)]
    assert scores(tmp_path) == [("em,strict", 0, 0)] * 2
    assert marks(tmp_path / "run")[0]["criteria"] == [{"name": "em,loose", "value": 1}]
    assert "--set model=NAME" in refusal(tmp_path, rows, name="renamed.jsonl")


def test_mt_bench_questions_may_have_a_key_of_the_users_own(tmp_path):
    rows = [{"question_id": 81, "turns": ["One", "Two"], "team": "support"}]
    imported(tmp_path, rows, name="questions.jsonl")
    assert held(tmp_path, "QuestionAsked", "question") == [("81",)]
    assert not held(tmp_path, "AnswerGiven", "text")
