"""People's part in a jury: deciding an item, and the minimum score that gates a build."""

from collections.abc import Sequence
from dataclasses import dataclass

from peerjury.events.base import digest, storable
from peerjury.events.errors import BadInput, PeerjuryError, suggest
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import AnswerId, JudgmentCast, Mark
from peerjury.events.store import Location
from peerjury.events.writer import LogWriter
from peerjury.projections.cache import open_tables
from peerjury.projections.common.grouping import group_by
from peerjury.projections.fitting import rules_in_force
from peerjury.projections.jury.cases import JuryCase, Ruling, read_cases
from peerjury.projections.jury.verdicts import (
    JurySummary,
    Verdict,
    has_jury,
    jury_summary,
    most_disputed,
    verdicts,
)
from peerjury.projections.scores.coded import unanswered
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.tables import Tables
from peerjury.report.cases import exchanges

ANYONE = "reviewer"

_WAIT_S = 2


class AlreadyDecided(PeerjuryError):
    """A decision stands that the person has not seen."""

    def __init__(self, standing: Ruling) -> None:
        why = f": “{standing.reason}”" if standing.reason else "."
        super().__init__(f"{standing.by} has already decided this item, at {standing.score:g}{why}")
        self.standing = standing


@dataclass(frozen=True)
class Shortfall:
    """An item that does not pass the gate."""

    question: str
    model: str
    trial: int
    score: float | None
    why: str


@dataclass(frozen=True)
class Gate:
    """Whether every item reaches a minimum score. A run without items does not pass."""

    min_score: float
    passed: bool
    shortfalls: tuple[Shortfall, ...]


@dataclass(frozen=True)
class Review:
    """The verdicts that wait for a person, most disputed first."""

    simulated: bool
    queue: tuple[Verdict, ...]
    summary: JurySummary
    gate: Gate | None


@dataclass(frozen=True)
class Item:
    """A verdict with the texts that a person needs to decide it, where the log has them."""

    verdict: Verdict
    question_text: str | None
    answer: str | None


def review(run: Location, rules: Rules | None = None, min_score: float | None = None) -> Review:
    tables = _jury_tables(run)
    rules = rules_in_force(tables, rules)
    found = verdicts(tables, rules)
    failed = _failed(tables, rules, found)
    return Review(
        tables.simulated,
        tuple(most_disputed(found)),
        jury_summary(tables, rules, found),
        None if min_score is None else gate(found, min_score, tables.scale, failed),
    )


def _failed(tables: Tables, rules: Rules, found: Sequence[Verdict]) -> list[Shortfall]:
    """Return the items that have no verdict because their answer failed."""
    failed = unanswered(tables, tables.read("failures")) - {each.id for each in found}
    return [
        Shortfall(question, model, trial, None, "its answer failed")
        for question, model, trial in sorted(failed)
        if question not in rules.exclude.questions and model not in rules.exclude.models
    ]


def item(
    run: Location,
    question: str,
    model: str | None,
    rules: Rules | None = None,
    trial: int | None = None,
) -> Item:
    tables = _jury_tables(run)
    case = _case(tables, question, model, trial)
    key = AnswerId(question, case.model, case.trial)
    whole = exchanges(tables, {key})[key]
    for verdict in verdicts(tables, rules_in_force(tables, rules)):
        if verdict.id == key:
            return Item(verdict, whole.question or None, whole.answer or None)
    raise BadInput(f"The rules exclude {question!r} by {key.model!r}. Take it out of `exclude`.")


def _jury_tables(run: Location) -> Tables:
    tables = open_tables(run)
    if not has_jury(tables):
        raise BadInput(
            f"{run} has no jury, so there is nothing to review. Run a plan with `jury:`, "
            "or import scores with such a --plan."
        )
    return tables


def decide(
    run: Location,
    question: str,
    model: str | None,
    score: float,
    reason: str | None = None,
    person: str = ANYONE,
    *,
    trial: int | None = None,
    seen: int | None = None,
) -> JudgmentCast:
    """Record a person's score for an item, which overrides its verdict and any earlier decision.

    `model` and `trial` may be None where there is only one. Raises `BadInput` for an unknown item
    or a score off the run's scale, and `RunLocked` while another process writes to the run.
    `seen` is the event of the decision that the person knows of, or 0 for none. If another one
    stands, nothing is written and `AlreadyDecided` is raised.
    """
    tables = _jury_tables(run)
    _require_on_scale(score, tables.scale, "The score")
    if not (person := storable(person).strip()):
        raise BadInput("A decision needs the name of the person who made it.")
    case = _case(tables, question, model, trial)
    mark = Mark(
        model=case.model, trial=case.trial, score=score, reason=storable(reason) if reason else None
    )
    with LogWriter(run, wait_s=_WAIT_S) as log:
        if log.head != tables.head:
            case = _case(open_tables(run), question, mark.model, mark.trial)
        if case.decision and seen not in (None, case.decision.seq):
            raise AlreadyDecided(case.decision)
        decision = JudgmentCast(
            work_id=digest("decision", log.head.hash),
            question=question,
            judge=person,
            role="person",
            mode="named",
            marks=(mark,),
        )
        log.append([decision])
    return decision


def _case(tables: Tables, question: str, model: str | None, trial: int | None) -> JuryCase:
    cases = read_cases(read_scores(tables, Rules()))
    authors = group_by((case for case in cases if case.question == question), lambda c: c.model)
    if not authors:
        known = {case.question for case in cases}
        raise BadInput(f"The run has no item {question!r}. {suggest(question, known)}")
    if model is None and len(authors) > 1:
        raise BadInput(f"{question!r} has several answers. Name the model: {', '.join(authors)}.")
    if model is not None and model not in authors:
        raise BadInput(f"{question!r} has no answer by {model!r}. {suggest(model, authors)}")
    trials = authors[model or next(iter(authors))]
    if len(found := [case for case in trials if trial in (None, case.trial)]) != 1:
        numbers = ", ".join(str(case.trial) for case in trials)
        raise BadInput(
            f"{trials[0].model}'s trials of {question!r} are {numbers}. Name one of them."
        )
    return found[0]


def _require_on_scale(score: float, scale: tuple[float, float], what: str) -> None:
    low, high = scale
    if isinstance(score, bool) or not isinstance(score, int | float) or not low <= score <= high:
        raise BadInput(f"{what} {score!r} is off this run's scale. Give {low:g} to {high:g}.")


def gate(
    found: Sequence[Verdict],
    min_score: float,
    scale: tuple[float, float],
    failed: Sequence[Shortfall] = (),
) -> Gate:
    """Hold each item to a minimum. One that too few jurors judged does not pass.

    An answer that a fallback replaced is not held to it; the fallback's answer is.
    """
    _require_on_scale(min_score, scale, "The minimum score")
    shortfalls = list(failed)
    for verdict in found:
        if verdict.settled_by == "fallback":
            continue
        if verdict.score is None or not (verdict.quorate or verdict.settled_by):
            why = "too few jurors judged it" if verdict.opinions else "unjudged"
        elif verdict.flaw:
            why = verdict.flaw
        elif verdict.score < min_score:
            why = f"under {min_score:g}"
        else:
            continue
        shortfalls.append(Shortfall(*verdict.id, verdict.score, why))
    return Gate(min_score, bool(found) and not shortfalls, tuple(shortfalls))
