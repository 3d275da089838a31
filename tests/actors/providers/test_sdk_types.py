"""What reaches the server, held against the request types of the providers' own SDKs."""

import functools
import hashlib
import json
import warnings
from collections.abc import Iterator
from typing import get_args

import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from google.genai import types
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter

from peerjury.actors.calls import Message, Prompt
from peerjury.actors.judges.model import with_attachments
from peerjury.actors.protocols.answering import as_written
from peerjury.actors.protocols.outcomes import REMINDER, asked_again, fingerprint
from peerjury.events.attachments.staging import stage_inline, staged
from peerjury.events.messages.reading import read_chat
from peerjury.events.plan.models import Effort
from peerjury.events.schema import QuestionAsked
from tests.support.attachments import data_url, files_in, image_part, pdf, picture
from tests.support.mock import BALLOT, chat, endpoint, error, send

adapter = functools.cache(TypeAdapter)


def unrolled(value):
    """Pydantic checks an iterable only as it is read."""
    if isinstance(value, dict):
        return {name: unrolled(each) for name, each in value.items()}
    return [unrolled(each) for each in value] if isinstance(value, list | Iterator) else value


def fits(params, body):
    if unrolled(adapter(params).validate_python(body)) != body:
        raise ValueError("The SDK dropped a field that it does not know.")


def fits_gemini(body):
    assert set(body) - {"systemInstruction", "tools"} == {"contents", "generationConfig"}
    types.Content.model_validate(body.get("systemInstruction", {}))
    with warnings.catch_warnings(action="error"):  # An unknown member of an enum only warns.
        types.GenerationConfig.model_validate(body["generationConfig"])
        adapter(list[types.Content]).validate_python(body["contents"])
        adapter(list[types.Tool]).validate_python(body.get("tools", []))


CHECKS = {
    "openai/gpt-6-luna": functools.partial(fits, CompletionCreateParamsNonStreaming),
    "openai/gpt-6-pro": functools.partial(fits, ResponseCreateParamsNonStreaming),
    "anthropic/m": functools.partial(fits, MessageCreateParamsNonStreaming),
    "gemini/m": fits_gemini,
}
NO_SUCH_EFFORT = {("anthropic/m", "minimal"), ("gemini/m", "max")}


def body_sent(mock, model, prompt=BALLOT, **settings):
    def respond(sent):
        no_chat = "-pro" in model and "/chat/" in sent.path
        return (404, error("Only supported in v1/responses.")) if no_chat else (200, chat())

    mock.respond = respond
    send(endpoint(model, base_url=mock.url, **settings), prompt, prompt)
    return mock.sent[-1].body


@pytest.mark.parametrize("model", CHECKS)
def test_a_ballot_at_every_effort_is_a_request_that_the_sdk_knows(mock, model):
    for effort in (None, *get_args(Effort)):
        if (model, effort) not in NO_SUCH_EFFORT:
            CHECKS[model](body_sent(mock, model, effort=effort))


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("openai/gpt-6-luna", {"reasoning_effort": "huge"}),
        ("openai/gpt-6-pro", {"text": {"format": {"json_schema": {}}}}),
        ("anthropic/m", {"output_config": {"effort": "minimal"}}),
        ("gemini/m", {"generationConfig": {"thinkingConfig": {"thinkingLevel": "MAX"}}}),
    ],
)
def test_a_wrong_field_would_be_noticed(mock, model, params):
    body = body_sent(mock, model, params=params)
    with pytest.raises((ValueError, UserWarning)):
        CHECKS[model](body)


SAID = [("system", "Be brief."), ("user", "Hi"), ("assistant", "Hello"), ("user", "Why?")]
TALK = Prompt([Message(*each) for each in SAID], BALLOT.schema)
CHAT = [{"role": role, "content": text} for role, text in SAID]
TURNS = {
    "openai/gpt-6-luna": {"messages": CHAT},
    "openai/gpt-6-pro": {"input": CHAT},
    "anthropic/m": {"system": "Be brief.", "messages": CHAT[1:]},
    "gemini/m": {
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [
            {"role": role, "parts": [{"text": text}]}
            for role, text in [("user", "Hi"), ("model", "Hello"), ("user", "Why?")]
        ],
    },
}


@pytest.mark.parametrize("model", CHECKS)
def test_a_conversation_is_sent_as_real_turns(mock, model):
    body = body_sent(mock, model, TALK)
    CHECKS[model](body)
    assert {name: body[name] for name in TURNS[model]} == TURNS[model]


def test_one_user_message_is_hashed_as_its_text_and_a_conversation_is_not():
    assert fingerprint(Prompt([Message("user", "Hi")])) == hashlib.sha256(b"Hi").hexdigest()
    again = asked_again(TALK)
    assert again.messages[:-1] == TALK.messages[:-1]
    assert len(set(map(fingerprint, [TALK, again, Prompt(TALK.text), Prompt(TALK.turns)]))) == 4


@pytest.mark.parametrize(("theirs", "cap"), [(50, 50), (5000, 900), (None, 900)])
def test_params_named_like_fields_of_responses_are_sent_but_never_displace_ours(mock, theirs, cap):
    settings = {"max_tokens": 900, "params": {"input": "x", "max_output_tokens": theirs}}
    body = body_sent(mock, "openai/gpt-6-luna", **settings)
    assert (body["input"], body.get("max_output_tokens")) == ("x", theirs)
    body = body_sent(mock, "openai/gpt-6-pro", **settings)
    assert (body["input"][0]["content"], body["max_output_tokens"]) == (BALLOT.text, cap)


def with_tools(city="Oslo"):
    """Two calls at once that share an id, as exports have them, and a benchmark's tool."""
    calls = [
        {"id": "a.1", "function": {"name": "sky.look", "arguments": json.dumps({"city": each})}}
        for each in (city, "Rome")
    ]
    schema = {"type": "dict", "properties": {"type": {"type": "float"}}}
    said = read_chat(
        {
            "messages": [
                {"role": "user", "content": "Weather?"},
                {"role": "assistant", "content": "", "tool_calls": calls},
                {"role": "tool", "tool_call_id": "a.1", "content": "Snow"},
                {"role": "tool", "content": "No signal", "is_error": True},
            ],
            "tools": [{"name": "sky.look", "parameters": schema}, {"name": "wait"}],
        }
    )
    return as_written(QuestionAsked(question="q", **said._asdict()), None)


@pytest.mark.parametrize("model", CHECKS)
def test_tools_calls_and_results_are_a_request_that_the_sdk_knows(mock, model):
    body = body_sent(mock, model, with_tools())
    CHECKS[model](body)
    sent = read_chat({"messages": body.get("input"), **body})
    assert [each.role for each in sent.messages] == ["user", "assistant", "tool", "tool"]
    calls = sent.messages[1].tool_calls
    assert [(each.name, json.loads(each.arguments)["city"]) for each in calls] == [
        ("sky_look", "Oslo"),
        ("sky_look", "Rome"),
    ]
    snow, failed = (each.parts[0].tool_result for each in sent.messages[2:])
    assert "Snow" in snow.text
    assert "No signal" in failed.text
    assert failed.error or "error" in failed.text.lower()
    if "gemini" not in model:  # It pairs them by their order.
        assert [snow.id, failed.id] == [each.id for each in calls] == ["call00001", "call00002"]
    assert [tool.name for tool in sent.tools] == ["sky_look", "wait"]
    schema = {"type": "object", "properties": {"type": {"type": "number"}}}
    assert json.loads(sent.tools[0].parameters) == schema


def test_tools_and_arguments_count_in_a_prompts_hash_and_size():
    prompts = [with_tools(), with_tools("Bergen"), Prompt(with_tools().messages)]
    assert len(set(map(fingerprint, prompts))) == len({len(each.text) for each in prompts}) == 3


@pytest.mark.parametrize("model", CHECKS)
def test_images_and_pdfs_are_a_request_that_the_sdk_knows(mock, model):
    """Providers take them only from the user, wherever a file has them."""
    files = [pdf(), *map(picture, ("red", "blue", "green"))]
    parts = [image_part(data_url(each)) for each in files[1:]]
    call = {"id": "1", "function": {"name": "look", "arguments": "{}"}}
    said = read_chat(
        [
            {"role": "system", "content": [{"type": "text", "text": "Be brief."}, parts[0]]},
            {"role": "user", "content": [{"type": "text", "text": "Compare."}, parts[1]]},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": [parts[2]]},
        ]
    )
    attached = (stage_inline(data_url(files[0])),)
    asked = QuestionAsked(question="q", attachments=attached, messages=said.messages)
    body = body_sent(mock, model, as_written(asked, None).loaded(staged))
    CHECKS[model](body)
    assert files_in(body) == files
    sent = read_chat({"messages": body.get("input"), **body}).messages
    assert [each.role for each in sent if each.attachments] == ["user", "user"]


@pytest.mark.parametrize("model", CHECKS)
def test_a_ballot_that_is_asked_again_keeps_its_labelled_attachment(mock, model):
    image = stage_inline(data_url(picture()))
    ballot = Prompt(with_attachments("Reply in JSON.", [image]), BALLOT.schema)
    body = body_sent(mock, model, asked_again(ballot).loaded(staged))
    CHECKS[model](body)
    (sent,) = read_chat({"messages": body.get("input"), **body}).messages
    assert [part.text for part in sent.parts] == [image.note, None, f"Reply in JSON.{REMINDER}"]
    assert files_in(body) == [picture()]
