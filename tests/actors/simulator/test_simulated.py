"""The simulated provider, through the real clients."""

import asyncio
import json
import math
import signal
import statistics
import subprocess
import sys
import threading

import pytest
from pydantic import ValidationError

from peerjury.actors.calls import Prompt
from peerjury.actors.protocols.outcomes import REMINDER
from peerjury.actors.providers.clients import open_client
from peerjury.actors.providers.presets import search_endpoint
from peerjury.actors.simulator.server import SimulatedServer
from peerjury.actors.simulator.service import planted_latency
from peerjury.events.plan.models import SearchSpec
from peerjury.events.plan.persona import FAULTS, Persona
from peerjury.events.schema import Source
from tests.support.mock import BALLOT, GOOD, endpoint, send

MODULE = [sys.executable, "-m", "peerjury.actors.simulator"]
OUTCOMES = {
    **dict.fromkeys(("down", "server_error", "html", "error_in_200", "enormous"), "server"),
    **{kind: kind for kind in ("denied", "credit", "rate_limit", "refusal")},
    **dict.fromkeys(("stall", "trickle"), "timeout"),
    **dict.fromkeys(("garbage", "bad_utf8", "surrogate"), "stop"),
    "no_schema": "adapted",
    "empty": "length",
}


@pytest.fixture(scope="module")
def server():
    with SimulatedServer({}) as running:
        yield running


def ask(server, persona, *steps, provider="openai", **settings):
    server.personas["m"] = persona
    return send(endpoint(f"{provider}/m", base_url=server.url, **settings), *steps)


def test_every_wire_gives_the_same_labelled_reply(server):
    replies = [ask(server, Persona(serves="m-2"), "Why?", provider=wire)[0] for wire in GOOD]
    ((text, served, usage, simulated),) = {
        (r.text, r.served, r.usage, r.simulated) for r in replies
    }
    assert (served, simulated, usage.output) == ("m-2", True, math.ceil(len(text) / 4))
    assert server.requests[-3:] == [("m", "Why?")] * 3


def test_openais_own_client_can_read_it(server):
    openai = pytest.importorskip("openai")
    (ours,) = ask(server, Persona(), "Why?")
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0) as client:
        turn = {"role": "user", "content": "Why?"}
        theirs = client.chat.completions.create(model="m", messages=[turn])
    assert theirs.choices[0].message.content == ours.text


@pytest.mark.parametrize("provider", GOOD)
@pytest.mark.parametrize("fault", FAULTS)
def test_each_planted_fault_arrives_as_its_kind(server, provider, fault):
    timeout_s = 0.3 if OUTCOMES[fault] == "timeout" else 60
    persona = Persona(faults={fault: 1})
    (reply,) = ask(server, persona, BALLOT, provider=provider, timeout_s=timeout_s)
    assert (reply.fault.kind if reply.fault else reply.finish) == OUTCOMES[fault]
    assert ("\ufffd" in reply.text) == (fault in ("bad_utf8", "surrogate"))


def test_faults_come_at_their_share_and_leave_the_good_replies_as_they_were(server):
    prompts = [f"Question {n}?" for n in range(150)]
    calm = ask(server, Persona(), *prompts)
    stormy = Persona(faults={"server_error": 0.3, "bad_utf8": 0.5, "garbage": 0.5})
    replies = ask(server, stormy, *prompts, *prompts)
    first, second = replies[:150], replies[150:]
    assert 0.2 < statistics.fmean(reply.fault is not None for reply in replies) < 0.4
    assert any(one.fault and not two.fault for one, two in zip(first, second, strict=True))
    assert all(r.fault or r.text == good.text for r, good in zip(replies, calm * 2, strict=True))


def test_faults_do_not_depend_on_arrival_order():
    prompts = [f"Question {n}?" for n in range(20)]
    stormy = endpoint("simulated/m", simulated={"faults": {"rate_limit": 0.5}})
    forwards, backwards = send(stormy, *prompts), send(stormy, *prompts[::-1])
    assert [reply.fault for reply in forwards] == [reply.fault for reply in backwards[::-1]]
    assert {reply.fault and reply.fault.retry_after_s for reply in forwards} == {None, 0.05}


def test_asking_again_gets_the_reply_that_was_garbled(server):
    (good,) = ask(server, Persona(), "JSON, please.")
    garbler = Persona(faults={"garbage": 0.999})
    garbled, second = ask(server, garbler, "JSON, please.", "JSON, please." + REMINDER)
    assert garbled.text != good.text == second.text


def test_the_cap_cuts_a_reply(server):
    (reply,) = ask(server, Persona(), "Why?", max_tokens=2)
    assert (len(reply.text), reply.finish, reply.usage.output) == (8, "length", 2)


def test_latency_is_lognormal_and_really_passes(server):
    slow = Persona(latency_s=0.1, latency_spread=0.5)
    logs = [math.log(planted_latency("m", slow, str(n))) for n in range(2000)]
    assert statistics.fmean(logs) == pytest.approx(math.log(0.1), abs=0.04)
    assert statistics.stdev(logs) == pytest.approx(0.5, abs=0.04)
    assert ask(server, slow, "Why?")[0].latency_s >= planted_latency("m", slow, "Why?")


def test_an_unknown_model_is_denied(server):
    (reply,) = send(endpoint("openai/nobody", base_url=server.url), "Why?")
    assert reply.fault.kind == "denied"


@pytest.mark.parametrize("service", ["tavily", "searxng"])
def test_it_searches_and_can_fail_to(server, service):
    searcher = search_endpoint(SearchSpec(service=service, base_url=server.url, results=3))
    (reply,) = send(searcher, "News?")
    assert [Source(**each).published is not None for each in json.loads(reply.text)] == [True] * 3
    assert reply.simulated and server.requests[-1] == (service, "News?")
    server.personas[service] = Persona(faults={"credit": 1})
    assert send(searcher, "News?")[0].fault.kind == "credit"


@pytest.mark.parametrize(
    ("faults", "remedy"),
    [({"ratelimit": 0.1}, "Did you mean 'rate_limit'"), ({"html": 5}, "0 to 1")],
)
def test_a_wrong_fault_is_refused(faults, remedy):
    with pytest.raises(ValidationError, match=remedy):
        Persona(faults=faults)


def test_a_plans_simulated_models_share_one_server_that_ends_with_them():
    def servers():
        return sum(thread.name == "simulated provider" for thread in threading.enumerate())

    async def run():
        clients = [open_client(endpoint("simulated/a/b", simulated={"serves": s})) for s in "xyz"]
        assert (servers(), signal.getsignal(signal.SIGTERM)) == (before + 1, handler)
        served = []
        for client in clients:
            served.append((await client.send(Prompt("Why?"))).served)
            await client.aclose()
            await client.aclose()
        return served

    before, handler = servers(), signal.getsignal(signal.SIGTERM)
    assert asyncio.run(run()) == ["x", "y", "z"]
    assert servers() == before


def test_it_runs_in_a_process_of_its_own(tmp_path):
    personas = tmp_path / "personas.json"
    personas.write_text('{"m": {"serves": "m-2"}}', encoding="utf-8")
    with subprocess.Popen([*MODULE, personas], stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            (reply,) = send(endpoint("simulated/m", base_url=url), "Why?")
        finally:
            process.terminate()
    assert (reply.served, reply.simulated) == ("m-2", True)
    personas.write_text('{"m": {"qualty": 1}}', encoding="utf-8")
    refused = subprocess.run([*MODULE, personas], capture_output=True, text=True, check=False)
    assert refused.returncode == 2 and "m.qualty" in refused.stderr
