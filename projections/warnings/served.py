"""Which models the providers really served."""

from collections import Counter
from dataclasses import dataclass

from peerjury.events.schema import IdentityStatus
from peerjury.projections.common.identity import is_deployment, served_status
from peerjury.projections.tables import Tables


@dataclass(frozen=True)
class ServedIdentity:
    """One id that a provider reported for a model."""

    model: str
    requested: str
    reported: str | None
    status: IdentityStatus
    changed: bool
    """The provider also reported another id for this model during the run."""


def served_identities(tables: Tables) -> list[ServedIdentity]:
    """List the ids served. Each is judged afresh, since more aliases are known than once were."""
    rows = tables.read("identities", ["model", "requested", "reported", "status"]).to_pylist()
    deployed = _deployments(tables)
    for row in rows:
        # An import has no addresses, and only its status shows that a name could prove nothing.
        free = row["model"] in deployed or row["status"] == "unresolved"
        row["status"] = served_status(row["requested"], row["reported"], deployment=free)
    seen = {tuple(row.values()): row for row in rows}.values()
    ids = Counter((row["model"], row["requested"]) for row in seen if row["reported"])
    found = [ServedIdentity(**row, changed=ids[row["model"], row["requested"]] > 1) for row in seen]
    # A model's worst status comes last, which is the one kept by whoever indexes these by model.
    return sorted(
        found,
        key=lambda each: (
            each.model,
            each.status == "substituted",
            each.reported or "",
            each.requested,
        ),
    )


def _deployments(tables: Tables) -> set[str]:
    return {
        model["name"]
        for opening in tables.openings
        for model in opening["plan"].get("models", ())
        if is_deployment(model["model"].partition("/")[0], model.get("base_url"))
    }
