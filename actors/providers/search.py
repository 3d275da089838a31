"""Tavily and SearXNG. The prompt is the query, and the reply a JSON list of sources."""

import json
import re
from typing import Any

from peerjury.actors.bodies import NotAReply, at, list_at, text_at
from peerjury.actors.calls import Prompt, Reply
from peerjury.actors.providers.wire import Request, Wire

_LONGEST_QUERY = 400  # Tavily refuses more.
_LONGEST_EXCERPT = 2000  # Every answerer and every judge is billed for reading it.
_SEARXNG_COMMAND = re.compile(r"(?<!\S)[!:<]+(?=\S)|!!+")


class Search(Wire):
    name = "search"

    @property
    def wanted(self) -> int:
        return int(self.endpoint.params.get("max_results", 5))

    def read(self, document: Any, prompt: Prompt) -> Reply:
        if not isinstance(at(document, "results"), list):
            raise NotAReply("JSON with no results")
        sources = [
            {
                "title": text_at(result, "title"),
                "url": text_at(result, "url"),
                "text": _shortened(text_at(result, "content"), _LONGEST_EXCERPT),
                "published": text_at(result, "published_date")
                or text_at(result, "publishedDate")
                or None,
            }
            for result in document["results"]
            if text_at(result, "url")
        ]
        if not sources and list_at(document, "unresponsive_engines"):
            raise NotAReply("no results, because its engines did not respond")
        return Reply(text=json.dumps(sources[: self.wanted], ensure_ascii=False))


class Tavily(Search):
    def request(self, prompt: Prompt) -> Request:
        body = {"query": _query(prompt.text), "max_results": self.wanted, "search_depth": "basic"}
        return Request(self.url("/search"), body)


class SearXNG(Search):
    def request(self, prompt: Prompt) -> Request:
        # A model writes the query, and "!!g" in it would redirect the search to another site.
        query = _query(_SEARXNG_COMMAND.sub("", prompt.text))
        return Request(self.url("/search").copy_merge_params({"q": query, "format": "json"}), None)


def _query(text: str) -> str:
    return _shortened(" ".join(text.split()), _LONGEST_QUERY)


def _shortened(text: str, most: int) -> str:
    """Cut between words where there are any: half of an echoed key could not be hidden."""
    return text if len(text) <= most else text[: most + 1].rpartition(" ")[0] or text[:most]
