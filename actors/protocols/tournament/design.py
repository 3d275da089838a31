"""A design: who answers, who judges, and how much of it."""

import random
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Self

from peerjury.actors.calls import FUNCTION
from peerjury.events.base import digest
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.tournament import TournamentSpec
from peerjury.events.schema import Mode

PERIOD = 100
"""The bias sample and a sparse layout repeat after this many questions."""


@dataclass(frozen=True, slots=True)
class Slate:
    """The answers that one judge is to see together, in their shuffled order."""

    judge: str
    authors: tuple[str, ...]
    anchors: frozenset[str] = frozenset()
    """The authors whom this judge scores on another slate, and sees here for comparison."""
    joined: bool = False
    """It exists because a model joined after the question was judged."""


Scored = Mapping[str, Set[str]]
"""The authors whom each retired judge really scored on a question. One not listed scored all."""


@dataclass(frozen=True)
class Design:
    """The part of a plan that decides the ballots."""

    seed: int
    authors: tuple[str, ...]
    judges: tuple[str, ...]
    labs: tuple[str, ...]
    """Each judge's lab, or its name where it has none."""
    ballot_size: int
    judges_per_answer: int | None
    """None where everyone judges everything."""
    judges_per_newcomer: int | None
    bias_sample: float
    modes: tuple[Mode, ...]
    repeats: int
    adaptive: bool
    pairwise: bool = False
    baseline: str | None = None
    retired: frozenset[str] = frozenset()
    """They are not among `judges`. They stay among `authors`, for the answers that they gave."""

    @classmethod
    def of(cls, plan: Plan) -> Self:
        # A function scores each answer alone, so it is on no ballot.
        spec, judges = spec_of(plan), [m for m in plan.active("judge") if m.provider != FUNCTION]
        per_answer, per_newcomer = spec.judges_per_answer, spec.judges_per_newcomer
        authors = tuple(model.name for model in plan.with_role("answer"))
        if plan.retired and per_answer != "all":
            # The setting cannot be lowered in mid-run, so it yields to the judges that remain.
            others = len(judges) - any(judge.name in authors for judge in judges)
            per_answer = min(per_answer, others) or "all"
        # Pairs are shown in both orders, and a single answer has only one.
        has_order = spec.ballot != "pairwise" and len(authors) > 1
        return cls(
            seed=plan.seed,
            authors=authors,
            judges=tuple(model.name for model in judges),
            labs=tuple(model.lab or model.name for model in judges),
            ballot_size=spec.ballot_size,
            judges_per_answer=None if per_answer == "all" else per_answer,
            judges_per_newcomer=None if per_newcomer == "all" else per_newcomer,
            bias_sample=spec.bias_sample,
            modes=tuple(m for m in spec.modes if m != "fixed" or has_order),
            repeats=spec.repeats,
            adaptive=spec.goal is not None,
            pairwise=spec.ballot == "pairwise",
            baseline=spec.baseline,
            retired=plan.retired,
        )

    def among(self, answered: Collection[str]) -> Self:
        """Leave out the authors that a goal or their retirement kept from answering."""
        if not (self.adaptive or self.retired):
            return self
        gone = set(self.authors if self.adaptive else self.retired).difference(answered)
        return replace(self, authors=tuple(name for name in self.authors if name not in gone))

    def samples(self, index: int, share: float = 1.0) -> bool:
        """Tell whether a question is in the bias sample, or in the first `share` of it.

        Steps near the golden ratio spread the sample evenly over any stretch of questions, and a
        larger sample holds every smaller one.
        """
        return index * 61 % PERIOD < round(self.bias_sample * share * PERIOD, 6)

    def modes_of(self, index: int, slate: Slate) -> Sequence[Mode]:
        """Return the modes in which a slate is cast."""
        if not self.samples(index, 0.1 if slate.joined else 1.0):
            return ("blind",)
        return [mode for mode in self.modes if not (slate.joined and mode == "fixed")]

    def peer_scores(self, index: int) -> int:
        """Count the scores that others give on a question that every model answers."""
        judges = set(self.judges)
        per_mode = sum(self.judges_per_answer or len(judges) - (a in judges) for a in self.authors)
        return per_mode * self.repeats * (len(self.modes) if self.samples(index) else 1)

    def chance(self, *about: object) -> random.Random:
        return random.Random(digest(self.seed, *about))


def spec_of(plan: Plan) -> TournamentSpec:
    return plan.tournament or TournamentSpec()


def split(items: Sequence[str], most: int) -> list[tuple[str, ...]]:
    """Cut into the fewest runs of at most `most`, near-equal in length."""
    parts = -(-len(items) // most)
    cuts = [-(-len(items) * part // parts) for part in range(1, parts + 1)]
    return [tuple(items[start:end]) for start, end in zip([0, *cuts], cuts, strict=False)]
