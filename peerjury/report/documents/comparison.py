"""Runs compared."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from peerjury.events.plan.rules import Figure, Rules
from peerjury.projections.comparing.compared import Change, ComparedGroup, ComparedRun
from peerjury.projections.comparing.comparison import Comparison
from peerjury.projections.ranking.findings import FIGURE_NAMES, listed
from peerjury.projections.tables import Tables
from peerjury.report.cells import Cell, Link, text_of
from peerjury.report.charts import Trend, TrendPoint
from peerjury.report.documents.falls import contrasts
from peerjury.report.model import Bullets, Fold, Heading, OnPage, Paragraph, Part, Table
from peerjury.report.previews import MAX_BYTES_IN_A_FILE, Room
from peerjury.report.wording import MISSING, SPECS, YES, excerpt, interval, number, sentences

_FEW_RUNS = 4
_WIDTH = 78
"""The characters that a table may take, so that a terminal need not break its words."""
_MOST_LINES = 10
_MOST_FALLS = 60
_LABELLED = "† Ranked by people's labels, which overrule the judges' figure."


@dataclass(frozen=True)
class Logs:
    """What a page needs to show the answers behind a fall."""

    tables: Mapping[str, Tables] = field(default_factory=dict)
    rules: Rules | None = None


def comparison_parts(comparison: Comparison, logs: Logs | None = None) -> list[Part]:
    runs = comparison.runs
    parts: list[Part] = [*_warnings(runs), Heading("Findings"), Bullets(comparison.findings)]
    room = Room(MAX_BYTES_IN_A_FILE)
    for at, group in enumerate(comparison._groups):
        parts += _Group(group, f"fall-{at + 1}", logs or Logs(), room).parts()
    parts += _biases(comparison)
    if places := [f"{run.label} is {run.run}." for run in runs if run.label != run.run]:
        parts.append(Fold("Where the runs are", [Bullets(places)]))
    return parts


def _warnings(runs: Sequence[ComparedRun]) -> Iterator[Part]:
    warned: dict[str, list[str]] = defaultdict(list)
    for run in runs:
        for text in run.warnings:
            warned[text].append(run.label)
    for text, of in warned.items():
        who = "Every run" if len(of) == len(runs) else listed(of, 6)
        yield Paragraph(f"{who}: {text}", warning=True)


class _Group:
    """Runs that are tested against the same first one."""

    def __init__(self, group: ComparedGroup, prefix: str, logs: Logs, room: Room) -> None:
        self._group, self._logs, self._room = group, logs, room
        self._labels = {run.run: run.label for run in group.runs}
        by = group.compared_by
        self._spec, self._figure = (SPECS[by], FIGURE_NAMES[by]) if by else (".2f", "score")
        fell = (each for each in group.changes if each.fell_most and (each.change.value or 0) < 0)
        self._falls = sorted(fell, key=lambda each: (not _surely_fell(each), each.change.value))
        shown = self._falls[:_MOST_FALLS] if logs.tables else []
        self._anchors = {(e.run, e.model): f"{prefix}-{at}" for at, e in enumerate(shown, 1)}

    def parts(self) -> Iterator[Part]:
        yield Heading(f"Rank and {self._figure}")
        if self._group.compared_by and len(self._group.runs) > 2:
            yield self._trend()
        yield from self._ranks()
        if self._group.changes:
            yield Heading(f"Changes since {self._group.runs[0].label}")
            yield self._changes()
        yield OnPage(self._answers()) if self._anchors else self._questions()

    def _trend(self) -> Trend:
        group, points = self._group, []
        for row in group.models[:_MOST_LINES]:
            for at, (run, value) in enumerate(zip(group.runs, row.values, strict=True)):
                tip = f"{row.model} in {run.label}\n{interval(value, self._spec)}"
                href = f"#{self._anchors.get((run.run, row.model), 'findings')}"
                points.append(TrendPoint(row.model, at, value, tip, href))
        is_cut = len(group.models) > _MOST_LINES
        cut = f"Only the first {_MOST_LINES} models are drawn." if is_cut else ""
        note = sentences("Bars are 95% intervals.", cut)
        title = f"The {self._figure} from run to run"
        return Trend(title, [run.label for run in group.runs], points, "%" in self._spec, note)

    def _ranks(self) -> Iterator[Table]:
        runs, models = self._group.runs, self._group.models
        marks = ["†" if run.ranked_by_people else "" for run in runs]
        rows = [["Model", *(run.label for run in runs)]]
        for row in models:
            each = zip(row.ranks, row.values, marks, strict=True)
            cells = [
                f"{number(v.value, self._spec)} ({n}{mark})" if n else MISSING
                for n, v, mark in each
            ]
            rows.append([row.model, *cells])
        if len(runs) > max(_FEW_RUNS, len(models)):
            rows = [list(row) for row in zip(["Run", *rows[0][1:]], *rows[1:], strict=True)]
        note = sentences(
            "Ranks are in brackets.",
            "" if self._group.compared_by else "The runs share no measure, so only those compare.",
            _LABELLED if any(marks) else "",
        )
        *first, last = _narrow(Table(rows[0], rows[1:], shown=60))
        yield from first
        yield Table(last.columns, last.rows, note, shown=60)

    def _changes(self) -> Table:
        changes, spec, printed = self._group.changes, f"+{self._spec}", None
        note = "Relative is the change less the median change of the models in both runs."
        if any(each.paired_questions for each in changes):
            note += " Where runs share questions, a change is paired on those."
        if {"change", "relative"} & set(map(_beyond_noise, changes)):
            note += " Where only one of the two is beyond the noise, the last column names it."
        if len(self._group.runs) > _FEW_RUNS:
            changes, printed = sorted(changes, key=_is_real)[::-1], 15
            note += " Changes beyond the noise come first, and then the latest."
        rows: list[list[Cell]] = [
            [
                each.model,
                self._labels[each.run],
                f"{each.places_gained:+d}" if each.places_gained else "",
                self._linked(each, interval(each.change, spec)),
                interval(each.relative, spec),
                _beyond_noise(each),
            ]
            for each in changes
        ]
        columns = ["Model", "In", "Places", "Change [95%]", "Relative [95%]", "Beyond noise"]
        return Table(columns, rows, note, printed=printed).filled()

    def _linked(self, change: Change, text: str) -> Cell:
        anchor = self._anchors.get((change.run, change.model))
        return Link(text, f"#{anchor}") if anchor else text

    def _questions(self) -> Fold:
        """Name the questions behind the real falls, where there is no room for their answers."""
        spec = _question_spec(self._group.compared_by)
        rows = [
            [
                change.model,
                self._labels[change.run],
                excerpt(fall.text or fall.question, 70),
                f"{number(fall.before, spec)} to {number(fall.after, spec)}",
            ]
            for change in self._falls[:3]
            for fall in change.fell_most[: 3 * _surely_fell(change)]
        ]
        note = "`--format html` shows both answers, with the judges' reasons."
        title, table = (
            "Questions that fell most",
            Table(["Model", "In", "Question", "Fall"], rows, note),
        )
        return Fold(title, [Heading(title), table] if rows else [], printed=True)

    def _answers(self) -> Iterator[Part]:
        yield Heading("Questions that fell most")
        yield Paragraph("They are picked for their fall, so they overstate it.")
        spec, logs = _question_spec(self._group.compared_by), self._logs
        folds = [
            Fold(
                f"{each.model} in {self._labels[each.run]}: "
                + interval(each.change, f"+{self._spec}")
                + (", beyond the noise" if _surely_fell(each) else ""),
                list(contrasts(each, logs.tables, self._labels, logs.rules, spec, self._room)),
                anchor=anchor,
            )
            for each, anchor in zip(self._falls, self._anchors.values(), strict=False)
        ]
        yield from folds[:_MOST_LINES]
        yield Fold("Smaller falls", folds[_MOST_LINES:])


def _is_real(change: Change) -> bool:
    return bool(change.moved or change.exceeds_noise)


def _surely_fell(change: Change) -> bool:
    """Of a change below 0. Its relative change counts only where its own cannot be tested."""
    if change.moved is not None:
        return change.moved
    return bool(change.exceeds_noise and (change.relative.value or 0) < 0)


def _beyond_noise(change: Change) -> str:
    if change.moved is None or change.moved == change.exceeds_noise:
        return YES[change.exceeds_noise]
    return "change" if change.moved else "relative" if change.exceeds_noise else YES[False]


def _question_spec(by: Figure | None) -> str:
    """On one question, a figure that is not a score is a share."""
    return ".2f" if by and by.endswith("score") else ".0%"


def _narrow(table: Table) -> Iterator[Table]:
    """Split a wide table into several, each with the first column."""
    widths = [
        2 + min(max(len(text_of(cell)) for cell in column), _WIDTH // 3)
        for column in zip(table.columns, *table.rows, strict=True)
    ]
    kept = [0]
    for at in range(1, len(widths)):
        if kept[1:] and sum(widths[each] for each in (*kept, at)) > _WIDTH + 2:
            yield table.only(kept)
            kept = [0]
        kept.append(at)
    yield table.only(kept)


def _biases(comparison: Comparison) -> list[Part]:
    runs = comparison.runs
    many = len(runs) > _FEW_RUNS
    shown = [0, len(runs) - 1] if many else range(len(runs))
    rows = [
        [
            bias.kind.replace("_", " "),
            bias.subject,
            *(
                number(bias.values[at].value, "+.2f") + ("*" if bias.significant[at] else "")
                for at in shown
            ),
            f"{bias.significant.count(True)} of {len(runs)}" if many else "",
            bias.fate.replace("_", " "),
        ]
        for bias in comparison.biases
    ]
    columns = ["Bias", "Of", *(runs[at].label for at in shown), "Significant in", "Fate"]
    note = "* Significant in that run. A bias that faded or appeared may be no different."
    return [Heading("Biases"), Table(columns, rows, note).filled()] if rows else []
