"""Turns, a function and pairs together, killed and resumed on a real, private Ray."""

import json
from collections import Counter

import pytest

from tests.support import engine, records
from tests.support.faults.trial import CONCURRENCY, Trial, eventually
from tests.support.imports import command

QUESTIONS, TURNS = 16, 3
APP = """
import pathlib, time

def answer(row):
    *_, last = said = [message["content"] for message in row["messages"]]
    with pathlib.Path(__file__).with_name("called").open("a") as journal:
        journal.write(f"{last}\\n")
    time.sleep(0.1)
    return f"To {last} after {len(said)} messages"
"""


@pytest.mark.slow
def test_no_turn_or_pair_in_the_log_is_paid_for_twice(tmp_path):
    turns = [[f"Part {turn} of {n}?" for turn in range(TURNS)] for n in range(QUESTIONS)]
    rows = "".join(json.dumps({"turns": each}) + "\n" for each in turns)
    (tmp_path / "q.jsonl").write_text(rows, "utf-8")
    (tmp_path / "app.py").write_text(APP, "utf-8")
    with Trial(tmp_path, seed=3) as trial:
        models = trial.plan["models"]
        for model, role in zip(models, ("answer", "answer", "judge"), strict=True):
            model["roles"] = [role]
        models.append({"name": "app", "model": "python/app.py:answer", "concurrency": 1})
        trial.plan["tournament"] = {
            "questions": "q.jsonl",
            "ballot": "pairwise",
            "modes": ["blind"],
        }
        # Two models answer each turn, and the judge sees three pairs in both orders.
        trial.calls = QUESTIONS * (2 * TURNS + 6)
        trial.start()
        trial.wait_a_while(0.3)
        trial.kill("Supervisor")
        trial.wait_a_while(0.1)
        eventually(lambda: b'"JudgmentCast"' in (trial.out / "events.jsonl").read_bytes())
        trial.kill("driver")
        trial.finish()
        requests = trial.requests()

    replies = [call for call in records(trial.out, "CallRecorded") if "fault" not in call]
    assert set(Counter(call["work_id"] for call in replies).values()) == {1}
    assert len(replies) == trial.calls + QUESTIONS * TURNS
    assert not engine.works_with_two_outcomes(trial.out)
    # Each of the two kills may repeat what was in flight, and nothing else.
    assert 0 <= len(requests) - trial.calls <= 2 * 3 * CONCURRENCY
    assert 0 <= len((tmp_path / "called").read_text("utf-8").splitlines()) - QUESTIONS * TURNS <= 2

    begun, between_turns, cast, cast_at_a_kill = set(), set(), 0, 0
    for each in records(trial.out):
        if each["type"] == "TurnAnswered":
            begun.add((each["question"], each["model"]))
        elif each["type"] == "AnswerGiven":
            begun.remove((each["question"], each["model"]))
        elif each["type"] == "JudgmentCast":
            cast += 1
        elif each["type"] == "RunResumed":
            between_turns |= begun
            cast_at_a_kill = cast
    assert between_turns, "No kill fell between two turns."
    assert 0 < cast_at_a_kill < cast == QUESTIONS * 6
    own = [each for each in records(trial.out, "AnswerGiven") if each["model"] == "app"]
    assert sorted([*each["earlier"], each["text"]] for each in own) == sorted(
        [f"To {turn} after {2 * n + 1} messages" for n, turn in enumerate(each)] for each in turns
    )
    assert records(trial.out)[-1]["reason"] == "complete"
    command("verify", trial.out)
