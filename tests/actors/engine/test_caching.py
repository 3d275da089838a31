"""A long rubric or context is paid for once, and nothing is cached that nobody reads."""

import json
import re
import time
from collections import Counter

import pytest

import peerjury
from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.actors.simulator.formats import error_body, read_call, reply_body
from tests.support.engine import report
from tests.support.mock import Mock

PRICE = {"input": 2, "output": 10, "cached_input": 0.2, "cache_write": 2.5}
LONG = "Be exact. " * 2000
MARKS = ("cache_control", "prompt_cache_breakpoint")


class Caching(Mock):
    """Bills as the providers do: a prefix can be read only once its writer has had a reply."""

    def __init__(self):
        super().__init__()
        self.writes, self.reads, self.refuses, self.respond = Counter(), Counter(), False, self.bill

    def bill(self, sent):
        call, parts = read_call(sent.path, "", sent.body), sent.body["messages"][0]["content"]
        schema = str(sent.body.get("output_config") or sent.body.get("response_format"))
        text, marked = "", []
        for part in [] if isinstance(parts, str) else parts:
            text += part["text"]
            marked += [(call.model, schema, text) for mark in MARKS if mark in part]
        if marked and self.refuses:
            return error_body(call.wire, 400, f"Unknown parameter: {' '.join(MARKS)}")
        found = [prefix for prefix in marked if prefix in self.writes]
        time.sleep(0.02)
        self.reads.update(found)
        self.writes.update(marked[len(found) :])
        read, upto = (len(each[-1][2]) // 4 if each else 0 for each in (found, marked))
        shown = re.findall(r"<<<Answer (\w) ", call.prompt)
        marks = {label: {"reason": "Sound. " * 22, "score": 7} for label in shown}
        body = reply_body(call, call.model, json.dumps(marks) if marks else "Yes. " * 240)
        if call.wire == "anthropic":
            body["usage"]["input_tokens"] -= upto
            body["usage"] |= {
                "cache_read_input_tokens": read,
                "cache_creation_input_tokens": upto - read,
            }
        else:
            details = {"cached_tokens": read, "cache_write_tokens": upto - read}
            body["usage"]["prompt_tokens_details"] = details
        return 200, body


@pytest.fixture
def provider():
    with Caching() as server:
        yield server
        server.shutdown()


def plan_on(server, kind="tournament", context="", **section):
    ids = ("anthropic/ash", "openai/gpt-5.6", "anthropic/cedar")
    rows = [{"id": n, "text": f"Why {n}?", "context": f"{n} {context}"} for n in range(3)]
    if kind == "jury":
        items = [
            {"question": row["id"], "question_text": row["context"], "model": m, "answer": "Yes."}
            for row in rows
            for m in "abc"
        ]
        section = {"items": items, "rubric": "Be fair.", **section}
    else:
        section = {"questions": rows, **section}
    models = [{"name": i[-3:], "model": i, "base_url": server.url, "price": PRICE} for i in ids]
    return {"models": models, kind: section}


def saved(bill):
    return (bill.input_tokens * 2 + bill.output_tokens * 10) / 1e6 - bill.usd


@pytest.mark.parametrize("kind", ["tournament", "jury"])
@pytest.mark.parametrize(
    ("long", "writes"),
    [({"rubric": LONG}, 3), ({"context": LONG}, 9), ({"rubric": LONG, "context": LONG}, 12)],
    ids=["rubric", "context", "both"],
)
def test_a_long_prefix_is_written_once_and_priced(provider, out, kind, long, writes):
    plan = plan_on(provider, kind, **long)
    estimate = peerjury.check(plan, offline=True).estimate
    peerjury.run(plan, out, use_ray=False)
    assert list(provider.writes.values()) == [1] * writes
    assert provider.reads.keys() == provider.writes.keys()
    assert 0 < saved(estimate) == pytest.approx(saved(report(out).cost), rel=0.1)
    sent = {read_call(each.path, "", each.body).prompt for each in provider.sent}
    assert {each.text for each in exact_prompts(out) if "<<<Answer" in each.text} <= sent


@pytest.mark.parametrize("more", [{}, {"context": LONG, "modes": ["blind"]}], ids=["short", "once"])
def test_what_is_short_or_sent_once_is_not_marked(provider, out, more):
    peerjury.run(plan_on(provider, **more), out, use_ray=False)
    assert provider.sent
    assert not provider.writes


def test_a_probe_writes_nothing(provider):
    assert all(each.probe.ok for each in peerjury.check(plan_on(provider, rubric=LONG)).models)
    assert not provider.writes


def test_a_server_that_refuses_marks_gets_none(provider, out):
    provider.refuses = True
    peerjury.run(plan_on(provider, rubric=LONG), out, use_ray=False)
    assert report(out).coverage.scores == 3 * 3 * 2
