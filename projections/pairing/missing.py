"""The candidate's answers that a comparison lacks a score for, and what to retry."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from peerjury.projections.pairing.pairs import Losses, Pairs, model_code, own_failure_shares
from peerjury.projections.pairing.runs import RunAlignment
from peerjury.projections.ranking.findings import counted
from peerjury.projections.scores.coded import NOBODY, Codes, Floats, Marks, Mask, Scores
from peerjury.projections.scores.failures import answered_keys
from peerjury.projections.scores.selective import is_selective
from peerjury.projections.scores.unscored import (
    CAUSES,
    OWN_FAILURE,
    Unscored,
    given_authors,
    judged_answers,
    scored_keys,
)
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.grouped import sums
from peerjury.projections.statistics.uncertainty import ratio
from peerjury.projections.stops import is_finished

_NO_ANSWER = [CAUSES.index(c) for c in ("output_cap", "imported_error", "outage", "missing_row")]
_MISSING_ROW = CAUSES.index("missing_row")


@dataclass(frozen=True)
class Missing:
    losses: Losses
    answers: int
    """The questions on which the candidate lacks a score, for every trial or for some."""
    neither: int
    """The questions that neither side answered, which say nothing against the candidate."""
    failed_elsewhere: float
    """The questions that the candidate failed by itself, and that the baseline's run lacks."""
    unreached: int
    """The questions of an unfinished run that the comparison leaves out."""
    unpaired: int
    """The questions that either side has, and that the comparison leaves out."""
    advice: list[str]


def missing(aligned: RunAlignment, names: tuple[str, str], pairs: Pairs) -> Missing:
    first = aligned.first.scores
    judged = [_judged(aligned.first, names[0]), _judged(aligned.later, names[1])]
    cause, *lacks = _unscored(aligned.later, names[1])
    if not aligned.one_run:
        voided = _voided(aligned, names)
        cause[(voided > 0) & (cause == NOBODY)] = CAUSES.index("bad_ballot")
        lacks[0] = np.maximum(lacks[0], voided)
    cause = aligned.in_first(1, cause, NOBODY)
    partly, whole, count = (aligned.in_first(1, each, 0) for each in lacks)
    together = _failed_together(first, names) & aligned.one_run
    cause[together & (cause == NOBODY)] = CAUSES.index("bad_ballot")
    cause[_absent(aligned, names, pairs, judged) & (cause == NOBODY)] = _MISSING_ROW

    unpaired = ~np.isin(np.arange(first.clusters), pairs.first)
    lacking = unpaired & (cause != NOBODY) & (first.question_weight > 0)
    baseline_answered = (
        judged[0] | together | ~np.isnan(own_failure_shares(aligned.first, names[0]))
    )
    # The baseline's outage must not hide the candidate's own failure.
    baseline_answered |= cause == OWN_FAILURE
    baseline_answered |= ~np.isin(_unscored(aligned.first, names[0])[0], [NOBODY, *_NO_ANSWER])
    share = np.where(unpaired, lacking & baseline_answered, np.where(partly < 1, partly, 0))
    advice = []
    if len(lost := np.flatnonzero(share)):
        rows = Unscored(
            lost,
            np.zeros_like(lost),
            cause[lost].astype(int),
            np.maximum(count[lost], 1).astype(int),
            share[lost],
            np.where(unpaired, share, whole)[lost],
        )
        advice.append(rows.advice(names[1]))

    trials, of_trials = (np.where(unpaired, 0, each) for each in _unscored_trials(aligned, names))
    if unexplained := int(trials[trials > count].sum()):
        advice.append(
            f"{names[1]} has no score for {counted(unexplained, 'trial')}. Finish the run, or "
            "import a score for every trial."
        )
    share = np.maximum(share, of_trials)
    elsewhere = (aligned.questions < 0) & (aligned.later.scores.question_weight > 0)
    return Missing(
        losses=Losses(share),
        answers=int(np.count_nonzero(share)),
        neither=int(np.count_nonzero(lacking & ~baseline_answered & (cause != _MISSING_ROW))),
        failed_elsewhere=float(np.nansum(own_failure_shares(aligned.later, names[1])[elsewhere])),
        unreached=_unreached(aligned, ~unpaired | (share > 0)),
        unpaired=_of_either(aligned, names, judged) - len(pairs),
        advice=advice,
    )


def _voided(aligned: RunAlignment, names: tuple[str, str]) -> Floats:
    """Return by question the share of scores lost by judges who lose fewer of the baseline's."""
    runs = aligned.first, aligned.later
    was, now = (r.judge_losses.counts(model_code(r, n)) for r, n in zip(runs, names, strict=True))
    judges = [
        name
        for name, (lost, scored) in now.items()
        if name in was
        and is_selective(lost, lost + scored, lost + was[name][0], lost + scored + sum(was[name]))
    ]
    later = aligned.later
    answers, share = later.judge_losses.shares(model_code(later, names[1]), judges)
    question = later.scores.split_keys(answers)[0]
    tried = np.maximum(_trials(later, names[1])[0], 1) if len(later.scores.trials) > 1 else 1
    return sums(question, share, later.scores.clusters) / tried


def _unreached(aligned: RunAlignment, compared: Mask) -> int:
    scores = aligned.first.scores
    if is_finished(scores.tables) and is_finished(aligned.later.scores.tables):
        return 0
    left = ~compared & (scores.question_weight > 0)
    return int(np.count_nonzero(left[: len(scores.questions)]))


def _absent(
    aligned: RunAlignment, names: tuple[str, str], pairs: Pairs, judged: list[Mask]
) -> Mask:
    """Tell on which questions the baseline has a result, and the candidate should and has none."""
    first, by_votes = aligned.first.scores, pairs.lowest is None
    if aligned.one_run and (by_votes or first.tables.kind == "tournament"):
        # A design or a sample of votes can leave an answer unjudged. But no design chose which
        # questions an author skipped, if its answers were given to the run.
        was, now = (~np.isnan(own_failure_shares(aligned.first, name)) for name in names)
        skipped: Mask = (judged[0] | (was & by_votes)) & ~(judged[1] | now)
        return skipped & (names[1] in given_authors(first.tables.plan))
    has = judged[1] | (by_votes & (own_failure_shares(aligned.later, names[1]) == 0))
    named = np.arange(first.clusters) < len(first.questions)
    expected = named & (judged[0] | (own_failure_shares(aligned.first, names[0]) > 0))
    absent: Mask = expected & (aligned.in_first(1, has.astype(np.float64), 0) == 0)
    return absent


def _unscored(run: WeightedScores, model: str) -> tuple[Floats, Floats, Floats, Floats]:
    """Return by question the `cause` (or `NOBODY`), `share`, `whole` and `count` of `Unscored`."""
    code, size = model_code(run, model), run.scores.clusters
    cause, share = np.full(size, NOBODY, np.float64), np.zeros(size)
    rows = run.unscored.of(code)
    cause[rows.question], share[rows.question] = rows.cause, rows.share
    cause[run.failed.question[run.failed.model == code]] = OWN_FAILURE
    whole, count = (sums(rows.question, each, size) for each in (rows.whole, rows.count))
    return cause, share, whole, count


def _judged(run: WeightedScores, model: str) -> Mask:
    question, author = np.divmod(
        scored_keys(run.models, run.marks, run.battles), max(run.models, 1)
    )
    return np.isin(np.arange(run.scores.clusters), question[author == model_code(run, model)])


def _failed_together(scores: Scores, names: tuple[str, str]) -> Mask:
    """Tell on which questions a blind ballot that showed both sides failed."""
    rows = scores.tables.read("failures", ["question", "mode", "subjects"]).to_pylist()
    lost = {r["question"] for r in rows if r["mode"] == "blind" and {*names} <= {*r["subjects"]}}
    places = [at for at, name in enumerate(scores.questions) if name in lost]
    return np.isin(np.arange(scores.clusters), places)


def _of_either(aligned: RunAlignment, names: tuple[str, str], judged: list[Mask]) -> int:
    """Count the questions that either model was judged on, answered or failed."""
    seen = []
    for run, name, has in zip((aligned.first, aligned.later), names, judged, strict=True):
        found = has | ~np.isnan(own_failure_shares(run, name))
        seen.append(np.flatnonzero(found & (run.scores.question_weight > 0)))
    return len(seen[0]) + int(np.count_nonzero(~np.isin(aligned.questions[seen[1]], seen[0])))


def _unscored_trials(aligned: RunAlignment, names: tuple[str, str]) -> tuple[Floats, Floats]:
    """Return the number and the share of the candidate's trials that have no score."""
    made = _trials(aligned.first, names[0])[2]
    scored, failed, tried = (aligned.in_first(1, n, 0) for n in _trials(aligned.later, names[1]))
    # Fewer trials than the baseline has are missing rows, unless the candidate never has more.
    tried = np.maximum(tried, np.minimum(made, tried.max(initial=0)))
    lost = np.where(scored > 0, np.maximum(tried - failed - scored, 0), 0.0)
    return lost, np.nan_to_num(ratio(lost, lost + scored))


def _trials(run: WeightedScores, model: str) -> tuple[Floats, Floats, Floats]:
    """Count each question's trials: those scored, those failed by the model, and all of them."""
    scores, code = run.scores, model_code(run, model)

    def count(*keys: Codes) -> Floats:
        question, _, author = scores.split_keys(np.setdiff1d(np.concatenate(keys), NOBODY))
        return sums(question[author == code], None, scores.clusters)

    blank = scores.unscored[scores.counts(scores.unscored)]
    failed = run.failed_trials[run.failed_trials.model == code]
    own = sums(failed.question, failed.count, scores.clusters)
    if len(scores.trials) == 1:
        return _repeats(scores, code, run.marks), own, _repeats(scores, code, run.marks, blank)
    scored = judged_answers(scores, run.marks, run.battles)
    failures = scores.tables.read("failures").filter(pc.field("step") == "answer")
    others = scores.keys_of(blank), scores.keys_in(failures)
    return count(scored), own, count(scored, answered_keys(scores), *others)


def _repeats(scores: Scores, model: int, *parts: Marks) -> Floats:
    """Count each question's repeats in imported scores, which without answers may be trials."""
    ballots = scores.tables.read("marks", ["repeat", "work_id"])
    repeat = pc.if_else(pc.is_null(ballots["work_id"]), ballots["repeat"], 0).to_numpy()
    own = [marks[marks.model == model] for marks in parts]
    found = np.unique(np.hstack([[each.question, repeat[each.row]] for each in own]), axis=1)
    return sums(found[0], None, scores.clusters)
