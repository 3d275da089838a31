"""Whether a judge can tell a right answer from a plainly wrong one, before a run relies on it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import cast

from peerjury.actors.engine.job import ModelConfig
from peerjury.actors.protocols.plain_pairs import BETTER, WORSE, comparisons
from peerjury.actors.protocols.work import Setup
from peerjury.app.metering import Meter
from peerjury.app.probing import cast_ballot
from peerjury.events.schema import JudgmentCast

_LEAST_SHARE = 7 / 8
"""One slip in eight is allowed. A judge that tosses a coin then passes once in 28 times."""


@dataclass(frozen=True)
class Fitness:
    """How a judge did on the plain pairs. The four counts sum to the comparisons made."""

    right: int
    wrong: int
    tied: int
    unreadable: int
    fit: bool | None
    """None where the provider failed, or the budget ran out, before that was known."""
    message: str | None = None
    """Why the last unusable reply was so."""

    @property
    def comparisons(self) -> int:
        return self.right + self.wrong + self.tied + self.unreadable


async def try_pairs(config: ModelConfig, setup: Setup, meter: Meter) -> Fitness:
    planned = list(comparisons(setup, config.endpoint.name))
    leads: list[float | None] = []
    message = None
    async with aclosing(meter.open(config)) as client:
        for ballots in planned:
            judgments: list[JudgmentCast] = []
            for ballot in ballots:
                probe, reply = await cast_ballot(client, config, ballot, [])
                message = probe.message or message
                if reply is None or reply.fault:
                    return _counted(leads, len(planned), message)
                if probe.ok:
                    judgments += cast(Sequence[JudgmentCast], ballot.read(reply))
            leads.append(_lead(judgments))
    return _counted(leads, len(planned), message)


def _lead(judgments: Sequence[JudgmentCast]) -> float | None:
    """Return how far the better answer was put above the worse."""
    scores = {mark.model: mark.score for each in judgments for mark in each.marks}
    for each in judgments:
        if each.winner:
            first, second = (mark.model for mark in each.marks)
            scores = {first: each.winner == "first", second: each.winner == "second"}
    better, worse = scores.get(BETTER), scores.get(WORSE)
    return None if better is None or worse is None else better - worse


def _counted(leads: Sequence[float | None], planned: int, message: str | None) -> Fitness:
    read = [lead for lead in leads if lead is not None]
    right, needed = sum(lead > 0 for lead in read), _LEAST_SHARE * planned
    decided = right >= needed or right + planned - len(leads) < needed
    fit = right >= needed if decided else None
    wrong = sum(lead < 0 for lead in read)
    return Fitness(right, wrong, read.count(0), len(leads) - len(read), fit, message)


def fitness_warnings(found: Mapping[str, Fitness], setup: Setup) -> Iterator[str]:
    for name, each in found.items():
        if each.fit is None:
            yield f"{name} could not be tried on all the plain pairs. {each.message}"
        elif not each.fit:
            slips = {"wrong": each.wrong, "tied": each.tied, "unreadable": each.unreadable}
            rest = ", ".join(f"{count} {kind}" for kind, count in slips.items() if count)
            unless = ""
            if setup.plan.judged.rubric or setup.plan.judged.criteria:
                unless = ", unless your rubric gives no credit for a right answer"
            yield (
                f"{name} looks unfit to judge: it preferred the plainly better answer in "
                f"{each.right} of {each.comparisons} comparisons ({rest}). Choose another "
                f"judge{unless}."
            )
