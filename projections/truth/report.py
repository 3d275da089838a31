"""The panel's opinion checked against reference answers and against people."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from peerjury.projections.judging.panel import Panel
from peerjury.projections.scores.coded import PERSON, Codes, Floats, Scores, answer_keys, codes
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.grouped import lookup, paired, sums
from peerjury.projections.statistics.uncertainty import ALPHA, compact, figure, ratio
from peerjury.projections.truth import evidence
from peerjury.projections.truth.fidelity import (
    Fidelity,
    correlates,
    fidelity,
    right_scores_higher,
    right_wins,
    same_verdict,
)

_Z = float(ndtri(1 - ALPHA / 2))


@dataclass(frozen=True)
class Accuracy:
    model: str
    accuracy: Estimate
    """`correct` over `answered`, with Wilson's interval."""
    answered: int
    correct: int
    ungraded: int
    """Answers with no clear final statement: not correct, and not known to be wrong."""
    peer_score: float | None
    """On the same answers; a win rate where the run has only battles."""


@dataclass(frozen=True)
class References:
    questions: int
    ungradable_questions: int
    """Those whose reference is no number, choice or short text. They are left out."""
    models: list[Accuracy]
    correlation: Estimate
    """Pearson's, between the models' accuracies and peer scores."""
    rank_correlation: float | None
    judging: Fidelity | None


@dataclass(frozen=True)
class People:
    judgments: int
    verdicts: Fidelity | None
    """On which of two answers is better."""
    scores: Fidelity | None


@dataclass(frozen=True)
class Truth:
    references: References | None
    people: People | None


def truth_report(panel: Panel, weights: Floats) -> Truth | None:
    """Return None for a run with neither references nor people."""
    references, people = _references(panel, weights), _people(panel, weights)
    return Truth(references, people) if references or people else None


def _people(panel: Panel, weights: Floats) -> People | None:
    scores = panel.scores
    judgments = sum(int((rows.role == PERSON).sum()) for rows in (scores.marks, scores.battles))
    if not judgments:
        return None
    scored = evidence.peoples_scores(panel)
    pairs = evidence.on_pairs(panel, *evidence.peoples_verdicts(panel, *scored))
    return People(
        judgments,
        fidelity(scores, pairs, weights, same_verdict),
        fidelity(scores, evidence.on_answers(panel, *scored), weights, correlates),
    )


def _references(panel: Panel, weights: Floats) -> References | None:
    scores, models = panel.scores, len(panel.scores.models)
    asked = scores.tables.read("questions", ["question", "reference"]).drop_null()
    places = codes(asked["question"], scores.questions).tolist()
    given = {
        q: text for q, text in zip(places, asked["reference"].to_pylist(), strict=True) if q >= 0
    }
    if not given or not models:
        return None
    usable, answers, grade = _grades(scores, given)
    model, graded = answers % models, ~np.isnan(grade)
    answered, correct, ungraded = (sums(model, x, models) for x in (None, grade == 1, ~graded))
    peer = _peer_scores(panel, answers, weights)
    rows = [
        Accuracy(
            scores.models[each],
            _wilson(correct[each], answered[each]),
            int(answered[each]),
            int(correct[each]),
            int(ungraded[each]),
            figure(peer[each]),
        )
        for each in np.flatnonzero(answered)
    ]
    both = (answered > 0) & ~np.isnan(peer)
    accuracy, peer = correct[both] / answered[both], peer[both]
    return References(
        questions=usable,
        ungradable_questions=len(given) - usable,
        models=sorted(rows, key=lambda row: -row.correct / row.answered),
        correlation=_fisher(_correlation(accuracy, peer), len(peer)),
        rank_correlation=figure(_correlation(_ranks(accuracy), _ranks(peer))),
        judging=_judging(panel, answers[graded], grade[graded], weights),
    )


def _grades(scores: Scores, references: dict[int, str]) -> tuple[int, Codes, Floats]:
    """Return how many references are usable, the answers to them, and 1, 0 or NaN for each."""
    # Its patterns are slow to compile.
    from peerjury.projections.truth.grading import gradable, grade

    usable = {question: text for question, text in references.items() if gradable(text)}
    table = scores.tables.read("answers", ["question", "model", "text"])
    keys = answer_keys(table, scores.questions, scores.models)
    question = keys // len(scores.models)
    rows = np.flatnonzero(np.isin(question, list(usable)))
    answers, answer = compact(keys[rows])
    last = np.zeros(len(answers), np.int64)
    np.maximum.at(last, answer, rows)
    texts = zip(table["text"].take(last).to_pylist(), question[last].tolist(), strict=True)
    return len(usable), answers, np.array([grade(t, usable[q]) for t, q in texts], np.float64)


def _peer_scores(panel: Panel, answers: Codes, weights: Floats) -> Floats:
    scores, models = panel.scores, len(panel.scores.models)
    marks, battles = scores.counted_marks[~scores.counted_marks.anchor], scores.counted_battles
    question, judge, model, value = marks.question, marks.judge, marks.model, marks.score
    if not len(marks):
        sides = battles.both_ways()
        question, judge, model, value = sides.question, sides.judge, sides.first, sides.result
    weight = np.append(weights, 1)[judge] * (lookup(answers, paired(question, model, models)) >= 0)
    return ratio(sums(model, weight * value, models), sums(model, weight, models))


def _judging(panel: Panel, answers: Codes, right: Floats, weights: Floats) -> Fidelity | None:
    scores, models = panel.scores, len(panel.scores.models)
    if len(panel.marks):
        seen = evidence.on_answers(panel, answers, right)
        return fidelity(scores, seen, weights, right_scores_higher)
    pairs = compact(evidence.pair_keys(panel.battles, models)[0])[0]
    ends = pairs // models, paired(pairs // models**2, pairs % models, models)
    better = np.subtract(*(np.append(right, np.nan)[lookup(answers, end)] for end in ends))
    split = np.abs(better) == 1
    return fidelity(
        scores, evidence.on_pairs(panel, pairs[split], better[split]), weights, right_wins
    )


def _wilson(correct: float, answered: float) -> Estimate:
    middle = (correct + _Z**2 / 2) / (answered + _Z**2)
    reach = _Z * np.sqrt(correct * (answered - correct) / answered + _Z**2 / 4) / (answered + _Z**2)
    return Estimate(*map(figure, (correct / answered, middle - reach, middle + reach)))


def _correlation(first: Floats, second: Floats) -> float:
    return float(correlates(first, second).mean()) if len(first) else np.nan


def _ranks(values: Floats) -> Floats:
    return np.asarray(np.sign(np.round(values[:, None] - values, 9)).sum(axis=1), np.float64)


def _fisher(r: float, models: int) -> Estimate:
    """Return a correlation with Fisher's interval, which is over models and so is wide."""
    if models < 4 or np.isnan(r):
        return Estimate(figure(r))
    z, reach = np.arctanh(np.clip(r, -1 + 1e-15, 1 - 1e-15)), _Z / np.sqrt(models - 3)
    return Estimate(*map(figure, (r, np.tanh(z - reach), np.tanh(z + reach))))


def truth_findings(truth: Truth | None) -> list[str]:
    findings = []
    if truth and truth.references and truth.references.correlation.value is not None:
        r, models = truth.references.correlation.value, truth.references.models
        count = sum(row.peer_score is not None for row in models)
        findings.append(f"Peer scores and accuracy correlate at {r:.2f} over {count} models.")
    verdicts = truth and truth.people and truth.people.verdicts
    if verdicts and verdicts.jury.value is not None:
        share = f"{verdicts.jury.value:.1%} of {verdicts.cases:,}"
        findings.append(f"The jury gave people's verdict on {share} pairs of answers.")
    return findings
