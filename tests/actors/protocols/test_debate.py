"""Two arbiters argue assigned sides, and a third rules."""

from collections import Counter

import pytest

from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.app.checking import check_plan
from peerjury.app.running import arbitrate
from peerjury.events.errors import BadInput
from tests.actors.protocols.test_arbitration import arbiter, from_tables, heard, report
from tests.support import records
from tests.support.audits import TOTAL, command, imported, panel

BENCH = arbiter("magpie", "names_itself"), arbiter("starling", "names_itself"), arbiter("crane")
PLAN = {"models": BENCH, "arbitration": {"name": "trial", "pattern": "debate"}}


@pytest.fixture
def run(tmp_path):
    given = [f"q{n},{judge},alpha,{s}" for n in range(8) for judge, s in (("xray", 9), ("yak", 3))]
    return from_tables(tmp_path, scores=["question,judge,model,score", *given])


def test_only_the_third_rules_and_it_hears_both_sides_without_names(run):
    before, priced = report(run)["standings"], check_plan(PLAN, offline=True, out=run)
    heard(run, arbiter("owl"), name="alone")
    found = heard(run, *BENCH, pattern="debate")
    assert found.calls == priced.estimate.calls == 8 * 5
    assert [(each.arbiter, each.rulings) for each in found.arbiters] == [("crane", 8)]
    assert found.arbiters[0].ranking == found.blend and found.agreement is None
    for text in (each.text for each in exact_prompts(run) if each.model == "crane"):
        assert (text.count("arguing that"), text.count("has not shown otherwise")) == (4, 2)
        assert not [name for name in ("magpie", "starling", "alpha", "xray") if name in text]
    sides = Counter((each["model"], each["side"]) for each in records(run, "ArgumentMade"))
    assert len(sides) == 4
    assert report(run)["standings"] == before
    assert "debate" in command("report", run) and "independent" in command("report", run)
    command("verify", run)


def test_a_debate_that_is_cut_off_pays_for_nothing_twice(run, tmp_path):
    start = len(records(run))
    heard(run, *BENCH, pattern="debate")
    lines = (run / "events.jsonl").read_bytes().splitlines(keepends=True)
    paid = sorted(call["work_id"] for call in records(run, "CallRecorded"))
    for end in range(start + 5, len(lines), 31):
        (again := tmp_path / str(end)).mkdir()
        (again / "events.jsonl").write_bytes(b"".join(lines[:end]))
        heard(again, *BENCH, pattern="debate")
        assert sorted(call["work_id"] for call in records(again, "CallRecorded")) == paid


def test_one_side_alone_gets_no_ruling(run):
    mute = arbiter("mute", faults={"refusal": 1})
    assert arbitrate(run, PLAN | {"models": [mute, *BENCH[1:]]}, use_ray=False).reason == "failed"
    calls = Counter(call["model"] for call in records(run, "CallRecorded"))
    assert calls == {"mute": 8, "starling": 8}


def test_a_battle_is_argued_for_each_answer(tmp_path):
    rows = ["question,judge,model_a,model_b,winner", "q,j1,m1,m2,model_a", "q,j2,m1,m2,model_b"]
    run = from_tables(tmp_path, battles=rows)
    found = heard(run, *BENCH, pattern="debate", rounds=2, chair="magpie")
    assert (found.calls, found.arbiters[0].arbiter) == (3, "magpie")
    sides = {each["side"] for each in records(run, "ArgumentMade")}
    assert sides == {"answer A is better", "answer B is better"}


def test_an_audit_is_debated(tmp_path):
    imported(tmp_path, panel())
    found = heard(tmp_path / "run", *BENCH, pattern="debate")
    assert found.calls == 10
    assert [each.score for each in found.blend] == pytest.approx([TOTAL, TOTAL])


@pytest.mark.parametrize(
    ("bench", "section", "message"),
    [
        (BENCH[:2], {}, "needs 3"),
        ([*BENCH, arbiter("owl")], {}, "Keep three"),
        (BENCH, {"rounds": 1}, "2 or more"),
        ([BENCH[0] | {"retired": True}, *BENCH[1:]], {}, "magpie is retired"),
    ],
)
def test_a_debate_that_cannot_be_held_is_refused(run, bench, section, message):
    with pytest.raises(BadInput, match=message):
        heard(run, *bench, pattern="debate", **section)


def test_a_template_that_would_hide_the_arguments_is_refused(run, tmp_path):
    (own := tmp_path / "own.jinja").write_text("{{ opinions }}", "utf-8")
    with pytest.raises(BadInput, match="`side` and `arguments`"):
        arbitrate(run, PLAN | {"prompts": {"arbiter_answer": str(own)}}, use_ray=False)


def test_a_retired_arbiter_keeps_its_rulings(run):
    heard(run, arbiter("owl"), arbiter("dodo"), disputes=2)
    found = heard(run, arbiter("owl"), arbiter("dodo") | {"retired": True}, disputes=5)
    assert {each.arbiter: each.rulings for each in found.arbiters} == {"owl": 5, "dodo": 2}


@pytest.mark.parametrize(
    ("pattern", "later"),
    [("debate", BENCH[::-1]), ("chair", BENCH[::-1]), ("chair", (*BENCH, arbiter("owl")))],
)
def test_the_order_of_the_arbiters_cannot_change_the_chair_unnoticed(run, pattern, later):
    first = (arbiter("magpie", "credulous", leniency=3), *BENCH[1:])
    later = [first[0] if each == BENCH[0] else each for each in later]
    heard(run, *first, pattern=pattern, disputes=2)
    assert "crane" in {call["model"] for call in records(run, "CallRecorded")}
    length = len(records(run))
    with pytest.raises(BadInput, match="write `chair: crane`"):
        heard(run, *later, pattern=pattern, disputes=2)
    assert len(records(run)) == length
    heard(run, *later, pattern=pattern, disputes=2, chair="crane")
    repeated = [call for call in records(run, "CallRecorded") if call["seq"] > length]
    assert not {call["model"] for call in repeated} & {"magpie", "starling"}


def test_a_chair_that_never_replied_may_be_replaced(run):
    down = arbiter("down", faults={"denied": 1})
    stop = arbitrate(run, PLAN | {"models": [*BENCH[:2], down]}, use_ray=False)
    assert stop.reason == "unavailable"
    assert arbitrate(run, PLAN, use_ray=False).reason == "complete"
