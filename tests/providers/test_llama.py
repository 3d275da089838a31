"""A tournament on a real model. It is too small to judge well, so this proves the plumbing."""

import json
import os
import socket
import subprocess
import time

import httpx
import jsonschema
import pytest

from peerjury.actors.calls import Prompt
from tests.providers.mock import SCHEMA, endpoint, send
from tests.support import json_of, peerjury, records

SERVER, MODEL = (os.environ.get(f"PEERJURY_LLAMA_{name}") for name in ("SERVER", "MODEL"))
QUESTIONS = ("What is the capital of France?", "What colour is grass?", "What do bees make?")

pytestmark = pytest.mark.skipif(
    not (SERVER and MODEL),
    reason="set PEERJURY_LLAMA_SERVER and PEERJURY_LLAMA_MODEL, which .ci/llama prints",
)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -a smol -c 4096 -np 2 -t 1 --offline --no-ui"
    log = tmp_path_factory.mktemp("llama") / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen([SERVER, "-m", MODEL, *options.split()], stderr=output)
    try:
        address, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 120
        while not is_ready(address):
            assert server.poll() is None and time.monotonic() < deadline, log.read_bytes()[-2000:]
            time.sleep(0.2)
        yield address
    finally:
        server.kill()
        server.wait()


def is_ready(address):
    try:
        return httpx.get(f"{address}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


@pytest.mark.parametrize("provider", ["llamacpp", "openai"])
def test_the_schema_is_enforced(url, provider):
    model = endpoint(f"{provider}/smol", base_url=url, max_tokens=30, temperature=0)
    (reply,) = send(model, Prompt("Write a poem about the sea.", SCHEMA))
    jsonschema.validate(json.loads(reply.text), SCHEMA)


@pytest.mark.parametrize("provider", ["llamacpp", "anthropic"])
def test_the_cap_holds_and_a_prompt_too_long_is_rejected(url, provider):
    model = endpoint(f"{provider}/smol", base_url=url, max_tokens=5, temperature=0)
    capped, too_long = send(model, "Write a long story.", "word " * 5000)
    assert (capped.finish, capped.usage.output) == ("length", 5)
    assert too_long.fault.kind == "rejected"


def test_a_small_tournament(url, tmp_path):
    shared = {"model": "llamacpp/smol", "base_url": url, "concurrency": 1, "max_tokens": 120}
    models = [
        # Without the penalty, so small a model repeats itself until the cap.
        shared | {"name": name, "temperature": 0.3, "params": {"seed": seed, "repeat_penalty": 1.3}}
        for seed, name in enumerate(["first", "second"])
    ]
    # The questions are given, since it writes a usable one only now and then.
    rows = [f"{text} Answer in one word.,factual" for text in QUESTIONS]
    (tmp_path / "questions.csv").write_text("\n".join(["text,category", *rows]), encoding="utf-8")
    tournament = {"questions": "questions.csv", "modes": ["blind"]}
    plan, run = tmp_path / "plan.json", tmp_path / "run"
    plan.write_text(json.dumps({"models": models, "tournament": tournament}), encoding="utf-8")
    peerjury("run", plan, "--out", run, "--no-ray")

    calls = records(run, "CallRecorded")
    assert all(call["input_tokens"] and 0 < call["output_tokens"] <= 120 for call in calls)
    assert not any(call.get("simulated") or call.get("fault") for call in calls)
    assert len(records(run, "AnswerGiven")) == 6
    report = json_of("report", run)
    assert report["coverage"]["scores"] > 0
    assert {identity["status"] for identity in report["identities"]} == {"matched"}

    peerjury("run", plan, "--out", run, "--no-ray")
    assert records(run, "CallRecorded") == calls
