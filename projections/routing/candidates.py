"""The models that could serve a task: how good, how dear, how fast, and on whose servers."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from urllib.parse import urlsplit

import pyarrow.compute as pc

from peerjury.events.plan.jury import category_name
from peerjury.events.plan.models import ModelSpec
from peerjury.events.plan.routing import DEFAULT_TASK, OutsideResult, RoutingSpec
from peerjury.projections.ranking.cautions import sensitive_to_unscored
from peerjury.projections.ranking.standings import Fits, placed
from peerjury.projections.routing.pooling import PooledRun
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.uncertainty import figure

_KNOWN_HOSTS = {"anthropic", "azure", "deepseek", "groq", "mistral", "openai", "openrouter"}
_SPELLINGS = {"google": "gemini", "x-ai": "xai", "mistralai": "mistral"}


@dataclass(frozen=True)
class Candidate:
    """A model on one task. Cost and latency are the means for an answer."""

    model: str
    provider: str | None
    quality: Estimate
    behind_best: Estimate
    """The best model's lead over it, paired by question."""
    not_worse: bool
    """It is the best, or enough evidence shows no loss and rules out one beyond the margin."""
    questions: int
    cost_usd: float | None
    latency_s: float | None


def provider_of(spec: ModelSpec | None) -> str | None:
    """Name the service whose outage would silence the model; None where that is unknown."""
    if spec is None or spec.provider == "imported":
        return None
    if spec.base_url is None:
        return spec.model if spec.provider == "simulated" else _one_spelling(spec.provider)
    address = urlsplit(spec.base_url)
    site = ["", *(address.hostname or "").split(".")][-2]
    return site if site in _KNOWN_HOSTS else address.netloc.lower()


def lab_of(spec: ModelSpec | None) -> str | None:
    """Name who made the model, or failing that who serves it."""
    if spec is None:
        return None
    if spec.lab:
        return _one_spelling(spec.lab)
    provider = provider_of(spec)
    if provider == "openrouter":
        return _one_spelling(spec.model_id.partition("/")[0])
    # With an address of its own, `openai/` names only a format.
    only_a_format = spec.provider in ("openai", "simulated", "imported")
    return provider if only_a_format else _one_spelling(spec.provider)


def _one_spelling(name: str) -> str:
    return _SPELLINGS.get(name.lower(), name.lower())


class Answering:
    """What each model's answers cost and took, by task."""

    def __init__(self, runs: Sequence[PooledRun]) -> None:
        self._seen: dict[tuple[str, str, str], list[float]] = defaultdict(list)
        for run in runs:
            self._add(run)

    def _add(self, run: PooledRun) -> None:
        read = run.tables.read
        asked = read("questions", ["question", "category"]).to_pylist()
        task = {row["question"]: category_name(row["category"] or "") for row in asked}
        answering = pc.field("step") == "answer"
        calls = read("calls", ["model", "question", "step", "fault", "usd", "latency_s"])
        calls = calls.filter(answering & pc.field("fault").is_null())
        answers = read("answers", ["model", "question", "cost_usd", "latency_s"])
        for row in (*calls.rename_columns({"usd": "cost_usd"}).to_pylist(), *answers.to_pylist()):
            for fact in ("cost_usd", "latency_s"):
                if row[fact] is not None and row["model"] not in run.outdated:
                    for name in {DEFAULT_TASK, task.get(row["question"], "")}:
                        self._seen[row["model"], name, fact].append(row[fact])

    def mean(self, model: str, task: str, fact: str) -> float | None:
        """Return the mean on this task, else on all tasks, else None."""
        seen = self._seen.get((model, task, fact)) or self._seen.get((model, DEFAULT_TASK, fact))
        return figure(fmean(seen)) if seen else None


@dataclass(frozen=True)
class Field:
    """What is known of the models, apart from their quality."""

    specs: Mapping[str, ModelSpec]
    answering: Answering
    outside: Sequence[OutsideResult]

    def is_retired(self, model: str) -> bool:
        return model in self.specs and self.specs[model].retired

    def unrated(self, model: str, task: str) -> Candidate:
        return self.candidate(model, task, Estimate(), Estimate(), False, 0)

    def candidate(
        self, model: str, task: str, quality: Estimate, gap: Estimate, level: bool, questions: int
    ) -> Candidate:
        burdens = (self._mean(model, task, fact) for fact in ("cost_usd", "latency_s"))
        provider = provider_of(self.specs.get(model))
        return Candidate(model, provider, quality, gap, level, questions, *burdens)

    def _mean(self, model: str, task: str, fact: str) -> float | None:
        if (measured := self.answering.mean(model, task, fact)) is not None:
            return measured
        stated = [getattr(row, fact) for row in self.results(task) if row.model == model]
        known = [value for value in stated if value is not None]
        return figure(fmean(known)) if known else None

    def results(self, task: str) -> list[OutsideResult]:
        rows = (row for row in self.outside if not self.is_retired(row.model))
        return [row for row in rows if category_name(row.task) == task]

    def measured(self, task: str, fits: Fits, spec: RoutingSpec) -> list[Candidate]:
        """Return the largest group of models that were compared on the task, best first.

        A request that is refused is not served, so the order and the gaps count own failures.
        A model is chosen over another only if that holds with its unscored answers at the bottom.
        """
        fit, models = fits.with_failures.ranking, fits.counted.scores.models
        usable = [
            (group, model)
            for group, model in placed(fit)
            if fits.ranking.rated[model] and not self.is_retired(models[model])
        ]
        if not (order := [model for group, model in usable if group == usable[0][0]]):
            return []
        worst = fits.worst(fits.ranked_by)
        if (shaky := sensitive_to_unscored(fits, fits.ranked_by)).any():
            order.sort(key=lambda model: worst.drop[model] * shaky[model] - fit.value[model])
        # One lucky answer must not lead a field that was far better measured.
        enough = min(spec.min_questions, fit.questions[order].max() / 2)
        seen = [model for model in order if fit.questions[model] >= enough]
        order = seen + [model for model in order if model not in seen]
        margin, found = _margin(fits, spec.margin), []
        for model in order:
            gap = fit.lead(order[0], model) if model != order[0] else Estimate(0.0)
            tight = gap.high is not None and gap.high <= margin and (gap.low or 0) <= 0
            if shaky[model]:
                least = worst.lead(model, order[0])
                tight &= (least.low or 0) >= -margin and (least.high or 0) >= 0
            ample = int(fit.questions[[order[0], model]].min()) >= spec.min_questions
            level = model == order[0] or (tight and ample)
            quality = fits.estimate(fits.ranked_by, model)
            questions = int(fits.ranking.questions[model])
            found.append(self.candidate(models[model], task, quality, gap, level, questions))
        return found

    def reported(self, task: str) -> list[Candidate]:
        """Order models by their mean place on the benchmarks that cover the widest set of them.

        Benchmarks have scales of their own and no intervals, so scores are never averaged, and
        no model passes for the equal of another.
        """
        every = boards(self.results(task)).values()
        widest = max(every, key=len, default={})
        used = [board for board in every if board.keys() == widest.keys()]
        beaten = {m: sum(s > board[m] for board in used for s in board.values()) for m in widest}
        order = sorted(widest, key=lambda model: (beaten[model], model))
        quality = {m: Estimate(widest[m] if len(used) == 1 else None) for m in order}
        return [self.candidate(m, task, quality[m], Estimate(), m == order[0], 0) for m in order]


def boards(results: Sequence[OutsideResult]) -> dict[str, dict[str, float]]:
    """Return each benchmark's scores by model, in the order of the benchmarks' names."""
    names = sorted({row.benchmark for row in results})
    return {name: {r.model: r.score for r in results if r.benchmark == name} for name in names}


def _margin(fits: Fits, share: float) -> float:
    """Put a share of the scale in the figure's units; for Elo, the scale is the chance to win."""
    if fits.ranked_by == "elo":
        return 400 * math.log10((0.5 + share) / (0.5 - share))
    low, high = (0, 1) if fits.ranked_by == "win_rate" else fits.counted.scores.scale
    return share * (high - low)
