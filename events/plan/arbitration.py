"""The `arbitration:` section of a plan."""

from peerjury.events.base import Name
from peerjury.events.plan.section import Section


class ArbitrationSpec(Section):
    """Models from outside the ranked set reconcile what the panel said."""

    name: Name = "default"
    """The name of the experiment."""
