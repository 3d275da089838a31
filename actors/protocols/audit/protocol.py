"""An audit: each evaluator, alone, publishes a matrix for each target and then scores it."""

import json
from collections.abc import Iterable, Sequence

from peerjury.actors.calls import SEARCH, Prompt, Reply, object_of
from peerjury.actors.protocols import steps
from peerjury.actors.protocols.audit import matrix
from peerjury.actors.protocols.prompts import approximate_tokens
from peerjury.actors.protocols.work import EvaluationProtocol, Forecast, Setup, Work
from peerjury.actors.templates import fill
from peerjury.events.base import digest
from peerjury.events.claims import Claim
from peerjury.events.plan.audit import AuditRules, AuditSpec, evaluators
from peerjury.events.schema import (
    AnswerGiven,
    Criterion,
    Event,
    EvidenceGathered,
    Mark,
    Outcome,
    Source,
)

_TOKENS_PER_CELL = 60
_TOKENS_PER_FACTOR = 16
_TOKENS_PER_SOURCE = 250


class Audit(EvaluationProtocol):
    """A call for each evaluator and target, so that no report outgrows an output cap."""

    template_names = ("audit_matrix", "audit_score")
    ballot_steps = ("matrix", "score")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._spec = setup.plan.audit or AuditSpec()
        self._targets = {target.id: target for target in self._spec.targets}
        self._evaluators = [model.name for model in evaluators(setup.plan.models)]
        self._factors = matrix.shown_factors(self._spec)
        self._metrics = list(self._spec.metrics)
        self._places = {target: index for index, target in enumerate(self._targets)}
        self._closed: set[str] = set()
        """The work that is settled."""
        self._sources: dict[str, Sequence[Source]] = {}
        self._matrices: dict[str, Sequence[Claim]] = {}
        self._touched = set(self._targets)

    def _work(self, step: str, model: str, target: str) -> Work:
        return Work(
            id=digest("audit", step, model, target),
            model=model,
            step=step,
            priority=self._places[target] - (0.5 if step == "score" else 0),
            question=target,
            role=None if step == "search" else "peer",
            subjects=(target,),
        )

    def fold(self, event: Event) -> None:
        target = getattr(event, "question", None)
        if not isinstance(event, Outcome) or not event.work_id or target not in self._targets:
            return
        self._closed.add(event.work_id)
        self._touched.add(target)
        if isinstance(event, EvidenceGathered):
            self._sources[target] = event.sources
        elif isinstance(event, AnswerGiven) and any(claim.value for claim in event.claims):
            self._matrices[event.work_id] = event.claims

    def pending(self) -> Iterable[Work]:
        touched, self._touched = sorted(self._touched, key=self._places.__getitem__), set()
        reached = (work for target in touched for work in self._reached(target))
        return self.newly_pending(work for work in reached if work.id not in self._closed)

    def _reached(self, target: str) -> Iterable[Work]:
        search = self._work("search", SEARCH, target)
        if self.setup.plan.search and search.id not in self._closed:
            yield search
            return
        for evaluator in self._evaluators:
            yield (report := self._work("matrix", evaluator, target))
            if report.id in self._matrices:
                yield self._work("score", evaluator, target)

    def prompt(self, work: Work) -> Prompt:
        (target,) = work.subjects
        if work.step == "search":
            return Prompt(f"{target} model card benchmarks licence context window price")
        if work.step == "matrix":
            return self._matrix_prompt(target)
        return self._score_prompt(
            target, self._matrices[self._work("matrix", work.model, target).id]
        )

    def _matrix_prompt(self, target: str) -> Prompt:
        text = fill(
            self.setup.templates["audit_matrix"],
            target=self._targets[target],
            factors=self._factors,
            evidence=steps.evidence_text(self._sources.get(target)),
            date=self.setup.date,
        )
        return Prompt(text, matrix.matrix_schema(self._metrics))

    def _score_prompt(self, target: str, claims: Sequence[Claim]) -> Prompt:
        lines = [
            f"{claim.metric}: {claim.value}"
            + (f" ({claim.denominator})" if claim.denominator else "")
            if claim.value and claim.label != "missing"
            else f"{claim.metric}: missing"
            for claim in claims
        ]
        text = fill(
            self.setup.templates["audit_score"],
            target=self._targets[target],
            factors=self._factors,
            matrix="\n".join(lines),
        )
        number = {"type": "number"}
        shape = {
            "weights": object_of(dict.fromkeys(self._spec.factors, number)),
            "factors": object_of(dict.fromkeys(self._spec.factors, matrix.NUMBER)),
            "total": number,
        }
        return Prompt(text, object_of(shape))

    def read(self, work: Work, reply: Reply) -> Sequence[Event]:
        (target,) = work.subjects
        if work.step == "search":
            return [steps.evidence(work, self.setup, self.prompt(work).text, reply)]
        if work.step == "matrix":
            quoted = [source.text for source in self._sources.get(target, ())]
            cited, claims = matrix.read_matrix(reply.text, self._metrics, quoted)
            cut = reply.finish == "length"
            return [steps.answer_event(work, truncated=cut, cited=cited, claims=claims)]
        said = matrix.read_scoring(reply.text, list(self._spec.factors))
        mark = Mark(
            model=target, score=said.total, rejected=said.rejected, criteria=_named(said.factors)
        )
        return [steps.judgment(work, [mark], mode="named", weights=_named(said.weights))]

    def made_up_reply(self, work: Work) -> str | None:
        return json.dumps(dict.fromkeys(self._metrics, "50")) if work.step == "matrix" else None

    def forecast(self) -> Sequence[Forecast]:
        count, search = len(self._targets), self.setup.plan.search
        cells = _TOKENS_PER_CELL * len(self._metrics) * count
        scores = _TOKENS_PER_FACTOR * len(self._factors) * count
        evidence = _TOKENS_PER_SOURCE * search.results * count if search else 0
        blank = [Claim(metric=metric) for metric in self._metrics]
        asking = approximate_tokens(self._matrix_prompt(t).text for t in self._targets) + evidence
        scoring = approximate_tokens(self._score_prompt(t, blank).text for t in self._targets)
        return [
            *([Forecast(SEARCH, "search", count, 0, 0)] if search else []),
            *(Forecast(name, "matrix", count, asking, cells) for name in self._evaluators),
            *(Forecast(name, "score", count, scoring, scores) for name in self._evaluators),
        ]

    def notices(self) -> Sequence[str]:
        rules = self.setup.plan.rules
        needed = (rules.audit if rules else AuditRules()).outlier_others + 1
        if len(self._evaluators) >= needed:
            return ()
        return [f"With fewer than {needed} evaluators, no claim can be flagged as an outlier."]


def _named(amounts: dict[str, float]) -> tuple[Criterion, ...]:
    return tuple(Criterion(name=name, value=value) for name, value in amounts.items())
