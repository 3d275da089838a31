"""An API key: read where it is used, and taken out of everything that is handed back."""

import html
import os
from urllib.parse import quote

import orjson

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
