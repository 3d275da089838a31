"""A schema goes where a server takes one, and is given up only when the server blames it."""

import jsonschema
import pytest

from peerjury.actors.calls import Prompt
from peerjury.actors.judges.reading.shapes import ballot_schema
from peerjury.actors.providers.schemas import closed
from tests.support.mock import BALLOT, GOOD, SCHEMA, SCORE, chat, error, send

NO_FORMAT = (400, error("This response_format type is unavailable now"))


def form(sent):
    return sent.body.get("response_format", {}).get("type")


def kinds(replies):
    return [reply.fault and reply.fault.kind for reply in replies]


def test_each_wire_gets_the_schema_in_its_own_way(mock):
    for provider in GOOD:
        mock.call(provider, BALLOT)
    openai, anthropic, gemini = (sent.body for sent in mock.sent)
    strict = SCHEMA | {"additionalProperties": False}
    assert openai["response_format"] == {
        "type": "json_schema",
        "json_schema": {"name": "reply", "schema": strict, "strict": True},
    }
    enum = {"score": {"type": "integer", "enum": list(range(1, 11))}}
    assert anthropic["output_config"] == {
        "format": {"type": "json_schema", "schema": strict | {"properties": enum}}
    }
    assert gemini["generationConfig"]["responseJsonSchema"] == SCHEMA
    assert gemini["generationConfig"]["responseMimeType"] == "application/json"


@pytest.mark.parametrize("bounds", [True, False])
def test_a_closed_ballot_schema_still_tells_a_ballot_from_a_wrong_one(bounds):
    schema = jsonschema.Draft202012Validator(
        closed(ballot_schema(["A"], (1, 10), ["evasive"]), bounds=bounds)
    )
    mark = {"reason": "Sound.", "score": 8, "flags": []}
    assert schema.is_valid({"A": mark})
    assert not schema.is_valid({"A": mark | {"score": 11}})
    assert not schema.is_valid({"A": mark, "B": mark})


def test_closing_keeps_a_property_named_like_a_keyword_and_lets_an_optional_one_be_null():
    schema = {"type": "object", "properties": {"minimum": {"type": "number", "minimum": 0}}}
    assert closed(schema, bounds=False) == {
        "type": "object",
        "properties": {"minimum": {"anyOf": [{"type": "number"}, {"type": "null"}]}},
        "required": ["minimum"],
        "additionalProperties": False,
    }


def test_an_object_with_free_keys_is_not_closed(mock):
    prompt = Prompt("JSON", {"type": "object", "additionalProperties": SCORE})
    mock.call("openai", prompt)
    mock.call("anthropic", prompt)
    assert mock.sent[0].body["response_format"]["json_schema"]["strict"] is False
    assert "output_config" not in mock.sent[1].body


def test_the_fallback_goes_a_step_at_a_time_and_is_remembered(mock):
    mock.respond = lambda sent: NO_FORMAT if form(sent) else (200, chat())
    replies = send(mock.endpoint(), *[BALLOT] * 4)
    assert kinds(replies) == ["adapted", "adapted", None, None]
    assert list(map(form, mock.sent)) == ["json_schema", "json_object", None, None]


def test_many_calls_in_flight_take_one_step_together(mock):
    mock.respond = lambda sent: NO_FORMAT if form(sent) == "json_schema" else (200, chat())
    replies = send(mock.endpoint(), [BALLOT] * 20, BALLOT)
    assert kinds(replies) == ["adapted"] * 20 + [None]
    assert form(mock.sent[-1]) == "json_object"


ECHO = {"loc": ["body", "messages"], "msg": "Bad", "input": {"response_format": 1, "max_tokens": 1}}


@pytest.mark.parametrize(
    "response",
    [
        (400, error("The context is too long", code="context_length_exceeded")),
        (400, error("Unsupported with a response_format like this", param="messages")),
        (422, {"detail": [ECHO]}),
        (400, error(f"1 validation error: {ECHO}")),
        (400, error("Does not match the json schema", code="json_validate_failed")),
        (429, error("Too many response_format requests")),
    ],
)
def test_another_error_changes_nothing(mock, response):
    replies = send(mock.answer(*response).endpoint(), BALLOT, BALLOT)
    assert "adapted" not in kinds(replies)
    assert mock.sent[0].body == mock.sent[1].body


def test_json_mode_is_used_only_for_a_prompt_that_asks_for_json(mock):
    send(mock.endpoint("deepseek"), BALLOT, Prompt("Score it.", SCHEMA))
    assert list(map(form, mock.sent)) == ["json_object", None]


def test_a_plan_can_turn_structured_output_off(mock):
    mock.call("openai", BALLOT, params={"response_format": None})
    assert "response_format" not in mock.sent[0].body


OLD_CAP = error(
    "Unsupported parameter: 'max_tokens' is not supported with this model. "
    "Use 'max_completion_tokens' instead.",
    param="max_tokens",
    code="unsupported_parameter",
)
EXTRA = {"loc": ["body", "max_completion_tokens"], "msg": "Extra inputs are not permitted"}
NEW_CAP = {"object": "error", "message": {"detail": [EXTRA]}}


@pytest.mark.parametrize(
    ("provider", "refused", "response", "other"),
    [
        ("openai", "max_tokens", (400, OLD_CAP), "max_completion_tokens"),
        ("azure", "max_completion_tokens", (422, NEW_CAP), "max_tokens"),
    ],
)
def test_the_cap_takes_its_other_name(mock, provider, refused, response, other):
    mock.respond = lambda sent: response if refused in sent.body else (200, chat())
    replies = send(mock.endpoint(provider), ["Hello"] * 4, "Hello")
    assert kinds(replies) == ["adapted"] * 4 + [None]
    assert mock.sent[-1].body[other] == 16384


def test_the_cap_is_never_left_out(mock):
    mock.respond = lambda sent: (400, OLD_CAP if "max_tokens" in sent.body else NEW_CAP)
    assert kinds(send(mock.endpoint(), "Hello", "Hello")) == ["adapted", "denied"]


@pytest.mark.parametrize(
    ("provider", "field", "words", "steps"),
    [
        ("anthropic", "json_schema", "output_config.format: not supported by this model", 1),
        ("anthropic", "2026-10-21", 'anthropic-version: "2026-10-21" is not a valid version', 1),
        ("gemini", "responseJsonSchema", 'Unknown name "responseJsonSchema"', 1),
        ("gemini", "responseMimeType", "JSON mode is not enabled for this model", 2),
    ],
)
def test_the_other_wires_fall_back_too(mock, provider, field, words, steps):
    mock.respond = lambda sent: (400, error(words)) if field in str(sent) else (200, GOOD[provider])
    replies = send(mock.endpoint(provider), *[BALLOT] * (steps + 1))
    assert kinds(replies) == ["adapted"] * steps + [None]
