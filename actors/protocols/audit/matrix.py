"""How an audit's framework is put to a model, and how its matrix is read back.

Every cell is read by itself, so a malformed one costs no other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from peerjury.actors.calls import object_of
from peerjury.actors.judges.reading.errors import Unreadable
from peerjury.actors.judges.reading.lenient import Repeated
from peerjury.actors.judges.reading.replies import json_values
from peerjury.events.base import storable
from peerjury.events.claims import Claim
from peerjury.events.plan.audit import AuditSpec, Factor
from peerjury.projections.audit.matrix import metric_named
from peerjury.projections.audit.values import read_amount

_CHOICES = {
    "source_type": ("primary", "aggregator", "none"),
    "label": ("verified", "estimated", "missing"),
}
_SPELLINGS = {
    "value": ("value",),
    "denominator": ("denominator", "unit"),
    "source": ("source", "url"),
    "source_type": ("source_type",),
    "label": ("label", "status"),
    "as_of": ("as_of", "date"),
    "reason": ("reason",),
}
NUMBER = {"anyOf": [{"type": "number"}, {"type": "null"}]}


@dataclass(frozen=True)
class ShownFactor:
    """A factor as templates see it."""

    name: str
    weight: str
    metrics: Sequence[str]
    asks: str
    formula: str


def asks(factor: Factor) -> str:
    basis = f", on the basis {factor.denominator!r}" if factor.denominator else ""
    return factor.description or f"the figure{'' if factor.anchor else ', from 0 to 100'}{basis}"


def shown_factors(spec: AuditSpec) -> list[ShownFactor]:
    return [
        ShownFactor(name, f"{factor.weight:g}", factor.metrics, asks(factor), _formula(factor))
        for name, factor in spec.factors.items()
    ]


def _formula(factor: Factor) -> str:
    higher = factor.better == "higher"
    if factor.anchor is None:
        return "value" if higher else "100 - value"
    ratio = f"value / {factor.anchor:.12g}" if higher else f"{factor.anchor:.12g} / value"
    return f"100 * {ratio}, at most 100"


def matrix_schema(metrics: Sequence[str]) -> dict[str, Any]:
    # Plain strings: some providers limit how many nullable fields a schema may have.
    fields = {
        name: {"type": "string"} | ({"enum": list(_CHOICES[name])} if name in _CHOICES else {})
        for name in _SPELLINGS
        if name != "reason"
    }
    cells = object_of(dict.fromkeys(metrics, object_of(fields)))
    return object_of({"cited": {"type": "string"}, "metrics": cells})


def _text(given: object) -> str | None:
    if isinstance(given, Repeated):
        return " or ".join(f"({_text(each)})" for each in given.values)
    if isinstance(given, dict | list):
        return orjson.dumps(_plain(given)).decode()
    text = "" if given is None else storable(str(given)).strip()
    return None if text.casefold() in ("", "null") else text


def _plain(given: object) -> object:
    if isinstance(given, dict):
        return {storable(key): _text(value) for key, value in given.items()}
    return [_text(each) for each in given] if isinstance(given, list) else given


def _fields(given: object) -> dict[str, object]:
    return (
        {key.casefold(): content for key, content in given.items()}
        if isinstance(given, dict)
        else {}
    )


def _cells(given: object, metrics: Sequence[str]) -> Iterator[tuple[str, object]]:
    """Yield metrics with their cells, whether keyed, listed, or grouped under factors."""
    if isinstance(given, list):
        for each in given:
            yield from _cells(each, metrics)
    elif named := metric_named(_text(_fields(given).get("metric")) or "", metrics):
        yield named, given
    else:
        for key, content in _fields(given).items():
            inner = [] if "value" in _fields(content) else list(_cells(content, metrics))
            metric = metric_named(key, metrics)
            yield from inner or ([(metric, content)] if metric else [])


def _claim(metric: str, cell: object) -> Claim:
    fields = _fields(cell) if isinstance(cell, dict) else {"value": cell}
    said: dict[str, Any] = {
        name: next(filter(None, (_text(fields.get(key)) for key in keys)), None)
        for name, keys in _SPELLINGS.items()
    }
    for name, choices in _CHOICES.items():
        chosen = (said[name] or "").casefold()
        said[name] = chosen if chosen in choices else None
    return Claim(metric=metric, **said)


def read_matrix(
    reply: str, metrics: Sequence[str], quoted: Sequence[str] = ()
) -> tuple[str | None, tuple[Claim, ...]]:
    """Return the name cited, and a claim for each metric. Of several matrices, the last stands."""
    cited = None
    cells: dict[str, object] = {}
    for value in json_values(reply, quoted=quoted):
        fields = _fields(value)
        names = (_text(fields.get(key)) for key in ("cited", "id", "model"))
        cited = next(filter(None, names), cited)
        cells.update(_cells(value, metrics))
    if not cells:
        raise Unreadable(f"The reply holds none of the metrics {', '.join(metrics)}.")
    return cited, tuple(_claim(metric, cells.get(metric)) for metric in metrics)


@dataclass(frozen=True)
class Scoring:
    """What an evaluator makes of its own matrix."""

    total: float | None
    rejected: str | None
    factors: dict[str, float]
    weights: dict[str, float]


def read_scoring(reply: str, factors: Sequence[str]) -> Scoring:
    stated = [fields for fields in map(_fields, json_values(reply)) if "total" in fields]
    if not stated:
        raise Unreadable("The reply holds no total.")

    def amounts(key: str) -> dict[str, float]:
        given = _fields(stated[-1].get(key)).items()
        read = {metric_named(name, factors) or name: read_amount(_text(n)) for name, n in given}
        return {storable(name): amount for name, amount in read.items() if amount is not None}

    typed, weights = _text(stated[-1]["total"]), amounts("weights")
    total = read_amount(typed, percent=True)
    if sum(weights.values()) > 10:  # They are percentages.
        weights = {name: weight / 100 for name, weight in weights.items()}
    return Scoring(total, typed if total is None else None, amounts("factors"), weights)
