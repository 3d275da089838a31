"""What the server shows of its runs. All of it blocks, so it runs off the event loop."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from markupsafe import Markup

from peerjury.app.status import RUNNING, Status, status
from peerjury.events.base import digest
from peerjury.events.errors import BadInput, PeerjuryError
from peerjury.events.log import first_line
from peerjury.events.plan.rules import Rules
from peerjury.events.store import EventStore
from peerjury.projections.cache import open_tables
from peerjury.projections.comparing.comparison import compare
from peerjury.projections.comparing.replay import Replay, replay
from peerjury.projections.fitting import one_thread
from peerjury.projections.report import Report, build_report
from peerjury.projections.tables import Tables
from peerjury.report.cells import Badge, Cell, Link, Prose
from peerjury.report.documents.comparison import Logs, comparison_parts
from peerjury.report.documents.replay import replay_section
from peerjury.report.model import Heading, Paragraph, Part, Table
from peerjury.report.overview import overview
from peerjury.report.pages.document import Served, render, report_body
from peerjury.report.pages.evidence import PageBudget
from peerjury.server.pages.rules import in_words

# Less than a file has, since it is sent again at every change and a search reaches the rest.
_PAGE_BUDGET = PageBudget(bytes=5_000_000, rows=12_000)
_UNREADABLE = Badge("Unreadable", "bad")


class Reading:
    """A run as it was when its log had this stamp."""

    def __init__(self, stamp: str, tables: Tables, by: Sequence[str] = ()) -> None:
        self.stamp, self.tables, self._by = stamp, tables, by
        try:
            self.report = build_report(tables, by=by)
            """Under the run's own rules."""
        except BadInput as error:
            # One of several runs may lack the column, and a new run has no questions yet.
            self.report, self._by = build_report(tables), ()
            self.report.warnings.append(f"--by is not applied. {error}")
        self._last: tuple[str, Replay] | None = None

    def under(self, rules: Rules | None) -> Report:
        return self.report if rules is None else self.replayed(rules).after

    def replayed(self, rules: Rules) -> Replay:
        key = rules.model_dump_json(exclude_unset=True)
        if self._last is None or self._last[0] != key:
            self._last = key, replay(self.tables, rules, before=self.report, by=self._by)
        return self._last[1]


class ServedRun:
    """One run's page. Its methods are for one thread at a time."""

    def __init__(self, store: EventStore, name: str | None = None, by: Sequence[str] = ()) -> None:
        self.store, self._by = store, by
        self.name = name or store.name
        self._last: Reading | None = None

    @property
    def address(self) -> str:
        """Named after the first event and the location, so no other run or copy ever has it."""
        identity = hashlib.sha256(os.fsencode(str(self.store.resolve())))
        with suppress(PeerjuryError, OSError):
            identity.update(first_line(self.store))
        return f"/runs/{identity.hexdigest()[:12]}"

    def stamp(self) -> str:
        """Return something that changes whenever the log does."""
        try:
            return digest(self.store.version())
        except (PeerjuryError, OSError):
            return "absent"

    def read(self) -> Reading:
        stamp = self.stamp()
        if self._last is None or self._last.stamp != stamp:
            self._last = Reading(stamp, open_tables(self.store), self._by)
        return self._last

    def reports(self) -> list[Report]:
        """Return its report, or nothing if its log cannot be read."""
        try:
            return [self.read().report]
        except (PeerjuryError, OSError):
            return []

    def status(self) -> Status:
        try:
            return status(self.store, lambda: self.read().tables)
        except (PeerjuryError, OSError):
            return Status(_UNREADABLE)

    def body(self, rules: Rules | None, search: Mapping[str, str]) -> Markup:
        """Raises `BadInput` for the rules. A log that cannot be read is what the page then says."""
        try:
            own = self.read()
        except (PeerjuryError, OSError) as error:
            return render("plain.html", title=self.name, parts=[Paragraph(str(error), True)])
        changed = replay_section(own.replayed(rules)) if rules else None
        report, served = own.under(rules), Served(own.report, search, self.address, changed)
        with one_thread():
            return report_body(own.tables, report, _PAGE_BUDGET, served)


@dataclass(frozen=True)
class RunList:
    """The front page of several runs: what each found, and what changed between them."""

    runs: Sequence[ServedRun]
    name = "All runs"

    @property
    def address(self) -> str:
        return f"/runs/{digest(*(run.address for run in self.runs))[:12]}"

    def stamp(self) -> str:
        return digest(*((run.address, run.stamp(), run.status().badge) for run in self.runs))

    def reports(self) -> list[Report]:
        return [report for run in self.runs for report in run.reports()]

    def status(self) -> Status:
        going = sum(run.status().badge == RUNNING for run in self.runs)
        return Status(Badge(f"{going} running", "good") if going else Badge("None running"))

    def body(self, rules: Rules | None, search: Mapping[str, str]) -> Markup:
        rows: list[list[Cell]] = []
        readable = []
        for run in self.runs:
            link = Link(run.name, run.address)
            try:
                reading = run.read()
            except (PeerjuryError, OSError) as error:
                rows.append([link, _UNREADABLE, "", Prose(str(error))])
                continue
            try:
                top = overview(reading.under(rules))
            except BadInput as error:
                raise BadInput(f"{run.name}: {error}") from None
            title = f"{top.title} (simulated)" if reading.report.simulated else top.title
            rows.append([link, run.status().badge, title, Prose(top.findings[0])])
            readable.append((run.name, reading.tables))
        parts: list[Part] = [Paragraph(in_words(rules))] if rules else []
        parts.append(Table(["Run", "State", "What it is", "What it found"], rows, shown=60))
        if len(readable) > 1:
            compared = comparison_parts(compare(readable, rules), Logs(dict(readable), rules))
            parts += [Heading("The runs compared"), *compared]
        return render("plain.html", title=f"{len(self.runs)} runs", parts=parts)
