"""Warnings that bear on a result and cannot be derived later, on their way into the log."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from peerjury.events.base import Notice, storable
from peerjury.events.redaction import Redactor
from peerjury.events.schema import StoredWarning

_LEADING_FOLDER = re.compile(r"\A(?:[^\s/\\]*[/\\])+")


class Caveat(str):
    """A warning that the log keeps, so that reports and gates repeat it."""


class BlockingCaveat(Caveat):
    """A caveat under which no gate passes: part of what was given went unjudged."""


def keeping(notice: Notice) -> Notice:
    """Make a caveat of every warning, as for a file that is being read."""
    return lambda text: notice(text if isinstance(text, Caveat) else Caveat(text))


def stored_warnings(notices: Iterable[str], folders: Iterable[Path]) -> tuple[StoredWarning, ...]:
    """Return the caveats among `notices`. A log is shared, so it names files without `folders`."""
    prefixes = sorted({storable(f"{folder}{os.sep}") for folder in folders if folder.name}, key=len)
    kept = {}
    for caveat in (each for each in notices if isinstance(each, Caveat)):
        text = Redactor().error(storable(str(caveat)))  # It may quote a cell.
        for prefix in reversed(prefixes):
            text = re.sub(rf"(?<!\S){re.escape(prefix)}", "", text)
        text = _LEADING_FOLDER.sub("", text)
        kept[text] = StoredWarning(text=text, blocks=isinstance(caveat, BlockingCaveat))
    return tuple(kept.values())
