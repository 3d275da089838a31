"""The plans that `init` writes, unchanged, against providers as strict as the real ones."""

import re
from dataclasses import replace

import pytest
import yaml
from click.testing import CliRunner

from peerjury.actors.engine.preflight import check_retired, configs_for
from peerjury.actors.providers.registry import PROVIDERS
from peerjury.actors.providers.retired import retirement
from peerjury.actors.simulator.server import SimulatedServer
from peerjury.app.checking import check_plan
from peerjury.app.running import arbitrate, run_plan
from peerjury.cli import cli
from peerjury.events.errors import BadInput
from peerjury.events.plan.persona import Persona
from peerjury.plans.loading import load_plan
from tests.support import ROOT, records
from tests.support.mock import BALLOT, endpoint, send
from tests.support.strict import CURRENT, INVALID, KEY, Strict

TODAY = "2026-12-26"
HOSTED = ["anthropic/claude-haiku-5-5", "openai/gpt-6-luna", "gemini/gemini-3.8-flash"]


@pytest.fixture
def strict(mock, monkeypatch):
    """Put the mock at each provider's own address."""
    for provider, version in (("openai", "v1"), ("anthropic", "v1"), ("gemini", "v1beta")):
        preset = replace(PROVIDERS[provider], base_url=f"{mock.url}/{version}")
        monkeypatch.setitem(PROVIDERS, provider, preset)
        monkeypatch.setenv(preset.keys[0], KEY)
    with SimulatedServer({model: Persona(noise=2) for model in CURRENT}) as simulated:
        mock.respond = Strict(simulated.url)
        with mock.respond.upstream:
            yield mock.respond


def starter(kind, folder):
    path = folder / f"{kind}.yaml"
    assert CliRunner().invoke(cli, ["init", kind, "--out", str(path)]).exit_code == 0
    return path


def rewritten(path, change):
    plan = yaml.safe_load(path.read_text("utf-8"))
    change(plan)
    path.write_text(yaml.safe_dump(plan), "utf-8")
    return path


def spawn_jurors(plan):
    for juror, model in zip(plan["models"], HOSTED, strict=True):
        juror["model"] = model


def assert_checks(plan):
    check = check_plan(plan, offline=False)
    assert all(model.probe.ok and model.probe.ballot for model in check.models), check.models
    assert check.estimate.usd > 0


@pytest.mark.parametrize("kind", ["tournament", "audit", "jury"])
def test_a_starter_plan_checks_and_completes_with_nothing_refused(kind, strict, mock, tmp_path):
    plan, out = starter(kind, tmp_path), tmp_path / "run"
    if kind == "jury":
        rewritten(plan, spawn_jurors)
    assert_checks(plan)
    stopped = run_plan(plan, out, use_ray=False)
    assert strict.refusals == []
    assert stopped.reason == "complete" and not records(out, "CallFailed")
    assert len({sent.path for sent in mock.sent}) == 3
    for path in {sent.path for sent in mock.sent}:
        assert any("additionalProperties" in str(s.body) for s in mock.sent if s.path == path)
    assert check_plan(plan, offline=True, out=out).estimate.calls == 0
    if kind == "tournament":
        arbiters, before = starter("arbitration", tmp_path), len(mock.sent)
        assert_checks(arbiters)
        most = check_plan(arbiters, offline=True, out=out).estimate.calls
        assert arbitrate(out, arbiters, use_ray=False).reason == "complete"
        assert len(mock.sent) - before - 2 == most > 0
        assert strict.refusals == [] and not records(out, "CallFailed")


@pytest.mark.parametrize(
    ("model", "params"),
    [
        (HOSTED[0], {"top_k": 3}),
        (HOSTED[0], {"thinking": {"type": "deep"}}),
        (HOSTED[1], {"stop": ["END"]}),
        (HOSTED[1], {"stream_options": {"colour": True}}),
        (HOSTED[2], {"generationConfig": {"colour": 1}}),
        ("openai/gpt-5", {}),
    ],
)
def test_the_strict_providers_do_refuse(model, params, strict):
    assert send(endpoint(model, params=params), BALLOT)[0].fault
    assert strict.refusals


def test_check_shows_a_schema_that_is_refused_without_a_reason(strict, tmp_path):
    strict.gemini_takes_schemas = False
    check = check_plan(starter("tournament", tmp_path), offline=False)
    claude, gpt, gemini = (model.probe for model in check.models)
    assert gemini.ok and INVALID in gemini.schema_dropped
    assert claude.schema_dropped is gpt.schema_dropped is None
    assert any("gemini was tried without the ballot's schema" in each for each in check.warnings)


def test_no_starter_example_or_page_names_a_model_with_an_end_date():
    files = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.yaml")]
    text = "".join(
        p.read_text("utf-8") for p in [*files, *ROOT.glob("peerjury/app/templates/*.yaml")]
    )
    named = set(re.findall(r"\b(openai|anthropic|gemini)/([\w.-]*\w)", text))
    assert len(named) >= len(CURRENT)
    assert not [each for each in named if retirement(*each, TODAY)]


@pytest.mark.parametrize(
    ("provider", "model", "today", "words", "gone"),
    [
        ("openai", "gpt-5-mini", "2026-12-10", "will be retired on 2026-12-11", False),
        ("openai", "gpt-5-mini", "2026-12-11", "is retired", True),
        ("anthropic", "claude-opus-4-5", TODAY, "will be retired on 2027-01-22", False),
        ("gemini", "models/gemini-2.5-pro", TODAY, "another model now answers", False),
    ],
)
def test_a_retirement_is_told_by_its_date(provider, model, today, words, gone):
    found = retirement(provider, model, today)
    assert words in found.message and found.gone is gone


def test_a_retired_model_is_refused_before_any_call_but_only_at_its_provider(
    strict, mock, tmp_path
):
    plan = starter("tournament", tmp_path)
    rewritten(plan, lambda plan: plan["models"][1].update(model="openai/gpt-5"))
    for start in (
        lambda: run_plan(plan, tmp_path / "run", use_ray=False),
        lambda: check_plan(plan, offline=False),
    ):
        with pytest.raises(BadInput, match=r"openai/gpt-5 is retired.*gpt-6-luna"):
            start()
    assert not mock.sent and not (tmp_path / "run").exists()
    assert any("is retired" in each for each in check_plan(plan, offline=True).warnings)
    rewritten(plan, lambda plan: plan["models"][1].update(base_url="http://localhost:8000/v1"))
    elsewhere = load_plan(plan)
    assert (
        "is retired"
        in check_retired(elsewhere, configs_for(elsewhere, TODAY), TODAY, refuse=True)[0]
    )
