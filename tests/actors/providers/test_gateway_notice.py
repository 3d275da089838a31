"""A gateway in the environment is not in the plan, so a run names it."""

from click.testing import CliRunner

from peerjury.actors.simulator.server import SimulatedServer
from peerjury.cli import cli
from tests.support.engine import personas, plan_for, saved


def test_a_run_says_where_a_variable_sends_its_calls(tmp_path, out, monkeypatch):
    plan = saved(plan_for(None, tournament={"questions_per_model": 1}), tmp_path)
    with SimulatedServer(personas()) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-the-gateway")
        result = CliRunner().invoke(cli, ["run", str(plan), "--out", str(out), "--no-ray"])
    assert result.exit_code == 0, result.output
    said = " ".join(result.stderr.split())
    assert said.count(f"OPENAI_BASE_URL sends the openai key and calls to {server.url}") == 1
