"""What each error means, and what a server that misbehaves can and cannot do to a call."""

import gzip
import json
import socket
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from peerjury.actors.bodies import MAX_DEPTH, MAX_REPLY_BYTES, NotAReply
from peerjury.actors.calls import Prompt, Usage
from peerjury.actors.providers.faults import error_in, fault_of
from peerjury.actors.providers.registry import wire_for
from tests.support.mock import GOOD, chat, endpoint, error, send

QUOTA = "You exceeded your current quota, please check your plan and billing details."
HEAD = b"HTTP/1.1 200 OK\r\n"


def gemini_quota(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "36s"}]
    return error(QUOTA, code=429, status="RESOURCE_EXHAUSTED", details=details)


@pytest.mark.parametrize(
    ("provider", "status", "body", "kind"),
    [
        ("openai", 429, error("Slow", code="rate_limit_exceeded"), "rate_limit"),
        ("openai", 429, error(QUOTA, type="insufficient_quota", code=None), "credit"),
        ("openai", 429, error(code="credit_balance_exhausted"), "credit"),
        ("openai", 429, error(code="project_spend_limit_exceeded"), "credit"),
        ("openai", 429, error("Request too large for m", code="rate_limit_exceeded"), "rejected"),
        ("openai", 400, error("Too long", code="context_length_exceeded"), "rejected"),
        ("openai", 400, error("max_tokens plus the prompt exceed the context"), "rejected"),
        ("openai", 400, error("max_tokens is too large: at most 16", param="max_tokens"), "denied"),
        ("openai", 401, error("Incorrect API key"), "denied"),
        ("openai", 404, error("No such model"), "denied"),
        ("openai", 408, b"", "server"),
        ("openai", 409, b"null", "server"),
        ("openai", 413, b"<h1>Too large</h1>", "rejected"),
        ("openai", 502, b"<html>Bad \xff gateway</html>", "server"),
        ("azure", 400, error("Filtered", code="content_filter"), "rejected"),
        ("anthropic", 429, error("Slow", type="rate_limit_error"), "rate_limit"),
        ("anthropic", 429, error(details={"error_code": "enforced_spend_limit_reached"}), "credit"),
        ("anthropic", 402, error(type="billing_error"), "credit"),
        ("anthropic", 400, error("Your credit balance is too low to access the API"), "credit"),
        ("anthropic", 400, error("You have reached your specified API usage limits."), "credit"),
        ("anthropic", 529, error(type="overloaded_error"), "server"),
        ("gemini", 429, gemini_quota("RequestsPerMinutePerProject"), "rate_limit"),
        ("gemini", 429, gemini_quota("RequestsPerDayPerProject"), "credit"),
        ("gemini", 429, [error(QUOTA, status="RESOURCE_EXHAUSTED")], "rate_limit"),
        ("gemini", 429, error("Your prepayment credits are depleted."), "credit"),
        ("gemini", 400, error("Bad", details=[{"reason": "API_KEY_INVALID"}]), "denied"),
        ("openrouter", 402, error("Insufficient credits", code=402), "credit"),
        (
            "openrouter",
            402,
            error(code=402, metadata={"limit_source": "openrouter_in_flight_budget"}),
            "rate_limit",
        ),
        ("openrouter", 403, error("No", code=403, metadata={"reasons": ["violence"]}), "rejected"),
        ("openrouter", 400, error("m is not a valid model ID", code=400), "denied"),
        ("openrouter", 200, error("Slow", code=429), "rate_limit"),
        ("openrouter", 200, error("Empty", code=402), "credit"),
        ("openai", 200, error(QUOTA, code="insufficient_quota"), "credit"),
        ("deepseek", 402, error("Insufficient Balance"), "credit"),
        ("xai", 429, {"code": "Exhausted", "error": "Your team is out of credits."}, "credit"),
        ("xai", 403, {"code": "Forbidden", "error": "Your team has no credits."}, "credit"),
        ("xai", 429, {"code": "Exhausted", "error": "Too many requests"}, "rate_limit"),
        ("groq", 498, error("Flex capacity"), "server"),
    ],
)
def test_what_an_error_means(mock, provider, status, body, kind):
    reply = mock.answer(status, body).call(provider, max_tokens=4096)  # A default would give way.
    assert (reply.fault.kind, reply.fault.maybe_billed) == (kind, False)
    assert (reply.text, len(mock.sent)) == ("", 1)


NOON = "Fri, 25 Dec 2026 12:00:00 GMT"


@pytest.mark.parametrize(
    ("headers", "body", "wait"),
    [
        ({"Retry-After": "2"}, {}, 2),
        ({"Retry-After": "0.5"}, {}, 0.5),
        ({"Retry-After": "2", "retry-after-ms": "1500"}, {}, 1.5),
        ({"Retry-After": NOON.replace(":00 ", ":30 "), "Date": NOON}, {}, 30),
        ({"Retry-After": "Thu, 01 Jan 1970 00:00:00 GMT"}, {}, 0),
        ({}, gemini_quota("PerMinute"), 36),
        *(({"Retry-After": junk}, {}, None) for junk in ("soon", "nan", "inf", "-1")),
    ],
)
def test_the_wait_that_a_server_asks_for(mock, headers, body, wait):
    assert mock.answer(429, body, headers).call().fault.retry_after_s == wait


def test_a_refused_temperature_is_never_dropped_quietly(mock):
    mock.answer(400, error("Only 1", param="temperature", code="unsupported_value"))
    fault = mock.call(temperature=0).fault
    assert fault.kind == "denied" and "temperature" in fault.message


def test_a_redirect_is_not_followed(mock):
    fault = mock.answer(307, b"", {"location": mock.url + "/elsewhere"}).call().fault
    assert (fault.kind, len(mock.sent)) == ("denied", 1) and "base_url" in fault.message


def test_a_call_that_never_connected_was_not_billed():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        (reply,) = send(endpoint("openai/m", base_url=f"http://{address}"), "Hello")
    assert (reply.fault.kind, reply.fault.maybe_billed) == ("server", False)
    assert f"{address}: Connection refused" in reply.fault.message


def endless(chunk, pause):
    def write(wire):
        wire.write(HEAD + b"\r\n")
        while wire.write(chunk):
            time.sleep(pause)

    return write


def nested(depth):
    return json.dumps(chat()).encode()[:-1] + b', "x": ' + b"[" * depth + b"]" * depth + b"}"


@pytest.mark.parametrize(
    ("response", "words"),
    [
        ((200, b"data: {}", {"content-type": "text/html"}), "not JSON"),
        ((200, b""), "not JSON"),
        ((200, b'{"choices": [{"mess'), "not JSON"),
        ((200, b"[1]"), "no message"),
        ((200, error("Failed")), "Failed"),
        ((504, b"Gateway Timeout"), "Gateway Timeout"),
        ((200, lambda wire: None), "broke off"),
        ((200, lambda wire: wire.write(HEAD + b"content-length: 99\r\n\r\n{")), "broke off"),
        ((200, lambda wire: wire.write(b"SSH-2.0\r\n\r\n")), "broke off"),
        ((200, endless(b" " * 2**20, 0)), "8 MiB"),
        ((200, b"", {"content-length": 2**40}), "8 MiB"),
        ((200, gzip.compress(bytes(MAX_REPLY_BYTES + 1)), {"content-encoding": "gzip"}), "8 MiB"),
        ((200, gzip.compress(gzip.compress(b"{}")), {"content-encoding": "gzip, gzip"}), "asked"),
        ((200, b"not gzip", {"content-encoding": "gzip"}), "damaged"),
        ((200, nested(MAX_DEPTH)), "nested"),
        ((200, nested(200_000)), "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_that_is_no_reply_may_have_been_billed_and_the_next_call_works(
    mock, response, words
):
    mock.respond = lambda sent: response if len(mock.sent) == 1 else (200, chat())
    bad, good = send(mock.endpoint(), "Hello", "Hello")
    assert (bad.text, bad.fault.kind, bad.fault.maybe_billed) == ("", "server", True)
    assert words in bad.fault.message
    assert (good.text, len(mock.sent)) == ("Hi", 2)


@pytest.mark.parametrize("write", [endless(b"\n", 0.02), lambda wire: time.sleep(5)])
def test_the_deadline_ends_a_trickle_and_a_stall(mock, write):
    mock.respond = lambda sent: (200, write if len(mock.sent) == 1 else chat())
    late, good = send(mock.endpoint(timeout_s=0.8), "Hello", "Hello")
    assert (late.fault.kind, late.fault.maybe_billed, good.text) == ("timeout", True, "Hi")


def with_text(raw):
    return json.dumps(chat("@")).encode().replace(b"@", raw)


@pytest.mark.parametrize(
    ("response", "text"),
    [
        ((200, b"\n\n  " + with_text(b"Hi")), "Hi"),
        ((200, b"\xef\xbb\xbf" + with_text(b"Hi")), "Hi"),
        ((200, with_text(b"caf\xe9 au lait")), "caf\ufffd au lait"),
        ((200, with_text(rb"half \ud83d, whole \ud83e\udd89")), "half \ufffd, whole 🦉"),
        ((200, gzip.compress(with_text(b"Hi")), {"content-encoding": "gzip"}), "Hi"),
        ((200, with_text(b"[" * 5000)), "[" * 5000),
        ((200, nested(MAX_DEPTH - 1)), "Hi"),
    ],
    ids=lambda value: "",
)
def test_a_reply_that_was_paid_for_is_kept(mock, response, text):
    reply = mock.answer(*response).call()
    assert (reply.text, reply.usage) == (text, Usage(10, 5))


def test_a_lone_surrogate_spoils_neither_a_prompt_nor_a_message(mock):
    fault = mock.answer(500, error("\ud83d \x1b[2J" + "x" * 9999)).call(prompt="\udc00").fault
    assert mock.sent[0].body["messages"][0]["content"] == "\ufffd"
    assert fault.message.isprintable() and len(fault.message) <= 600


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[step], (*path, step))


def replaced(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("text"), inner),
    max_leaves=3,
)


@pytest.mark.parametrize("provider", GOOD)
@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(data=st.data(), junk=JUNK)
def test_junk_anywhere_in_a_body_gives_a_sound_reply_or_none(provider, data, junk):
    whole = GOOD[provider] | gemini_quota("PerMinute")
    document = replaced(whole, data.draw(st.sampled_from(list(places(whole)))), junk)
    assert fault_of(error_in(429, document), {}, provider).kind == "rate_limit"
    try:
        reply = wire_for(endpoint(f"{provider}/m")).read(document, Prompt("Hello"))
    except NotAReply:
        return
    assert isinstance(reply.text, str)
    assert all(type(n) is int and n >= 0 for n in vars(reply.usage or Usage(0, 0)).values())
