"""What rows mean, and what an import may do to a run."""

import errno
import json
import os
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from peerjury.datasets.importing import ballots
from peerjury.datasets.readers import arrays
from peerjury.datasets.tables import delimited
from peerjury.events.schema import CallRecorded
from peerjury.events.store.locks import DRIVER_LOCK, WRITER_LOCK, lock_folder
from tests.support import COMMAND, data, write_log
from tests.support.imports import (
    SCORES,
    command,
    events,
    facts,
    imported,
    marks,
    refusal,
    result,
    saved,
)

HEAD = "question,judge,model,score\n"
CLAIMS = """\
Evaluator,Target,Cited,Metric,Value,Source Type,Label
ann,x/big,Big,context,1M,Primary,VERIFIED
bob,x/big,Big,context,256K,,
ann,x/big,Big Mini,price,$0.14/M,blog,estimated
"""


def ballots_of(run):
    return [
        (each["judge"], each.get("repeat", 0), [mark["model"] for mark in each["marks"]])
        for each in events(run, "JudgmentCast")
    ]


def test_scattered_rows_are_one_ballot_and_repeats_are_kept(tmp_path):
    table = HEAD + "1,j,a,4\n1,k,a,5\n1,j,b,6\n1,j,a,8\n1,j,b,2\n1,j,a,6\n"
    (warning,) = imported(tmp_path, table)["warnings"]
    assert "(3 further scores" in warning
    assert ballots_of(tmp_path / "run") == [
        ("j", 0, ["a", "b"]),
        ("k", 0, ["a"]),
        ("j", 1, ["a", "b"]),
        ("j", 2, ["a"]),
    ]
    assert not any("position" in mark for mark in marks(tmp_path / "run"))
    assert "(1 further" in imported(tmp_path, HEAD + "1,j,b,9\n")["warnings"][0]
    assert ballots_of(tmp_path / "run")[-1] == ("j", 2, ["b"])


def test_a_ballot_may_be_spread_over_files(tmp_path):
    files = [saved(tmp_path, f"{HEAD}1,j,{model},4\n", f"{model}.csv") for model in "ab"]
    command("import", *files, "--out", tmp_path / "run")
    assert ballots_of(tmp_path / "run") == [("j", 0, ["a", "b"])]


def test_modes_part_ballots_and_positions_order_them(tmp_path):
    table = "question,judge,model,score,mode,position,failure_categories,row_id,note\n"
    table += (
        "1,j,a,4,,2,logic; tool_calls,1,x\n1,j,b,5,Blind,1,,2,y\n1,j,a,6,named,,\"['x']\",3,z\n"
    )
    imported(tmp_path, table)
    blind, named = events(tmp_path / "run", "JudgmentCast")
    assert blind["marks"] == [
        {"model": "b", "score": 5, "position": 1},
        {"model": "a", "score": 4, "position": 2, "flags": ["logic", "tool_calls"]},
    ]
    assert (named["mode"], named["marks"]) == (
        "named",
        [{"model": "a", "score": 6, "flags": ["x"]}],
    )


def test_chunks_do_not_show_in_the_log(tmp_path, monkeypatch):
    table = HEAD + "".join(f"{n % 7},j{n % 3},m{n % 11},{n % 12}\n" for n in range(300))
    imported(tmp_path, table, "--scale", "1:10")
    for module, name in (
        (delimited, "CHUNK_ROWS"),
        (arrays, "CHUNK_ROWS"),
        (ballots, "CHUNK_ROWS"),
    ):
        monkeypatch.setattr(module, name, 8)
    command("import", tmp_path / "table.csv", "--out", tmp_path / "small", "--scale", "1:10")
    assert facts(tmp_path / "small") == facts(tmp_path / "run")
    assert len(marks(tmp_path / "run")) == 300


def test_a_bad_score_is_left_out_and_never_clamped(tmp_path):
    scores = ["1", "10", "5", "8/10", "11", "-3", "good", ""]
    done = imported(tmp_path, HEAD + "".join(f"{n},j,m,{s}\n" for n, s in enumerate(scores)))
    assert [(mark.get("score"), mark.get("rejected")) for mark in marks(tmp_path / "run")] == [
        *((score, None) for score in (1, 10, 5, 8)),
        *((None, typed) for typed in ("11", "-3", "good", None)),
    ]
    assert [done["added"][key] for key in ("scores", "invalid_scores", "empty_scores")] == [4, 3, 1]
    assert "line 6 has the score '11'" in done["warnings"][0]
    assert result("report", tmp_path / "run")["standings"][0]["peer_score"]["value"] == 6


def test_mostly_bad_scores_point_to_the_scale(tmp_path):
    table = HEAD + "1,j,a,85\n1,j,b,40\n1,j,c,7\n"
    assert "--scale is probably wrong" in refusal(tmp_path, table)
    assert "not a scale" in refusal(tmp_path, table, "--scale", "100:0")
    assert imported(tmp_path, table, "--scale", "0:100")["added"]["scores"] == 3


def test_near_spellings_are_pointed_out(tmp_path):
    (models,) = imported(tmp_path, HEAD + "1,j,GPT,5\n1,j,gpt,6\n")["warnings"]
    assert "'GPT' and 'gpt'" in models
    (questions,) = imported(tmp_path, HEAD + "1.0,k,gpt,5\n")["warnings"]
    assert "'1' and '1.0'" in questions


def test_columns_that_an_export_reserves_are_criteria_elsewhere(tmp_path):
    head = "question,judge,model,score,round,answer\n"
    imported(tmp_path, head + "1,j,a,5,1,Yes\n1,j,b,6,2,No\n1,k,a,7,1,Yes\n")
    assert ballots_of(tmp_path / "run") == [("j", 0, ["a", "b"]), ("k", 0, ["a"])]
    assert marks(tmp_path / "run")[1]["criteria"] == [{"name": "round", "value": 2}]
    assert [each["text"] for each in events(tmp_path / "run", "AnswerGiven")] == ["Yes", "No"]
    done = imported(tmp_path, head + "2,j,a,5,1,Yes\n2,k,a,6,1,No\n")
    assert (done["added"]["scores"], done["added"]["answers"]) == (2, 0)
    assert "'answer' is left out" in done["warnings"][0]


def test_an_arenas_conversations_are_not_read(tmp_path):
    row = {"model_a": "a", "model_b": "b", "winner": "tie", "image": b"\xff", "turns": [{"n": 1}]}
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "arena.parquet")
    done = result("import", tmp_path / "arena.parquet", "--out", tmp_path / "run")
    assert done["added"]["battles"] == 1


def test_battles(tmp_path):
    table = "left,right,winner,category\nx,y,Left,c\ny,x,Tie (both bad),\nx,x,tie,\nx,y,y,\nx,y,,\n"
    done = imported(tmp_path, table)
    found = events(tmp_path / "run", "JudgmentCast")
    assert [(each["winner"], each.get("category")) for each in found] == [
        ("first", "c"),
        ("both_bad", None),
        ("second", None),
    ]
    assert "line 4: 'x' battles itself" in done["warnings"][0]
    covered = result("report", tmp_path / "run")["coverage"]
    assert (covered["matches"], covered["failed_ballots"]) == (3, 1)


def test_claims_keep_their_values_as_typed(tmp_path):
    done = imported(tmp_path, CLAIMS)
    assert "'blog' is not a known source_type" in done["warnings"][0]
    start, _, ann, bob = events(tmp_path / "run")
    assert (start["kind"], start["scale"], bob["model"]) == ("audit", [0, 100], "bob")
    assert (ann["question"], ann["text"], ann["cited"]) == ("x/big", "", "Big")
    assert ann["claims"][1] == {
        "metric": "price",
        "value": "$0.14/M",
        "cited": "Big Mini",
        "label": "estimated",
    }
    assert result("report", tmp_path / "run")["audit"]["ranking"][0]["target"] == "x/big"


def test_people_and_arbiters_stay_out_of_the_standings(tmp_path):
    imported(tmp_path, SCORES)
    before = result("report", tmp_path / "run")["standings"]
    imported(tmp_path, "model_a,model_b,winner\ncyd,bob,left\n", "--role", "person")
    totals = HEAD + "total,z,cyd,81.4\ntotal,z,bob,60\n"
    imported(tmp_path, totals, "--role", "arbiter", "--scale", "0:100")
    assert result("report", tmp_path / "run")["standings"] == before
    assert events(tmp_path / "run", "TableImported")[-1]["scale"] == [0, 100]
    log = (tmp_path / "run" / "events.jsonl").read_bytes()
    arguments = (
        saved(tmp_path, HEAD + "7,z,bob,60\n"),
        "--out",
        tmp_path / "run",
        "--scale",
        "0:100",
    )
    assert "the run's scale is 1:10" in command("import", *arguments, status=2).stderr
    assert (tmp_path / "run" / "events.jsonl").read_bytes() == log


def test_the_same_file_adds_nothing_twice(tmp_path):
    imported(tmp_path, SCORES)
    log = (tmp_path / "run" / "events.jsonl").read_bytes()
    for options in ((), ("--role", "peer")):
        again = imported(tmp_path, SCORES, *options, name="copy.csv")
        assert again["files"][0]["status"] == "already_imported"
    assert (tmp_path / "run" / "events.jsonl").read_bytes() == log
    assert imported(tmp_path, SCORES, "--role", "person")["added"]["scores"] == 5


def test_a_later_file_adds_text_and_the_first_scores_settle_the_scale(tmp_path):
    imported(tmp_path, "question,category,model_a,model_b,winner\n1,maths,a,b,tie\n")
    answers = [
        {"question": 1, "model": m, "answer": m[1:], "question_text": "Go"} for m in ("ax", "b")
    ]
    added = imported(tmp_path, answers)["added"]
    assert (added["answers"], added["failed_answers"]) == (1, 1)
    last = events(tmp_path / "run", "QuestionAsked")[-1]
    assert (last["text"], last["category"]) == ("Go", "maths")
    imported(tmp_path, HEAD + "1,j,a,0\n", "--scale", "0:5")
    assert result("report", tmp_path / "run")["scale"] == [0, 5]


def test_a_jury_plan_gives_the_kind_scale_role_and_labs(tmp_path):
    plan = saved(tmp_path, "models: [{name: j, lab: north}]\njury: {rubric: Be fair.}", "plan.yaml")
    imported(tmp_path, HEAD + "1,j,m,82\n1,k,m,40\n", "--plan", plan)
    start = events(tmp_path / "run")[0]
    assert (start["kind"], start["scale"]) == ("jury", [0, 100])
    assert start["plan"]["models"][0]["lab"] == "north"
    imported(tmp_path, HEAD + "1,l,m,61\n")
    assert {mark["role"] for mark in marks(tmp_path / "run")} == {"juror"}
    (verdict,) = result("report", tmp_path / "run")["verdicts"]
    assert (verdict["score"], verdict["requires_review"]) == (61, True)


def test_a_plan_never_replaces_one_that_was_run(tmp_path):
    call = CallRecorded(work_id="w", model="m", step="answer", attempt=1, prompt_sha256="")
    run = write_log(tmp_path / "run", [call], kind="tournament")
    plan = saved(tmp_path, "seed: 3", "plan.yaml")
    done = command("import", saved(tmp_path, SCORES), "--out", run, "--plan", plan, status=2)
    assert "not the plan that it ran under" in done.stderr
    assert (
        "belongs to an audit"
        in command("import", saved(tmp_path, CLAIMS), "--out", run, status=2).stderr
    )


def test_one_bad_file_stops_them_all(tmp_path):
    good, bad = saved(tmp_path, SCORES, "good.csv"), saved(tmp_path, HEAD + "1,,a,3\n")
    command("import", good, bad, "--out", tmp_path / "run", status=2)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", [WRITER_LOCK, DRIVER_LOCK])
def test_a_live_run_is_refused(name, tmp_path):
    run = write_log(tmp_path / "run", [])
    lock = lock_folder(run, name)
    assert "locked" in command("import", saved(tmp_path, SCORES), "--out", run, status=1).stderr
    lock.release()
    assert len(events(run)) == 1


def test_a_full_disk_leaves_things_as_they_were(tmp_path, monkeypatch):
    run = write_log(tmp_path / "run", [])

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    for out in (run, tmp_path / "new"):
        done = command("import", saved(tmp_path, SCORES), "--out", out, status=1)
        assert "No space left on device. Nothing was imported" in done.stderr
    assert len(events(run)) == 1
    assert not (tmp_path / "new").exists()


def test_a_killed_import_harms_nothing_and_can_be_repeated(tmp_path):
    run = write_log(tmp_path / "run", [])
    table = saved(tmp_path, "model_a,model_b,winner\n" + "a,b,tie\n" * 100_000)
    draft = run / ".importing" / "head.json"
    with subprocess.Popen([*COMMAND, "import", table, "--out", run]) as process:
        while process.poll() is None and not draft.exists():
            pass
        process.kill()
    assert draft.exists()
    assert result("verify", run)["events"] == 1
    assert imported(tmp_path, SCORES)["added"]["scores"] == 5
    assert not draft.parent.exists()


def test_a_torn_tail_is_dropped_but_a_cut_log_is_refused(tmp_path):
    imported(tmp_path, SCORES)
    log = tmp_path / "run" / "events.jsonl"
    log.write_bytes(log.read_bytes()[:-9])
    imported(tmp_path, HEAD + "9,j,a,3\n")
    command("verify", tmp_path / "run")
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:-2]))
    done = command("import", saved(tmp_path, HEAD + "8,j,a,3\n"), "--out", log.parent, status=1)
    assert "tail was cut" in done.stderr


def test_llmfao_keeps_its_order_and_gains_no_criteria(tmp_path):
    file = data("llmfao/crowd-comparisons.csv")
    command("import", file, "--out", tmp_path / "run")
    rows = [line.split(",") for line in file.read_text("utf-8").splitlines()[1:]]
    assert [
        (each["question"], each["judge"], each["marks"])
        for each in events(tmp_path / "run", "JudgmentCast")
    ] == [(row[1], row[4], [{"model": row[6]}, {"model": row[7]}]) for row in rows]


def test_scores_and_battles_of_a_blank_answer_are_left_out(tmp_path):
    imported(tmp_path, "question,model,answer\n1,x,\n1,y,Hi\n2,x,Ho\n2,y,Hi\n", name="answers.csv")
    imported(tmp_path, "question,judge,model,score\n1,j,x,9\n1,j,y,5\n2,j,x,3\n2,j,y,6\n")
    imported(tmp_path, "question,model_a,model_b,winner\n1,x,y,model_a\n", name="battles.csv")
    report = result("report", tmp_path / "run")
    found = {row["model"]: (row["peer_score"]["value"], row["wins"]) for row in report["standings"]}
    assert found == {"x": ((3 + 1) / 2, 0), "y": (5.5, 2)}  # The blank counts as 1, not as its 9.
    assert (report["coverage"]["scores"], report["coverage"]["failed_answers"]) == (3, 1)


@pytest.mark.parametrize(
    ("scores", "scale"), [((2, 7), [1, 10]), ((0, 7), [0, 10]), ((2, 70), [0, 100])]
)
def test_a_jurys_scores_out_of_ten_are_not_read_as_out_of_a_hundred(tmp_path, scores, scale):
    plan = saved(tmp_path, "jury: {rubric: Judge it.}", "plan.yaml")
    table = "question,judge,model,score\n1,j,x,{}\n1,k,x,{}\n".format(*scores)
    assert bool(imported(tmp_path, table, "--plan", plan)["warnings"]) == (scale[1] == 10)
    report = result("report", tmp_path / "run")
    assert report["scale"] == scale
    assert report["verdicts"][0]["requires_review"]


def test_the_name_of_a_reports_file_gives_its_format_unless_that_is_stated(tmp_path):
    imported(tmp_path, SCORES)
    out = tmp_path / "report.json"
    command("report", tmp_path / "run", "--out", out)
    assert json.loads(out.read_bytes())["kind"] == "import"
    out = tmp_path / "stated.json"
    command("report", tmp_path / "run", "--out", out, "--format", "text")
    assert "Standings by adjusted score" in out.read_text("utf-8").splitlines()


def test_a_new_run_is_reported_without_reading_its_log_again(tmp_path, monkeypatch):
    command("import", saved(tmp_path, SCORES), "--out", tmp_path / "run")
    monkeypatch.delattr("peerjury.projections.cache.tabulate")
    assert result("report", tmp_path / "run")["coverage"]["scores"] == 5
