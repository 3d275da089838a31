import pytest
from openai.types.responses import Response
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter

from peerjury.actors.calls import Usage
from peerjury.actors.providers.registry import wire_for
from tests.support.mock import BALLOT, chat, endpoint, error, send

ONLY = "This model is only supported in v1/responses and not in v1/chat/completions."
NOT_CHAT = "This is not a chat model and thus not supported in the v1/chat/completions endpoint."


def said(text, phase=None, refused=False):
    part = {"type": "output_text", "text": text, "annotations": []}
    content = [{"type": "refusal", "refusal": text} if refused else part]
    item = {"id": "msg", "type": "message", "role": "assistant", "status": "completed"}
    return {**item, "content": content, "phase": phase}


def response(*items, reason=None):
    """A reply that the official SDK accepts."""
    summary = [{"type": "summary_text", "text": "Hmm"}]
    body = {
        "id": "resp",
        "object": "response",
        "created_at": 1,
        "model": "m-1",
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "error": None,
        "output": [{"id": "rs", "type": "reasoning", "summary": summary}, *items],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 20,
            "input_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 0},
            "output_tokens": 90,
            "output_tokens_details": {"reasoning_tokens": 80},
            "total_tokens": 110,
        },
    }
    Response.model_validate(body)
    return body


def serve(mock, body, refusal=ONLY):
    mock.respond = lambda sent: (200, body) if "/responses" in sent.path else (404, error(refusal))


@pytest.mark.parametrize(
    ("model", "refusal"), [("new", ONLY), ("new", NOT_CHAT), ("gpt-5.5-pro", "Not found")]
)
def test_a_model_without_chat_is_called_through_responses(mock, model, refusal):
    serve(mock, response(said("One moment.", "commentary"), said("Hi", "final_answer")), refusal)
    target = endpoint(f"openai/{model}", base_url=mock.url, effort="high", max_tokens=900)
    *refused, reply = send(target, [BALLOT, BALLOT], BALLOT)
    assert [(r.fault.kind, r.fault.maybe_billed) for r in refused] == [("adapted", False)] * 2
    assert (reply.text, reply.served, reply.usage) == ("Hi", "m-1", Usage(20, 90, 4, 0, 80))
    body = mock.sent[-1].body
    assert set(TypeAdapter(ResponseCreateParamsNonStreaming).validate_python(body)) == set(body)
    assert (body["store"], body["max_output_tokens"]) == (False, 900)
    assert body["reasoning"] == {"effort": "high"} and body["text"]["format"]["strict"]


@pytest.mark.parametrize(
    ("model", "path"),
    [
        ("gpt-5.5-pro-2026-04-23", "/v1/responses"),
        ("gpt-5.3-codex", "/v1/responses"),
        ("o3-pro", "/v1/responses"),
        ("gpt-6-luna", "/v1/chat/completions"),
    ],
)
def test_at_openai_a_known_model_starts_with_its_own_api(model, path):
    assert wire_for(endpoint(f"openai/{model}")).request(BALLOT).url.path == path


def test_versioned_azure_has_responses_outside_the_deployment(mock):
    serve(mock, response(said("Hi")))
    send(mock.endpoint("azure", base_url=f"{mock.url}?api-version=1"), "Hello", "Hello")
    assert mock.sent[-1].path == "/openai/responses?api-version=1"


@pytest.mark.parametrize(
    ("body", "text", "finish", "fault"),
    [
        (response(reason="max_output_tokens"), "", "length", None),
        (response(said("To"), reason="max_output_tokens"), "To", "length", None),
        (response(reason="content_filter"), "", "refusal", None),
        (response(said("No.", refused=True)), "No.", "refusal", None),
        (response(said("To"), reason="reasoning_deadline_exceeded"), "", "stop", "server"),
        (
            response() | {"status": "failed", "error": {"code": "x"}},
            "",
            "stop",
            "server",
        ),
    ],
)
def test_an_unfinished_response_is_told_apart_and_still_costed(mock, body, text, finish, fault):
    serve(mock, body)
    reply = send(mock.endpoint(), "Hello", "Hello")[-1]
    assert (reply.text, reply.finish, reply.fault and reply.fault.kind) == (text, finish, fault)
    assert reply.usage.output == 90


def test_a_refused_schema_is_dropped_step_by_step(mock):
    def respond(sent):
        if "/responses" not in sent.path:
            return 404, error(ONLY)
        return (400, error("No.", param="text.format")) if "text" in sent.body else (200, chat())

    mock.respond = respond
    assert send(mock.endpoint(), *[BALLOT] * 4)[-1].text == "Hi"
    forms = [sent.body["text"]["format"]["type"] for sent in mock.sent[1:3]]
    assert forms == ["json_schema", "json_object"]


def test_a_wrong_id_is_not_taken_for_a_model_without_chat(mock):
    mock.answer(404, error("The model does not exist", code="model_not_found"))
    assert send(endpoint("openai/gpt-9-pro", base_url=mock.url), "Hi")[0].fault.kind == "denied"
