"""Replies that met the output cap: a stub left by thinking, and an answer that ran long."""

import json

import pytest

from peerjury.actors.driver import ProgressListener
from peerjury.app.running import run_plan
from tests.support import cut_log, records
from tests.support.engine import plan_for, report
from tests.support.mock import Mock, chat

STUB = "To work this out, first"
LONG = "It goes on and on. " * 800
BALLOT = json.dumps({label: {"reason": "Fine.", "score": 7} for label in "ABC"})


def cut_off(text, reasoning=0):
    details = {"reasoning_tokens": reasoning}
    usage = {"prompt_tokens": 9, "completion_tokens": 4096, "completion_tokens_details": details}
    return chat(text, "length", usage=usage, model="ash")


class Panel:
    """Three models, of which ash gives `reply` as its answer while its cap is 4,096."""

    def __init__(self, mock, folder):
        self.mock, self.out, self.reply = mock, folder / "run", None
        self.questions = folder / "questions.txt"
        self.questions.write_text("What is two and two?\nWhat is three and three?\n")
        mock.respond = self.respond

    def respond(self, sent):
        body = sent.body
        if "response_format" in body:
            return 200, chat(BALLOT, model=body["model"])
        if body["model"] == "ash" and body["max_tokens"] == 4096:
            return 200, self.reply
        return 200, chat("Four.", model=body["model"])

    def run(self, cap=4096):
        plan = plan_for(self.mock.url, model={"max_tokens": cap})
        plan["tournament"] = {"questions": str(self.questions), "modes": ["blind"]}
        notices = []
        self.mock.sent.clear()
        run_plan(plan, self.out, use_ray=False, listener=ProgressListener(notice=notices.append))
        return notices

    def answers(self):
        return [each["text"] for each in records(self.out, "AnswerGiven") if each["model"] == "ash"]


@pytest.fixture
def panel(tmp_path):
    with Mock() as mock:
        yield Panel(mock, tmp_path)
        mock.shutdown()


@pytest.mark.parametrize(
    "reply",
    [cut_off(STUB, 4090), cut_off(f"<think>{LONG}</think>{STUB}"), cut_off(STUB)],
    ids=["counted", "shown", "hidden"],
)
def test_a_stub_left_by_thinking_fails_until_the_cap_is_raised(panel, reply):
    panel.reply = reply
    panel.run()
    assert panel.answers() == []
    assert [each["reason"] for each in records(panel.out, "WorkFailed")] == ["output_cap"] * 2
    panel.run()
    assert panel.mock.sent == []
    panel.run(cap=8192)
    assert panel.answers() == ["Four."] * 2
    assert sum("response_format" not in sent.body for sent in panel.mock.sent) == 2


@pytest.mark.parametrize(("cap", "answers"), [(4096, []), (8192, ["Four."] * 2)])
def test_a_stub_that_a_crash_left_unread_is_still_a_stub(panel, cap, answers):
    panel.reply = cut_off(LONG[:1000], 3850)
    panel.run()
    cut_log(panel.out, records(panel.out, "WorkFailed")[0]["seq"] - 1)
    panel.run(cap)
    assert panel.answers() == answers


@pytest.mark.parametrize("reasoning", [0, 1000])
def test_an_answer_that_ran_long_is_judged_with_a_warning(panel, reasoning):
    panel.reply = cut_off(LONG, reasoning)
    notices = panel.run()
    assert panel.answers() == [LONG] * 2
    found = report(panel.out)
    (warning,) = [each for each in found.warnings if "output cap" in each]
    assert "2 answers of ash" in warning
    assert warning in notices
    assert all(row.judged == 4 for row in found.coverage.models)
