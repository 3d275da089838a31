import pytest

from peerjury.events.cost import call_usd
from peerjury.events.errors import BadInput
from peerjury.events.plan.persona import Persona
from tests.support import records
from tests.support.engine import PRICE, plan_for, report, run

PRICED = {"price": PRICE, "max_tokens": 600}


def priced_plan(url, budget):
    return plan_for(url, model=PRICED, tournament={"questions_per_model": 20}, budget_usd=budget)


@pytest.mark.parametrize("budget", [0.03, 0.08])
def test_the_budget_holds_and_gives_usable_standings(server, out, budget):
    stop = run(priced_plan(server.url, budget), out)
    results = report(out)
    assert (stop.reason, "Raise budget_usd" in stop.message) == ("budget", True)
    assert budget * 0.75 < results.cost.usd <= budget
    assert all(row.peer_score.value for row in results.standings)
    calls = len(server.requests)
    assert run(priced_plan(server.url, budget), out).reason == "budget"
    assert len(server.requests) == calls


def test_a_raised_budget_finishes_as_if_there_had_been_no_stop(server, out, tmp_path):
    run(priced_plan(server.url, 0.03), out)
    assert run(priced_plan(server.url, 10), out).reason == "complete"
    called = sorted(server.requests)
    server.requests.clear()
    run(priced_plan(server.url, None), tmp_path / "unstopped")
    assert called == sorted(server.requests)
    assert report(out).standings == report(tmp_path / "unstopped").standings


def test_a_budget_with_an_unknown_price_is_refused_before_any_call(server, out):
    with pytest.raises(BadInput, match="price of ash is unknown"):
        run(plan_for(server.url, budget_usd=5), out)
    assert not server.requests
    assert not out.exists()


def test_an_unknown_price_is_unknown_not_zero(server, out):
    run(plan_for(server.url), out)
    assert report(out).cost.usd is None


def test_calls_that_time_out_count_at_their_most(server, out):
    server.personas["ash"] = Persona(faults={"stall": 1})
    plan = priced_plan(server.url, 0.02)
    plan["models"][0] |= {"timeout_s": 0.1, "patience_s": 2}
    run(plan, out)
    calls = records(out, "CallRecorded")
    assert any(call.get("unconfirmed") for call in calls)
    assert sum(call.get("reserved_usd") or call_usd(call) for call in calls) <= 0.02


def test_what_was_in_flight_at_a_crash_counts_as_spent(server, out):
    run(priced_plan(server.url, 0.05), out)
    held = max(records(out, "BudgetReserved"), key=lambda record: record["usd"])
    log = out / "events.jsonl"
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[: held["seq"]]))
    (out / "head.json").unlink()
    run(priced_plan(server.url, 0.05), out)
    assert report(out).cost.usd + held["usd"] <= 0.05


@pytest.mark.parametrize(
    ("call", "usd"),
    [
        ({"input_tokens": 1000, "cached_tokens": 600, "output_tokens": 50}, 0.00056),
        ({"input_tokens": 1000, "output_tokens": 50, "billed_usd": 0.5}, 0.5),
        ({"fault": "rate_limit"}, 0),
        ({"fault": "timeout", "unconfirmed": True}, None),
    ],
)
def test_cost_of_a_call(call, usd):
    assert call_usd({**call, "price": {**PRICE, "cached_input": 0.1}}) == pytest.approx(usd)
