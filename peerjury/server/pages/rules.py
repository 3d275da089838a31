"""The rules that a reader sets in the browser. They live in the address, so links carry them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from peerjury.events.errors import BadInput
from peerjury.events.plan.places import Places
from peerjury.events.plan.rules import Rules, rule_changes
from peerjury.plans.documents import validated
from peerjury.plans.loading import load_rules
from peerjury.projections.report import Report

_MENUS = {
    "rank_by": (
        "Rank by",
        {
            "adjusted_score": "adjusted score",
            "peer_score": "peer score",
            "elo": "Elo",
            "win_rate": "win rate",
        },
    ),
    "judge_weights": (
        "Weigh judges",
        {
            "equal": "equally",
            "by_lab": "by lab",
            "peer_rank": "by their own rank",
            "reliability": "by reliability",
            "fitted": "by people's labels or references",
        },
    ),
    "exclude_self": ("Self-judgments", {"true": "leave out", "false": "count"}),
    "failed_answers": ("Failed answers", {"exclude": "leave out", "lowest": "score lowest"}),
}

_RULES = "The rules"


def menus(reports: Sequence[Report]) -> dict[str, tuple[str, dict[str, str]]]:
    """Return each menu's label and options. A grade is offered only if every run has it."""
    label, figures = _MENUS["rank_by"]
    first, *others = [dict(_grades(report)) for report in reports] or [{}]
    shared = {name: text for name, text in first.items() if all(name in each for each in others)}
    return _MENUS | {"rank_by": (label, figures | shared)}


def _grades(report: Report) -> Iterator[tuple[str, str]]:
    if report.truth and report.truth.references and report.truth.references.questions:
        yield "accuracy", "accuracy"
    if report.checks:
        yield "pass_rate", "passing every check"
    yield from ((row.check, f"passing {row.check}") for row in report.checks)


def addressed_rules(query: Mapping[str, str]) -> Rules | None:
    picked = {name: query[name] for name in _MENUS if query.get(name)}
    return typed_rules(picked, query.get("rules", ""))


def typed_rules(picked: Mapping[str, str], text: str) -> Rules | None:
    """Lay what a reader typed over what they picked from the menus. Raises `BadInput`."""
    rules = validated(picked, Rules, Places(_RULES)) if picked else None
    if not text.strip():
        return rules
    # Through a file, so that it is read exactly as `--rules` is, with the same limits and messages.
    with TemporaryDirectory() as folder:
        path = Path(folder, "rules.yaml")
        path.write_text(text, encoding="utf-8")
        try:
            return load_rules(path).over(rules)
        except BadInput as error:
            raise BadInput(str(error).replace(str(path), _RULES)) from None


def as_file(rules: Rules | None) -> str:
    """Write only the keys that were set, so that `--rules` leaves the plan its others."""
    given = (rules or Rules()).model_dump(mode="json", exclude_unset=True)
    return yaml.safe_dump(given, allow_unicode=True, sort_keys=False)


def in_words(rules: Rules | None) -> str:
    """Say which rules a reader set, if any."""
    given = rule_changes({}, (rules or Rules()).model_dump(mode="json", exclude_unset=True))
    return f"Under the rules {'; '.join(given)}." if given else ""
