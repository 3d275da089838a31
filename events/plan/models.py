"""The models of a plan, and the search service."""

import re
from string import Template
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qs, urlsplit

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from peerjury.events.base import Name, Setting
from peerjury.events.failures import DEFAULT_CAP
from peerjury.events.plan.persona import Persona

ModelRole = Literal["ask", "answer", "judge", "arbiter", "check", "user"]

IMPORTED = "imported"
"""The provider of an author that is known by its answers alone, and cannot be called."""

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Gateway = Annotated[str, Field(pattern=r"^gateway-[0-9a-f]{12}$")]

_HEADER_NAME = re.compile(r"[a-z0-9_.-]+")
_SECRET_HEADER = re.compile(r"(auth(orization)?|key|token|jwt)$|cookie|credential|passw|secret")
_SECRET_VALUE = re.compile(r"(?i:^bearer +[^$ ])|\b(sk-|gsk_|AIza|eyJ)[\w-]{12}")
_CLIENTS_HEADERS = {"accept-encoding", "connection", "content-length", "transfer-encoding"}


# No check quotes what it refuses: the value may be a key, typed in the wrong place.
def _variable(name: str) -> str:
    if not (name.isidentifier() and name.isascii()) or (len(name) > 30 and not name.isupper()):
        raise ValueError(
            "give the name of an environment variable, such as MY_API_KEY, "
            "and put the key itself in the environment or in .env"
        )
    return name


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _address(url: str) -> str:
    if not is_web_address(url):
        raise ValueError("give a whole address, such as http://127.0.0.1:8000/v1")
    parts = urlsplit(url)
    if parts.username or parts.password or set(parse_qs(parts.query)) - {"api-version"}:
        raise ValueError(
            "the address is stored in the log, so it may hold no password and no query but "
            "api-version. Put the key in a variable and name that in api_key_env"
        )
    return url


def _headers(headers: dict[str, str]) -> dict[str, str]:
    checked = {}
    for given, written in headers.items():
        name, value = given.lower(), written.strip()
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError("write each header as name: value, with no space or colon in the name")
        if name in checked:
            raise ValueError(f"{name} is given twice; keep one")
        if name in _CLIENTS_HEADERS:
            raise ValueError(f"{name} is set by the client; remove it")
        if not (value.isascii() and value.isprintable() and Template(value).is_valid()):
            raise ValueError(
                f"write {name} as one line of ASCII, with ${{NAME}} for a variable and $$ for a $"
            )
        variables = [_variable(each) for each in Template(value).get_identifiers()]
        if _SECRET_VALUE.search(value) or (_SECRET_HEADER.search(name) and not variables):
            raise ValueError(
                f"{name} looks like a secret, and the plan is stored in the log. Write "
                '"${MY_SECRET}" in its place, and put the secret in the environment or in .env'
            )
        checked[name] = value
    return checked


KeyVariable = Annotated[str, AfterValidator(_variable)]
Address = Annotated[str, AfterValidator(_address)]
Headers = Annotated[dict[str, str], AfterValidator(_headers)]


class Price(Setting):
    """USD per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = Field(None, exclude_if=lambda rate: rate is None)
    call: NonNegativeFloat | None = Field(None, exclude_if=lambda usd: usd is None)
    """USD for each call, beside any tokens. It may stand alone, as it does for a function."""

    @model_validator(mode="before")
    @classmethod
    def _may_be_by_the_call(cls, given: Any) -> Any:
        alone = isinstance(given, dict) and set(given) == {"call"} and given["call"] is not None
        return {"input": 0, "output": 0, **given} if alone else given


class ModelSpec(Setting):
    """One model, and how to reach it."""

    name: Name
    """The name that reports show."""
    model: Name
    """provider/id; the id may hold more slashes. A function is python/app.py:answer."""
    lab: Name | None = None
    """Who made it. Used for masking, same-lab bias and `judge_weights: by_lab`."""
    base_url: Address | None = None
    api_key_env: KeyVariable | None = None
    """The variable that holds the key, in the environment or in `.env`."""
    concurrency: PositiveInt = 8
    """The most calls in flight, over all replicas."""
    requests_per_minute: PositiveFloat | None = None
    """A limit for the whole account, shared by the models that use it."""
    price: Price | None = None
    roles: tuple[ModelRole, ...] = Field(("ask", "answer", "judge"), min_length=1)
    max_tokens: PositiveInt = DEFAULT_CAP
    """The output cap, reasoning included. Unless it is set, at most half of `context_tokens`."""
    context_tokens: PositiveInt | None = None
    """The context window. A prompt that cannot fit is refused, never cut."""
    temperature: NonNegativeFloat | None = None
    """Sent only when set."""
    # Unset, these are not stored, so a plan from before them still equals its stored form.
    version: Name | None = Field(None, exclude_if=lambda version: version is None)
    """Any text, such as a commit. An answer is never reused under another version."""
    root: Name | None = Field(None, exclude_if=lambda root: root is None)
    """A function's working folder and import root, from the plan's folder."""
    moved_from: Address | Literal["provider"] | Gateway | None = Field(
        None, exclude_if=lambda url: not url
    )
    """The `base_url` at which this same model first answered, so that its answers are kept."""
    gateway: Gateway | None = Field(None, exclude_if=lambda name: not name)
    """Set by a run: a hash of the address in a gateway variable, which itself may hold a key."""
    system: Name | None = Field(None, exclude_if=lambda system: system is None)
    """A system prompt, sent only when the model answers. No judge sees it."""
    system_file: Name | None = Field(None, exclude=True)
    """A file that holds `system`."""
    effort: Effort | None = Field(None, exclude_if=lambda effort: effort is None)
    """How much the model reasons, sent as its provider's own setting."""
    headers: Headers = Field(default_factory=dict, exclude_if=lambda headers: not headers)
    """Further HTTP headers. Write a secret as ${VARIABLE}, which is read where the call is made."""
    batch: bool = Field(False, exclude_if=lambda batch: not batch)
    """Use the provider's batch API, at half of `price`. Replies may take a day."""
    retired: bool = Field(False, exclude_if=lambda retired: not retired)
    """Keep its answers and ballots, and never call it again."""
    params: dict[str, Any] = Field(default_factory=dict)
    """Further fields for the request body."""
    timeout_s: PositiveFloat = 600
    """The overall deadline of one call."""
    patience_s: PositiveFloat = 30
    """How long the model may do nothing but fail before the run goes on without it."""
    replicas: PositiveInt = 1
    """Ray actors that share this model's limits."""
    resource: Name | None = None
    """A Ray resource that pins the model's actors to the nodes that have it."""
    simulated: Persona | None = None
    """What is planted in a `simulated/` model."""

    @model_validator(mode="before")
    @classmethod
    def _with_a_cap_that_fits(cls, given: Any) -> Any:
        context = given.get("context_tokens") if isinstance(given, dict) else None
        if str(context).isdecimal() and 0 < (half := int(str(context)) // 2) < DEFAULT_CAP:
            return {"max_tokens": half, **given}
        return given

    @model_validator(mode="before")
    @classmethod
    def _as_a_function_only_answers(cls, given: Any) -> Any:
        model = str(given.get("model")).strip() if isinstance(given, dict) else ""
        return {"roles": ("answer",), **given} if model.startswith("python/") else given

    @model_validator(mode="after")
    def _has_a_root_only_as_a_function(self) -> Self:
        if self.root is not None and self.provider != "python":
            raise ValueError("only a function has a root; remove it")
        return self

    @field_validator("model")
    @classmethod
    def _has_provider(cls, model: str) -> str:
        if not all(model.partition("/")):
            raise ValueError(f"write it as provider/id, such as openai/{model.strip('/')}")
        return model

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    @property
    def model_id(self) -> str:
        return self.model.partition("/")[2]


class SearchSpec(Setting):
    """The service that grounds current-events questions and audits."""

    service: Literal["tavily", "searxng"]
    base_url: Address | None = None
    api_key_env: KeyVariable | None = None
    results: PositiveInt = 5
    concurrency: PositiveInt = 4
    price_usd: NonNegativeFloat | None = None
    """The price of one search."""
