"""Configuration in the `evaluation_pipeline:` shape, rewritten as a plan."""

from typing import Any

from pydantic import ConfigDict, Field

from peerjury.events.base import Name, Setting
from peerjury.events.errors import BadInput
from peerjury.events.plan.jury import Juror, JuryRules
from peerjury.events.plan.places import Places
from peerjury.plans.documents import validated

DEFAULT_RUBRIC = "Judge whether the work does what was asked, correctly, completely and clearly."

_KEY = "evaluation_pipeline"
_Entry = dict[str, Any]


class _Member(Juror):
    """Any further key is one of a plan's model, such as `base_url`."""

    model_config = ConfigDict(extra="allow")

    id: Name
    provider: Name | None = None


class _Jury(Setting):
    """Any further key is one of a plan's `jury:`, such as `rubric`."""

    model_config = ConfigDict(extra="allow")

    models: tuple[_Member, ...] = Field(min_length=1)
    thresholds: JuryRules = Field(default_factory=JuryRules)


class _Pipeline(Setting):
    jury: _Jury
    thresholds: JuryRules = Field(default_factory=JuryRules)
    routing: dict[str, Any] | None = None
    monitoring: dict[str, Any] | None = None


class _Rules(Setting):
    model_config = ConfigDict(extra="allow")

    jury: dict[str, Any] = Field(default_factory=dict)


class _Beside(Setting):
    """The keys of a plan that may stand beside the pipeline and are merged with it."""

    models: tuple[dict[str, Any], ...] = ()
    jury: dict[str, Any] = Field(default_factory=dict)
    rules: _Rules = Field(default_factory=_Rules)


def as_plan(document: dict[str, Any]) -> dict[str, Any]:
    """Return the plan that a pipeline means. Other keys of the document stay as they are."""
    pipeline = validated(document[_KEY], _Pipeline, Places(_KEY))
    plan = {key: value for key, value in document.items() if key != _KEY and value is not None}
    merged = {key: plan[key] for key in _Beside.model_fields if key in plan}
    beside = validated(merged, _Beside, Places())
    models = [dict(model) for model in beside.models]
    jurors = {}
    for member in pipeline.jury.models:
        model = _add_model(member, models)
        if model["name"] in jurors:
            raise BadInput(f"{_KEY}: the juror {member.id!r} is listed twice. Keep one.")
        model.setdefault("roles", ["answer", "judge"])
        jurors[model["name"]] = member.model_dump(include=set(Juror.model_fields))
    for key, section in (("routing", pipeline.routing), ("monitoring", pipeline.monitoring)):
        if section is not None and key in plan:
            raise BadInput(f"{key} stands both inside {_KEY} and beside it. Keep one.")
        if section is not None:
            plan[key] = _routed(section, models) if key == "routing" else section
    jury = {"jurors": jurors, **(pipeline.jury.model_extra or {}), **beside.jury}
    if not {"rubric", "rubric_file"} & jury.keys():
        jury["rubric"] = DEFAULT_RUBRIC
    thresholds = {
        **pipeline.jury.thresholds.model_dump(exclude_unset=True),
        **pipeline.thresholds.model_dump(exclude_unset=True),
        **beside.rules.jury,
    }
    return plan | {
        "models": [{"roles": ["answer"], **model} for model in models],
        "jury": jury,
        "rules": {**(beside.rules.model_extra or {}), "jury": thresholds},
    }


def _listed(name: object, models: list[_Entry]) -> _Entry | None:
    """Find a model by its name, else by its id with or without the provider."""
    named = [model for model in models if model.get("name") == name] or [
        model
        for model in models
        if name in (model.get("model"), str(model.get("model")).partition("/")[2])
    ]
    return named[0] if len(named) == 1 else None


def _add_model(member: _Member, models: list[_Entry]) -> _Entry:
    """Return the juror's entry among the models, adding one if there is none."""
    own = member.model_extra or {}
    name = str(own.get("name", member.id))
    described = member.provider or {"name", "model", "base_url"} & own.keys()
    model = _listed(name, [m for m in models if not described or m.get("name") == name])
    if model is None:
        models.append(model := {})
    model.update(own, name=str(model.get("name", name)))
    if member.provider:
        model_id = str(own.get("model", member.id)).removeprefix(f"{member.provider}/")
        model["model"] = f"{member.provider}/{model_id}"
    elif "model" not in model:
        if "/" not in member.id and "base_url" not in model:
            raise BadInput(
                f"{_KEY}: the model {member.id!r} has no provider. Write its id as provider/id, "
                f"such as openai/{member.id}, give it a `provider` key, or describe it in a "
                "top-level `models:` list under that name."
            )
        model["model"] = member.id if "/" in member.id else f"openai/{member.id}"
    return model


def _routed(routing: _Entry, models: list[_Entry]) -> _Entry:
    """Point each strategy at the plan's models, adding those that it names as provider/id."""

    def name_of(given: object) -> object:
        if (model := _listed(given, models)) is not None:
            return model.get("name")
        if isinstance(given, str) and "/" in given:
            models.append({"name": given, "model": given})
        return given

    def pointed(strategy: object) -> object:
        if not isinstance(strategy, dict):
            return strategy
        ends = [end for end in ("primary", "fallback") if strategy.get(end) is not None]
        return strategy | {end: name_of(strategy[end]) for end in ends}

    strategies = routing.get("strategies")
    if not isinstance(strategies, list | tuple):
        return routing
    return routing | {"strategies": list(map(pointed, strategies))}
