"""What reaches the server, held against the request types of the providers' own SDKs."""

import functools
import warnings
from collections.abc import Iterator
from typing import get_args

import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from google.genai import types
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter

from peerjury.events.plan.models import Effort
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
    assert set(body) == {"contents", "generationConfig"}
    with warnings.catch_warnings(action="error"):  # An unknown member of an enum only warns.
        types.GenerationConfig.model_validate(body["generationConfig"])
        adapter(list[types.Content]).validate_python(body["contents"])


CHECKS = {
    "openai/gpt-6-luna": functools.partial(fits, CompletionCreateParamsNonStreaming),
    "openai/gpt-6-pro": functools.partial(fits, ResponseCreateParamsNonStreaming),
    "anthropic/m": functools.partial(fits, MessageCreateParamsNonStreaming),
    "gemini/m": fits_gemini,
}
NO_SUCH_EFFORT = {("anthropic/m", "minimal"), ("gemini/m", "max")}


def body_sent(mock, model, **settings):
    def respond(sent):
        no_chat = "-pro" in model and "/chat/" in sent.path
        return (404, error("Only supported in v1/responses.")) if no_chat else (200, chat())

    mock.respond = respond
    send(endpoint(model, base_url=mock.url, **settings), BALLOT, BALLOT)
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
