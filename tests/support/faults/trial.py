"""A run of the real command that is disturbed, then held against one that was not."""

import json
import os
import random
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from peerjury.actors.engine.budget import Budget
from peerjury.actors.simulator.server import SimulatedServer
from peerjury.events.cost import call_usd
from peerjury.events.log import LogReader
from peerjury.events.plan.persona import Persona
from peerjury.events.store import open_store
from tests.support import COMMAND, ROOT, engine, records

MODELS, CONCURRENCY, BUDGET = 3, 4, 5.0
SLOTS = MODELS * CONCURRENCY
KEY = "sk-trial-5f3a9c1e7b2d4a6c8e0f"


@dataclass(frozen=True)
class Findings:
    calls: int
    repeated: int
    allowed: int


def eventually(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Trial:
    """Owns its provider and its driver. `enter` prefixes commands that run on another node."""

    def __init__(self, folder, seed, *, questions=12, faults=None, model=None, host=None, enter=()):
        self.folder, self.out, self.enter = folder, folder / "run", enter
        self.rng, self.allowed, self.acknowledged = random.Random(seed), 0, []
        self.calls = MODELS * questions * MODELS * 2
        self.driver, self.started = None, set()
        traits = {"latency_s": 0.1, "latency_spread": 0.4, "faults": faults or {}}
        personas = {name: {"quality": p.quality, **traits} for name, p in engine.personas().items()}
        self.journal = folder / "journal"
        arguments = [host or "127.0.0.1", json.dumps(personas), self.journal]
        self.provider = subprocess.Popen(
            [*enter, sys.executable, ROOT / "tests/support/faults/provider.py", *arguments],
            stdout=subprocess.PIPE,
            text=True,
        )
        settings = {"concurrency": CONCURRENCY, "price": engine.PRICE, "api_key_env": "TRIAL_KEY"}
        self.plan = engine.plan_for(
            self.provider.stdout.readline().strip(),
            model=settings | (model or {}),
            tournament={"questions_per_model": questions},
            seed=seed,
            budget_usd=BUDGET,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in filter(None, (self.driver, self.provider)):
            with suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True):
                    child.kill()
            process.kill()
            process.wait()
        self.provider.stdout.close()

    def start(self, *options, env=None):
        with (self.folder / "stderr").open("wb") as stderr:
            self.driver = subprocess.Popen(
                [
                    *self.enter,
                    *COMMAND,
                    "run",
                    engine.saved(self.plan, self.folder),
                    "--out",
                    self.out,
                    *options,
                ],
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                env={**os.environ, "TRIAL_KEY": KEY, **(env or {})},
                start_new_session=True,
            )

    def finish(self, status=0):
        """Wait for the driver, and return what it said."""
        code = self.driver.wait(600)
        said = (self.folder / "stderr").read_text("utf-8")
        assert code == status, said
        assert "Traceback" not in said, said
        eventually(lambda: not any(map(alive, self.started)), 30)
        return said

    def requests(self):
        return self.journal.read_text("utf-8").splitlines()

    def wait_a_while(self, share):
        """Let a random part of the run go by, up to this share of it."""
        target = len(self.requests()) + self.rng.randint(SLOTS + 1, int(share * self.calls))
        eventually(lambda: len(self.requests()) >= target or self.driver.poll() is not None)
        assert self.driver.poll() is None, (self.folder / "stderr").read_text("utf-8")
        self.started.update(psutil.Process(self.driver.pid).children(recursive=True))

    def disturbing(self, slots):
        """Note what is acknowledged now, and how many calls the coming fault may repeat."""
        self.allowed += slots
        seq = open_store(self.out).head().seq
        self.acknowledged.append((self.out / "events.jsonl").read_bytes().splitlines()[:seq])

    def actors(self, kind):
        found = []
        for process in psutil.Process(self.driver.pid).children(recursive=True):
            with suppress(psutil.Error):
                if alive(process) and process.cmdline()[0].startswith(f"ray::{kind}"):
                    found.append(process)
        return found

    def kill(self, victim):
        self.disturbing({"Model": CONCURRENCY, "Writer": 0}.get(victim, SLOTS))
        if victim == "driver":
            self.driver.kill()
            self.finish(-9)
            self.start()
        else:
            self.rng.choice(eventually(lambda: self.actors(victim))).kill()

    def findings(self, *, billed_faults=False):
        """Check the promises that hold after any fault."""
        lines = (self.out / "events.jsonl").read_bytes().splitlines()
        assert all(lines[: len(earlier)] == earlier for earlier in self.acknowledged)
        assert not engine.works_with_two_outcomes(self.out)
        assert engine.report(self.out).standings == self._undisturbed()
        assert not any(KEY.encode() in file.read_bytes() for file in self.out.rglob("*.json*"))

        calls = records(self.out, "CallRecorded")
        replies = [call for call in calls if "fault" not in call]
        turned_away = sum(call.get("fault") not in (None, "lost") for call in calls)
        repeated = len(self.requests()) - len(replies) - turned_away
        assert 0 <= repeated <= self.allowed
        undisturbed = self.folder / "undisturbed"
        assert billed_faults or len(replies) == engine.report(undisturbed).cost.calls

        # What the engine counts as spent must cover what the provider would really have billed.
        cost = {f"{call['model']} {call['prompt_sha256']}": call_usd(call) for call in replies}
        billed = (
            sum(map(call_usd, replies)) if billed_faults else sum(map(cost.get, self.requests()))
        )
        budget = Budget(BUDGET, {})
        for record in LogReader(self.out):
            budget.note(record)
        assert billed - 1e-9 <= budget.spent <= BUDGET
        return Findings(len(replies), repeated, self.allowed)

    def _undisturbed(self):
        personas = {name: Persona(quality=p.quality) for name, p in engine.personas().items()}
        with SimulatedServer(personas) as server:
            plan = engine.plan_for(
                server.url, tournament=self.plan["tournament"], seed=self.plan["seed"]
            )
            engine.run(plan, self.folder / "undisturbed")
        return engine.report(self.folder / "undisturbed").standings
