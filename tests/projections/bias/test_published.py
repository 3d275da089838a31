"""Published figures, reproduced through the commands."""

import gzip
import json

import pytest

from tests.support import data, json_of, peerjury


def by(rows, key):
    return {row[key]: row for row in rows}


@pytest.fixture(scope="module")
def prd(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prd")
    rules = folder / "rules.yaml"
    rules.write_text("{judge_weights: peer_rank, exclude_self: false}", "utf-8")
    peerjury("import", data("prd/battles.csv"), "--out", folder / "run")
    peerjury("import", data("prd/human-battles.csv"), "--role", "person", "--out", folder / "run")
    return json_of("report", folder / "run", "--rules", rules)


@pytest.mark.slow
def test_prd_peer_rank(prd):
    published = json.loads(data("prd/published.json").read_bytes())["weighted_5_iterations_cell37"]
    weights = {row["judge"]: row["weight"] for row in prd["judges"]}
    rates = {row["model"]: row["win_rate"]["value"] for row in prd["standings"]}
    assert weights == pytest.approx(published["weights"], abs=1e-9)
    assert rates == pytest.approx(published["scores"], abs=1e-9)


def test_prd_agreement_with_people(prd):
    verdicts = prd["truth"]["people"]["verdicts"]
    judges = {row["judge"]: row["agreement"]["value"] for row in verdicts["judges"]}
    assert (verdicts["cases"], verdicts["jury"]["value"]) == (800, 0.673125)
    assert (judges["gpt-4"], judges["claude"], judges["gpt-3.5"]) == (0.6425, 0.606875, 0.620625)
    assert 1 < verdicts["effective_judges"] < 5


def test_prd_position_bias(prd):
    judges = by(prd["bias"]["position_by_judge"], "judge")
    assert judges["bard"]["first_shown"] == pytest.approx(0.8009, abs=5e-5)
    assert judges["claude"]["first_shown"] == pytest.approx(0.3734, abs=5e-5)
    assert judges["bard"]["low"] > 0 > judges["claude"]["high"]
    assert len(prd["bias"]["self"]) == 5


def test_a_lenient_judge_has_a_raw_self_bias_and_no_real_one(tmp_path):
    peerjury("import", *sorted(data("peerrank").glob("phase*.json")), "--out", tmp_path / "run")
    report = json_of("report", tmp_path / "run")
    bias, charlie = report["bias"], "mock-charlie"
    own = by(bias["self"], "model")[charlie]
    assert own["raw"] == pytest.approx(1.43, abs=0.005) and own["low"] < 0 < own["high"]
    assert by(bias["name"], "model")[charlie]["raw"] == pytest.approx(0.28, abs=0.005)
    assert by(bias["home"], "model")["mock-delta"]["raw"] == pytest.approx(-1.73, abs=0.005)
    assert by(report["judges"], "judge")[charlie]["generosity"] == pytest.approx(7.28, abs=0.005)
    assert not any(row["significant"] for kind in ("self", "name", "home") for row in bias[kind])
    raw = [row["raw"] for row in bias["position"]]
    assert raw == pytest.approx([-0.10, 0.35, 0.15, -0.07, 0.08], abs=0.005)
    assert all(row["value"] is None for row in bias["position"])


@pytest.mark.slow
def test_gsm8k_accuracy(tmp_path):
    lines = gzip.decompress(data("gsm8k/example_model_solutions.jsonl.gz").read_bytes())
    rows = [
        {"question": q, "model": m, "answer": said["solution"], "reference": row["ground_truth"]}
        for q, row in enumerate(map(json.loads, lines.splitlines()))
        for m, said in row.items()
        if isinstance(said, dict)
    ]
    (tmp_path / "answers.jsonl").write_text("\n".join(map(json.dumps, rows)), "utf-8")
    peerjury("import", tmp_path / "answers.jsonl", "--out", tmp_path / "run")
    models = json_of("report", tmp_path / "run")["truth"]["references"]["models"]
    assert [(row["correct"], row["answered"]) for row in models] == [
        (correct, 1319) for correct in (742, 515, 458, 286)
    ]
