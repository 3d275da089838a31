"""An API key: read where it is used, and taken out of everything that is handed back."""

import html
import os
from itertools import starmap
from string import Template
from urllib.parse import quote

import orjson

from peerjury.actors.calls import Endpoint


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
        usable = (value for name, value in values.items() if not _problem(name, value))
        echoes = {(echo, len(value)) for value in usable for echo in _echoes(value)}
        # The longest first, since one secret may hold another.
        self._echoes = sorted(echoes, key=lambda each: len(each[0]), reverse=True)

    def out_of_message(self, text: str) -> str:
        """Hide each key, unless it is too short to tell from the letters of other words."""
        return self._hidden(text, shortest=4)

    def out_of_reply(self, text: str) -> str:
        """Hide each key, unless it is a placeholder such as "none", which answers use as a word."""
        return self._hidden(text, shortest=8)

    def _hidden(self, text: str, shortest: int) -> str:
        for echo, length in self._echoes:
            if length >= shortest:
                text = text.replace(echo, "[key]")
        return text


def _problem(variable: str, value: str) -> str | None:
    if not value:
        return f"{variable} is not set. Put the key in the environment or in .env."
    if not (value.isascii() and value.isprintable()):
        return f"{variable} holds a line break or a character outside ASCII. Copy the key again."
    return None


def _echoes(value: str) -> set[str]:
    """Return the ways in which a server may write a key back."""
    in_json = orjson.dumps(value)[1:-1].decode("ascii")
    return {value, quote(value, safe=""), html.escape(value), value.replace("/", "\\/"), in_json}
