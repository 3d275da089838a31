"""A whole plan."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from pydantic import (
    Field,
    PositiveFloat,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from peerjury.events.base import Name, Setting
from peerjury.events.errors import suggest
from peerjury.events.plan.arbitration import ArbitrationSpec
from peerjury.events.plan.audit import AuditSpec
from peerjury.events.plan.judging import JudgedSection
from peerjury.events.plan.jury import JurySpec
from peerjury.events.plan.models import ModelRole, ModelSpec, SearchSpec
from peerjury.events.plan.named_columns import NamedColumns
from peerjury.events.plan.places import Places
from peerjury.events.plan.routing import MonitoringSpec, RoutingSpec
from peerjury.events.plan.rules import Rules
from peerjury.events.plan.section import Section
from peerjury.events.plan.tournament import TournamentSpec
from peerjury.events.schema import DEFAULT_SCALES, Kind


class Plan(Setting):
    """Which models do what, and for how much."""

    seed: int = Field(0, ge=0, lt=2**63)
    """Decides every shuffle and sample."""
    budget_usd: PositiveFloat | None = None
    """The most that the run may spend, over all resumes."""
    models: tuple[ModelSpec, ...] = ()
    search: SearchSpec | None = None
    prompts: dict[str, str] = Field(default_factory=dict)
    """Files that replace the built-in prompt templates, by template name."""
    attachment_folders: tuple[Name, ...] = Field((), exclude=True)
    """Folders that a table may take attachments from, besides its own."""
    tournament: TournamentSpec | None = None
    audit: AuditSpec | None = None
    jury: JurySpec | None = None
    arbitration: ArbitrationSpec | None = None
    routing: RoutingSpec | None = None
    monitoring: MonitoringSpec | None = None
    rules: Rules | None = None
    """The rules that reports of this run start from."""

    _folder: Path = PrivateAttr(default=Path())
    _tables: dict[str, Path] = PrivateAttr(default_factory=dict)
    _places: Places = PrivateAttr(default=Places())

    @model_validator(mode="after")
    def _has_one_kind(self, info: ValidationInfo) -> Self:
        kinds = [kind for kind in ("tournament", "audit", "jury") if getattr(self, kind)]
        if len(kinds) > 1:
            raise ValueError(f"a plan has one of {' and '.join(kinds)}; move one to its own plan")
        if self.audit and self.rules and self.rules.factor_weights:
            self.audit.weights(self.rules.factor_weights)
        if info.context:
            self._folder = info.context.get("folder", self._folder)
            self._tables = info.context.get("tables", self._tables)
            self._places = info.context.get("places", self._places)
        return self

    @model_validator(mode="after")
    def _weighs_what_is_scored(self) -> Self:
        asked = self.judged.criteria
        for name in self.rules.criterion_weights if self.rules else ():
            if self.tournament and self.tournament.ballot == "pairwise":
                raise ValueError("pairwise ballots score no criteria; remove criterion_weights")
            if asked and name not in asked:
                raise ValueError(
                    f"criterion_weights: no criterion {name!r}. {suggest(name, asked)}"
                )
        return self

    @field_validator("models")
    @classmethod
    def _names_differ(cls, models: tuple[ModelSpec, ...], info: ValidationInfo) -> object:
        places: Places = (info.context or {}).get("places", Places())
        seen: set[str] = set()
        for index, model in enumerate(models):
            if model.name in seen:
                raise ValueError(
                    f"duplicate name {model.name!r} at {places.where('models', index, 'name')}. "
                    "Give each model a name of its own"
                )
            seen.add(model.name)
        return models

    def where(self, *keys: str | int) -> str:
        """Name the file and line of a key, for a message about it."""
        return self._places.where(*keys)

    @property
    def folder(self) -> Path:
        """Where the files that the plan names are looked for."""
        return self._folder

    def path_of(self, table: str) -> Path:
        """Find a table that the plan names: a file, or one that it was given in memory."""
        return self._tables.get(table) or self._folder / table

    @property
    def kind(self) -> Kind:
        return "audit" if self.audit else "jury" if self.jury else "tournament"

    @property
    def section(self) -> Section:
        """The section that says what the run is. A plan with none is a default tournament."""
        return self.audit or self.jury or self.tournament or TournamentSpec()

    @property
    def judged(self) -> JudgedSection:
        """The section that says what answers are judged by."""
        return self.jury or self.tournament or TournamentSpec()

    @property
    def scale(self) -> tuple[float, float]:
        return DEFAULT_SCALES["audit"] if self.audit else self.judged.scale

    @property
    def arbiters_only(self) -> bool:
        """Whether this is a plan for `arbitrate`, with no run of its own."""
        roles = {role for model in self.models for role in model.roles}
        return roles == {"arbiter"} and not (self.tournament or self.audit or self.jury)

    def with_role(self, role: ModelRole) -> list[ModelSpec]:
        return [model for model in self.models if role in model.roles]

    def active(self, role: ModelRole) -> list[ModelSpec]:
        """Return the models with a role that may still be called."""
        return [model for model in self.with_role(role) if not model.retired]

    @property
    def retired(self) -> frozenset[str]:
        return frozenset(model.name for model in self.models if model.retired)

    def named_columns(self, in_templates: Iterable[str] = ()) -> NamedColumns:
        """List the further columns of its tables that the plan needs, which a run stores.

        A stored plan reads no files, so the caller says which columns its templates show.
        """
        # A jury's items are answered already, so only a judge or a check is given their rows.
        has_function = any(
            model.provider == "python" and not (self.jury and "answer" in model.roles)
            for model in self.models
        )
        checks = self.rules.checks.values() if self.rules else ()
        hidden = frozenset(column.name for check in checks for column in check.columns)
        every, has_user = has_function, bool(self.with_role("user"))
        folders = tuple(self._folder / each for each in self.attachment_folders)
        return NamedColumns(
            frozenset(in_templates), every, hidden, has_user=has_user, attachment_folders=folders
        )

    def stored(self) -> dict[str, Any]:
        """Return the plan for the log, defaults written out, since a release may change them."""
        stored = self.model_dump(mode="json", exclude={"rules"})
        stored[self.kind] = self.section.model_dump(mode="json")
        if self.rules is not None:
            stored["rules"] = self.rules.model_dump(mode="json", exclude_unset=True)
        return {key: value for key, value in stored.items() if value is not None}
