"""An audit's results."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from peerjury.events.errors import BadInput
from peerjury.events.plan.audit import evaluators
from peerjury.events.plan.rules import Rules
from peerjury.projections.audit.comparing import Figures, catalogue_warnings, medians
from peerjury.projections.audit.consensus import Screening, screen
from peerjury.projections.audit.figures import (
    FLAG_KINDS,
    AuditReport,
    Cell,
    Discipline,
    Flag,
    Placing,
    SourcedClaim,
)
from peerjury.projections.audit.matrix import ClaimMatrix, Entry, read_matrix
from peerjury.projections.audit.sensitivity import Contest
from peerjury.projections.audit.sourcing import cells_of
from peerjury.projections.audit.totals import OwnTotals, factor_points, places, total
from peerjury.projections.tables import Tables

GAP_TREATMENT = (
    "A gap is left out, never counted as zero: a factor is the mean of the metrics that have a "
    "consensus, and a total spreads the weight of an empty factor over the others."
)


def audit_report(tables: Tables, rules: Rules) -> AuditReport | None:
    """Flag the claims and rank the targets by their consensus. None where the log is no audit."""
    if (matrix := read_matrix(tables, rules.exclude)) is None:
        if rules.factor_weights:
            raise BadInput("factor_weights: this run is no audit, so has no factors. Remove it.")
        return None
    weights = matrix.spec.weights(rules.factor_weights)
    screening = screen(matrix, rules.audit)
    agreed = {reading: medians(entries) for reading, entries in screening.counted.items()}
    readings = {
        reading: _ranking(matrix, figures, weights, rules.audit.concentration)
        for reading, figures in agreed.items()
    }
    own = OwnTotals(matrix, screening, agreed["strict"])
    flags = sorted(
        [*screening.flags, *own.flags(rules.audit)],
        key=lambda f: (FLAG_KINDS.index(f.kind), f.evaluator, f.target, f.metric or ""),
    )
    reading = rules.audit.identity
    ranking, counted = readings[reading], screening.counted[reading]
    contest = Contest({p.target: p.factors for p in ranking if p.rank}, weights)
    return AuditReport(
        identity=reading,
        weights=weights,
        ranking=ranking,
        readings=readings if any(f.kind == "identity_substituted" for f in flags) else {},
        flags=flags,
        identities=screening.identities,
        discipline=[_discipline(matrix, name, flags, counted, own) for name in matrix.evaluators],
        matrix=list(_matrix(matrix, screening, counted, agreed[reading])),
        tipping_points=contest.tipping_points(),
        handovers=contest.handovers(matrix.spec.weights()) if rules.factor_weights else [],
        concentration=rules.audit.concentration,
        gap_treatment=GAP_TREATMENT,
        notes=[
            *matrix.notes,
            *_absences(tables, matrix, rules),
            *catalogue_warnings(matrix, agreed["strict"]),
            *_open_race(ranking),
        ],
    )


def _ranking(
    matrix: ClaimMatrix, consensus: Mapping[str, Figures], weights: Figures, concentration: float
) -> list[Placing]:
    spec = matrix.spec
    points = {target: factor_points(spec, consensus.get(target, {})) for target in matrix.targets}
    totals = {target: total(points[target], weights) for target in matrix.targets}
    ranks = places({target: score for target, score in totals.items() if score is not None})
    shares = Contest({t: points[t] for t in ranks}, weights).win_shares(concentration)
    metric_weight = {
        metric: weights[name] / len(factor.metrics)
        for name, factor in spec.factors.items()
        for metric in factor.metrics
    }
    ranking = []
    for target in [*ranks, *sorted(set(matrix.targets) - set(ranks))]:
        figures = consensus.get(target, {})
        covered = round(sum(metric_weight[metric] for metric in figures), 9)
        floor = sum(metric_weight[m] * spec.metrics[m].points(v) for m, v in figures.items())
        listed = matrix.facts[target].name if target in matrix.facts else None
        ranking.append(
            Placing(
                target=target,
                name=matrix.targets[target].name or listed or target,
                rank=ranks.get(target),
                score=totals[target],
                factors=points[target],
                coverage=covered,
                gaps=[metric for metric in metric_weight if metric not in figures],
                score_range=(floor, floor + 100 * (1 - covered)),
                win_share=shares.get(target),
            )
        )
    return ranking


def _discipline(
    matrix: ClaimMatrix, evaluator: str, flags: Sequence[Flag], counted: set[Entry], own: OwnTotals
) -> Discipline:
    raised = Counter(flag.kind for flag in flags if flag.evaluator == evaluator)
    leniency, self_gap = own.leaning(evaluator)
    return Discipline(
        evaluator=evaluator,
        cells=len(matrix.targets) * len(matrix.spec.metrics),
        counted=sum(entry.evaluator == evaluator for entry in counted),
        flags={kind: raised[kind] for kind in FLAG_KINDS},
        leniency=leniency,
        self_gap=self_gap,
    )


def _matrix(
    matrix: ClaimMatrix, screening: Screening, counted: set[Entry], agreed: Mapping[str, Figures]
) -> Iterator[Cell]:
    cells = cells_of(matrix.entries)
    for target in matrix.targets:
        for name, factor in matrix.spec.factors.items():
            for metric in factor.metrics:
                value = agreed.get(target, {}).get(metric)
                claims = [
                    SourcedClaim(
                        evaluator=entry.evaluator,
                        typed=entry.claim.value,
                        value=entry.value,
                        **entry.claim.model_dump(exclude={"metric", "value", "reason"}),
                        flags=list(screening.kinds[entry]),
                        counted=entry in counted,
                        seq=entry.seq,
                    )
                    for entry in cells.get((target, metric), ())
                ]
                points = None if value is None else factor.points(value)
                yield Cell(target, name, metric, value, points, claims)


def _absences(tables: Tables, matrix: ClaimMatrix, rules: Rules) -> Iterator[str]:
    """Name the reports that a run did not get. A failed call is no fault of discipline."""
    if matrix.imported:
        return
    given = Counter(name for name, _ in {(e.evaluator, e.target) for e in matrix.entries})
    short = [
        f"{model.name} ({given[model.name]} of {len(matrix.targets)})"
        for model in evaluators(tables.plan.models)
        if given[model.name] < len(matrix.targets) and model.name not in rules.exclude.judges
    ]
    if short:
        yield f"Some reports failed or are still pending: {', '.join(short)}."


def _open_race(ranking: Sequence[Placing]) -> Iterator[str]:
    """Warn where filling the gaps could change the winner. Metrics that nobody has are no cause."""
    ranked = [placing for placing in ranking if placing.rank]
    for rival in ranked[1:]:
        if rival.gaps != ranked[0].gaps and rival.score_range[1] > ranked[0].score_range[0]:
            yield (
                f"{ranked[0].name} and {rival.name} are totalled over different metrics, and "
                "filling the gaps could reverse their order."
            )
            return
