"""What a model gains when judges see its name."""

import numpy as np

from peerjury.projections.bias.effects import ModelEffect, tested
from peerjury.projections.estimate import Estimate
from peerjury.projections.grouped import means, paired, sums
from peerjury.projections.opinions import ratings_of
from peerjury.projections.scores import BLIND, NAMED, Scores
from peerjury.projections.uncertainty import Means, compact, estimate, ratio


def name_bias(scores: Scores, span: float) -> tuple[list[ModelEffect], Estimate]:
    """Return each model's `named − blind` less the median model's, and that common shift.

    Only a judge's two scores of the same answer are compared, and never of its own.
    """
    marks, models = scores.marks, len(scores.models)
    others = marks.panel & ~marks.own & ~marks.anchor
    shown = sums(marks.question[others & (marks.mode == NAMED)], None, scores.clusters) > 0
    marks = marks[others & shown[marks.question] & np.isin(marks.mode, (BLIND, NAMED))]
    if not len(marks):
        return [], Estimate()
    ratings, cell = ratings_of(marks)
    named = marks.mode == NAMED
    after, before = (means(cell[m], marks.score[m], len(ratings)) for m in (named, ~named))
    compared = (sums(ratings.item, ~np.isnan(after)) > 0)[ratings.item[cell]] & ~named
    raw = np.subtract(*(means(marks.model[m], marks.score[m], models) for m in (named, compared)))

    both = ~np.isnan(after - before)
    change, model = (after - before)[both], ratings.subject[both]
    value, count = means(model, change, models), sums(model, None, models)
    rated = np.count_nonzero(count)
    shift = float(np.median(value[count > 0])) if rated else np.nan

    # Each question's pull on each model's mean, and on the mean of the rest.
    answers, answer = compact(paired(ratings.question[both], model, models))
    question, author = np.divmod(answers, models)
    questions = np.bincount(author, minlength=models)
    small = np.sqrt(np.nan_to_num(ratio(questions, questions - 1)))
    pull = sums(answer, (change - value[model]) / count[model]) * small[author]
    together = sums(question, pull)
    rest = together / max(rated - 1, 1)
    apart = (pull * rated / max(rated - 1, 1) - rest[question]) ** 2 - rest[question] ** 2
    error = np.sqrt(np.maximum(sums(author, apart, models) + rest @ rest, 0))
    found = Means(value - shift if rated > 1 else value * np.nan, error, questions)
    # A median moves more than a mean does, by the part of each model's error that is its own.
    spare = (np.pi / 2 - 1) * np.mean(error[count > 0] ** 2) if rated > 2 else 0
    common = np.sqrt(ratio(together @ together, rated**2) + ratio(spare, rated))
    effects = tested(ModelEffect, raw, found, span, scores.models)
    return effects, estimate(shift, float(common), len(np.unique(question)) - 1)
