"""What a run compared, and by what standard."""

from collections.abc import Sequence
from dataclasses import dataclass

from peerjury.projections.ranking.standings import Standing
from peerjury.projections.tables import Tables


@dataclass(frozen=True)
class Contestant:
    model: str
    id: str
    """The provider and the model's id there, or the function."""
    version: str | None
    system: str | None
    retired: bool = False


@dataclass(frozen=True)
class Setup:
    contestants: list[Contestant]
    """Those that the plan describes. An import's are only names."""
    rubric: str | None


def setup(tables: Tables, table: Sequence[Standing]) -> Setup:
    planned = {spec.name: spec for spec in tables.plan.with_role("answer")}
    specs = [planned[row.model] for row in table if row.model in planned]
    contestants = [Contestant(m.name, m.model, m.version, m.system, m.retired) for m in specs]
    return Setup(contestants, tables.plan.judged.rubric)
