"""A jury's verdict on each item: its score, how far the jurors agree, and who settles it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

from peerjury.events.plan.jury import JuryRules, category_name
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import AnswerId
from peerjury.projections.jury.cases import (
    BLANK,
    MEDIA_UNSEEN,
    SCORE_LOST,
    UNHEARD,
    Absence,
    JuryCase,
    Opinion,
    Ruling,
    answer_texts,
    read_cases,
)
from peerjury.projections.jury.consensus import Agreements, Theory, agreements, consensus, theories
from peerjury.projections.jury.embedding import embedded
from peerjury.projections.jury.jurors import JurorRecord, juror_records
from peerjury.projections.scores.coded import Scores, answer_ids
from peerjury.projections.scores.failures import failed_tries
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.scores.scale import PERCENT, Scale
from peerjury.projections.tables import Tables

Settler = Literal["jury", "person", "arbiter", "fallback"]


@dataclass(frozen=True)
class Verdict:
    """What became of one model's answer to one question. Scores are on the run's scale."""

    question: str
    model: str
    trial: int
    category: str | None
    score: float | None
    """The score that stands: a person's, else that of the plan's arbiters, else the jury's."""
    jury_score: float | None
    """The weighted mean of the jurors' scores."""
    score_variance: float | None
    """The population variance of the jurors' scores, unweighted."""
    reasoning_consensus: float | None
    divergent_categories: tuple[str, ...]
    """Cited by some jurors, not by all."""
    theories: tuple[Theory, ...]
    requires_review: bool
    """The jury could not settle it, and nobody else has."""
    review_reasons: tuple[str, ...]
    """Why the jury could not settle it. They stay once somebody else has."""
    disputed: bool
    """The jurors diverge, as opposed to being too few. It stays too."""
    quorate: bool
    """Enough jurors answered."""
    dispute: float
    """The variance, dissent and divergent categories, each as a share of its limit, summed."""
    settled_by: Settler | None
    opinions: tuple[Opinion, ...]
    absent: tuple[Absence, ...]
    rulings: tuple[Ruling, ...]
    """The last word of each arbiter, in each experiment."""
    decision: Ruling | None
    """What a person decided."""
    fallback: str | None
    """The model whose answer stands in for this disputed one. It has a verdict of its own."""
    fallback_answer: str | None
    pending: bool = False
    """It is open only because the run has yet to ask its jurors."""

    @property
    def id(self) -> AnswerId:
        return AnswerId(self.question, self.model, self.trial)

    @property
    def waits(self) -> bool:
        """Whether it is in the queue for people."""
        return self.requires_review and not self.pending

    @property
    def flaw(self) -> str | None:
        """Why its score cannot be trusted until somebody settles it, agreed or not."""
        flaws = (each for each in self.review_reasons if each in (MEDIA_UNSEEN, SCORE_LOST))
        return next(flaws, None) if self.requires_review else None


@dataclass(frozen=True)
class JurySummary:
    """A jury's work as a whole."""

    items: int
    unjudged: int
    disputed: int
    requires_review: int
    decided: int
    """By people."""
    mean_score: float | None
    """With the models' own failures at the bottom of the scale, unless the rules exclude them."""
    scale: tuple[float, float]
    variance_limit: float
    """The rule `score_variance`, on this run's scale."""
    jurors: tuple[JurorRecord, ...]
    """Each juror's completion, and its distance from people's decisions."""
    notes: tuple[str, ...]
    pending: int = 0
    """Those of `requires_review` that wait for their jurors, not for people."""

    @property
    def waiting(self) -> int:
        return self.requires_review - self.pending


def has_jury(tables: Tables) -> bool:
    """Tell whether a log has verdicts: it has a `jury:` plan, or scores given as a juror's."""
    if tables.plan.jury is not None:
        return True
    return "juror" in tables.read("marks", ["role"], coded=["role"])["role"].unique().to_pylist()


def verdicts(tables: Tables, rules: Rules, scores: Scores | None = None) -> list[Verdict]:
    """Return a verdict for each item, by question and model. An unjudged item has no score."""
    if not has_jury(tables):
        return []
    cases = read_cases(scores or read_scores(tables, rules))
    vectors = embedded(_comparable(case.opinions for case in cases), tables.cache).vectors
    plan, scale = tables.plan, Scale(*tables.scale)
    leads_to = plan.jury.on_divergence if plan.jury else "review"
    own_arbiters = (None, plan.arbitration.name if plan.arbitration else "default")
    complete = (tables.state.stop or {}).get("reason") == "complete"
    found = {}
    for case in cases:
        pairs = agreements(case.opinions, scale, vectors)
        verdict = _of_jury(case, pairs, rules.jury, scale)
        ruled = [each.score for each in case.rulings if each.experiment in own_arbiters]
        if case.decision:
            verdict = _settled(verdict, "person", case.decision.score)
        elif ruled and leads_to == "arbiter" and verdict.requires_review:
            if not {MEDIA_UNSEEN, BLANK} & {*case.flaws}:  # Arbiters see no more than jurors.
                verdict = _settled(verdict, "arbiter", fmean(ruled))
        elif not (complete or verdict.quorate or verdict.disputed):
            verdict = replace(verdict, pending=any(each.why == UNHEARD for each in case.absent))
        found[verdict.id] = verdict
    return _with_fallbacks(found, tables) if leads_to == "fallback" else list(found.values())


def most_disputed(found: Iterable[Verdict]) -> list[Verdict]:
    """Return the review queue: the verdicts that wait for people, most disputed first."""
    waiting = (verdict for verdict in found if verdict.waits)
    return sorted(waiting, key=lambda verdict: (not verdict.disputed, -verdict.dispute))


def fallback_of(plan: Plan, task: str | None) -> str | None:
    """Return the task's fallback model, or else that of the strategy for `default`."""
    strategies = plan.routing.strategies if plan.routing else ()
    by_task = {category_name(each.task_type): each.fallback for each in strategies}
    return by_task.get(category_name(task or ""), by_task.get("default"))


def _comparable(juries: Iterable[Sequence[Opinion]]) -> set[str]:
    given = ([each.reason for each in opinions if each.reason] for opinions in juries)
    return {reason for reasons in given if len(reasons) > 1 for reason in reasons}


def _variance_limit(rules: JuryRules, scale: Scale) -> float:
    return round(rules.score_variance * (scale.span / PERCENT.span) ** 2, 12)


def _of_jury(case: JuryCase, pairs: Agreements, rules: JuryRules, scale: Scale) -> Verdict:
    opinions = case.opinions
    given = [each.score for each in opinions]
    weights = [each.weight for each in opinions]
    score = round(fmean(given, weights), 9) if any(weights) else None
    mean = fmean(given) if given else 0
    variance = round(fmean((each - mean) ** 2 for each in given), 12) if given else None
    cited = [set(each.failure_categories) for each in opinions]
    divergent = sorted(set.union(*cited) - set.intersection(*cited)) if cited else []
    agreed = consensus(pairs)
    limit = _variance_limit(rules, scale)

    reasons = []
    if variance is not None and variance > limit:
        reasons.append(f"score variance {variance:.4g} is over {limit:.4g}")
    if agreed is not None and agreed < rules.reasoning_consensus:
        reasons.append(f"reasoning consensus {agreed:g} is under {rules.reasoning_consensus:g}")
    if len(divergent) > rules.max_divergent_categories:
        reasons.append(f"failure categories diverge: {', '.join(divergent)}")
    disputed = bool(reasons)
    asked = len(opinions) + len(case.absent)
    quorum = rules.min_jurors or max(2, asked // 2 + 1)
    if len(opinions) < quorum:
        reasons.append(f"too few jurors answered: {len(opinions)} of {asked}, {quorum} needed")
    elif score is None:
        reasons.append("every juror who answered has a weight of 0")
    reasons += case.flaws

    dispute = (
        (variance or 0) / (limit or _variance_limit(JuryRules(), scale))
        + (0 if agreed is None else 1 - agreed) / max(1 - rules.reasoning_consensus, 0.01)
        + len(divergent) / max(rules.max_divergent_categories, 1)
    )
    return Verdict(
        **{name: value for name, value in vars(case).items() if name != "flaws"},
        score=score,
        jury_score=score,
        score_variance=variance,
        reasoning_consensus=agreed,
        divergent_categories=tuple(divergent),
        theories=theories(opinions, pairs, scale, rules.reasoning_consensus),
        requires_review=bool(reasons),
        review_reasons=tuple(reasons),
        disputed=disputed,
        quorate=len(opinions) >= quorum,
        dispute=round(dispute, 4),
        settled_by=None if reasons else "jury",
        fallback=None,
        fallback_answer=None,
    )


def _settled(verdict: Verdict, by: Settler, score: float | None) -> Verdict:
    return replace(verdict, score=score, requires_review=False, settled_by=by)


def _with_fallbacks(found: dict[AnswerId, Verdict], tables: Tables) -> list[Verdict]:
    """Settle disputes by the fallback's answer, if that is itself settled. Scores stay apart."""
    stand_ins, first = {}, {item[:2]: item for item in reversed(found)}
    for item, verdict in found.items():
        model = fallback_of(tables.plan, verdict.category) or ""
        same_trial = item._replace(model=model)
        other = same_trial if same_trial in found else first.get((item.question, model))
        if verdict.disputed and verdict.requires_review and other and model != item.model:
            stand_ins[item] = other
    texts = answer_texts(tables, set(stand_ins.values()))
    for item, other in stand_ins.items():
        verdict = replace(found[item], fallback=other.model, fallback_answer=texts.get(other))
        open_too = found[other].requires_review
        found[item] = verdict if open_too else _settled(verdict, "fallback", verdict.score)
    return list(found.values())


def jury_summary(tables: Tables, rules: Rules, verdicts: Sequence[Verdict]) -> JurySummary:
    """Count the verdicts, measure the jurors, and say what the figures leave out."""
    scored = [verdict.score for verdict in verdicts if verdict.score is not None]
    with_failures = scored + [tables.scale[0]] * _failures_counted(tables, rules, verdicts)
    return JurySummary(
        items=len(verdicts),
        unjudged=len(verdicts) - len(scored),
        disputed=sum(verdict.disputed for verdict in verdicts),
        requires_review=sum(verdict.requires_review for verdict in verdicts),
        decided=sum(verdict.decision is not None for verdict in verdicts),
        mean_score=fmean(with_failures) if scored else None,
        scale=tables.scale,
        variance_limit=_variance_limit(rules.jury, Scale(*tables.scale)),
        jurors=juror_records(
            (verdict.question, verdict.opinions, verdict.absent, verdict.decision)
            for verdict in verdicts
        ),
        notes=tuple(_notes(tables, verdicts)),
        pending=sum(verdict.pending for verdict in verdicts),
    )


def _failures_counted(tables: Tables, rules: Rules, found: Sequence[Verdict]) -> int:
    if rules.failed_answers == "exclude":
        return 0
    failed = set(answer_ids(failed_tries(tables))) - {verdict.id for verdict in found}
    left_out = rules.exclude
    return sum(q not in left_out.questions and m not in left_out.models for q, m, _ in failed)


def _notes(tables: Tables, found: Sequence[Verdict]) -> Iterator[str]:
    if all(verdict.reasoning_consensus is None for verdict in found):
        reasons = _comparable(verdict.opinions for verdict in found)
        why = embedded(reasons, tables.cache).missing or "no item has reasons from two jurors."
        if found:
            yield f"Reasoning consensus is null, and sends nothing to review: {why}"
    if tables.plan.jury and tables.plan.jury.on_divergence == "fallback":
        tasks = {verdict.category for verdict in found if verdict.disputed}
        yield from unrouted(tables.plan, tasks)


def unrouted(plan: Plan, tasks: Iterable[str | None]) -> list[str]:
    """Say which of these tasks have no fallback model."""
    return [
        f"There is no fallback for {f'the unknown task {task!r}' if task else 'untyped items'}, so "
        "disputed verdicts there stay in the review queue. Add a strategy under routing with "
        f"`task_type: {task or 'default'}` and a fallback."
        for task in sorted({task or "" for task in tasks})
        if fallback_of(plan, task) is None
    ]
