from datetime import date, timedelta

import pytest

from tests.support.audits import (
    EVALUATORS,
    KIMI,
    MIMO,
    PRO,
    TOTAL,
    audited,
    change,
    panel,
    placing,
    raised,
)

FLASH = {"hle": "22.1", "gpqa": "71", "context": "256K", "price": "0.10"}


def ago(days):
    return (date.today() - timedelta(days)).isoformat()


def with_flash_figures(rows, evaluator):
    for metric, value in FLASH.items():
        rows = change(rows, evaluator, metric=metric, value=value)
    return rows


def test_a_clean_panel_raises_nothing(tmp_path):
    rows = change(panel(), "e1", cited="MiMo V2.5", as_of=ago(170))
    rows = change(rows, "e2", metric="context", value="1,048,576")
    rows = change(rows, "e3", metric="price", value="0.0006", denominator="per 1K input tokens")
    rows = change(rows, "e4", metric="speed", value="~112", source="", label="estimated")
    report = audited(tmp_path, rows)
    assert (report.flags, report.readings, report.notes) == ([], {}, [])
    assert placing(report).score == pytest.approx(TOTAL)
    assert {identity.status for identity in report.identities} == {"matched"}


@pytest.mark.parametrize(
    ("kind", "metric", "cells", "counted"),
    [
        ("identity_substituted", None, {"cited": "MiMo-V2-Flash"}, 11),
        ("identity_substituted", None, {"cited": "Kimi K2.6"}, 11),
        ("identity_unresolved", None, {"cited": "MiMo"}, 11),
        ("outlier", "hle", {"value": "54.0"}, 21),
        ("outlier", "openness", {"value": "100"}, 21),
        ("denominator_mismatch", "price", {"value": "0.06", "denominator": "Cache hit"}, 21),
        ("denominator_mismatch", "price", {"value": "$2.40/M output"}, 21),
        ("availability_as_openness", "openness", {"value": "100", "source": "on a router"}, 21),
        ("availability_as_openness", "openness", {"value": "available on OpenRouter"}, 21),
        ("stale", "hle", {"as_of": ago(190)}, 21),
        ("weak_source", "hle", {"source_type": "aggregator"}, 22),
        ("weak_source", "hle", {"source": "https://llm-stats.com/x"}, 22),
        ("weak_source", "hle", {"source": "", "source_type": ""}, 22),
        ("missing", "hle", {"value": "", "label": "missing"}, 21),
        ("missing", "hle", {"value": "0", "label": "missing"}, 21),
        ("missing", "hle", {"value": "quite high"}, 21),
        ("missing", "hle", {"value": "364%"}, 21),
    ],
)
def test_one_fault_raises_one_flag_and_moves_no_total(tmp_path, kind, metric, cells, counted):
    report = audited(tmp_path, change(panel(), "e2", metric=metric, **cells))
    assert raised(report) == {(kind, "e2", MIMO, metric)}
    assert placing(report).score == pytest.approx(TOTAL)
    assert [each.counted for each in report.discipline] == [22, counted, 22, 22, 22]
    assert [each.flags[kind] for each in report.discipline] == [0, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("figures", "outliers"),
    [
        ((36.4, 36.4, 54), []),
        ((36.4, 36.4, 36.4, 54), [3]),
        ((50, 50, 50, 60), []),
        ((36, 36, 54, 54), []),
        ((20, 35, 50, 65, 80), []),
        ((36, 36.2, 36.4, 36.6, 37, 54, 54), [5, 6]),
        ((10, 10, 10, 15, 99), [3, 4]),
    ],
)
def test_an_outlier_needs_three_others_and_lies_outside_their_spread(tmp_path, figures, outliers):
    rows = panel([f"e{index}" for index in range(len(figures))])
    for index, figure in enumerate(figures):
        rows = change(rows, f"e{index}", metric="hle", value=figure)
    assert raised(audited(tmp_path, rows)) == {("outlier", f"e{i}", MIMO, "hle") for i in outliers}


def test_a_majority_of_invalid_claims_neither_sets_the_consensus_nor_makes_outliers(tmp_path):
    rows = panel()
    for evaluator in EVALUATORS[1:]:
        rows = change(rows, evaluator, metric="price", value="0.06", denominator="cached input")
    report = audited(tmp_path, rows)
    assert {flag.kind for flag in report.flags} == {"denominator_mismatch"}
    assert placing(report).factors["price"] == pytest.approx(50)


def test_an_output_price_beside_the_input_price_mixes_nothing(tmp_path):
    rows = panel()
    report = audited(tmp_path, [*rows, rows[10] | {"value": "2.40", "denominator": "output"}])
    assert report.flags == []


def test_substitution_publishes_both_rankings(tmp_path):
    rows = change(panel(), target=KIMI, metric="ecosystem", value="65")
    for evaluator in EVALUATORS[:3]:
        rows = change(rows, evaluator, cited="MiMo-V2.5-Pro")
        rows = change(rows, evaluator, metric="hle", value="60")
    report = audited(tmp_path / "strict", rows)
    assert report.ranking == report.readings["strict"]
    assert [each.target for each in report.ranking] == [KIMI, MIMO]
    assert [each.target for each in report.readings["as_substituted"]] == [MIMO, KIMI]
    assert {each.resolved for each in report.identities if each.status == "substituted"} == {PRO}
    other = audited(tmp_path / "other", rows, audit={"identity": "as_substituted"})
    assert other.ranking == report.readings["as_substituted"]


def test_a_look_alikes_figures_are_known_from_those_who_cited_it(tmp_path):
    rows = with_flash_figures(with_flash_figures(panel(), "e1"), "e2")
    report = audited(tmp_path, change(rows, "e1", cited="MiMo-V2-Flash"))
    assert raised(report) == {("identity_substituted", e, MIMO, None) for e in ("e1", "e2")}
    assert "right name" in report.flags[1].evidence
    assert "xiaomi/mimo-v2-flash" in report.flags[1].evidence


def test_a_look_alikes_figures_are_known_where_it_is_a_target_too(tmp_path):
    rows = panel(targets=(MIMO, PRO))
    for metric, value in {"hle": "41", "gpqa": "88"}.items():
        rows = change(change(rows, None, PRO, metric, value=value), "e3", MIMO, metric, value=value)
    assert raised(audited(tmp_path, rows, None)) == {("identity_substituted", "e3", MIMO, None)}


def test_a_look_alikes_context_is_known_from_the_catalogue(tmp_path):
    report = audited(
        tmp_path / "one", change(panel(("e1", "e2")), "e1", MIMO, "context", value="256K")
    )
    assert raised(report) == {("identity_substituted", "e1", MIMO, "context")}
    assert placing(report).factors["context"] == 50
    everyone = audited(tmp_path / "all", change(panel(), metric="context", value="256K"))
    assert everyone.flags == []
    assert "xiaomi/mimo-v2-flash" in everyone.notes[0]


def test_the_wrong_name_over_the_right_figures_accuses_nobody_else(tmp_path):
    rows = with_flash_figures(change(panel(EVALUATORS[:4]), "e1", cited="MiMo-V2-Flash"), "e2")
    flagged = {flag.evaluator for flag in audited(tmp_path, rows).flags}
    assert flagged == {"e1", "e2"}


def test_the_catalogue_tells_closed_weights_where_an_evaluator_bears_it_out(tmp_path):
    rows = change(panel(("e1", "e2")), "e1", KIMI, "openness", value="open")
    assert raised(audited(tmp_path, rows)) == {("availability_as_openness", "e1", KIMI, "openness")}


def test_a_claim_from_before_the_release_is_stale(tmp_path):
    plan = {"targets": [{"id": MIMO, "release_date": ago(20)}, KIMI]}
    rows = change(change(panel(), "e1", None, "hle", as_of=ago(30)), "e2", as_of=ago(20))
    assert raised(audited(tmp_path, rows, plan)) == {("stale", "e1", MIMO, "hle")}


def test_stale_claims_count_where_there_are_no_others(tmp_path):
    report = audited(tmp_path, change(panel(), as_of=ago(200)))
    assert len(report.flags) == 55
    assert placing(report).score == pytest.approx(TOTAL)


def test_what_an_evaluator_left_out_is_missing_only_if_others_gave_it(tmp_path):
    rows = [
        row
        for row in panel()
        if row["metric"] != "speed"
        and (row["evaluator"], row["target"]) != ("e1", KIMI)
        and (row["evaluator"], row["target"], row["metric"]) != ("e2", MIMO, "hle")
    ]
    expected = {("missing", "e1", KIMI, None), ("missing", "e2", MIMO, "hle")}
    assert raised(audited(tmp_path, rows)) == expected


@pytest.mark.parametrize("name", [MIMO, "MiMo V2.5", "Mi"])
@pytest.mark.parametrize("on", [MIMO, None])
def test_self_favour_is_net_of_leniency(tmp_path, name, on):
    rows = panel((name, "e2", "e3"))
    for metric, value in {"hle": 66.4, "ecosystem": 90, "speed": 120}.items():
        rows = change(rows, name, on, metric, value=value)
    report = audited(tmp_path, rows)
    (own,) = (each for each in report.discipline if each.evaluator == name)
    assert raised(report) == ({("self_favour", name, MIMO, None)} if on else set())
    assert (own.leniency, own.self_gap) == pytest.approx((0, 6.5) if on else (6.5, 0))


def test_a_wrong_denominator_elsewhere_is_no_self_favour(tmp_path):
    rows = change(panel((MIMO, "e2")), None, KIMI, "price", value="0.30")
    rows = change(rows, MIMO, KIMI, "price", value="3", denominator="output")
    assert raised(audited(tmp_path, rows)) == {("denominator_mismatch", MIMO, KIMI, "price")}


def test_stated_totals_and_weights_are_checked_but_never_used(tmp_path):
    def row(evaluator, metric, value):
        return {
            "evaluator": evaluator,
            "target": MIMO,
            "cited": MIMO,
            "metric": metric,
            "value": value,
        }

    stated = [
        row("e1", "total", TOTAL + 0.4),
        row("e2", "Total", TOTAL + 8),
        row("e3", "weight:reasoning", "30%"),
        row("e3", "weight:openness", "0.05"),
        row("e3", "total", TOTAL + 7),
    ]
    report = audited(tmp_path, panel() + stated)
    assert raised(report) == {
        ("arithmetic", "e2", MIMO, None),
        ("weights_changed", "e3", MIMO, None),
    }
    assert placing(report).score == pytest.approx(TOTAL)


def test_thresholds_are_rules(tmp_path):
    rows = change(panel(), "e1", metric="hle", value=40, as_of=ago(30))
    report = audited(tmp_path, rows, audit={"outlier_share": 0.05, "stale_days": 10})
    assert raised(report) == {(kind, "e1", MIMO, "hle") for kind in ("outlier", "stale")}
