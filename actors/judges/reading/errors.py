"""The ways in which a reply can be unusable."""

from typing import ClassVar

from peerjury.events.ballots import COPIED


class Unreadable(Exception):
    """A reply holds nothing usable. The engine asks once more, then records a failure."""

    reason: ClassVar[str] = "unreadable"
    """The `reason` of the `WorkFailed` event."""


class Copied(Unreadable):
    """A reply's only verdict is one that a judged text asks for."""

    reason = COPIED
