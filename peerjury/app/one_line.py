"""Running a table of questions with no plan: the command line makes one, and the run keeps it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from peerjury.actors.calls import FUNCTION
from peerjury.actors.driver import ProgressListener
from peerjury.app.running import run_plan
from peerjury.events.base import Notice, digest
from peerjury.events.errors import BadInput
from peerjury.events.plan.places import Places
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import RunStopped
from peerjury.events.store import EventStore, Location, open_store
from peerjury.events.store.files import FileStore
from peerjury.plans.documents import validated

_PLAN_FILE = "plan.yaml"


@dataclass(frozen=True)
class OneLine:
    """What the command line says. Each model is named by its id, as it was typed."""

    questions: Path
    models: Sequence[str]
    judges: Sequence[str] = ()
    rubric: str | None = None

    def check(self) -> None:
        if self.questions.suffix.lower() in (".yaml", ".yml"):
            raise BadInput(
                f"{self.questions} is a plan, which names its own models and rubric. Drop --model, "
                "--judge and --rubric, or give a table of questions instead."
            )
        if not self.models:
            raise BadInput(
                f"{self.questions} is a table, so say who answers it: --model openai/gpt-6-luna, "
                "or for your own function --model python/app.py:answer."
            )
        for option, ids in (("--model", self.models), ("--judge", self.judges)):
            for each in ids:
                if not all(each.partition("/")):
                    raise BadInput(f"Write {option} as provider/id, such as openai/{each}.")
                if ids.count(each) > 1:
                    raise BadInput(f"{option} {each} is given twice. Remove one.")
        if self.rubric is not None and not self.judges:
            raise BadInput("--rubric is for a judge. Add --judge provider/id, or drop --rubric.")
        if len(self.judges) == 1 and self.judges[0] in self.models:
            raise BadInput(
                f"{self.judges[0]} is the only judge, and its scores of itself do not count. "
                "Add a --judge that is another model."
            )

    def document(self, folder: Path) -> dict[str, Any]:
        """Return the plan, with its paths leading from the folder that it is saved in."""
        # It is the same with and without judges, so that a judge can be added to the run later.
        section = {"questions": _from(folder, self.questions), "modes": ["blind"]}
        section |= {"rubric": self.rubric} if self.rubric is not None else {}
        every = dict.fromkeys([*self.models, *self.judges])
        models = [self._entry(each, folder) for each in every]
        return {"models": models, "tournament": section | {"show_references": True}}

    def _entry(self, model: str, folder: Path) -> dict[str, Any]:
        named = {"answer": self.models, "judge": self.judges}
        roles = [role for role, models in named.items() if model in models]
        entry = {"name": model, "model": model, "roles": roles}
        provider, _, target = model.partition("/")
        where, _, function = target.rpartition(":")
        if provider != FUNCTION or not where:
            return entry
        if where.endswith(".py"):
            return entry | {"model": f"{FUNCTION}/{_from(folder, Path(where))}:{function}"}
        return entry | {"root": _from(folder, Path())}


def _from(folder: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix()
    except ValueError:  # On Windows, another drive.
        return path.resolve().as_posix()


def run_one_line(
    line: OneLine, out: Location, *, listener: ProgressListener, **options: Any
) -> RunStopped:
    """Run the line's plan, and save it once the run has accepted it."""
    line.check()
    file = _plan_file(open_store(out))
    if file.exists() and _is_edited(file):
        raise BadInput(
            f"{file} has been edited, and this line would drop its changes, such as a budget. "
            f"Make your change there, and run: peerjury run {file} --out {out}"
        )
    document = line.document(file.parent)
    # No path leads from a folder that does not exist yet, so the table is found as it was typed.
    tables = {document["tournament"]["questions"]: line.questions}
    plan = validated(document, Plan, Places("The command line"), folder=file.parent, tables=tables)
    save = cache(lambda: _save(document, file, out, listener.notice))
    stop = run_plan(plan, out, listener=listener.also(lambda _: save()), **options)
    save()
    return stop


def _plan_file(store: EventStore) -> Path:
    """A bucket's local folder is disposable, so its plan is saved in the working folder."""
    if isinstance(store, FileStore):
        return store.folder / _PLAN_FILE
    return Path(f"{store.name}.{_PLAN_FILE}")


def _save(document: dict[str, Any], file: Path, out: Location, notice: Notice) -> None:
    body = yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
    if file.exists() and (_is_edited(file) or file.read_text("utf-8").endswith(f"\n{body}")):
        return
    file.write_text(f"{_heading(body)}\n{body}", "utf-8")
    notice(f"Saved the plan. To add checks, edit it and run: peerjury run {file} --out {out}")


def _is_edited(file: Path) -> bool:
    first, _, rest = file.read_text("utf-8", "replace").partition("\n")
    return first != _heading(rest)


def _heading(body: str) -> str:
    """The hash tells a file that nobody has edited, which the next command line may replace."""
    return f"# Made by `peerjury run` from its command line ({digest(body)[:8]})."
