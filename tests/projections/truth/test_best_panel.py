"""Which judges to keep, and where one of them and people disagree."""

from itertools import product

import numpy as np
import pytest
import yaml

from benchmarks.best_panel import measure
from benchmarks.corrected import SETS, imported
from peerjury.events.errors import BadInput
from peerjury.events.plan.rules import Rules
from peerjury.projections.explanation import explain
from peerjury.projections.report import build_report
from peerjury.report.documents.explanation import explanation_parts
from peerjury.report.overview import overview
from peerjury.report.render.terminal import as_text
from tests.support import data
from tests.support.worlds import answered, asked, ballot, battle, scored, scores_of

pytestmark = pytest.mark.filterwarnings("error")

NOISE = {"cheap": 0.2, "dear": 0.2, "noisy": 3, "wild": 4}
PRICES = {"cheap": 0.002, "dear": 0.02, "noisy": 0.001, "wild": 0.001}


def call(work, judge, usd):
    head = {"type": "CallRecorded", "work_id": work, "model": judge, "step": "judge"}
    return head | {"attempt": 1, "prompt_sha256": "-", "billed_usd": usd}


def world(noise=NOISE, prices=PRICES, questions=60, truth="people", seed=0):
    """Simulated judges of two answers a question, each paid by the ballot."""
    rng, events = np.random.default_rng(seed), []
    for q in range(questions):
        true = dict(zip("AB", rng.choice([3.0, 8.0], 2), strict=True))
        for judge, spread in noise.items():
            given = {m: float(np.clip(rng.normal(x, spread), 1, 10)) for m, x in true.items()}
            work = f"{q} {judge}"
            events += [call(work, judge, prices.get(judge)), scored(q, judge, given, work_id=work)]
        if truth == "people":
            events.append(scored(q, "ann", true, role="person"))
        else:
            events += [
                asked(q, reference="8"),
                *(answered(q, m, f"{x:g}") for m, x in true.items()),
            ]
    return events


def report(events, **rules):
    return build_report(scores_of(events).tables, Rules(**rules))


@pytest.mark.parametrize("truth", ["people", "references"])
def test_the_cheapest_good_judge_is_named_with_its_cost_and_a_rule_that_works(truth):
    bias = [call("x", "cheap", 5.0), scored(0, "cheap", {"A": 5}, mode="named", work_id="x")]
    events = [*world(truth=truth), *bias]
    best = (found := report(events)).truth.best_panel
    assert best.judges == ["cheap"] and best.usd_per_answer == pytest.approx(0.001)
    assert best.agreement.value > 0.97 and best.whole_usd_per_answer == pytest.approx(0.012)
    assert any(each.startswith("Use cheap as the only judge") for each in overview(found).findings)
    after = report(events, **yaml.safe_load(best.rule))
    assert [each.judge for each in after.judges] == ["cheap"] and after.truth.best_panel is None


def test_the_rule_keeps_the_judges_that_are_excluded_already():
    rule = report(
        world(), exclude={"judges": ["cheap"]}, judge_weights="by_lab"
    ).truth.best_panel.rule
    assert yaml.safe_load(rule) == {
        "exclude": {"judges": ["cheap", "noisy", "wild"]},
        "judge_weights": "equal",
    }


def test_an_unknown_price_is_not_zero():
    assert report(world(prices=PRICES | {"cheap": None})).truth.best_panel.judges == ["dear"]
    assert report(world(prices={})).truth.best_panel.usd_per_answer is None


def test_too_few_labels_name_nobody():
    found = report(world(questions=9))
    assert found.truth.best_panel is None and not any("Use " in each for each in found.findings)


def test_the_luckiest_of_many_useless_judges_is_not_reported_as_good():
    events = [world({f"j{n}": 1e3 for n in range(40)}, {}, 20, seed=seed) for seed in range(4)]
    found = [report(each) for each in events]
    assert np.mean([each.truth.best_panel.agreement.value for each in found]) < 0.15
    assert not any(said.startswith("Use ") for each in found for said in each.findings)


MINDS = {"good": lambda x: x, "inverted": lambda x: 11 - x, "constant": lambda x: 5}


def judged_by(judges, truth):
    events = world({}, {}, truth="people")
    given = [{mark["model"]: mark["score"] for mark in each["marks"]} for each in events]
    ballots = [
        scored(q, judge, {model: MINDS[judge.rstrip("2")](x) for model, x in true.items()})
        for q, true in enumerate(given)
        for judge in judges
    ]
    return report([*world({}, {}, truth=truth), *ballots])


@pytest.mark.parametrize("truth", ["people", "references"])
@pytest.mark.parametrize("bad", [["inverted"], ["inverted", "inverted2"], ["inverted", "constant"]])
def test_the_truth_decides_between_a_judge_and_its_opposite(bad, truth):
    found = judged_by(["good", *bad], truth)
    assert found.truth.best_panel.judges == ["good"]
    warned = " ".join(each for each in found.warnings if "no better than chance" in each)
    assert all(f"“{judge}”" in warned for judge in bad) and "“good”" not in warned


@pytest.mark.parametrize("truth", ["people", "references"])
@pytest.mark.parametrize("other", ["constant", "inverted2"])
def test_where_every_judge_is_bad_none_is_recommended(other, truth):
    found = judged_by(["inverted", other], truth)
    best = found.truth.best_panel
    assert (best.judges, best.left_out, best.rule, best.usd_per_answer) == ([], [], None, None)
    assert any(each.startswith("No set of these judges") for each in found.findings)
    assert any("“inverted”" in each for each in found.warnings)


def test_a_contestant_is_never_left_as_its_own_only_judge():
    assert len(report(world({"A": 0.1, "noisy": 3, "wild": 4}, {})).truth.best_panel.judges) > 1


def test_a_hundred_labels_find_llmbars_best_judge():
    found = measure(imported(data("llmbar"), *SETS["llmbar"]), 100, 5)
    assert found["less best"].min() > -0.03 and found["less whole"].min() > 0.2


def mark(question, judge, model, score, reason, **head):
    return ballot(question, judge, [{"model": model, "score": score, "reason": reason}], **head)


def test_explain_lists_a_judges_disagreements_worst_first():
    hundred = {"type": "TableImported", "name": "f", "sha256": "-", "kind": "scores"}
    events = [asked("far", text="Why?"), answered("far", "B", "Because.")]
    events += [mark(q, "A", "B", 10, f"Fine {q}.") for q in ("close", "far", "same")]
    events += [mark("far", "B", "A", 5, None), hundred | {"scale": (0, 100)}]
    for q, score in (("close", 50), ("far", 0), ("same", 100)):
        events.append(mark(q, "ann", "B", score, f"Wrong {q}.", role="person"))
    found = explain(scores_of(events).tables, "A")
    far, close = found.as_judge.disagreements
    assert found.standing and found.as_judge.compared == 3
    assert (far.question, far.people, far.answers, close.people) == ("far", 1, ["Because."], 5.5)
    shown = as_text(explanation_parts(found))
    assert shown.index("Fine far.") < shown.index("Wrong far.") < shown.index("Wrong close.")
    assert found.on("close").as_judge.disagreements == [close]


@pytest.mark.parametrize("votes", [True, False])
def test_explain_compares_with_peoples_votes_in_either_order(votes):
    said = [
        battle(q, "j", "A", "B", "first") if votes else scored(q, "j", {"A": 8, "B": 3})
        for q in (1, 2)
    ]
    people = [
        battle(q, "ann", "B", "A", w, role="person") for q, w in ((1, "second"), (2, "first"))
    ]
    tables = scores_of([*said, *people]).tables
    found = explain(tables, "j")
    assert [(d.question, d.judge, d.people) for d in found.as_judge.disagreements] == [("2", 1, -1)]
    assert "j preferred A, people preferred B" in as_text(explanation_parts(found))
    assert explain(tables, "A").as_judge is None
    assert "labelled nothing" in as_text(explanation_parts(explain(scores_of(said).tables, "j")))
    with pytest.raises(BadInput, match="no model or judge"):
        explain(tables, "k")


def test_votes_in_both_orders_are_priced_by_the_answer():
    events = []
    for q in range(40):
        better = "AB"[q % 2]
        events.append(battle(q, "ann", better, "BA"[q % 2], "first", role="person"))
        for judge, (a, b) in product(PRICES, ("AB", "BA")):
            winner = "first" if a == better or judge in ("noisy", "wild") else "second"
            work = f"{q} {judge} {a}"
            events += [
                call(work, judge, PRICES[judge]),
                battle(q, judge, a, b, winner, work_id=work),
            ]
    best = report(events).truth.best_panel
    assert (best.judges, best.agreement.value) == (["cheap"], 1)
    assert best.usd_per_answer == pytest.approx(0.002)
