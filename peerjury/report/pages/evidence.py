"""The questions, answers and reasons behind a report, as many as a page has room for."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise, repeat, zip_longest
from operator import itemgetter
from urllib.parse import urlencode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.plan.rules import Rules
from peerjury.events.schema import Record
from peerjury.projections.jury.verdicts import most_disputed
from peerjury.projections.report import Report
from peerjury.projections.scores.coded import NOBODY, Mask, codes
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.tables import Tables
from peerjury.projections.truth.weights import judge_weights
from peerjury.report.cells import LONGEST_FIELD
from peerjury.report.pages.grid import Grid, grid
from peerjury.report.pages.question_view import QuestionView, QuestionViews
from peerjury.report.pages.results import AnswerResults
from peerjury.report.pages.rows import AUTHORS, UNASKED, evidence_rows
from peerjury.report.pages.search import find
from peerjury.report.previews import MAX_BYTES_IN_A_FILE, MAX_BYTES_WHEN_SERVED, Previews
from peerjury.report.wording import LONGEST_TEXT, excerpt

QUESTIONS_AT_ONCE = 15
_FEWEST_QUESTIONS = 10
_ROWS_AT_ONCE = 2_000
_MOST_CHOICES = 500
_MOST_SLICES = 50
_LONG = ("text", "reason", "context", "system")


@dataclass(frozen=True)
class PageBudget:
    """How much a page may hold. The evidence gets what the figures leave."""

    bytes: int = 18_000_000
    rows: int = 40_000
    """Of evidence. Short rows burden a browser long before they fill the bytes."""

    def shared(self, parts: int) -> "PageBudget":
        """Where there is too much, no one question may crowd out the others."""
        return PageBudget(self.bytes // 2 // max(parts, 1), self.rows // max(parts, 1))


@dataclass(frozen=True)
class Tally:
    questions: int
    unasked: int
    """Scores and battles without a question."""


@dataclass(frozen=True)
class Paged:
    """One page of what a search found in the whole log."""

    search: Mapping[str, str]
    page: int
    pages: int
    found: Tally


class Evidence:
    """A log's questions, in the order in which they deserve room."""

    def __init__(self, tables: Tables, report: Report) -> None:
        scores = read_scores(tables, Rules.model_validate(report.rules))
        counted = WeightedScores.of(scores, judge_weights(scores))
        self._report, self._rows = report, evidence_rows(counted, report)
        self.results = AnswerResults(counted, report, self._rows["battles"])
        self._store = tables.store
        self.judgments = sum(len(self._rows[name]) for name in AUTHORS)
        self.sizes: Counter[str] = Counter()
        """The rows that each question has in the log, in the order of the questions' events."""
        for table in self._rows.values():
            tally = pc.value_counts(table["question"])
            self.sizes.update(
                dict(zip(*(part.to_pylist() for part in tally.flatten()), strict=True))
            )
        self.total = self._tally(list(self.sizes), {})

    def fits(self, limit: PageBudget) -> bool:
        size = sum(table.nbytes for table in self._rows.values())
        is_small = self.sizes.total() <= limit.rows and size <= limit.bytes // 2
        return is_small and self._attached_bytes() <= MAX_BYTES_IN_A_FILE

    def clips(self) -> bool:
        """Tell whether some text is too long to be shown whole."""
        return any(
            (pc.max(pc.utf8_length(table[name])).as_py() or 0) > LONGEST_TEXT
            for table in self._rows.values()
            for name in _LONG
            if name in table.column_names
        )

    def _attached_bytes(self) -> int:
        listed = pc.list_flatten(self._rows["questions"]["attachments"])
        said = (pc.list_flatten(self._rows[name]["messages"]) for name in ("questions", "answers"))
        parts = (pc.list_flatten(pc.struct_field(each, "parts")) for each in said)
        found = (listed, *(pc.struct_field(each, "attachment") for each in parts))
        return sum(pc.sum(pc.struct_field(each, "size")).as_py() or 0 for each in found)

    def foremost(self, limit: PageBudget) -> Iterator[QuestionView]:
        """Yield those that the report names, the worst, and then each category's in turn."""
        share = limit if self.fits(limit) else limit.shared(min(len(self.sizes), _FEWEST_QUESTIONS))
        chosen, rows_left = [], limit.rows
        for question in dict.fromkeys(chain(self._named(), self._worst(), self._spread())):
            rows_left -= min(self.sizes[question], share.rows)
            if rows_left < 0:
                break
            chosen.append(question)
        yield from self._views(chosen, share, {}, MAX_BYTES_IN_A_FILE)

    def searched(
        self, limit: PageBudget, search: Mapping[str, str]
    ) -> tuple[Iterator[QuestionView], Paged]:
        found = find(self._rows, list(self.sizes), search)
        questions = self.results.selected(found.questions, search)
        pages = max(-(-len(questions) // QUESTIONS_AT_ONCE), 1)
        asked = search.get("page", "")
        page = min(max(int(asked), 1), pages) if asked.isdecimal() else 1
        chosen = questions[(page - 1) * QUESTIONS_AT_ONCE : page * QUESTIONS_AT_ONCE]
        views = self._views(chosen, limit.shared(len(chosen)), found.rows, MAX_BYTES_WHEN_SERVED)
        return views, Paged(search, page, pages, self._tally(questions, found.rows))

    def choices(self) -> dict[str, dict[str, str]]:
        """Return the values that each of the evidence's menus offers, with their labels."""
        sources = {
            "model": ("model", "model_a", "model_b"),
            "opponent": ("model", "model_a", "model_b"),
            "judge": ("judge",),
            "category": ("category",),
            "mode": ("mode",),
        }

        def values(columns: Sequence[str]) -> set[str]:
            tables = (table for name, table in self._rows.items() if name != "failures")
            found = (t[name] for t in tables for name in columns if name in t.column_names)
            return set().union(*(pc.unique(each).drop_null().to_pylist() for each in found))

        menus = {name: found for name, each in sources.items() if len(found := values(each)) > 1}
        menus |= {"criterion": {*self.results.criteria}, "fault": {*self._faults()}}
        labelled = {
            name: {value: value for value in sorted(found)[:_MOST_CHOICES]}
            for name, found in menus.items()
        }
        return {name: menu for name, menu in (labelled | {"slice": self._slices()}).items() if menu}

    def grid(self, held: Iterable[str] | None, cells: int) -> Grid | None:
        """Lay out the questions that a file holds, or else all of them."""
        asked = self._rows["questions"].select(["question", "text"]).to_pydict()
        texts = dict(zip(*asked.values(), strict=True))
        named = (each for each in (self.sizes if held is None else held) if each[:1] != UNASKED)
        return grid(self.results, self._report, {q: texts.get(q) or q for q in named}, cells)

    def _faults(self) -> Iterator[str]:
        return chain.from_iterable(self.results.faults.values())

    def _slices(self) -> dict[str, str]:
        """Offer the columns that have a few values, each of them short."""
        values = defaultdict(set)
        for cell in pc.list_flatten(self._rows["questions"]["metadata"]).to_pylist():
            values[cell["name"]].add(cell["value"])
        most = min(_MOST_SLICES, self.total.questions - 1)
        return {
            urlencode({"by": by, "value": value}): f"{by}: {excerpt(value, 40)}"
            for by, each in sorted(values.items())
            if 1 < len(each) <= most and max(map(len, each)) <= LONGEST_FIELD
            for value in sorted(each)
        }

    def _worst(self) -> Iterator[str]:
        """Yield each model's worst questions and some with each of its faults, in turns."""
        piles = defaultdict(list)
        for key, faults in self.results.faults.items():
            for fault in faults:
                piles[key.model, fault].append(key.question)
        for model, own in self.results.by_model().items():
            piles[model, ""] = sorted(own, key=own.__getitem__)
        turns = islice(zip_longest(*piles.values()), QUESTIONS_AT_ONCE)
        return (each for turn in turns for each in turn if each in self.sizes)

    def _tally(self, questions: Sequence[str], wanted: Mapping[str, Mask]) -> Tally:
        unasked = (
            pc.starts_with(self._rows[name]["question"], UNASKED).to_numpy() & wanted.get(name, 1)
            for name in AUTHORS
        )
        asked = sum(not question.startswith(UNASKED) for question in questions)
        return Tally(asked, int(sum(map(np.count_nonzero, unasked))))

    def _views(
        self, chosen: Sequence[str], share: PageBudget, wanted: Mapping[str, Mask], room: int
    ) -> Iterator[QuestionView]:
        views = QuestionViews(self._report, self.results, chosen, Previews(self._store, room))
        sources = [
            _by_question(table, chosen, wanted.get(name), share.rows)
            for name, table in self._rows.items()
        ]
        for question, *found in zip(chosen, *sources, strict=True):
            kept = dict(zip(self._rows, _within(share, found), strict=True))
            yield views.of(question, kept, self.sizes[question])

    def _named(self) -> list[str]:
        report = self._report
        extremes = [*report.questions.hardest, *report.questions.most_disputed]
        named = [each.question for each in most_disputed(report.verdicts)]
        return [each.question for each in extremes] + named

    def _spread(self) -> Iterator[str]:
        asked = self._rows["questions"].select(["question", "category"]).to_pydict()
        category = dict(zip(*asked.values(), strict=True))
        piles = defaultdict(list)
        for question in self.sizes:
            piles[category.get(question)].append(question)
        return (each for turn in zip_longest(*piles.values()) for each in turn if each is not None)


def _by_question(
    table: pa.Table, chosen: Sequence[str], wanted: Mask | None, most: int
) -> Iterator[tuple[list[Record], list[Record]]]:
    """Yield for each question the rows that were sought and the others, at most `most` of each."""
    place = codes(table["question"], chosen).astype(np.int64)
    # Answers stay with the sought ballots, which make no sense without them.
    unsought = ~wanted if wanted is not None and "judge" in table.column_names else False
    rows = np.flatnonzero(place != NOBODY)
    pile = (2 * place + unsought)[rows]
    order = np.argsort(pile, kind="stable")
    rows, pile = rows[order], pile[order]
    kept = np.arange(len(pile)) - np.searchsorted(pile, pile) < most
    ends = np.searchsorted(pile[kept], np.arange(2 * len(chosen) + 1)).tolist()
    table, rows = table.combine_chunks(), rows[kept]
    parts = (table.take(rows[at : at + _ROWS_AT_ONCE]) for at in range(0, len(rows), _ROWS_AT_ONCE))
    batches = (batch for part in parts for batch in part.to_batches())
    records = chain.from_iterable(map(_records, batches))
    piles = (list(islice(records, end - start)) for start, end in pairwise(ends))
    return zip(piles, piles, strict=True)


def _records(batch: pa.RecordBatch) -> Iterator[Record]:
    """Do as `to_pylist`, which takes several times as long."""
    rows = zip(*map(_values, batch.columns), strict=True)
    return map(dict, map(zip, repeat(batch.schema.names), rows))


def _values(column: pa.Array) -> list[object]:
    if column.null_count == len(column):
        return [None] * len(column)
    if pa.types.is_list(column.type) and not len(column.flatten()):
        return [()] * len(column)
    if pa.types.is_nested(column.type):
        return list(column.to_pylist())
    coded = column.dictionary_encode(null_encoding="encode")
    return list(map(coded.dictionary.to_pylist().__getitem__, coded.indices.to_numpy().tolist()))


def _within(
    limit: PageBudget, tables: Sequence[tuple[list[Record], list[Record]]]
) -> list[list[Record]]:
    """Return each table's rows in log order. A cut question keeps those that were sought."""
    kept: list[list[Record]] = [[] for _ in tables]
    every = ((at, row) for part in (0, 1) for at, each in enumerate(tables) for row in each[part])
    size = 0
    for at, row in islice(every, limit.rows):
        kept[at].append(row)
        for key in _LONG:
            if key in row and (text := row[key]):
                size += min(len(text), LONGEST_TEXT)
        if "earlier" in row:
            size += min(sum(map(len, row["earlier"] or ())), LONGEST_TEXT)
        if size > limit.bytes:
            break
    return [sorted(rows, key=itemgetter("seq")) for rows in kept]
