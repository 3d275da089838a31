"""An API key: read where it is used, and taken out of everything that is handed back."""

import html
import os
from string import Template
from urllib.parse import quote

import orjson

from peerjury.actors.calls import Endpoint

_HIDDEN = "[key]"
_SHORTEST_SECRET = 8


class Key:
    """The value of a key variable. `problem` says why it cannot be sent, without showing it."""

    def __init__(self, variable: str | None) -> None:
        self.variable = variable
        self.value = os.environ.get(variable, "").strip() if variable else ""
        self.problem: str | None = None
        if variable and not self.value:
            self.problem = f"{variable} is not set. Put the key in the environment or in .env."
        elif not (self.value.isascii() and self.value.isprintable()):
            self.value = ""
            self.problem = (
                f"{variable} holds a line break or a character outside ASCII. Copy the key again."
            )
        echoes = {
            self.value,
            quote(self.value, safe=""),
            html.escape(self.value),
            self.value.replace("/", "\\/"),
            orjson.dumps(self.value)[1:-1].decode("ascii"),
        }
        self._echoes = sorted(echoes - {""}, key=len, reverse=True)

    def out_of_message(self, text: str) -> str:
        """Hide the key, unless it is too short to tell from the letters of other words."""
        return self._hidden(text) if len(self.value) > 3 else text

    def out_of_reply(self, text: str) -> str:
        """Hide the key, unless it is a placeholder such as "none", which answers use as a word."""
        return self._hidden(text) if len(self.value) >= _SHORTEST_SECRET else text

    def _hidden(self, text: str) -> str:
        for echo in self._echoes:
            text = text.replace(echo, _HIDDEN)
        return text


class Secrets:
    """An endpoint's key, and its headers with their variables filled in."""

    def __init__(self, endpoint: Endpoint) -> None:
        keys = {variable: Key(variable) for variable in endpoint.variables}
        self.key = keys[endpoint.key_env] if endpoint.key_env else Key(None)
        self.problem = next((key.problem for key in keys.values() if key.problem), None)
        values = {variable: key.value for variable, key in keys.items()}
        self.headers = {
            name: Template(text).substitute(values) for name, text in endpoint.headers.items()
        }
        # The longest first, since one secret may hold another.
        self._keys = sorted(keys.values(), key=lambda key: len(key.value), reverse=True)

    def out_of_message(self, text: str) -> str:
        for key in self._keys:
            text = key.out_of_message(text)
        return text

    def out_of_reply(self, text: str) -> str:
        for key in self._keys:
            text = key.out_of_reply(text)
        return text
