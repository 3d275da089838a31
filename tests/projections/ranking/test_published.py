"""Other people's published results, reproduced through the public commands."""

import csv
import json
import math
from collections import Counter, defaultdict
from statistics import fmean

import pytest

from tests.support import data
from tests.support.logs import command, printed, rules_file

RUBRIC = {
    "correctness": 0.25,
    "completeness": 0.2,
    "clarity": 0.2,
    "depth": 0.2,
    "usefulness": 0.15,
}


def imported(factory, *arguments):
    run = factory.mktemp("published") / "run"
    command("import", *arguments, "--out", run)
    return run


def under(run, **rules):
    return printed("report", run, "--rules", rules_file(run.parent, **rules))


def figures(report, name):
    return {row["model"]: row[name]["value"] for row in report["standings"]}


def table(name):
    with data(name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def prd(tmp_path_factory):
    published = json.loads(data("prd/published.json").read_bytes())
    return imported(tmp_path_factory, data("prd/battles.csv")), published


@pytest.fixture(scope="module")
def llmfao(tmp_path_factory):
    published = defaultdict(dict)
    for row in table("llmfao/published.csv"):
        published[row["algorithm"]][row["item"]] = float(row["score"])
    return imported(tmp_path_factory, data("llmfao/crowd-comparisons.csv")), published


@pytest.fixture(scope="module")
def multivac(tmp_path_factory):
    return imported(tmp_path_factory, data("multivac-sample/scores.csv"), "--scale", "0:10")


def test_prd_win_rates(prd):
    run, published = prd
    report = under(run, exclude_self=False)
    assert figures(report, "win_rate") == pytest.approx(
        published["win_rate_all_judges_cell21"], abs=1e-9
    )
    assert report["coverage"]["matches"] == 8000
    others = ["bard", "claude", "gpt-3.5", "vicuna"]
    alone = under(run, exclude_self=False, exclude={"judges": others})
    assert figures(alone, "win_rate") == pytest.approx(
        published["win_rate_judge_gpt4_cell18"], abs=1e-9
    )


def test_prd_peer_rank(prd):
    run, published = prd
    report = under(run, exclude_self=False, judge_weights="peer_rank")
    expected = published["weighted_5_iterations_cell37"]
    assert figures(report, "win_rate") == pytest.approx(expected["scores"], abs=1e-9)
    weights = {row["judge"]: row["weight"] for row in report["judges"]}
    assert weights == pytest.approx(expected["weights"], abs=1e-9)


def test_llmfao_sequential_elo(llmfao):
    run, published = llmfao
    report = under(run, elo={"method": "sequential", "k": 4, "start": 1000})
    assert figures(report, "elo") == pytest.approx(published["elo"], abs=1e-6)


def test_llmfao_bradley_terry(llmfao):
    run, published = llmfao
    elo = {name: 400 * math.log10(each) for name, each in published["bradley_terry"].items()}
    expected = {name: rating - fmean(elo.values()) + 1500 for name, rating in elo.items()}
    assert figures(printed("report", run), "elo") == pytest.approx(expected, abs=0.05)


def test_multivac_means_of_each_answer(multivac):
    expected = defaultdict(dict)
    for row in table("multivac-sample/published.csv"):
        mean = float(row["average_score"]) if int(row["score_count"]) else None
        expected[row["model"]][row["question"]] = mean
    # Between them these two hold most questions, and answers that nobody scored.
    for model in ("gpt_oss_120b", "minimax_m25", "qwen3_32b"):
        questions = printed("explain", multivac, model)["questions"]
        means = {row["question"]: row["mean_score"] for row in questions}
        assert means == pytest.approx({q: expected[model][q] for q in means}, abs=0.00501)
        assert {q for q, mean in expected[model].items() if mean} <= set(means)


def test_multivac_means_groups_and_rubric(multivac):
    scored = [row for row in table("multivac-sample/published.csv") if int(row["score_count"])]
    expected = {}
    for model in {row["model"] for row in scored}:
        own = [row for row in scored if row["model"] == model]
        weights = [int(row["score_count"]) for row in own]
        expected[model] = fmean([float(row["average_score"]) for row in own], weights)
    report = printed("report", multivac)
    assert figures(report, "peer_score") == pytest.approx(expected, abs=0.005)
    assert Counter(row["group"] for row in report["standings"]) == {1: 34, 2: 16}
    assert report["coverage"]["scores"] == 3578 - 365
    replayed = figures(under(multivac, criterion_weights=RUBRIC), "peer_score")
    assert replayed == pytest.approx(figures(report, "peer_score"), abs=1e-6)
    other = figures(under(multivac, criterion_weights={"depth": 1}), "peer_score")
    assert other != pytest.approx(replayed, abs=0.1)


def test_peerrank_peer_scores(tmp_path_factory):
    text = data("peerrank/phase4_report_v1.md").read_text("utf-8").split("Final Peer Rankings")[1]
    leaderboard = [line.split("|") for line in text.splitlines() if "| mock-" in line][:5]
    expected = {cells[2].strip(): float(cells[3]) for cells in leaderboard}
    report = printed("report", imported(tmp_path_factory, *sorted(data("peerrank").glob("*.json"))))
    assert figures(report, "peer_score") == pytest.approx(expected, abs=0.005)
    assert [row["model"] for row in report["standings"]] == sorted(expected)
