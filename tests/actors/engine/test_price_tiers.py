"""A price that rises with the length of the prompt is charged and reserved by its tier."""

from dataclasses import replace
from datetime import date, datetime
from types import SimpleNamespace

import genai_prices
import pytest

from peerjury.actors.calls import Prompt, Reply, Usage
from peerjury.actors.engine import job
from peerjury.actors.engine.budget import most_usd
from peerjury.actors.engine.preflight import configs_for
from peerjury.actors.engine.recording import call_record
from peerjury.actors.protocols.work import Forecast
from peerjury.actors.providers.registry import PROVIDERS
from peerjury.app.bills import bill
from peerjury.events.cost import call_usd
from peerjury.events.schema import to_record
from peerjury.plans.loading import load_plan
from tests.support.engine import report, run
from tests.support.mock import Mock
from tests.support.pair import pair_on, reply_to

DAY = "2026-12-15"
REQUEST = {"work_id": "w", "step": "answer", "attempt": 1, "prompt_sha256": ""}


def config_of(model, **more):
    return configs_for(load_plan({"models": [{"name": "m", "model": model, **more}]}), DAY)["m"]


def listed(model, day=DAY, clock="12:00", **tokens):
    provider, name = model.replace("gemini/", "google/").split("/")
    found = genai_prices.calc_price(
        genai_prices.Usage(**tokens),
        name,
        provider_id=provider,
        genai_request_timestamp=datetime.fromisoformat(f"{day}T{clock}Z"),
    )
    return float(found.total_price)


@pytest.mark.parametrize("tokens", [1000, 200_001, 272_000, 272_001, 900_000])
@pytest.mark.parametrize(
    "model", ["openai/gpt-5.4", "anthropic/claude-haiku-5-5", "gemini/gemini-3.1-pro-preview"]
)
def test_costs_estimates_and_reservations_follow_the_list(model, tokens):
    def usd(config, cached=0):
        call = call_record(Reply(usage=Usage(tokens, 100, cached)), config, **REQUEST)
        assert not call.price.tiers
        return call_usd(to_record(call))

    config, counts = config_of(model), {"input_tokens": tokens, "output_tokens": 100}
    right = listed(model, **counts)
    assert usd(config) == pytest.approx(right)
    assert usd(config, 500) == pytest.approx(listed(model, **counts, cache_read_tokens=500))
    assert usd(config_of(model, batch=True)) == pytest.approx(right / 2)
    assert bill([Forecast("m", "answer", 2, 2 * tokens, 200)], {"m": config}).usd == pytest.approx(
        2 * right
    )
    assert most_usd(config, Prompt("x" * tokens, max_tokens=100)) >= right


@pytest.mark.parametrize(
    ("tokens", "tier", "times"),
    [(300_000, None, 1), (3000, "default", 1), (3000, "priority", 2), (300_000, "flex", 0.5)],
)
def test_a_run_reports_what_the_list_gives(tmp_path, out, monkeypatch, tokens, tier, times):
    with Mock() as mock:
        own = replace(PROVIDERS["openai"], base_url=mock.url)
        monkeypatch.setitem(PROVIDERS, "openai", own)
        monkeypatch.setenv("OPENAI_API_KEY", "test-key-1234")
        plan = pair_on(mock, tmp_path, model="openai/gpt-5.4")
        usage = {"prompt_tokens": tokens, "completion_tokens": 100}
        mock.respond = lambda sent: (200, reply_to(sent, usage=usage, service_tier=tier))
        run(plan, out)
        mock.shutdown()
    each = listed("openai/gpt-5.4", date.today(), input_tokens=tokens, output_tokens=100)
    assert report(out).cost.usd == pytest.approx(40 * each * times)


@pytest.mark.parametrize("clock", ["00:59", "01:01", "03:59", "12:00"])
def test_a_call_costs_the_rate_of_its_hour_and_reserves_the_highest(monkeypatch, clock):
    now = datetime.fromisoformat(f"{DAY}T{clock}Z")
    monkeypatch.setattr(job, "datetime", SimpleNamespace(now=lambda zone: now))
    model, counts = "deepseek/deepseek-v4-pro", {"input_tokens": 1000, "output_tokens": 100}
    config = config_of(model)
    call = call_record(Reply(usage=Usage(1000, 100)), config, **REQUEST)
    assert call_usd(to_record(call)) == pytest.approx(listed(model, clock=clock, **counts))
    peak = listed(model, clock="02:00", **counts)
    assert most_usd(config, Prompt("x" * 1000, max_tokens=100)) >= peak
