"""The panel's opinion checked against reference answers and against people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from peerjury.events.plan.rules import Rules
from peerjury.projections.grading.references import grades_of, references_of
from peerjury.projections.judging.panel import Panel
from peerjury.projections.ranking.findings import bounded, counted
from peerjury.projections.ranking.standings import Standing
from peerjury.projections.scores.coded import Codes, Floats, Scores
from peerjury.projections.scores.failures import own_failures
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.grouped import lookup, paired, sums
from peerjury.projections.statistics.uncertainty import ALPHA, compact, figure, ratio, wilson
from peerjury.projections.truth import evidence
from peerjury.projections.truth.best_panel import BestPanel, Standard, advice, best_panel
from peerjury.projections.truth.fidelity import (
    Fidelity,
    correlates,
    fidelity,
    right_scores_higher,
    right_wins,
    same_verdict,
)
from peerjury.projections.truth.labels import Labels
from peerjury.projections.truth.standings import (
    Correction,
    PeoplesStanding,
    peoples_headline,
    peoples_standings,
)

_Z = float(ndtri(1 - ALPHA / 2))


@dataclass(frozen=True)
class Accuracy:
    model: str
    accuracy: Estimate
    """`correct` over `answered` and `failed`, with Wilson's interval."""
    answered: int
    correct: int
    ungraded: int
    """Answers with no clear final statement: not correct, and not known to be wrong."""
    peer_score: float | None
    """On the same answers; a win rate where the run has only battles."""
    failed: int = 0
    """Its own failures to answer, which count as wrong unless `failed_answers` is `exclude`."""


@dataclass(frozen=True)
class References:
    questions: int
    ungradable_questions: int
    """Those whose reference is no number, formula, choice or short text. They are left out."""
    models: list[Accuracy]
    correlation: Estimate
    """Pearson's, between the models' accuracies and peer scores."""
    rank_correlation: float | None
    judging: Fidelity | None
    unread_formulas: int
    """Answers that are ungraded only because the `math` extra is not installed."""


@dataclass(frozen=True)
class People:
    judgments: int
    verdicts: Fidelity | None
    """On which of two answers is better."""
    decided: Fidelity | None
    """On the pairs that people did not tie. A large jury seldom ties, which `verdicts` faults."""
    scores: Fidelity | None


@dataclass(frozen=True)
class WeightsTrial:
    """Weights fitted to the truth, against equal ones on held-out questions."""

    fitted_to: str
    questions: int
    gain: Estimate
    applied: bool
    weights: dict[str, float]


@dataclass(frozen=True)
class Truth:
    references: References | None
    people: People | None
    standings: list[PeoplesStanding]
    correction: Correction | None
    fitted_weights: WeightsTrial | None
    """Under `judge_weights: fitted`, where there is enough to fit them to."""
    best_panel: BestPanel | None
    """None with one judge, or too few labels and references to choose by."""

    @property
    def fidelities(self) -> dict[str, Fidelity]:
        return fidelities(self.references, self.people)

    @property
    def leads(self) -> bool:
        """Whether the headline is people's."""
        return bool(self.correction and self.correction.leads and self.standings)


def truth_report(panel: Panel, weights: Floats, table: Sequence[Standing] = ()) -> Truth | None:
    """Return None for a run with neither references nor people."""
    scores, fitted = panel.scores, panel.scores.rules.judge_weights == "fitted"
    if fitted:  # Weights must not be marked against the truth that they were fitted to.
        weights = np.ones(len(scores.judges))
    labels = Labels.of(scores)
    references, people = _references(panel, weights), _people(panel, weights, labels)
    if not (references or people):
        return None
    corrected = peoples_standings(WeightedScores.of(scores, weights), labels, table)
    trial = _trial(references, people) if fitted else None
    fewer = best_panel(panel, standards(panel, labels))
    return Truth(references, people, *corrected, trial, fewer)


def standards(panel: Panel, labels: Labels) -> Iterator[Standard]:
    scores = panel.scores
    if len(labels):
        scored = evidence.on_answers(panel, *evidence.peoples_scores(scores, labels))
        yield Standard("people's scores", scored, correlates)
        yield Standard("people's verdicts", _decided(panel, labels), right_wins)
    if scores.models and (given := references_of(scores)):
        _, answers, grade = grades_of(scores, given)
        yield _against_references(panel, answers, grade)


def _decided(panel: Panel, labels: Labels) -> evidence.CheckedOpinions:
    pairs, verdict = evidence.peoples_verdicts(panel.scores, labels)
    return evidence.on_pairs(panel, pairs[verdict != 0], verdict[verdict != 0])


def weights_trial(panel: Panel) -> WeightsTrial | None:
    return _trial(*equally_weighted(panel))


def equally_weighted(panel: Panel) -> tuple[References | None, People | None]:
    equal = np.ones(len(panel.scores.judges))
    return _references(panel, equal), _people(panel, equal, Labels.of(panel.scores))


def fidelities(references: References | None, people: People | None) -> dict[str, Fidelity]:
    """Return how closely the judges follow each kind of truth that the run has."""
    truths = {
        "people's scores": people.scores if people else None,
        "people's verdicts": people.decided if people else None,
        "the references": references.judging if references else None,
    }
    return {name: found for name, found in truths.items() if found}


def _trial(references: References | None, people: People | None) -> WeightsTrial | None:
    """Try one truth only, that with most questions: the best of several would gain by luck."""
    trials = [
        WeightsTrial(
            name,
            found.questions,
            found.fitted.gain,
            (found.fitted.gain.low or 0) > 0,
            {row.judge: row.fitted_weight or 0 for row in found.judges},
        )
        for name, found in fidelities(references, people).items()
        if found.fitted and found.fitted.gain.value is not None
    ]
    return max(trials, key=lambda trial: trial.questions, default=None)


def _people(panel: Panel, weights: Floats, labels: Labels) -> People | None:
    if not len(labels):
        return None
    scores, scored = panel.scores, evidence.peoples_scores(panel.scores, labels)
    pairs, verdict = evidence.peoples_verdicts(scores, labels)
    return People(
        len(labels),
        fidelity(scores, evidence.on_pairs(panel, pairs, verdict), weights, same_verdict),
        fidelity(scores, _decided(panel, labels), weights, right_wins),
        fidelity(scores, evidence.on_answers(panel, *scored), weights, correlates),
    )


def _references(panel: Panel, weights: Floats) -> References | None:
    scores, models = panel.scores, len(panel.scores.models)
    given = references_of(scores)
    if not given or not models:
        return None
    usable, answers, grade = grades_of(scores, given)
    model, graded = answers % models, ~np.isnan(grade)
    answered, correct, ungraded = (sums(model, x, models) for x in (None, grade == 1, ~graded))
    read = sums(model, ~usable.unread, models)
    peer = _peer_scores(panel, answers[~usable.unread], weights)
    lost = _failures(scores, given)
    failed = sums(lost % models, None, models)
    tried = read + failed
    question, _, author = scores.split_keys(np.append(answers[~usable.unread], lost))
    questions = sums(compact(paired(question, author, models))[0] % models, None, models)
    rows = [
        Accuracy(
            scores.models[each],
            wilson(correct[each] / tried[each], questions[each]) if tried[each] else Estimate(),
            int(answered[each]),
            int(correct[each]),
            int(ungraded[each]),
            figure(peer[each]),
            int(failed[each]),
        )
        for each in np.flatnonzero(answered + failed)
    ]
    both = (read > 0) & ~np.isnan(peer)
    accuracy, peer = correct[both] / read[both], peer[both]
    standard = _against_references(panel, answers, grade)
    return References(
        questions=usable.questions,
        ungradable_questions=len(given) - usable.questions,
        models=sorted(rows, key=lambda row: -(row.accuracy.value or 0)),
        correlation=_fisher(_correlation(accuracy, peer), len(peer)),
        rank_correlation=figure(_correlation(_ranks(accuracy), _ranks(peer))),
        judging=fidelity(scores, standard.seen, weights, standard.measure),
        unread_formulas=usable.formulas,
    )


def _failures(scores: Scores, references: dict[int, str]) -> Codes:
    """Return the keys of the models' own failures on questions that could have been graded."""
    from peerjury.projections.grading.grader import gradable

    failed = own_failures(scores)
    counts = [
        scores.rules.failed_answers == "lowest" and gradable(references.get(question, ""))
        for question in scores.split_keys(failed)[0].tolist()
    ]
    return failed[np.array(counts, np.bool_)]


def _peer_scores(panel: Panel, answers: Codes, weights: Floats) -> Floats:
    scores, models = panel.scores, len(panel.scores.models)
    marks, battles = scores.counted_marks[~scores.counted_marks.anchor], scores.counted_battles
    sides = battles.both_ways()
    rows, model, value = (
        (marks, marks.model, marks.score) if len(marks) else (sides, sides.first, sides.result)
    )
    graded = lookup(answers, scores.answer_keys(rows.question, rows.trial, model)) >= 0
    weight = np.append(weights, 1)[rows.judge] * graded
    return ratio(sums(model, weight * value, models), sums(model, weight, models))


def _against_references(panel: Panel, answers: Codes, grade: Floats) -> Standard:
    scores, models = panel.scores, len(panel.scores.models)
    answers, right = answers[~np.isnan(grade)], grade[~np.isnan(grade)]
    if len(panel.marks):
        seen = evidence.on_answers(panel, answers, right)
        return Standard("the references", seen, right_scores_higher)
    pairs = compact(evidence.pair_keys(panel.battles, scores)[0])[0]
    seen = evidence.on_pairs(panel, *evidence.right_and_wrong(pairs, answers, right, models))
    return Standard("the references", seen, right_wins)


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


def headline(truth: Truth | None) -> list[str]:
    """Return what people's labels say of first place, where they are enough to say it."""
    if truth and truth.correction and truth.leads:
        return list(peoples_headline(truth.standings, truth.correction))
    return []


def truth_findings(truth: Truth | None, rules: Rules) -> Iterator[str]:
    """A figure that has no interval is no finding."""
    references, people = (truth.references, truth.people) if truth else (None, None)
    if references and references.correlation.low is not None:
        count = sum(row.peer_score is not None for row in references.models)
        r = bounded(references.correlation, ".2f")
        yield f"Peer scores and accuracy correlate at {r} over {count} models."
    if people and (verdicts := people.verdicts) and verdicts.jury.low is not None:
        share = f"{bounded(verdicts.jury, '.1%')} of {counted(verdicts.cases, 'pair')} of answers"
        decided = people.decided
        if decided and decided.cases < verdicts.cases and decided.jury.low is not None:
            of_those = f"the {decided.cases:,} that they decided"
            share += f", and took their side on {bounded(decided.jury, '.1%')} of {of_those}"
        yield f"The jury gave people's verdict on {share}."
    if truth and truth.best_panel:
        yield from advice(truth.best_panel)
    if truth and truth.correction and not truth.leads:
        few = counted(truth.correction.labels, "label")
        yield f"The standings are the panel's alone: {few} from people cannot correct them."
    if rules.judge_weights == "fitted":
        yield _weights_finding(truth.fitted_weights if truth else None)


def _weights_finding(trial: WeightsTrial | None) -> str:
    if trial is None:
        return (
            "Judges count equally: fitting weights takes two judges, and people's labels or "
            "references that tell answers apart, on ten questions."
        )
    gain = f"on held-out questions they change agreement by {bounded(trial.gain, '+.3f')}"
    if trial.applied:
        return f"Judges count with weights fitted to {trial.fitted_to}: {gain}."
    return f"Judges count equally, since weights fitted to {trial.fitted_to} show no gain: {gain}."
