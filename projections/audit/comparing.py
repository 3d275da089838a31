"""The faults that show only beside other claims: outliers, and a look-alike's figures."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median, quantiles

from peerjury.events.plan.audit import AuditRules, metric_key
from peerjury.projections.audit.figures import Flag
from peerjury.projections.audit.matrix import ClaimMatrix, Entry, metric_named
from peerjury.projections.audit.sourcing import cells_of, flag
from peerjury.projections.audit.values import figure, read_amount
from peerjury.projections.common.grouping import group_by

_SAME = 0.01
_DISTINCT = 0.05
_COARSE = ("openness", "ecosystem")
"""Metrics with a few round values, on which agreement with a look-alike proves nothing."""

Figures = Mapping[str, float]


def outlier(entry: Entry, others: Sequence[float], rules: AuditRules) -> Flag | None:
    """Flag a value far from the others' median and well outside their quartiles.

    The quartiles keep a split or scattered panel from being all outliers. Where the others are
    identical they have no spread, and distance alone decides.
    """
    if entry.value is None or len(others) < rules.outlier_others:
        return None
    middle = median(others)
    low, _, high = quantiles(others, method="inclusive") if others[1:] else (middle,) * 3
    margin = rules.outlier_spread * (high - low)
    if low - margin <= entry.value <= high + margin:
        return None
    if round(abs(entry.value - middle) - rules.outlier_share * middle, 9) <= 0:
        return None
    said = (
        f"{entry.claim.label} {figure(entry.value)}" if entry.claim.label else figure(entry.value)
    )
    span = " to ".join(dict.fromkeys(map(figure, (min(others), max(others)))))
    span = span if min(others) < max(others) else "all alike"
    against = f"the median {figure(middle)} of {len(others)} other claims ({span})"
    return flag("outlier", entry, f"Gave {said} against {against}.")


def outliers(valid: Sequence[Entry], rules: AuditRules) -> Iterator[Flag]:
    """Find one cell's outliers, the farthest first, so that a wild value hides no other."""
    left = sorted(valid, key=value_of)
    while left:
        middle = median(map(value_of, left))
        for entry in sorted((left[0], left[-1]), key=lambda e: -abs(value_of(e) - middle)):
            if found := outlier(entry, [value_of(e) for e in left if e is not entry], rules):
                yield found
                left.remove(entry)
                break
        else:
            return


def value_of(entry: Entry) -> float:
    assert entry.value is not None, "only entries with a value are compared"
    return entry.value


def _same(one: float, other: float, metric: str) -> bool:
    # 256K is written both for 256,000 and for 262,144.
    return math.isclose(one, other, rel_tol=0.05 if metric_key(metric) == "context" else _SAME)


def medians(entries: Iterable[Entry]) -> dict[str, dict[str, float]]:
    """Return the consensus of each target and metric that has a claim."""
    figures: dict[str, dict[str, float]] = {}
    for (target, metric), found in sorted(cells_of(entries).items()):
        figures.setdefault(target, {})[metric] = median(map(value_of, found))
    return figures


def borrowed_figures(
    matrix: ClaimMatrix,
    valid: Sequence[Entry],
    cited_instead: Mapping[tuple[str, str], Sequence[Entry]],
    rules: AuditRules,
) -> Iterator[Flag]:
    """Flag a look-alike's figures under the right name.

    A look-alike's figures are known from those who cited it in the target's place (keyed by
    target and look-alike), from the panel if it is a target too, and from the catalogue.
    """
    agreed, cells = medians(valid), cells_of(valid)
    for target, entries in group_by(valid, lambda entry: entry.target).items():
        cited = {
            m: medians(found).get(t, {}) for (t, m), found in cited_instead.items() if t == target
        }
        kin = matrix.directory.look_alikes(target)
        ranked = {model: agreed[model] for model in kin if model in agreed}
        for report in group_by(entries, lambda entry: entry.evaluator).values():
            others = {
                e.metric: [value_of(o) for o in cells[target, e.metric] if o is not e]
                for e in report
            }
            if whole := _borrowed_report(report, others, ranked | cited):
                yield whole
                continue
            for entry in report:
                metric, rest = entry.metric, others[entry.metric]
                known = {
                    model: figures[metric]
                    for model, figures in cited.items()
                    if metric in figures and _tells_apart(figures[metric], rest, metric)
                }
                if single := _borrowed_cell(entry, rest, known, rules) or _borrowed_context(
                    matrix, entry, rest, kin
                ):
                    yield single


def _tells_apart(theirs: float, others: Sequence[float], metric: str) -> bool:
    """Whether most other evaluators, and two at least, give the target another figure."""
    differ = sum(not math.isclose(theirs, other, rel_tol=_DISTINCT) for other in others)
    return metric_key(metric) not in _COARSE and differ >= 2 and differ > len(others) / 2


def _borrowed_report(
    report: Sequence[Entry], others: Mapping[str, Sequence[float]], known: Mapping[str, Figures]
) -> Flag | None:
    """Flag a report that sides with a look-alike on most of what tells the two apart."""
    for model, figures in known.items():
        known_of_both = [e for e in report if e.metric in figures]
        same = [e for e in known_of_both if _same(value_of(e), figures[e.metric], e.metric)]
        if sum(metric_key(e.metric) not in _COARSE for e in same) < 2:
            continue
        telling = [
            e for e in known_of_both if _tells_apart(figures[e.metric], others[e.metric], e.metric)
        ]
        shared = [e for e in same if e in telling]
        if len(shared) >= 2 and len(shared) > len(telling) / 2:
            listed = ", ".join(f"{e.metric} {figure(value_of(e))}" for e in shared)
            evidence = f"Cited the right name, but the figures are those of {model}: {listed}."
            return replace(flag("identity_substituted", shared[0], evidence), metric=None)
    return None


def _borrowed_cell(
    entry: Entry,
    others: Sequence[float],
    known: Figures,
    rules: AuditRules,
) -> Flag | None:
    """Flag one figure that is exactly a look-alike's, and far from what the others found."""
    value = value_of(entry)
    if not others or abs(value - median(others)) <= rules.outlier_share * median(others):
        return None
    for model, theirs in known.items():
        if _same(value, theirs, entry.metric):
            evidence = (
                f"Cited the right name, but {figure(value)} is the figure of {model}; "
                f"the others' median is {figure(median(others))}."
            )
            return flag("identity_substituted", entry, evidence)
    return None


def _listed(matrix: ClaimMatrix, model: str) -> float | None:
    return read_amount(matrix.facts[model].context) if model in matrix.facts else None


def _listed_with(matrix: ClaimMatrix, context: float, kin: Sequence[str]) -> str | None:
    return next((m for m in kin if _same(context, _listed(matrix, m) or 0, "context")), None)


def _borrowed_context(
    matrix: ClaimMatrix, entry: Entry, others: Sequence[float], kin: Sequence[str]
) -> Flag | None:
    """Flag a look-alike's context window, if another evaluator bears the catalogue out."""
    value, metric = value_of(entry), entry.metric
    own = _listed(matrix, entry.target) if metric_key(metric) == "context" else None
    if not own or _same(value, own, metric) or not any(_same(own, o, metric) for o in others):
        return None
    if not (model := _listed_with(matrix, value, kin)):
        return None
    evidence = (
        f"Cited the right name, but the catalogue lists a context of {figure(value)} for "
        f"{model}, and {figure(own)} for the target."
    )
    return flag("identity_substituted", entry, evidence)


def catalogue_warnings(matrix: ClaimMatrix, consensus: Mapping[str, Figures]) -> Iterator[str]:
    """Say where the whole panel and the catalogue differ, since either may be the one in error."""
    for target, figures in consensus.items():
        value = figures.get(metric_named("context", figures) or "")
        listed = _listed(matrix, target)
        if value is not None and listed and not _same(value, listed, "context"):
            twin = _listed_with(matrix, value, matrix.directory.look_alikes(target))
            yield (
                f"The panel gives {target} a context of {figure(value)} and the catalogue "
                f"{figure(listed)}." + (f" The panel's is that of {twin}." if twin else "")
            )
