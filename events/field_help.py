"""Whether settings take their fields' docstrings as help, which only a JSON Schema shows."""

wanted = True
"""Pydantic parses each class's source for them. Turn this off before `events.base` is imported."""
