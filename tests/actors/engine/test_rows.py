"""A resume after the plan's table, or a contestant's address, has changed."""

import json

import pytest

from peerjury.actors.driver import ProgressListener
from peerjury.actors.simulator.server import SimulatedServer
from peerjury.app.running import run_plan
from peerjury.datasets.resume import StoredRows
from peerjury.events.errors import BadInput
from tests.support import cut_log, records
from tests.support.engine import personas, plan_for

QUESTIONS = [{"id": f"q{n}", "text": f"What is {n} squared?"} for n in range(40)]
ITEMS = [{"question": f"q{n}", "model": "agent", "answer": f"Did {n}."} for n in range(4)]


def saved(out, rows):
    path = out.parent / "table.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def tournament(server, out, rows):
    return plan_for(server.url) | {
        "tournament": {"questions": saved(out, rows), "modes": ["blind"]}
    }


def jury(server, out, rows):
    section = {"rubric": "Was it done?", "items": saved(out, rows)}
    return {"models": plan_for(server.url)["models"], "jury": section}


def run(plan, out):
    notices = []
    run_plan(plan, out, use_ray=False, listener=ProgressListener(notice=notices.append))
    return "\n".join(notices)


def stopped(plan, out):
    run(plan, out)
    cut_log(out, records(out, "CallRecorded")[2]["seq"])


@pytest.mark.parametrize(
    ("plan", "rows", "kept", "lost"),
    [
        (tournament, QUESTIONS, QUESTIONS[:10], r"30 rows \(first 'q10'\)"),
        (tournament, QUESTIONS[:3], [QUESTIONS[0], *QUESTIONS[2:4]], "row 'q1'"),
        (jury, ITEMS, ITEMS[:2], r"2 rows \(first 'q2'\)"),
    ],
)
def test_a_table_that_lost_rows_is_refused(server, out, plan, rows, kept, lost):
    stopped(plan(server, out, rows), out)
    before = records(out)
    with pytest.raises(BadInput, match=f"(?s)has lost {lost}.*another --out"):
        run(plan(server, out, kept), out)
    assert records(out) == before


def test_rows_may_move_and_be_added(server, out):
    stopped(tournament(server, out, QUESTIONS[:2]), out)
    assert "table" not in run(tournament(server, out, QUESTIONS[2::-1]), out)
    assert len(records(out, "AnswerGiven")) == 9


def test_a_jury_with_nothing_pending_may_go_on_to_other_items(server, out):
    run(jury(server, out, ITEMS[:2]), out)
    run(jury(server, out, ITEMS[2:]), out)
    assert len(records(out, "JudgmentCast")) == 12


GAS = {"text": "Which is a noble gas?", "reference": "Neon"}


@pytest.mark.parametrize(
    ("stored", "read"),
    [
        (GAS, GAS | {"options": ["Iron", "Neon"]}),
        ({"text": GAS["text"]}, GAS),
        ({"text": "Which is a noble gas?\tNeon"}, GAS),
        ({"text": "Which is a noble gas?,Iron,Neon,B"}, GAS | {"options": ["Iron", "Neon"]}),
    ],
    ids=["options", "reference", "no header", "no header and options"],
)
def test_fuller_rows_are_an_edit_unless_the_first_format_read_less(
    server, out, stored, read, monkeypatch
):
    stopped(tournament(server, out, [stored]), out)
    with pytest.raises(BadInput, match="of '1' changed"):
        run(tournament(server, out, [read]), out)
    take = StoredRows.take
    as_first = lambda record: record | {"format": 1} if "format" in record else record  # noqa: E731
    monkeypatch.setattr(StoredRows, "take", lambda rows, record: take(rows, as_first(record)))
    notices = run(tournament(server, out, [read]), out)
    assert "stored row '1' without the" in notices
    assert ("references in them" in notices) == ("Neon" in stored["text"])
    assert [each["text"] for each in records(out, "QuestionAsked")] == [stored["text"]]
    assert len(records(out, "AnswerGiven")) == 3


def test_an_edited_option_is_refused(server, out):
    stopped(tournament(server, out, [GAS | {"options": ["Iron", "Neon"]}]), out)
    with pytest.raises(BadInput, match="The text of '1' changed"):
        run(tournament(server, out, [GAS | {"options": ["Tin", "Neon"]}]), out)


def test_a_contestant_at_another_address_is_another_unless_it_has_moved(server, out):
    plan = tournament(server, out, QUESTIONS[:1])
    run(plan, out)
    calls = records(out, "CallRecorded")
    plan["models"][1]["base_url"] += "/"
    assert "address" not in run(plan, out)
    with SimulatedServer(personas()) as other:
        plan["models"][0]["base_url"] = other.url
        with pytest.raises(BadInput, match=r"base_url of ash .* add `moved_from: http"):
            run(plan, out)
        reusing = plan | {"tournament": plan["tournament"] | {"answers": str(out)}}
        again = out.parent / "again"
        assert "the base_url of ash changed" in run(reusing, again)
        asked = [c["model"] for c in records(again, "CallRecorded") if c["step"] == "answer"]
        assert asked == ["ash"]
        plan["models"][0]["moved_from"] = server.url
        run(plan, out)
        assert "not reused" not in run(reusing, out.parent / "moved")
    assert records(out, "CallRecorded") == calls


def test_an_address_that_never_replied_is_fixed_without_a_warning(server, out):
    plan = tournament(server, out, QUESTIONS[:1])
    plan["models"][0] |= {"base_url": "http://127.0.0.1:1", "patience_s": 0.05}
    run(plan, out)
    plan["models"][0]["base_url"] = server.url
    assert "address" not in run(plan, out)
    assert len(records(out, "AnswerGiven")) == 3
