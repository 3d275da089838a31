import json
import re
import shutil
import signal
import subprocess
import threading

import httpx
import openai
import pytest

from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.events.errors import BadInput
from peerjury.projections.cache import open_tables
from peerjury.projections.report import build_report
from peerjury.report.printed import report_parts
from peerjury.report.render.markdown import as_markdown
from peerjury.server.serving import token_for
from tests.support import COMMAND, records, write_log
from tests.support.router import STREAM, Mock, chunk, planted, served, until

KEY = "sk-upstream-0123456789"
HELLO = [{"role": "user", "content": "Hello"}]
QUALITY = {"chat": {"first": 7.1, "second": 7, "third": 4}}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    planted(folder, QUALITY, sd=0.6, seed=1, costs={"first": 1, "second": 0.1})
    return folder


@pytest.fixture(scope="module")
def mocks():
    with Mock("from first") as first, Mock("from second") as second:
        yield first, second


@pytest.fixture
def first(mocks, monkeypatch):
    monkeypatch.setenv("FIRST_KEY", KEY)
    for mock in mocks:
        mock.script, mock.seen = None, []
        mock.hung_up.clear()
    return mocks[0]


@pytest.fixture
def second(mocks):
    return mocks[1]


@pytest.fixture
def plan(first, second):
    models = [
        {"name": "first", "model": "openai/one", "base_url": first.url, "api_key_env": "FIRST_KEY"},
        {"name": "second", "model": "openai/two", "base_url": second.url},
    ]
    return {"models": models, "routing": {"escalate": {"chars": 50, "phrases": ["Prove"]}}}


def client_of(url, key="the-callers-own"):
    return openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0, timeout=30)


@pytest.fixture
def client(run, plan):
    with served([run], plan) as url, client_of(url) as client:
        yield client


def ask(client, model="chat", messages=HELLO, **more):
    """Return what was said, and the headers."""
    raw = client.chat.completions.with_raw_response.create(model=model, messages=messages, **more)
    if not more.get("stream"):
        return raw.parse().choices[0].message.content, raw.headers
    return "".join(each.choices[0].delta.content or "" for each in raw.parse()), raw.headers


@pytest.mark.parametrize("stream", [False, True])
def test_the_official_client_gets_the_primary(client, first, second, stream):
    said, headers = ask(client, stream=stream, seed=5)
    assert (said, headers["x-peerjury-model"]) == ("from first", "first")
    [(path, sent, body)] = first.seen
    assert (path, sent["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert body == {"model": "one", "messages": HELLO, "stream": stream, "seed": 5}
    assert ask(client, "Chat:cheap", stream=stream)[0] == "from second"
    assert "authorization" not in second.seen[0][1]


def test_names_are_listed_and_unknown_ones_explained(client):
    names = [model.id for model in client.models.list()]
    assert names == ["default", "default:cheap", "chat", "chat:cheap"]
    assert client.models.retrieve("chat:cheap").id == "chat:cheap"
    with pytest.raises(openai.NotFoundError, match=r"Unknown task 'chta'.*default, chat"):
        ask(client, "chta")
    with pytest.raises(openai.NotFoundError, match="no tier 'capped'"):
        ask(client, "chat:capped")
    with pytest.raises(openai.BadRequestError, match="messages"):
        ask(client, messages=[])


def test_complexity_escalates_the_cheap_tier(client):
    tool = {"type": "function", "function": {"name": "f"}}
    for sign, request in {
        "tools": {"tools": [tool]},
        "chars": {"messages": [{"role": "user", "content": [{"type": "text", "text": "x" * 51}]}]},
        "phrases": {"messages": [{"role": "user", "content": "Please prove it"}]},
    }.items():
        said, headers = ask(client, "chat:cheap", **request)
        assert (said, headers["x-peerjury-reason"]) == ("from first", f"escalated on {sign}")


def test_every_kind_of_outage_brings_the_fallback(client, first):
    error = {"error": {"message": "no"}}
    for script in [
        *((status, [], [error]) for status in (200, 401, 404, 429, 500)),
        (502, [], [b"<html>Bad gateway</html>"]),
        (200, [], [b"not JSON"]),
        (200, [], [{"choices": []}]),
        (200, STREAM, [b": wait\n\n", chunk(**error)]),
        (200, STREAM, [b"data: [DONE]\n\n"]),
    ]:
        first.script = script
        for stream in (False, True):
            said, headers = ask(client, stream=stream)
            assert said == "from second", script
            assert headers["x-peerjury-reason"].startswith("fallback from first")
    first.script = None
    assert ask(client)[0] == "from first"


def test_a_stalled_primary_is_given_up_and_then_rested(run, plan, first):
    plan["routing"]["stall_s"] = 0.3
    first.script = 200, STREAM, [b": wait\n\n", "hang"]
    with served([run], plan) as url:
        reasons = [ask(client_of(url), stream=True)[1]["x-peerjury-reason"] for _ in range(2)]
    assert reasons == ["fallback from first (timeout)", "fallback from first (resting)"]
    assert len(first.seen) == 1 and first.hung_up.wait(10)


def test_the_callers_own_mistake_is_not_sent_on(client, first, second):
    error = {"message": f"Too long for {KEY}", "code": "context_length_exceeded"}
    first.script = 400, [], [{"error": error}]
    with pytest.raises(openai.BadRequestError, match=r"Too long for \[key\]") as refusal:
        ask(client)
    assert refusal.value.code == "context_length_exceeded" and not second.seen


def test_when_all_fail_the_error_names_each_and_no_key(client, first, second):
    first.script = 401, [], [{"error": {"message": f"Incorrect key: {KEY[:14]}***"}}]
    second.script = 503, [], [b"busy"]
    with pytest.raises(openai.InternalServerError, match=r"first: .*FIRST_KEY.*second: ") as error:
        ask(client)
    assert KEY[:14] not in str(error.value)
    first.script = second.script = 429, [("retry-after", "2")], [b"{}"]
    with pytest.raises(openai.RateLimitError) as limited:
        ask(client)
    assert limited.value.response.headers["retry-after"] == "2"


def test_a_stream_is_passed_on_as_it_comes_without_the_key(client, first):
    go, late = threading.Event(), chunk(KEY)
    first.script = 200, STREAM, [chunk("early"), go, late[:140], late[140:], chunk(finish="stop")]
    stream = client.chat.completions.create(model="chat", messages=HELLO, stream=True, timeout=10)
    assert next(stream).choices[0].delta.content == "early"
    go.set()
    assert [each.choices[0].delta.content for each in stream] == ["[key]", None]


def test_a_stream_that_breaks_off_is_an_error_not_a_short_answer(client, first, second):
    first.script = 200, STREAM, [chunk("half")]
    with pytest.raises(openai.APIError, match="broke off"):
        ask(client, stream=True)
    assert not second.seen


def test_a_stream_ends_at_its_last_event_though_the_server_stays(client, first):
    first.script = 200, STREAM, [chunk("all"), b"data: [DONE]\r\n\r\n", "hang"]
    assert ask(client, stream=True)[0] == "all"


def test_an_event_without_an_end_is_given_up(client, first):
    first.script = 200, STREAM, [b"data: " + b"x" * 9 * 2**20, "hang"]
    said, headers = ask(client, stream=True)
    assert (said, headers["x-peerjury-reason"]) == ("from second", "fallback from first (server)")


def test_a_caller_who_hangs_up_ends_the_call(client, first):
    first.script = 200, STREAM, [chunk("early"), "hang"]
    with client.chat.completions.create(model="chat", messages=HELLO, stream=True) as stream:
        next(stream)
    assert first.hung_up.wait(10)


@pytest.mark.parametrize(
    ("provider", "compatible", "native", "reply", "system"),
    [
        (
            "anthropic",
            "/v1/chat/completions",
            "/v1/messages",
            {"content": [{"type": "text", "text": "natively"}], "stop_reason": "end_turn"},
            "system",
        ),
        (
            "gemini",
            "/v1beta/openai/chat/completions",
            "/v1beta/models/one:generateContent",
            {
                "candidates": [
                    {"content": {"parts": [{"text": "natively"}]}, "finishReason": "STOP"}
                ]
            },
            "systemInstruction",
        ),
    ],
)
def test_other_formats(run, plan, first, provider, compatible, native, reply, system):
    plan["models"][0]["model"] = f"{provider}/one"
    talk = [{"role": "system", "content": "Be brief"}, *HELLO]
    with served([run], plan) as url, client_of(url) as client:
        assert ask(client, stream=True, max_completion_tokens=9)[0] == "from first"
        path, headers, body = first.seen.pop()
        assert (path, headers["authorization"]) == (compatible, f"Bearer {KEY}")
        assert body["max_tokens"] == 9 and "max_completion_tokens" not in body
        first.script = lambda path: (200, [], [reply]) if path == native else (404, [], [b""])
        for stream in (False, True):
            assert ask(client, messages=talk, stream=stream)[0] == "natively"
        assert [path for path, *_ in first.seen] == [compatible, native, native]
        assert "Be brief" in str(first.seen[-1][2][system])
        assert ask(client, n=2)[0] == "from second"
        assert ask(client, stop=["End"])[0] == "natively"
        body = first.seen[-1][2]
        assert (body.get("stop_sequences") or body["generationConfig"]["stopSequences"]) == ["End"]


def test_the_routes_follow_the_run(tmp_path, run, plan):
    shutil.copytree(run, tmp_path / "old")
    planted(tmp_path / "new", {"chat": {"first": 4, "second": 7}})
    (latest := tmp_path / "latest").symlink_to("old")
    with served([latest], plan) as url, client_of(url) as client:
        assert ask(client)[0] == "from first"
        (tmp_path / "next").symlink_to("new")
        (tmp_path / "next").replace(latest)
        until(lambda: ask(client)[0] == "from second")


def test_runs_that_cannot_be_routed_say_why(tmp_path, run):
    told = []
    with served([write_log(tmp_path, [])], told=told) as url:
        with pytest.raises(openai.InternalServerError, match="nothing to route"):
            ask(client_of(url))
        assert httpx.get(url, trust_env=False).status_code == 200
    with served([run], told=told) as url, pytest.raises(openai.APIError, match="--plan"):
        ask(client_of(url))
    assert "Only the pages" in told[0] and "cannot call first, second" in told[1]


def test_the_guard(run, plan, first):
    body = {"model": "chat", "messages": HELLO}
    with served([run], plan) as url, httpx.Client(base_url=url, trust_env=False) as web:

        def status(**request):
            return web.post("/v1/chat/completions", **request).status_code

        assert status(json=body, headers={"origin": "https://other.example"}) == 403
        assert status(json=body, headers={"origin": "null"}) == 403
        assert status(json=body, headers={"sec-fetch-site": "same-site"}) == 403
        assert status(content=str(body), headers={"content-type": "text/plain"}) == 415
        assert web.get("/", headers={"host": "127.0.0.1.other.example"}).status_code == 403
        as_json = {"content-type": "application/json"}
        assert status(content=b" " * 100_001, headers=as_json) == 413
        assert status(content=iter([b" " * 60_000] * 2), headers=as_json) == 413
        assert status(content=b"[" * 5000, headers=as_json) == 400
        assert not first.seen
        assert status(json=body, headers={"origin": url, "sec-fetch-site": "same-origin"}) == 200


def test_a_token_is_needed_beyond_loopback_and_then_everywhere(run, plan, monkeypatch):
    monkeypatch.delenv("PEERJURY_TOKEN", raising=False)
    assert token_for("::1") is None
    for host in ("0.0.0.0", "", "::", "box"):
        with pytest.raises(BadInput, match="PEERJURY_TOKEN"):
            token_for(host)
    with served([run], plan, token="sesame") as url:
        assert ask(client_of(url, "sesame"))[0] == "from first"
        with pytest.raises(openai.AuthenticationError):
            ask(client_of(url, "sesam"))
        assert "Basic" in httpx.get(url, trust_env=False).headers["www-authenticate"]
        named = {"host": "box.example"}
        assert httpx.get(url, auth=("me", "sesame"), headers=named, trust_env=False).is_success


def simulated(name, quality, **more):
    return {"name": name, "model": f"simulated/{name}", "simulated": {"quality": quality}, **more}


def test_the_command_serves_simulated_models_and_survives_one_that_is_down(tmp_path):
    models = [simulated("first", 7), simulated("second", 7)]
    models[0]["simulated"]["faults"] = {"down": 1}
    planted(tmp_path, {"chat": {"first": 8, "second": 6}}, plan={"models": models})
    # As in a script's background job, which starts with Ctrl-C ignored.
    ignoring = ["sh", "-c", 'trap "" INT; exec "$@"', "sh"]
    command = [*ignoring, *COMMAND, "serve", tmp_path, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as server:
        try:
            url = re.search(r"http://[\d.:]+", server.stderr.readline())[0]
            whole, headers = ask(client_of(url))
            assert headers["x-peerjury-model"] == "second"
            assert whole and ask(client_of(url), stream=True)[0] == whole
        finally:
            server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.stderr.read()
    assert server.returncode == 130


def test_shadow_mode_reports_what_switching_would_gain_and_cost(tmp_path, run):
    models = [
        simulated("first", 8, price={"input": 9, "output": 9}, roles=["answer"]),
        simulated("third", 4, price={"input": 1, "output": 1}, roles=["answer"]),
        *(simulated(name, 6, roles=["judge"]) for name in ("juror-a", "juror-b")),
    ]
    plan = {"models": models, "routing": {"shadow": {"incumbent": "third", "sample": 1}}}
    for start in (0, 6):
        with served([run], plan, shadow=tmp_path) as url, client_of(url) as client:
            for number in range(start, start + 6):
                asked = [{"role": "user", "content": f"What is {number}?"}]
                _, headers = ask(client, "third" if number % 2 else "chat", asked, stream=start > 0)
                assert headers["x-peerjury-model"] == "third"
    calls = records(tmp_path, "CallRecorded")
    assert [call["model"] for call in calls if call["step"] == "shadow"] == ["first"] * 12
    assert len(calls) == 12 + 12 * 2 * 2
    prompts = [each.text for each in exact_prompts(tmp_path) if each.step != "shadow"]
    assert len(prompts) == 12 * 2 * 2 and all(prompts)
    report = build_report(open_tables(tmp_path))
    whole = report.shadow.overall
    assert (whole.requests, whole.judged, whole.failed) == (12, 12, 0)
    assert whole.gain.low > 20 and whole.extra_usd.low > 0
    assert "would raise the jury" in as_markdown(report_parts(report))
    with pytest.raises(BadInput, match="not a shadow trial"), served([run], plan, shadow=run):
        pass


def test_a_shadow_sample_keeps_its_tools_and_calls(tmp_path, run, plan, first):
    call = {"id": "call_9", "type": "function", "function": {"name": "book", "arguments": "{}"}}
    reply = {"role": "assistant", "content": None, "tool_calls": [call]}
    body = {"model": "one", "choices": [{"message": reply, "finish_reason": "tool_calls"}]}
    first.script = 200, [], [json.dumps(body).encode()]
    plan["models"].append(simulated("juror", 6))
    plan["routing"] = {"shadow": {"incumbent": "second", "sample": 1}}
    said = [*HELLO, reply, {"role": "tool", "tool_call_id": "call_9", "content": "Full."}]
    with served([run], plan, shadow=tmp_path) as url:
        ask(client_of(url), messages=said, tools=[{"type": "function", "function": {"name": "go"}}])
    prompts = [each.text for each in exact_prompts(tmp_path) if each.model == "juror"]
    assert sorted(each.count("Tool call 1: book({})") for each in prompts) == [1, 2]
    for prompt in prompts:
        assert "[Tools on offer]\ngo()" in prompt and "Result of call 1, book:\nFull." in prompt
        assert "call_9" not in prompt


def test_a_failure_in_the_shadow_is_counted_unheard_and_never_scored(tmp_path, run, plan, first):
    first.script = 500, [], [b""]
    plan["models"].append(simulated("juror", 6))
    plan["routing"]["shadow"] = {"incumbent": "second", "sample": 1}
    with served([run], plan, shadow=tmp_path) as url:
        assert ask(client_of(url), stream=True)[0] == "from second"
    whole = build_report(open_tables(tmp_path)).shadow.overall
    assert (whole.failed, whole.judged, whole.gain.value) == (1, 0, None)
    assert [call["fault"] for call in records(tmp_path, "CallRecorded")] == ["server"]
