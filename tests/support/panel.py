"""Carries a tournament out in memory: the product's own protocol, with no engine or network."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush

from peerjury.actors.calls import Prompt, Reply
from peerjury.actors.judges.reading.errors import Unreadable
from peerjury.actors.protocols.prompts import built_in
from peerjury.actors.protocols.tournament.protocol import Tournament
from peerjury.actors.protocols.work import Setup, Work
from peerjury.actors.simulator.replies import good_reply
from peerjury.events.plan.persona import Persona
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import FORMAT, Event, RunResumed, RunStarted, WorkFailed, to_record
from peerjury.projections.tables import Tables, tabulate

DATE = "2026-01-15"
Mind = Callable[[Work, Prompt], str | None]
"""Replies to a prompt, or returns None for a call that fails until the next resume."""


def simulated_plan(personas: dict[str, dict], seed: int = 0, **tournament: object) -> Plan:
    models = [
        {"name": name, "model": f"simulated/{name}", "simulated": persona}
        for name, persona in personas.items()
    ]
    return Plan.model_validate({"seed": seed, "models": models, "tournament": tournament})


def with_retired(plan: Plan, *names: str) -> Plan:
    models = (model.model_copy(update={"retired": model.name in names}) for model in plan.models)
    return plan.model_copy(update={"models": tuple(models)})


def simulated_mind(plan: Plan) -> Mind:
    personas = {model.name: model.simulated or Persona() for model in plan.models}

    def reply(work: Work, prompt: Prompt) -> str | None:
        seed = f"{plan.seed} {work.model} {prompt.text}"
        return good_reply(work.model, personas[work.model], prompt.text, seed=seed)

    return reply


@dataclass
class Stretch:
    """One stretch of a run: its whole log so far, and the calls that this stretch made."""

    protocol: Tournament
    events: list[Event]
    calls: list[tuple[Work, str, str | None]] = field(default_factory=list)


def opened(plan: Plan, earlier: Sequence[Event] = (), given: Iterable[Event] = ()) -> Stretch:
    """Start or resume a run as the engine does, withholding failures that are to be retried."""
    stored = {"version": "", "plan": plan.stored(), "templates": built_in()}
    start = {"format": FORMAT, "kind": "tournament", "date": DATE, "seed": 0, "scale": (1, 10)}
    opening = RunResumed(**stored) if earlier else RunStarted(**stored, **start)
    played = Stretch(Tournament(Setup(plan, built_in(), DATE)), [*earlier, opening, *given])
    for event in played.events:
        if not (isinstance(event, WorkFailed) and event.retry):
            played.protocol.fold(event)
    return played


def play(
    plan: Plan,
    earlier: Sequence[Event] = (),
    *,
    given: Iterable[Event] = (),
    mind: Mind | None = None,
    disorder: random.Random | None = None,
    most_calls: int | None = None,
) -> Stretch:
    """Do all the work that is pending, by priority or in a random order."""
    played, mind = opened(plan, earlier, given), mind or simulated_mind(plan)
    protocol, queue = played.protocol, []
    while len(played.calls) != most_calls:
        for work in protocol.pending():
            heappush(queue, (disorder.random() if disorder else work.priority, work.id, work))
        if not queue:
            break
        work = heappop(queue)[2]
        prompt = protocol.prompt(work)
        reply = mind(work, prompt)
        played.calls.append((work, prompt.text, reply))
        for event in _outcome(protocol, work, reply):
            played.events.append(event)
            protocol.fold(event)
    return played


def tables_of(events: Iterable[Event]) -> Tables:
    return tabulate({**to_record(e), "seq": seq, "hash": "-"} for seq, e in enumerate(events, 1))


def _outcome(protocol: Tournament, work: Work, reply: str | None) -> Sequence[Event]:
    about = ("model", "step", "question", "mode", "role", "subjects", "repeat", "trial")
    try:
        if reply is not None:
            return protocol.read(work, Reply(reply))
        why = {"reason": "unavailable", "message": "no reply", "retry": True}
    except Unreadable as error:
        why = {"reason": "unreadable", "message": str(error), "retry": False}
    return [WorkFailed(work_id=work.id, **{key: getattr(work, key) for key in about}, **why)]
