"""Each juror's record: how often it answered, and how near it came to people's decisions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from peerjury.projections.jury.cases import Absence, Opinion, Ruling
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.uncertainty import clustered_means


@dataclass(frozen=True)
class JurorRecord:
    """People decide mostly the disputed items, so the errors are those on hard cases."""

    juror: str
    judged: int
    failed: int
    """Items on which it has given no score."""
    mean_score: float | None
    compared: int
    """Items that both it and a person scored."""
    mean_error: Estimate
    """Its score minus the person's: above 0 it is the more lenient."""
    mean_absolute_error: Estimate


def juror_records(
    cases: Iterable[tuple[str, Sequence[Opinion], Sequence[Absence], Ruling | None]],
) -> tuple[JurorRecord, ...]:
    """Measure the jurors. Intervals are clustered by question, and need two decided ones."""
    given: dict[str, list[float]] = defaultdict(list)
    errors: dict[str, list[tuple[int, float]]] = defaultdict(list)
    failed: Counter[str] = Counter()
    clusters: dict[str, int] = {}
    for question, opinions, absent, decision in cases:
        failed.update(each.juror for each in absent)
        for opinion in opinions:
            given[opinion.juror].append(opinion.score)
            if decision is not None:
                cluster = clusters.setdefault(question, len(clusters))
                errors[opinion.juror].append((cluster, opinion.score - decision.score))
    return tuple(
        JurorRecord(
            juror,
            len(given[juror]),
            failed[juror],
            fmean(given[juror]) if given[juror] else None,
            len(errors[juror]),
            _mean(errors[juror]),
            _mean([(cluster, abs(error)) for cluster, error in errors[juror]]),
        )
        for juror in sorted({*given, *failed})
    )


def _mean(errors: list[tuple[int, float]]) -> Estimate:
    if not errors:
        return Estimate()
    clusters, values = zip(*errors, strict=True)
    return clustered_means(values, np.array(clusters)).estimate()
