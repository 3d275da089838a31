"""An audit before arbiters: for each target, the anonymised claims with their flags."""

from collections.abc import Mapping, Sequence

from peerjury.actors.calls import Prompt, object_of
from peerjury.actors.protocols import steps
from peerjury.actors.protocols.arbitration.disputes import (
    ArbitrationCase,
    ArbitrationRound,
    Finding,
    Findings,
    one_line,
)
from peerjury.actors.protocols.audit import matrix
from peerjury.actors.protocols.work import Work
from peerjury.actors.templates import fill
from peerjury.events.base import digest
from peerjury.events.plan.audit import AuditSpec
from peerjury.events.schema import AnswerGiven, Event
from peerjury.projections.audit.figures import AuditReport, Cell, Flag, SourcedClaim
from peerjury.projections.audit.matrix import read_claim


class MatrixCase(ArbitrationCase):
    """Its cells are the metrics for which some evaluator gave a value."""

    sides = "the more favourable claims are right", "the less favourable claims are right"

    def __init__(self, spec: AuditSpec, cells: Sequence[Cell], flags: Sequence[Flag]) -> None:
        self._spec, self.question = spec, cells[0].target
        self.subjects, self.cells = (self.question,), tuple(cell.metric for cell in cells)
        # Numbered afresh for each target, so that one that rates itself is not known on others.
        names = {claim.evaluator for cell in cells for claim in cell.claims}
        order = sorted(names, key=lambda name: digest(self.question, name))
        label = {name: f"Evaluator {place}" for place, name in enumerate(order, 1)}
        self._remarks = "\n".join(
            f"{label[name]}: {flag.kind}. {one_line(flag.evidence)}"
            for name in order
            for flag in flags
            if flag.evaluator == name and flag.metric is None
        )
        self._claims = {
            cell.metric: "\n".join(
                f"{label[claim.evaluator]}: {_shown(claim, cell.metric, flags)}"
                for claim in sorted(cell.claims, key=lambda claim: order.index(claim.evaluator))
            )
            for cell in cells
        }
        self.key = digest(self.question, self._remarks, self._claims)

    def prompt(self, templates: Mapping[str, str], round_: ArbitrationRound) -> Prompt:
        cells = [
            {
                "metric": metric,
                "asks": matrix.asks(self._spec.metrics[metric]),
                "claims": self._claims[metric],
                "rulings": round_.rulings_on(metric),
            }
            for metric in round_.cells
        ]
        text = fill(
            templates["arbiter_matrix"],
            target=self.question,
            cells=cells,
            # They can quote figures of cells that a later round is not about.
            remarks=self._remarks if round_.round == 1 or round_.arguments else "",
            chair=round_.chair,
            side=round_.side,
            arguments=round_.arguments,
        )
        ruling = object_of({"reason": {"type": "string"}, "value": matrix.NUMBER})
        return Prompt(text, object_of(dict.fromkeys(round_.cells, ruling)))

    def read(self, work: Work, round_: ArbitrationRound, reply: str) -> Event:
        _, claims = matrix.read_matrix(reply, round_.cells, list(self._claims.values()))
        return steps.answer_event(
            work, claims=claims, role="arbiter", experiment=work.experiment, round=round_.round
        )

    def findings(self, event: Event) -> Findings:
        found = {}
        for claim in event.claims if isinstance(event, AnswerGiven) else ():
            factor = self._spec.metrics[claim.metric]
            if (value := read_claim(claim, claim.metric, factor)[0]) is not None:
                said = one_line(f"{value:.12g}. {claim.reason or ''}")
                found[claim.metric] = Finding(factor.points(value) / 100, said)
        return found


def _shown(claim: SourcedClaim, metric: str, flags: Sequence[Flag]) -> str:
    evidence = {
        f.kind: f.evidence for f in flags if (f.evaluator, f.metric) == (claim.evaluator, metric)
    }
    details = {
        "typed": claim.typed,
        "basis": claim.denominator,
        "label": claim.label,
        "source": claim.source,
        "source type": claim.source_type,
        "as of": claim.as_of,
    }
    parts = [
        "missing" if claim.value is None else f"{claim.value:.12g}",
        *(f"{name}: {text}" for name, text in details.items() if text),
        *(f"FLAG {kind} {evidence.get(kind, '')}" for kind in claim.flags),
    ]
    return one_line(" | ".join(parts))


def sample_matrix(spec: AuditSpec) -> MatrixCase:
    """Make up a case with one unsourced claim for each of the plan's metrics."""
    claim = SourcedClaim(
        "sample", "50", 50, None, None, None, None, "estimated", None, flags=[], counted=True, seq=0
    )
    cells = [
        Cell(spec.targets[0].id, name, metric, None, None, [claim])
        for name, factor in spec.factors.items()
        for metric in factor.metrics
    ]
    return MatrixCase(spec, cells, ())


def matrix_cases(spec: AuditSpec, report: AuditReport) -> list[ArbitrationCase]:
    claimed: dict[str, list[Cell]] = {}
    for cell in report.matrix:
        if any(claim.value is not None for claim in cell.claims):
            claimed.setdefault(cell.target, []).append(cell)
    return [
        MatrixCase(spec, cells, [flag for flag in report.flags if flag.target == target])
        for target, cells in claimed.items()
    ]
