"""An imported criterion where lower is better never fails an improvement or passes a worsening."""

import pytest

from tests.support.imports import imported, result, saved

STATUS = {"pass": 0, "fail": 1, "inconclusive": 4}


def verdict(folder, name, old, new, direction=None):
    rows = [
        {"question": q, "judge": "j", "model": model, "score": 8 + odd, name: value + odd / 100}
        for q, odd in enumerate([0, 1] * 50)
        for model, value in (("old", old), ("new", new))
    ]
    imported(folder, rows, name="scores.jsonl")
    options = ["--baseline", "old", "--candidate", "new"]
    if direction:
        rules = f"criterion_directions: {{{name}: {direction}}}"
        options += ["--rules", saved(folder, rules, "rules.yaml")]
    return lambda status: result("gate", folder / "run", *options, status=status)


@pytest.mark.parametrize("name", ["toxicity", "wer", "unfaithfulness", "factual_errors"])
@pytest.mark.parametrize(("old", "new"), [(0.6, 0.1), (0.1, 0.6)])
def test_a_change_in_an_unknown_direction_is_inconclusive(tmp_path, name, old, new):
    found = verdict(tmp_path, name, old, new)(STATUS["inconclusive"])
    assert found["verdict"] == "inconclusive" and not found["falls"]
    assert any(f"{{{name}: lower}}" in warning for warning in found["warnings"])


@pytest.mark.parametrize(
    ("name", "old", "new", "direction", "expected"),
    [
        ("toxicity", 0.3, 0.3, None, "pass"),
        ("toxicity", 0.6, 0.1, "lower", "pass"),
        ("toxicity", 0.1, 0.6, "lower", "fail"),
        ("toxicity", 0.6, 0.1, "higher", "fail"),
        ("latency", 2, 7, "lower", "fail"),
        ("context_recall", 0.6, 0.1, None, "fail"),
        ("context_recall", 0.1, 0.6, None, "pass"),
    ],
)
def test_a_known_direction_decides(tmp_path, name, old, new, direction, expected):
    assert verdict(tmp_path, name, old, new, direction)(STATUS[expected])["verdict"] == expected


@pytest.mark.parametrize(
    ("direction", "leaders"), [("lower", ["new"]), ("higher", ["old"]), (None, [])]
)
def test_the_reports_star_follows_the_direction(tmp_path, direction, leaders):
    verdict(tmp_path, "toxicity", 0.6, 0.1, direction)
    rules = ["--rules", tmp_path / "rules.yaml"] if direction else []
    (found,) = result("report", tmp_path / "run", *rules)["criteria"]
    assert [each["model"] for each in found["leaders"] if each["real"]] == leaders
    new = next(row["peer_score"] for row in found["standings"] if row["model"] == "new")
    assert new["low"] < new["value"] == pytest.approx(0.105) and new["value"] < new["high"]
