"""Faults that pass must leave no mark on the results."""

import json

from tests.support import json_of, records

PASSING = ("rate_limit", "server_error", "html", "error_in_200", "garbage", "bad_utf8", "surrogate")


def tournament(folder, faults):
    personas = {"m0": 8, "m1": 6, "m3": 4}  # One on each wire.
    models = [
        {"name": name, "model": f"simulated/{name}", "simulated": {"quality": q, "faults": faults}}
        for name, q in personas.items()
    ]
    folder.mkdir()
    plan = {"models": models, "tournament": {"questions_per_model": 3, "modes": ["blind"]}}
    (folder / "plan.json").write_text(json.dumps(plan), encoding="utf-8")
    return json_of("run", folder / "plan.json", "--out", folder / "run", "--no-ray")


def test_a_storm_changes_no_standing(tmp_path):
    calm = tournament(tmp_path / "calm", {})
    stormy = tournament(tmp_path / "storm", dict.fromkeys(PASSING, 0.07) | {"no_schema": 0.2})
    calls = records(tmp_path / "storm" / "run", "CallRecorded")
    assert {"server", "adapted"} <= {call.get("fault") for call in calls}

    def results(report):
        keys = ("model", "peer_score", "adjusted_score", "elo", "win_rate")
        return [[row[key] for key in keys] for row in report["standings"]]

    assert results(stormy) == results(calm)
    assert stormy["coverage"]["scores"] == 9 * 3 * 2
