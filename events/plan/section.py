"""What the sections of a plan have in common."""

from collections.abc import Sequence
from typing import ClassVar

from peerjury.events.base import Setting
from peerjury.events.plan.models import ModelSpec


class Section(Setting):
    """The part of a plan that one protocol reads."""

    may_change: ClassVar[frozenset[str]] = frozenset()
    """Keys that a resumed run may change, since no past call's meaning depends on them."""
    may_grow: ClassVar[frozenset[str]] = frozenset()
    """Keys whose number may rise, or whose list may gain entries, to extend a run."""

    def check_panel(self, models: Sequence[ModelSpec]) -> None:
        """Raise `ValueError`, with the remedy, if these models cannot carry this section out."""
