import pytest
from pydantic import ValidationError

from peerjury.events.messages.types import Message, Part, ToolCall, ToolResult
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import AnswerGiven, Cell, CheckRun, QuestionAsked, WorkFailed
from peerjury.projections.checks.results import check_results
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
