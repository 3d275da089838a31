"""Reading a run from Python. Nothing here calls a model."""

import html
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from peerjury.events.log import LogReader
from peerjury.events.plan.rules import Rules
from peerjury.events.store import EventStore, open_store
from peerjury.projections.cache import open_tables
from peerjury.projections.comparing.comparison import Comparison, compare
from peerjury.projections.comparing.gate import gate_of
from peerjury.projections.comparing.gate_result import Gate as GateResult
from peerjury.projections.comparing.replay import Replay, replay
from peerjury.projections.comparing.sides import given_sides
from peerjury.projections.explanation import Explanation, explain
from peerjury.projections.report import Report, build_report
from peerjury.projections.scores.rescoring import ScoreFunction
from peerjury.projections.tables import Tables

GivenRules = Rules | Mapping[str, Any] | str | PathLike[str] | None
_NOTEBOOK_BYTES = 1_000_000
"""A notebook saves what it shows, so its page has less room for evidence."""


@dataclass(frozen=True)
class Run:
    """A run as it stood when it was opened. Open it again to see later events."""

    _store: EventStore
    _tables: Tables = field(repr=False)

    @property
    def path(self) -> Path:
        """The run's folder."""
        return self._store.folder

    @property
    def seq(self) -> int:
        """The number of its last event."""
        return self._tables.head.seq

    def report(
        self,
        rules: GivenRules = None,
        as_of: int | None = None,
        score: ScoreFunction | None = None,
        by: str | Sequence[str] = (),
    ) -> Report:
        """Return the results under `rules`, laid over the plan's, as they stood after `as_of`.

        `rules` may be a `Rules`, a mapping or a file. `score` is called with each valid
        `Judgment`, and returns the score to count instead, or None to leave it out. `by` names
        one or more columns, and fills `slices` with the standings for each of their values.
        """
        tables, columns = self._at(as_of), [by] if isinstance(by, str) else by
        return _presented(build_report(tables, _read(rules), score, by=columns), tables, score)

    def table(self, name: str) -> pa.Table:
        """Return `questions`, `answers`, `scores`, `battles` or `calls`, as `export` writes it."""
        from peerjury.app.tidy_tables import tidy_table

        return tidy_table(self._tables, name)

    def events(self) -> Iterator[dict[str, Any]]:
        """Yield the log's events in order, each a mapping with `type` and `seq`."""
        return islice(LogReader(self._store), self.seq)

    def replay(self, rules: GivenRules = None, score: ScoreFunction | None = None) -> Replay:
        """Return the results under `rules` and `score` beside the original ones."""
        found = replay(self._tables, _read(rules), score)
        _presented(found.before, self._tables, None)
        _presented(found.after, self._tables, score)
        return found

    def explain(self, model: str, rules: GivenRules = None) -> Explanation:
        """Return the questions, ballots, reasons and event numbers behind a model's figures."""
        return explain(self._tables, model, _read(rules))

    def __fspath__(self) -> str:
        return str(self._store)

    def _at(self, as_of: int | None) -> Tables:
        return self._tables if as_of is None else self._tables.as_of(as_of)


def open_run(path: str | PathLike[str]) -> Run:
    """Open a run's folder. Raises `BadInput` if it is none, and `LogDamaged` if it was changed."""
    store = open_store(path)
    return Run(store, open_tables(store))


def compare_runs(*runs: Run, rules: GivenRules = None) -> Comparison:
    """Set two or more runs side by side. Each later one is tested against the first."""
    return compare([(os.fspath(run), run._tables) for run in runs], _read(rules))


@dataclass(frozen=True)
class Gate(GateResult):
    """A gate's result. Only a pass is true."""

    def assert_passed(self) -> None:
        """Raise an `AssertionError` that holds the gate's summary, unless it passed."""
        from peerjury.report.documents.gate import gate_parts
        from peerjury.report.render.terminal import as_text

        __tracebackhide__ = True  # pytest then shows the caller's line.
        if not self:
            raise AssertionError(as_text(gate_parts(self)))


def gate(
    run: Run | str | PathLike[str],
    candidate_run: Run | str | PathLike[str] | None = None,
    *,
    baseline: str | None = None,
    candidate: str | None = None,
    model: str | None = None,
    margin: float | None = None,
    rules: GivenRules = None,
) -> Gate:
    """Say whether a candidate is no more than `margin` worse than a baseline, paired by question.

    Name both in `run`, or give the baseline's run and then the candidate's, with a `model` if they
    have several. The `verdict` is `pass`, `fail` or `inconclusive`.
    """
    sides = given_sides(baseline, candidate, model, two_runs=candidate_run is not None)
    given = [run] if candidate_run is None else [run, candidate_run]
    opened = [each if isinstance(each, Run) else open_run(each) for each in given]
    runs = [(os.fspath(each), each._tables) for each in opened]
    return Gate(**vars(gate_of(runs, *sides, margin, _read(rules))))


def _presented(report: Report, tables: Tables, score: ScoreFunction | None) -> Report:
    """Add to a new report what only a caller in Python needs."""
    if score is not None:
        report.warnings.append(
            f"These scores come from the scoring function {getattr(score, '__name__', 'given')}, "
            "not straight from the judges. The log does not hold it, so no command repeats them."
        )
    report._html = partial(_in_a_frame, tables, report)
    return report


def _in_a_frame(tables: Tables, report: Report) -> str:
    """Keep the page's styles and scripts apart from the notebook's."""
    from peerjury.report.render.html import as_html

    page = html.escape(as_html(tables, report, _NOTEBOOK_BYTES))
    look = "width: 100%; height: 720px; border: 0"
    return (
        f'<iframe title="Report" sandbox="allow-scripts" style="{look}" srcdoc="{page}"></iframe>'
    )


def _read(rules: GivenRules) -> Rules | None:
    if rules is None or isinstance(rules, Rules):
        return rules
    if isinstance(rules, str | PathLike):
        from peerjury.plans.loading import load_rules

        return load_rules(Path(rules))
    from peerjury.events.plan.places import Places
    from peerjury.plans.documents import validated

    return validated(dict(rules), Rules, Places("the rules"))
