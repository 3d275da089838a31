"""What the sections of a plan have in common."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from pydantic import ValidationInfo

from peerjury.events.base import Notice, Setting, unheard
from peerjury.events.plan.models import ModelSpec
from peerjury.events.schema import Event


class Section(Setting):
    """The part of a plan that one protocol reads."""

    may_change: ClassVar[frozenset[str]] = frozenset()
    """Keys that a resumed run may change, since no past call's meaning depends on them."""
    may_grow: ClassVar[frozenset[str]] = frozenset()
    """Keys whose number may rise, or whose list may gain entries, to extend a run."""

    def check_panel(self, models: Sequence[ModelSpec]) -> None:
        """Raise `ValueError`, with the remedy, if these models cannot carry this section out."""

    def given(self, folder: Path, notice: Notice = unheard) -> list[Event]:
        """Read the user's tables as events, each with a work id of its own that names its row."""
        return []


def plan_folder(info: ValidationInfo) -> Path:
    """Return the folder that a plan's file names are relative to, inside a validator."""
    return Path((info.context or {}).get("folder", "."))
