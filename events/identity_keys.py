"""What makes two questions, or two contestants, the same. The keys are stored, so they stay."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from peerjury.events.base import digest
from peerjury.events.fingerprints import changed_files, files_folder
from peerjury.events.messages.transcript import tool_list
from peerjury.events.plan.models import ModelSpec
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import QuestionAsked

_SETTINGS = {"model", "version", "root", "system", "effort", "temperature", "params", "simulated"}
# How a simulated model fails or dawdles has no bearing on what it said.
_PASSING_TRAITS = {"faults", "latency_s", "latency_spread", "serves"}


def asked_parts(asked: QuestionAsked) -> dict[str, str]:
    """Return what every contestant is given. `text` spells out any options, messages and turns."""
    parts = {"text": asked.text, "system": asked.system, "context": asked.context}
    parts["tools"] = tool_list(asked.tools)
    parts["attachments"] = " ".join(each.sha256 or "?" for each in asked.attachments)
    parts["scenario"] = asked.user_scenario
    return {name: text.replace("\r\n", "\n").strip() for name, text in parts.items() if text}


def question_key(asked: QuestionAsked) -> str | None:
    """Hash what is asked, whatever its id, category, reference or rubric. None without a text."""
    return digest(asked_parts(asked)) if asked.text else None


def settings(model: ModelSpec) -> dict[str, Any]:
    """Return those of a model's keys that bear on what it says, where they are set."""
    return model.model_dump(
        mode="json",
        include=_SETTINGS,
        exclude={"simulated": _PASSING_TRAITS},
        exclude_defaults=True,
    )


def address(model: ModelSpec) -> str | None:
    """Return the address that a contestant is known by, however it is spelt."""
    url = model.moved_from or model.base_url or model.gateway
    if url in (None, "provider"):
        return None
    return str(url).rstrip("/").removesuffix("/v1").removesuffix("/v1beta")


def is_unversioned_function(model: ModelSpec) -> bool:
    """Only its files can tell whether it has changed."""
    return model.provider == "python" and model.version is None


def edited_files(model: ModelSpec, plan: Plan, files: Mapping[str, str]) -> list[str]:
    """Return those of a function's files that are no longer as it used them."""
    return changed_files(files, files_folder(model.model_id, plan.folder, model.root))


@dataclass(frozen=True)
class Contestant:
    """A model as a plan has it answer."""

    model: ModelSpec
    settings: dict[str, Any]
    as_written: bool
    template: str | None
    """The plan's own answer template, if it has one."""
    user: dict[str, Any] | None = None
    """The settings of the plan's simulated user, with `max_turns`."""

    @classmethod
    def of(cls, model: ModelSpec, plan: Plan, template: str | None) -> Self:
        as_written = bool(plan.tournament and plan.tournament.as_written)
        own = template if "answer" in plan.prompts else None
        turns = {"max_turns": plan.tournament.max_turns} if plan.tournament else {}
        user = next((settings(each) | turns for each in plan.with_role("user")), None)
        return cls(model, settings(model), as_written, own, user)

    def facts(self, asked: QuestionAsked) -> dict[str, Any]:
        """Return all that shapes its answer, apart from the question's `asked_parts`."""
        is_function = self.model.provider == "python"
        wording = None
        if not (asked.messages or asked.turns or asked.tools or asked.user_scenario or is_function):
            wording = self.as_written or self.template
        template = wording if isinstance(wording, str) else ""
        seen = {
            name: cell for name, cell in asked.columns.items() if is_function or name in template
        }
        more = {"answer template": wording, "columns": seen, "base_url": address(self.model)}
        more["simulated user"] = self.user if asked.user_scenario else None
        return self.settings | {name: value for name, value in more.items() if value}

    def key(self, asked: QuestionAsked) -> str:
        return digest(self.facts(asked))
