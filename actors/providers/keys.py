"""An API key: read where it is used, and taken out of everything that is handed back."""

import os
from functools import cached_property
from itertools import starmap
from string import Template

from peerjury.actors.calls import Endpoint
from peerjury.events.redaction import Redactor, echoes
from peerjury.events.secret_patterns import is_unmistakable


class Secrets:
    """An endpoint's key, and its headers with their variables filled in.

    `problem` says why they cannot be sent, without showing them.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        values = {name: os.environ.get(name, "").strip() for name in endpoint.variables}
        self.problem = next(filter(None, starmap(_problem, values.items())), None)
        self.key = values.get(endpoint.key_env or "", "")
        self.headers = {
            name: Template(text).substitute(values) for name, text in endpoint.headers.items()
        }
        self._keys = {name: value for name, value in values.items() if not _problem(name, value)}
        self._find_echoes()

    def use_token(self, token: str) -> None:
        """Take a renewed token as the key. The last one stays hidden, for calls in flight."""
        if token != self.key:
            self._keys |= {"ACCESS_TOKEN": token, "LAST_ACCESS_TOKEN": self.key or token}
            self.key = token
            self._find_echoes()
            vars(self).pop("_redactor", None)

    def _find_echoes(self) -> None:
        # The longest first, since one key may hold another.
        longest = sorted(self._keys.values(), key=len, reverse=True)
        self._echoes = [(key, echo) for key in longest for echo in echoes(key) if len(key) >= 4]
        self._plain_echoes = [echo for key, echo in self._echoes if is_unmistakable(key)]

    @cached_property
    def _redactor(self) -> Redactor:
        return Redactor(keys=self._keys)

    def out_of_message(self, text: str) -> str:
        """A server that repeats the key it was sent has leaked nothing, so that is no marker."""
        for _, echo in self._echoes:
            text = text.replace(echo, "[key]")
        return self._redactor.error(text)

    def out_of_reply(self, text: str) -> str:
        return self._redactor.answer(text)

    def out_of_routed(self, text: str) -> str:
        """Hide the endpoint's own keys. The rest of a reply that is passed on is the caller's."""
        for echo in self._plain_echoes:
            text = text.replace(echo, "[key]")
        return text


def _problem(variable: str, value: str) -> str | None:
    if not value:
        return f"{variable} is not set. Put the key in the environment or in .env."
    if not (value.isascii() and value.isprintable()):
        return f"{variable} holds a line break or a character outside ASCII. Copy the key again."
    return None
