"""An imported error is the contestant's own or an outage, and a pass flag is a criterion."""

import json

import pytest

from tests.support.imports import events, imported, marks
from tests.support.inspect_logs import header, sample

TRACEBACK = 'Traceback (most recent call last):\n  File "connect.py", line 503\n    f(timeout=5)\n'
ERRORS = {
    "KeyError": "exception",
    "Error running Python script: KeyError: 'timeout'": "exception",
    "ValueError('order 502 has no lines')": "exception",
    "TypeError: Cannot read properties of undefined (reading 'id')": "exception",
    "java.lang.NullPointerException": "exception",
    TRACEBACK + "bot.NoSuchOrder: 7": "exception",
    TRACEBACK + "openai.RateLimitError: Error code: 429": "error",
    "RetryError(<Future state=finished raised InternalServerError>)": "error",
    "TypeError: fetch failed": "error",
    "RuntimeError: HTTP 503": "error",
    "TimeoutError()": "error",
    "Something went wrong.": "error",
}


def promptfoo(*results):
    common = {"provider": {"id": "bot"}, "prompt": {"raw": "Hi"}}
    results = [common | {"vars": {"n": n}} | each for n, each in enumerate(results)]
    return json.dumps({"results": {"results": results, "stats": {}}})


def rows(**cells):
    return [{"question": n, "model": "bot", "error": e, **cells} for n, e in enumerate(ERRORS)]


FILES = {
    "promptfoo": promptfoo(*({"response": {"error": error}} for error in ERRORS)),
    "inspect": json.dumps(
        header() | {"samples": [sample(n, error={"message": e}) for n, e in enumerate(ERRORS)]}
    ),
    "answers": rows(answer=""),
    "answers that are the error": rows(answer="Error: see the log"),
    "scores": rows(judge="j", score=None),
}


def reasons(folder):
    return [each["reason"] for each in events(folder / "run", "WorkFailed")]


@pytest.mark.parametrize("file", FILES)
def test_a_crash_is_the_contestants_own_and_an_outage_is_not(tmp_path, file):
    imported(tmp_path, FILES[file], name="a.json")
    assert reasons(tmp_path) == list(ERRORS.values())
    assert not events(tmp_path / "run", "AnswerGiven")


def test_an_error_beside_a_score_fails_the_answer_only_if_nobody_saw_it(tmp_path):
    table = """question,judge,model,score,error
        1,j,bot,,KeyError
        1,k,bot,7,
        2,j,bot,0,429 Too Many Requests
        3,j,bot,0,Expected four.
        4,j,bot,,none"""
    imported(tmp_path, table, "--scale", "0:10")
    assert [each["question"] for each in events(tmp_path / "run", "WorkFailed")] == ["2"]


def test_text_beside_an_error_is_an_answer_unless_an_outage_cut_it(tmp_path):
    table = "question,model,answer,error\n1,bot,Five,AssertionError\n2,bot,Fo,Timed out\n3,bot,,no"
    imported(tmp_path, table)
    assert [each["text"] for each in events(tmp_path / "run", "AnswerGiven")] == ["Five"]
    assert reasons(tmp_path) == ["error", "empty"]


def passes(folder):
    return [{c["name"]: c["value"] for c in m.get("criteria", ())} for m in marks(folder / "run")]


def test_promptfoos_success_is_the_criterion_pass(tmp_path):
    scored = {"response": {"output": "4"}, "gradingResult": {"componentResults": [{}]}}
    results = [scored | {"score": 0.8, "success": flag} for flag in (True, False)]
    imported(tmp_path, promptfoo(*results), name="a.json")
    assert passes(tmp_path) == [{"pass": 1}, {"pass": 0}]


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("Passed", ["TRUE", "false", ""], [{"pass": 1}, {"pass": 0}, {}]),
        ("success", [1, 0], [{"pass": 1}, {"pass": 0}]),
        ("pass", ["PASS", "FAIL", "n/a"], [{"pass": 1}, {"pass": 0}, {}]),
        ("success", [1, 7], [{"success": 1}, {"success": 7}]),
    ],
)
def test_a_tables_pass_flag_is_the_criterion_pass(tmp_path, column, cells, expected):
    lines = [f"{n},j,bot,8,{cell}" for n, cell in enumerate(cells)]
    imported(tmp_path, "\n".join([f"question,judge,model,score,{column}", *lines]))
    assert passes(tmp_path) == expected
