"""Each format against replies written as its provider documents them."""

import json
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import pytest

from peerjury.actors.calls import Usage
from peerjury.actors.providers.presets import search_endpoint
from peerjury.events.plan.models import SearchSpec
from peerjury.events.schema import Source
from tests.support.mock import GOOD, chat, error, generated, message, send


@pytest.mark.parametrize(
    ("provider", "path", "header", "value"),
    [
        ("openai", "", "authorization", "Bearer the-secret-key"),
        ("azure", "", "authorization", "Bearer the-secret-key"),
        ("azure", "/openai/deployments/d?api-version=1", "api-key", "the-secret-key"),
        ("anthropic", "", "x-api-key", "the-secret-key"),
        ("gemini", "", "x-goog-api-key", "the-secret-key"),
    ],
)
def test_a_plain_call(mock, monkeypatch, provider, path, header, value):
    monkeypatch.setenv("MINE", "the-secret-key\n")
    mock.answer(200, GOOD.get(provider, chat()))
    reply = mock.call(provider, "Ω ≥ 四 🦉", base_url=mock.url + path, api_key_env="MINE")
    assert (reply.text, reply.finish, reply.served) == ("Hi", "stop", "m-1")
    assert (reply.usage, reply.fault, reply.simulated) == (Usage(10, 5), None, False)
    assert reply.latency_s > 0
    (sent,) = mock.sent
    body = json.dumps(sent.body, ensure_ascii=False)
    assert sent.headers[header] == value
    assert "Ω ≥ 四 🦉" in body and "16384" in body and "temperature" not in body


def test_a_temperature_of_zero_is_sent_and_params_are_laid_over_the_body(mock):
    thinking = {"thinkingConfig": {"thinkingBudget": 0}}
    mock.call("gemini", temperature=0, params={"generationConfig": thinking})
    config = mock.sent[0].body["generationConfig"]
    assert config == {"maxOutputTokens": 16384, "temperature": 0, **thinking}


def test_anthropic_is_asked_in_the_version_that_allows_the_temperature(mock):
    mock.call("anthropic")
    mock.call("anthropic", temperature=0.5)
    versions = [sent.headers["anthropic-version"] for sent in mock.sent]
    assert versions == ["2026-10-21", "2023-06-01"]


def openai_usage(prompt, completion, total, reasoning=None, **details):
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": total,
        "completion_tokens_details": {"reasoning_tokens": reasoning},
        "prompt_tokens_details": details or None,
    }


@pytest.mark.parametrize(
    ("provider", "usage", "expected"),
    [
        ("openai", openai_usage(100, 50, 150, 30, cached_tokens=60), Usage(100, 50, 60, 0, 30)),
        ("openai", openai_usage(100, 5, 105, cache_write_tokens=70), Usage(100, 5, 0, 70)),
        ("openai", openai_usage(100, 20, 150, 30), Usage(100, 50, reasoning=30)),
        ("openai", openai_usage(100, 20, 150), Usage(100, 50)),
        ("xai", openai_usage(100, 40, None, 30), Usage(100, 70, reasoning=30)),
        ("openai", openai_usage(100, 40, None, 30), Usage(100, 40, reasoning=30)),
        ("openai", openai_usage(100, 20, 0), Usage(100, 20)),
        ("openai", openai_usage(10, 5, 15, cached_tokens=99), Usage(10, 5, 10)),
        ("openai", None, None),
        ("openai", openai_usage(0, 0, 0), None),
        ("openai", openai_usage(float("nan"), 5, 15), None),
        ("openai", openai_usage(10, -5, 5), None),
        ("openai", openai_usage(10, 10**30, float("inf")), None),
        ("openai", openai_usage(True, "5", []), None),
    ],
)
def test_compatible_usage(mock, provider, usage, expected):
    reply = mock.answer(200, chat(usage=usage)).call(provider)
    assert (reply.text, reply.usage) == ("Hi", expected)


def test_anthropic_adds_the_cache_to_the_input_and_leaves_thinking_out_of_the_text(mock):
    usage = {
        "input_tokens": 10,
        "cache_read_input_tokens": 200,
        "cache_creation_input_tokens": None,
        "output_tokens": 50,
        "output_tokens_details": {"thinking_tokens": 30},
    }
    texts = [{"type": "text", "text": text} for text in ("One", " two")]
    content = [{"type": "thinking", "thinking": "Hmm"}, *texts]
    reply = mock.answer(200, message(content=content, usage=usage)).call("anthropic")
    assert (reply.text, reply.usage) == ("One two", Usage(210, 50, 200, 0, 30))


def test_gemini_adds_thoughts_to_the_output_and_leaves_them_out_of_the_text(mock):
    usage = {
        "promptTokenCount": 100,
        "cachedContentTokenCount": 60,
        "candidatesTokenCount": 20,
        "thoughtsTokenCount": 30,
    }
    body = generated(usageMetadata=usage)
    body["candidates"][0]["content"]["parts"].insert(0, {"text": "Hmm", "thought": True})
    reply = mock.answer(200, body).call("gemini")
    assert (reply.text, reply.usage) == ("Hi", Usage(100, 50, 60, 0, 30))


@pytest.mark.parametrize(
    ("provider", "extra", "charge"),
    [
        ("openrouter", {"cost": 0.25}, 0.25),
        ("openrouter", {"cost": -1}, None),
        ("openrouter", {"cost": 0, "is_byok": True}, None),
        (
            "openrouter",
            {"cost": 1, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}},
            3,
        ),
        ("openai", {"cost": 0.25}, None),
    ],
)
def test_a_stated_charge(mock, provider, extra, charge):
    mock.answer(200, chat(usage=chat()["usage"] | extra))
    assert mock.call(provider).billed_usd == charge


CHUNKS = [{"type": "thinking", "thinking": [{"text": "Hmm"}]}, {"type": "text", "text": "Hi"}]
REFUSED = {"message": {"content": None, "refusal": "No."}, "finish_reason": "stop"}
THOUGHT = {"promptTokenCount": 10, "thoughtsTokenCount": 700}


@pytest.mark.parametrize(
    ("provider", "body", "text", "finish"),
    [
        ("mistral", chat(CHUNKS), "Hi", "stop"),
        ("mistral", chat(finish="model_length"), "Hi", "length"),
        ("together", chat(finish="eos"), "Hi", "stop"),
        ("together", chat(finish=None, error=None), "Hi", "stop"),
        ("openai", chat(None, "length"), "", "length"),
        ("openai", chat(choices=[REFUSED]), "No.", "refusal"),
        ("azure", chat(choices=[{"finish_reason": "content_filter"}]), "", "refusal"),
        ("anthropic", message("max_tokens"), "Hi", "length"),
        ("anthropic", message("model_context_window_exceeded"), "Hi", "length"),
        ("anthropic", message("refusal", content=[]), "", "refusal"),
        ("gemini", generated(reason="SAFETY"), "Hi", "refusal"),
        ("gemini", generated(candidates=None, promptFeedback={"blockReason": "X"}), "", "refusal"),
        ("gemini", generated(candidates=[{"finishReason": "MAX_TOKENS"}]), "", "length"),
        ("gemini", {"usageMetadata": THOUGHT}, "", "length"),
    ],
)
def test_how_a_reply_finished(mock, provider, body, text, finish):
    reply = mock.answer(200, body).call(provider)
    assert (reply.text, reply.finish, reply.fault) == (text, finish, None)
    assert reply.usage.input == 10


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("openrouter", chat(finish="error")),
        ("openrouter", chat(error={"code": 502, "message": "Upstream failed"})),
        ("openrouter", chat(choices=[chat()["choices"][0] | error("Upstream failed")])),
        ("deepseek", chat(finish="insufficient_system_resource")),
        ("openai", chat(choices=[])),
        ("openai", chat({"not": "text"})),
        ("anthropic", message("schema_enforcement_failed")),
        ("gemini", generated(reason="MALFORMED_RESPONSE")),
    ],
)
def test_a_failure_inside_200_has_no_text_and_its_tokens_count(mock, provider, body):
    reply = mock.answer(200, body).call(provider)
    assert (reply.text, reply.fault.kind, reply.usage) == ("", "server", Usage(10, 5))
    assert not reply.fault.maybe_billed


def in_parts(mock, second):
    first = (200, generated("One", "CONTINUATION", token="T"))
    mock.respond = lambda sent: second if sent.body.get("continuationToken") == "T" else first


def test_geminis_parts_are_joined_within_one_calls_tokens(mock):
    in_parts(mock, (200, generated(" two")))
    reply = mock.call("gemini", max_tokens=100)
    assert (reply.text, reply.finish, reply.usage) == ("One two", "stop", Usage(20, 10))
    assert mock.sent[1].body["generationConfig"]["maxOutputTokens"] == 100 - 5 - 10


def test_parts_that_never_end_stop_at_the_cap(mock):
    in_parts(mock, (200, generated("More", "CONTINUATION", token="T")))
    reply = mock.call("gemini", max_tokens=45)
    assert (reply.finish, reply.usage, len(mock.sent)) == ("length", Usage(30, 15), 3)


def test_a_failed_part_fails_the_call_and_the_first_is_still_counted(mock):
    in_parts(mock, (503, error("Busy")))
    reply = mock.call("gemini")
    assert (reply.text, reply.fault.kind, reply.usage) == ("", "server", Usage(10, 5))


@pytest.mark.parametrize(
    ("provider", "fields", "words", "read", "cut"),
    [
        ("ollama", {}, 9000, 4096, True),
        ("ollama", {}, 4200, 4095, True),
        ("openai", {"system_fingerprint": "fp_ollama"}, 9000, 3000, True),
        ("ollama", {}, 3000, 4096, False),
        ("ollama", {}, 9000, 12, False),
        ("openai", {}, 9000, 4096, False),
    ],
)
def test_a_prompt_that_ollama_cut_is_rejected(mock, provider, fields, words, read, cut):
    mock.answer(200, chat(usage=openai_usage(read, 5, read + 5), **fields))
    reply = mock.call(provider, "whole " * words)
    assert (reply.text, reply.fault and reply.fault.kind) == (
        ("", "rejected") if cut else ("Hi", None)
    )
    assert reply.usage == Usage(read, 5)


def search(mock, service, query="What happened?"):
    return send(search_endpoint(SearchSpec(service=service, base_url=mock.url, results=2)), query)[
        0
    ]


def test_tavily(mock):
    result = {"title": "T", "url": "https://a.example", "content": "C", "published_date": "Monday"}
    reply = search(mock.answer(200, {"results": [result], "answer": None}), "tavily", "word " * 99)
    sources = [Source(**source) for source in json.loads(reply.text)]
    assert sources == [Source(title="T", url="https://a.example", text="C", published="Monday")]
    (sent,) = mock.sent
    assert (sent.method, sent.path, sent.body["max_results"]) == ("POST", "/search", 2)
    assert sent.body["query"] == " ".join(["word"] * 80)


def test_searxng(mock):
    results = [{"title": "No address"}, *({"url": url, "content": None} for url in "abc")]
    reply = search(mock.answer(200, {"results": results}), "searxng", "!!g Q&A :fr on 3 < 4!")
    assert [Source(**source).url for source in json.loads(reply.text)] == ["a", "b"]
    query = parse_qs(urlsplit(mock.sent[0].path).query)
    assert query == {"q": ["g Q&A fr on 3 < 4!"], "format": ["json"]}


def test_finding_nothing_differs_from_failing_to_search(mock):
    nothing = search(mock.answer(200, {"results": []}), "searxng")
    assert replace(nothing, latency_s=None) == type(nothing)(text="[]")
    mock.answer(200, {"results": [], "unresponsive_engines": [["bing", "timeout"]]})
    assert search(mock, "searxng").fault.kind == "server"


@pytest.mark.parametrize(
    ("service", "status", "body", "kind", "words"),
    [
        ("tavily", 432, {"detail": {"error": "Plan limit"}}, "credit", "Plan limit"),
        ("tavily", 433, {"detail": {"error": "Pay limit"}}, "credit", "Pay limit"),
        ("tavily", 401, error("No key", code="missing"), "denied", "api_key_env"),
        ("searxng", 403, b"<h1>Forbidden</h1>", "denied", "search.formats"),
        ("searxng", 429, b"Too Many Requests", "rate_limit", "Too Many"),
        ("searxng", 400, {"error": "No query"}, "rejected", "No query"),
    ],
)
def test_search_errors(mock, service, status, body, kind, words):
    fault = search(mock.answer(status, body), service).fault
    assert fault.kind == kind and words in fault.message
