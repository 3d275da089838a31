import json
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from peerjury.actors.simulator.server import SimulatedServer
from peerjury.app.running import run_plan
from peerjury.app.watch.rounds import Watch
from peerjury.cli import cli
from peerjury.events.errors import BadInput
from peerjury.events.plan.persona import Persona
from peerjury.events.plan.routing import seconds
from peerjury.events.schema import JudgmentCast, Mark
from peerjury.plans.loading import load_plan
from peerjury.projections.cache import open_tables
from peerjury.projections.routing.drift import regressions, rising_divergence
from tests.support import json_of, records, write_log
from tests.support.router import Mock, planted

NAMES = ("ash", "birch", "cedar")


class Scene:
    """A provider, a webhook and a clock. Every look is by a new `Watch`, as after a restart."""

    def __init__(self, folder, provider, hook):
        self.folder, self.provider, self.hook = folder, provider, hook
        self.now, self.told = datetime(2026, 1, 1, tzinfo=UTC), []
        reach = {"base_url": provider.url, "price": {"input": 1, "output": 1}, "patience_s": 0.01}
        self.plan = {
            "models": [
                {"name": name, "model": f"openai/{name}", "max_tokens": 600, **reach}
                for name in NAMES
            ],
            "tournament": {"questions_per_model": 3, "categories": ["factual"], "modes": ["blind"]},
            "monitoring": {"webhook": f"{hook.url}/secret-path"},
        }

    def plant(self, name, **traits):
        self.provider.personas[name] = Persona(answer_sd=0.5, **traits)

    def look(self, **later):
        self.now += timedelta(**later)
        self.provider.requests.clear()
        plan = load_plan(self.plan)

        def run(plan, folder):
            return run_plan(plan, folder, use_ray=False)

        watch = Watch(plan, plan.monitoring, self.folder, run, self.told.append, lambda: self.now)
        return watch.look()

    @property
    def posted(self):
        return [body for *_, body in self.hook.seen]


@pytest.fixture
def scene(tmp_path):
    with SimulatedServer({}) as provider, Mock() as hook:
        scene = Scene(tmp_path, provider, hook)
        for name in NAMES:
            scene.plant(name, quality=8 if name == "ash" else 6, serves=f"{name}-2026-01-01")
        yield scene


def best(folder):
    return json.loads((folder / "routes.json").read_bytes())["routes"][0]["primary"]["model"]


def test_a_new_version_brings_a_round_and_one_alert(scene):
    assert scene.look().ran and best(scene.folder) == "ash"
    quiet = scene.look(hours=1)
    assert not quiet.ran and len(scene.provider.requests) == len(NAMES)
    assert len(records(scene.folder / "probes", "CallRecorded")) == len(NAMES)
    scene.plant("ash", quality=3, serves="ash-2026-02-01")
    changed = scene.look(hours=1)
    assert (changed.ran, changed.rounds) == (True, 2) and changed.spent_usd > quiet.spent_usd
    assert not scene.look(hours=1).ran
    [alert] = scene.posted
    assert (alert["kind"], alert["model"]) == ("identity", "ash")
    assert "ash-2026-02-01" in alert["text"] and "regressed" in alert["text"]
    assert len((scene.folder / "alerts.log").read_text("utf-8").splitlines()) == 1
    assert best(scene.folder) != "ash" and (scene.folder / "latest").resolve().name == "round-0002"
    files = (path for path in scene.folder.rglob("*") if path.is_file())
    assert not any(b"secret-path" in path.read_bytes() for path in files)


def test_the_interval_brings_rounds_and_a_webhook_that_was_down_gets_its_alert_once(scene):
    scene.look()
    assert scene.look(days=7, seconds=-5).ran and not scene.posted
    scene.plant("birch", quality=2, serves="birch-2026-01-01")
    assert not scene.look(days=6).ran
    scene.hook.script = 503, [], []
    assert [(a.kind, a.model) for a in scene.look(days=1).alerts] == [("regression", "birch")]
    scene.hook.script, scene.hook.seen = None, []
    scene.look(), scene.look()
    assert len(scene.posted) == 1 == sum(line.startswith("ALERT") for line in scene.told)


def test_an_unfinished_round_is_resumed_and_nothing_is_paid_for_twice(scene):
    scene.plant("cedar", faults={"credit": 1})
    assert [scene.look().stopped for _ in range(2)] == ["credit", "credit"]
    scene.plant("cedar")
    done = scene.look()
    assert (done.rounds, done.stopped) == (1, None)
    calls = records(scene.folder / "round-0001", "CallRecorded")
    answered = [call["work_id"] for call in calls if "fault" not in call]
    assert len(answered) == len(set(answered))
    assert [alert["kind"] for alert in scene.posted] == ["stopped"]


def test_a_round_that_loses_a_model_for_good_ends_with_an_alert(scene):
    scene.plant("cedar", faults={"refusal": 1})
    assert [scene.look().stopped for _ in range(2)] == [None, None]
    (alert,) = scene.posted
    assert "cedar lost" in alert["text"]


def test_the_cap_holds_and_a_version_is_still_told_once(scene):
    scene.plan["monitoring"]["budget_usd"] = 0.005
    short = scene.look()
    assert short.stopped == "budget" and short.spent_usd <= 0.005
    scene.plan["monitoring"]["budget_usd"] = 10
    scene.plan["monitoring"]["budget_usd"] = 1.9 * scene.look().spent_usd
    scene.plant("ash", quality=8, serves="ash-2026-02-01")
    assert [(look.rounds, look.stopped) for look in (scene.look(), scene.look())] == [
        (1, "budget")
    ] * 2
    scene.plan["monitoring"]["budget_usd"] = 10
    assert scene.look().rounds == 2
    assert [alert["kind"] for alert in scene.posted] == ["stopped", "identity", "stopped"]


def test_once_from_the_command_line(scene, tmp_path):
    scene.plan["monitoring"] |= {"probe_interval": None}
    (plan := tmp_path / "plan.json").write_text(json.dumps(scene.plan), "utf-8")
    first = CliRunner().invoke(cli, ["watch", str(plan), "--once", "--no-ray"])
    assert first.exit_code == 0 and "Round 1 is in" in first.stdout
    scene.provider.requests.clear()
    again = json_of("watch", plan, "--once", "--no-ray")
    assert again["run"] == str(tmp_path / "runs/plan-watch/round-0001")
    assert not again["ran"] and not scene.provider.requests


def test_only_a_real_fall_is_a_regression(tmp_path):
    def run(name, seed, lenient=0, **quality):
        return planted(tmp_path / name, {"t": quality}, seed=seed, lenient=lenient)

    before = run("before", 0, a=6, b=5, c=5)
    assert not list(regressions(before, run("stricter", 1, -2, a=6, b=5, c=5)))
    assert not list(regressions(before, run("one rose", 2, a=6, b=7, c=5)))
    assert not list(regressions(before, run("of two, one rose", 3, a=6, b=7)))
    assert list(dict(regressions(before, run("one fell", 4, a=5, b=5, c=5)))) == ["a"]
    assert list(dict(regressions(run("alone", 5, a=6), run("it fell", 6, a=4)))) == ["a"]


def test_divergence_among_judges(tmp_path):
    quality = {"t": {"a": 6, "b": 5}}
    calm, same = (planted(tmp_path / str(seed), quality, seed=seed) for seed in (0, 1))
    wild = planted(tmp_path / "wild", quality, noise=1)
    assert "variance" in rising_divergence(calm, wild)
    assert rising_divergence(calm, same) is None and rising_divergence(wild, calm) is None


def test_divergence_among_jurors(tmp_path):
    def jury(items, disputed):
        ballots = [
            JudgmentCast(
                question=str(item),
                judge=juror,
                role="juror",
                mode="blind",
                marks=(Mark(model="m", score=50 + gap * (item < disputed)),),
            )
            for item in range(items)
            for juror, gap in (("x", 0), ("y", 40))
        ]
        return open_tables(write_log(tmp_path / f"{items}-{disputed}", ballots, scale=(0, 100)))

    calm = jury(30, 3)
    assert "10% to 50%" in rising_divergence(calm, jury(30, 15))
    assert rising_divergence(calm, jury(30, 5)) is None
    assert rising_divergence(jury(2, 0), jury(2, 2)) is None


def test_durations():
    assert [seconds(text) for text in ("7d", "1h30m", "0.5 s")] == [604_800, 5400, 0.5]
    for wrong in ("7", "weekly", "0d", "-1d", "7days", ""):
        with pytest.raises(BadInput, match="not a duration"):
            load_plan({"monitoring": {"re_eval_interval": wrong}})
