"""Simulated runs of release 0.2.0 with conversations and traces, which format 3 stores as types."""

import json
import shutil
from pathlib import Path

import pytest

from peerjury.app.running import run_plan
from peerjury.app.verifying import verify
from peerjury.events.errors import BadInput
from peerjury.events.log import LogReader
from tests.support import cut_log, records
from tests.support.runs import report_of

RELEASED = Path(__file__).parent / "upgrades" / "traces"
EXPECTED = json.loads((RELEASED / "expected.json").read_bytes())


def calls(log):
    return {each["work_id"]: each["prompt_sha256"] for each in log if "prompt_sha256" in each}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_run_has_its_figures_and_resumes_with_the_same_prompts(tmp_path, name):
    run = shutil.copytree(RELEASED, tmp_path / "copy") / name
    report, whole = report_of(run), records(run)
    scores = {f"{each.question} {each.model}": each.score for each in report.verdicts}
    scores = scores or {each.model: each.peer_score.value for each in report.standings}
    assert scores == pytest.approx(EXPECTED[name])

    resumed = [each["seq"] for each in whole if "templates" in each][-1]
    cut = next(each["seq"] for each in whole[resumed:] if each.get("step") == "judge")
    cut_log(run, cut)
    assert run_plan(run.with_suffix(".yaml"), run, use_ray=False).reason == "complete"
    log = records(run)
    assert calls(log) == calls(whole)
    assert calls(log[cut:])
    assert calls(log[:cut]).keys().isdisjoint(calls(log[cut:]))
    assert verify(run).problems == []


def test_an_old_trace_gains_messages_and_keeps_its_text():
    answer = next(each for each in LogReader(RELEASED / "jury") if each.get("model") == "y")
    assert json.loads(answer["text"])[0]["role"] == "user"
    assert [each["role"] for each in answer["messages"]] == [
        *("user", "assistant", "tool", "assistant")
    ]


@pytest.mark.parametrize("words", ["It is lost.", "Thanks."])
def test_an_edit_to_an_old_runs_chats_is_still_refused(tmp_path, words):
    folder = shutil.copytree(RELEASED, tmp_path / "copy")
    chats = folder / "chats.jsonl"
    chats.write_text(chats.read_text().replace(words, "Other words."))
    with pytest.raises(BadInput, match="changed in the plan's table"):
        run_plan(folder / "chats.yaml", folder / "chats", use_ray=False)
