"""One question's evidence, arranged for reading."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from peerjury.events.conversation import attached_to, attachments_of, exchange, question_of
from peerjury.events.messages.transcript import tool_list
from peerjury.events.messages.types import Attachment, Tool
from peerjury.events.schema import AnswerId, QuestionAsked, Record
from peerjury.projections.ranking.findings import counted
from peerjury.projections.report import Report
from peerjury.report.cells import LONGEST_FIELD
from peerjury.report.pages.results import AnswerResults
from peerjury.report.pages.rows import UNASKED
from peerjury.report.previews import Previews
from peerjury.report.wording import number

_SETTLERS = {
    "person": "a person's decision",
    "arbiter": "the arbiters' ruling",
    "jury": "the jury's verdict",
}
Figure = tuple[str, str]
"""A number, and a few words on what it is."""


@dataclass
class Answer:
    """One trial of a model on a question. An import may have its scores without its text."""

    model: str
    trial: int
    texts: list[Record] = field(default_factory=list)
    marks: list[Record] = field(default_factory=list)
    figure: Figure | None = None
    order: float = float("-inf")
    has_verdict: bool = False
    failures: list[Record] = field(default_factory=list)
    score: float | None = None
    """Where it stands among its model's answers."""
    criteria: list[tuple[str, float]] = field(default_factory=list)
    faults: Sequence[str] = ()
    checks: Sequence[Record] = ()


@dataclass(frozen=True)
class QuestionView:
    """What the log holds on one question, or on a group of ballots without one."""

    question: str
    title: str
    category: str | None
    figure: Figure | None
    asked: Record
    searches: list[Record]
    answers: list[Answer]
    battles: list[Record]
    failures: list[Record]
    """Those that are not an answer's."""
    judgments: int
    rows_left_out: int
    audited: bool
    """Whether it is an audit's target, which the log keeps as a question."""
    previews: Previews

    @cached_property
    def has_trials(self) -> bool:
        fought = (row["trial_a"] or row["trial_b"] for row in self.battles)
        return any(each.trial for each in self.answers) or any(fought)

    @cached_property
    def slices(self) -> list[tuple[str, str]]:
        cells = [(cell["name"], cell["value"]) for cell in self.asked.get("metadata") or ()]
        cells += [("category", self.category)] if self.category else []
        return [cell for cell in cells if len(cell[1] or "") <= LONGEST_FIELD]

    @property
    def attachments(self) -> tuple[Attachment, ...]:
        parts = {name: self.asked.get(name) for name in ("attachments", "messages")}
        if not any(parts.values()):
            return ()
        return attachments_of(question_of(parts | {"question": self.question}))

    @property
    def unasked(self) -> bool:
        return self.question.startswith(UNASKED)


def shown_answer(row: Record, turns: Sequence[str]) -> str:
    """Lay out a chat, or the replies to several turns, as the judges were shown them."""
    if len(turns) < 2 and not (row["messages"] or row["old_trace"]):
        return str(row["text"] or "")
    asked = QuestionAsked.model_construct(question="", turns=tuple(turns))
    return exchange(asked, row).answer


class QuestionViews:
    """Sets a question's rows beside what the report concluded from them."""

    def __init__(
        self, report: Report, results: AnswerResults, questions: Sequence[str], previews: Previews
    ) -> None:
        self._previews = previews
        self._results, self._checks = results, results.checks(questions)
        self._verdicts = {each.id: each for each in report.verdicts}
        audit = report.audit
        self._placings = {each.target: each for each in audit.ranking} if audit else {}
        self._claims = {
            (claim.seq, claim.typed, claim.source, cell.metric): claim
            for cell in (audit.matrix if audit else ())
            for claim in cell.claims
        }

    def of(self, question: str, rows: Mapping[str, list[Record]], in_log: int) -> QuestionView:
        asked = rows["questions"][-1] if rows["questions"] else {}
        if tools := asked.get("tools"):
            asked = asked | {"tools": tool_list([Tool(**each) for each in tools])}
        ballots = [*rows["marks"], *rows["battles"]]
        answers = self._answers(question, rows, asked.get("turns", ()))
        left_out = in_log - sum(map(len, rows.values()))
        if left_out:
            # A figure from some of the ballots would pass for the question's own.
            for answer in answers:
                if not answer.has_verdict:
                    answer.figure = None
        # A bare number would be read as a count.
        title = asked.get("text") or (f"Question {question}" if question.isdigit() else question)
        figure = None if left_out else _overall(rows)
        if self._results.unit == "grade" and not left_out:
            grades = [each.score > 0 for each in answers if each.score is not None]
            figure = (f"{sum(grades)} of {len(grades)}", "answers pass") if grades else figure
        if placing := self._placings.get(question):
            title, figure = placing.name, (number(placing.score, ".1f"), "total")
        elif len(answers) == 1:
            figure = answers[0].figure
        if question.startswith(UNASKED):
            about = " against ".join(dict.fromkeys(question.split(UNASKED)[2:4]))
            title = f"Without a question: {about}" if about else "Without a question"
        categories = (row["category"] for row in (*rows["questions"][::-1], *ballots))
        return QuestionView(
            question=question,
            title=title,
            category=next(filter(None, categories), None),
            figure=figure,
            asked=asked,
            searches=rows["evidence"],
            answers=answers,
            battles=rows["battles"],
            failures=[row for row in rows["failures"] if row["step"] != "answer"],
            judgments=len(ballots),
            rows_left_out=left_out,
            audited=placing is not None,
            previews=self._previews,
        )

    def _answers(
        self, question: str, rows: Mapping[str, list[Record]], turns: Sequence[str]
    ) -> list[Answer]:
        given = rows["answers"]
        failed = [row for row in rows["failures"] if row["step"] == "answer"]
        keys = sorted({(row["model"], row["trial"]) for row in (*given, *rows["marks"], *failed)})
        answers = {key: self._answer(AnswerId(question, *key)) for key in keys}
        for row in failed:
            answers[row["model"], row["trial"]].failures.append(row)
        for row in given:
            claims = [c | {"standing": self._standing(row, c)} for c in row.get("claims", ())]
            answers[row["model"], row["trial"]].texts.append(
                row | {"text": shown_answer(row, turns), "claims": claims} | _chat(row)
            )
        for row in sorted(rows["marks"], key=lambda r: (r["counted"] is None, r["judge"] or "")):
            answers[row["model"], row["trial"]].marks.append(row)
        results: dict[tuple[str, int], Counter[float]] = defaultdict(Counter)
        for row in rows["battles"]:
            if row["counted"] is not None:
                results[row["model_a"], row["trial_a"]][row["counted"]] += 1
                results[row["model_b"], row["trial_b"]][1 - row["counted"]] += 1
        for (model, trial), answer in answers.items():
            verdict = self._verdicts.get(AnswerId(question, model, trial))
            answer.has_verdict = verdict is not None
            if AnswerId(question, model, trial) in self._results.failed:
                answer.figure = "failed", ""
            elif answer.failures and not answer.texts:
                answer.figure = "no answer", "not held against it"
            elif self._results.unit == "grade" and answer.score is not None:
                answer.order = answer.score
                answer.figure = "pass" if answer.score else "fail", ""
            elif verdict and verdict.score is not None:
                by = _SETTLERS.get(verdict.settled_by or "", "the jury's score")
                answer.order, answer.figure = verdict.score, (number(verdict.score, ".1f"), by)
            elif (mean := _mean(answer.marks)) is not None:
                answer.order, answer.figure = mean
            elif tally := results.get((model, trial)):
                answer.order = (tally[1] + tally[0.5] / 2) / tally.total()
                record = f"{tally[1]} won, {tally[0]} lost, {tally[0.5]} tied"
                answer.figure = number(answer.order, ".0%"), record
            elif claims := [claim for text in answer.texts for claim in text["claims"]]:
                used = sum(claim["standing"].startswith("counted") for claim in claims)
                answer.figure = f"{used}/{len(claims)}", "claims counted"
                if _arbitrates(answer):
                    answer.figure = str(len(claims)), "rulings as an arbiter"
                else:
                    answer.order = 0
            elif model in self._placings and answer.marks:
                answer.figure = str(len(answer.marks)), "totals stated for it"
        return sorted(answers.values(), key=lambda each: -round(each.order, 9))

    def _answer(self, key: AnswerId) -> Answer:
        results = self._results
        criteria = [(n, round(of[key], 9)) for n, of in results.criteria.items() if key in of]
        answer = Answer(key.model, key.trial, score=results.scores.get(key), criteria=criteria)
        answer.faults, answer.checks = results.faults.get(key, ()), self._checks.get(key, ())
        return answer

    def _standing(self, answer: Record, claim: Record) -> str:
        if answer["role"] == "arbiter":
            return "an arbiter's ruling"
        read = self._claims.get((answer["seq"], claim["value"], claim["source"], claim["metric"]))
        if read is None:
            return "not counted: the audit has no such cell, or took another entry for it"
        flags = ", ".join(flag.replace("_", " ") for flag in read.flags)
        if read.counted:
            return f"counted, with the flag {flags}" if flags else "counted"
        return f"not counted: {flags or 'it gives no value'}"


def _chat(answer: Record) -> Record:
    messages = answer.get("messages") or ()
    calls = (part["tool_call"] for message in messages for part in message["parts"])
    names = [call["name"] for call in calls if call]
    return {
        "calls": names,
        "is_chat": bool(names or messages[1:]),
        "messages": (),
        "attachments": attached_to(answer) if messages else (),
    }


def _arbitrates(answer: Answer) -> bool:
    return all(text.get("role") == "arbiter" for text in answer.texts)


def _mean(marks: Sequence[Record]) -> tuple[float, Figure] | None:
    used = [(mark["counted"], mark["weight"]) for mark in marks if mark["counted"] is not None]
    if not used:
        return None
    values, weights = zip(*used, strict=True)
    mean, weighted = fmean(values, weights), "weighted " if len(set(weights)) > 1 else ""
    return mean, (number(mean), f"{weighted}mean of {len(used):,}")


def _overall(rows: Mapping[str, list[Record]]) -> Figure | None:
    if mean := _mean(rows["marks"]):
        return mean[1]
    used = sum(row["counted"] is not None for row in rows["battles"])
    return ("", f"{used:,} of {counted(len(rows['battles']), 'battle')} counted") if used else None
