"""The rules `checks` and `require`."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    NonNegativeInt,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from peerjury.events.base import Name, Setting

MEASURED = ("latency_p95_s", "usd_per_answer")
"""The figures that a requirement takes as measured, with no interval."""
FIGURES = ("accuracy", "score", *MEASURED)
REFERENCE_COLUMNS = (
    *("answer", "reference_answer", "ground_truth", "gold"),
    *("correct_answer", "answer_key", "answer_index"),
)
"""Other headings of a table's `reference`."""

_COMPARISON = re.compile(r"(>=|<=|>|<)\s*(-?(?:\d+\.?\d*|\.\d+)(?:e-?\d{1,2})?)\s*(%?)")

_Text = Annotated[str, Field(min_length=1)]
_Texts = Annotated[tuple[_Text, ...], Field(min_length=1)]


class Column(Setting):
    """Take the value from each question's row. The check skips a row whose cell is empty."""

    column: Name

    @property
    def name(self) -> str:
        """The column's name as tables are read, whatever its letter case and spaces."""
        return re.sub(r"[\s\-]+", "_", self.column.lower())


class ExpectedCall(Setting):
    """A tool call that an answer must make."""

    name: Name
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """The call must have these, and may have others."""


class Check(Setting):
    """A test of each answer. If it has several keys, all of them must hold."""

    is_json: Literal[True] | None = None
    """The whole answer is JSON."""
    json_schema: Column | dict[str, JsonValue] | None = Field(None, union_mode="left_to_right")
    """The whole answer is JSON that fits this schema."""
    equals: Column | str | None = None
    """The answer is this text, apart from spaces at its ends."""
    contains: Column | _Text | _Texts | None = None
    """The answer has this text, or every text of a list."""
    not_contains: Column | _Text | _Texts | None = None
    """No reply or tool call has this text, or any text of a list."""
    regex: Column | _Text | None = None
    """This RE2 pattern matches somewhere in the answer."""
    not_regex: Column | _Text | None = None
    """This RE2 pattern matches in no reply or tool call."""
    max_length: Column | NonNegativeInt | None = None
    """The most characters that the answer may have."""
    tools_called: Column | tuple[Name | ExpectedCall, ...] | None = None
    """Each of these tools was called, in any order. An empty list allows no call."""

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if not self.given:
            raise ValueError(f"give one of {', '.join(type(self).model_fields)}")
        return self

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if value is not None}

    @property
    def given(self) -> dict[str, Any]:
        return {kind: value for kind, value in self if value is not None}

    @property
    def columns(self) -> list[Column]:
        return [value for value in self.given.values() if isinstance(value, Column)]


class Bound(NamedTuple):
    """A requirement such as `>= 0.9`."""

    sign: str
    limit: float

    @classmethod
    def of(cls, rule: str) -> "Bound | None":
        if not (found := _COMPARISON.fullmatch(rule)):
            return None
        return cls(found[1], float(found[2]) / (100 if found[3] else 1))

    @property
    def is_minimum(self) -> bool:
        return self.sign.startswith(">")

    def holds(self, value: float) -> bool:
        if value == self.limit:
            return self.sign.endswith("=")
        return value > self.limit if self.is_minimum else value < self.limit


def _requirement(rule: str) -> str:
    if (rule := rule.strip()) not in ("all", "no_worse", "any") and not Bound.of(rule):
        raise ValueError(f'give all, no_worse, any or a comparison such as ">= 0.9", not {rule!r}')
    return rule


Required = Annotated[str, AfterValidator(_requirement)]
