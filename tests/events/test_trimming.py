"""What judges are shown of the chat messages that a function returned, or a table holds."""

import pytest

from peerjury.events.trimming import added_to

SENT = [{"role": "user", "content": "Hello"}]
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
        ([{"type": "error", "error": {"message": "Overloaded."}}], []),
        ([reply("Hi"), {"type": "error"}], []),
        (
            [reply([THOUGHT, HI]), reply("Bye", reasoning_content="Secret.")],
            [reply([HI]), reply("Bye")],
        ),
        ([reply(None, function_call={"name": "f"})], [reply(None, function_call={"name": "f"})]),
        ([{"type": "function_call"}], [{"type": "function_call", "role": "function_call"}]),
    ],
)
def test_thinking_is_left_out_and_a_blank_or_an_error_is_no_answer(messages, shown):
    assert added_to(SENT, messages) == shown
