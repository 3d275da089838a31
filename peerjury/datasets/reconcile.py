"""Deciding whether an incoming question or answer is the same as a stored one.

Imports, reused answers and resumed runs all decide it here. They differ only in the fields that
they compare, and in what they do about a conflict.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from peerjury.events.messages.reading import UnknownShape, unstored
from peerjury.events.redaction import same_but_for_secrets
from peerjury.events.schema import Record
from peerjury.events.trimming import answer_fields, as_read_today, chat_in

Fields = Mapping[str, Any]

ANSWER_CONTENT = ("text", "earlier", "messages", "tools", "context", "claims")
"""What a model said, as opposed to its cost, its timing or its origin."""


class Reconciled(NamedTuple):
    """How two records compare, with the names of the fields that differ."""

    changed: tuple[str, ...] = ()
    """Both have these, and they conflict."""
    added: tuple[str, ...] = ()
    """Only the incoming record has these."""
    missing: tuple[str, ...] = ()
    """Only the stored record has these."""

    @property
    def differing(self) -> tuple[str, ...]:
        return (*self.changed, *self.missing, *self.added)


def reconcile(stored: Fields, incoming: Fields, *, loosely: bool = False) -> Reconciled:
    """Compare two records that have one id. A secret equals the marker that the log has for it.

    `loosely` also ignores letter case and spacing, for the text that describes a question in
    several imported files.
    """
    if stored == incoming:
        return Reconciled()
    changed = tuple(
        name
        for name, value in incoming.items()
        if name in stored and not _is_same(stored[name], value, loosely)
    )
    added = tuple(name for name in incoming if name not in stored)
    missing = tuple(name for name in stored if name not in incoming)
    return Reconciled(changed, added, missing)


def same_answer(stored: Record, incoming: Record) -> bool:
    """Tell whether two answers say the same, even if one is from an older log format."""
    if _has_same_content(stored, incoming):
        return True
    # An earlier release stored a provider's reply as text, in any shape that it did not know.
    with suppress(UnknownShape):
        if "messages" not in stored and (said := chat_in(stored.get("text", ""), unstored)):
            return _has_same_content(stored | answer_fields(said), incoming)
    return False


def _has_same_content(stored: Record, incoming: Record) -> bool:
    before, after = (
        {name: said[name] for name in ANSWER_CONTENT if said.get(name)}
        for said in map(as_read_today, (stored, incoming))
    )
    # Before format 3, a tournament dropped the tools on offer.
    allowed = {"tools"} if stored.get("old_trace") else set()
    if "context" not in before:  # An earlier release left an answer's own context out.
        allowed.add("context")
    if stored.get("old_trace"):  # Its attachments were not stored.
        before, after = _without_media(before), _without_media(after)
    return allowed.issuperset(reconcile(before, after).differing)


def _without_media(answer: Record) -> Record:
    messages = [
        each | {"parts": [part for part in each.get("parts", ()) if "attachment" not in part]}
        for each in answer.get("messages", ())
    ]
    return answer | {"messages": messages}


def _is_same(stored: object, incoming: object, loosely: bool) -> bool:
    if loosely and str(stored).casefold().split() == str(incoming).casefold().split():
        return True
    return stored == incoming or same_but_for_secrets(stored, incoming)
