"""The columns of a table that a plan needs, beside those that peerjury itself reads."""

from pathlib import Path
from typing import NamedTuple

MOST_SLICE_VALUES = 60
"""A column with more is stored only if the plan names it, and cannot slice a report."""
EXPECTED_COLUMNS = frozenset({"expected", "expected_output", "expected_answer", "target", "ideal"})
"""Other tools keep the right answer in these, so they are for judges and checks."""


class NamedColumns(NamedTuple):
    """They are stored as each question's metadata, however many values they have."""

    shown: frozenset[str] = frozenset()
    """Templates show these."""
    every: bool = False
    """A function is given every column of the questions, except references and `withheld`."""
    hidden: frozenset[str] = frozenset()
    """These are stored, but no contestant is given them."""
    old_run: bool = False
    """An earlier release began the run without any columns of media, and it must still finish."""
    has_user: bool = False
    """A simulated user plays the column `scenario`. Otherwise it is `withheld`."""
    attachment_folders: tuple[Path, ...] = ()
    """Where the paths in a table may lead, besides its own folder."""

    @property
    def names(self) -> frozenset[str]:
        return self.shown | self.hidden

    @property
    def withheld(self) -> frozenset[str]:
        """What judges and checks are given, and a contestant only if a template shows it."""
        return self.hidden | EXPECTED_COLUMNS | {"scenario"} if self.every else self.hidden
