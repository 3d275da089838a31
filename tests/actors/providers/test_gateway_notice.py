"""A gateway in the environment is not in the plan, so a run names it."""

import pytest
from click.testing import CliRunner

from peerjury.actors.simulator.server import SimulatedServer
from peerjury.cli import cli
from peerjury.events.errors import BadInput
from tests.support.engine import personas, plan_for, run, saved
from tests.support.mock import chat


def test_a_run_says_where_a_variable_sends_its_calls(tmp_path, out, monkeypatch):
    plan = saved(plan_for(None, tournament={"questions_per_model": 1}), tmp_path)
    with SimulatedServer(personas()) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-the-gateway")
        result = CliRunner().invoke(cli, ["run", str(plan), "--out", str(out), "--no-ray"])
    assert result.exit_code == 0, result.output
    said = " ".join(result.stderr.split())
    assert said.count(f"OPENAI_BASE_URL sends the openai key and calls to {server.url}") == 1


def test_another_gateway_is_another_contestant(tmp_path, out, mock, monkeypatch):
    def asked(path, folder, answers=(), **settings):
        monkeypatch.setenv("OPENAI_BASE_URL", f"{mock.url.removesuffix('/v1')}/{path}")
        models = [{"name": "m", "model": "openai/m", "roles": ["answer"], **settings}]
        models += [{"name": name, "model": f"simulated/{name}"} for name in "xy"]
        section = {"questions": "q.txt", "modes": ["blind"], "answers": list(answers)}
        before = len(mock.sent)
        run(saved({"models": models, "tournament": section}, tmp_path), folder)
        return len(mock.sent) - before

    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-the-gateway")
    (tmp_path / "q.txt").write_text("Why?\nHow?\n")
    mock.answer(200, chat("So."))
    assert asked("first-tenant/v1", out) == 2
    assert asked("first-tenant/v1/", tmp_path / "same", [str(out)]) == 0
    assert asked("other/v1", tmp_path / "other", [str(out)]) == 2
    with pytest.raises(BadInput, match="moved_from: gateway-") as refused:
        asked("other/v1", out)
    first = str(refused.value).partition("moved_from: ")[2].partition("`")[0]
    assert asked("other/v1", out, moved_from=first) == 0
    assert "first-tenant" not in (out / "events.jsonl").read_text()
