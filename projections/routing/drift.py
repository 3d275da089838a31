"""What changed for the worse between two runs of one plan."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from peerjury.events.plan.rules import Exclusions, Rules
from peerjury.projections.comparing.comparison import compare
from peerjury.projections.fitting import fitted, rules_in_force
from peerjury.projections.jury.verdicts import has_jury, verdicts
from peerjury.projections.statistics.grouped import centred, sums
from peerjury.projections.statistics.uncertainty import Means, clustered_means, compact, p_value
from peerjury.projections.tables import Tables
from peerjury.projections.warnings.served import served_identities

_ALPHA = 0.01
"""Stricter than usual, since the question is asked again in every round."""


def served_versions(tables: Tables) -> dict[str, set[str]]:
    """Return the ids that providers reported for each model."""
    found = defaultdict(set)
    for each in served_identities(tables):
        if each.reported:
            found[each.model].add(each.reported)
    return dict(found)


def regressions(before: Tables, after: Tables) -> Iterator[tuple[str, str]]:
    """Yield each model that fell by more than the noise, with the figures in words.

    A fall is measured against the other models, since harder questions or stricter judges lower
    them all. With fewer than three that cannot say who moved, so the model's own figure must fall.
    """
    runs = [("before", before), ("after", after)]
    changes = compare(runs).changes
    risen = [
        each.model for each in changes if each.exceeds_noise and (each.relative.value or 0) > 0
    ]
    if risen and len(changes) > 2:
        # A model that improved would raise the level that the others are held to.
        earlier, later = (rules_in_force(tables).exclude.models for _, tables in runs)
        left_out = Exclusions(models=(*risen, *(name for name in later if name in earlier)))
        changes = compare(runs, Rules(exclude=left_out)).changes
    for each in changes:
        alone = each.relative.value is None
        fall = each.change if alone else each.relative
        sank = each.change.high is not None and each.change.high < 0
        real = each.exceeds_noise and (sank or len(changes) > 2)
        if real and fall.high is not None and fall.high < 0:
            against = "" if alone else " against the other models"
            yield each.model, f"{fall.value:+.2f} [{fall.low:+.2f}, {fall.high:+.2f}]{against}"


def rising_divergence(before: Tables, after: Tables) -> str | None:
    """Say how the judges' disagreement rose, if it did by more than the noise."""
    jury = has_jury(before) and has_jury(after)
    old, new = map(_disputed if jury else _spread, (before, after))
    if old is None or new is None or before.scale != after.scale:
        return None
    was, now = float(old.value[0]), float(new.value[0])
    error = np.hypot(old.error[0], new.error[0])
    if jury:
        # A share of 0 or 1 has no scatter, however few the items; pooling the two gives it one.
        counts = np.append(old.clusters, new.clusters)
        share = np.average([was, now], weights=counts)
        error = np.maximum(error, np.sqrt(share * (1 - share) * np.sum(1 / counts)))
    if not (now > was and p_value(now - was, error, old.df[0] + new.df[0]) < _ALPHA):
        return None
    if jury:
        return f"The share of verdicts that jurors dispute rose from {was:.0%} to {now:.0%}."
    return f"The variance of judges' scores for one answer rose from {was:.2f} to {now:.2f}."


def _disputed(tables: Tables) -> Means | None:
    scores = fitted(tables).counted.scores
    judged = [each for each in verdicts(tables, scores.rules, scores) if len(each.opinions) > 1]
    if not judged:
        return None
    question = np.unique([each.question for each in judged], return_inverse=True)[1]
    return clustered_means([each.disputed for each in judged], question)


def _spread(tables: Tables) -> Means | None:
    counted = fitted(tables).counted
    marks, models = counted.fresh, np.int64(max(counted.models, 1))
    answers, answer = compact(marks.question * models + marks.model)
    count = sums(answer)
    if not (several := count > 1).any():
        return None
    variance = sums(answer, centred(marks.score, answer) ** 2)[several] / (count[several] - 1)
    return clustered_means(variance, answers[several] // models)
