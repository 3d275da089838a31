"""The questions, answers and reasons behind a report, as many as a page has room for."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.events.schema import Record
from peerjury.projections.jury.verdicts import most_disputed
from peerjury.projections.report import Report
from peerjury.projections.scores.coded import NOBODY, Mask, codes
from peerjury.projections.tables import Tables
from peerjury.report.pages.question_view import QuestionView, QuestionViews
from peerjury.report.pages.rows import AUTHORS, UNASKED, evidence_rows
from peerjury.report.pages.search import find
from peerjury.report.wording import LONGEST_TEXT

QUESTIONS_AT_ONCE = 15
_FEWEST_QUESTIONS = 10
_MOST_CHOICES = 500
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
        self._report, self._rows = report, evidence_rows(tables, report)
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
        return self.sizes.total() <= limit.rows and size <= limit.bytes // 2

    def clips(self) -> bool:
        """Tell whether some text is too long to be shown whole."""
        return any(
            (pc.max(pc.utf8_length(table[name])).as_py() or 0) > LONGEST_TEXT
            for table in self._rows.values()
            for name in _LONG
            if name in table.column_names
        )

    def foremost(self, limit: PageBudget) -> Iterator[QuestionView]:
        """Yield those that the report names, and then each category's in turn."""
        share = limit if self.fits(limit) else limit.shared(min(len(self.sizes), _FEWEST_QUESTIONS))
        chosen, rows_left = [], limit.rows
        for question in dict.fromkeys(chain(self._named(), self._spread())):
            rows_left -= min(self.sizes[question], share.rows)
            if rows_left < 0:
                break
            chosen.append(question)
        yield from self._views(chosen, share, {})

    def searched(
        self, limit: PageBudget, search: Mapping[str, str]
    ) -> tuple[Iterator[QuestionView], Paged]:
        found = find(self._rows, list(self.sizes), search)
        pages = max(-(-len(found.questions) // QUESTIONS_AT_ONCE), 1)
        asked = search.get("page", "")
        page = min(max(int(asked), 1), pages) if asked.isdecimal() else 1
        chosen = found.questions[(page - 1) * QUESTIONS_AT_ONCE : page * QUESTIONS_AT_ONCE]
        views = self._views(chosen, limit.shared(len(chosen)), found.rows)
        return views, Paged(search, page, pages, self._tally(found.questions, found.rows))

    def choices(self) -> dict[str, list[str]]:
        """Return the values that each of the evidence's menus offers."""
        sources = {
            "model": ("model", "model_a", "model_b"),
            "judge": ("judge",),
            "category": ("category",),
            "mode": ("mode",),
        }

        def values(columns: Sequence[str]) -> set[str]:
            tables = (table for name, table in self._rows.items() if name != "failures")
            found = (t[name] for t in tables for name in columns if name in t.column_names)
            return set().union(*(pc.unique(each).drop_null().to_pylist() for each in found))

        return {name: sorted(values(each))[:_MOST_CHOICES] for name, each in sources.items()}

    def _tally(self, questions: Sequence[str], wanted: Mapping[str, Mask]) -> Tally:
        unasked = (
            pc.starts_with(self._rows[name]["question"], UNASKED).to_numpy() & wanted.get(name, 1)
            for name in AUTHORS
        )
        asked = sum(not question.startswith(UNASKED) for question in questions)
        return Tally(asked, int(sum(map(np.count_nonzero, unasked))))

    def _views(
        self, chosen: Sequence[str], share: PageBudget, wanted: Mapping[str, Mask]
    ) -> Iterator[QuestionView]:
        indexed = {
            name: _by_question(table, chosen, wanted.get(name))
            for name, table in self._rows.items()
        }
        views = QuestionViews(self._report)
        for question in chosen:
            # A question that must be cut keeps the ballots that were sought.
            every = (
                (name, row)
                for sought in (True, False)
                for name, (table, places) in indexed.items()
                if (found := places.get((question, sought)))
                for row in table.take(found[: share.rows]).to_pylist()
            )
            kept: dict[str, list[Record]] = {name: [] for name in indexed}
            for name, row in sorted(_within(share, every), key=lambda each: each[1]["seq"]):
                kept[name].append(row)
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
    table: pa.Table, chosen: Sequence[str], wanted: Mask | None
) -> tuple[pa.Table, dict[tuple[str, bool], list[int]]]:
    """Return the chosen questions' rows, and where they are by question and whether sought."""
    is_chosen = codes(table["question"], chosen) != NOBODY
    # Answers stay with the sought ballots, which make no sense without them.
    sought = wanted[is_chosen] if wanted is not None and "judge" in table.column_names else None
    table = table.filter(is_chosen).combine_chunks()
    places = defaultdict(list)
    for row, question in enumerate(table["question"].to_pylist()):
        places[question, sought is None or bool(sought[row])].append(row)
    return table, places


def _within(limit: PageBudget, rows: Iterator[tuple[str, Record]]) -> Iterator[tuple[str, Record]]:
    size = 0
    for name, row in islice(rows, limit.rows):
        yield name, row
        size += sum(min(len(row.get(key) or ""), LONGEST_TEXT) for key in _LONG)
        size += min(sum(map(len, row.get("earlier", ()))), LONGEST_TEXT)
        if size > limit.bytes:
            break
