"""Settings that a provider takes in an unusual way, or not at all."""

import json

import pytest

from peerjury.actors.calls import Prompt
from peerjury.actors.providers.gemini import ignored_settings
from peerjury.actors.providers.registry import wire_for
from tests.actors.providers.test_responses import response, said
from tests.support.imports import command, saved
from tests.support.mock import BALLOT, chat, endpoint, error, send


def request(model, **settings):
    return wire_for(endpoint(model, **settings)).request(Prompt("Hello"))


@pytest.mark.parametrize(
    ("model", "effort", "path"),
    [
        ("openai/gpt-6-sol", "max", "/responses"),
        ("openai/gpt-6-sol", "xhigh", "/chat/completions"),
        ("deepseek/deepseek-v4", "max", "/chat/completions"),
    ],
)
def test_openai_takes_the_effort_max_only_on_responses(model, effort, path):
    assert request(model, effort=effort).url.path.endswith(path)


def test_a_gateway_that_refuses_max_is_asked_on_responses(mock):
    refusal = 400, error("Unsupported value: 'max'.", param="reasoning_effort")
    mock.respond = lambda sent: (200, response(said("Hi"))) if "/resp" in sent.path else refusal
    first, reply = send(endpoint("openai/gpt-6-sol", base_url=mock.url, effort="max"), "a", "a")
    assert (first.fault.kind, reply.text) == ("adapted", "Hi")
    assert mock.sent[-1].body["reasoning"] == {"effort": "max"}


def test_chat_asks_not_to_be_stored_until_that_is_refused(mock):
    refusal = 400, error("Unrecognized request argument supplied: store")
    mock.respond = lambda sent: refusal if "store" in sent.body else (200, chat())
    first, reply = send(endpoint("openai/gpt-6-sol", base_url=mock.url), "a", "a")
    assert (mock.sent[0].body["store"], first.fault.kind, reply.fault) == (False, "adapted", None)
    assert "store" not in request("openai/llama", base_url=mock.url).body


def test_thinking_is_turned_off_with_between_tools_where_disabled_is_refused(mock):
    off = {"type": "between_tools"}
    assert request("anthropic/claude-sonnet-5-5", effort="none").body["thinking"] == off
    mock.answer(400, error('"thinking.type.disabled" is not supported. Use "between_tools".'))
    replies = send(mock.endpoint("anthropic", effort="none"), "a", "a")
    assert [reply.fault.kind for reply in replies] == ["adapted", "denied"]
    assert mock.sent[1].body["thinking"] == off


@pytest.mark.parametrize(("effort", "kind"), [("none", "denied"), (None, "rejected")])
def test_geminis_bare_invalid_argument_names_the_effort(mock, effort, kind):
    mock.answer(400, error("Request contains an invalid argument."))
    replies = send(mock.endpoint("gemini", effort=effort), BALLOT, BALLOT, BALLOT)
    assert [reply.fault.kind for reply in replies] == ["adapted", "adapted", kind]
    assert {"effort" in reply.fault.message for reply in replies} == {effort is not None}


def test_model_armor_is_a_refusal(mock):
    reply = mock.answer(200, {"candidates": [{"finishReason": "MODEL_ARMOR"}]}).call("gemini")
    assert (reply.finish, reply.fault) == ("refusal", None)


@pytest.mark.parametrize(
    ("model", "settings", "ignored"),
    [
        ("gemini/gemini-3.5-flash", {"temperature": 0}, True),
        ("gemini/gemini-4-pro", {"params": {"generationConfig": {"topP": 0.5}}}, True),
        ("openrouter/google/gemini-3.8-flash", {"temperature": 0}, True),
        ("gemini/gemini-3.1-pro", {"temperature": 0}, False),
        ("gemini/gemini-3.8-flash", {}, False),
    ],
)
def test_newer_geminis_ignore_sampling(model, settings, ignored):
    assert bool(ignored_settings([endpoint(model, **settings)])) is ignored


def test_check_and_run_say_that_a_temperature_is_ignored(tmp_path, mock):
    gemini = {"model": "gemini/gemini-3.8-flash", "base_url": mock.answer(401, error("No.")).url}
    models = [{"name": name, "model": f"simulated/{name}"} for name in "ab"]
    models.append({"name": "g", "temperature": 0, **gemini})
    plan = {"models": models, "tournament": {"questions_per_model": 1}}
    file = saved(tmp_path, json.dumps(plan), "plan.yaml")
    checked = command("check", file, "--offline")
    ran = command("run", file, "--out", tmp_path / "run", "--no-ray", status=3)
    for done in (checked, ran):
        assert "Gemini 3.5 and later ignore" in " ".join(done.output.split())
