"""A debate: two arbiters argue the sides that they are assigned, and a third rules."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from peerjury.actors.judges.reading.errors import Unreadable
from peerjury.actors.protocols.arbitration.disputes import (
    ArbitrationCase,
    ArbitrationRound,
    one_line,
)
from peerjury.actors.protocols.masking import mask
from peerjury.actors.protocols.work import Work
from peerjury.events.base import digest, storable
from peerjury.events.plan.models import ModelSpec
from peerjury.events.schema import ArgumentMade, Event
from peerjury.events.thinking import without_thinking

ARGUMENT_TOKENS = 250


@dataclass(frozen=True)
class Debate:
    debaters: Sequence[ModelSpec]
    chair: str
    rounds: int
    """The last is the ruling."""
    masking: int

    def turns(self, case: ArbitrationCase, said: Sequence[Event]) -> Mapping[str, ArbitrationRound]:
        """Return who speaks next and what each is shown, given the outcomes so far.

        A failed argument ends the debate, since a ruling would then favour the side that spoke.
        """
        made = [each for each in said if isinstance(each, ArgumentMade)]
        if len(made) < len(said):
            return {}
        # Drawn apart for each case, so that neither a side nor the first word goes with a model.
        debaters = sorted(self.debaters, key=lambda model: digest(case.key, "side", model.name))
        sides = sorted(case.sides, key=lambda side: digest(case.key, side))
        arguments = "\n".join(self._lines(made, sides))
        turn = ArbitrationRound(len(made) // 2 + 1, case.cells, arguments=arguments)
        if turn.round == self.rounds:
            return {self.chair: turn}
        return {m.name: replace(turn, side=side) for m, side in zip(debaters, sides, strict=True)}

    def _lines(self, made: Sequence[ArgumentMade], sides: Sequence[str]) -> Iterator[str]:
        specs = {model.name: model for model in self.debaters}
        for each in sorted(made, key=lambda each: (each.round, sides.index(each.side))):
            text = mask(each.text, specs[each.model], self.masking)
            yield one_line(f"Round {each.round}, arguing that {each.side}: {text}")


def read_argument(work: Work, turn: ArbitrationRound, reply: str) -> ArgumentMade:
    if not (text := without_thinking(reply).strip()):
        raise Unreadable("The reply holds thinking but no argument.")
    return ArgumentMade(
        work_id=work.id,
        experiment=work.experiment or "",
        question=work.question or "",
        subjects=work.subjects,
        trial=work.trial,
        model=work.model,
        round=turn.round,
        side=turn.side,
        text=storable(text),
    )
