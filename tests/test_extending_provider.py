"""A provider with a format of its own, added through the registry alone."""

import json
import re

import httpx
import pytest

from peerjury.actors.calls import Reply, Usage
from peerjury.actors.providers.registry import PROVIDERS
from peerjury.actors.providers.wire import Provider, Request, Wire
from tests.support import records
from tests.support.engine import PRICE, report, run
from tests.support.mock import endpoint, send
from tests.support.router import served

QUALITY = {"ash": 9, "birch": 6, "cedar": 3}


class Toy(Wire):
    name = "toy"

    def authorization(self, key):
        return {"x-toy-key": key}

    def request(self, prompt):
        body = {"who": self.endpoint.model_id, "lines": [each.text for each in prompt.messages]}
        return Request(self.url("/say"), self.with_settings(body))

    def read(self, document, prompt):
        return Reply(text=document["said"], usage=Usage(*document["tokens"]))


def respond(sent):
    """Answer with a number, and score each answer on a ballot by the number in it."""
    if (sent.path, sent.headers.get("x-toy-key")) != ("/v2/say", "open-sesame"):
        return 401, {"error": "Who are you?"}
    answers = re.findall(r"Worth (\d)", sent.body["lines"][-1])
    ballot = {
        label: {"reason": "So it says.", "score": int(worth)}
        for label, worth in zip("ABC", answers, strict=False)
    }
    said = json.dumps(ballot) if ballot else f"Worth {QUALITY[sent.body['who']]}"
    return 200, {"said": said, "tokens": [10, 5]}


@pytest.fixture(autouse=True)
def toy(mock, monkeypatch):
    monkeypatch.setitem(PROVIDERS, "toy", Provider(Toy, f"{mock.url}/v2", ("TOY_KEY",)))
    monkeypatch.setenv("TOY_KEY", "open-sesame")
    mock.respond = respond


def test_a_plan_runs_on_it_and_the_router_serves_it(mock, tmp_path, out):
    questions = tmp_path / "questions.csv"
    questions.write_text("text\nWhy?\nHow?\nWhen?\n", "utf-8")
    models = [{"name": name, "model": f"toy/{name}", "price": PRICE} for name in QUALITY]
    run({"models": models, "tournament": {"questions": str(questions), "modes": ["blind"]}}, out)
    assert [row.model for row in report(out).standings] == list(QUALITY)
    assert [call["input_tokens"] for call in records(out, "CallRecorded")] == [10] * len(mock.sent)

    asked = {"model": "default", "messages": [{"role": "user", "content": "Hello"}]}
    with served([out]) as url:
        reply = httpx.post(f"{url}/v1/chat/completions", json=asked).json()
    assert reply["choices"][0]["message"]["content"] == "Worth 9"


def test_it_has_the_faults_and_remedies_of_every_provider(monkeypatch):
    monkeypatch.setenv("TOY_KEY", "another-key")
    [refused] = send(endpoint("toy/ash"), "Hello")
    assert refused.fault.kind == "denied" and "Check the key in TOY_KEY" in refused.fault.message
    [unsent] = send(endpoint("toy/ash", effort="low"), "Hello")
    assert "toy has no setting for effort" in unsent.fault.message
