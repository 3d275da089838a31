"""Runs that a release left unfinished resume, whatever has become of the defaults and prompts.

Each is a copy of a released log, cut where a crash could have cut it. The plans leave most keys
unset, so a new default that would refuse or reshape an old run fails here.
"""

import shutil
from collections import Counter
from pathlib import Path

import pytest
import yaml

from peerjury.actors.engine import header
from peerjury.actors.protocols.prompts import built_in
from peerjury.actors.simulator.server import SimulatedServer
from peerjury.app.running import arbitrate, run_plan
from peerjury.app.verifying import verify
from peerjury.events.schema import settled_work
from tests.support import cut_log, records

RELEASED = Path(__file__).parent / "1"


@pytest.fixture(autouse=True)
def _reworded(monkeypatch):
    reworded = {name: f"Reworded since.\n{text}" for name, text in built_in().items()}
    monkeypatch.setattr(header, "built_in", lambda: reworded)


@pytest.fixture(scope="module")
def search():
    with SimulatedServer({}) as server:
        yield server.url


def resume(run, experiment, search, settings):
    path = run.with_name("arbiters.yaml") if experiment else run.with_suffix(".yaml")
    plan = yaml.safe_load(path.read_bytes())
    plan["models"] = [model | settings for model in plan["models"]]
    if "search" in plan:
        plan["search"]["base_url"] = search
    path.write_text(yaml.safe_dump(plan, sort_keys=False), "utf-8")
    if experiment:
        return arbitrate(run, path, use_ray=False)
    return run_plan(path, run, use_ray=False)


def replies(log):
    return [each for each in log if each["type"] == "CallRecorded" and "fault" not in each]


def cuts(log, experiment):
    """Just after a reply, when it is paid for but unread, and just after its outcome."""
    own, found = False, []
    for record in log:
        if record["type"] in ("RunStarted", "RunResumed", "ExperimentStarted"):
            own = record.get("experiment") == experiment
        elif own and replies([record]):
            found.append(record["seq"])
    return sorted({found[0], found[len(found) // 3] + 1, found[len(found) // 2], found[-1]})


@pytest.mark.parametrize("settings", [{}, {"max_tokens": 20_000, "timeout_s": 9, "concurrency": 2}])
@pytest.mark.parametrize(
    ("kind", "experiment"),
    [
        ("tournament", None),
        ("jury", None),
        ("audit", None),
        ("tournament", "alone"),
        ("audit", "alone"),
    ],
)
def test_it_resumes_and_pays_for_nothing_again(tmp_path, search, kind, experiment, settings):
    whole = records(RELEASED / kind)
    points = cuts(whole, experiment)
    for cut in points[1:2] if settings else points:
        run = shutil.copytree(RELEASED, tmp_path / str(cut)) / kind
        cut_log(run, cut)
        assert resume(run, experiment, search, settings).reason == "complete"
        log = records(run)
        paid = {each["work_id"] for each in replies(log[:cut])}
        assert paid.isdisjoint(each["work_id"] for each in replies(log[cut:])), cut
        settled = Counter(settled_work(each) for each in log if "more" not in each)
        assert paid <= set(settled)
        assert {count for work, count in settled.items() if work} == {1}
        began = [each["templates"] for each in log[:cut] if "templates" in each][-1]
        assert began.items() <= log[cut]["templates"].items()
        assert verify(run).problems == []
        if cut == points[0] and not experiment:
            assert replies(log[cut:])


@pytest.mark.parametrize("release", ["1", "2", "3"])
@pytest.mark.parametrize("kind", ["tournament", "jury", "audit"])
def test_a_finished_run_is_left_untouched(tmp_path, release, kind):
    run = shutil.copytree(RELEASED.with_name(release), tmp_path / release) / kind
    before = (run / "events.jsonl").read_bytes()
    assert run_plan(run.with_suffix(".yaml"), run, use_ray=False).reason == "complete"
    assert (run / "events.jsonl").read_bytes() == before
