"""report, replay, compare and explain, and the same from Python."""

import json
import re
import shutil
from statistics import fmean

import pytest

from peerjury.events.errors import BadInput
from peerjury.events.schema import JudgmentCast, Mark
from peerjury.results import open_run
from tests.support import ROOT, peerjury, records, write_log
from tests.support.logs import ballot, command, printed, rules_file, tournament, values

QUALITY = {"ada": 7.5, "bo": 7, "cy": 5.5, "di": 5}
EVENTS = tournament(QUALITY, 40, strengths={("bo", "odd"): 1, ("bo", "even"): -1})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("run"), EVENTS)


def test_json_is_the_same_across_processes_threads_caches_and_folders(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy", ignore=shutil.ignore_patterns("cache"))
    env = {"OPENBLAS_NUM_THREADS": "2", "PYTHONHASHSEED": "1", "PYTHONPROFILEIMPORTTIME": "1"}
    cold = peerjury("report", copy, "--format", "json", env=env)
    imported = {line.rpartition("|")[2].strip() for line in cold.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"ray", "httpx", "scipy.stats"}
    assert command("report", copy, "--format", "json").stdout == cold.stdout
    (copy / "cache" / "marks.parquet").write_bytes(b"damaged")
    assert command("report", copy, "--format", "json").stdout == cold.stdout
    assert open_run(run).report().to_dict() == json.loads(cold.stdout)


def test_as_of_gives_the_report_of_that_time(run, tmp_path):
    earlier = write_log(tmp_path, EVENTS[:52])
    assert printed("report", run, "--as-of", 53) == printed("report", earlier)
    assert "Choose one from 1 to" in command("report", run, "--as-of", 9999, status=2).stderr


def test_text_opens_with_the_result_and_fits_the_terminal(tmp_path):
    names = {f"provider/a-rather-long-model-name-{n}": level for n, level in enumerate((8, 6, 4))}
    run = write_log(tmp_path, tournament(names, 12))
    for arguments in (["report"], ["replay"], ["compare", run]):
        lines = command(*arguments, run).stdout.splitlines()
        assert max(map(len, lines)) <= 80
    lines = command("report", run).stdout.splitlines()
    assert lines[0] == "Result"
    first = lines[lines.index("Standings by adjusted score") + 3]
    assert next(iter(names)) in lines[1] and next(iter(names)) in first and "]" in first


def test_a_models_words_stay_text(tmp_path):
    mark = Mark(model="[red]a|b", score=5, reason="\x1b[2J<b>bold</b>")
    cast = JudgmentCast(question="q", judge="j", role="peer", mode="blind", marks=[mark])
    run = write_log(tmp_path, [cast])
    shown = command("explain", run, mark.model).stdout
    assert "\x1b" not in shown and mark.model in shown and "<b>bold</b>" in shown
    assert r"\[red\]a\|b" in command("report", run, "--format", "markdown").stdout


def test_a_report_cannot_overwrite_the_log(run):
    command("report", run, "--out", run / "events.jsonl", status=2)
    assert len(records(run)) == len(EVENTS) + 1


def test_replay_shows_what_moved_and_writes_nothing(run, tmp_path):
    rules, log = rules_file(tmp_path, category_weights={"even": 0}), records(run)
    found = printed("replay", run, "--rules", rules)
    assert found["before"] == printed("report", run)
    assert found["after"] == printed("report", run, "--rules", rules)
    assert [(m["model"], m["places_gained"]) for m in found["moves"][:2]] == [
        ("bo", 1),
        ("ada", -1),
    ]
    assert "passes from ada to bo" in command("replay", run, "--rules", rules).stdout
    assert records(run) == log


def test_robustness_names_what_the_win_depends_on(run, tmp_path):
    [robust] = printed("replay", run)["robustness"]
    lost = [(t["kind"], t["dropped"], t["winners"]) for t in robust["trials"] if not t["held"]]
    assert (robust["winner"], robust["held"], lost) == ("ada", 5, [("category", "even", ["bo"])])

    given = {"x": {"a": 7, "b": 5}, "y": {"a": 7, "b": 5}, "z": {"a": 5, "b": 6}}
    events = [ballot(q, judge, scores) for q in range(3) for judge, scores in given.items()]
    labs = [{"name": j, "model": f"openai/{j}", "lab": "two" if j == "z" else "one"} for j in given]
    [robust] = open_run(write_log(tmp_path, events, plan={"models": labs})).replay().robustness
    assert [(t.kind, t.dropped) for t in robust.trials if not t.held] == [("lab", "one")]


def test_replay_shows_verdicts_that_moved(tmp_path):
    events = [ballot("q", j, {"a": score}, role="juror") for j, score in (("x", 4), ("y", 8))]
    rules = rules_file(tmp_path, jury={"score_variance": 1000})
    run = write_log(tmp_path / "run", events)
    [move] = printed("replay", run, "--rules", rules)["verdict_moves"]
    assert (move["review_before"], move["review_after"]) == (True, False)
    assert "Verdicts that changed" in command("replay", run, "--rules", rules).stdout


def test_an_audit_replays_compares_and_explains(tmp_path):
    run = tmp_path / "run"
    command("import", ROOT / "examples" / "audit-claims.csv", "--out", run)
    rules = rules_file(tmp_path, factor_weights={"price": 0.9})
    moves = printed("replay", run, "--rules", rules)["audit_moves"]
    assert moves and all(move["before"] != move["after"] for move in moves)
    target = moves[0]["model"]
    assert "in the audit" in command("replay", run, "--rules", rules).stdout
    assert printed("compare", run, run)["models"][0]["ranks"] == [1, 1]
    claim = next(c for cell in printed("explain", run, target)["matrix"] for c in cell["claims"])
    assert records(run)[claim["seq"] - 1]["model"] == claim["evaluator"]
    assert claim["evaluator"] in command("explain", run, target).stdout


def test_compare_finds_a_planted_change_and_not_a_common_shift(tmp_path):
    def run(name, seed, quality, **planted):
        return write_log(tmp_path / name, tournament(quality, 60, seed=seed, **planted))

    base = run("base", 1, QUALITY)
    harsher = run("harsher", 2, QUALITY, leniency=dict.fromkeys(QUALITY, -1))
    worse = run("worse", 3, QUALITY | {"ada": 6})
    found = printed("compare", base, harsher, worse)
    real = [(each["run"], each["model"]) for each in found["changes"] if each["exceeds_noise"]]
    assert real == [(str(worse), "ada")]
    assert found["changes"][0]["change"]["high"] < -0.5
    assert found["models"][0]["ranks"] == [1, 1, 2]
    assert "two runs" in command("compare", base, status=2).stderr


def test_compare_tells_which_biases_held_and_which_changed_sign(tmp_path):
    def run(name, seed, favour):
        def biased(cast):
            shift = {cast.judge: favour.get(cast.judge, 0)}
            return ballot(
                cast.question,
                cast.judge,
                {m.model: m.score + shift.get(m.model, 0) for m in cast.marks},
            )

        casts = tournament(dict.fromkeys("abcde", 5), 60, seed=seed)
        return write_log(tmp_path / name, [biased(c) for c in casts if c.type == "JudgmentCast"])

    found = printed(
        "compare", run("one", 1, {"a": 1, "b": 1, "c": 1}), run("two", 2, {"a": 1, "b": -1})
    )
    fates = {bias["subject"]: bias["fate"] for bias in found["biases"] if bias["kind"] == "self"}
    assert fates == {"a": "held", "b": "changed_sign", "c": "faded"}


def test_explain_leads_to_the_events_that_add_up_to_the_figure(run):
    found, log = printed("explain", run, "cy"), records(run)
    counted = [each for each in found["ballots"] if not each["left_out"]]
    for each in counted:
        assert {"model": "cy", "score": each["score"]} in log[each["seq"] - 1]["marks"]
    assert fmean(each["score"] for each in counted) == pytest.approx(
        found["standing"]["peer_score"]["value"]
    )
    assert sum(each["wins"] for each in counted) == found["standing"]["wins"]
    assert {each["left_out"] for each in found["ballots"]} == {None, "self-judgment"}
    assert command("explain", run, "cy", "--question", 7).stdout.count("Question ") == 1
    assert "Did you mean 'ada'" in command("explain", run, "adda", status=2).stderr


def test_a_scoring_function_gets_the_same_tables_and_intervals(run):
    opened = open_run(str(run))
    plain, scaled = opened.report(), opened.report(score=lambda judgment: 100 - 10 * judgment.score)
    assert [row.model for row in scaled.standings] == [row.model for row in plain.standings][::-1]
    best, mirrored = plain.standings[0].adjusted_score, opened.report(score=lambda j: 11 - j.score)
    assert mirrored.standings[-1].adjusted_score.low == pytest.approx(11 - best.high)
    # Off the scale there is no end to allow for, so the interval is a little narrower.
    off = scaled.standings[-1].adjusted_score
    assert 100 - 10 * best.high < off.low < off.value == pytest.approx(100 - 10 * best.value)
    odd = opened.report(score=lambda j: j.score if j.category == "odd" else None)
    assert values(odd, "elo") == values(opened.report({"category_weights": {"even": 0}}), "elo")
    with pytest.raises(BadInput, match="returned 'high'"):
        opened.report(score=lambda judgment: "high")
    with pytest.raises(BadInput, match="Did you mean 'rank_by'"):
        opened.report({"rankby": "elo"})


def test_results_convert_to_arrow_and_pandas(run):
    report = open_run(run).report()
    table = report.to_arrow()
    assert table["elo_low"].to_pylist() == [row.elo.low for row in report.standings]
    assert table["elo"].to_pylist() == [row.elo.value for row in report.standings]
    assert report.to_arrow("bias.self").num_rows == 4
    with pytest.raises(BadInput, match="Did you mean 'judges'"):
        report.to_arrow("judge")
    pytest.importorskip("pandas")
    assert list(report.to_pandas("judges")["judge"]) == [each.judge for each in report.judges]


def test_the_python_page_runs(tmp_path, monkeypatch, capsys):
    pytest.importorskip("pandas")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/reference/python.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert capsys.readouterr().out.startswith("1 aurora")
