"""What a gate tests beside the overall figure: accuracy, checks, criteria and categories."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from peerjury.projections.checks.results import check_names, check_results
from peerjury.projections.grading.references import grades_of, references_of
from peerjury.projections.pairing.pairs import Losses, Pairing, Pairs
from peerjury.projections.pairing.runs import RunAlignment
from peerjury.projections.ranking.criteria import by_criterion
from peerjury.projections.ranking.directions import (
    PASS_FLAG,
    RATE,
    direction,
    may_be_a_fault,
    reversed_scores,
    scale_of,
)
from peerjury.projections.scores.coded import Floats, Scores, codes
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.grouped import means, paired

PartKind = Literal["overall", "accuracy", "pass_rate", "check", "criterion", "category"]

_MEASUREMENT = re.compile(
    r"(?:^|[\W_])(?:latency|duration|time|seconds|secs?|ms|tokens|cost|usd|price)(?:$|[\W_])", re.I
)


@dataclass(frozen=True)
class Part:
    kind: PartKind
    name: str
    seen: Pairs
    worst: Pairs
    """The same with the candidate's unscored answers at the bottom of the scale."""
    margin: float
    assumed: bool = False
    """Its direction is not known, so it can stop a pass but never cause a fail."""

    @property
    def best(self) -> Pairs:
        """The same with the candidate's unscored answers at the top of the scale."""
        # A check's worst case also fails its crashed results, which have no ceiling.
        if self.worst.ceiling is None or self.kind == "check":
            return self.seen
        return replace(self.worst, candidate=self.worst.baseline + self.worst.ceiling)


def parts(
    aligned: RunAlignment, names: tuple[str, str], whole: Part, losses: Losses, share: float
) -> list[Part]:
    """A part with a scale of its own has `share` of that scale for its margin."""
    found = [
        *_accuracy(aligned, names, losses, share),
        *_checks(aligned, names, losses, share),
        *_criteria(aligned, names, whole, losses, share),
        *_categories(aligned, whole),
    ]
    return [part for part in found if len(part.worst)]


def _categories(aligned: RunAlignment, whole: Part) -> Iterator[Part]:
    was, now = (
        np.array([*scores.categories, ""])[np.append(scores.category, -1)]
        for scores in (aligned.first.scores, aligned.later.scores)
    )
    seen, worst = (
        np.where(now[pairs.later] == "", was[pairs.first], now[pairs.later])
        for pairs in (whole.seen, whole.worst)
    )
    if len(present := np.unique(worst).tolist()) > 1:
        for name in filter(None, present):
            both = whole.seen.where(seen == name), whole.worst.where(worst == name)
            yield Part("category", name, *both, whole.margin)


def _criteria(
    aligned: RunAlignment, names: tuple[str, str], whole: Part, losses: Losses, share: float
) -> Iterator[Part]:
    was = by_criterion(aligned.first, most=None)
    now = was if aligned.one_run else by_criterion(aligned.later, most=None)
    for name in (name for name in now if name in was and _is_a_score(name, was[name])):
        scale = scale_of(name, was[name], now[name])
        kind: PartKind = "pass_rate" if name == PASS_FLAG and scale == RATE else "criterion"
        known = direction(name, was[name]) or direction(name, now[name])
        for better in [known] if known else ["higher", "lower"]:
            sides = [was[name], now[name]]
            if better == "lower":
                sides = [reversed_scores(side, scale) for side in sides]
            runs = RunAlignment(sides[0], sides[0] if aligned.one_run else sides[1])
            pairing = Pairing(runs, "adjusted_score", count_failures=True, scale=scale)
            seen, lost = pairing.of(*names), losses.share.copy()
            # A criterion may apply to only some questions, so the baseline shows which ones.
            lost[np.setdiff1d(whole.seen.first, seen.first)] = 1
            worst = pairing.of(*names, Losses(lost, baseline_at_top=False)) if lost.any() else seen
            yield Part(kind, name, seen, worst, round(share * scale.span, 12), assumed=not known)


def _is_a_score(name: str, part: WeightedScores) -> bool:
    """An import keeps any column of numbers as a criterion, even a latency or a word count."""
    if name in (*part.scores.tables.plan.judged.criteria, *part.scores.rules.criterion_directions):
        return True
    given = part.marks.score
    on_scale = 2 * np.count_nonzero(given <= max(part.scores.scale.high, 1)) > len(given)
    is_judged = on_scale or direction(name, part) or may_be_a_fault(name, part)
    return bool(is_judged) and not _MEASUREMENT.search(name)


def _accuracy(
    aligned: RunAlignment, names: tuple[str, str], losses: Losses, share: float
) -> Iterator[Part]:
    was = _grades(aligned.first.scores)
    now = was if aligned.one_run else _grades(aligned.later.scores)
    if names[0] in was and names[1] in now:
        pairing = Pairing(aligned, "adjusted_score", count_failures=True)
        grades = [was[names[0]], now[names[1]]]
        # Failing a question that has no reference says nothing of accuracy.
        graded = ~np.isnan(grades[0]) | ~np.isnan(aligned.in_first(1, grades[1], np.nan))
        both = (pairing.of_grades(names, grades, each) for each in (None, losses))
        seen, worst = (pairs.where(graded[pairs.first]) for pairs in both)
        yield Part("accuracy", "accuracy", seen, worst, round(share, 12))


def _grades(scores: Scores) -> dict[str, Floats]:
    """Return each model's share of right trials by question. An ungraded answer is not right."""
    if not scores.models or not (references := references_of(scores)):
        return {}
    grading, answers, grade = grades_of(scores, references)
    question, _, model = scores.split_keys(answers[~grading.unread])
    shape = scores.clusters, len(scores.models)
    right = (grade[~grading.unread] == 1).astype(np.float64)
    table = means(paired(question, model, shape[1]), right, shape[0] * shape[1]).reshape(shape)
    return dict(zip(scores.models, table.T, strict=True))


def _checks(
    aligned: RunAlignment, names: tuple[str, str], losses: Losses, share: float
) -> Iterator[Part]:
    was, now = ((run.judged or run).scores for run in (aligned.first, aligned.later))
    # The results already count a model's own failures.
    pairing = Pairing(aligned, "adjusted_score", count_failures=False)
    for name in check_names(now.tables, now.rules):
        baseline, (seen, worst) = (
            _pass_rates(was, names[0], name)[0],
            _pass_rates(now, names[1], name),
        )
        absent = Losses(np.where(np.isnan(baseline), 0, losses.share), baseline_at_top=False)
        both = (
            pairing.of_grades(names, [baseline, seen]),
            pairing.of_grades(names, [baseline, worst], absent),
        )
        yield Part("check", name, *both, round(share, 12))


def _pass_rates(scores: Scores, model: str, check: str) -> tuple[Floats, Floats]:
    """Return the share that passed by question, and the same with unknown results as fails."""
    rows = check_results(scores.tables, scores.rules)
    rows = rows.filter((pc.field("model") == model) & (pc.field("check") == check))
    question = codes(rows["question"], scores.questions)
    passed = pc.cast(rows["passed"], "float64").to_numpy()[question >= 0]
    question, known = question[question >= 0], ~np.isnan(passed)
    return (
        means(question[known], passed[known], scores.clusters),
        means(question, np.nan_to_num(passed), scores.clusters),
    )
