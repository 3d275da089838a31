"""From a plan's file, or from a mapping in Python, to a `Plan`."""

from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from peerjury.events.plan.plan import Plan
from peerjury.inputs.plans.documents import Places, load_document, validated

PlanSource = Plan | Mapping[str, Any] | str | PathLike[str]

_SECTIONS = ("tournament", "audit", "jury", "arbitration")


def load_plan(source: PlanSource, *, for_import: bool = False) -> Plan:
    """Read and validate a plan. Whether its models can carry it out is checked when it is run.

    For an import, a model needs no more than its name.
    """
    reshape = partial(_reshaped, for_import=for_import)
    if isinstance(source, Plan):
        return source
    if isinstance(source, Mapping):
        return validated(reshape(dict(source)), Plan, Places(), Path())
    return load_document(Path(source), Plan, reshape)


def _reshaped(document: dict[str, Any], *, for_import: bool) -> dict[str, Any]:
    if "evaluation_pipeline" in document:
        from peerjury.inputs.plans.pipeline import as_plan

        document = as_plan(document)
    if for_import and isinstance(models := document.get("models"), list):
        document["models"] = [
            {"model": f"imported/{model.get('name')}", **model}
            if isinstance(model, dict)
            else model
            for model in models
        ]
    # A section's key with nothing under it still says what kind of run is meant.
    return {
        key: {} if value is None and key in _SECTIONS else value for key, value in document.items()
    }
