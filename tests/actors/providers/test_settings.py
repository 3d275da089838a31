"""Effort, headers, gateways, tiers and the cache, as they reach the server and the log."""

import asyncio
import socket
from urllib.parse import urlsplit

import pytest
import yaml

from peerjury.actors.calls import Prompt
from peerjury.actors.engine import preflight
from peerjury.actors.providers.presets import endpoint_of
from peerjury.actors.providers.prices import price_of
from peerjury.actors.providers.registry import PROVIDERS
from peerjury.actors.providers.transport import Transport
from peerjury.events.errors import BadInput
from peerjury.events.plan.models import ModelSpec
from peerjury.events.plan.plan import Plan
from tests.support.engine import plan_for, run
from tests.support.mock import BALLOT, GOOD, chat, endpoint, error, send

SECRET = "Zq7-gateway-secret"


@pytest.mark.parametrize(
    ("provider", "effort", "path", "value"),
    [
        ("openai", "none", "reasoning_effort", "none"),
        ("openrouter", "low", "reasoning.effort", "low"),
        ("anthropic", "max", "output_config.effort", "max"),
        ("anthropic", "none", "thinking.type", "disabled"),
        ("gemini", "low", "generationConfig.thinkingConfig.thinkingLevel", "LOW"),
        ("gemini", "none", "generationConfig.thinkingConfig.thinkingBudget", 0),
    ],
)
def test_effort_is_sent_as_the_providers_own_setting(mock, provider, effort, path, value):
    mock.call(provider, BALLOT, effort=effort)
    found = mock.sent[0].body
    assert "score" in str(found)
    for key in path.split("."):
        found = found[key]
    assert found == value


@pytest.mark.parametrize(
    ("model", "settings", "remedy"),
    [
        ("anthropic/m", {"effort": "minimal"}, "Write low"),
        ("gemini/m", {"effort": "max"}, "Write xhigh"),
        ("openai/m", {"effort": "low", "params": {"reasoning_effort": "high"}}, "Keep one"),
    ],
)
def test_an_effort_that_cannot_be_sent_is_refused(model, settings, remedy):
    with pytest.raises(BadInput, match=remedy):
        endpoint(model, **settings)


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("openai", error("Unsupported value: 'low'.", param="reasoning_effort")),
        ("anthropic", error("output_config.effort: Extra inputs are not permitted")),
        ("gemini", error("Thinking level is not supported for this model.")),
    ],
)
def test_a_refused_effort_stops_the_model_and_is_never_dropped(mock, provider, body):
    replies = send(mock.answer(400, body).endpoint(provider, effort="low"), BALLOT, BALLOT)
    assert replies[0].fault.kind == "denied"
    assert replies[0].fault.message.startswith("Change this model's effort")
    assert mock.sent[0].body == mock.sent[1].body


def test_headers_are_filled_in_and_an_echoed_secret_is_hidden(mock, monkeypatch):
    monkeypatch.setenv("GATE", SECRET)
    headers = {"X-Team": 7, "Authorization": "Bearer ${GATE}", "anthropic-version": "$$1"}
    mock.answer(401, error(f"{SECRET} has expired"))
    fault = mock.call("anthropic", headers=headers).fault
    wanted = {"x-team": "7", "authorization": f"Bearer {SECRET}", "anthropic-version": "$1"}
    assert wanted.items() <= mock.sent[0].headers.items()
    assert "[key] has expired" in fault.message and "GATE" in fault.message


@pytest.mark.parametrize(
    "headers",
    [
        {"Authorization": SECRET},
        {"x-portkey-api-key": SECRET},
        {"CF-Access-Client-Secret": SECRET},
        {"x-gate": f"Bearer {SECRET}"},
        {"x-gate": f"sk-{SECRET}"},
        {"x-team": f"a\r\nx: {SECRET}"},
        {f"x-gate: {SECRET}": "a"},
        {"x-gate": f"${{{SECRET}}}"},
    ],
)
def test_a_secret_in_the_plan_is_refused_unquoted(tmp_path, headers):
    with pytest.raises(BadInput, match="headers") as refusal:
        run(plan_for("http://127.0.0.1:9", model={"headers": headers}), tmp_path / "run")
    assert "Zq7" not in str(refusal.value)


def test_a_run_keeps_secrets_out_of_its_log_and_holds_to_its_effort(mock, monkeypatch, tmp_path):
    model = {"effort": "low", "headers": {"x-api-key": "${GATE}"}}
    plan, out = plan_for(mock.url, model=model), tmp_path / "run"
    plan["models"] = [{**m, "model": "openai/m"} for m in plan["models"]]
    with pytest.raises(BadInput, match="GATE, which is not set"):
        run(plan, out)
    monkeypatch.setenv("GATE", SECRET)
    mock.answer(200, chat(f"I was sent {SECRET}"))
    run(plan, out)
    assert {sent.headers["x-api-key"] for sent in mock.sent} == {SECRET}
    assert SECRET not in (out / "events.jsonl").read_text("utf-8")
    plan["models"][0]["effort"] = None
    with pytest.raises(BadInput, match=r"effort of \w+ was 'low' and is now not set"):
        run(plan, out)


@pytest.mark.parametrize(
    ("provider", "key", "path"),
    [
        ("openai", "OPENAI_API_KEY", "/v1/chat/completions"),
        ("azure", "AZURE_OPENAI_API_KEY", "/openai/v1/chat/completions"),
        ("anthropic", "ANTHROPIC_API_KEY", "/v1/messages"),
        ("gemini", "GOOGLE_API_KEY", "/v1beta/models/m:generateContent"),
    ],
)
def test_a_gateway_in_the_environment_gets_calls_and_key(mock, monkeypatch, provider, key, path):
    monkeypatch.setenv(PROVIDERS[provider].address_variable, f"{mock.url}/")
    monkeypatch.setenv(key, SECRET)
    target = endpoint(f"{provider}/m")
    assert target.base_url.startswith(mock.url)
    mock.answer(200, GOOD.get(provider, chat()))
    assert send(target, "Hello")[0].text == "Hi"
    assert mock.sent[0].path == path and SECRET in str(mock.sent[0].headers)
    assert "127.0.0.1:9/" in endpoint(f"{provider}/m", base_url="http://127.0.0.1:9").base_url


def test_a_gateway_is_named_by_check_unless_it_holds_a_password(monkeypatch):
    models = [{"name": name, "model": "openai/m"} for name in "abc"]
    plan = Plan.model_validate({"models": models, "tournament": {}})
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9")
    [notice] = preflight.check_keys(plan, {})
    assert "127.0.0.1:9" in notice and "OPENAI_BASE_URL" in notice
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://me:{SECRET}@127.0.0.1:9")
    with pytest.raises(BadInput, match="OPENAI_BASE_URL") as refusal:
        endpoint("openai/m")
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize("end", ["", "/", "/models", "/models/m", "/models/m:generateContent"])
def test_a_vertex_address_gains_no_version(mock, end):
    path = "/v1/projects/p/locations/global/publishers/google"
    mock.call("gemini", base_url=mock.url + path + end)
    assert mock.sent[0].path == f"{path}/models/m:generateContent"


def output_price(model, **params):
    price = price_of(ModelSpec(name="m", model=model, params=params), "2026-12-20")
    return price and price.output


def test_the_list_price_is_that_of_the_tier_asked_for():
    model = "openai/gpt-5.4"
    standard = output_price(model)
    assert output_price(model, service_tier="auto") == standard
    assert output_price(model, service_tier="priority") == 2 * standard
    assert output_price(model, service_tier="flex") == standard / 2
    assert output_price(model, service_tier="scale") is None
    opus = "anthropic/claude-opus-5-5"
    assert output_price(opus, speed="fast") > output_price(opus)
    assert output_price("gemini/gemini-3.8-flash", serviceTier="FLEX") is None  # Not in the list.


@pytest.mark.parametrize(
    ("model", "params", "off"),
    [
        ("openai/gpt-6-luna", {}, True),
        ("openai/gpt-5.6", {}, True),
        ("openai/gpt-5.5", {}, False),
        ("groq/gpt-6-luna", {}, False),
        ("openai/gpt-6-luna", {"prompt_cache_key": "mine"}, False),
    ],
)
def test_no_cache_write_is_paid_for(mock, model, params, off):
    send(endpoint(model, base_url=mock.url, params=params), "Hello")
    assert mock.sent[0].body.get("prompt_cache_options") == ({"mode": "explicit"} if off else None)


def test_a_deployments_cache_is_turned_off_once_seen_unless_the_field_is_refused(mock):
    written = chat()
    written["usage"]["prompt_tokens_details"] = {"cache_write_tokens": 9}
    refusal = 400, error("Unrecognized request argument supplied: prompt_cache_options")
    mock.respond = lambda sent: refusal if "prompt_cache_options" in sent.body else (200, written)
    replies = send(mock.endpoint("azure"), "a", "b", "b", "c")
    assert [reply.fault and reply.fault.kind for reply in replies] == [None, "adapted", None, None]


def test_a_400_for_a_used_up_cap_is_a_reply_that_was_cut_off(mock):
    said = "Could not finish the message because max_tokens or model output limit was reached."
    reply = mock.answer(400, error(said, type="invalid_request_error")).call()
    assert (reply.fault, reply.finish, reply.text) == (None, "length", "")


def test_a_missing_workspace_stops_the_model_with_the_remedy(mock):
    said = "anthropic-workspace-id is required when authenticating with an identity-linked API key"
    fault = mock.answer(400, error(said, type="invalid_request_error")).call("anthropic").fault
    assert fault.kind == "denied" and "headers: {anthropic-workspace-id:" in fault.message


def test_a_silent_connection_is_probed(mock):
    async def option():
        transport = Transport(mock.endpoint(), connect_s=5)
        async with transport.open(transport.wire, transport.wire.request(Prompt("Hi"))) as response:
            connection = response.extensions["network_stream"].get_extra_info("socket")
            return connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)

    assert asyncio.run(option())


def test_bedrock_and_vertex_are_still_reached_by_address_and_header(mock, monkeypatch):
    """An earlier manual showed these, before the two had providers of their own."""
    example = """
- name: gpt-on-bedrock
  model: openai/ID
  base_url: https://bedrock-mantle.REGION.api.aws/openai/v1
  api_key_env: AWS_BEARER_TOKEN_BEDROCK
- name: claude-on-bedrock
  model: anthropic/ID
  base_url: https://bedrock-mantle.REGION.api.aws/anthropic
  headers: {authorization: "Bearer ${AWS_BEARER_TOKEN_BEDROCK}"}
- name: gemini-on-vertex
  model: gemini/ID
  base_url: https://aiplatform.googleapis.com/v1/projects/PROJECT/locations/global/publishers/google
  headers: {authorization: "Bearer ${VERTEX_TOKEN}"}
"""
    for variable in ("AWS_BEARER_TOKEN_BEDROCK", "VERTEX_TOKEN"):
        monkeypatch.setenv(variable, SECRET)
    for model in yaml.safe_load(example):
        model["base_url"] = mock.url + urlsplit(model["base_url"]).path
        send(endpoint_of(ModelSpec(**model)), "Hello")
    assert [sent.headers["authorization"] for sent in mock.sent] == [f"Bearer {SECRET}"] * 3
    assert [sent.path for sent in mock.sent] == [
        "/openai/v1/chat/completions",
        "/anthropic/v1/messages",
        "/v1/projects/PROJECT/locations/global/publishers/google/models/ID:generateContent",
    ]
