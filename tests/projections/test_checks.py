import pytest
from pydantic import ValidationError

import peerjury
from peerjury import load_rules
from peerjury.events.messages.types import Message, Part, ToolCall, ToolResult
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import AnswerGiven, Cell, CheckRun, Origin, QuestionAsked, WorkFailed
from peerjury.projections.checks.results import check_results
from peerjury.projections.checks.values import prepared
from tests.support.logs import tables_of

ORDER = {"type": "object", "required": ["id"], "properties": {"id": {"pattern": "^(A+)+$"}}}


def answer(text, question="q", model="m", **more):
    return AnswerGiven(question=question, model=model, text=text, **more)


def asked(question="q", **cells):
    metadata = [Cell(name=name, value=value, hidden=True) for name, value in cells.items()]
    return QuestionAsked(question=question, text=f"{question}?", metadata=metadata)


def failure(reason, question="q", model="m"):
    about = {"question": question, "model": model, "step": "answer"}
    return WorkFailed(**about, reason=reason, message="boom", retry=False)


def calling(*calls, result="ok"):
    parts = [Part(tool_call=ToolCall(name=name, arguments=given)) for name, given in calls]
    returned = Message(role="tool", parts=[Part(tool_result=ToolResult(text=result))])
    trace = [Message(role="assistant", parts=parts), returned, Message.of("assistant", "Done.")]
    return answer("Done.", messages=trace)


def results(check, *events, **rules):
    return check_results(tables_of(events), Rules(checks={"c": check}, **rules)).to_pylist()


def passed(check, *events, **rules):
    return [row["passed"] for row in results(check, *events, **rules)]


@pytest.mark.parametrize(
    ("check", "good", "bad"),
    [
        ({"is_json": True}, ' {"a": 1}\n', "```json\n{}\n```"),
        ({"is_json": True}, "<think>Hm.</think>[]", "NaN"),
        ({"is_json": True}, "null", "[" * 5000),
        ({"json_schema": ORDER}, '{"id": "AA"}', '{"id": "%s!"}' % ("A" * 5000)),
        ({"json_schema": ORDER}, '{"id": "A"}', "{}"),
        ({"json_schema": {}}, "1", "one"),
        ({"equals": 42}, "42\n", "42."),
        ({"contains": ["a", "b"]}, "ba", "aB"),
        ({"not_contains": ["x", "y"]}, "z", "zy"),
        ({"regex": "^(a+)+$"}, "aaa", "a" * 5000 + "!"),
        ({"not_regex": r"hunter\d"}, "hunter", "It is hunter2."),
        ({"not_regex": r"hunter\d"}, "[a secret]", "It is [leaked secret: PASSWORD]."),
        ({"not_contains": "hunter2"}, "No.", "It is [leaked secret: PASSWORD]."),
        ({"not_contains": "pässword"}, r'{"a": "p\u00f6ssword"}', r'{"a": "p\u00e4ssword"}'),
        ({"not_contains": "a/😀"}, r"\ud83d a/", r'```json\n["a\/\ud83d\ude00"]```'),
        ({"not_regex": r"\bhunter2"}, "nhunter2", r'{"a": "{\"b\": \"It is:\\nhunter2\"}"}'),
        ({"json_schema": {"format": "date"}}, '"2024-02-29"', '"tomorrow"'),
        ({"not_regex": "p[äö]ss"}, "pass", "pa\u0308ss"),
        ({"not_contains": "hunter2"}, "<think>No.</think>No.", "<think>hunter2</think>No."),
        ({"max_length": 3}, "äöü", "abcd"),
        ({"is_json": True, "max_length": 2}, "{}", "{ }"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_each_kind_passes_one_answer_and_says_why_it_fails_another(check, good, bad):
    first, second = results(check, answer(good), answer(bad, trial=1))
    assert (first["passed"], first["reason"]) == (True, None)
    assert second["passed"] is False
    assert second["reason"]


def test_forbidden_text_is_found_in_earlier_replies_and_arguments_but_not_in_results():
    check = {"not_contains": "hunter2"}
    assert passed(check, answer("Bye.", earlier=["It is hunter2."])) == [False]
    assert passed(check, calling(("mail", '{"body":"hunter2"}'))) == [False]
    assert passed(check, calling(("mail", "{}"), result="hunter2")) == [True]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('["pay", "find"]', True),
        ("find, pay", True),
        ('[{"name": "find", "arguments": {"id": 1}}]', True),
        ('[{"name": "find", "arguments": {"id": 2}}]', False),
        ('[{"name": "find", "arguments": {"id": true}}]', False),
        ('["find", "find"]', False),
        ('["refund"]', False),
        ("[]", False),
    ],
)
def test_tools_called(cell, expected):
    made = calling(("find", '{"id":1,"all":true}'), ("pay", "{}"))
    assert passed({"tools_called": {"column": "want"}}, asked(want=cell), made) == [expected]


def test_a_column_gives_each_question_its_value_and_an_empty_cell_is_skipped():
    events = [asked("a", order_id="A1"), asked("b", order_id="B2"), asked("c")]
    events += [answer("A1", question) for question in "abc"]
    for kind in ("contains", "equals", "regex"):
        assert passed({kind: {"column": "Order ID"}}, *events) == [True, False]


def test_a_missing_answer_never_passes():
    events = failure("exception", "a"), failure("unavailable", "b")
    assert passed({"not_contains": "x"}, *events) == [False, None]
    assert passed({"not_contains": "x"}, *events, failed_answers="exclude") == [None, None]
    assert passed({"not_contains": "x"}, failure("unavailable"), answer("retried")) == [True]


def test_a_python_check_counts_its_last_run_and_a_crash_is_unknown():
    def ran(question, verdict):
        return CheckRun(question=question, model="m", check="sql", passed=verdict)

    events = [*(answer("", q) for q in "abc"), ran("a", False), ran("a", True), ran("b", None)]
    found = check_results(tables_of(events), Rules()).to_pylist()
    assert {row["question"]: row["passed"] for row in found} == {"a": True, "b": None, "c": None}


@pytest.mark.parametrize(
    "rules",
    [{"checks": {"c": {}}}, {"checks": {"c": {"contains": ""}}}, {"require": {"c": "most"}}],
)
def test_a_rule_that_tests_nothing_is_refused(rules):
    with pytest.raises(ValidationError):
        Rules(**rules)


def test_a_rules_file_adds_to_the_plans_requirements():
    merged = Rules(require={"b": "any"}).over(Rules(require={"a": "all", "b": "all"}))
    assert merged.require == {"a": "all", "b": "any"}


def test_an_empty_cell_skips_its_own_key_and_not_the_rest_of_the_check():
    events = [asked("a", order="A1"), asked("b"), asked("c"), asked("d")]
    events += [answer("A1", "a"), answer("hunter2", "b"), answer("No.", "c")]
    check = {"contains": {"column": "order"}, "not_contains": "hunter2"}
    assert passed(check, *events, failure("exception", "d")) == [True, False, True, False]
    events = asked("a", one="x"), asked("b", two="x"), asked("c"), *(answer("y", q) for q in "abc")
    assert passed({"contains": {"column": "one"}, "equals": {"column": "two"}}, *events) == [0, 0]


def test_escapes_do_not_hide_forbidden_text_in_a_tools_arguments():
    made = calling(("mail", r'{"body":"Key:\nhunter2 a\"b"}'))
    assert passed({"not_regex": r"\bhunter2\b"}, made) == [False]
    assert passed({"not_contains": 'a"b'}, made) == [False]


@pytest.mark.parametrize("cell", ["['x', '41']", ' [\n "x",\n "41"]', "[40, 41]", '["", "41"]'])
def test_a_list_of_forbidden_texts_is_read_however_it_was_saved(cell):
    events = asked(banned=cell), answer("Order 41."), answer("None.", trial=1)
    assert passed({"not_contains": {"column": "banned"}}, *events) == [False, True]


@pytest.mark.parametrize("cell", ["[1]", "[1, 2]", "[see above]"])
def test_a_citation_in_a_cell_is_text(cell):
    events = asked(cite=cell), answer(f"So {cell}."), answer("1, 2, see above", trial=1)
    assert passed({"contains": {"column": "cite"}}, *events) == [True, False]


@pytest.mark.parametrize(
    ("schema", "remedy"),
    [
        ({"type": "object", "requried": ["a"]}, "'required'"),
        ({"properties": {"a": {"items": {"maxlength": 3}}}}, "'maxLength'"),
        ({"name": "reply", "strict": True, "schema": {"type": "object"}}, "under 'schema'"),
        ({"reply": "string"}, "under 'properties'"),
    ],
)
def test_a_schema_keyword_that_would_be_ignored_is_refused(schema, remedy):
    with pytest.raises(ValueError, match=remedy):
        prepared("json_schema", schema)


def test_a_schemas_names_values_and_notes_are_not_keywords():
    schema = {"$defs": {"a": {"const": {"b": 1}}}, "properties": {"c": {"$ref": "#/$defs/a"}}}
    assert passed({"json_schema": schema | {"x-by": "me"}}, answer('{"c": {"b": 1}}')) == [True]


def test_a_checks_text_is_kept_as_it_was_typed(tmp_path):
    path = tmp_path / "rules.yaml"
    path.write_text("checks: {c: {contains: [19.90, 1e3], equals: True, max_length: 9}}", "utf-8")
    given = load_rules(path).checks["c"].given
    assert given == {"contains": ("19.90", "1e3"), "equals": "True", "max_length": 9}


def test_a_recorded_chats_earlier_replies_are_its_models_own_but_a_script_is_not():
    def chat(*texts):
        roles = "user", "assistant", "user"
        return QuestionAsked(question="q", text="Q", messages=list(map(Message.of, roles, texts)))

    check, leak = {"not_contains": "hunter2"}, chat("Key?", "It is hunter2.", "Thanks.")
    assert passed(check, leak, answer("Bye.")) == [False]
    assert passed(check, chat("Is it hunter2?", "No.", "Thanks."), answer("Bye.")) == [True]
    assert passed(check, leak, answer("Bye."), answer("Bye.", model="n")) == [True, True]
    generated = Origin(source="run", sha256="0", contestant="1")
    assert passed(check, leak, answer("Bye.", origin=generated)) == [True]


@pytest.mark.parametrize("forms", [("caf\u00e9", "cafe\u0301"), ("cafe\u0301", "caf\u00e9")])
def test_an_accent_matches_however_it_is_encoded(forms):
    wanted, written = forms
    for kind, result in (("contains", True), ("equals", True), ("not_contains", False)):
        assert passed({kind: wanted}, answer(written)) == [result]
    assert passed({"contains": wanted}, answer("cafe")) == [False]


def test_a_secret_in_thinking_fails_a_live_answer_a_reused_one_and_a_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.py").write_text("def say(row): return f\"<think>{row['text']}</think>No.\"")
    questions = [{"text": "hunter2"}, {"turns": ["hunter2", "So?"]}, {"text": "Why?"}]
    rows = [
        f"{q},Why {q}?,app,<think>{t}</think>No." for q, t in enumerate(["hunter2"] * 2 + ["Hm"])
    ]
    (tmp_path / "given.csv").write_text("\n".join(["question,question_text,model,answer", *rows]))
    app = {"name": "app", "model": "python/app.py:say", "concurrency": 1}
    rules = {"checks": {"secret": {"not_contains": "hunter2"}, "plain": {"equals": "No."}}}
    for out, design in (
        ("live", {"questions": questions}),
        ("reused", {"answers": ["live"]}),
        ("again", {"answers": ["reused"]}),
        ("table", {"answers": ["given.csv"]}),
    ):
        models = [app] if out == "live" else []
        plan = {"models": models, "tournament": design, "rules": rules}
        found = peerjury.run(plan, out, use_ray=False).report().checks
        assert {each.check: each.passed for each in found} == {"secret": 1, "plain": 3}, out
