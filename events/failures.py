"""Whose fault it is that an answer failed, and which failures are alike."""

import re

DEFAULT_CAP = 16_384
"""Room to reason, yet under the 21,333 tokens above which Anthropic wants a call streamed."""


def is_own_failure(reason: str) -> bool:
    """Tell a model's refusal, blank answer or exception from an outage or a limit of the plan."""
    return reason in ("refusal", "unreadable", "empty", "exception")


def counts_against(reason: str, max_tokens: int | None, context: int | None) -> bool:
    """Tell an own failure, or silence up to a cap that the plan did not set below the default."""
    default = min(DEFAULT_CAP, context // 2) if context else DEFAULT_CAP
    return is_own_failure(reason) or (reason == "output_cap" and (max_tokens or 0) >= default)


def cause_of(message: str) -> str:
    """Return what messages of one cause share, such as an exception's type or an HTTP status."""
    opening = message.partition(": ")[0]
    return re.sub(r"(?<!HTTP )\b\d[\d.,]*|'[^']*'", "", opening)


def is_not_found(message: str) -> bool:
    """Tell whether a provider said that it has no such model, whatever the prompt."""
    return "HTTP 404" in message or "HTTP 410" in message
