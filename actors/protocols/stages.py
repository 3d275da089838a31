"""Which protocols a plan runs, in order, and which stored events they are shown."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from peerjury.actors.protocols.work import EvaluationProtocol, Setup
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import Record

if TYPE_CHECKING:
    from peerjury.projections.tables import Tables

# Imported by name when needed: the later stages bring in Arrow, which a tournament can do without.
_MODULES = {
    "Tournament": "tournament.protocol",
    "Audit": "audit.protocol",
    "Jury": "jury.protocol",
    "Fallback": "jury.fallback",
    "Arbitration": "arbitration.protocol",
}
_READ_RESULTS = ("Fallback", "Arbitration")
_FOLDED = frozenset(
    ("RunStarted", "RunResumed", "QuestionAsked", "EvidenceGathered", "AnswerGiven", "JudgmentCast")
)


def stages_of(plan: Plan, experiment: str | None = None) -> list[str]:
    if experiment is not None:
        return ["Arbitration"]
    stages = [plan.kind.capitalize()]
    if plan.jury and plan.jury.on_divergence == "fallback":
        stages.append("Fallback")
    if plan.arbitration or plan.with_role("arbiter"):
        stages.append("Arbitration")
    return stages


def template_names(stages: list[str]) -> list[str]:
    return sorted({name for stage in stages for name in _class_of(stage).template_names})


def open_stage(
    stage: str, setup: Setup, tables: Callable[[], "Tables"] | None = None
) -> EvaluationProtocol:
    """Build a stage's protocol. Every stage but the first needs `tables`."""
    arguments = (setup, tables()) if tables and stage in _READ_RESULTS else (setup,)
    protocol: EvaluationProtocol = _class_of(stage)(*arguments)
    return protocol


def _class_of(stage: str) -> Any:
    return getattr(import_module(f"{__package__}.{_MODULES[stage]}"), stage)


def is_retried(failure: Record, setup: Setup) -> bool:
    """Tell whether a resume under this plan owes the work of a stored `WorkFailed` again."""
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
    return record["type"] in _FOLDED
