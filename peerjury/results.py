"""Reading a run from Python. Nothing here calls a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from peerjury.events.plan.rules import Rules
from peerjury.inputs.plans.loading import load_rules
from peerjury.projections.cache import open_tables
from peerjury.projections.comparison import Comparison, compare
from peerjury.projections.explanation import Explanation, explain
from peerjury.projections.replay import Replay, replay
from peerjury.projections.report import Report, build_report
from peerjury.projections.scores.rescoring import ScoreFunction
from peerjury.projections.tables import Tables

GivenRules = Rules | Mapping[str, Any] | str | PathLike[str] | None


@dataclass(frozen=True)
class Run:
    """A run as it stood when it was opened. Open it again to see later events."""

    path: Path
    _tables: Tables = field(repr=False)

    @property
    def seq(self) -> int:
        """The number of its last event."""
        return self._tables.head.seq

    def report(
        self, rules: GivenRules = None, as_of: int | None = None, score: ScoreFunction | None = None
    ) -> Report:
        """Return the results under `rules`, laid over the plan's, as they stood after `as_of`.

        `rules` may be a `Rules`, a mapping or a file. `score` is called with each valid
        `Judgment`, and returns the score to count instead, or None to leave it out.
        """
        return build_report(self._at(as_of), _read(rules), score)

    def replay(self, rules: GivenRules = None, score: ScoreFunction | None = None) -> Replay:
        """Return the results under `rules` and `score` beside the original ones."""
        return replay(self._tables, _read(rules), score)

    def explain(self, model: str, rules: GivenRules = None) -> Explanation:
        """Return the questions, ballots, reasons and event numbers behind a model's figures."""
        return explain(self._tables, model, _read(rules))

    def _at(self, as_of: int | None) -> Tables:
        return self._tables if as_of is None else self._tables.as_of(as_of)


def open_run(path: str | PathLike[str]) -> Run:
    """Open a run's folder. Raises `BadInput` if it is none, and `LogDamaged` if it was changed."""
    return Run(Path(path), open_tables(Path(path)))


def compare_runs(*runs: Run, rules: GivenRules = None) -> Comparison:
    """Set two or more runs side by side. Each later one is tested against the first."""
    return compare([(str(run.path), run._tables) for run in runs], _read(rules))


def _read(rules: GivenRules) -> Rules | None:
    if rules is None or isinstance(rules, Rules):
        return rules
    if isinstance(rules, str | PathLike):
        return load_rules(Path(rules))
    from peerjury.events.plan.places import Places
    from peerjury.inputs.plans.documents import validated

    return validated(dict(rules), Rules, Places("the rules"))
