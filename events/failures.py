"""Whose fault it is that an answer failed."""


def is_own_failure(reason: str) -> bool:
    """Tell a model's refusal, blank answer or exception from an outage or a limit of the plan."""
    return reason in ("refusal", "unreadable", "empty", "exception")
