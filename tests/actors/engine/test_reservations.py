"""The budget against servers that are no model, bill past their cap, or cost little."""

import threading
import time

import pytest

from peerjury.actors.driver import ProgressListener
from peerjury.actors.engine.budget import Budget
from peerjury.app.running import run_plan
from tests.support import records
from tests.support.engine import report, run
from tests.support.mock import Mock, chat
from tests.support.pair import pair_on, reply_to

PRICE = {"input": 1.0, "output": 10.0}
LOGIN = b"<!DOCTYPE html><html><title>Acme Guest Wi-Fi</title><body>Sign in</body></html>"


@pytest.fixture
def mock():
    with Mock() as mock:
        yield mock
        mock.shutdown()


def budgeted(mock, folder, usd, **model):
    return pair_on(mock, folder, price=PRICE, **model) | {"budget_usd": usd}


def usage(tokens_in, tokens_out):
    return {"prompt_tokens": tokens_in, "completion_tokens": tokens_out}


@pytest.mark.parametrize(
    ("page", "after"),
    [
        ((LOGIN,), 0),
        ((b"\xef\xbb\xbf\r\n" + LOGIN, {"content-type": "application/json"}), 6),
        ((b"Acme Guest Wi-Fi: sign in", {"content-type": "text/html; charset=utf-8"}), 0),
    ],
    ids=["at once", "in mid-run", "no tags"],
)
def test_a_login_page_costs_nothing_and_is_named(mock, tmp_path, out, page, after):
    plan = budgeted(mock, tmp_path, 2, patience_s=0.2)
    models = mock.respond
    mock.respond = lambda sent: models(sent) if len(mock.sent) <= after else (200, *page)
    stop = run(plan, out)
    assert stop.reason == "unavailable"
    assert all(words in stop.message for words in ("web page", "Acme Guest Wi-Fi", "base_url"))
    assert not any(call.get("unconfirmed") for call in records(out, "CallRecorded"))
    mock.respond = models
    assert run(plan, out).reason == "complete"
    assert report(out).cost.usd == pytest.approx(40 * 60e-6)


def test_a_broken_reply_sent_as_html_still_counts_and_the_stop_says_so(mock, tmp_path, out):
    plan = budgeted(mock, tmp_path, 0.1, max_tokens=4096)
    mock.answer(200, b'{"choices": [{"mess', {"content-type": "text/html"})
    stop = run(plan, out)
    assert (stop.reason, len(mock.sent)) == ("budget", 2)
    assert "may not have been billed" in stop.message
    assert "not JSON" in stop.message


@pytest.mark.parametrize("tokens", [(10, 30_000), (300_000, 5)], ids=["output", "input"])
def test_an_overrun_is_named_and_allowed_for_across_resumes(mock, tmp_path, out, tokens):
    plan = budgeted(mock, tmp_path, 1, max_tokens=4096)
    mock.respond = lambda sent: (200, reply_to(sent, usage=usage(*tokens)))
    for usd in (1, 1.1, 3):
        stop = run(plan | {"budget_usd": usd}, out)
        assert stop.reason == "budget"
        assert "ash billed more than" in stop.message
        assert f"{max(tokens):,}" in stop.message
        assert usd - 0.4 < report(out).cost.usd <= usd


def test_an_overrun_past_the_whole_budget_is_paid_once(mock, tmp_path, out):
    plan = budgeted(mock, tmp_path, 0.25, max_tokens=4096)
    mock.respond = lambda sent: (200, reply_to(sent, usage=usage(10, 30_000)))
    assert "is exceeded by $0.0500" in run(plan, out).message
    assert len(mock.sent) == 1


@pytest.mark.parametrize(("usd", "first"), [(None, 8), (1000, 2)])
def test_first_calls_are_few_only_under_a_budget(mock, tmp_path, out, usd, first):
    plan = budgeted(mock, tmp_path, usd, max_tokens=4096, concurrency=4)
    seen, notices = [], []
    together = threading.Barrier(first, lambda: (time.sleep(0.2), seen.append(len(mock.sent))))

    def respond(sent):
        if not seen:
            together.wait(10)
        return 200, reply_to(sent, usage=usage(10, 30_000))

    mock.respond = respond
    stop = run_plan(plan, out, use_ray=False, listener=ProgressListener(notices.append))
    assert (stop.reason, seen) == ("complete", [first])
    assert sum("billed more than" in notice for notice in notices) == 2


def test_a_budget_under_one_default_reservation_finishes_a_cheap_run(mock, tmp_path, out):
    assert run(budgeted(mock, tmp_path, 0.05), out).reason == "complete"
    assert len(mock.sent) == 40
    assert all(1024 <= sent.body["max_tokens"] < 5000 for sent in mock.sent)


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini"])
def test_every_format_sends_the_lowered_cap(mock, tmp_path, out, provider):
    plan = budgeted(mock, tmp_path, 0.05, model=f"{provider}/m")
    mock.answer(401, {})
    run(plan, out)
    body = mock.sent[0].body
    assert (body.get("max_tokens") or body["generationConfig"]["maxOutputTokens"]) < 5000


def test_a_reply_that_the_budget_cut_short_is_never_judged(mock, tmp_path, out):
    plan = budgeted(mock, tmp_path, 0.05)

    def respond(sent):
        if (cap := sent.body["max_tokens"]) < 6000:
            return 200, chat("Half of an", "length", usage=usage(10, cap))
        return 200, reply_to(sent)

    mock.respond = respond
    for usd in (0.05, 0.051):
        assert run(plan | {"budget_usd": usd}, out).reason == "budget"
    assert len(mock.sent) <= 2
    assert 0 < report(out).cost.usd <= 0.05
    assert run(plan | {"budget_usd": 5}, out).reason == "complete"
    assert not any("Half of an" in str(sent.body) for sent in mock.sent)


def test_a_chosen_cap_is_kept_and_the_stop_does_not_call_the_budget_spent(mock, tmp_path, out):
    stop = run(budgeted(mock, tmp_path, 0.05, max_tokens=16_384), out)
    assert not mock.sent
    assert "has $0.0500 left" in stop.message
    assert "max_tokens" in stop.message


def test_a_crash_at_the_worst_moment_leaves_enough_to_finish(mock, tmp_path, out):
    plan = budgeted(mock, tmp_path, 1)
    run(plan, out)
    held = max(records(out, "BudgetReserved"), key=lambda record: record["usd"])
    assert 0.2 < held["usd"] <= 0.5
    log = out / "events.jsonl"
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[: held["seq"]]))
    (out / "head.json").unlink()
    assert run(plan, out).reason == "complete"


@pytest.mark.parametrize("tokens", [30_000, 1100], ids=["past the reservation", "past the cap"])
def test_a_server_that_starts_to_ignore_the_cap_is_found_by_its_first_reply(
    mock, tmp_path, out, tokens
):
    plan, notices = budgeted(mock, tmp_path, 0.25, max_tokens=1000, concurrency=2), []
    for model in plan["models"]:
        model["price"] = {"input": 20.0, "output": 10.0}

    def respond(sent):
        return 200, reply_to(sent, usage=usage(10, tokens if "response_format" in sent.body else 5))

    mock.respond = respond
    run_plan(plan, out, use_ray=False, listener=ProgressListener(notices.append))
    assert any("budget_usd cannot stop a call in flight" in notice for notice in notices)
    assert any("is exceeded by" in notice for notice in notices) == (tokens == 30_000)
    ballots = [call for call in records(out, "CallRecorded") if call["step"] == "judge"]
    assert "reserved_usd" in ballots[0]
    if tokens == 30_000:
        assert len(ballots) <= 2 * 2  # Those in flight when the first came back.


@pytest.mark.parametrize(("usd", "waits"), [(5, True), (50, False)])
def test_after_an_overrun_calls_go_together_only_with_ample_money(usd, waits):
    budget = Budget(usd, {})
    call = {"type": "CallRecorded", "model": "ash", "billed_usd": 0.3}
    budget.note(call), budget.note(call)
    assert budget.hold("first", "ash", 0.4)
    assert not budget.is_too_soon("ash", 0.4)
    budget.note(call | {"reserved_usd": 0.01})
    assert budget.is_too_soon("ash", 0.4) == waits
