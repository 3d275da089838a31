"""Published scores under false names: any self bias, lab bias or affinity found is a false alarm.

Each run gives judges the names of models that they are not. With `redraw` it also draws the
questions with replacement, which is harsher than a real run: a repeat doubles its noise.
"""

from dataclasses import replace

import numpy as np

from peerjury.projections.bias import favour
from peerjury.projections.judging.panel import Panel
from peerjury.projections.scores.coded import NOBODY, Scores
from peerjury.projections.truth.chance import at_chance

FEWEST = 10


def redrawn(scores: Scores, chance: np.random.Generator) -> Scores:
    """Return as many questions as there were, a repeat counting as a new one."""
    marks, asked = scores.marks, np.unique(scores.marks.question)
    rows = [np.flatnonzero(marks.question == each) for each in chance.choice(asked, len(asked))]
    question = np.repeat(np.arange(len(rows)), [len(each) for each in rows])
    return replace(scores, marks=replace(marks[np.concatenate(rows)], question=question))


def misnamed(scores: Scores, chance: np.random.Generator, redraw: bool) -> Scores:
    """Name each judge after another model that it scored, and put a third in its lab."""
    scores = redrawn(scores, chance) if redraw else scores
    marks, judges = scores.marks, len(scores.judges)
    met = np.zeros((judges, len(scores.models)))
    np.add.at(met, (marks.judge, marks.model), 1)
    name, model_lab = np.full(judges, NOBODY), np.full(len(scores.models), NOBODY)
    named, housed = np.zeros((2, len(scores.models)), bool)
    for judge in np.argsort(-met.sum(axis=1), kind="stable"):
        if (odds := met[judge] * ~named).any():
            name[judge] = chance.choice(len(odds), p=odds / odds.sum())
            named[name[judge]] = True
        odds = met[judge] * ~housed * (np.arange(len(odds)) != name[judge])
        if odds.any():
            kin = chance.choice(len(odds), p=odds / odds.sum())
            model_lab[kin], housed[kin] = judge, True
    return replace(
        scores,
        marks=replace(marks, own=name[marks.judge] == marks.model),
        judge_model=name,
        labs=scores.judges,
        judge_lab=np.arange(judges),
        model_lab=model_lab,
    )


def as_pass_or_fail(scores: Scores, mark: float) -> Scores:
    """Move every score to the top of the scale if it reaches `mark`, and else to the bottom."""
    score = np.where(scores.marks.score >= mark, scores.scale.high, scores.scale.low) * 1.0
    return replace(scores, marks=replace(scores.marks, score=score))


def alarms(scores: Scores, runs: int, *, redraw: bool) -> dict[str, float]:
    """Return the share of runs in which anyone is accused."""
    raised, span = [], scores.scale.span
    for seed in range(runs):
        chance = np.random.default_rng(seed)
        panel = Panel(misnamed(scores, chance, redraw))
        families = favour.self_bias(panel, span), favour.lab_bias(panel, span)
        raised.append([any(each.significant for each in family) for family in families])
        raised[-1].append(bool(favour.affinities(panel, span)[0]))
    return dict(zip(("self", "lab", "affinity"), np.mean(raised, axis=0), strict=True))


def power(scores: Scores, size: float, runs: int, *, redraw: bool, cut: bool) -> float:
    """Return how often one judge is caught adding `size` to the scores of its false self.

    It is one that scored that model on `FEWEST` questions or more. With `cut`, its scores stop at
    the top of the scale, so less than `size` is added.
    """
    caught, seed = [], 0
    while len(caught) < runs:
        chance, seed = np.random.default_rng([1, seed]), seed + 1
        run = misnamed(scores, chance, redraw)
        marks = run.marks
        if not len(able := np.flatnonzero(np.bincount(marks.judge[marks.own]) >= FEWEST)):
            continue
        judge = chance.choice(able)
        score = marks.score + size * (marks.own & (marks.judge == judge))
        score = np.minimum(score, scores.scale.high) if cut else score
        found = favour.self_bias(
            Panel(replace(run, marks=replace(marks, score=score))), scores.scale.span
        )
        caught.append(
            any(e.significant and e.value > 0 and e.model == run.judges[judge] for e in found)
        )
    return float(np.mean(caught))


def named_unfit(scores: Scores, size: int, runs: int) -> tuple[float, float]:
    """Return how often, on `size` questions, any real judge is said to be no better than chance,
    and how often one is once its verdicts on each question are shuffled.
    """
    kind = "marks" if len(scores.marks) else "battles"
    column, rows, named = {"marks": "score", "battles": "result"}[kind], getattr(scores, kind), []
    asked = np.unique(rows.question)
    for seed in range(runs):
        chance = np.random.default_rng([2, seed])
        drawn = rows[np.isin(rows.question, chance.choice(asked, size, replace=False))]
        judge = chance.choice(drawn.judge)
        values, its = getattr(drawn, column).copy(), np.flatnonzero(drawn.judge == judge)
        values[its] = values[its[np.lexsort((chance.random(len(its)), drawn.question[its]))]]
        real, shuffled = (
            at_chance(Panel(replace(scores, **{kind: each})))[0]
            for each in (drawn, replace(drawn, **{column: values}))
        )
        named.append((bool(real), judge in shuffled))
    return tuple(np.mean(named, axis=0))
