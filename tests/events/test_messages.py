"""Every tool's shape of one chat gives judges the same transcript, and no other shape gets in."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peerjury.events.messages.reading import (
    UnknownShape,
    chat_json,
    holds_answer,
    is_chat,
    read_answer,
    read_chat,
)
from peerjury.events.messages.transcript import transcript

ASKED, ARGUMENTS, REFUSED = "Cancel order 41.", {"order": 41}, "Already shipped."
SCHEMA = {"type": "object"}
TOOL = {"name": "cancel", "description": "Cancels."}
CALL = {"name": "cancel", "arguments": '{"order": 41}'}
SHAPES = {
    "chat": {
        "model": "AUTHOR",
        "tools": [{"type": "function", "function": {**TOOL, "parameters": SCHEMA}}],
        "messages": [
            {"role": "user", "content": ASKED},
            {
                "role": "assistant",
                "name": "AUTHOR",
                "content": "<think>THOUGHT</think>",
                "reasoning_content": "THOUGHT",
                "tool_calls": [{"id": "call_x", "type": "function", "function": CALL}],
            },
            {"role": "tool", "tool_call_id": "call_x", "content": REFUSED},
            {"role": "assistant", "content": "Done."},
        ],
    },
    "older chat": {
        "functions": [{**TOOL, "parameters": SCHEMA}],
        "messages": [
            {"role": "user", "content": ASKED},
            {"role": "assistant", "content": None, "function_call": CALL},
            {"role": "function", "name": "cancel", "content": REFUSED},
            {"role": "assistant", "content": "Done."},
        ],
    },
    "responses": {
        "tools": [{"type": "function", **TOOL, "parameters": SCHEMA}],
        "messages": [
            {"role": "user", "content": [{"type": "input_text", "text": ASKED}]},
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "THOUGHT"}]},
            {"type": "function_call", "id": "fc_1", "call_id": "call_x", **CALL},
            {"type": "function_call_output", "call_id": "call_x", "output": REFUSED},
            {"role": "assistant", "content": [{"type": "output_text", "text": "Done."}]},
        ],
    },
    "anthropic": {
        "tools": [{**TOOL, "input_schema": SCHEMA}],
        "messages": [
            {"role": "user", "content": ASKED},
            {
                "role": "assistant",
                "model": "AUTHOR",
                "content": [
                    {"type": "thinking", "thinking": "THOUGHT"},
                    {"type": "tool_use", "id": "toolu_x", "name": "cancel", "input": ARGUMENTS},
                ],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "toolu_x", "content": REFUSED}],
            },
            {"role": "assistant", "content": [{"type": "text", "text": "Done."}]},
        ],
    },
    "gemini": {
        "tools": [{"functionDeclarations": [{**TOOL, "parameters": SCHEMA}]}],
        "contents": [
            {"role": "user", "parts": [{"text": ASKED, "function_call": None}]},
            {
                "role": "model",
                "parts": [
                    {"text": "THOUGHT", "thought": True},
                    {"functionCall": {"name": "cancel", "args": ARGUMENTS}},
                ],
            },
            {
                "role": "user",
                "parts": [{"functionResponse": {"name": "cancel", "response": REFUSED}}],
            },
            {"role": "model", "parts": [{"text": "Done."}]},
        ],
    },
    "langchain": {
        "tools": [{**TOOL, "parameters": SCHEMA}],
        "messages": [
            {"lc": 1, "id": ["langchain", "HumanMessage"], "kwargs": {"content": ASKED}},
            {
                "type": "ai",
                "content": "",
                "response_metadata": {"model_name": "AUTHOR"},
                "tool_calls": [{"name": "cancel", "args": ARGUMENTS, "id": "x"}],
            },
            {"type": "tool", "data": {"content": REFUSED, "tool_call_id": "x"}},
            {"type": "ai", "content": "Done."},
        ],
    },
    "sharegpt": {
        "tools": '[{"name": "cancel", "description": "Cancels.", "parameters": {"type":"object"}}]',
        "conversations": [
            {"from": "human", "value": ASKED},
            {"from": "function_call", "value": '{"name": "cancel", "arguments": {"order": 41}}'},
            {"from": "observation", "value": REFUSED},
            {"from": "gpt", "value": "Done."},
        ],
    },
    "opentelemetry": {
        "tools": [{"type": "function", **TOOL, "parameters": SCHEMA}],
        "messages": [
            {"role": "user", "parts": [{"type": "text", "content": ASKED}]},
            {
                "role": "assistant",
                "parts": [
                    {"type": "reasoning", "content": "THOUGHT"},
                    {"type": "tool_call", "id": "x", "name": "cancel", "arguments": ARGUMENTS},
                ],
            },
            {
                "role": "tool",
                "parts": [{"type": "tool_call_response", "id": "x", "response": REFUSED}],
            },
            {"role": "assistant", "parts": [{"type": "text", "content": "Done."}]},
        ],
    },
}
SHOWN = """[Tools on offer]
cancel({"type":"object"}): Cancels.

[User]
Cancel order 41.

[Assistant]
Tool call 1: cancel({"order":41})

[Tool]
Result of call 1, cancel:
Already shipped.

[Assistant]
Done."""


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_one_transcript_without_author_or_thinking(shape):
    assert is_chat(SHAPES[shape])
    assert transcript(*read_chat(SHAPES[shape])) == SHOWN


def test_a_result_is_parted_from_the_words_of_the_user_beside_it():
    picture = {"type": "image", "source": {"media_type": "image/png", "data": "AAAA"}}
    result = {"type": "tool_result", "is_error": True, "content": [picture]}
    said = [{"role": "user", "content": [result, {"type": "text", "text": "Try again."}]}]
    tool, user = read_chat(said).messages
    assert (tool.role, tool.parts[0].tool_result.error) == ("tool", True)
    assert [each.media_type for each in tool.attachments] == ["image/png"]
    assert (user.role, user.text) == ("user", "Try again.")


@pytest.mark.parametrize(
    "message",
    [
        {"speaker": "user", "content": "Hi"},
        {"role": "critic", "content": "Hi"},
        {"role": "user", "utterance": "Hi"},
        {"role": "user", "content": {"query": "Hi"}},
        {"role": "user", "content": [{"type": "hologram", "text": "Hi"}]},
        {"role": "assistant", "tool_calls": [{"id": "x"}]},
        [{"role": "user", "content": "Hi"}],
    ],
)
def test_an_unknown_shape_is_refused_with_one_that_works(message):
    with pytest.raises(UnknownShape, match="Write"):
        read_chat([message])


@pytest.mark.parametrize("value", [[{"type": "tool", "name": "saw"}], [{"role": "CEO"}], [1], {}])
def test_other_json_is_no_chat(value):
    assert not is_chat(value)


KEYS = """role from type content parts text value tool_calls function_call function name arguments
tools messages system lc kwargs id data source image_url functionCall functionResponse output error
images additional_kwargs functionDeclarations choices message attachment tool_result answer"""
WORDS = """user assistant tool function_call function_call_output text tool_use tool_result image
reasoning data:image/png;base64,AA [1] \ud800"""
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(WORDS.split()),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
    max_leaves=10,
)
ROLES = st.sampled_from(["user", "assistant", "tool", "function_call"])
MESSAGES = st.lists(st.fixed_dictionaries({"role": ROLES, "content": JSON, "tool_calls": JSON}))


def tool_parts(chat):
    parts = (part for message in chat.messages for part in message.parts)
    return [part for part in parts if part.tool_call or part.tool_result]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(JSON | MESSAGES)
def test_any_json_gives_messages_or_a_refusal(value):
    try:
        chat = read_answer(value) if holds_answer(value) else read_chat(value)
    except UnknownShape as refusal:
        assert "Write" in str(refusal)
        return
    transcript(*chat).encode()
    # An export reads back with every call and result.
    again = read_chat(json.loads(chat_json(*chat)))
    assert tool_parts(again) == tool_parts(chat)
    for part in (part for message in chat.messages for part in message.parts):
        assert len(part.model_dump(exclude_none=True)) == 1
