"""Choosing among a task's candidates: the best, the cheapest that is as good, the best in a cap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from peerjury.events.plan.jury import category_name
from peerjury.events.plan.routing import RoutingSpec
from peerjury.projections.routing.candidates import Candidate, Field, lab_of

Tier = Literal["best", "cheap", "capped"]


@dataclass(frozen=True)
class Route:
    """Who serves a task on a tier. There is no primary where no model fits the cap."""

    task: str
    tier: Tier
    primary: Candidate | None
    fallback: Candidate | None
    pinned: bool
    thin: bool
    """Too few questions, or no rival, stand behind the choice."""
    notes: list[str]

    @property
    def name(self) -> str:
        """What a request gives as its model to take this route."""
        return self.task if self.tier == "best" else f"{self.task}:{self.tier}"


def tiers(
    task: str,
    ranked: Sequence[Candidate],
    field: Field,
    spec: RoutingSpec,
    pin: tuple[str, str | None] | None,
) -> list[Route]:
    """Return the task's routes, the best tier first. `ranked` has the best model first."""
    priced = [each for each in ranked if each.not_worse and each.cost_usd is not None]
    bargains = sorted(priced, key=lambda each: each.cost_usd or 0)
    preferences: dict[Tier, Sequence[Candidate]] = {
        "best": ranked,
        "cheap": [*bargains, *(each for each in ranked if each not in bargains)],
    }
    if spec.max_cost_usd is not None or spec.max_latency_s is not None:
        preferences["capped"] = [each for each in ranked if _fits_cap(each, spec)]

    def named(model: str) -> Candidate:
        rated = (each for each in ranked if each.model == model)
        return next(rated, None) or field.unrated(model, category_name(task))

    found = []
    for tier, order in preferences.items():
        primary = named(pin[0]) if pin else next(iter(order), None)
        if primary is None:
            found.append(Route(task, tier, None, None, False, False, ["No model fits the cap."]))
            continue
        fallback = named(pin[1]) if pin and pin[1] else _fallback(primary, order, field)
        thin = len(ranked) < 2 or min(primary.questions, ranked[1].questions) < spec.min_questions
        notes = [] if pin else list(_choice_notes(tier, primary, ranked))
        if tier == "capped" and not _fits_cap(primary, spec):
            notes.append("The pinned model is not known to fit the cap.")
        if fallback is None:
            notes.append("There is no other model to fall back on.")
        elif primary.provider and fallback.provider == primary.provider:
            notes.append("The fallback has the same provider, so one outage can stop both.")
        found.append(Route(task, tier, primary, fallback, pin is not None, thin, notes))
    return found


def _fits_cap(model: Candidate, spec: RoutingSpec) -> bool:
    limits = (model.cost_usd, spec.max_cost_usd), (model.latency_s, spec.max_latency_s)
    return all(cap is None or (known is not None and known <= cap) for known, cap in limits)


def _fallback(primary: Candidate, order: Sequence[Candidate], field: Field) -> Candidate | None:
    """Take the first on other servers and from another lab; other servers matter more."""
    lab = lab_of(field.specs.get(primary.model))

    def shared(other: Candidate) -> tuple[bool, bool, bool]:
        return (
            primary.provider is not None and other.provider is None,  # It could not be called.
            primary.provider is not None and other.provider == primary.provider,
            lab is not None and lab_of(field.specs.get(other.model)) == lab,
        )

    return min((each for each in order if each.model != primary.model), key=shared, default=None)


def _choice_notes(tier: Tier, primary: Candidate, ranked: Sequence[Candidate]) -> Iterator[str]:
    contenders = [each for each in ranked[1:] if each.questions and not _is_behind(each)]
    higher = [each.model for each in contenders if (each.behind_best.value or 0) < 0]
    close = [each.model for each in contenders if each.model not in higher]
    if tier == "best" and higher:
        yield f"Scoring higher, but on too few questions to be chosen: {', '.join(higher[:3])}."
    if tier == "best" and close:
        yield f"Its lead over {', '.join(close[:3])} may be chance."
    if tier != "cheap":
        return
    if (cost := primary.cost_usd) is None:
        yield "No cost is known, so this is the best model."
    elif cheaper := [e.model for e in contenders if e.cost_usd is not None and e.cost_usd < cost]:
        yield f"Cheaper, but with too little evidence to pass as equal: {', '.join(cheaper[:3])}."


def _is_behind(model: Candidate) -> bool:
    return model.behind_best.low is not None and model.behind_best.low > 0


def pin_warnings(route: Route, ranked: Sequence[Candidate]) -> Iterator[str]:
    """Say where the evidence is against a pinned primary, or silent on it."""
    if not route.pinned or route.primary is None:
        return
    pinned, gap = route.primary, route.primary.behind_best
    if pinned not in ranked:
        yield f"{pinned.model} is pinned, and there is no evidence for or against it."
    elif _is_behind(pinned):
        yield (
            f"{pinned.model} is pinned, but the evidence disagrees: {ranked[0].model} leads it by "
            f"{gap.value:.2f} [{gap.low:.2f}, {gap.high:.2f}]."
        )
    elif not pinned.questions and pinned != ranked[0]:
        yield f"{pinned.model} is pinned, but outside benchmarks favour {ranked[0].model}."
