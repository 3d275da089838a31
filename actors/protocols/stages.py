"""Every protocol, which of them a plan runs, and which stored events they are shown."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from peerjury.actors.protocols.work import EvaluationProtocol, Setup
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import Record

if TYPE_CHECKING:
    from peerjury.projections.tables import Tables


@dataclass(frozen=True)
class ProtocolSpec:
    """Where a protocol's class is, and which plans run it."""

    path: str
    """`module:Class`, from this package if it starts with a dot."""
    runs: Callable[[Plan], object]

    def load(self) -> type[EvaluationProtocol]:
        """Import it only when needed: some bring in Arrow, which a tournament can do without."""
        path = f"{__package__}{self.path}" if self.path.startswith(".") else self.path
        loaded: type[EvaluationProtocol] = resolve_name(path)
        return loaded


_ARBITRATION = ProtocolSpec(
    ".arbitration.protocol:Arbitration", lambda plan: plan.arbitration or plan.with_role("arbiter")
)
PROTOCOLS = [
    ProtocolSpec(".tournament.protocol:Tournament", lambda plan: plan.kind == "tournament"),
    ProtocolSpec(".audit.protocol:Audit", lambda plan: plan.audit),
    ProtocolSpec(".jury.protocol:Jury", lambda plan: plan.jury),
    ProtocolSpec(
        ".jury.fallback:Fallback", lambda p: p.jury and p.jury.on_divergence == "fallback"
    ),
    ProtocolSpec(".function_calls:Checks", lambda plan: plan.with_role("check")),
    _ARBITRATION,
]
"""A run's stages are those that its plan calls for, in this order."""

Stage = type[EvaluationProtocol]

_FOLDED = {
    *("RunStarted", "RunResumed", "QuestionAsked", "EvidenceGathered"),
    *("TurnAnswered", "AnswerGiven", "JudgmentCast", "ArgumentMade"),
}


def stages_of(plan: Plan, experiment: str | None = None) -> list[Stage]:
    if experiment is not None:
        return [_ARBITRATION.load()]
    return [spec.load() for spec in PROTOCOLS if spec.runs(plan)]


def template_names(stages: list[Stage]) -> list[str]:
    return sorted({name for stage in stages for name in stage.template_names})


def open_stage(
    stage: Stage, setup: Setup, tables: Callable[[], "Tables"] | None = None
) -> EvaluationProtocol:
    """Build a stage's protocol. One that reads the results so far needs `tables`."""
    return stage(setup, *([tables()] if tables and stage.reads_results else []))


def is_retried(failure: Record, setup: Setup) -> bool:
    """Tell whether a resume under this plan retries the work of a stored `WorkFailed`."""
    if 0 < failure.get("seq", 0) < setup.reopened.get(failure.get("work_id", ""), 0):
        return True
    plan = setup.plan
    if (cap := failure.get("max_tokens")) is None:
        return bool(failure["retry"])
    return any(model.name == failure["model"] and model.max_tokens > cap for model in plan.models)


def is_folded(record: Record, setup: Setup) -> bool:
    """Tell whether a resumed protocol is shown this stored event."""
    if record["type"] == "WorkFailed":
        return not is_retried(record, setup)
    if record["type"] == "CheckRun":  # A check that has changed since is run again.
        return bool(record["seq"] > setup.reopened.get(record.get("work_id", ""), 0))
    return record["type"] in _FOLDED
