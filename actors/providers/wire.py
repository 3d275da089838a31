"""What a provider is, and what the request and reply formats have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, ClassVar
from urllib.parse import urlsplit

import httpx

from peerjury.actors.calls import Endpoint, Fault, Prompt, Reply, Usage
from peerjury.actors.providers.faults import ProviderError

_CAP_FIELD = re.compile(r"max_?(?:completion_|output_?|new_)?tokens", re.IGNORECASE)
_TOO_MANY = r"too (large|high|big)|at most|exceed|(less|greater) than|range|maximum|must be|limit"
_CONTEXT = re.compile(r"context (?:length|window|size) (?:is|of) (?:only )?(\d{3,7})\b")
_MODEST_CAP = 4096
"""Lower than this only for a context that is said to be small: else the prompt is to blame."""
_SMALL_CONTEXT = 50_000
"""A refusal that speaks of more tokens is about one long prompt, not about the cap."""


@dataclass(frozen=True)
class Provider:
    """A provider's format and its own address. The first key variable that is set wins."""

    wire: type["Wire"]
    base_url: str | None
    keys: tuple[str, ...] = ()
    address_variable: str | None = None
    """Where the provider's own SDK looks for a gateway."""
    cap_field: str = "max_tokens"
    other_hosts: tuple[str, ...] = ()
    claude_wire: type["Wire"] | None = None
    """The format of Claude, where a cloud serves it beside other models."""
    address: Callable[[str, str | None, str], str] | None = None
    """Makes a cloud's address from how errors name the model, its base_url, and its id."""
    own_origins: str | None = None
    """A pattern for the scheme and host of a provider that has one in each region."""
    google_auth: bool = False

    def wire_of(self, model_id: str) -> type["Wire"]:
        return self.claude_wire if self.claude_wire and is_claude(model_id) else self.wire

    def gets_google_token(self, endpoint: Endpoint) -> bool:
        """As a key does, the token goes only to the provider's own address."""
        named = endpoint.key_env or "authorization" in endpoint.headers
        return self.google_auth and not named and self.is_own_address(endpoint.base_url)

    def is_own_address(self, base_url: str | None) -> bool:
        """Say whether calls go to the provider itself, rather than to a server in its format."""
        if base_url and self.own_origins:
            origin = "://".join(urlsplit(base_url.lower())[:2])
            return re.fullmatch(self.own_origins, origin) is not None
        if base_url is None or self.base_url is None:
            return True
        url, own = urlsplit(base_url), urlsplit(self.base_url)
        return url.scheme == own.scheme and url.netloc.lower() in (own.netloc, *self.other_hosts)


@dataclass(frozen=True)
class Request:
    """A POST of this JSON body, or a GET where there is none."""

    url: httpx.URL
    body: dict[str, Any] | None
    headers: dict[str, str] = field(default_factory=dict)


class Wire(ABC):
    """One format, spoken to one endpoint. It does no I/O.

    `refused` only grows, and `adapt` judges by what a request held rather than by what would be
    sent now, so any number of calls in flight can meet one refusal and move one step together.
    """

    name: ClassVar[str]
    """The format, as LiteLLM spells it."""
    chat_path: ClassVar[str | None] = None
    """Where its servers also speak Chat Completions, to which the router passes requests on."""
    nearest_effort: ClassVar[Mapping[str, str]] = {}
    """For each effort that the format lacks, the one to suggest."""

    def __init__(self, endpoint: Endpoint, provider: Provider) -> None:
        self.endpoint, self.provider = endpoint, provider
        self.base = httpx.URL(endpoint.base_url or "")
        self.host = self.base.host  # Decoded now, so that a bad name is met before any call.
        self.refused: set[str] = set()

    def url(self, path: str) -> httpx.URL:
        """Add to the base's path, keeping its query."""
        base, mark, query = self.base.raw_path.decode("ascii").partition("?")
        return self.base.copy_with(raw_path=f"{base.rstrip('/')}{path}{mark}{query}".encode())

    def cap(self, prompt: Prompt) -> int:
        return min(prompt.max_tokens or self.endpoint.max_tokens, self.endpoint.max_tokens)

    def authorization(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    @abstractmethod
    def request(self, prompt: Prompt) -> Request: ...

    @abstractmethod
    def read(self, document: Any, prompt: Prompt) -> Reply:
        """Read a body that came with status 200, or raise `NotAReply`."""

    def usage(self, document: Any) -> Usage | None:
        """Return what a body says was billed, or None where it does not say so credibly."""
        return None

    def adapt(self, sent: Request, error: ProviderError) -> str | None:
        """If a field of ours was refused, stop sending it and return its name."""
        return None

    def adapt_effort(self, sent: Request, error: ProviderError) -> str | None:
        """Do as `adapt` does, if the same effort can be asked for in another way."""
        return None

    def drop(self, choice: str, of: str = "") -> str:
        """Stop sending a field, or one choice of a field, and return its name for `adapt`."""
        self.refused.add(choice)
        return f"{of} {choice}".lstrip()

    def lower_cap(self, sent: Request, error: ProviderError) -> str | None:
        """If the default cap is more than a small model takes, halve it and say what it was."""
        cap = _cap_in(sent.body)
        if not (self.endpoint.cap_is_default and cap and error.says(_TOO_MANY)):
            return None
        numbers = [int(number) for number in re.findall(r"\b\d{3,7}\b", error.message)]
        blamed = cap in numbers or error.names(f"{_CAP_FIELD.pattern}|Request too large")
        if not blamed or max(numbers, default=0) > _SMALL_CONTEXT:
            return None
        lower = max(cap // 2, _MODEST_CAP)
        if context := _CONTEXT.search(error.message):
            lower = min(lower, int(context[1]) // 2)
        if lower >= cap:
            return None
        self.endpoint = replace(self.endpoint, max_tokens=min(lower, self.endpoint.max_tokens))
        return f"a cap of {cap} tokens, so it is now {self.endpoint.max_tokens}"

    def sequel(self, sent: Request, document: Any, so_far: Reply) -> Request | None:
        """Return the request for the rest of a reply that the provider delivers in parts."""
        return None

    def effort_fields(self, effort: str) -> dict[str, Any]:
        raise ValueError(f"{self.endpoint.provider} has no setting for effort. Remove it.")

    def with_settings(self, body: dict[str, Any]) -> dict[str, Any]:
        """Lay the plan's effort over a body, and its params over both."""
        if self.endpoint.effort is not None:
            body = _merged(body, self.effort_fields(self.endpoint.effort))
        return _merged(body, self.endpoint.params)

    def settings(self) -> dict[str, Any]:
        """Return the fields that effort and params add to a request."""
        return self.with_settings({})

    def chat_settings(self) -> dict[str, Any]:
        """Return those of the settings that `chat_path` has a field for."""
        return self.settings()

    def avoids_chat(self) -> bool:
        """Say whether `chat_path` would fail, or would lose a setting that was ranked."""
        return self.chat_path is None

    def lacks_chat(self, error: ProviderError) -> bool:
        """Say whether an error from `chat_path` is a reason to ask in this format."""
        return error.status in (404, 405)


def is_claude(model_id: str) -> bool:
    return "claude" in model_id.lower()


def marked(prompt: Prompt, mark: dict[str, Any], kind: str = "text") -> list[dict[str, Any]]:
    """Return a plain prompt as one message in parts, with a cache's `mark` on each prefix."""
    cuts = pairwise((0, *prompt.prefixes, None))
    parts = [{"type": kind, "text": prompt.text[a:b], **(mark if b else {})} for a, b in cuts]
    return [{"role": "user", "content": parts}]


def _cap_in(body: dict[str, Any] | None) -> int | None:
    fields = {**body, **body.get("generationConfig", {})} if body else {}
    return next((cap for name, cap in fields.items() if _CAP_FIELD.fullmatch(name)), None)


def _merged(ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """Lay the plan's params over a body, object by object. A null removes a field."""
    merged = dict(ours)
    for name, value in theirs.items():
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, dict) and isinstance(ours.get(name), dict):
            merged[name] = _merged(ours[name], value)
        else:
            merged[name] = value
    return merged


def broken_off(reason: str, usage: Usage | None) -> Fault:
    """A model started and did not finish. Its text is discarded; its tokens are still billed."""
    return Fault("server", f"The reply ended with {reason!r}.", maybe_billed=usage is None)
