"""What a secret looks like: its name, its shape, and how it differs from a placeholder."""

import re
from itertools import pairwise
from urllib.parse import unquote, urlsplit

_SECRET_NAME = re.compile(
    r"secret(?!ar)|passw|passphrase|credential|(api|access|auth|private)_?(key|token)"
    r"|_(keys?|token|pass|pwd|auth|authorization|pat|jwt|webhook|webhook_url)_"
    r"((prod|production|dev|test|staging|live|old|new|primary|secondary|backup|v|value)_)?$"
)
_HARMLESS_NAME = re.compile(
    r"_(sort|primary|foreign|partition|cache|public|publishable|routing|gpg|ssh_auth)_(key|sock)"
    r"|_(bos|eos|pad|unk|stop|start|end)_token|^_pwd_$|^_max_"
    r"|(?<!webhook)_(id|name|file|path|dir|env|header|type|mode|prefix|user|username|url|uri"
    r"|endpoint|host|version|budget|limit|count|region|provider|backend|project|model|domain)_$"
)
_COMMON_WORDS = (
    "a|abc|admin|api|azure|change|changeit|db|default|demo|dev|development|dummy|empty|example|fake"
    "|false|guest|key|lm|local|localhost|me|minio|mongo|my|mysql|needed|no|none|not|null|ollama"
    "|openai|pass|password|placeholder|postgres|postgresql|production|redis|required|root|secret|sk"
    "|studio|test|testing|token|true|unused|used|user|vllm"
)
_COMMON = re.compile(rf"((?:{_COMMON_WORDS})[-_ ]?){{1,4}}(1|12|123|1234|123456)?|12345678?9?0?")
_PLACEHOLDER = re.compile(
    r"your|example|placeholder|redacted|dummy|fake|sample|change.?me|p[a@4][s$5]{2}|s[e3]cr[e3]t"
    r"|abcdef|abc123|12345|qwerty|(.)\1{4}|\.\.\.|\$\{|[<{]",
    re.IGNORECASE,
)


def _shape(start: str, rest: str, what: str = "API key") -> tuple[str, str, re.Pattern[str]]:
    # In a trace's JSON, a key may follow an escaped line break.
    return start, what, re.compile(rf"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])){start}{rest}", re.ASCII)


KEY_SHAPES = (
    _shape("sk-", r"(?:(?:proj|ant|svcacct|admin|or)-[\w-]{12,}|[\w-]{0,20}\w{16}[\w-]*)"),
    _shape("sk_", r"(?:live|test)_\w{16,}"),
    _shape("gsk_", r"\w{20,}"),
    _shape("xai-", r"\w{20,}"),
    _shape("tvly-", r"[\w-]{20,}"),
    _shape("hf_", r"[A-Za-z0-9]{30,}"),
    _shape("AIza", r"[\w-]{30,}"),
    _shape("AKIA", r"[A-Z0-9]{16}\b"),
    _shape("ghp_", r"\w{30,}"),
    _shape("ghs_", r"\w{30,}"),
    _shape("github_pat_", r"\w{30,}"),
    _shape("glpat-", r"[\w-]{20,}"),
    _shape("xox", r"[abprs]-[\w-]{20,}"),
    _shape(
        "-----BEGIN",
        r"[A-Z ]{1,20}PRIVATE KEY-----[\w+/=\s\\]{200,}(?:-----END[A-Z ]{1,40}-----)?",
        "private key",
    ),
)
"""For each well-known kind of key: how it starts, what to call it, and its pattern."""

TOKEN_SHAPE = re.compile(r"(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*")
"""A JSON Web Token. Answers about code are full of harmless ones."""
URL_PASSWORD = re.compile(
    r"://[^\s:/\"']{0,100}:(?P<secret>[^\s/\"']{1,200})@(?P<host>[\w.\[\]-]*)"
)
ASSIGNED_SECRET = re.compile(
    r"(?:(?:passw(?:or)?d|pwd|secret|api[_-]?key|access_token|[?&](?:key|token|sig))"
    r"(?:=|[\"']: ?)[\"']?|\b(?:Bearer|Basic) (?=[\w.+/=-]{16})"
    r"|--[a-z-]{0,20}(?:password|secret|token|api-key)(?:=|[\"'], [\"']| (?=\S*\d)))"
    r"(?!None\b|null\b)(?P<secret>[^\s\"'&,;)]{4,})",
    re.IGNORECASE,
)
"""As in a connection string, a query, a header, a command or a printed mapping."""


def is_secret_name(name: str) -> bool:
    """Judge the name of a variable, a header or a field by its words."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z]+", "_", name).lower()
    return bool(_SECRET_NAME.search(f"_{words}_") and not _HARMLESS_NAME.search(f"_{words}_"))


def is_common(value: str) -> bool:
    """Tell a default such as `postgres` or `not-needed`, which is no secret wherever it stands."""
    lower = value.lower()
    if lower.isdecimal() and len(lower) < 8:
        return True
    return bool(_COMMON.fullmatch(lower) or re.match(r"(sk-)?(<|your[-_ ]|xxx|\.\.\.)", lower))


def is_unmistakable(value: str) -> bool:
    """Tell whether no ordinary answer would hold this value by chance."""
    is_words_or_number = re.fullmatch(r"[A-Z]?[a-z_. -]+|[A-Z_]+|[\d.]+", value)
    return len(value) >= (16 if is_words_or_number else 8) and not is_common(value)


def is_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.search(text))


def looks_random(text: str) -> bool:
    """Tell whether a stretch of it switches often between lower case, upper case and digits."""
    switches = r"(?=[a-z][A-Z0-9]|[A-Z][0-9]|[0-9][A-Za-z])"
    return any(len(re.findall(switches, run)) >= 3 for run in re.findall(r"[^\s_-]{8,}", text))


def is_typed_key(name: str, value: str) -> bool:
    """Tell whether a setting holds a key, by the setting's name or the key's shape."""
    if is_secret_name(name) and len(value) >= 6 and not is_common(value):
        return True
    return any(shape.search(value) for *_, shape in KEY_SHAPES) or bool(TOKEN_SHAPE.search(value))


def path_has_key(url: str | None) -> bool:
    """An id in lower case, such as an account's or a UUID, is a key only after `/key/` or such."""
    parts = unquote(urlsplit(url or "").path).split("/")
    return any(
        is_typed_key(before if len(part) >= 12 and re.search(r"\d", part) else "", part)
        or bool(re.search(r"(?=\w*[a-z])(?=\w*[A-Z])[A-Za-z0-9]{20}", part) and looks_random(part))
        for before, part in pairwise(parts)
    )
