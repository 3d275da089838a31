import json
import random
from dataclasses import replace

import pytest

from peerjury.events.errors import BadInput
from peerjury.events.plan.audit import AuditSpec
from peerjury.plans.loading import load_plan
from peerjury.projections.audit.sensitivity import Contest
from peerjury.projections.audit.totals import total
from tests.support import data
from tests.support.audits import (
    KIMI,
    MIMO,
    TOTAL,
    audited,
    change,
    command,
    imported,
    panel,
    placing,
    raised,
)


def test_the_default_framework_scores_against_its_anchors(tmp_path):
    rows = panel()
    for metric, value in {
        "context": "10M",
        "speed": "50",
        "price": "free",
        "openness": "MIT",
    }.items():
        rows = change(rows, metric=metric, value=value)
    assert placing(audited(tmp_path, rows)).factors == pytest.approx(
        {
            "intelligence": 50,
            "reasoning": 70,
            "openness": 100,
            "ecosystem": 60,
            "context": 100,
            "speed": 25,
            "price": 100,
        }
    )


def test_a_gap_is_left_out_and_shown(tmp_path):
    rows = change(change(panel(), metric="price", value="n/a"), metric="hle", value="")
    report = audited(tmp_path, change(rows, target=KIMI, cited="Kimi"))
    mimo, kimi = report.ranking
    assert mimo.factors["price"] is None
    assert mimo.score == pytest.approx((0.25 * 56.8 + 14 + 16) / 0.9)
    assert (mimo.gaps, mimo.coverage) == (["hle", "price"], pytest.approx(0.9 - 0.25 / 3))
    assert mimo.score_range[0] < mimo.score < mimo.score_range[1]
    assert (kimi.rank, kimi.score, kimi.win_share) == (None, None, None)


@pytest.mark.parametrize("plan", [None, {"targets": [MIMO, KIMI]}])
def test_targets_and_metrics_meet_however_they_are_written(tmp_path, plan):
    spelt = {"mmlu_pro": "MMLU-Pro", "swe_bench_pro": "SWE-Bench Pro", "context": "Context window"}
    rows = [
        row | {"target": "MiMo V2.5", "metric": spelt.get(row["metric"], row["metric"].upper())}
        if (row["evaluator"], row["target"]) == ("e1", MIMO)
        else row
        for row in panel()
    ]
    report = audited(tmp_path, [*rows, rows[0] | {"metric": "vibes"}], plan)
    assert [(each.target, each.rank) for each in report.ranking] == [(KIMI, 1), (MIMO, 1)]
    assert report.flags == []
    assert "vibes" in report.notes[0]


def test_the_order_of_rows_changes_nothing(tmp_path):
    rows = change(change(panel(), "e1", metric="hle", value=54), "e2", cited="MiMo-V2-Flash")
    one = audited(tmp_path / "one", rows)
    other = audited(tmp_path / "other", random.Random(1).sample(rows, len(rows)))
    assert one.ranking == other.ranking
    assert [replace(f, seq=0) for f in one.flags] == [replace(f, seq=0) for f in other.flags]


def test_exclusions_apply(tmp_path):
    rows = change(panel(), "e1", target=KIMI, metric="hle", value=54)
    report = audited(tmp_path, rows, exclude={"judges": ["e1"], "models": ["Mi"]})
    assert ([each.target for each in report.ranking], raised(report)) == ([KIMI], set())


def test_a_log_replays_without_its_catalogue(tmp_path):
    (tmp_path / "models.csv").write_bytes(data("catalogue/models.csv").read_bytes())
    factors = {
        "context": {"weight": 0.5, "metrics": ["context"], "anchor": 2000000},
        "price": {"weight": 0.5},
    }
    plan = {"targets": [MIMO], "catalogue": "models.csv", "factors": factors}
    imported(tmp_path, change(panel(targets=[MIMO]), "e1", cited="MiMo-V2-Flash"), plan)
    (tmp_path / "models.csv").unlink()
    report = json.loads(command("report", tmp_path / "run", "--format", "json"))
    (first,) = report["audit"]["ranking"]
    assert (first["score"], first["factors"]) == (50, {"context": 50, "price": 50})
    assert [each["status"] for each in report["identities"]] == ["substituted"] + ["matched"] * 4


def test_unnamed_factors_share_what_remains(tmp_path):
    report = audited(tmp_path, panel(), factor_weights={"openness": 0.575})
    assert report.weights["intelligence"] == pytest.approx(0.125)
    assert placing(report).score == pytest.approx(TOTAL / 2)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"intelligence": 0.8, "price": 0.4}, "sum to 1.2"),
        (dict.fromkeys(AuditSpec().factors, 0.1), "sum to 0.7"),
        ({"prize": 0.1}, "Did you mean 'price'"),
    ],
)
def test_rules_whose_weights_cannot_sum_to_one_are_refused(changed, message):
    with pytest.raises(BadInput, match=message):
        AuditSpec().weights(changed)


@pytest.mark.parametrize(
    ("audit", "message"),
    [
        ({"factors": {"price": {"weight": 0.5}, "speed": {"weight": 0.6}}}, "sum to 1.1"),
        ({"factors": {"price": {"weight": -1}}}, "price.weight"),
        ({"factors": {"a": {"weight": 1, "metrics": ["HLE", "hle"]}}}, "listed twice"),
        ({"targets": ["a/b", {"id": "A/B"}]}, "two targets"),
        ({"catalogue": "absent.csv"}, "absent.csv"),
    ],
)
def test_a_bad_plan_is_refused(audit, message):
    with pytest.raises(BadInput, match=message):
        load_plan({"audit": audit})


@pytest.mark.parametrize("seed", range(20))
def test_tipping_points_agree_with_a_scan_of_the_weights_gaps_included(seed):
    rng, spec = random.Random(seed), AuditSpec()
    points = {
        target: {name: rng.uniform(0, 100) if rng.random() > 0.2 else None for name in spec.factors}
        for target in "abcd"
    }

    def winner(factor, weight):
        weights = spec.weights({factor: weight})
        return max(points, key=lambda target: total(points[target], weights))

    tips = {(t.factor, t.direction): t for t in Contest(points, spec.weights()).tipping_points()}
    assert tips
    for factor, weight in spec.weights().items():
        for direction, sign, end in (("down", -1, 0), ("up", 1, 1)):
            leader, tip = winner(factor, weight), tips.get((factor, direction))
            last = (tip.at if tip else end) - sign * 1e-6
            assert {winner(factor, weight + (last - weight) * i / 20) for i in range(21)} == {
                leader
            }
            assert tip is None or winner(factor, tip.at + sign * 1e-6) == tip.winner != leader


def test_win_shares_with_a_dominant_target_and_with_equals():
    weights = {"x": 0.5, "y": 0.5}
    mirrored = {"a": {"x": 80, "y": 20}, "b": {"x": 20, "y": 80}}
    assert Contest(mirrored, weights).win_shares(50)["a"] == pytest.approx(0.5, abs=0.02)
    dominated = Contest(mirrored | {"c": {"x": 81, "y": 81}}, weights)
    assert dominated.win_shares(50) == {"a": 0, "b": 0, "c": 1}
    assert dominated.tipping_points() == []
