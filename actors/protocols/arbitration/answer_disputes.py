"""A tournament or a jury before arbiters: disputed answers, with no author or judge named."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from peerjury.actors.calls import Prompt
from peerjury.actors.judges.judge import DisputeBallot
from peerjury.actors.judges.model import ArbiterJudge
from peerjury.actors.judges.reading.shapes import labels
from peerjury.actors.protocols.arbitration.disputes import (
    ArbitrationCase,
    ArbitrationRound,
    Finding,
    Findings,
    one_line,
)
from peerjury.actors.protocols.ballots import Entry, judgment
from peerjury.actors.protocols.masking import MASK, mask, unlisted_author
from peerjury.actors.protocols.rehearsal import ANSWER, QUESTION
from peerjury.actors.protocols.work import Setup, Work, work_id
from peerjury.events.base import digest
from peerjury.events.conversation import (
    ANSWER_FIELDS,
    attached_to,
    exchange,
    needed_to_judge,
    question_of,
)
from peerjury.events.messages.types import Attachment
from peerjury.events.plan.judging import JudgedSection
from peerjury.events.schema import AnswerId, Event, JudgmentCast, QuestionAsked
from peerjury.projections.arbiters.disputes import Dispute, PanelMeans
from peerjury.projections.arbiters.rulings import battle_result
from peerjury.projections.jury.cases import BLANK
from peerjury.projections.jury.verdicts import has_jury, verdicts
from peerjury.projections.scores.coded import Scores

DEFAULT_DISPUTES = 20
_MOST_OPINIONS = 15
_WHOLE = "ruling"
"""The one cell of such a case."""
_SIDES_OF_A_SCORE = "the answer deserves a high score", "the answer deserves a low score"
_SIDES_OF_A_BATTLE = "answer A is better", "answer B is better"

Row = dict[str, Any]


@dataclass(frozen=True)
class _ShownDispute:
    """All that a prompt is built from. It has no author in it.

    Work ids hash it, so its fields and their order are part of the log's format.
    """

    rubric: str | None
    question: str | None
    answers: tuple[str | None, ...]
    opinions: str
    scale: tuple[float, float]


class AnswerCase(ArbitrationCase):
    def __init__(
        self,
        answers: Sequence[AnswerId],
        shown: _ShownDispute,
        setup: Setup,
        spec: JudgedSection,
        attachments: tuple[Attachment, ...] = (),
    ) -> None:
        self._attachments = attachments
        self.question, self.trial, self.cells = answers[0].question, answers[0].trial, (_WHOLE,)
        self.subjects = tuple(answer.model for answer in answers)
        trials = {f"trial {place}": answer.trial for place, answer in enumerate(answers)}
        self.key = work_id(self.question, self.subjects, shown, *spec.criteria.items(), **trials)
        self._entries = [Entry(a.model, a.trial, place) for place, a in enumerate(answers, 1)]
        self.sides = _SIDES_OF_A_BATTLE if answers[1:] else _SIDES_OF_A_SCORE
        self._shown, self.has_text = shown, all(shown.answers)
        on_scale = spec.model_copy(update={"scale": shown.scale})
        self._judge = ArbiterJudge(setup.templates["arbiter_answer"], on_scale)

    def _ballot(self, round_: ArbitrationRound) -> DisputeBallot:
        return DisputeBallot(
            question=self._shown.question or "",
            answers=tuple(text or "" for text in self._shown.answers),
            rubric=self._shown.rubric,
            opinions=self._shown.opinions,
            rulings=round_.rulings_on(_WHOLE),
            chair=round_.chair,
            side=round_.side,
            arguments=round_.arguments,
            attachments=self._attachments,
        )

    def prompt(self, templates: Mapping[str, str], round_: ArbitrationRound) -> Prompt:
        return self._judge.prompt(self._ballot(round_))

    def read(self, work: Work, round_: ArbitrationRound, reply: str) -> Event:
        ruling = self._judge.read(self._ballot(round_), reply)
        more = {"role": "arbiter", "mode": "blind", "round": round_.round}
        return judgment(work, self._entries, ruling, **more)

    def findings(self, event: Event) -> Findings:
        if not isinstance(event, JudgmentCast):
            return {}
        low, high = self._shown.scale
        scores = [mark.score for mark in event.marks if mark.score is not None]
        share = battle_result(*scores) / 100 if scores[1:] else (scores[0] - low) / (high - low)
        said = " ".join(
            f"scored answer {label} at {mark.score:g}. {mark.reason or ''}"
            for label, mark in zip(labels(len(event.marks)), event.marks, strict=True)
        )
        return {_WHOLE: Finding(share, one_line(said))}


def sample_dispute(setup: Setup) -> AnswerCase:
    """Make up a case on which two judges are as far apart as the plan's scale allows."""
    spec, (low, high) = setup.plan.judged, setup.plan.scale
    said = [_scored(low, (), "It repeats itself."), _scored(high, (), "It is correct.")]
    shown = _ShownDispute(
        spec.rubric, QUESTION, (ANSWER,), _listed(said, _names_pattern(())), (low, high)
    )
    return AnswerCase([AnswerId("sample", "sample")], shown, setup, spec)


def answer_cases(scores: Scores, limit: int | None, setup: Setup) -> list[AnswerCase]:
    """Return the verdicts that require review, or else the most disputed answers or battles."""
    tables, names = scores.tables, _names_pattern([*scores.models, *scores.judges])
    if jury := has_jury(tables):
        disputed = _unsettled_verdicts(scores)[:limit]
    else:
        battles = not len(scores.counted_marks)
        disputes = PanelMeans(scores, battles=battles).most_disputed(limit or DEFAULT_DISPUTES)
        table = tables.read("battles" if battles else "marks")
        disputed = [
            _disputed(dispute, table.take(dispute.rows).to_pylist()) for dispute in disputes
        ]
    questions = {ids[0].question for ids, _ in disputed}
    wanted = pa.array(questions, pa.string())

    def rows(name: str, columns: Sequence[str] | None = None) -> list[Row]:
        table = tables.read(name, columns)
        return list(table.filter(pc.is_in(table["question"], wanted)).to_pylist())

    specs = {model.name: model for model in tables.plan.models}

    def masked(text: str | None, author: str | None) -> str | None:
        if not text or not author:
            return text
        model = specs.get(author) or unlisted_author(author)
        return mask(text, model, setup.masking)

    spec = tables.plan.judged
    asked = {question: QuestionAsked(question=question) for question in questions}
    asked |= {row["question"]: question_of(row) for row in rows("questions")}
    answers, attached = {}, {}
    for row in rows("answers", ["question", "model", "trial", *ANSWER_FIELDS]):
        if row["old_trace"] and not jury:  # Arbiters were shown a tournament's trace as its JSON.
            row |= {"old_trace": False, "messages": ()}
        key = AnswerId(row["question"], row["model"], row["trial"])
        answers[key] = exchange(asked[key.question], row, hide_thinking=setup.masking >= 2).answer
        attached[key] = attached_to(row)

    def case(ids: Sequence[AnswerId], opinions: Sequence[_Opinion]) -> AnswerCase:
        question = asked[ids[0].question]
        shown = _ShownDispute(
            rubric="\n\n".join(filter(None, [spec.rubric, question.rubric])) or None,
            question=masked(exchange(question).question, question.asker) or None,
            answers=tuple(masked(answers.get(each), each.model) for each in ids),
            opinions=_listed(opinions, names),
            scale=tables.scale,
        )
        attachments = needed_to_judge(question, *(attached.get(each, ()) for each in ids))
        return AnswerCase(ids, shown, setup, spec, attachments)

    return [case(*each) for each in disputed]


_Opinion = tuple[float, str, str]
"""What to sort it by, the verdict in our words, and the judge's own."""
_Disputed = tuple[list[AnswerId], list[_Opinion]]


def _unsettled_verdicts(scores: Scores) -> list[_Disputed]:
    # Not `requires_review`, which an arbiter's own ruling turns off.
    found = [
        verdict
        for verdict in verdicts(scores.tables, scores.rules, scores)
        if verdict.review_reasons
        and verdict.settled_by in (None, "arbiter")
        and BLANK not in verdict.review_reasons
    ]
    return [
        (
            [verdict.id],
            [_scored(o.score, o.failure_categories, o.reason) for o in verdict.opinions],
        )
        for verdict in sorted(found, key=lambda verdict: (not verdict.disputed, -verdict.dispute))
    ]


def _scored(score: float, flags: Sequence[str], reason: str | None) -> _Opinion:
    cited = f"Flags: {', '.join(flags)}. " if flags else ""
    return score, f"scored {score:g}.", cited + (reason or "")


def _disputed(dispute: Dispute, rows: Sequence[Row]) -> _Disputed:
    if len(dispute.models) == 1:
        opinions = [
            _scored(r["score"], r["flags"], r["reason"]) for r in rows if r["score"] is not None
        ]
        return [AnswerId(dispute.question, dispute.models[0], dispute.trial)], opinions
    authors = tuple(sorted(dispute.models, key=lambda name: digest(dispute.question, name)))
    opinions = []
    for row in rows:
        first, second = ("AB"[authors.index(row[side])] for side in ("model_a", "model_b"))
        chosen = {"first": first, "second": second}.get(row["winner"])
        verdict = f"preferred {chosen or 'neither'}, having been shown {first} first."
        opinions.append(({"A": 0, None: 1, "B": 2}[chosen], verdict, row["reason"] or ""))
    return [AnswerId(dispute.question, name, dispute.trial) for name in authors], opinions


def _names_pattern(names: Iterable[str]) -> re.Pattern[str]:
    """Match the panel's names. One as short as `A` or `12` is more likely a label or a score."""
    long = sorted({name for name in names if len(name) > 2 and not name.isdigit()}, key=len)
    listed = "|".join(map(re.escape, reversed(long))) or "(?!)"
    return re.compile(rf"(?<!\w)(?:{listed})(?!\w)", re.IGNORECASE)


def _listed(opinions: Sequence[_Opinion], names: re.Pattern[str]) -> str:
    """List opinions from lowest to highest. Of a crowd, an evenly spaced sample stands for all."""
    ordered, last = sorted(opinions), _MOST_OPINIONS - 1
    lines = []
    if len(ordered) > _MOST_OPINIONS:
        lines.append(
            f"{_MOST_OPINIONS} of {len(ordered)} judgments, spread evenly over their range:"
        )
        ordered = [ordered[round(i * (len(ordered) - 1) / last)] for i in range(_MOST_OPINIONS)]
    lines += [
        one_line(f"Judge {place} {verdict} {names.sub(MASK, words)}")
        for place, (_, verdict, words) in enumerate(ordered, 1)
    ]
    return "\n".join(lines) or "No judge gave a score."
