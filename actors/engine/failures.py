"""The failures that stand in a log, and whether they leave a run worth calling finished."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from statistics import mode

from peerjury.actors.calls import SEARCH
from peerjury.actors.protocols.stages import is_retried
from peerjury.actors.protocols.work import Setup
from peerjury.events.ballots import (
    COPIED,
    alone_id,
    counted_once,
    is_prompts_fault,
    is_too_long,
    parts_of,
)
from peerjury.events.failures import cause_of
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.tournament import is_judged
from peerjury.events.schema import Record, RunStopped

_MOST_CAUSES = 5
_MANY_REJECTIONS = 8
"""So many in a row are unlikely to be the fault of the prompts."""
# Quoted text is passed over, since an error may repeat a prompt that speaks of an account.
_ACCOUNT_CLOSED = re.compile(
    r"""HTTP 4\d\d: [^"'{]{0,60}\b(organi[sz]ation|account|project|workspace|subscription|key)\b"""
    r"[^.]{0,60}\b(disabled|deactivated|suspended|terminated|banned|closed|revoked|expired"
    r"|archived|inactive|not active)\b(?! for| on)",
    re.IGNORECASE,
)
_WORK = {"ask": "calls for questions", "answer": "answers", "judge": "ballots", "check": "checks"}
AGAIN = "run the same command again"
_RETRY = f"{AGAIN} with --retry-failed (in Python, retry_failed=True)"
_REMEDIES = {
    "unreadable": f"Read its replies in events.jsonl and fix the cause, then {_RETRY}.",
    COPIED: f"Take the scores out of the answers, then {_RETRY}.",
    "refusal": f"To ask once more, {_RETRY}.",
    "too_long": f"Give it a larger context, then {_RETRY}.",
    "rejected": f"Fix that, then {_RETRY}.",
    "exception": f"To ask once more, {_RETRY}. Once a function has answered, an edit needs "
    "another --out.",
    "output_cap": "",  # Its message holds the remedy.
}

Streak = Mapping[str, str | None]
"""Work that was rejected with no reply in between, each with its question."""


def is_account_closed(message: str) -> bool:
    return _ACCOUNT_CLOSED.search(message) is not None


def blames_account(streak: Streak) -> bool:
    """One question can be filtered in every prompt that holds it, so it takes more than one."""
    return len(streak) >= _MANY_REJECTIONS and len({q or w for w, q in streak.items()}) > 1


def turned_away(message: str) -> str:
    return f"Many prompts in a row were rejected, so check the account and the model. {message}"


class Failures:
    """Folds the records of a run, or of one experiment on it."""

    def __init__(self) -> None:
        self.standing: dict[str, Record] = {}
        """The last failure of each piece of work that has no result."""
        self._given: dict[str, Record] = {}
        """Failures that came with given answers. Only those to the cap are a loss of this run."""
        self._called: dict[str, tuple[str, str]] = {}
        self._done: Counter[tuple[str, str]] = Counter()
        self._scored = False
        self._wholes: dict[str, str] = {}
        """The failed ballot that each ballot on one answer stands in for."""
        self._was_unavailable = False
        """The last stop was for a model that did not answer."""
        self._streaks: defaultdict[str | None, dict[str, str | None]] = defaultdict(dict)
        """By model, and under None for all models together."""

    def note(self, record: Record) -> None:
        kind, work = record["type"], record.get("work_id")
        self._scored |= kind == "JudgmentCast" and "carried_from" not in record
        if kind == "RunStopped":
            self._was_unavailable = record["reason"] == "unavailable"
        if work is None:
            return
        self._given.pop(work, None)
        if kind == "CallRecorded":
            self._called[work] = record["model"], record["step"]
            if record["model"] != SEARCH:
                self._note_streaks(record)
        elif kind == "WorkFailed" and "origin" in record and "max_tokens" not in record:
            self._given[work] = record
        elif kind == "WorkFailed":
            self.standing[work] = record
            self._wholes |= dict.fromkeys(parts_of(record), str(work))
        else:
            if self._wholes and kind == "JudgmentCast" and record["mode"] == "blind":
                self._note_marks(record)
            self.standing.pop(work, None)
            if called := self._called.pop(work, None):
                self._done[called] += 1
            elif "origin" in record:
                self._done[record["model"], "answer"] += 1

    def _note_marks(self, ballot: Record) -> None:
        """A mark makes good both the ballot that was split and its own part of that."""
        about = ballot["judge"], ballot.get("question"), ballot.get("repeat", 0)
        for mark in ballot["marks"]:
            part = alone_id(*about, mark["model"])
            if part in self._wholes and not mark.get("anchor"):
                self.standing.pop(part, None)
                self.standing.pop(self._wholes[part], None)

    def _note_streaks(self, call: Record) -> None:
        for key in (call["model"], None):
            if "fault" not in call:
                self._streaks.pop(key, None)
            elif call["fault"] == "rejected" and not is_too_long(call["message"]):
                self._streaks[key][call["work_id"]] = call.get("question")

    def drop_retried(self, setup: Setup) -> None:
        """Forget the failures that a resume retries. Any that recurs is noted again."""
        self.standing = {w: f for w, f in self.standing.items() if not is_retried(f, setup)}

    def turned_away(self, plan: Plan) -> dict[str, str]:
        """Return the models that lost work to their account, each with its last message."""
        names = {model.name for model in plan.models if not model.retired}
        named = {
            failure["model"]: failure["message"]
            for failure in self.standing.values()
            if failure["model"] in names and _names_account(failure)
        }
        return named | {
            failure["model"]: turned_away(failure["message"])
            for streak in self._streaks.values()
            if blames_account(streak)
            for failure in map(self.standing.get, streak)
            if failure and failure["model"] in names and failure["reason"] == "rejected"
        }

    def to_reopen(self, setup: Setup, *, everything: bool) -> tuple[str, ...]:
        """Return the work that a resume would leave failed, and that is to have another try."""
        # Nobody can say which rejection was the account's first, and none of them was billed.
        turned_away = bool(self.turned_away(setup.plan))
        spec = setup.plan.tournament
        asked = {model.name for model in setup.plan.models if spec and spec.is_asked(model)}
        given = {work: each for work, each in self._given.items() if each["model"] in asked}
        return tuple(
            work
            for work, failure in (self.standing | given if everything else self.standing).items()
            if (everything or self._may_be_the_accounts(failure, turned_away))
            and not is_retried(failure, setup)
        )

    def _may_be_the_accounts(self, failure: Record, turned_away: bool) -> bool:
        return failure["reason"] == "rejected" and (
            turned_away or (self._was_unavailable and not is_prompts_fault(failure["message"]))
        )

    def stop(self, plan: Plan, experiment: str | None) -> RunStopped | None:
        """Return the stop of a run that reached its end with too little to show, if this did."""
        barren = not self._scored and experiment is None and _has_judges(plan)
        lines = list(self._losses(plan, self.standing.values(), every=barren))
        if barren:
            cause = "" if lines else " No judge had an answer to score: check the plan's input."
            lines.insert(0, f"Nothing was scored.{cause}")
        return RunStopped(reason="failed", message="\n".join(lines)) if lines else None

    def warnings(self, setup: Setup) -> list[str]:
        """Name the rejections and exceptions that a resume would leave, if no stop names them."""
        if self.turned_away(setup.plan):
            return []
        failures = [each for each in self.standing.values() if not is_retried(each, setup)]
        rejected = [each for each in failures if each["reason"] in ("rejected", "exception")]
        named = set(self._losses(setup.plan, self.standing.values(), every=False))
        return [
            line for line in self._losses(setup.plan, rejected, every=True) if line not in named
        ]

    def _losses(self, plan: Plan, among: Iterable[Record], *, every: bool) -> Iterator[str]:
        names = {model.name for model in plan.models if not model.retired}
        lost = defaultdict(list)
        for failure in counted_once(among, ()):
            if failure["model"] in names:
                lost[failure["model"], failure["step"]].append(failure)
        for (model, step), failures in sorted(lost.items()):
            count, done = len(failures), self._done[model, step]
            if every or count > done:
                work = _WORK.get(step, f"{step} calls")
                yield f"{model} lost {count} of its {count + done} {work}: {_explained(failures)}"


def _has_judges(plan: Plan) -> bool:
    """A lone contestant has the role of a judge by default, and nobody to judge."""
    return is_judged(plan.models) if plan.kind == "tournament" else bool(plan.with_role("judge"))


def _names_account(failure: Record) -> bool:
    if failure["reason"] == "denied":
        return "HTTP 401" in failure["message"]
    return failure["reason"] == "rejected" and is_account_closed(failure["message"])


def _explained(failures: list[Record]) -> str:
    """Give each cause with its count, the commonest first, and the remedies."""
    causes = defaultdict(list)
    for failure in failures:
        reason, message = failure["reason"], failure["message"]
        if reason == "rejected" and is_too_long(message):
            reason = "too_long"
        causes[reason, cause_of(message)].append(message)
    named = sorted(causes, key=lambda cause: (-len(causes[cause]), cause))[:_MOST_CAUSES]
    said = []
    for cause in named:
        count = f"{len(causes[cause])} × " if len(causes) > 1 else ""
        said.append(f"{count}{mode(causes[cause]).rstrip('.')}.")
    if rest := len(failures) - sum(len(causes[cause]) for cause in named):
        said.append(f"{rest} × other causes.")
    remedies = (_REMEDIES.get(reason, f"Fix that and {AGAIN}.") for reason, _ in named)
    return " ".join(filter(None, [*said, *dict.fromkeys(remedies)]))
