"""Deciding when a round is due, running it, and drawing its consequences."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

from peerjury.actors.calls import FUNCTION, Prompt
from peerjury.actors.engine import preflight
from peerjury.actors.engine.budget import Budget, most_usd
from peerjury.actors.engine.job import ModelConfig
from peerjury.app.routing.litellm import as_litellm
from peerjury.app.routing.policy import RouteSources
from peerjury.app.running import with_inputs
from peerjury.app.watch.alerts import deliver
from peerjury.app.watch.probes import logged_probes
from peerjury.app.watch.state import Alert, AlertKind, Round, State
from peerjury.events.base import digest, ignore_notice
from peerjury.events.cost import call_usd
from peerjury.events.errors import BadInput
from peerjury.events.log import LogReader, has_log
from peerjury.events.outputs import replace_file
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.routing import MonitoringSpec, seconds
from peerjury.events.schema import AnswerGiven, RunStopped, to_record
from peerjury.projections.cache import open_tables
from peerjury.projections.routing.drift import regressions, rising_divergence, served_versions
from peerjury.projections.tables import Tables
from peerjury.report.render.plain import as_json
from peerjury.report.wording import dollars

_EARLY_S = 300
_PROBE_BOUND = Prompt(" " * 64)


@dataclass(frozen=True)
class Look:
    """What one look found and did. The fields are the keys of `watch --once --format json`."""

    run: str | None
    """The latest round's folder."""
    rounds: int
    ran: bool
    stopped: str | None
    """Why a round that is due is not finished."""
    alerts: list[Alert]
    spent_usd: float | None
    budget_usd: float | None
    due_in_s: float | None


class Watch:
    """One plan, repeated in the numbered folders of `folder`. The caller holds its lock."""

    def __init__(
        self,
        plan: Plan,
        spec: MonitoringSpec,
        folder: Path,
        run: Callable[[Plan, Path], RunStopped],
        tell: Callable[[str], None],
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._plan, self._spec, self._folder = plan, spec, folder
        self._run, self._tell, self._clock = run, tell, clock
        self._configs = _checked_configs(plan, spec)
        self._state = State()

    def look(self) -> Look:
        """Do whatever is due now: resume a round, or probe and perhaps start one."""
        state = self._state = State.load(self._folder)
        ran, stopped, known = False, None, len(state.alerts)
        if state.rounds and not state.rounds[-1].over and self._is_overdue(state.rounds[-1]):
            self._conclude(state.rounds[-1])
        if not state.rounds or state.rounds[-1].over:
            stopped = self._begin_if_due()
        if state.rounds and not state.rounds[-1].over:
            ran, stopped = True, self._carry_on(state.rounds[-1])
        state.save(self._folder)
        deliver(state, self._folder, self._spec.webhook, self._tell)
        return Look(
            str(self._folder / state.rounds[-1].folder) if state.rounds else None,
            len(state.rounds),
            ran,
            stopped,
            state.alerts[known:],
            self._spent() if self._spec.cost_tracking else None,
            self._spec.budget_usd,
            self._due_in_s(),
        )

    def _due_in_s(self) -> float | None:
        if not self._state.rounds or not self._spec.continuous_eval:
            return None
        age = (self._clock() - self._state.rounds[-1].began).total_seconds()
        interval = seconds(self._spec.re_eval_interval)
        # A weekly cron job comes a moment short of a week after its last round began.
        return 0 if age >= interval - min(interval / 100, _EARLY_S) else interval - age

    def _is_overdue(self, unfinished: Round) -> bool:
        """A model that never comes back must not hold up all later rounds."""
        if self._due_in_s() != 0 or (tables := self._tables(unfinished)) is None:
            return False
        stop = tables.state.last_stop or {}
        return stop.get("reason") == "unavailable" and len(tables.read("stops")) > 1

    def _spent(self) -> float | None:
        parts = [self._state.probe_usd, *(each.usd for each in self._state.rounds)]
        return None if None in parts else sum(filter(None, parts))

    def _left(self) -> float | None:
        parts = [self._state.probe_usd, *(each.usd for each in self._state.rounds)]
        return self._spec.budget_usd and self._spec.budget_usd - sum(filter(None, parts))

    def _begin_if_due(self) -> str | None:
        """Add a round if one is due. Return "budget" where the cap forbids it."""
        rounds = self._state.rounds
        new = Round(number=len(rounds) + 1, began=self._clock(), cause="first")
        if rounds:
            new.cause = "interval"
            if self._due_in_s() != 0:
                new.cause, new.sighted = "version", self._new_versions(rounds[-1])
                if not new.sighted:
                    return None
        # Half a round would spend the rest, and show little.
        needed = (rounds[-1].usd if rounds else None) or 0
        if (left := self._left()) is not None and left <= needed:
            self._announce(new, {model: {id_} for model, id_ in new.sighted.items()}, {})
            self._alert_cap(new)
            return "budget"
        rounds.append(new)
        self._state.save(self._folder)
        return None

    def _versions(self, round_: Round) -> dict[str, set[str]]:
        found = served_versions(tables) if (tables := self._tables(round_)) else {}
        for model, version in round_.sighted.items():
            found.setdefault(model, set()).add(version)
        return found

    def _versions_until(self, number: int) -> dict[str, set[str]]:
        """Return each model's versions in the last round, up to this one, in which it replied."""
        found: dict[str, set[str]] = {}
        for round_ in reversed(self._state.rounds[:number]):
            found = self._versions(round_) | found
            if all(model.name in found for model in self._plan.models):
                break
        return found

    def _new_versions(self, last: Round) -> dict[str, str]:
        if self._spec.probe_interval is None:
            return {}
        known = self._versions_until(last.number)
        configs = {
            name: config
            for name, config in self._configs.items()
            if name in known and config.endpoint.provider != FUNCTION
        }
        most = {name: most_usd(config, _PROBE_BOUND) for name, config in configs.items()}
        if (left := self._left()) is not None and left < sum(filter(None, most.values())):
            self._alert_cap(last)
            return {}
        found = {}
        for call in logged_probes(configs, most, self._folder / "probes"):
            usd = call_usd(to_record(call))
            usd, so_far = most[call.model] if usd is None else usd, self._state.probe_usd
            self._state.probe_usd = None if usd is None or so_far is None else so_far + usd
            if call.fault:
                self._tell(f"The probe of {call.model} failed: {call.message}")
            elif call.served and call.served not in known[call.model]:
                found[call.model] = call.served
        self._state.save(self._folder)
        return found

    def _carry_on(self, round_: Round) -> str | None:
        """Run the round as far as it goes. Return why it is unfinished, if it is."""
        plan, folder = self._plan, self._folder / round_.folder
        own, left = plan.budget_usd, self._left()
        allowed = None if left is None else max(left + (round_.usd or 0), 1e-9)
        if capped := allowed is not None and (own is None or allowed < own):
            plan = plan.model_copy(update={"budget_usd": allowed})
        if not has_log(folder):
            round_.began = self._clock()  # It may have been refused before, for want of a key.
            self._state.save(self._folder)
        self._tell(f"Round {round_.number} ({round_.cause}): {folder}")
        stop = self._run(plan, folder)
        round_.usd = self._cost(folder)
        if stop.reason == "interrupted":
            self._state.save(self._folder)
            raise KeyboardInterrupt
        if stop.reason == "failed":  # A resume would change nothing, so the round is over.
            text = f"Round {round_.number} lost much of its work. {stop.message}"
            self._alert("stopped", None, round_, text, round_.number, stop.reason)
        # The plan's own budget_usd is the size of a round, so reaching it ends one.
        full = stop.reason == "budget" and not capped
        if full or stop.reason in ("complete", "settled", "failed"):
            self._conclude(round_)
            return None
        self._announce(round_, self._versions(round_), {})
        if stop.reason == "budget":
            self._alert_cap(round_)
        else:
            text = f"Round {round_.number} stopped early. {stop.message or stop.reason}"
            self._alert("stopped", None, round_, text, round_.number, stop.reason)
        return stop.reason

    def _cost(self, folder: Path) -> float | None:
        """Count as the engine's budget does: whatever may have been spent."""
        budget = Budget(None, self._configs)
        for record in LogReader(folder):
            budget.note(record)
        return None if budget.unpriced else budget.spent

    def _tables(self, round_: Round) -> Tables | None:
        folder = self._folder / round_.folder
        return open_tables(folder) if has_log(folder) else None

    def _conclude(self, round_: Round) -> None:
        after, earlier = self._tables(round_), self._state.rounds[: round_.number - 1]
        before = self._tables(earlier[-1]) if earlier else None
        fell = dict(regressions(before, after)) if before and after else {}
        self._announce(round_, self._versions(round_), fell)
        rise = rising_divergence(before, after) if before and after else None
        if rise and self._spec.alert_on_divergence:
            self._alert("divergence", None, round_, rise, round_.number)
        self._publish(round_)
        round_.over = True

    def _announce(
        self, round_: Round, versions: Mapping[str, set[str]], fell: Mapping[str, str]
    ) -> None:
        """Raise one alert for each model: a new version that is also worse is one piece of news."""
        known = self._versions_until(round_.number - 1)
        for model in sorted({*versions, *fell}):
            fall = f"{model} regressed in round {round_.number}: {fell.get(model)}."
            untold = model in fell
            was = known.get(model, set())
            for version in sorted(versions.get(model, set()) - was if was else ()):
                text = f"{model} is now served as {version}; it was {', '.join(sorted(was))}."
                text = f"{text} {fall}" if untold else text
                if self._alert("identity", model, round_, text, round_.number, version):
                    untold = False
            if untold:
                self._alert("regression", model, round_, fall, round_.number)

    def _alert_cap(self, round_: Round) -> None:
        cap = self._spec.budget_usd
        text = (
            f"The watch has spent {dollars(self._spent())} of its {dollars(cap)}, which leaves too "
            "little to go on. Raise monitoring.budget_usd."
        )
        self._alert("stopped", None, round_, text, cap)

    def _alert(
        self, kind: AlertKind, model: str | None, round_: Round, text: str, *identity: object
    ) -> bool:
        """Raise an alert, unless it was raised before."""
        state, id_ = self._state, digest(kind, model, *identity)
        if any(alert.id == id_ for alert in state.alerts):
            return False
        state.alerts.append(
            Alert(id=id_, at=self._clock(), kind=kind, model=model, round=round_.number, text=text)
        )
        state.unlogged.append(id_)
        if self._spec.webhook:
            state.unsent.append(id_)
        return True

    def _publish(self, round_: Round) -> None:
        """Write the routes, and point `latest` at the round, which a running `serve` follows."""
        folder = self._folder
        if self._plan.kind != "audit":
            try:
                policy = RouteSources([folder / round_.folder], self._plan).policy()
                litellm = as_litellm(policy.routes, policy.models)
                replace_file(folder / "routes.json", as_json(policy.routes).encode(), sync=True)
                replace_file(folder / "litellm.yaml", litellm.encode(), sync=True)
            except BadInput as error:
                self._tell(f"The routes were not updated. {error}")
        with suppress(OSError):  # Not every system allows links.
            draft = folder / ".latest"
            draft.unlink(missing_ok=True)
            draft.symlink_to(round_.folder, target_is_directory=True)
            draft.replace(folder / "latest")


def _checked_configs(plan: Plan, spec: MonitoringSpec) -> dict[str, ModelConfig]:
    """Refuse a plan that cannot be run, or whose prices cannot keep the cap."""
    plan, inputs = with_inputs(plan, None, ignore_notice)
    given = {event.model for event in inputs if isinstance(event, AnswerGiven) and event.origin}
    for model in plan.models:
        if model.name in given and plan.tournament and plan.tournament.is_asked(model):
            raise BadInput(
                f"`answers` holds answers of {model.name}, so a watch would never see a change in "
                'it. Rename them, as by {file: PATH, set: {model: "old-{model}"}}.'
            )
    preflight.load_keys(plan)
    for model in plan.models:
        if spec.budget_usd and model.provider == FUNCTION and model.price is None:
            raise BadInput(
                f"The cost of {model.name} is unknown, so monitoring.budget_usd cannot be kept. "
                "Add `price: {call: 0.01}` with what one call costs, or remove the budget."
            )
    priced = plan.model_copy(update={"budget_usd": plan.budget_usd or spec.budget_usd})
    return preflight.configs_for(priced, date.today().isoformat(), direct=True)
