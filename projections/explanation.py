"""From a model's figures back to the questions, ballots, reasons and events behind them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.compute as pc

from peerjury.events.conversation import ANSWER_FIELDS, exchange, question_of
from peerjury.events.errors import BadInput, suggest
from peerjury.events.plan.rules import Figure, Rules
from peerjury.events.schema import Mode, Role
from peerjury.projections.common.convertible import Result
from peerjury.projections.common.grouping import group_by
from peerjury.projections.fitting import fitted, one_thread
from peerjury.projections.judging.panel import Panel
from peerjury.projections.ranking.matches import tally
from peerjury.projections.ranking.standings import Standing
from peerjury.projections.report import Report, report_of
from peerjury.projections.scores.coded import Battles, Marks
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.uncertainty import figure
from peerjury.projections.tables import Tables
from peerjury.projections.truth.disagreements import AsJudge, as_judge

if TYPE_CHECKING:
    from peerjury.projections.audit.figures import Cell, Flag, Placing
    from peerjury.projections.jury.verdicts import Verdict


@dataclass(frozen=True)
class ExplainedBallot:
    """What one judge said of the model's answer. `seq` is the event that holds it."""

    seq: int
    question: str | None
    trial: int
    judge: str | None
    role: Role
    mode: Mode
    position: int | None
    score: float | None
    opponent: str | None
    """The other side of a battle."""
    wins: int
    losses: int
    ties: int
    weight: float
    """Its judge's weight times its category's; 0 if it does not count."""
    left_out: str | None
    """Why it is not in the peer score, or for a battle, among the matches."""
    reason: str | None
    flags: list[str]


@dataclass(frozen=True)
class Answered:
    """The model on one trial of a question."""

    question: str | None
    trial: int
    text: str | None
    category: str | None
    question_seq: int | None
    answer: str | None
    answer_seq: int | None
    mean_score: float | None
    win_rate: float | None


@dataclass(frozen=True)
class Missed:
    """A failure that cost the model an answer or a ballot."""

    seq: int
    question: str | None
    model: str
    step: str
    reason: str
    message: str


@dataclass(frozen=True)
class Explanation(Result):
    """The fields are the keys of `explain --format json`."""

    model: str
    simulated: bool
    warnings: list[str]
    ranked_by: Figure
    standing: Standing | None
    questions: list[Answered]
    """The model's worst first."""
    ballots: list[ExplainedBallot]
    failures: list[Missed]
    verdicts: "list[Verdict]"
    placing: "Placing | None"
    """For an audit's target, like the two that follow."""
    matrix: "list[Cell]"
    flags: "list[Flag]"
    as_judge: AsJudge | None
    """Where it and people disagree. None for a model that judged nothing."""

    def on(self, question: str) -> "Explanation":
        """Keep only what concerns one question."""
        known = {row.question for row in self.questions if row.question}
        known |= {row.question for row in self.failures if row.question}
        differing = self.as_judge.disagreements if self.as_judge else []
        known |= {row.question for row in differing}
        if question not in known:
            hint = suggest(question, known)
            what = (
                "nothing" if self.standing or not self.as_judge else "no disagreement with people"
            )
            raise BadInput(f"{self.model} has {what} on a question {question!r}. {hint}")
        parts = ("questions", "ballots", "failures", "verdicts")
        kept: dict[str, Any] = {
            part: [row for row in getattr(self, part) if row.question == question] for part in parts
        }
        if self.as_judge:
            there = [row for row in differing if row.question == question]
            kept["as_judge"] = replace(self.as_judge, disagreements=there)
        return replace(self, **kept)


def explain(tables: Tables, model: str, rules: Rules | None = None) -> Explanation:
    with one_thread():
        fits = fitted(tables, rules)
        report = report_of(fits, breakdowns=False)
    counted, audit = fits.counted, report.audit
    model = _resolved(model, report, counted.scores.rules)
    standing = next((row for row in report.final_standings if row.model == model), None)
    ballots = []
    if standing:
        code = counted.scores.models.index(model)
        ballots = sorted([*_marks(counted, code), *_battles(counted, code)], key=lambda b: b.seq)
    failures = [
        Missed(*(row[key] for key in ("seq", "question", "model", "step", "reason", "message")))
        for row in tables.read("failures").to_pylist()
        if model in row["subjects"] or (row["model"], row["step"]) == (model, "answer")
    ]
    verdicts = [verdict for verdict in report.verdicts if verdict.model == model]
    decided = {(v.question, v.trial): v.decision.score for v in verdicts if v.decision}
    return Explanation(
        model=model,
        simulated=report.simulated,
        warnings=report.warnings,
        ranked_by=report.ranked_by,
        standing=standing,
        questions=_questions(counted, model, ballots, decided) if standing else [],
        ballots=ballots,
        failures=failures,
        verdicts=verdicts,
        placing=next((p for p in audit.ranking if p.target == model), None) if audit else None,
        matrix=[cell for cell in audit.matrix if cell.target == model] if audit else [],
        flags=[flag for flag in audit.flags if flag.target == model] if audit else [],
        as_judge=as_judge(Panel(fits.judged.counted.scores), model),
    )


def _resolved(name: str, report: Report, rules: Rules) -> str:
    targets = report.audit.ranking if report.audit else []
    known = {row.name: row.target for row in targets} | {row.target: row.target for row in targets}
    known |= {row.model: row.model for row in report.standings}
    known = {row.judge: row.judge for row in report.judges} | known
    if name in known:
        return known[name]
    if name in rules.exclude.models:
        raise BadInput(f"The rules exclude {name!r}. Take it out of exclude.models to explain it.")
    if name in rules.exclude.judges:
        raise BadInput(f"The rules exclude {name!r}. Take it out of exclude.judges to explain it.")
    raise BadInput(f"This run has no model or judge {name!r}. {suggest(name, known)}")


def _facts(counted: WeightedScores, rows: Marks | Battles, *more: str) -> Iterator[dict[str, Any]]:
    """Yield the fields that scores and battles share, and any `more` columns."""
    scores = counted.scores
    columns = ["seq", "question", "judge", "role", "mode", "reason", *more]
    table = scores.tables.read("marks" if isinstance(rows, Marks) else "battles", columns)
    weights = counted.weight(rows) * scores.counts(rows)
    for row, weight, own in zip(table.take(rows.row).to_pylist(), weights, rows.own, strict=True):
        left_out = None
        if row["role"] not in ("peer", "juror"):
            left_out = f"cast as {row['role']}"
        elif row["mode"] != "blind":
            left_out = f"{row['mode']} mode"
        elif not weight:
            left_out = "self-judgment" if own and scores.rules.exclude_self else "weighs 0"
        yield row | {"weight": figure(weight), "left_out": left_out}


def _marks(counted: WeightedScores, model: int) -> Iterator[ExplainedBallot]:
    every = counted.marks
    beside = every[np.isin(every.ballot, every.ballot[every.model == model])]
    mine = beside.model == model
    counts = np.transpose(tally(beside))[mine].tolist()
    record = dict(zip(beside.row[mine].tolist(), counts, strict=True))
    for marks in (counted.scores.marks, counted.scores.unscored):
        own = marks[marks.model == model]
        for at, facts in enumerate(_facts(counted, own, "trial", "position", "flags", "rejected")):
            score, rejected = figure(own.score[at]), facts.pop("rejected")
            if score is None:
                why = "no score" if rejected is None else f"invalid score {rejected}"
                facts |= {"left_out": why, "weight": 0.0}
            elif own.anchor[at]:
                facts["left_out"] = facts["left_out"] or "anchor"
            wins, ties, losses = record.get(int(own.row[at]), (0, 0, 0))
            yield ExplainedBallot(
                **facts, score=score, opponent=None, wins=wins, losses=losses, ties=ties
            )


def _battles(counted: WeightedScores, model: int) -> Iterator[ExplainedBallot]:
    every = counted.scores.battles
    battles = every[(every.first == model) | (every.second == model)]
    first = battles.first == model
    results = np.where(first, battles.result, 1 - battles.result).tolist()
    opponents = np.where(first, battles.second, battles.first)
    for at, facts in enumerate(_facts(counted, battles, "trial_a", "trial_b")):
        trials = facts.pop("trial_a"), facts.pop("trial_b")
        yield ExplainedBallot(
            **facts,
            trial=trials[0] if first[at] else trials[1],
            position=1 if first[at] else 2,
            score=None,
            opponent=counted.scores.models[opponents[at]],
            wins=int(results[at] == 1),
            losses=int(results[at] == 0),
            ties=int(results[at] == 0.5),
            flags=[],
        )


def _questions(
    counted: WeightedScores,
    model: str,
    ballots: Sequence[ExplainedBallot],
    decided: Mapping[tuple[str, int], float],
) -> list[Answered]:
    """List the worst first, by a person's decision where there is one."""
    tables = counted.scores.tables
    asked = tables.read("questions").to_pylist()
    about = {row["question"]: row for row in asked}
    given = tables.read("answers", ["question", "model", "trial", *ANSWER_FIELDS, "seq"])
    own = given.filter(pc.field("model") == model).to_pylist()
    answers = {(row["question"], row["trial"]): row for row in own}
    cast = group_by(ballots, lambda ballot: (ballot.question, ballot.trial))
    found = []
    for key in answers.keys() | cast.keys():
        name, trial = key
        if name in counted.scores.rules.exclude.questions:
            continue
        question, answer, said = about.get(name, {}), answers.get(key, {}), cast.get(key, [])
        scored = [(b.score, b.weight) for b in said if b.score is not None and not b.left_out]
        games = sum(b.weight * (b.wins + b.losses + b.ties) for b in said)
        points = sum(b.weight * (b.wins + b.ties / 2) for b in said)
        whole = exchange(question_of({**question, "question": name or ""}), answer)
        found.append(
            Answered(
                question=name,
                trial=trial,
                text=whole.question or None,
                category=question.get("category"),
                question_seq=question.get("seq"),
                answer=whole.answer if answer else None,
                answer_seq=answer.get("seq"),
                mean_score=figure(fmean(*zip(*scored, strict=True))) if scored else None,
                win_rate=figure(points / games) if games else None,
            )
        )

    def standing(row: Answered) -> tuple[float, float, str, int]:
        stands = decided.get((row.question or "", row.trial), row.mean_score)
        score, rate = (np.inf if x is None else x for x in (stands, row.win_rate))
        return score, rate, row.question or "", row.trial

    return sorted(found, key=standing)
