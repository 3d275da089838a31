"""What release 0.2.0 began is finished, though a new run would be refused or worded otherwise."""

import pytest

from peerjury.actors.engine import header
from peerjury.app import running
from peerjury.app.checking import check_plan
from peerjury.events.errors import BadInput
from peerjury.projections.audit import values
from tests.support import audits, cut_log, records
from tests.support.imports import saved
from tests.test_secrets import KEY

MODELS = [{"name": name, "model": f"simulated/{name}"} for name in "ab"]


def assert_resumes(run, resume):
    calls = len(records(run, "CallRecorded"))
    cut_log(run, records(run, "CallRecorded")[-1]["seq"] - 1)
    assert resume().reason == "complete"
    assert len(records(run, "CallRecorded")) == calls


def test_a_jury_of_a_reply_that_is_now_refused_still_finishes(tmp_path, monkeypatch):
    choices = [{"message": {"role": "assistant", "content": text}} for text in "ab"]
    row = {"question": 1, "model": "m", "answer": {"choices": choices}}
    items = str(saved(tmp_path, [row], "a.jsonl"))
    plan = {"models": MODELS, "jury": {"rubric": "Is it right?", "items": items}}

    def run():
        return running.run_plan(plan, tmp_path / "run", use_ray=False)

    with pytest.raises(BadInput, match="2 choices"):
        run()
    with monkeypatch.context() as then:
        then.setattr(header, "VERSION", "0.2.0")
        then.setattr(running, "is_old", lambda _: True)
        run()
    assert_resumes(tmp_path / "run", run)


def test_an_arbitration_of_a_bare_fraction_is_not_paid_for_again(tmp_path, monkeypatch):
    def arbitrate():
        return running.arbitrate(tmp_path / "run", {"models": MODELS}, use_ray=False)

    audits.imported(tmp_path, audits.change(audits.panel(), "e1", metric="gpqa", value="0.96"))
    with monkeypatch.context() as then:
        then.setattr(header, "VERSION", "0.2.0")
        then.setattr(values, "read_percentage", lambda v, _: values.read_amount(v, percent=True))
        arbitrate()
    assert_resumes(tmp_path / "run", arbitrate)


@pytest.mark.parametrize(
    ("image", "more"),
    [("a.png", {}), ("", {"params": {"tools": [{"type": "web"}]}}), ("", {"system": KEY})],
)
def test_a_plan_that_is_now_refused_still_finishes(tmp_path, monkeypatch, image, more):
    table = saved(tmp_path, f"id,text,image\n1,What?,{image}\n2,Why?,{image}\n")
    plan = {"models": [MODELS[0] | more, MODELS[1]], "tournament": {"questions": str(table)}}

    def run():
        return running.run_plan(plan, tmp_path / "run", use_ray=False)

    with pytest.raises(BadInput, match=r"attachment|params|secret"):
        run()
    with monkeypatch.context() as then:
        then.setattr(header, "VERSION", "0.2.0")
        then.setattr(running, "is_old", lambda _: True)
        run()
    assert check_plan(plan, offline=False, out=tmp_path / "run").models
    assert_resumes(tmp_path / "run", run)
