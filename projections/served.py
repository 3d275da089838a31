"""Which models the providers really served."""

from collections import Counter
from dataclasses import dataclass

from peerjury.events.schema import IdentityStatus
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
    rows = tables.read("identities", ["model", "requested", "reported", "status"]).to_pylist()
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
