"""What the server shows of its runs. All of it blocks, so it runs off the event loop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from markupsafe import Markup

from peerjury.events.base import digest
from peerjury.events.errors import BadInput, PeerjuryError
from peerjury.events.log import LOG_FILE
from peerjury.events.plan.places import Places
from peerjury.events.plan.rules import Rules
from peerjury.inputs.plans.documents import validated
from peerjury.inputs.plans.loading import load_rules
from peerjury.projections.cache import open_tables
from peerjury.projections.comparison import compare
from peerjury.projections.report import Report, build_report, one_thread
from peerjury.projections.tables import Tables
from peerjury.report.cells import Cell, Link, Prose
from peerjury.report.model import Heading, Paragraph, Part, Table
from peerjury.report.overview import overview
from peerjury.report.pages.document import Served, render, report_body
from peerjury.report.pages.evidence import Room
from peerjury.report.results.comparison import comparison_parts

# Less than a file has, since it is sent again at every change and a search reaches the rest.
_ROOM = Room(bytes=5_000_000, rows=12_000)
_RULES = "The rules"


@dataclass(frozen=True)
class Reading:
    """A run under its own rules, as it was when its log had this stamp."""

    stamp: str
    tables: Tables
    report: Report


class ServedRun:
    """One run's page. Its methods are for one thread at a time, except for `stamp`."""

    def __init__(self, folder: Path, address: str) -> None:
        self.folder, self.address = folder, address
        self.name = folder.resolve().name
        self._last: Reading | None = None

    def stamp(self) -> str:
        """Return something that changes whenever the log does."""
        try:
            stat = (self.folder / LOG_FILE).stat()
        except OSError:
            return "absent"
        return digest(stat.st_size, stat.st_mtime_ns)

    def read(self) -> Reading:
        stamp = self.stamp()
        if self._last is None or self._last.stamp != stamp:
            tables = open_tables(self.folder)
            self._last = Reading(stamp, tables, build_report(tables))
        return self._last

    def body(self, rules: Rules | None, search: Mapping[str, str]) -> Markup:
        """Raises `BadInput` for the rules. A log that cannot be read is what the page then says."""
        try:
            own = self.read()
        except (PeerjuryError, OSError) as error:
            return render("plain.html", title=self.name, parts=[Paragraph(str(error), True)])
        report = build_report(own.tables, rules) if rules else own.report
        with one_thread():
            return report_body(own.tables, report, _ROOM, Served(own.report, search))


class RunList:
    """The front page of several runs: what each found, and what changed between them."""

    name, address = "All runs", ""

    def __init__(self, runs: Sequence[ServedRun]) -> None:
        self._runs = runs

    def stamp(self) -> str:
        return digest(*(run.stamp() for run in self._runs))

    def body(self, rules: Rules | None, search: Mapping[str, str]) -> Markup:
        rows: list[list[Cell]] = []
        readable = []
        for run in self._runs:
            link = Link(run.name, run.address)
            try:
                reading = run.read()
            except (PeerjuryError, OSError) as error:
                rows.append([link, "Unreadable", Prose(str(error))])
                continue
            top = overview(reading.report)
            title = f"{top.title} (simulated)" if reading.report.simulated else top.title
            rows.append([link, title, Prose(top.findings[0])])
            readable.append((str(run.folder), reading.tables))
        parts: list[Part] = [Table(["Run", "What it is", "What it found"], rows, shown=60)]
        if len(readable) > 1:
            parts += [Heading("The runs compared"), *comparison_parts(compare(readable, rules))]
        return render("plain.html", title=f"{len(self._runs)} runs", parts=parts)


def typed_rules(picked: Mapping[str, str], text: str) -> Rules | None:
    """Lay what a reader typed over what they picked from the menus. Raises `BadInput`."""
    rules = validated(picked, Rules, Places(_RULES)) if picked else None
    if not text.strip():
        return rules
    # Through a file, so that it is read exactly as `--rules` is, with the same limits and messages.
    with TemporaryDirectory() as folder:
        path = Path(folder, "rules.yaml")
        path.write_text(text, encoding="utf-8")
        try:
            return load_rules(path).over(rules)
        except BadInput as error:
            raise BadInput(str(error).replace(str(path), _RULES)) from None
