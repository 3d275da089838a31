"""The questions, answers and reasons behind a report, as many as a page has room for."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from statistics import fmean

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.actors.protocols.jury.traces import as_transcript
from peerjury.events.conversation import exchange, question_of
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import Record
from peerjury.projections.jury.verdicts import most_disputed
from peerjury.projections.report import Report
from peerjury.projections.scores.coded import read_scores
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.tables import Tables
from peerjury.projections.weights import judge_weights
from peerjury.report.wording import LONGEST_TEXT

_BALLOT = ["seq", "question", "judge", "role", "mode", "reason"]
_ASKED_WITH = ["messages", "turns", "earlier_references", "system", "context"]
_COLUMNS = {
    "questions": ["seq", "question", "text", "asker", "category", "reference", *_ASKED_WITH],
    "evidence": ["seq", "question", "query", "date", "sources"],
    "answers": ["seq", "question", "model", "text", "earlier", "truncated", "role"],
    "marks": [*_BALLOT, "model", "score", "rejected", "position", "flags", "criteria", "anchor"],
    "battles": [*_BALLOT, "model_a", "model_b", "winner"],
    "failures": ["seq", "question", "model", "step", "reason", "message"],
}
_SEARCHED = {
    "question": ["question"],
    "model": ["model", "model_a", "model_b"],
    "opponent": ["model", "model_a", "model_b"],
    "judge": ["judge"],
    "category": ["category"],
    "asker": ["asker"],
    "text": ["question", "text", "reason", "reference"],
}
_NO_QUESTION = ""
_FEWEST_QUESTIONS = 10
_EVENT = re.compile(r"#(\d{1,15})")


@dataclass(frozen=True)
class Room:
    """How much a page may hold. The evidence gets what the figures leave."""

    bytes: int = 18_000_000
    rows: int = 40_000
    """Of evidence. Short rows burden a browser long before they fill the bytes."""


@dataclass
class Answer:
    """One model's part in a question. An import may have its scores without its text."""

    model: str
    texts: list[Record] = field(default_factory=list)
    marks: list[Record] = field(default_factory=list)

    @property
    def counted(self) -> list[float]:
        return [mark["counted"] for mark in self.marks if mark["counted"] is not None]

    @property
    def mean(self) -> float | None:
        return fmean(self.counted) if self.counted else None


@dataclass(frozen=True)
class Dossier:
    """What the log holds on one question. Ballots without a question share one with no id."""

    question: str
    asked: Record
    searches: list[Record]
    answers: list[Answer]
    battles: list[Record]
    failures: list[Record]
    judgments: int
    rows_left_out: int


class Evidence:
    """A log's questions, in the order in which they deserve room."""

    def __init__(self, tables: Tables, report: Report) -> None:
        self._report = report
        self._tables = {name: _keyed(tables.read(name, kept)) for name, kept in _COLUMNS.items()}
        scores = read_scores(tables, Rules.model_validate(report.rules))
        counted = WeightedScores.of(scores, judge_weights(scores))
        for name, rows, values in (
            ("marks", counted.fresh.row, counted.fresh.score),
            ("battles", counted.battles.row, counted.battles.result),
        ):
            column = np.full(len(self._tables[name]), np.nan)
            column[rows] = values
            as_counted = pa.array(column, from_pandas=True)
            self._tables[name] = self._tables[name].append_column("counted", as_counted)
        self.judgments = len(self._tables["marks"]) + len(self._tables["battles"])
        self.sizes: Counter[str] = Counter()
        """The rows that each question has in the log, in the order of the questions' events."""
        for table in self._tables.values():
            tally = pc.value_counts(table["question"])
            self.sizes.update(
                dict(zip(*(part.to_pylist() for part in tally.flatten()), strict=True))
            )

    def dossiers(self, room: Room, search: Mapping[str, str]) -> Iterator[Dossier]:
        """Yield those that match the search, then those the report names, then each category's."""
        size = sum(table.nbytes for table in self._tables.values())
        fits = self.sizes.total() <= room.rows and size <= room.bytes // 2
        # Where there is too much, no one question may crowd out the others.
        ways = 1 if fits else min(len(self.sizes), _FEWEST_QUESTIONS)
        share = Room(room.bytes // 2 // ways, room.rows // ways)
        chosen, rows_left = [], room.rows
        for question in dict.fromkeys(chain(self._matching(search), self._named(), self._spread())):
            rows_left -= min(self.sizes[question], share.rows)
            if rows_left < 0:
                break
            chosen.append(question)
        held = {name: _by_question(table, chosen) for name, table in self._tables.items()}
        for question in chosen:
            every = (
                (name, row)
                for name, (table, places) in held.items()
                if question in places
                for row in table.take(places[question][: share.rows]).to_pylist()
            )
            yield _dossier(question, _within(share, every), self.sizes[question])

    def _named(self) -> list[str]:
        report = self._report
        extremes = [*report.questions.hardest, *report.questions.most_disputed]
        named = [each.question for each in most_disputed(report.verdicts)]
        return [each.question for each in extremes] + named

    def _spread(self) -> Iterator[str]:
        asked = self._tables["questions"].select(["question", "category"]).to_pydict()
        category = dict(zip(*asked.values(), strict=True))
        piles = defaultdict(list)
        for question in self.sizes:
            piles[category.get(question)].append(question)
        return (each for turn in zip_longest(*piles.values()) for each in turn if each is not None)

    def _matching(self, search: Mapping[str, str]) -> list[str]:
        found = [
            self._holding(name, value)
            for name, value in search.items()
            if name in _SEARCHED and value
        ]
        matching = set.intersection(*found) if found else set()
        return [question for question in self.sizes if question in matching]

    def _holding(self, name: str, value: str) -> set[str]:
        found = set()
        for table in self._tables.values():
            for hits in _hits(table, name, value):
                found.update(pc.unique(table["question"].filter(hits)).to_pylist())
        return found


def _hits(table: pa.Table, name: str, value: str) -> Iterator[pa.ChunkedArray]:
    columns = [table[column] for column in _SEARCHED[name] if column in table.column_names]
    if name != "text":
        yield from (pc.equal(column, value) for column in columns)
        return
    yield from (pc.match_substring(column, value, ignore_case=True) for column in columns)
    if event := _EVENT.fullmatch(value):
        yield pc.equal(table["seq"], int(event[1]))


def _keyed(table: pa.Table) -> pa.Table:
    at = table.column_names.index("question")
    return table.set_column(at, "question", pc.fill_null(table["question"], _NO_QUESTION))


def _by_question(table: pa.Table, chosen: Sequence[str]) -> tuple[pa.Table, dict[str, list[int]]]:
    wanted = table.filter(pc.is_in(table["question"], pa.array(chosen, pa.string())))
    places = defaultdict(list)
    for row, question in enumerate(wanted["question"].to_pylist()):
        places[question].append(row)
    return wanted.combine_chunks(), places


def _within(room: Room, rows: Iterator[tuple[str, Record]]) -> dict[str, list[Record]]:
    kept: dict[str, list[Record]] = {name: [] for name in _COLUMNS}
    size = 0
    for name, row in islice(rows, room.rows):
        kept[name].append(row)
        size += sum(
            min(len(row.get(key) or ""), LONGEST_TEXT)
            for key in ("text", "reason", "context", "system")
        )
        size += min(sum(map(len, row.get("earlier", ()))), LONGEST_TEXT)
        if size > room.bytes:
            break
    return kept


def _dossier(question: str, rows: Mapping[str, list[Record]], in_log: int) -> Dossier:
    models = sorted({row["model"] for row in (*rows["answers"], *rows["marks"])})
    answers = {model: Answer(model) for model in models}
    last = rows["questions"][-1] if rows["questions"] else {}
    asked = question_of({**last, "question": question or ""})
    whole = exchange(asked)
    for row in rows["answers"]:
        text = exchange(asked, as_transcript(row["text"]), row["earlier"]).answer
        answers[row["model"]].texts.append(row | {"text": text})
    for row in sorted(rows["marks"], key=lambda row: (row["counted"] is None, row["judge"] or "")):
        answers[row["model"]].marks.append(row)
    return Dossier(
        question=question,
        asked=last and last | {"whole": whole.question, "reference": whole.reference},
        searches=rows["evidence"],
        answers=sorted(
            answers.values(), key=lambda each: (each.mean is None, -round(each.mean or 0, 9))
        ),
        battles=rows["battles"],
        failures=rows["failures"],
        judgments=len(rows["marks"]) + len(rows["battles"]),
        rows_left_out=in_log - sum(map(len, rows.values())),
    )
