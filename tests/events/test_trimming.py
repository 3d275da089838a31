"""What judges are shown of the chat messages that a function returned, or a table holds."""

import json

import pytest

from peerjury.events.messages.reading import read_answer
from peerjury.events.messages.transcript import transcript
from peerjury.events.messages.types import Message
from peerjury.events.trimming import added_to, chat_in

SENT = [Message.of("user", "Hello")]
THOUGHT = {"type": "thinking", "thinking": "Secret."}
HI = {"type": "text", "text": "Hi"}


def reply(content, **more):
    return {"role": "assistant", "content": content, **more}


@pytest.mark.parametrize(
    ("messages", "shown"),
    [
        ([reply([THOUGHT, HI], type="message")], "Hi"),
        (
            [{"type": "reasoning", "summary": ["Secret."]}, reply([HI | {"type": "output_text"}])],
            "Hi",
        ),
        ([reply(None)], ""),
        ([reply([THOUGHT])], ""),
        ([{"type": "error", "error": {"message": "Overloaded."}}], ""),
        ([reply("Hi"), {"type": "error"}], ""),
        (
            [reply([THOUGHT, HI]), reply("Bye", reasoning_content="Secret.")],
            "[Assistant]\nHi\n\n[Assistant]\nBye",
        ),
        ([reply(None, function_call={"name": "f"})], "[Assistant]\nTool call 1: f({})"),
        ({"model": "gpt-5", "choices": [{"message": reply("Hi")}]}, "Hi"),
    ],
)
def test_thinking_is_left_out_and_a_blank_or_an_error_is_no_answer(messages, shown):
    assert transcript(*added_to(SENT, read_answer(messages))) == shown


@pytest.mark.parametrize(
    "value",
    [
        [{"name": "Ann", "role": "user"}, {"name": "Bo", "role": "admin"}],
        {"role": "user", "content": "An example request."},
        {"messages": ["Saved.", "Sent."]},
        {"choices": ["a", "b"], "output": [1]},
        [{"type": "phone_call", "minutes": 3}],
    ],
)
def test_a_models_own_json_is_no_chat(value):
    assert chat_in(json.dumps(value)) is None
