"""Arbiters rule on a finished run: alone, under a chair, in deliberation or after a debate."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from peerjury.actors.calls import Prompt, Reply
from peerjury.actors.protocols.arbitration.answer_disputes import (
    DEFAULT_DISPUTES,
    answer_cases,
    sample_dispute,
)
from peerjury.actors.protocols.arbitration.debate import ARGUMENT_TOKENS, Debate, read_argument
from peerjury.actors.protocols.arbitration.disputes import (
    ArbitrationCase,
    ArbitrationRound,
    Findings,
)
from peerjury.actors.protocols.arbitration.matrix_disputes import matrix_cases, sample_matrix
from peerjury.actors.protocols.masking import MASKING
from peerjury.actors.protocols.prompts import prompt_tokens
from peerjury.actors.protocols.work import EvaluationProtocol, Forecast, Sample, Setup, Work
from peerjury.actors.templates import variables
from peerjury.events.base import digest
from peerjury.events.caveats import Caveat
from peerjury.events.errors import BadInput
from peerjury.events.plan.arbitration import ArbitrationSpec
from peerjury.events.plan.audit import AuditSpec, evaluators
from peerjury.events.plan.models import ModelSpec
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import AnswerGiven, Event, Outcome
from peerjury.projections.arbiters.rulings import differ
from peerjury.projections.audit.report import audit_report
from peerjury.projections.common.identity import is_same_model, spelling
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.tables import Tables

_TOKENS_PER_RULING = 80
_TOKENS_PER_CLAIM = 45
_TOKENS_PER_DISPUTE = 1200


@dataclass(frozen=True)
class _Ranked:
    """A ranked model, under every name that it is known by."""

    names: tuple[str, ...]
    lab: str | None


def _lab(model: ModelSpec) -> str | None:
    """Return the stated lab, or the prefix of a router's id, or a provider reached directly."""
    direct = not model.base_url and model.provider in ("openai", "anthropic", "gemini", "deepseek")
    return model.lab or model.model_id.rpartition("/")[0] or (model.provider if direct else None)


def _ranked(plan: Plan, in_log: Iterable[str] = ()) -> list[_Ranked]:
    specs = {model.name: model for model in plan.models}
    targets = plan.audit.targets if plan.audit else ()
    names = set(in_log) - {target.id for target in targets}
    return [
        *(_Ranked((t.id, *t.names), t.id.rpartition("/")[0] or None) for t in targets),
        *(
            _Ranked((name, specs[name].model_id), _lab(specs[name]))
            if name in specs
            else _Ranked((name,), name.rpartition("/")[0] or None)
            for name in sorted(names)
        ),
    ]


def _outsiders(arbiters: Sequence[ModelSpec], ranked: Sequence[_Ranked]) -> list[str]:
    """Refuse an arbiter that is ranked, and return a warning for each from a ranked lab."""
    warnings: list[str] = []
    for arbiter in arbiters:
        own, lab = (arbiter.name, arbiter.model_id), _lab(arbiter)
        for model in ranked:
            if any(is_same_model(mine, name) for mine in own for name in model.names):
                raise BadInput(
                    f"The arbiter {arbiter.name!r} ({arbiter.model}) is the ranked model "
                    f"{model.names[0]!r}. Choose an arbiter from outside the ranked set."
                )
        kin = [m.names[0] for m in ranked if lab and m.lab and spelling(m.lab) == spelling(lab)]
        if kin:
            warnings.append(
                Caveat(
                    f"The arbiter {arbiter.name!r} is from the lab {lab}, as is the ranked "
                    f"{', '.join(kin)}, and may favour it. An arbiter from another lab is safer."
                )
            )
    return warnings


def _forecasts(plan: Plan, cases: int, cells: int, tokens: int) -> list[Forecast]:
    """Count every round as held, which is the most that can happen."""
    spec = plan.arbitration or ArbitrationSpec()
    if debate := _debate_of(plan):
        return _debate_forecasts(debate, cases, cells, tokens)
    rounds = spec.rounds if spec.pattern == "deliberation" else 1
    calls, read, written = (rounds * n for n in (cases, tokens, cells * _TOKENS_PER_RULING))
    return [Forecast(m.name, "arbitrate", calls, read, written) for m in plan.active("arbiter")]


def _debate_of(plan: Plan, masking: int = MASKING) -> Debate | None:
    spec, arbiters = plan.arbitration, plan.with_role("arbiter")
    if not spec or spec.pattern != "debate":
        return None
    (chair,), _ = spec.bench([model.name for model in arbiters])
    return Debate([m for m in arbiters if m.name != chair], chair, spec.rounds, masking)


def _debate_forecasts(debate: Debate, cases: int, cells: int, tokens: int) -> list[Forecast]:
    """Each call reads the case, and both arguments of every earlier round."""
    turns, argued = debate.rounds - 1, cases * ARGUMENT_TOKENS
    arguing = turns * cases, turns * (tokens + (turns - 1) * argued), turns * argued
    ruling = cases, tokens + 2 * turns * argued, cells * _TOKENS_PER_RULING
    return [
        *(Forecast(model.name, "arbitrate", *arguing) for model in debate.debaters),
        Forecast(debate.chair, "arbitrate", *ruling),
    ]


def _check_templates(setup: Setup) -> None:
    for name in Arbitration.template_names:
        if not {"side", "arguments"} <= variables(setup.templates[name]):
            raise BadInput(
                f"A debate needs the variables `side` and `arguments` in the template {name!r}. "
                "Start from the built-in one, or remove yours from `prompts`."
            )


def _has_old_rulings(tables: Tables, name: str) -> bool:
    """Tell whether release 0.2.0 began to rule on the very claims that the audit has now."""
    rows = tables.read("answers", ["seq", "experiment"]).to_pylist()
    first = min((row["seq"] for row in rows if row["experiment"] == name), default=0)
    versions = [each["version"] for each in tables.openings if each["seq"] < first]
    has_new_claims = any(row["seq"] > first and not row["experiment"] for row in rows)
    return bool(versions) and versions[-1].startswith(("0.1.", "0.2.")) and not has_new_claims


class Arbitration(EvaluationProtocol):
    """The cases are drawn from the panel's events alone, under the run's own rules."""

    template_names = ("arbiter_answer", "arbiter_matrix")
    ballot_steps = ("arbitrate",)
    reads_results = True

    def __init__(self, setup: Setup, tables: Tables) -> None:
        super().__init__(setup)
        self._spec = setup.plan.arbitration or ArbitrationSpec()
        arbiters = setup.plan.with_role("arbiter")
        self._ids = {model.name: model.model for model in arbiters}
        self._members, self._chair = self._spec.bench(list(self._ids))
        self._debate, self._retired = _debate_of(setup.plan, setup.masking), setup.plan.retired
        if self._debate:
            _check_templates(setup)
        run = tables.plan
        rules = run.rules or Rules()
        # A rule's `exclude` does not make an outsider of a model that took part.
        everyone = read_scores(tables, Rules()).models
        self._cases: Sequence[ArbitrationCase]
        if audit := audit_report(tables, rules):
            ranked = _ranked(run, [*everyone, *(each.target for each in audit.ranking)])
            self._notices = _outsiders(arbiters, ranked)
            self._cases = matrix_cases(run.audit or AuditSpec(), audit)
        else:
            self._notices = _outsiders(arbiters, _ranked(run, everyone))
            self._cases = disputes = answer_cases(
                read_scores(tables, rules), self._spec.disputes, setup
            )
            if unseen := sum(not case.has_text for case in disputes):
                self._notices.append(
                    f"The run has no text for {unseen} of the {len(disputes)} disputed answers, so "
                    "arbiters rule on the judges' words alone. Import an answers table to fix it."
                )
        if not self._cases:
            self._notices.append("Nothing is in dispute, so the arbiters have nothing to rule on.")
        self._outcomes: dict[str, Event] = {}
        self._is_old = bool(audit) and _has_old_rulings(tables, self._spec.name)
        self._old_rulings: dict[tuple[str, str | None, int], Event] = {}
        """Release 0.2.0 read some claims differently, and so gave their cases other work ids."""
        self._rounds: dict[str, tuple[int, ArbitrationRound]] = {}
        self._touched = set(range(len(self._cases)))

    def fold(self, event: Event) -> None:
        ours = getattr(event, "experiment", None) == self._spec.name
        if ours and self._is_old and isinstance(event, AnswerGiven):
            self._old_rulings[event.model, event.question, event.round or 1] = event
        if ours and isinstance(event, Outcome) and event.work_id:
            self._outcomes[event.work_id] = event
            if event.work_id in self._rounds:
                self._touched.add(self._rounds[event.work_id][0])

    def pending(self) -> Iterable[Work]:
        touched, self._touched = sorted(self._touched), set()
        next_work = self._open_turn if self._debate else self._open_round
        return self.newly_pending(work for index in touched for work in next_work(index))

    def _open_turn(self, index: int) -> list[Work]:
        """Follow a debate through its settled rounds, and return the pending work of the next."""
        said: list[Event] = []
        while self._debate and (turns := self._debate.turns(self._cases[index], said)):
            works = [self._work(index, name, turn) for name, turn in turns.items()]
            if waiting := [work for work in works if work.id not in self._outcomes]:
                return waiting
            said += (self._outcomes[work.id] for work in works)
        return []

    def _open_round(self, index: int) -> list[Work]:
        """Follow a case through its settled rounds, and return the pending work of the next."""
        case = self._cases[index]
        standing: dict[str, Findings] = {}
        rounds = dict.fromkeys(self._members, ArbitrationRound(1, case.cells))
        while rounds:
            works = [self._work(index, name, round_) for name, round_ in rounds.items()]
            for work in works:
                key = work.model, case.question, rounds[work.model].round
                if key in self._old_rulings:
                    self._outcomes.setdefault(work.id, self._old_rulings[key])
            unsettled = [work for work in works if work.id not in self._outcomes]
            if waiting := [work for work in unsettled if work.model not in self._retired]:
                return waiting
            for work in works:
                if work not in unsettled and (found := case.findings(self._outcomes[work.id])):
                    standing[work.model] = {**standing.get(work.model, {}), **found}
            rounds = dict(self._next(case, rounds[works[0].model].round + 1, standing))
        return []

    def _next(
        self, case: ArbitrationCase, round: int, standing: dict[str, Findings]
    ) -> Iterator[tuple[str, ArbitrationRound]]:
        cells = tuple(
            cell
            for cell in case.cells
            if differ([f[cell].share for f in standing.values() if cell in f], self._spec.tolerance)
        )
        order = sorted(standing, key=lambda name: digest(case.key, name))

        def earlier(reader: str) -> list[tuple[str, Findings]]:
            return [
                (f"Arbiter {place}{' (you)' if name == reader else ''}", standing[name])
                for place, name in enumerate(order, 1)
            ]

        if cells and self._chair and round == 2:
            yield self._chair, ArbitrationRound(round, cells, earlier(self._chair), chair=True)
        elif cells and self._spec.pattern == "deliberation" and round <= self._spec.rounds:
            yield from ((name, ArbitrationRound(round, cells, earlier(name))) for name in order)

    def _work(self, index: int, arbiter: str, round_: ArbitrationRound) -> Work:
        case, name = self._cases[index], self._spec.name
        shown = [(cell, round_.rulings_on(cell)) for cell in round_.cells]
        asked = arbiter, self._ids[arbiter], case.key, round_.round, shown
        argued = (round_.side, round_.arguments) if self._debate else ()
        work = Work(
            id=digest("arbitrate", name, *asked, *argued),
            model=arbiter,
            step="arbitrate",
            priority=index,
            question=case.question,
            role="arbiter",
            subjects=case.subjects,
            trial=case.trial,
            experiment=name,
        )
        self._rounds[work.id] = index, round_
        return work

    def prompt(self, work: Work) -> Prompt:
        index, round_ = self._rounds[work.id]
        prompt = self._cases[index].prompt(self.setup.templates, round_)
        return Prompt(prompt.messages) if round_.side else prompt

    def read(self, work: Work, reply: Reply) -> Sequence[Event]:
        index, round_ = self._rounds[work.id]
        if round_.side:
            return [read_argument(work, round_, reply.text)]
        return [self._cases[index].read(work, round_, reply.text)]

    def forecast(self) -> Sequence[Forecast]:
        cases, templates = self._cases, self.setup.templates
        tokens = prompt_tokens(*(m.prompt(templates, ArbitrationRound(1, m.cells)) for m in cases))
        return _forecasts(self.setup.plan, len(cases), sum(len(m.cells) for m in cases), tokens)

    def notices(self) -> Sequence[str]:
        return self._notices

    @classmethod
    def check(cls, plan: Plan) -> Sequence[str]:
        """Check a run's own arbiters against the models that its plan ranks."""
        entrants = plan.with_role("answer") if plan.kind == "tournament" else []
        return _outsiders(plan.with_role("arbiter"), _ranked(plan, (m.name for m in entrants)))

    @classmethod
    def forecast_ahead(cls, plan: Plan) -> Sequence[Forecast]:
        if plan.audit:
            targets = len(plan.audit.targets)
            cells = targets * len(plan.audit.metrics)
            tokens = cells * len(evaluators(plan.models)) * _TOKENS_PER_CLAIM
            return _forecasts(plan, targets, cells, tokens)
        disputes = (plan.arbitration and plan.arbitration.disputes) or DEFAULT_DISPUTES
        return _forecasts(plan, disputes, disputes, disputes * _TOKENS_PER_DISPUTE)

    @classmethod
    def samples_ahead(cls, setup: Setup) -> Mapping[str, Sample]:
        plan = setup.plan
        case = sample_matrix(plan.audit) if plan.audit else sample_dispute(setup)
        work, round_ = Work(case.key, "sample", "arbitrate"), ArbitrationRound(1, case.cells)
        sample = Sample(
            case.prompt(setup.templates, round_), lambda reply: case.read(work, round_, reply.text)
        )
        debate = _debate_of(plan)
        ruling = [debate.chair] if debate else [model.name for model in plan.active("arbiter")]
        return dict.fromkeys(ruling, sample)
