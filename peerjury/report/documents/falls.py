"""The questions behind a fall between two runs, with both answers and the judges' reasons."""

from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.attachments.types import Attachment
from peerjury.events.conversation import attached_to, attachments_of, exchange
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import AnswerId, Record
from peerjury.projections.checks.results import check_results
from peerjury.projections.comparing.compared import Change
from peerjury.projections.fitting import rules_in_force
from peerjury.projections.scores.coded import answer_ids, unanswered
from peerjury.projections.tables import Tables
from peerjury.report.cases import item_rows
from peerjury.report.charts import Contrast, ContrastSide
from peerjury.report.previews import Previews, Room
from peerjury.report.wording import clipped, excerpt, number, with_trial

_LONGEST = 6_000
_MOST_TRIALS = 4
_MOST_REASONS = 8


def contrasts(
    change: Change,
    logs: Mapping[str, Tables],
    labels: Mapping[str, str],
    rules: Rules | None,
    spec: str,
    room: Room,
) -> Iterator[Contrast]:
    falls = change.fell_most
    earlier, later = [f.earlier_question for f in falls], [f.question for f in falls]
    old = _Answers(logs[change.since], rules, change.model, earlier, room)
    new = _Answers(logs[change.run], rules, change.model, later, room)
    for fall in falls:
        was, now = number(fall.before, spec), number(fall.after, spec)
        before = old.attached(fall.earlier_question)
        shared = [each for each in new.attached(fall.question) if each in before]
        previews = new.previews(shared)
        sides = (
            old.side(fall.earlier_question, labels[change.since], was, shared),
            new.side(fall.question, labels[change.run], now, shared),
        )
        asked = new.asked(fall.question)
        title = excerpt(fall.text or fall.question, 160)
        yield Contrast(title, f"{was} to {now}", "" if asked == title else asked, sides, previews)


class _Answers:
    """What one run holds on a model's answers to a few questions."""

    def __init__(
        self, tables: Tables, rules: Rules | None, model: str, questions: Sequence[str], room: Room
    ) -> None:
        about = pc.field("question").isin(pa.array(questions, pa.string()))
        own = about & (pc.field("model") == model)
        self._given = sorted(set(answer_ids(tables.read("answers", AnswerId._fields).filter(own))))
        self._rows = item_rows(tables, {*self._given, *(AnswerId(q, model, 0) for q in questions)})
        self._model, self.previews = model, Previews(tables.store, room)
        failures = tables.read("failures").filter(own)
        lacking = unanswered(tables, failures)
        self._failures = [
            row
            for key, row in zip(answer_ids(failures), failures.to_pylist(), strict=True)
            if key in lacking
        ]
        checks = check_results(tables, rules_in_force(tables, rules)).filter(own)
        self._failed_checks = checks.filter(~pc.field("passed")).to_pylist()
        ballot = ["question", "judge", "reason", "mode"]
        marks = tables.read("marks", [*ballot, "model", "trial", "score", "role"]).filter(own)
        self._marks = marks.sort_by("score").to_pylist()
        fought = (pc.field("model_a") == model) | (pc.field("model_b") == model)
        battles = tables.read("battles", [*ballot, "model_a", "model_b", "winner"])
        self._battles = battles.filter(about & fought).to_pylist()

    def asked(self, question: str) -> str:
        return clipped(exchange(*self._rows[AnswerId(question, self._model, 0)]).question, _LONGEST)

    def attached(self, question: str, answers: Sequence[AnswerId] = ()) -> Sequence[Attachment]:
        asked, _ = self._rows[AnswerId(question, self._model, 0)]
        return attachments_of(asked, *(attached_to(self._rows[key][1]) for key in answers))

    def side(
        self, question: str, run: str, figure: str, shared: Sequence[Attachment]
    ) -> ContrastSide:
        given = [key for key in self._given if key.question == question]
        kept = given[:_MOST_TRIALS]
        answers = [clipped(exchange(*self._rows[key]).answer, _LONGEST) for key in kept]
        own = self.previews(each for each in self.attached(question, kept) if each not in shared)
        reasons = list(self._reasons(question))
        shown = [(who, clipped(why or "", _LONGEST)) for who, why in reasons[:_MOST_REASONS]]
        left_out = len(given) - len(answers) + len(reasons) - len(shown)
        return ContrastSide(run, figure, answers, shown, left_out, own)

    def _reasons(self, question: str) -> Iterator[tuple[str, str | None]]:
        def here(rows: list[Record]) -> Iterator[Record]:
            return (row for row in rows if row["question"] == question)

        for row in here(self._failures):
            yield with_trial(f"No answer ({row['reason']})", row["trial"]), row["message"]
        for row in here(self._failed_checks):
            yield with_trial(f"Failed the check {row['check']}", row["trial"]), row["reason"]
        # People may have overruled the judges, of whose ballots only the blind ones count.
        marks = sorted(
            here(self._marks), key=lambda r: (r["role"] != "person", r["mode"] != "blind")
        )
        for row in marks:
            said = f"{row['judge'] or 'A judge'} gave {number(row['score'], 'g')}"
            how = "a person" if row["role"] == "person" else row["mode"]
            mode = "" if how == "blind" else f" ({how})"
            yield with_trial(said + mode, row["trial"]), row["reason"]
        for row in here(self._battles):
            won = {"first": row["model_a"], "second": row["model_b"]}.get(row["winner"], "neither")
            pair = f"{row['model_a']} (A) and {row['model_b']} (B)"
            yield f"{row['judge'] or 'A judge'} chose {won}, of {pair}", row["reason"]
