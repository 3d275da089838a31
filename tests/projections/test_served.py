"""Served ids are judged when a log is read, whatever was recorded."""

import pytest

from peerjury.events.schema import IdentityResolved
from peerjury.projections.cache import open_tables
from peerjury.projections.report import build_report
from tests.support import write_log
from tests.support.logs import ballot

AZURE = "https://mine.openai.azure.com/openai/v1"


@pytest.mark.parametrize(
    ("model", "address", "served", "status", "warning"),
    [
        ("openai/gpt-5.6", None, ["gpt-5.6-sol"], "matched", None),
        ("openai/gpt-5.6", None, ["gpt-5.6-luna"], "substituted", "a was substituted"),
        ("azure/prod", "https://gateway.example", ["gpt-6-luna"], "unresolved", None),
        ("openai/prod", AZURE, ["gpt-6-luna"], "unresolved", None),
        ("azure/gpt-6-luna", AZURE, ["gpt-6-luna-2026-09-01"], "matched", None),
        ("azure/prod", AZURE, ["gpt-6-luna", "gpt-6-sol"], "unresolved", "a changed"),
        ("openai/prod", None, ["gpt-6-luna"], "substituted", "a was substituted"),
    ],
)
def test_a_recorded_substitution_is_judged_again(tmp_path, model, address, served, status, warning):
    recorded = {"model": "a", "requested": model.partition("/")[2], "status": "substituted"}
    events = [IdentityResolved(reported=each, **recorded) for each in served]
    plan = {"models": [{"name": "a", "model": model, "base_url": address}]}
    write_log(tmp_path, [ballot(1, "j", {"a": 9, "b": 7}), *events], plan=plan)
    report = build_report(open_tables(tmp_path))
    assert {each.status for each in report.identities} == {status}
    said = [each for each in report.warnings if "the provider served" in each]
    assert [each[: len(warning or "")] for each in said] == ([warning] if warning else [])
