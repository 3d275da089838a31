import inspect
import json
import os
import pty
import subprocess
import sys

import jsonschema
import pytest
import yaml

import peerjury as api
from peerjury.events.plan.persona import Persona
from peerjury.plans.loading import load_plan
from peerjury.version import VERSION
from tests.support import COMMAND, ROOT, json_of, peerjury
from tests.support.engine import PRICE, plan_for, saved

KEY = "sk-test-9d8c7b6a5f4e3d2c1b0a"


def test_version_and_help_import_nothing_heavy():
    assert peerjury("--version").stdout == f"peerjury {VERSION}\n"
    shown = peerjury("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert all(name in shown.stdout for name in ("demo", "arbitrate", "watch", "verify"))
    loaded = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"ray", "httpx", "numpy", "pyarrow", "pydantic"}


@pytest.mark.parametrize("kind", ["tournament", "audit", "jury", "arbitration"])
def test_init_writes_a_plan_that_loads_and_never_overwrites(tmp_path, kind):
    peerjury("init", kind, cwd=tmp_path)
    assert load_plan(tmp_path / "plan.yaml").models
    if kind == "tournament":
        unset = {"ANTHROPIC_API_KEY": ""}
        priced = peerjury("check", "plan.yaml", "--offline", cwd=tmp_path, env=unset)
        assert "ANTHROPIC_API_KEY" in priced.stderr
        assert "already exists" in peerjury("init", cwd=tmp_path, status=2).stderr


@pytest.mark.slow
def test_check_probes_each_model_once_and_forecasts_the_calls(server, tmp_path, out):
    plan = saved(plan_for(server.url, model={"price": PRICE}), tmp_path)
    estimate = json_of("check", plan, "--offline")["estimate"]
    assert not server.requests
    server.personas["birch"] = Persona(serves="birch-mini")
    assert "SUBSTITUTED: served birch-mini" in peerjury("check", plan).stdout
    assert sorted(request.model for request in server.requests) == ["ash", "birch", "cedar"]
    assert json_of("run", plan, "--out", out, "--no-ray")["cost"]["calls"] == estimate["calls"]
    assert estimate["usd"] > 0
    del server.personas["cedar"]
    assert "No answer from cedar" in peerjury("check", plan, status=1).stderr


def test_check_sets_the_full_design_beside_a_sparse_one_and_takes_arbiters_alone():
    check = json_of("check", ROOT / "examples/tournament-sparse.yaml", "--offline")
    assert check["estimate"]["calls"] < check["full_design"]["calls"]
    assert json_of("check", ROOT / "examples/arbiters.yaml", "--offline")["kind"] == "arbitration"


def test_a_key_from_dotenv_is_used_and_written_nowhere(server, tmp_path, out):
    plan = saved(plan_for(server.url, model={"api_key_env": "PANEL_KEY"}), tmp_path)
    run = ("run", plan, "--out", out, "--no-ray")
    assert "PANEL_KEY" in peerjury(*run, status=2).stderr
    (tmp_path / ".env").write_text(f"export PANEL_KEY='{KEY}'\r\n", "utf-8-sig")
    done = peerjury(*run)
    assert KEY not in done.stdout + done.stderr + (out / "events.jsonl").read_text("utf-8")


def test_a_spent_budget_exits_3_and_text_survives_any_locale(server, tmp_path, out):
    plan = plan_for(server.url, model={"price": PRICE, "max_tokens": 500}, budget_usd=0.004)
    plan["models"][0]["name"] = "Ω ≥ 四 🦉"
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = peerjury("run", saved(plan, tmp_path), "--out", out, "--no-ray", status=3, env=locale)
    assert "Raise budget_usd" in done.stderr
    assert "Ω ≥ 四 🦉" in done.stdout
    assert "\x1b" not in done.stderr


def test_on_a_terminal_progress_is_a_live_table(server, tmp_path, out):
    plan = saved(plan_for(server.url, model={"price": PRICE}), tmp_path)
    screen, terminal = pty.openpty()
    command = [*COMMAND, "run", plan, "--out", out, "--no-ray"]
    env = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, stderr=terminal, stdout=subprocess.DEVNULL, env=env):
        os.close(terminal)
        shown = b""
        while b"All the results" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert all(part in shown for part in (b"\x1b[", b"birch", b"13/13", b"spent"))


def test_the_examples_fit_the_schema_and_a_typo_does_not():
    schema = json.loads(peerjury("schema").stdout)
    for name in ("tournament", "audit", "jury", "routing", "arbiters"):
        plan = yaml.safe_load((ROOT / f"examples/{name}.yaml").read_text("utf-8"))
        jsonschema.validate(plan, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"sede": 7}, schema)


def test_the_shell_completes_commands():
    assert "_PEERJURY_COMPLETE" in peerjury("completion", "zsh").stdout
    typed = {"_PEERJURY_COMPLETE": "bash_complete", "COMP_WORDS": "peerjury rep", "COMP_CWORD": "1"}
    assert peerjury(env=typed).stdout.split() == ["plain,report", "plain,replay"]


def test_the_public_api_is_exactly_this():
    assert set(api.__all__) == {
        *("run", "arbitrate", "judge", "open_run", "compare_runs", "load_rules", "read_ballot"),
        *("Run", "Rules", "Report", "Replay", "Comparison", "Explanation", "Verdict"),
        *("Estimate", "Judgment", "PeerjuryError", "BadInput", "LogDamaged"),
        *("arun", "check", "gate", "import_tables", "Jury"),
    }
    assert all(inspect.getdoc(getattr(api, name)) for name in api.__all__)


def test_from_python_a_run_that_stops_early_warns(server, out):
    server.personas["cedar"] = Persona(faults={"credit": 1})
    with pytest.warns(UserWarning, match="cedar is out of credit"):
        run = api.run(plan_for(server.url), out, use_ray=False)
    assert run.report().stopped.reason == "credit"


def test_a_model_actor_imports_no_heavy_library():
    code = "import sys, peerjury.actors.engine.caller; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pyarrow", "pydantic", "uvicorn"} & set(loaded)
