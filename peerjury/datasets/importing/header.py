"""The kind, plan and scale that a run has after an import, and the event that says so."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from peerjury.datasets.importing.ballots import Scale, spell
from peerjury.datasets.importing.state import RANKING_ROLES, ImportState
from peerjury.events.codec import stored_plan
from peerjury.events.errors import BadInput
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import DEFAULT_SCALES, FORMAT, LINE_KEYS, Kind, Record, Role


@dataclass(frozen=True)
class ImportHeader:
    """What was paid for, or already counts in the standings, never changes its meaning."""

    kind: Kind
    plan: dict[str, Any]
    scale: Scale
    date: str

    @property
    def role(self) -> Role:
        return "juror" if self.kind == "jury" else "peer"

    def scaled(self, known: ImportState, used: Mapping[str, Mapping[Scale, str]]) -> "ImportHeader":
        """Settle the scale, given the scales of each role's new scores and a file with each."""
        ranking = [scale for role in RANKING_ROLES for scale in used.get(role, ())]
        scale = ranking[0] if ranking and not (known.scored or known.ran) else self.scale
        for role in RANKING_ROLES:
            for other, file in used.get(role, {}).items():
                if other != scale:
                    raise BadInput(
                        f"{file} has {role} scores on the scale {spell(other)}, but the run's "
                        f"scale is {spell(scale)}. Convert them and leave --scale out, or import "
                        "them into a new run."
                    )
        return replace(self, scale=scale)

    def with_labs(self, labs: Mapping[str, str]) -> "ImportHeader":
        """Add the labs that the tables give to the plan, which is where reports look for them."""
        models = {model["name"]: model for model in self.plan.get("models", ())}
        for name, lab in labs.items():
            model = models.get(
                name, {"name": name, "model": f"imported/{name}", "roles": ["judge"]}
            )
            models[name] = {**model, "lab": model.get("lab") or lab}
        return replace(self, plan={**self.plan, "models": [*models.values()]}) if labs else self

    def records(self, known: ImportState, version: str) -> list[Record]:
        """Return the events that start the run or change it, if any are needed."""
        common = {"format": FORMAT, "version": version, "plan": self.plan, "templates": {}}
        if known.kind is None:
            start = {"kind": self.kind, "date": self.date, "scale": self.scale}
            return [{"type": "RunStarted", **start, "seed": self.plan.get("seed", 0), **common}]
        now: Record = {"kind": self.kind, "scale": self.scale}
        changed = {key: value for key, value in now.items() if value != getattr(known, key)}
        # An earlier release must refuse what it would misread.
        if not (changed or known.header["format"] < FORMAT or self.plan != known.plan):
            return []
        # The run must resume with the same prompts, and a finished one must not look killed.
        prompts: Record = {
            key: known.header[key] for key in ("templates", "masking") if key in known.header
        }
        stop = {key: value for key, value in (known.stop or {}).items() if key not in LINE_KEYS}
        return [{"type": "RunResumed", **common, **prompts, **changed}, *([stop] if stop else [])]


def import_header(
    known: ImportState, plan: Plan | None, exported: Record, *, claims: bool, today: str
) -> ImportHeader:
    """Start from the run as it is, or else from an export's `RunStarted`, and apply the plan."""
    before: Kind = known.kind or exported.get("kind", "import")
    kind, stored = before, known.plan if known.kind else exported.get("plan", {})
    if plan is not None:
        kind, stored = _planned(known, plan, kind, stored, claims)
    if claims and kind == "import":
        kind = "audit"
    if claims and kind != "audit":
        raise BadInput(
            f"A table of claims belongs to an audit, and this run is a {kind}. "
            "Import it into a new run, with an `audit:` plan or with none."
        )
    scale = plan.scale if plan and plan.kind == kind else DEFAULT_SCALES[kind]
    if known.scale and (kind == before or known.scored):
        scale = known.scale
    elif exported and known.kind is None:
        scale = tuple(exported["scale"])
    return ImportHeader(kind, stored, scale, exported.get("date", today))


def _planned(
    known: ImportState, plan: Plan, kind: Kind, stored: dict[str, Any], claims: bool
) -> tuple[Kind, dict[str, Any]]:
    given = plan.stored()
    if known.ran and given != stored_plan(known.header).stored():
        raise BadInput(
            "This run was made by `peerjury run`, and --plan is not the plan that it ran under. "
            "Leave --plan out; to change the plan, use `peerjury run`."
        )
    if known.ran:
        return kind, stored
    special = kind in ("audit", "jury")
    if not (plan.tournament or plan.audit or plan.jury) and (claims or special):
        # A plan that only names labs or rules does not make a tournament of an audit or a jury.
        return kind, {**stored, **{key: given[key] for key in given if key != plan.kind}}
    if special and plan.kind != kind:
        raise BadInput(
            f"The run is of the kind {kind}, but --plan has the section {plan.kind}. "
            "Leave --plan out, or import into a new run."
        )
    return plan.kind, given
