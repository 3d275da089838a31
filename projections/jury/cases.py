"""The cases before a jury: for each answer, what its jurors, arbiters and people said."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from peerjury.events.ballots import COPIED, GAVE
from peerjury.events.errors import BadInput, suggest
from peerjury.events.plan.jury import FAILURE_WEIGHTS, NO_FAULT, TAXONOMY, Juror, category_name
from peerjury.events.schema import AnswerId
from peerjury.projections.common.grouping import group_by
from peerjury.projections.scores.coded import ARBITER, PERSON, Marks, Scores, answer_ids
from peerjury.projections.scores.scale import row_scales
from peerjury.projections.tables import Tables, written_answers
from peerjury.projections.warnings.caveats import answers_with_media

UNHEARD = "Not heard yet."

MEDIA_UNSEEN = "the jurors were not shown its images or other media"
BLANK = "the answer is blank"
SCORE_LOST = "a juror's score was off the scale, or may be copied from the answer"

_COLUMNS = ("seq", "work_id", "judge", "mode", "reason", "flags", "rejected", "experiment", "round")
_RULING = ("judge", "score", "reason", "experiment", "seq")
_UNKNOWN = "(unknown)"

_Row = dict[str, Any]


@dataclass(frozen=True)
class Opinion:
    """What one juror said of one answer. Repeated ballots count as one, with their mean."""

    juror: str
    score: float
    weight: float
    """Its share in the weighted score, before the weights are summed to 1."""
    reason: str | None
    failure_categories: tuple[str, ...]
    seq: int


@dataclass(frozen=True)
class Absence:
    """A juror who gave no score, and why."""

    juror: str
    why: str


@dataclass(frozen=True)
class Ruling:
    """An arbiter's or a person's score."""

    by: str
    score: float
    reason: str | None
    experiment: str | None
    seq: int


@dataclass(frozen=True)
class JuryCase:
    question: str
    model: str
    trial: int
    category: str | None
    opinions: tuple[Opinion, ...]
    absent: tuple[Absence, ...]
    rulings: tuple[Ruling, ...]
    decision: Ruling | None
    flaws: tuple[str, ...] = ()
    """Why the opinions cannot settle it, however well they agree."""


def read_cases(scores: Scores) -> list[JuryCase]:
    """Return a case for each answer that was given or judged, by question, model and trial."""
    tables, rules = scores.tables, scores.rules
    marks = scores.marks[~scores.marks.anchor]
    judged = _by_item(scores, marks[marks.blind])
    ruled = _by_item(scores, marks[marks.role == ARBITER])
    decided = _by_item(scores, marks[marks.role == PERSON])
    (absences, unusable), pictured = _absences(scores), answers_with_media(tables)
    weigh = _weigher(
        scores, (flag for rows in judged.values() for r in rows for flag in r["flags"])
    )
    scale_of = row_scales(tables)
    for rows_of_item in (*ruled.values(), *decided.values()):
        for row in rows_of_item:
            row["score"] = round(scale_of(row).convert(row["score"], scores.scale), 9)
    # An imported table's jurors are those in its rows, whatever models its plan may list.
    planned = (
        [each.name for each in tables.plan.with_role("judge")] if tables.kind == "jury" else []
    )
    unwanted = set(rules.exclude.questions), set(rules.exclude.models)
    retired, cases = tables.plan.retired, []
    given = answered(tables)
    unjudged = answer_texts(tables, given - judged.keys())
    blank = {item for item, text in unjudged.items() if not text.strip()}
    for item in sorted({*judged, *absences, *given}):
        question, model, trial = item
        if question in unwanted[0] or model in unwanted[1]:
            continue
        barred = {*rules.exclude.judges, model if rules.exclude_self else None}
        ballots = (row for row in judged.get(item, ()) if row["judge"] not in barred)
        rows = group_by(ballots, lambda row: row["judge"])
        missing = dict.fromkeys(planned, UNHEARD) | absences.get(item, {})
        flaws = {MEDIA_UNSEEN: item in pictured, SCORE_LOST: unusable[item] - barred - set(rows)}
        flaws[BLANK] = item in blank
        task = scores.category_of.get(question)
        cases.append(
            JuryCase(
                question,
                model,
                trial,
                task,
                tuple(_opinion(juror, own, task, weigh) for juror, own in sorted(rows.items())),
                tuple(
                    Absence(juror, why)
                    for juror, why in sorted(missing.items())
                    if juror not in rows and juror not in barred and juror not in retired
                ),
                _last_words(ruled.get(item, [])),
                _decision(decided.get(item, [])),
                tuple(flaw for flaw, found in flaws.items() if found),
            )
        )
    return cases


def answered(tables: Tables) -> set[AnswerId]:
    """Return the items whose answer is in the log."""
    return set(answer_ids(written_answers(tables)))


def answer_texts(tables: Tables, items: set[AnswerId]) -> dict[AnswerId, str]:
    """Return the texts of some answers, without making Python strings of all the others."""
    if not items:
        return {}
    answers = tables.read("answers", [*AnswerId._fields, "role", "text"])
    rows = enumerate(zip(answer_ids(answers), answers["role"].to_pylist(), strict=True))
    return {
        item: answers["text"][row].as_py()
        for row, (item, role) in rows
        if item in items and role != "arbiter"
    }


def _by_item(scores: Scores, marks: Marks) -> dict[AnswerId, list[_Row]]:
    marks = marks[marks.question < len(scores.questions)]
    if not len(marks):
        return {}
    marks = marks[np.argsort(marks.row)]
    rows = scores.tables.read("marks", [*_COLUMNS, "trial", "scale"]).take(marks.row).to_pylist()
    columns = marks.question.tolist(), marks.model.tolist(), marks.score.tolist()
    found: dict[AnswerId, list[_Row]] = defaultdict(list)
    for row, question, model, score in zip(rows, *columns, strict=True):
        row.update(score=score, judge=row["judge"] or _UNKNOWN)
        found[AnswerId(scores.questions[question], scores.models[model], row["trial"])].append(row)
    return found


def _absences(scores: Scores) -> tuple[dict[AnswerId, dict[str, str]], dict[AnswerId, set[str]]]:
    """Return why each juror has no score, and the jurors who gave one that was set aside."""
    found: dict[AnswerId, dict[str, str]] = defaultdict(dict)
    unusable: dict[AnswerId, set[str]] = defaultdict(set)
    for item, rows in _by_item(scores, scores.unscored[scores.unscored.blind]).items():
        for row in rows:
            given = row["rejected"]
            why = f"The score {given} is not valid." if given else "It gave no score."
            found[item][row["judge"]] = why
            if given:
                unusable[item].add(row["judge"])
    for row in scores.tables.read("failures").to_pylist():
        if row["role"] in ("juror", "peer") and row["mode"] == "blind" and row["question"]:
            for model in row["subjects"]:
                item = AnswerId(row["question"], model, row["trial"])
                found[item][row["model"]] = row["message"]
                if row["reason"] == COPIED or GAVE in row["message"]:
                    unusable[item].add(row["model"])
    return found, unusable


_Weigher = Callable[[str, str | None, Sequence[str]], float]


def _weigher(scores: Scores, cited: Iterable[str]) -> _Weigher:
    """Return the weight of a juror who, on a task, cited some categories."""
    rules, spec = scores.rules.jury, scores.tables.plan.jury
    planned = spec.jurors if spec else {}
    everyone = {*scores.judges, *scores.rules.exclude.judges, *planned}
    _require("jurors", rules.jurors, everyone | {each.name for each in scores.tables.plan.models})
    changed = {category_name(name): weight for name, weight in rules.failure_weights.items()}
    taxonomy = spec.taxonomy if spec else TAXONOMY
    _require("failure_weights", changed, {*taxonomy, *map(category_name, set(cited))})
    gravity = FAILURE_WEIGHTS | changed
    standing = _judge_weights(scores)
    jurors = {
        name: planned.get(name, Juror()).model_copy(update=juror.model_dump(exclude_unset=True))
        for name, juror in rules.jurors.items()
    }
    weights = {name: juror.weight for name, juror in (planned | jurors).items()}
    fields = {name: set(map(category_name, j.expertise)) for name, j in (planned | jurors).items()}

    def weigh(juror: str, task: str | None, categories: Sequence[str]) -> float:
        weight = weights.get(juror, 1) * standing.get(juror, 1)
        if juror in fields and not fields[juror].isdisjoint(
            [category_name(task or ""), *categories]
        ):
            weight *= rules.expertise_boost
        otherwise = rules.default_failure_weight
        return weight * max(
            (gravity.get(name, otherwise) for name in categories), default=otherwise
        )

    return weigh


def _require(rule: str, names: Iterable[str], known: set[str]) -> None:
    for name in sorted(set(names) - known):
        raise BadInput(f"jury.{rule}: the run has no {name!r}. {suggest(name, known)}")


def _judge_weights(scores: Scores) -> dict[str, float]:
    rule = scores.rules.judge_weights
    if isinstance(rule, dict) or rule == "equal":
        return rule if isinstance(rule, dict) else {}
    from peerjury.projections.truth.weights import judge_weights

    shares = judge_weights(scores)
    relative = shares * np.count_nonzero(shares) / (shares.sum() or 1)
    return dict(zip(scores.judges, relative.tolist(), strict=False))


def _opinion(juror: str, rows: list[_Row], task: str | None, weigh: _Weigher) -> Opinion:
    cited = sorted({category_name(flag) for row in rows for flag in row["flags"]} - NO_FAULT)
    reasons = sorted({row["reason"] for row in rows if (row["reason"] or "").strip()})
    return Opinion(
        juror=juror,
        score=fmean(row["score"] for row in rows),
        weight=round(weigh(juror, task, cited), 12),
        reason="\n\n".join(reasons) or None,
        failure_categories=tuple(cited),
        seq=rows[-1]["seq"],
    )


def _last_words(rows: list[_Row]) -> tuple[Ruling, ...]:
    last = {
        (row["experiment"] or "", row["judge"]): Ruling(*(row[key] for key in _RULING))
        for row in sorted(rows, key=lambda row: row["round"] or 0)
    }
    return tuple(last[key] for key in sorted(last))


def _decision(rows: list[_Row]) -> Ruling | None:
    """The latest decision made in review stands. Failing that, people's other scores average."""
    reviewed = [row for row in rows if row["work_id"] and row["mode"] != "blind"]
    people = _last_words(reviewed[-1:] or rows)
    if len(people) < 2:
        return people[0] if people else None
    names = ", ".join(each.by for each in people)
    return Ruling(names, fmean(each.score for each in people), None, None, rows[-1]["seq"])
