"""Finding the Python checks that have changed, so that a resume runs them again on every answer."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from peerjury.events.codec import stored_plan
from peerjury.events.fingerprints import Files, add_files
from peerjury.events.identity_keys import edited_files, settings
from peerjury.events.plan.models import ModelSpec
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import Record


@dataclass
class _Calls:
    """A check's calls since it last changed."""

    spec: ModelSpec
    work: set[str] = field(default_factory=set)
    files: Files = field(default_factory=dict)


class CheckHistory:
    """Folds a run's records."""

    def __init__(self) -> None:
        self._planned: dict[str, ModelSpec] = {}
        self._calls: dict[str, _Calls] = {}

    def note(self, record: Record) -> None:
        if record["type"] in ("RunStarted", "RunResumed"):
            self._planned = {each.name: each for each in stored_plan(record).with_role("check")}
            reopened = set(record.get("reopened", ()))
            self._calls = {name: c for name, c in self._calls.items() if c.work - reopened}
        elif record["type"] == "CallRecorded" and record["step"] == "check":
            calls = self._calls.setdefault(record["model"], _Calls(self._planned[record["model"]]))
            calls.work.add(record["work_id"])
            add_files(calls.files, record.get("files", {}))

    def stale(self, plan: Plan) -> Iterator[tuple[str, list[str]]]:
        """Yield each check that is no longer what was called, with the ids of its work."""
        for model in plan.active("check"):
            if (calls := self._calls.get(model.name)) and (
                settings(calls.spec) != settings(model) or edited_files(model, plan, calls.files)
            ):
                yield model.name, sorted(calls.work)
