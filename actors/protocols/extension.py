"""Whether a plan carries a run on, or would change what its past calls meant."""

from collections.abc import Collection, Iterator
from typing import Any

from peerjury.events.identity_keys import address, settings
from peerjury.events.plan.models import ModelSpec
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.section import Section
from peerjury.events.plan.tournament import is_judged
from peerjury.events.secret_patterns import is_typed_key, path_has_key

_JUDGING = ("rubric", "criteria", "scale", "flags", "show_references")


def differences(old: Plan, new: Plan, replied: Collection[str]) -> Iterator[str]:
    """Name each change that past calls cannot bear. A model that never replied may change."""
    if old.seed != new.seed:
        yield _changed(new, ("seed",), old.seed, new.seed)
    if not replied:
        return
    now = {model.name: (index, model) for index, model in enumerate(new.models)}
    others = {model.name for model in new.models if model.roles != ("check",)}
    same_experiment = _experiment(old) == _experiment(new)
    for before in old.models:
        if before.name not in replied or (before.roles == ("arbiter",) and not same_experiment):
            continue
        if before.roles == ("check",) and before.name not in others:
            continue  # No other call depends on it. If it has changed, it is run again.
        if before.name in now:
            yield from _model_differences(new, before, *now[before.name])
            yield from _moved(new, before, *now[before.name])
        else:
            yield (
                f"{new.where('models')}: the model {before.name!r} was removed or renamed. "
                "To leave it out of the results, use the rule `exclude`."
            )
    section = old.section
    if old.tournament and new.tournament and not is_judged(old.models):
        # No ballot has been cast, so the first judge may bring its own rubric.
        section = section.model_copy(update={key: getattr(new.section, key) for key in _JUDGING})
    yield from _section_differences(new, new.kind, section, new.section)
    if old.arbitration and new.arbitration and same_experiment:
        yield from _section_differences(new, "arbitration", old.arbitration, new.arbitration)
        yield from _chair_change(old, new, replied)


def _chair_change(old: Plan, new: Plan, replied: Collection[str]) -> Iterator[str]:
    """The chair is the last arbiter by default, so reordering or adding one can change it."""
    was, now = _chair(old), _chair(new)
    if was and now and was != now and (was in replied or now in replied):
        keys = ("arbitration", "chair")
        yield f"{_changed(new, keys, was, now)} To keep it, write `chair: {was}`."


def _chair(plan: Plan) -> str | None:
    arbiters = [model.name for model in plan.with_role("arbiter")]
    return plan.arbitration.chair_among(arbiters) if plan.arbitration and arbiters else None


def _moved(plan: Plan, old: ModelSpec, index: int, new: ModelSpec) -> Iterator[str]:
    """Another address may serve another model under the same id. A judge is free to move."""
    if path_has_key(old.base_url):
        return  # An earlier release allowed it, and its runs must resume once the key is taken out.
    if "answer" in old.roles and not plan.jury and address(old) != address(new):
        keys = ("models", index, "base_url")
        yield (
            f"{_changed(plan, keys, address(old), address(new), f'base_url of {new.name}')} If the "
            f"same model has only moved, add `moved_from: {address(old) or 'provider'}`."
        )


def _experiment(plan: Plan) -> str | None:
    return plan.arbitration.name if plan.arbitration else None


def _model_differences(plan: Plan, old: ModelSpec, index: int, new: ModelSpec) -> Iterator[str]:
    before, after = _meaning(old), _meaning(new)
    for key in {**before, **after}:
        was, now = before.get(key), after.get(key)
        if was != now and not (key == "roles" and _grew(was, now)):
            yield _changed(plan, ("models", index, key), was, now, f"{key} of {new.name}")


def _meaning(model: ModelSpec) -> dict[str, Any]:
    found: dict[str, Any] = settings(model) | {"roles": list(model.roles)}
    return found | {"params": _without_keys(found.get("params", {})) or None}


def _without_keys(params: dict[str, Any]) -> dict[str, Any]:
    """An earlier release let a key stand there, and its runs must resume once it is taken out."""
    kept = {
        name: _without_keys(value) if isinstance(value, dict) else value
        for name, value in params.items()
        if not (isinstance(value, str) and is_typed_key(name, value))
    }
    return {name: value for name, value in kept.items() if value != {}}


def _section_differences(plan: Plan, name: str, old: Section, new: Section) -> Iterator[str]:
    before, after = old.model_dump(mode="json"), new.model_dump(mode="json")
    for key in {**before, **after}:
        # Some keys are stored only where they are set.
        before.setdefault(key, getattr(old, key))
        after.setdefault(key, getattr(new, key))
        if before[key] == after[key] or key in new.may_change:
            continue
        if not (key in new.may_grow and _grew(before[key], after[key])):
            yield _changed(plan, (name, key), before[key], after[key])


def _grew(old: object, new: object) -> bool:
    if isinstance(old, list) and isinstance(new, list):
        return all(item in new for item in old)
    if isinstance(old, int | float) and isinstance(new, int | float):
        return new >= old
    if isinstance(old, dict) and "sample" in old:  # A table, whose sample may grow to all of it.
        table = new if isinstance(new, dict) else {"file": new, "map": {}, "set": {}}
        same = ("file", "map", "set", *(["seed"] if "sample" in table else []))
        is_same = all(old.get(key) == table.get(key) for key in same)
        return is_same and bool(table.get("sample", old["sample"]) >= old["sample"])
    return new == "all"


def _changed(
    plan: Plan, keys: tuple[str | int, ...], old: object, new: object, name: str | None = None
) -> str:
    name = name or ".".join(map(str, keys))
    return f"{plan.where(*keys)}: {name} was {_brief(old)} and is now {_brief(new)}."


def _brief(value: object) -> str:
    text = "not set" if value is None else repr(value)
    return text if len(text) <= 120 else f"{text[:117]}..."
