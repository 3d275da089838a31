"""Coverage, cost, identities and how a run stopped."""

import pytest

from peerjury.events import schema as ev
from peerjury.report.printed import report_parts
from peerjury.report.render.terminal import as_text
from tests.support.logs import ballot, report, rows

PRICE = ev.PriceInForce(input=1, output=2, source="plan", date="2026-01-15")
SCORED = [ballot(q, "j", {"a": 9, "b": 7, "c": 5}) for q in range(2)]
PLAN = {"models": [{"name": name, "model": f"openai/{name}"} for name in "abc"]}


def call(model, step="answer", **fields):
    usage = {"input_tokens": 1000, "output_tokens": 500, "price": PRICE, "latency_s": 1.0}
    fixed = {"work_id": "w", "attempt": 1, "prompt_sha256": ""}
    return ev.CallRecorded(model=model, step=step, **fixed, **usage | fields)


def text(result):
    return " ".join(as_text(report_parts(result)).split())


def test_a_judges_failure_is_shown_and_never_charged_to_the_contestant():
    lost = {"step": "judge", "mode": "blind", "role": "peer", "subjects": ["a", "z"], "retry": True}
    message = "Raise max_tokens for z."
    result = report(
        [
            ballot(1, "x", {"a": 9}),
            ballot(1, "y", {"a": 7}),
            ev.WorkFailed(model="z", reason="output_cap", message=message, **lost),
            ev.WorkFailed(model="b", step="answer", reason="refusal", message="No.", retry=False),
        ]
    )
    assert rows(result)["a"].peer_score.value == 8
    assert (result.coverage.failed_ballots, result.coverage.failed_answers) == (1, 1)
    assert "a: only 2 of 3 judgments" in text(result)
    assert message in text(result)


def test_a_failure_that_a_resume_made_good_is_gone():
    failed = ev.WorkFailed(
        work_id="w", model="a", step="answer", reason="x", message="", retry=True
    )
    answer = ev.AnswerGiven(work_id="w", question="1", model="a", text="Hi")
    assert report([failed, failed]).coverage.failed_answers == 1
    assert report([failed, answer]).coverage.failed_answers == 0


def test_invalid_masked_truncated_and_ungrounded_are_counted():
    marks = [ev.Mark(model="a", score=5, masked=True), ev.Mark(model="b", rejected="85")]
    source = ev.Source(title="t", url="u", text="x")
    events = [
        *(ev.QuestionAsked(question=q, category="current events") for q in "123"),
        ev.EvidenceGathered(question="1", service="s", query="", date="", sources=[source]),
        ev.EvidenceGathered(question="2", service="s", query="", date=""),
        ev.AnswerGiven(question="1", model="b", text="Well", truncated=True),
        *(
            ev.JudgmentCast(question="1", judge=j, role="peer", mode="blind", marks=marks)
            for j in "xy"
        ),
        ballot(1, "z", {"a": None, "b": None}),
    ]
    found = report(events, kind="tournament").coverage
    assert (found.invalid_scores, found.empty_scores, found.failed_ballots) == (4, 2, 1)
    assert (found.masked_answers, found.truncated_answers, found.ungrounded_questions) == (1, 1, 2)
    assert (found.questions, found.questions_asked) == (1, 3)


def test_cost_adds_up_by_model_and_step_with_searches_apart():
    searched = call("(search)", "search", input_tokens=None, output_tokens=None, billed_usd=0.01)
    refused = call("a", fault="rate_limit", input_tokens=None, output_tokens=None, latency_s=9)
    cost = report([call("a"), call("a", "judge", latency_s=3), call("b"), searched, refused]).cost
    assert (cost.usd, cost.calls, cost.searches, cost.faults) == (0.016, 4, 1, 1)
    assert [(row.model, row.usd, row.median_latency_s) for row in cost.by_model] == [
        ("a", 0.004, 2),
        ("b", 0.002, 1),
    ]
    assert {row.step: row.output_tokens for row in cost.by_step} == {
        "answer": 1000, "judge": 500, "search": None,
    }  # fmt: skip


def test_an_unknown_price_is_unknown_and_a_broken_call_is_bounded():
    result = report([call("a"), call("b", price=None)])
    assert (result.cost.usd, result.cost.known_usd) == (None, 0.002)
    assert "unknown" in text(result)
    nothing = {
        "input_tokens": None,
        "output_tokens": None,
        "unconfirmed": True,
        "reserved_usd": 0.5,
    }
    cost = report([call("a"), call("a", fault="timeout", **nothing)]).cost
    assert (cost.usd, cost.unconfirmed_calls, cost.unconfirmed_usd) == (0.002, 1, 0.5)
    assert report([call("a", **nothing)]).cost.usd is None


def test_the_pareto_front_reads_calls_and_imported_answers():
    given = [("b", 5.0, 0.001), ("c", 6.0, 0.005)]
    answers = [
        ev.AnswerGiven(question="0", model=m, text="", latency_s=s, cost_usd=usd)
        for m, s, usd in given
    ]
    found = report([*SCORED, *answers, call("a"), call("a", "judge", latency_s=99)]).tradeoffs
    assert [(t.latency_s, t.usd_per_answer) for t in found] == [(1, 0.002), (5, 0.001), (6, 0.005)]
    assert [(t.pareto, t.pareto_cost, t.pareto_latency) for t in found] == [
        (True, True, True),
        (True, True, False),
        (False, False, False),
    ]
    assert report([*SCORED, call("a", price=None), call("b")]).tradeoffs[0].pareto_cost is None


@pytest.mark.parametrize(
    ("events", "opening"),
    [
        ([call("a", simulated=True)], "Simulated"),
        (
            [
                ev.IdentityResolved(
                    model="a", requested="big", reported="small", status="substituted"
                )
            ],
            "a was substituted",
        ),
        (
            [
                ev.IdentityResolved(
                    model="a", requested="big", reported=f"big-{date}", status="matched"
                )
                for date in ("0101", "0202")
            ],
            "a changed during the run",
        ),
        ([], "Result"),
    ],
)
def test_what_a_reader_must_know_comes_first(events, opening):
    result = report([*SCORED, *events, ev.RunStopped(reason="complete")], kind="tournament")
    assert text(result).startswith(opening)


def test_a_run_that_stopped_early_or_never_stopped_says_so():
    stop = ev.RunStopped(reason="budget", message="Raise budget_usd.")
    stopped = report([*SCORED, stop], kind="tournament")
    assert stopped.stopped.reason == "budget"
    assert stopped.warnings == [
        "The run stopped early, because its budget ran out. Raise budget_usd."
    ]
    killed = report([*SCORED, stop, call("a")], kind="tournament")
    assert killed.stopped is None
    assert "unfinished" in killed.warnings[0]


@pytest.mark.parametrize("kind", ["tournament", "audit", "jury", "import"])
def test_an_empty_run_of_any_kind_has_every_key(kind):
    found = report([], kind=kind, plan=PLAN).to_dict()
    assert {"standings", "judges", "identities", "audit", "verdicts"} <= set(found)
    assert {"self", "name", "home", "position"} <= set(found["bias"])
    assert (found["agreement"]["alpha"], found["agreement"]["pairs"]) == (None, [])
    assert (found["coverage"]["scores"], found["cost"]["calls"]) == (0, 0)
    assert len(found["standings"]) == (3 if kind == "tournament" else 0)
    for row in found["standings"]:
        assert (row["rank"], row["elo"]) == (None, {"value": None, "low": None, "high": None})
