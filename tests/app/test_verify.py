"""`verify` names whatever was done to a run or to a package."""

import hashlib
import json
import math
import os
import re
import shutil
import subprocess

import orjson
import pytest

from peerjury.app.package import safe_name
from peerjury.app.verifying import verify
from peerjury.events.log import seal
from peerjury.projections.jury import verdicts
from peerjury.projections.jury.embedding import Embedded
from tests.support import COMMAND, records
from tests.support.imports import SCORES, command, events, imported, result, saved


@pytest.fixture
def run(tmp_path):
    imported(tmp_path, SCORES)
    return tmp_path / "run"


@pytest.fixture(scope="module")
def made(tournament, tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    rules = saved(folder, "judge_weights: by_lab", "rules.yaml")
    command("export", tournament, "--format", "package", "--out", folder / "p", "--rules", rules)
    return folder / "p"


@pytest.fixture
def package(made, tmp_path):
    return shutil.copytree(made, tmp_path / "package")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def redo_checksums(package):
    files = {p: data for p, data in contents(package).items() if p.name[0] not in "S."}
    lines = [
        f"{hashlib.sha256(d).hexdigest()}  {p.relative_to(package)}\n" for p, d in files.items()
    ]
    (package / "SHA256SUMS").write_text("".join(lines), "utf-8")


def edit_figures(package, change):
    figures = json.loads((package / "report.json").read_bytes())
    change(figures)
    (package / "report.json").write_text(json.dumps(figures), "utf-8")
    redo_checksums(package)


def problems(folder):
    return [(each["file"], each["line"]) for each in result("verify", folder, status=1)["problems"]]


def test_a_sound_run(run):
    found = result("verify", run)
    assert (found["ok"], found["events"], found["head"]) == (True, 7, records(run)[-1]["hash"])


def test_a_changed_byte_is_traced_to_its_line(run):
    log = run / "events.jsonl"
    whole = log.read_bytes()
    for at in {*range(0, len(whole), 7), *(n for n, b in enumerate(whole) if b in b"1\n")}:
        log.write_bytes(whole[:at] + bytes([whole[at] ^ 2]) + whole[at + 1 :])
        assert [each.line for each in verify(run).problems] == [whole.count(b"\n", 0, at) + 1]


@pytest.mark.parametrize(
    ("harm", "line", "words"),
    [
        (lambda lines: lines[:3] + lines[4:], 4, "removed"),
        (lambda lines: lines[:-1], 6, "tail was cut"),
        (lambda lines: [*lines[:-1], lines[-1][:-1]], 7, "unfinished"),
        (lambda lines: [*lines, b'{"seq":8,'], 8, "unfinished"),
        (lambda lines: [], 0, "tail was cut"),
    ],
)
def test_missing_lines_are_named(run, harm, line, words):
    result("report", run)  # A warm cache must not hide the damage.
    log = run / "events.jsonl"
    log.write_bytes(b"".join(harm(log.read_bytes().splitlines(keepends=True))))
    assert problems(run) == [("events.jsonl", line)]
    assert words in command("verify", run, status=1).stderr


def test_a_sound_chain_may_still_hold_bad_events(run):
    asked = {"type": "QuestionAsked", "question": "q", "work_id": "w"}
    forged = [events(run)[0], asked, asked, {"type": "AnswerGiven", "model": "m"}]
    link, lines = b"", []
    for seq, event in enumerate(forged, 1):
        line, link = seal(orjson.dumps({"seq": seq, **event})[:-1], link)
        lines.append(line)
    (run / "events.jsonl").write_bytes(b"".join(lines))
    (run / "head.json").unlink()
    found = result("verify", run, status=1)
    twice, invalid = (each["message"] for each in found["problems"])
    assert "line 4 is not a valid AnswerGiven: question" in invalid
    assert "line 3 is a second outcome of the work that line 2 settled" in twice
    assert "head.json is missing" in found["unchecked"][0]


def test_a_package_is_confirmed_and_left_untouched(package, tournament):
    before = contents(package)
    found = result("verify", package)
    assert (found["kind"], found["unchecked"]) == ("package", [])
    assert found["figures"] > 500
    assert contents(package) == before
    stated = result("report", package, "--rules", package / "rules.yaml")
    assert stated == json.loads((package / "report.json").read_bytes())
    assert stated["rules"]["judge_weights"] == "by_lab"
    command("verify", package)  # The report's cache is no part of it.
    prompts = [json.loads(line) for line in (package / "prompts.jsonl").read_bytes().splitlines()]
    assert len(prompts) == len(records(tournament, "CallRecorded"))
    assert all(prompt["text"] for prompt in prompts)
    assert len(list((package / "reports" / "evaluators").iterdir())) == 5
    assert "birch" in (package / "report.html").read_text("utf-8")
    assert "Simulated" in (package / "README.md").read_text("utf-8")


def test_an_audits_package_has_its_arbiters_and_flags(audit, tmp_path):
    command("export", audit, "--format", "package", "--out", tmp_path)
    command("verify", tmp_path)
    held = [len(list((tmp_path / "reports" / who).iterdir())) for who in ("evaluators", "arbiters")]
    assert held == [7, 2]
    assert json.loads((tmp_path / "flags.json").read_bytes())["audit"]


def test_changed_missing_and_extra_files(package):
    (package / "versions.json").write_bytes((package / "versions.json").read_bytes() + b" ")
    (package / "tables" / "scores.csv").unlink()
    (package / "extra.txt").touch()
    assert problems(package) == [
        (n, None) for n in ("extra.txt", "tables/scores.csv", "versions.json")
    ]
    (package / "SHA256SUMS").unlink()
    assert problems(package)[0] == ("SHA256SUMS", None)


def test_a_package_without_its_head_says_what_would_not_show(package):
    (package / "head.json").unlink()
    assert any("head.json is missing or unreadable" in note for note in verify(package).unchecked)


def test_a_reader_that_has_left_does_not_turn_a_failure_into_success(run):
    (run / "events.jsonl").write_bytes(b"{}\n")
    left, stdout = os.pipe()
    os.close(left)
    done = subprocess.run([*COMMAND, "verify", run], stdout=stdout, stderr=subprocess.PIPE)
    os.close(stdout)
    assert (done.returncode, b"pipe" in done.stderr.lower()) == (1, False)


def test_an_edited_figure_is_caught_though_the_checksums_were_redone(package):
    def flatter(figures):
        figures["standings"][1]["peer_score"]["value"] += 0.001

    edit_figures(package, flatter)
    for name in ("report.md", "tables/scores.csv"):
        (package / name).write_bytes((package / name).read_bytes().replace(b"birch", b"alder", 1))
    redo_checksums(package)
    found = result("verify", package, status=1)["problems"]
    assert [each["file"] for each in found] == ["report.json", "report.md", "tables/scores.csv"]
    assert "standings[1].peer_score.value" in found[0]["message"]


def test_another_machines_last_digits_are_tolerated(package):
    def nudge(figures):
        elo = figures["standings"][0]["elo"]
        elo["value"] = math.nextafter(elo["value"], 0)

    edit_figures(package, nudge)
    assert result("verify", package)["unchecked"] == []
    # That does not confirm a printed figure that was moved.
    page = package / "report.md"
    page.write_bytes(re.sub(rb"(\d\.\d)4\b", rb"\g<1>5", page.read_bytes(), count=1))
    redo_checksums(package)
    assert "last digit" in result("verify", package, status=4)["unconfirmed"][0]


def test_a_consensus_that_cannot_be_recomputed_is_neither_passed_nor_failed(tmp_path, monkeypatch):
    monkeypatch.setattr(verdicts, "embedded", lambda *_: Embedded({}, "it is not installed."))
    table = "question,judge,model,score,reason\n1,j,m,80,Late.\n1,k,m,81,Wrong.\n"
    imported(tmp_path, table, "--role", "juror", "--scale", "0:100")
    package = tmp_path / "package"
    command("export", tmp_path / "run", "--format", "package", "--out", package)
    edit_figures(
        package, lambda f: f["verdicts"][0].update(reasoning_consensus=0.4, requires_review=True)
    )
    assert "reasoning_consensus" in result("verify", package, status=4)["unconfirmed"][0]
    edit_figures(package, lambda figures: figures["verdicts"][0].update(jury_score=99))
    assert problems(package) == [("report.json", None)]


def test_file_names_are_safe_and_distinct():
    names = ["gpt-4", "GPT-4", "../x", "a/b", "a_b", "con", "", "四", "x" * 400, "x" * 401]
    safe = [safe_name(name) for name in names]
    assert safe[0] == "gpt-4"
    assert len(set(safe)) == len(names)
    assert all(name.replace("-", "").replace("_", "").isalnum() and len(name) < 80 for name in safe)
    assert "con" not in safe
