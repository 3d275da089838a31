"""A shadow trial claims a gain only where a few lucky requests cannot explain it."""

import pytest

from peerjury.projections.report import build_report
from tests.support.worlds import answered, asked, labs, scored, scores_of


@pytest.mark.parametrize(("requests", "verb"), [(6, "not measurably change"), (60, "raise")])
def test_equal_gains_on_few_requests_are_not_exact(requests, verb):
    events = []
    for name in (f"shadow-{number}" for number in range(requests)):
        events += [asked(name), answered(name, "old", "No."), answered(name, "new", "Yes.")]
        events.append(scored(name, "j", {"old": 80, "new": 85}, role="juror"))
    plan = labs(old=None, new=None, j=None) | {"routing": {"shadow": {"incumbent": "old"}}}
    shadow = build_report(scores_of(events, plan, scale=(0, 100)).tables).shadow
    assert shadow.overall.gain.low < shadow.overall.gain.value == 5
    assert f"would {verb} the" in shadow.finding
