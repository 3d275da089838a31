"""Everything that a log says under some rules."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, cast

from peerjury.events.plan.rules import Figure, Rules
from peerjury.events.schema import Kind
from peerjury.projections.bias.report import Bias, bias_findings, bias_report
from peerjury.projections.checks.rates import CheckRate, check_rates
from peerjury.projections.common.convertible import Result
from peerjury.projections.excerpt import judged_coverage, report_warnings
from peerjury.projections.extras import extra_statistics
from peerjury.projections.fitting import (
    fitted,
    one_thread,
)
from peerjury.projections.grading.references import references_of
from peerjury.projections.judging.agreement import Agreement, agreement_report
from peerjury.projections.judging.judges import Judge, judges_report
from peerjury.projections.judging.panel import Panel
from peerjury.projections.ranking import findings
from peerjury.projections.ranking.categories import Category, categories
from peerjury.projections.ranking.cost import Cost, Tradeoff, cost, tradeoffs
from peerjury.projections.ranking.coverage import Coverage
from peerjury.projections.ranking.criteria import (
    CriterionReport,
    by_criterion,
    criteria,
)
from peerjury.projections.ranking.decision import Decision, decision
from peerjury.projections.ranking.questions import QuestionReport, questions
from peerjury.projections.ranking.slices import Slice, slice_findings, slices, usual_columns
from peerjury.projections.ranking.standings import (
    Fits,
    HeadToHead,
    Standing,
    head_to_head,
    standings,
)
from peerjury.projections.ranking.stopping import Stopping
from peerjury.projections.ranking.weaknesses import Weakness, weaknesses
from peerjury.projections.scores.coded import ARBITER, JUROR, PERSON, Scores
from peerjury.projections.scores.names import has_claims
from peerjury.projections.scores.rescoring import ScoreFunction
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.setup import Setup, setup
from peerjury.projections.stops import Stop, last_stop
from peerjury.projections.tables import Tables
from peerjury.projections.truth.chance import chance_warnings
from peerjury.projections.warnings.served import ServedIdentity, served_identities

if TYPE_CHECKING:
    from peerjury.projections.arbiters.reconciliation import Reconciliation
    from peerjury.projections.audit.figures import AuditReport, CitedIdentity
    from peerjury.projections.jury.shadow import Shadow
    from peerjury.projections.jury.verdicts import JurySummary, Verdict
    from peerjury.projections.truth.report import Truth

_Value = TypeVar("_Value")


@dataclass
class Report(Result):
    """A run's results. The fields are the keys of `report --format json`."""

    kind: Kind
    seq: int
    """The last event read."""
    simulated: bool
    stopped: Stop | None
    """None for an import, and for a run that is under way or was killed."""
    stopping: Stopping | None
    """For an adaptive run."""
    rules: dict[str, Any]
    ranked_by: Figure
    scale: tuple[float, float]
    warnings: list[str]
    """What a reader must know before believing anything else."""
    findings: list[str]
    decision: Decision
    setup: Setup
    coverage: Coverage
    standings: list[Standing]
    reviewed_standings: list[Standing]
    """For a jury whose items people have decided, the standings with those decisions."""
    checks: list[CheckRate]
    weaknesses: list[Weakness]
    head_to_head: list[HeadToHead]
    categories: list[Category]
    slices: list[Slice]
    criteria: list[CriterionReport]
    questions: QuestionReport
    judges: list[Judge]
    agreement: Agreement
    bias: Bias
    truth: "Truth | None"
    cost: Cost
    tradeoffs: list[Tradeoff]
    identities: "list[ServedIdentity | CitedIdentity]"
    audit: "AuditReport | None"
    reconciliation: "Reconciliation | None"
    shadow: "Shadow | None"
    """For the router's shadow trial."""
    verdicts: "list[Verdict]"
    jury: "JurySummary | None"
    _html: Callable[[], str] | None = field(default=None, repr=False, compare=False)
    """Draws it in a notebook, from tables that it does not hold. JSON leaves this out."""

    def _repr_html_(self) -> str | None:
        return self._html() if self._html else None

    @property
    def final_standings(self) -> list[Standing]:
        """The standings that pages show, and that the findings and `decision` follow."""
        return self.reviewed_standings or self.standings

    def extra(self, statistic: Callable[[Fits], _Value]) -> _Value:
        """Return what a statistic of `projections.extras` found."""
        return cast(_Value, getattr(self, statistic.__name__))


def build_report(
    tables: Tables,
    rules: Rules | None = None,
    score: ScoreFunction | None = None,
    by: Sequence[str] = (),
) -> Report:
    """Compute every result. The same events and rules always give the same report."""
    with one_thread():
        return report_of(fitted(tables, rules, score), by)


def report_of(fits: Fits, by: Sequence[str] = (), *, breakdowns: bool = True) -> Report:
    """Call it within `one_thread`. `by` names the columns to slice the standings by.

    Without `breakdowns`, it has no categories, criteria or slices, which take half of its time.
    """
    by_slice = slices(fits, by or usual_columns(fits)) if breakdowns else []
    counted, judged = fits.counted, fits.judged
    scores, weights = judged.counted.scores, judged.counted.judge_weight[:-1]
    tables, rules = scores.tables, scores.rules
    panel, served, stop = Panel(scores), served_identities(tables), last_stop(tables)
    # NumPy lets the judges' figures run beside the ranking. The biases and the standings need the
    # most memory, so they take turns, and the standings' peak comes last, beside the least.
    # Under OpenMP, each thread has a limit of its own.
    with ThreadPoolExecutor(1, initializer=one_thread) as beside:
        biases = beside.submit(bias_report, panel)
        by_category, by_question = categories(counted) if breakdowns else [], questions(counted)
        wins, bias = judged.matches.totals.wins, biases.result()
        agreement = beside.submit(agreement_report, panel, wins)
        judges = beside.submit(judges_report, panel, weights)
        table, covered = standings(fits), judged_coverage(fits)
    truth, peoples, on_truth = _truth(panel, fits, table)
    by_chance = chance_warnings(panel, truth.fidelities if truth else {})
    audit, (verdicts, jury) = _audit(tables, rules), _jury(scores)
    shadow = _shadow(judged.counted)
    # Labels that lead are a sample, and have standings of their own.
    final = fits if peoples else reviewed(fits, verdicts)
    places = table if final is fits else standings(final)
    if final is not fits and breakdowns:
        by_slice = slices(final, by or usual_columns(final))
        by_category, by_question = categories(final.counted), questions(final.counted)
    parts = by_criterion(counted)
    report = Report(
        kind=tables.kind,
        seq=tables.head.seq,
        simulated=tables.simulated,
        stopped=stop,
        stopping=fits.stopping,
        rules=_sorted(rules.model_dump(mode="json")),
        ranked_by=fits.ranked_by,
        scale=tables.scale,
        warnings=[*report_warnings(fits, served, parts, covered), *by_chance],
        findings=[
            *([shadow.finding] if shadow else []),
            *peoples,
            *findings.standing_findings(final, places, overruled=bool(peoples) and judged is fits),
            *findings.category_findings(by_category, places),
            *slice_findings(by_slice, fits.ranked_by),
            *bias_findings(bias),
            *on_truth,
            *findings.coverage_findings(covered),
        ],
        decision=decision(final, places, overruled=bool(peoples)),
        setup=setup(tables, table),
        coverage=covered,
        standings=table,
        reviewed_standings=[] if final is fits else places,
        checks=check_rates(tables, rules),
        weaknesses=weaknesses(counted),
        head_to_head=head_to_head(final, places),
        categories=by_category,
        slices=by_slice,
        criteria=criteria(counted, parts) if breakdowns else [],
        questions=by_question,
        judges=judges.result(),
        agreement=agreement.result(),
        bias=bias,
        truth=truth,
        cost=cost(tables),
        tradeoffs=tradeoffs(tables, places, fits.ranked_by),
        identities=[*served, *(audit.identities if audit else [])],
        audit=audit,
        reconciliation=_reconciliation(scores),
        shadow=shadow,
        verdicts=verdicts,
        jury=jury,
    )
    # As attributes, they stand beside the fields in the JSON.
    for name, value in extra_statistics(fits).items():
        setattr(report, name, value)
    return report


def reviewed(fits: Fits, verdicts: "Sequence[Verdict]") -> Fits:
    if not verdicts:
        return fits
    from peerjury.projections.jury.reviewed import with_decisions

    return with_decisions(fits, verdicts)


def _sorted(value: Any) -> Any:
    return {key: _sorted(value[key]) for key in sorted(value)} if isinstance(value, dict) else value


def _truth(
    panel: Panel, fits: Fits, table: list[Standing]
) -> "tuple[Truth | None, list[str], list[str]]":
    """Also return what people's labels say of first place, and the other findings."""
    scores = panel.scores
    if not (
        _has_role(scores, PERSON) or references_of(scores) or scores.rules.judge_weights == "fitted"
    ):
        return None, [], []
    from peerjury.projections.truth.report import headline, truth_findings, truth_report

    judged = fits.judged
    weights = judged.counted.judge_weight[:-1]
    truth = truth_report(panel, weights, table if judged is fits else standings(judged))
    return truth, headline(truth), list(truth_findings(truth, scores.rules))


def _shadow(counted: WeightedScores) -> "Shadow | None":
    routing = counted.scores.tables.plan.routing
    if not (routing and routing.shadow):
        return None
    from peerjury.projections.jury.shadow import shadow_report

    return shadow_report(counted)


def _audit(tables: Tables, rules: Rules) -> "AuditReport | None":
    if not has_claims(tables):
        return None
    from peerjury.projections.audit.report import audit_report

    return audit_report(tables, rules)


def _has_role(scores: Scores, role: int) -> bool:
    return any(
        (rows.role == role).any() for rows in (scores.marks, scores.unscored, scores.battles)
    )


def _reconciliation(scores: Scores) -> "Reconciliation | None":
    tables = scores.tables
    experiments = any(record["type"] == "ExperimentStarted" for record in tables.openings)
    planned = tables.plan.arbitration or tables.plan.with_role("arbiter")
    if not (experiments or planned or has_claims(tables) or _has_role(scores, ARBITER)):
        return None
    from peerjury.projections.arbiters.reconciliation import reconciliation

    return reconciliation(tables, scores.rules)


def _jury(scores: Scores) -> "tuple[list[Verdict], JurySummary | None]":
    if scores.tables.plan.jury is None and not _has_role(scores, JUROR):
        return [], None
    from peerjury.projections.jury.verdicts import jury_summary, verdicts

    found = verdicts(scores.tables, scores.rules, scores)
    return found, jury_summary(scores.tables, scores.rules, found)
