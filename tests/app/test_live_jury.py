"""`peerjury.Jury`, against a provider on loopback that counts what it is sent."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import peerjury
from peerjury.projections.jury import live
from tests.support import records
from tests.support.juries import juror, report
from tests.support.juries import plan as simulated
from tests.support.mock import Mock, chat, error

pytestmark = pytest.mark.usefixtures("without_model")

GOOD = chat(json.dumps({"reason": "It is right.", "failure_categories": [], "score": 80}))
DISPUTED = "[Simulated trace, quality 8.4, faults: documentation, sequencing, tool_calls]"


@pytest.fixture
def server():
    with Mock().answer(200, GOOD) as mock:
        yield mock
        mock.shutdown()


def plan(server, **more):
    shared = {"base_url": server.url, "patience_s": 0.05, **more}
    models = [{"name": name, "model": f"openai/{name}", **shared} for name in "ab"]
    return {"models": models, "jury": {"rubric": "Is it right?"}}


def session(document, out, use):
    async def main():
        async with peerjury.Jury(document, out) as jury:
            return await use(jury)

    return asyncio.run(main())


def each_of(traces):
    return lambda jury: asyncio.gather(*(jury.judge(t, question="Why?") for t in traces))


@pytest.mark.parametrize("more", ["", " The key is k-93hf7Qx2Lm80z."])
def test_the_order_of_a_messages_keys_makes_no_other_trace(server, tmp_path, monkeypatch, more):
    monkeypatch.setenv("MY_API_KEY", "k-93hf7Qx2Lm80z")

    def said(reply, *keys):
        reply += more
        messages = [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": reply}]
        return [{key: message[key] for key in keys} for message in messages]

    usual, reordered = said("So.", "role", "content"), said("So.", "content", "role")
    session(plan(server), tmp_path, each_of([usual, reordered]))
    assert len(records(tmp_path, "CallRecorded")) == 2
    session(plan(server), tmp_path, each_of([reordered, said("No.", "content", "role")]))
    assert len(records(tmp_path, "CallRecorded")) == 4


def test_a_trace_is_paid_for_once_whether_sent_twice_at_once_or_after_a_restart(server, tmp_path):
    traces = [f"Because {n % 10}." for n in range(30)]
    first = session(plan(server), tmp_path, each_of(traces))
    assert [each.score for each in first] == [80] * 30
    assert session(plan(server), tmp_path, each_of(traces)) == first
    assert len(server.sent) == 20
    assert {v.id: v for v in report(tmp_path).verdicts} == {v.id: v for v in first}
    assert records(tmp_path)[-1]["reason"] == "complete"


def test_another_reference_question_or_author_is_another_item(server):
    given = [{}, {"reference": 0}, {"reference": "Paris"}, {"question": "Where?"}, {"model": "b2"}]
    found = session(
        plan(server), None, lambda jury: asyncio.gather(*(jury.judge("x", **g) for g in given))
    )
    assert len({each.id for each in found}) == 5 and len(server.sent) == 10
    assert sum("Paris" in json.dumps(each.body) for each in server.sent) == 2


def test_a_call_reads_only_its_own_events(server, tmp_path, monkeypatch):
    session(plan(server), tmp_path, each_of(map(str, range(20))))
    sizes, tabulate = [], live.tabulate
    monkeypatch.setattr(live, "tabulate", lambda rows: sizes.append(len(rows)) or tabulate(rows))
    session(plan(server), tmp_path, each_of(["new"]))
    assert sizes == [7]  # Two openings, the question, the answer, two ballots and a stop.


@pytest.mark.parametrize("restart", [False, True])
def test_a_cancelled_caller_loses_nothing(server, tmp_path, restart):
    release = threading.Event()
    server.respond = lambda sent: release.wait(20) and (200, GOOD)

    async def use(jury):
        call = asyncio.create_task(jury.judge("x", question="Why?"))
        while len(server.sent) < 2:
            await asyncio.sleep(0.01)
        call.cancel()
        asyncio.get_running_loop().call_later(0.05, release.set)
        return None if restart else await jury.judge("x", question="Why?")

    found = session(plan(server), tmp_path, use)
    if restart:
        (found,) = session(plan(server), tmp_path, each_of(["x"]))
    assert (found.score, len(server.sent)) == (80, 2)


def test_an_outage_is_no_score_and_the_jury_outlives_it(server):
    document = plan(server)
    document["models"].append(juror("chair", roles=["arbiter"]))
    document["jury"]["on_divergence"] = "arbiter"

    async def use(jury):
        server.answer(503, error("down"))
        down = await jury.judge("x")
        server.answer(200, GOOD)
        return down, await jury.judge("x")

    down, up = session(document, None, use)
    assert (down.score, len(down.absent), down.requires_review) == (None, 2, True)
    assert (up.score, up.absent, up.settled_by) == (80, (), "jury")


def test_a_spent_budget_raises_and_old_verdicts_stay_free(server, tmp_path):
    document = plan(server, price={"call": 1}) | {"budget_usd": 3.5}

    async def use(jury):
        first = await jury.judge("x")
        for trace in "yz":
            with pytest.raises(peerjury.PeerjuryError, match="budget"):
                await jury.judge(trace)
        assert await jury.judge("x") == first

    session(document, tmp_path, use)
    assert (len(server.sent), records(tmp_path)[-1]["reason"]) == (3, "budget")
    assert peerjury.judge("y", document | {"budget_usd": 9}, out=tmp_path).score == 80
    assert (len(server.sent), records(tmp_path)[-1]["reason"]) == (4, "interrupted")


def test_threads_share_a_run_even_with_different_plans(server, tmp_path):
    def call(n):
        document = plan(server, concurrency=4 + n % 2)
        return peerjury.judge(f"trace {n % 3}", document, reference="7", out=tmp_path).score

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(call, range(6))) == [80] * 6
    assert len(server.sent) == 6


def test_arbiters_rule_on_no_more_than_the_plans_disputes(tmp_path):
    document = simulated(juror("chair", roles=["arbiter"]), on_divergence="arbiter")
    document["arbitration"] = {"disputes": 2}
    found = session(document, tmp_path, each_of(f"{DISPUTED} {n}" for n in range(3)))
    assert sorted(str(each.settled_by) for each in found) == ["None", "arbiter", "arbiter"]
    assert {v.id: v for v in report(tmp_path).verdicts} == {v.id: v for v in found}


def test_bad_calls_leave_the_jury_open_and_keys_stay_out_of_the_log(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", key := "sk-proj-Zx81kQw7Lm20PvTn55RbYc94HdJf36Ga")

    async def use(jury):
        with pytest.raises(peerjury.BadInput, match="`reference` is a list"):
            await jury.judge("x", reference=["y"])
        with pytest.raises(peerjury.BadInput, match="another plan"):
            peerjury.judge("x", plan(server, concurrency=1), out=tmp_path)
        await jury.judge(f"The key is {key}", question=key, reference=key)
        return jury

    closed = session(plan(server), tmp_path, use)
    assert key not in json.dumps([records(tmp_path), [each.body for each in server.sent]])
    with pytest.raises(peerjury.BadInput, match="async with"):
        asyncio.run(closed.judge("x"))


def test_learned_weights_are_those_of_the_log_at_opening(tmp_path):
    document = simulated() | {"rules": {"judge_weights": "reliability"}}
    document["models"][0]["simulated"]["noise"] = 2
    traces = [f"[Simulated trace, quality {2 + n / 4}]" for n in range(24)]
    session(document, tmp_path, each_of(traces))
    again = session(document, tmp_path, each_of(traces))
    whole = report(tmp_path, judge_weights="reliability").verdicts
    assert {v.id: v.score for v in again} == pytest.approx({v.id: v.score for v in whole})


def test_functions_judge_and_check_with_the_reference(tmp_path, monkeypatch):
    (tmp_path / "graders.py").write_text(
        "def exact(row): return row['answer'] == row['reference']\n"
        "def reward(row): return 100 * exact(row)\n"
    )
    monkeypatch.chdir(tmp_path)
    models = [
        {"name": name, "model": f"python/graders.py:{name}", "roles": [role]}
        for name, role in (("reward", "judge"), ("exact", "check"))
    ]
    found = session(
        {"models": models, "jury": {"rubric": "Exact."}},
        "run",
        lambda jury: asyncio.gather(*(jury.judge("7", reference=r) for r in (7, 8))),
    )
    assert [each.score for each in found] == [100, 0]
    assert sorted(each["passed"] for each in records(tmp_path / "run", "CheckRun")) == [False, True]


@pytest.mark.parametrize("restart", [False, True])
def test_a_function_that_raised_is_asked_again(server, tmp_path, monkeypatch, restart):
    (tmp_path / "graders.py").write_text(
        "import os\ndef reward(row): return 60 if os.path.exists('up') else 1 / 0\n"
    )
    monkeypatch.chdir(tmp_path)
    document = plan(server)
    document["models"].append(
        {"name": "f", "model": "python/graders.py:reward", "roles": ["judge"]}
    )

    async def mending(jury):
        first = await jury.judge("So.")
        (tmp_path / "up").touch()
        return first, None if restart else await jury.judge("So.")

    first, second = session(document, "run", mending)
    second = second or session(document, "run", lambda jury: jury.judge("So."))
    assert (len(first.absent), len(second.absent), len(server.sent)) == (1, 0, 2)
    assert second.score < first.score == 80
