"""Noticing names that are probably one name spelled in two ways."""

import unicodedata
from collections.abc import Iterable

from peerjury.datasets.tables.files import WarningHandler


class Spellings:
    """Names of one kind. They are never merged, since a case or a digit can be meant."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._first: dict[str, str] = {}
        self._later: set[str] = set()
        """The names that resemble one of the first."""

    def recall(self, name: str) -> str | None:
        """Note a name. If it is new, return the earlier one that it resembles."""
        likeness = unicodedata.normalize("NFKC", name).casefold()
        # Most names are their own likeness, and then one string serves as both.
        likeness = name if likeness == name else likeness
        earlier = self._first.setdefault(likeness.removesuffix(".").removesuffix(".0"), name)
        if earlier == name or name in self._later:
            return None
        self._later.add(name)
        return earlier

    def check(self, names: Iterable[str], warn: WarningHandler) -> None:
        if pairs := [(earlier, name) for name in names if (earlier := self.recall(name))]:
            warn(
                f"The {self._what} {pairs[0][0]!r} and {pairs[0][1]!r} are spelled nearly alike. "
                "If they are one, spell them the same and import into a new run.",
                "They count as two.",
            )
