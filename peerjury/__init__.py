"""Rank language models by having them judge each other.

`__all__` is the whole public API. Each name is imported on first use, because every Ray actor and
every command imports this package, and most need none of them.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from peerjury.version import VERSION

if TYPE_CHECKING:
    from peerjury.actors.judges.reading.ballots import read_ballot
    from peerjury.api import arbitrate, arun, check, import_tables, run
    from peerjury.app.judging import Jury, judge
    from peerjury.events.errors import BadInput, LogDamaged, PeerjuryError
    from peerjury.events.plan.rules import Rules
    from peerjury.plans.loading import load_rules
    from peerjury.projections.comparing.comparison import Comparison
    from peerjury.projections.comparing.replay import Replay
    from peerjury.projections.explanation import Explanation
    from peerjury.projections.jury.verdicts import Verdict
    from peerjury.projections.report import Report
    from peerjury.projections.scores.rescoring import Judgment
    from peerjury.projections.statistics.estimate import Estimate
    from peerjury.results import Run, compare_runs, gate, open_run

__version__ = VERSION
__all__ = [
    "BadInput",
    "Comparison",
    "Estimate",
    "Explanation",
    "Judgment",
    "Jury",
    "LogDamaged",
    "PeerjuryError",
    "Replay",
    "Report",
    "Rules",
    "Run",
    "Verdict",
    "arbitrate",
    "arun",
    "check",
    "compare_runs",
    "gate",
    "import_tables",
    "judge",
    "load_rules",
    "open_run",
    "read_ballot",
    "run",
]

_NAMES_IN = {
    "actors.judges.reading.ballots": ("read_ballot",),
    "api": ("arbitrate", "arun", "check", "import_tables", "run"),
    "events.errors": ("BadInput", "LogDamaged", "PeerjuryError"),
    "events.plan.rules": ("Rules",),
    "plans.loading": ("load_rules",),
    "app.judging": ("Jury", "judge"),
    "projections.comparing.comparison": ("Comparison",),
    "projections.statistics.estimate": ("Estimate",),
    "projections.explanation": ("Explanation",),
    "projections.comparing.replay": ("Replay",),
    "projections.report": ("Report",),
    "projections.scores.rescoring": ("Judgment",),
    "projections.jury.verdicts": ("Verdict",),
    "results": ("Run", "compare_runs", "gate", "open_run"),
}


def __getattr__(name: str) -> object:
    for module, names in _NAMES_IN.items():
        if name in names:
            return getattr(import_module(f"peerjury.{module}"), name)
    raise AttributeError(f"module 'peerjury' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
