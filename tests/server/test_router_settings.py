"""What a model was ranked with is what the router and the LiteLLM export send."""

import httpx
import pytest
import yaml

from peerjury.app.routing.litellm import as_litellm
from peerjury.events.plan.plan import Plan
from peerjury.projections.cache import open_tables
from peerjury.projections.routing.routes import models_of, routes
from tests.support.router import STREAM, Mock, chunk, planted, served

SECRET = "gateway-secret-0123"
HELLO = [{"role": "user", "content": "Hello"}]
HEADERS = {"X-Team": "a$$b", "X-Token": "${GATEWAY}", "X-Auth": "Bearer ${GATEWAY}"}
TUNED = {"temperature": 0.2, "max_tokens": 777, "effort": "high", "headers": HEADERS}
NATIVE = {
    "/v1/messages": {"content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"},
    "/v1beta/models/m:generateContent": {
        "candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}]
    },
}
CHAT = {"model": "m", "messages": HELLO, "temperature": 0.2, "max_tokens": 777}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    planted(folder, {"chat": {"first": 8, "second": 4}})
    return folder


@pytest.fixture
def mock(monkeypatch):
    monkeypatch.setenv("GATEWAY", SECRET)
    with Mock(f"Your token is {SECRET}") as mock:
        mock.script = lambda path: (200, [], [NATIVE[path]]) if path in NATIVE else None
        yield mock


def plan_for(provider, url, params):
    first = {"name": "first", "model": f"{provider}/m", "base_url": url, "params": params}
    return {"models": [first | TUNED, {"name": "second", "model": "vllm/n", "base_url": url}]}


@pytest.mark.parametrize(
    ("provider", "params", "sent"),
    [
        ("openai", {"top_k": 5}, CHAT | {"reasoning_effort": "high", "top_k": 5}),
        (
            "openrouter",
            {"reasoning": {"exclude": True}},
            CHAT | {"reasoning": {"effort": "high", "exclude": True}},
        ),
        ("anthropic", {"top_k": 5}, CHAT | {"output_config": {"effort": "high"}, "top_k": 5}),
        (
            "gemini",
            {"generationConfig": {"topP": 0.5}},
            CHAT | {"reasoning_effort": "high", "top_p": 0.5},
        ),
        (
            "gemini",
            {"generationConfig": {"topK": 5}},
            {
                "contents": [{"role": "user", "parts": [{"text": "Hello"}]}],
                "generationConfig": {
                    "maxOutputTokens": 777,
                    "temperature": 0.2,
                    "thinkingConfig": {"thinkingLevel": "HIGH"},
                    "topK": 5,
                },
            },
        ),
    ],
)
def test_the_router_sends_the_ranked_settings(run, mock, provider, params, sent):
    with served([run], plan_for(provider, mock.url, params)) as url:
        reply = httpx.post(f"{url}/v1/chat/completions", json={"model": "chat", "messages": HELLO})
    [(_, headers, body)] = mock.seen
    assert body == sent
    assert [headers[name.lower()] for name in HEADERS] == ["a$b", SECRET, f"Bearer {SECRET}"]
    assert reply.status_code == 200 and SECRET not in reply.text


@pytest.mark.parametrize("stream", [False, True])
def test_a_model_that_has_only_responses_is_served(run, mock, stream):
    said = {"type": "message", "content": [{"type": "output_text", "text": "Responded"}]}
    answer = 200, [], [{"status": "completed", "output": [said]}]
    refusal = 404, [], [{"error": {"message": "This model is only supported in v1/responses."}}]
    mock.script = lambda path: answer if path == "/v1/responses" else refusal
    talk = [{"role": "system", "content": "Be brief"}, *HELLO]
    asked = {"model": "chat", "messages": talk, "stream": stream}
    with served([run], plan_for("openai", mock.url, {})) as url:
        for _ in range(2):
            assert "Responded" in httpx.post(f"{url}/v1/chat/completions", json=asked).text
    assert [path for path, *_ in mock.seen] == ["/v1/chat/completions", *["/v1/responses"] * 2]
    assert mock.seen[-1][2] == {
        **{"model": "m", "input": talk, "max_output_tokens": 777, "temperature": 0.2},
        **{"reasoning": {"effort": "high"}, "store": False},
    }


def test_a_stream_keeps_its_signs_of_life_and_a_last_event_that_is_not_ended(run, mock):
    mock.script = 200, STREAM, [chunk("A"), b": thinking\n\n", chunk("B", finish="stop").rstrip()]
    asked = {"model": "chat", "messages": HELLO, "stream": True}
    with served([run], plan_for("openai", mock.url, {})) as url:
        events = httpx.post(f"{url}/v1/chat/completions", json=asked).text.split("\n\n")
    assert '"A"' in events[0] and '"B"' in events[2]
    assert (events[1], events[3]) == (":", "data: [DONE]")


@pytest.mark.parametrize(
    ("own", "sent"), [(None, "Be kind."), ("Be brief.", "Be kind.\n\nBe brief.")]
)
def test_the_system_prompt_that_was_ranked_is_sent_and_exported(run, mock, own, sent):
    plan = plan_for("openai", mock.url, {})
    plan["models"][0]["system"] = "Be kind."
    talk = [{"role": "system", "content": own}] * bool(own) + HELLO
    with served([run], plan) as url:
        httpx.post(f"{url}/v1/chat/completions", json={"model": "chat", "messages": talk})
    assert mock.seen[0][2]["messages"] == [{"role": "system", "content": sent}, *HELLO]
    runs, checked = [open_tables(run)], Plan.model_validate(plan)
    exported = as_litellm(routes(runs, checked), models_of(runs, checked))
    assert "litellm_system_prompt: Be kind." in exported


def test_the_callers_own_settings_win(run, mock):
    own = {"temperature": 1, "max_completion_tokens": 9, "reasoning_effort": "low"}
    with served([run], plan_for("openai", mock.url, {})) as url:
        httpx.post(f"{url}/v1/chat/completions", json={"model": "chat", "messages": HELLO, **own})
    assert mock.seen[0][2] == {"model": "m", "messages": HELLO, **own}


@pytest.mark.parametrize(
    ("provider", "params", "exported"),
    [
        (
            "openai",
            {"seed": 1, "top_k": 5, "user": None},
            {"seed": 1, "reasoning_effort": "high", "extra_body": {"top_k": 5}}
            | {"allowed_openai_params": ["reasoning_effort", "seed"]},
        ),
        (
            "anthropic",
            {"top_k": 5},
            {"extra_body": {"output_config": {"effort": "high"}, "top_k": 5}},
        ),
        (
            "gemini",
            {},
            {"extra_body": {"generationConfig": {"thinkingConfig": {"thinkingLevel": "HIGH"}}}},
        ),
    ],
)
def test_the_export_has_the_settings_and_no_secret(run, monkeypatch, provider, params, exported):
    monkeypatch.setenv("GATEWAY", SECRET)
    runs = [open_tables(run)]
    plan = Plan.model_validate(plan_for(provider, "http://127.0.0.1:1", params))
    text = as_litellm(routes(runs, plan), models_of(runs, plan))
    found = yaml.safe_load(text)["model_list"][0]["litellm_params"]
    del found["model"], found["api_base"], found["api_key"]
    assert found.pop("extra_headers") == {
        "x-team": "a$b",
        "x-token": "os.environ/GATEWAY",
        "x-auth": "os.environ/GATEWAY_HEADER",
    }
    assert found == {"temperature": 0.2, "max_tokens": 777, **exported}
    assert text.startswith("# Set the variable GATEWAY_HEADER to: Bearer ${GATEWAY}\n")
    assert SECRET not in text


@pytest.mark.parametrize("stream", [False, True])
def test_anthropics_effort_is_kept_on_a_request_with_tools(run, mock, stream):
    use = {"type": "tool_use", "id": "t1", "name": "find", "input": {"q": "x"}}
    mock.script = 200, [], [{"content": [use], "stop_reason": "tool_use"}]
    function = {"name": "find", "arguments": '{"q":"x"}'}
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    talk = [
        {"role": "system", "content": "Be brief"},
        {"role": "user", "content": [image]},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "t1", "function": function}]},
        {"role": "tool", "tool_call_id": "t1", "content": "Nothing"},
    ]
    asked = {"model": "chat", "messages": talk, "stream": stream, "tool_choice": "required"}
    asked["tools"] = [{"type": "function", "function": {"name": "find"}}]
    with served([run], plan_for("anthropic", mock.url, {})) as url:
        reply = httpx.post(f"{url}/v1/chat/completions", json=asked).text
    [(path, _, body)] = mock.seen
    assert (path, body["output_config"]) == ("/v1/messages", {"effort": "high"})
    assert (body["system"], body["tool_choice"]) == ("Be brief", {"type": "any"})
    assert body["tools"] == [
        {"name": "find", "description": "", "input_schema": {"type": "object"}}
    ]
    assert [each["content"] for each in body["messages"]] == [
        [
            {
                "type": "image",
                "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"},
            }
        ],
        [use],
        [{"type": "tool_result", "tool_use_id": "t1", "content": "Nothing"}],
    ]
    assert '"finish_reason":"tool_calls"' in reply
    assert r'{"name":"find","arguments":"{\"q\":\"x\"}"}' in reply


@pytest.mark.parametrize("stream", [False, True])
def test_geminis_top_k_is_kept_on_a_request_with_tools(run, mock, stream):
    made = {"functionCall": {"name": "find", "args": {"q": "x"}}, "thoughtSignature": "c2ln"}
    mock.script = (
        200,
        [],
        [{"candidates": [{"content": {"parts": [made]}, "finishReason": "STOP"}]}],
    )
    call = {"id": "t1", "function": {"name": "find", "arguments": '{"q":"x"}'}}
    call["extra_content"] = {"google": {"thought_signature": "c2ln"}}
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    talk = [
        {"role": "system", "content": "Be brief"},
        {"role": "user", "content": [image]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "t1", "content": "Nothing"},
    ]
    asked = {"model": "chat", "messages": talk, "stream": stream, "tool_choice": "required"}
    asked |= {"tools": [{"type": "function", "function": {"name": "find"}}], "stop": "END"}
    with served([run], plan_for("gemini", mock.url, {"generationConfig": {"topK": 5}})) as url:
        reply = httpx.post(f"{url}/v1/chat/completions", json=asked).text
        [(_, _, body)] = mock.seen
        httpx.post(f"{url}/v1/chat/completions", json=asked | {"logprobs": True})
    config = body["generationConfig"]
    assert (config["topK"], config["stopSequences"], config["temperature"]) == (5, ["END"], 0.2)
    assert body["systemInstruction"] == {"parts": [{"text": "Be brief"}]}
    assert body["tools"][0]["functionDeclarations"][0]["name"] == "find"
    assert body["toolConfig"] == {"functionCallingConfig": {"mode": "ANY"}}
    assert [each["parts"] for each in body["contents"]] == [
        [{"inlineData": {"mimeType": "image/png", "data": "AAAA"}}],
        [made],
        [{"functionResponse": {"name": "find", "response": {"output": "Nothing"}}}],
    ]
    assert '"finish_reason":"tool_calls"' in reply and '"thought_signature":"c2ln"' in reply
    assert [sent["model"] for _, _, sent in mock.seen[1:]] == ["n"]


def test_a_callers_schema_reaches_anthropic(run, mock):
    plan = plan_for("anthropic", mock.url, {})
    del plan["models"][0]["effort"]
    asked = {"model": "chat", "messages": [{"role": "user", "content": "Hello"}]}
    wanted = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "object"}}}
    with served([run], plan) as url:
        for more in ({"response_format": wanted}, {}):
            httpx.post(f"{url}/v1/chat/completions", json=asked | more).raise_for_status()
    (_, _, body), (path, _, _) = mock.seen
    assert body["output_config"] == {
        "format": {"type": "json_schema", "schema": {"type": "object"}}
    }
    assert path == "/v1/chat/completions"
