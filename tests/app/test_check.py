"""`check`: what passes will run, and what it prices is what a resume pays for."""

import pytest

from peerjury.app.checking import check_plan
from peerjury.cli.summaries.check import check_parts
from peerjury.events.errors import BadInput
from peerjury.events.plan.persona import Persona
from tests.support import ROOT, json_of, records
from tests.support.engine import PRICE, plan_for, run, saved
from tests.support.mock import Mock
from tests.support.pair import pair_on, reply_to


def probes(plan, folder):
    return {
        each.model: each.probe for each in check_plan(saved(plan, folder), offline=False).models
    }


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("size", "shown"), [(10, 4), (2, 2)])
def test_a_judge_gets_a_ballot_of_the_plans_size_and_others_one_word(size, shown, server, tmp_path):
    plan = plan_for(server.url, 4, tournament={"ballot_size": size})
    plan["models"][3]["roles"] = ["answer"]
    found = probes(plan, tmp_path)
    assert [(probe.ok, probe.ballot) for probe in found.values()] == [(1, 1)] * 3 + [(1, 0)]
    prompts = dict(server.requests)
    assert len(server.requests) == 4 and len(prompts["damson"]) < 50
    assert prompts["ash"].count("Air scatters") == 14 * shown


@pytest.mark.parametrize(
    ("faults", "settings", "words"),
    [
        ({"garbage": 1}, {}, "could not be read, twice"),
        ({"refusal": 1}, {}, "declined the ballot"),
        ({}, {"max_tokens": 10}, "Raise its max_tokens"),
        ({}, {"context_tokens": 200}, "over its context_tokens"),
    ],
)
def test_a_judge_whose_ballots_would_be_lost_fails(faults, settings, words, server, tmp_path):
    server.personas["birch"] = Persona(faults=faults)
    plan = plan_for(server.url)
    plan["models"][1] |= settings
    found = probes(plan, tmp_path)
    assert [probe.ok for probe in found.values()] == [True, False, True]
    assert words in found["birch"].message


def test_a_judge_that_takes_no_schema_passes_and_says_so(server, tmp_path):
    server.personas["birch"] = Persona(faults={"no_schema": 1})
    found = probes(plan_for(server.url), tmp_path)
    assert found["birch"].ok and found["birch"].schema_dropped and not found["ash"].schema_dropped


def cut_short(out, share):
    lines = (out / "events.jsonl").read_bytes().splitlines(keepends=True)
    (cut := out.with_name("cut")).mkdir()
    (cut / "events.jsonl").write_bytes(b"".join(lines[: int(len(lines) * share)]))
    return cut


def assert_prices_the_resume(plan, server, out):
    before = contents(out)
    check = check_plan(saved(plan, out.parent), offline=True, out=out)
    assert contents(out) == before
    server.requests.clear()
    run(plan, out)
    called = [request.model for request in server.requests]
    assert {m.model: m.estimate.calls for m in check.models} == {
        m.model: called.count(m.model) for m in check.models
    }
    return check


@pytest.mark.parametrize("share", [0.1, 0.4, 0.8])
def test_out_prices_what_an_interrupted_run_lacks(share, server, out):
    plan = plan_for(server.url, model={"price": PRICE})
    run(plan, out)
    cut = cut_short(out, share)
    whole = check_plan(saved(plan, out.parent), offline=True).estimate
    rest = assert_prices_the_resume(plan, server, cut).estimate
    assert 0 < rest.calls < whole.calls and 0 < rest.usd < whole.usd


@pytest.mark.parametrize("kind", ["audit", "jury"])
def test_out_prices_the_rest_of_other_kinds_of_run(kind, out):
    plan = ROOT / f"examples/{kind}.yaml"
    run(plan, out)
    cut = cut_short(out, 0.5)
    before, check = len(records(cut, "CallRecorded")), check_plan(plan, offline=True, out=cut)
    run(plan, cut)
    assert check.estimate.calls == len(records(cut, "CallRecorded")) - before > 0


def test_out_prices_a_newcomer_and_then_nothing(server, out):
    run(plan_for(server.url, model={"price": PRICE}), out)
    plan = plan_for(server.url, 4, model={"price": PRICE})
    assert assert_prices_the_resume(plan, server, out).estimate.calls > 0
    server.requests.clear()
    check = json_of("check", saved(plan, out.parent), "--out", out)
    assert check["estimate"]["calls"] == 0 and check["spent_usd"] > 0 and not server.requests


def test_out_tries_only_the_models_with_work_left(server, out):
    plan = plan_for(server.url)
    server.personas["birch"] = Persona(faults={"denied": 1})
    plan["models"][1]["roles"] = ["judge"]
    run(plan, out)
    server.personas["birch"] = Persona()
    server.requests.clear()
    check = check_plan(saved(plan, out.parent), offline=False, out=out)
    assert [request.model for request in server.requests] == ["birch"]
    assert assert_prices_the_resume(plan, server, out).estimate == check.estimate


def test_out_says_when_there_is_no_run_and_refuses_what_a_resume_would(server, out):
    plan = plan_for(server.url)
    check = check_plan(saved(plan, out.parent), offline=True, out=out)
    assert "holds no run yet" in " ".join(check.warnings) and not out.exists()
    run(plan, out)
    with pytest.raises(BadInput, match="seed"):
        check_plan(saved(plan | {"seed": 8}, out.parent), offline=True, out=out)


@pytest.fixture
def verbose():
    """Its replies take 16,000 tokens, or the cap if that is lower. `billed` counts them."""
    with Mock() as mock:
        mock.billed = []

        def respond(sent):
            mock.billed.append(tokens := min(16_000, sent.body["max_tokens"]))
            body = reply_to(sent, usage={"prompt_tokens": 100, "completion_tokens": tokens})
            body["choices"][0]["finish_reason"] = "stop" if tokens == 16_000 else "length"
            return 200, body

        mock.verbose = respond
        yield mock
        mock.shutdown()


def dear_pair(mock, folder, budget, **model):
    plan = pair_on(mock, folder, price={"input": 0, "output": 15}, **model)
    mock.respond = mock.verbose
    return plan | {"budget_usd": budget}


@pytest.mark.parametrize(
    ("budget", "judges", "tried"), [(0.5, True, 2), (2, True, 2), (0.3, False, 1), (0.01, False, 0)]
)
def test_check_keeps_to_the_budget_and_says_what_it_spent(verbose, tmp_path, budget, judges, tried):
    check = check_plan(dear_pair(verbose, tmp_path, budget), offline=False, judges=judges)
    assert check.check_calls == len(verbose.billed)
    assert check.check_usd == pytest.approx(sum(verbose.billed) * 15e-6)
    assert check.check_usd <= budget
    assert [each.probe.ok for each in check.models if each.probe] == [True] * tried
    assert any("budget_usd" in each and "tried" in each for each in check.warnings)
    assert not tried or f"This check spent ${check.check_usd:.2f}" in repr(check_parts(check))


def test_check_pays_the_full_price_for_a_batch_model(verbose, tmp_path):
    check = check_plan(dear_pair(verbose, tmp_path, None, batch=True), offline=False)
    assert (check.check_calls, check.check_usd) == (2, pytest.approx(2 * 0.24))


def test_check_keeps_to_what_a_run_has_left(verbose, tmp_path, out):
    plan = dear_pair(verbose, tmp_path, 0.5, max_tokens=16_000)
    assert run(plan, out).reason == "budget"
    check = check_plan(plan, offline=False, out=out)
    assert (check.spent_usd, check.check_calls) == (pytest.approx(0.48), 0)


def test_check_warns_of_a_server_that_ignores_the_cap(verbose, tmp_path):
    plan = dear_pair(verbose, tmp_path, 50, max_tokens=1000)
    usage = {"prompt_tokens": 100, "completion_tokens": 9000}
    verbose.respond = lambda sent: (200, reply_to(sent, usage=usage))
    assert "ash billed more than its max_tokens" in str(check_plan(plan, offline=False).warnings)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"tournament": {"questions_per_model": 10**9}}, "questions_per_model .* limit of 33,333"),
        (
            {"tournament": {"questions_per_model": None, "total_questions": 100_001}},
            "total_questions .* limit of 100,000",
        ),
        ({"tournament": {"repeats": 10**9}}, "repeats .* limit of 1,000"),
        ({"tournament": {"questions_per_model": 10_000, "repeats": 50}}, "repeats .* limit of 33"),
        ({"tournament": {"ballot_size": 10**9}}, "ballot_size .* limit"),
        ({"model": {"concurrency": 10**9}}, "concurrency .* limit of 10,000"),
        ({"model": {"replicas": 5000}}, "replicas .* limit of 1,000"),
    ],
)
def test_a_count_past_its_limit_is_refused(server, out, change, named):
    plan = plan_for(server.url, **change)
    with pytest.raises(BadInput, match=named):
        check_plan(plan, offline=True)
    with pytest.raises(BadInput, match=named):
        run(plan, out)
    assert not out.exists()
