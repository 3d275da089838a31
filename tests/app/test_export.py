"""Exported tables are read by other tools, and come back with the same results."""

import csv

import duckdb
import pandas as pd
import pytest

from tests.support.imports import SCORES, command, facts, imported, marks, result, saved


def same(one, other, *keys):
    before, after = result("report", one), result("report", other)
    for key in (*keys, "simulated", "scale"):
        assert after[key] == before[key], key
    return after


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_tournament_comes_back(form, tournament, tmp_path):
    tables = tmp_path / "tables"
    command("export", tournament, "--format", form, "--out", tables)
    scores = tables / f"scores.{form}"
    for name, given in {
        "folder": [tables],
        "all": sorted(tables.iterdir()),
        "one": [scores],
    }.items():
        assert result("import", *given, "--out", tmp_path / name)["warnings"] == []
        report = same(tournament, tmp_path / name, "standings", "categories", "agreement")
        assert report["simulated"]
        assert report["bias"]["lab"] == result("report", tournament)["bias"]["lab"] != []
    same(tournament, tmp_path / "folder", "bias", "coverage", "kind", "identities")
    original = marks(tournament)
    assert any(mark.get("anchor") for mark in original)
    frame = pd.read_csv(scores) if form == "csv" else pd.read_parquet(scores)
    total = sum(mark.get("score", 0) for mark in original)
    assert frame["score"].sum() == total
    assert duckdb.sql(f"select sum(score), count(*) from '{scores}'").fetchall() == [
        (total, len(original))
    ]
    for file in tables.iterdir():
        assert duckdb.sql(f"select count(*) from '{file}'").fetchall()[0][0]


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_an_audit_comes_back_with_its_arbiters(form, audit, tmp_path):
    command("export", audit, "--format", form, "--out", tmp_path / "tables")
    command("import", tmp_path / "tables", "--out", tmp_path / "run")
    before, after = (result("report", run) for run in (audit, tmp_path / "run"))
    assert after["audit"]["ranking"] == before["audit"]["ranking"]
    flags, blends = (
        [
            [(f["kind"], f["evaluator"], f["target"]) for f in r["audit"]["flags"]]
            for r in (before, after)
        ],
        [r["reconciliation"]["experiments"][0]["blend"] for r in (before, after)],
    )
    assert flags[0] == flags[1] != []
    assert blends[0] == blends[1] != []


def test_each_role_keeps_its_scale_and_battles_their_order(tmp_path):
    imported(tmp_path, SCORES + "8,,bob,ann,11,,\n8,,bob,cyd,,,\n", "--scale", "0:9")
    imported(tmp_path, "left,right,winner,category\nann,bob,tie (bothbad),x\nbob,cyd,left,\n")
    imported(
        tmp_path,
        "question,judge,model,score\n7,z,ann,80\n",
        "--role",
        "arbiter",
        "--scale",
        "0:100",
    )
    command("export", tmp_path / "run", "--format", "csv", "--out", tmp_path / "tables")
    command("import", tmp_path / "tables", "--out", tmp_path / "back")
    assert sorted(map(str, map(sorted_items, facts(tmp_path / "back")))) == sorted(
        map(str, map(sorted_items, facts(tmp_path / "run")))
    )
    same(tmp_path / "run", tmp_path / "back", "standings", "coverage")


def sorted_items(event):
    return sorted(event.items())


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    row = {
        "question": "@q",
        "judge": "+j",
        "model": "=m",
        "score": -2.5,
        "reason": "-1+1",
        "=c": -1,
    }
    imported(tmp_path, [row], "--scale", "-5:5")
    command("export", tmp_path / "run", "--format", "csv", "--out", tmp_path / "tables")
    with (tmp_path / "tables" / "scores.csv").open(encoding="utf-8", newline="") as file:
        (cells,) = csv.DictReader(file)
    assert [cells[name] for name in list(row)[:5]] == ["'@q", "'+j", "'=m", "-2.5", "'-1+1"]
    assert cells["criterion_=c"] == "-1"
    command("import", tmp_path / "tables" / "scores.csv", "--out", tmp_path / "back")
    assert facts(tmp_path / "back") == facts(tmp_path / "run")


def test_only_an_earlier_export_is_replaced(tournament, tmp_path):
    own = saved(tmp_path, SCORES, "scores.csv")
    for out in (tmp_path, own, tournament):
        done = command("export", tournament, "--format", "csv", "--out", out, status=2)
        assert "left alone" in done.stderr
    assert own.read_text("utf-8") == SCORES
    for form in ("csv", "parquet"):
        command("export", tournament, "--format", form, "--out", tmp_path / "tables")
    assert {file.suffix for file in (tmp_path / "tables").iterdir()} == {".parquet"}
