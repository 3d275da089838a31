"""From a file, or from a mapping in Python, to a `Plan` or `Rules`."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from peerjury.events.base import Notice, ignore_notice
from peerjury.events.errors import BadInput
from peerjury.events.plan.places import Places
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.rules import Rules
from peerjury.plans.documents import read_document, validated
from peerjury.plans.keys import refuse_keys
from peerjury.plans.memory_tables import with_table_names
from peerjury.plans.named_files import inlined

PlanSource = Plan | Mapping[str, Any] | str | PathLike[str]

_SECTIONS = ("tournament", "audit", "jury", "arbitration")


def load_plan(
    source: PlanSource,
    *,
    for_import: bool = False,
    old_run: bool = False,
    notice: Notice = ignore_notice,
) -> Plan:
    """Read and validate a plan. Whether its models can carry it out is checked when it is run.

    For an import, a model needs no more than its name. An `old_run` holds its texts already.
    """
    if isinstance(source, Plan):
        refuse_keys(source, in_texts=not old_run)
        return source
    if isinstance(source, Mapping):
        (document, tables), places, folder = with_table_names(dict(source)), Places(), Path()
    else:
        (document, places), folder = read_document(Path(source)), Path(source).parent
        tables = {}
    try:
        document = _reshaped(document, for_import=for_import)
    except BadInput as error:
        raise BadInput(f"{places.file}: {error}") from None
    document = inlined(document, places, folder, notice)
    plan = validated(document, Plan, places, folder=folder, tables=tables)
    refuse_keys(plan, in_texts=not old_run)
    return plan


def load_rules(path: str | Path) -> Rules:
    """Read rules from a YAML or JSON file. Raises `BadInput`, naming the line."""
    document, places = read_document(Path(path))
    return validated(document, Rules, places)


def _reshaped(document: dict[str, Any], *, for_import: bool) -> dict[str, Any]:
    if "evaluation_pipeline" in document:
        from peerjury.plans.pipeline import as_plan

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
