"""What travels between the supervisor and a model's client.

Plain dataclasses with no heavy import, since every model actor loads them at start-up.
"""

import re
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from string import Template
from typing import TYPE_CHECKING, Any, Literal, Protocol

if TYPE_CHECKING:
    from peerjury.events.messages.reading import Chat
    from peerjury.events.messages.types import Attachment, Part, Tool

SEARCH = "(search)"
"""The search service's name, where work names a model."""

FUNCTION = "python"
"""The provider of a model that is a user's function."""

SIMULATED_HEADER = "x-peerjury-simulated"

FaultKind = Literal[
    "rate_limit",  # Wait: the account is over its rate.
    "credit",  # Stop: the account has no money left.
    "denied",  # Stop: the key, the address or the model's id is wrong.
    "server",  # Try again: 5xx, no connection, or a body that is not a reply.
    "timeout",  # Try again, sparingly: the deadline passed, and the call may be billed.
    "adapted",  # Try again at once: a field was refused, and the client has dropped it.
    "rejected",  # Give up on this prompt: too long, filtered or malformed.
    "cut",  # Try again with more room: the reply reached a cap that the budget had lowered.
    "exception",  # Give up on this prompt: a function raised, crashed or passed its deadline.
    "lost",  # The actor died with the call in flight.
]


@dataclass(frozen=True)
class Endpoint:
    """How to reach a model or a search service. It names the key's variable, never the key."""

    name: str
    provider: str
    model_id: str
    base_url: str | None = None
    key_env: str | None = None
    concurrency: int = 8
    max_tokens: int = 4096
    cap_is_default: bool = False
    """The plan names no cap, so a lower one may be sent where this one cannot be."""
    temperature: float | None = None
    timeout_s: float = 300
    params: dict[str, Any] = field(default_factory=dict)
    scores: bool = False
    """For a function: it is a judge or a check, whose prompt is its argument as JSON."""
    persona: dict[str, Any] | None = None
    effort: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    """Lower-case names, and values in which ${VARIABLE} is still to be filled in."""
    templates: Mapping[str, str] | None = None
    """For a simulated model, which reads prompts by them. They are in no request."""
    place: Mapping[str, Any] = field(default_factory=dict)
    """For a function: where it runs, as the fields of `function_files.Place`."""

    @property
    def variables(self) -> list[str]:
        """The environment variables that a call needs."""
        named = Template(" ".join(self.headers.values())).get_identifiers()
        return list(dict.fromkeys(filter(None, (self.key_env, *named))))

    @property
    def account(self) -> tuple[str, str, str | None]:
        """What rate limits and credit belong to. Each simulated model has a server of its own."""
        return self.provider, self.base_url or self.name, self.key_env


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str
    """Its words."""
    parts: "tuple[Part, ...]" = ()
    """All that it holds, where that is more than words."""
    data: Mapping[str, bytes] = field(default_factory=dict, compare=False, repr=False)
    """The bytes of its attachments by hash, which are loaded only as it is sent."""

    @property
    def content(self) -> str:
        """Its words and its other parts as one text, to show, to measure or to hash."""
        others = (p.model_dump_json(exclude_defaults=True) for p in self.parts if p.text is None)
        return "\n".join(filter(None, (self.text, *others)))


def wire_name(tool: str) -> str:
    """Return a tool's name as providers take it: up to 64 letters, digits, dashes, underscores."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", tool)
    return name if len(name) <= 64 else f"{name[:55]}_{zlib.crc32(tool.encode()):08x}"


@dataclass(frozen=True, init=False)
class Prompt:
    """A conversation for a model to continue, and the JSON schema of the reply if it has one.

    A plain string stands for one user message, which is also how a search query travels.
    """

    messages: tuple[Message, ...]
    schema: dict[str, Any] | None
    max_tokens: int | None
    """A cap below the endpoint's, which is all that the budget can cover."""
    row: Mapping[str, Any] | None
    """For a function: the question's other columns."""
    prefixes: tuple[int, ...]
    """Where the parts of a plain prompt end that other calls start with too, for a cache."""
    tools: "tuple[Tool, ...]"
    """Those that the model may call."""

    def __init__(
        self,
        messages: str | Iterable[Message],
        schema: dict[str, Any] | None = None,
        max_tokens: int | None = None,
        row: Mapping[str, Any] | None = None,
        prefixes: tuple[int, ...] = (),
        tools: "tuple[Tool, ...]" = (),
    ) -> None:
        said = (Message("user", messages),) if isinstance(messages, str) else tuple(messages)
        object.__setattr__(self, "messages", said)
        object.__setattr__(self, "schema", schema)
        object.__setattr__(self, "max_tokens", max_tokens)
        object.__setattr__(self, "row", row)
        object.__setattr__(self, "prefixes", prefixes)
        object.__setattr__(self, "tools", tools)

    @property
    def is_plain(self) -> bool:
        """It is one user message and nothing else."""
        roles = [each.role for each in self.messages]
        return roles == ["user"] and not (self.messages[0].parts or self.tools)

    @property
    def text(self) -> str:
        """All of it as one text, to show or to measure. Models are sent the messages."""
        if self.is_plain:
            return self.messages[0].text
        return "\n\n".join(f"{role}: {content}" for role, content in self.contents)

    @property
    def contents(self) -> list[tuple[str, str]]:
        """Each tool on offer and each message, as a title and a text."""
        offered = [("offered", tool.model_dump_json(exclude_defaults=True)) for tool in self.tools]
        return [*offered, *((each.role, each.content) for each in self.messages)]

    @property
    def system(self) -> str:
        """The system messages as one, for the formats that keep them apart from the turns."""
        return "\n\n".join(each.text for each in self.messages if each.role == "system")

    @property
    def turns(self) -> list[Message]:
        return [each for each in self.messages if each.role != "system"]

    def ending_with(self, more: str) -> "Prompt":
        """Add to the last message, which must end in words."""
        *earlier, last = self.messages
        parts = last.parts
        if parts:
            words = parts[-1].model_copy(update={"text": (parts[-1].text or "") + more})
            parts = (*parts[:-1], words)
        return replace(self, messages=(*earlier, replace(last, text=last.text + more, parts=parts)))

    @property
    def attachments(self) -> "list[Attachment]":
        return [p.attachment for each in self.messages for p in each.parts if p.attachment]

    def loaded(self, read: Callable[[str], bytes]) -> "Prompt":
        """Add the bytes of its attachments, which `read` finds by their hash."""
        if not (hashes := {str(each.sha256) for each in self.attachments}):
            return self
        data = {sha256: read(sha256) for sha256 in hashes}
        return replace(self, messages=tuple(replace(each, data=data) for each in self.messages))


@dataclass(frozen=True)
class Usage:
    """Tokens. Input includes cached and cache-written ones; output includes reasoning."""

    input: int
    output: int
    cached: int = 0
    cache_write: int = 0
    reasoning: int = 0


@dataclass(frozen=True)
class Fault:
    """Why a call gave no reply. The message holds no key."""

    kind: FaultKind
    message: str
    retry_after_s: float | None = None
    maybe_billed: bool = False


@dataclass(frozen=True)
class Reply:
    """What came of one call. A search's text is a JSON list of `Source` objects."""

    text: str = ""
    finish: Literal["stop", "length", "refusal"] = "stop"
    served: str | None = None
    usage: Usage | None = None
    billed_usd: float | None = None
    service_tier: str | None = None
    latency_s: float | None = None
    simulated: bool = False
    fault: Fault | None = None
    max_tokens: int | None = None
    """For a reply read back from the log, the cap of the plan that it was requested under."""
    files: dict[str, str] | None = None
    """For a function, the files that its process has used since its last reply."""
    context: str | None = None
    """What a function retrieved for this answer."""
    chat: "Chat | None" = None
    """Set where the reply is more than one text. `text` is then its transcript."""
    attached: tuple[bytes, ...] = ()
    """The bytes of the attachments in `chat`, for the run to store."""


@dataclass(frozen=True)
class BatchStatus:
    """A batch as its provider describes it."""

    id: str
    state: str
    ended: bool
    done: int | None = None
    """The requests that have a reply."""
    file: str | None = None
    """The upload that it was made from."""
    fault: Fault | None = None
    """Why it failed as a whole."""


class Client(Protocol):
    """Makes exactly one request for each `send`, and returns a fault rather than raising."""

    async def send(self, prompt: Prompt) -> Reply: ...

    async def aclose(self) -> None: ...


def object_of(properties: Mapping[str, Any]) -> dict[str, Any]:
    """Return the schema of an object with exactly these keys, as strict providers require."""
    return {
        "type": "object",
        "properties": dict(properties),
        "required": list(properties),
        "additionalProperties": False,
    }
