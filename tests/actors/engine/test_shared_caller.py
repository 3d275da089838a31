"""Several models on one caller, as they are with `--actors`."""

from collections import Counter

from peerjury.actors.engine.caller import Caller
from peerjury.actors.engine.runtime import CallerLost, LocalRuntime
from peerjury.actors.simulator.server import SimulatedServer
from peerjury.version import VERSION
from tests.support import engine, records


class Mortal(Caller):
    """The first of its kind dies on being sent calls for a second model."""

    def __init__(self, *, first):
        super().__init__()
        self.first, self.dead, self.sent = first, False, set()

    async def exchange(self, orders):
        self.sent |= {client for client, _, _ in orders}
        if self.first and len(self.sent) > 1:
            self.dead = True
            raise CallerLost
        return await super().exchange(orders)


def test_a_shared_caller_that_dies_costs_each_model_only_its_calls_in_flight(tmp_path, monkeypatch):
    callers = [Mortal(first=True)]

    async def spawn(_, config):
        if callers[-1].dead:
            callers.append(Mortal(first=False))
        return callers[-1], callers[-1].open(VERSION, config.endpoint)

    with SimulatedServer(engine.personas()) as server:
        plan = engine.plan_for(server.url, model={"concurrency": 2})
        engine.run(plan, tmp_path / "apart")
        monkeypatch.setattr(LocalRuntime, "spawn", spawn)
        assert engine.run(plan, tmp_path / "shared").reason == "complete"

    calls = records(tmp_path / "shared", "CallRecorded")
    lost = Counter(call["model"] for call in calls if call.get("fault") == "lost")
    assert len(callers) == 2
    assert len(lost) > 1
    assert max(lost.values()) <= 2
    replies = [call for call in calls if "fault" not in call]
    assert all(call["served"] == call["model"] for call in replies)
    assert len(replies) == len(records(tmp_path / "apart", "CallRecorded"))
    assert (
        engine.report(tmp_path / "shared").standings == engine.report(tmp_path / "apart").standings
    )
