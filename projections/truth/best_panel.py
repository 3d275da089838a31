"""Which judges to keep, by people's labels or references, and what that saves."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.projections.judging.panel import Panel
from peerjury.projections.ranking.findings import bounded, counted, listed
from peerjury.projections.scores.coded import BLIND, NOBODY, Codes, Floats, Mask, codes
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.grouped import counts, paired, sums
from peerjury.projections.statistics.uncertainty import compact, figure, ratio
from peerjury.projections.truth.evidence import CheckedOpinions
from peerjury.projections.truth.fidelity import (
    MEASURE_NAMES,
    Measure,
    admitted_opinions,
    beats_chance,
    correlates,
    folds,
    mean_of,
    right_scores_higher,
)
from peerjury.projections.truth.subsets import Evidence, choose

_LEAST_CASES = 30
_LEAST_OF_EACH = 10
"""Right answers, and wrong ones."""
_LONGEST_RULE = 400


@dataclass(frozen=True)
class Standard:
    """One kind of truth, beside the judges' opinions."""

    name: str
    seen: CheckedOpinions
    measure: Measure

    @property
    def questions(self) -> int:
        return len(np.unique(self.seen.question))

    @property
    def is_enough(self) -> bool:
        seen = self.seen
        if len(seen.judges) < 2 or len(seen.keys) < _LEAST_CASES or folds(seen.question) is None:
            return False
        if self.measure is right_scores_higher:
            return bool(min(seen.truth.sum(), (1 - seen.truth).sum()) >= _LEAST_OF_EACH)
        return bool(np.ptp(seen.truth) > 0)


@dataclass(frozen=True)
class BestPanel:
    """The cheapest set of judges that agrees with the truth as well as the best set does."""

    judges: list[str]
    """Chosen on every question. Empty where no set is shown to do better than chance."""
    agreement: Estimate
    """Each question is judged by the set that the other questions chose."""
    usd_per_answer: float | None
    """For each of them to judge one answer blind. None if any price is unknown."""
    left_out: list[str]
    rule: str | None
    """The rules that count these judges alone, as YAML. None where that is all of them."""
    whole_agreement: Estimate
    whole_usd_per_answer: float | None
    gain: Estimate
    """`agreement` less `whole_agreement`."""
    chosen_by: str
    measure: str
    questions: int


def best_panel(panel: Panel, standards: Iterable[Standard]) -> BestPanel | None:
    """Use one truth only, that with most questions: the best of several would gain by luck."""
    enough = [each for each in standards if each.is_enough]
    if (standard := max(enough, key=lambda each: each.questions, default=None)) is None:
        return None
    scores, judges, prices = panel.scores, standard.seen.judges, judge_prices(panel)
    if (seen := evidence_of(panel, standard, prices)) is None:
        return None
    chosen = choose(seen)
    final, whole = map(seen.parts, seen.opinions(np.stack([chosen, np.ones_like(chosen)])))
    ours = seen.parts(_held_out(seen))
    if np.isnan(ours + whole).any():
        return None
    active = np.flatnonzero(_answers_judged(panel))
    # Judges that met no label are left out only where the others were shown to be too many.
    kept = active if chosen.all() else judges[chosen]
    left_out = [scores.judges[each] for each in np.setdiff1d(active, kept)]
    least, measure = -1 if seen.measure is correlates else 0, MEASURE_NAMES[seen.measure]
    if not all(beats_chance(mean_of(x, seen.question, least), measure) for x in (ours, final)):
        kept, left_out = kept[:0], []
    return BestPanel(
        judges=[scores.judges[each] for each in kept],
        agreement=mean_of(ours, seen.question, least),
        usd_per_answer=figure(prices[kept].sum()) if len(kept) else None,
        left_out=left_out,
        rule=_rule(panel, left_out, len(kept)) if left_out else None,
        whole_agreement=mean_of(whole, seen.question, least),
        whole_usd_per_answer=figure(prices[active].sum()),
        gain=mean_of(ours - whole, seen.question, -1),
        chosen_by=standard.name,
        measure=measure,
        questions=standard.questions,
    )


def evidence_of(panel: Panel, standard: Standard, prices: Floats) -> Evidence | None:
    """Return the cases on which the rules admit some judge's opinion, if they are enough."""
    scores, seen = panel.scores, standard.seen
    said = admitted_opinions(scores, seen)
    judged = np.count_nonzero(~np.isnan(said), axis=1) > 0
    if folds(seen.question[judged]) is None:
        return None
    neutral = 0.0 if seen.in_pairs else float(np.nanmean(said))
    price, may_judge = prices[seen.judges], _may_judge(panel, seen.judges)
    every = Evidence(said, seen.truth, seen.question, standard.measure, neutral, price, may_judge)
    return every.on(judged)


def _held_out(seen: Evidence) -> Floats:
    fold, opinion = folds(seen.question), np.empty(len(seen.truth))
    assert fold is not None
    for left in (fold == each for each in np.unique(fold)):
        opinion[left] = seen.on(left).opinions(choose(seen.on(~left))[None])[0]
    return opinion


def _may_judge(panel: Panel, judges: Codes) -> Mask:
    scores = panel.scores
    marks, sides = scores.counted_marks, scores.counted_battles.both_ways()
    column = np.full(len(scores.judges) + 1, len(judges))
    column[judges] = np.arange(len(judges))
    met = np.zeros((len(scores.models), len(judges) + 1), np.bool_)
    met[marks.model, column[marks.judge]] = met[sides.first, column[sides.judge]] = True
    return met[:, :-1]


def _answers_judged(panel: Panel) -> Floats:
    """Return how many different answers each judge judged blind."""
    scores, ratings, sides = panel.scores, panel.ratings, panel.battles.both_ways()
    sides, judges = sides[sides.judge != NOBODY], len(panel.scores.judges)
    answers = scores.answer_keys(sides.question, sides.trial, sides.first)
    voted = compact(paired(answers, sides.judge, judges))[0] % judges
    return counts(ratings.judge, judges) + counts(voted, judges)


def judge_prices(panel: Panel) -> Floats:
    """Return what each judge's blind ballots cost for each answer; NaN where that is unknown."""
    scores, tables = panel.scores, panel.scores.tables
    calls = tables.read("calls", ["model", "step", "work_id", "usd", "fault"])
    if not len(calls := calls.filter(pc.field("step") == "judge")):
        return np.full(len(scores.judges), np.nan)
    works = [
        tables.read(name, ["work_id"])["work_id"].take(rows.row[rows.mode == BLIND])
        for name, rows in (("marks", scores.marks), ("battles", scores.battles))
    ]
    blind = pa.concat_arrays([each.combine_chunks() for each in works])
    calls = calls.filter(pc.is_in(calls["work_id"], blind))
    # A fault without a charge is no sign that the judge's price is unknown.
    calls = calls.filter(pc.field("usd").is_valid() | pc.field("fault").is_null())
    judge, usd = codes(calls["model"], scores.judges), calls["usd"].to_numpy()
    spent = sums(judge + 1, usd, len(scores.judges) + 1)[1:]
    was_called = counts(judge, len(scores.judges)) > 0
    return ratio(np.where(was_called, spent, np.nan), _answers_judged(panel))


def _rule(panel: Panel, left_out: list[str], kept: int) -> str:
    rules = panel.scores.rules
    # A list in a rules file replaces the plan's own.
    names = json.dumps([*rules.exclude.judges, *left_out], ensure_ascii=False)
    parts = [f"exclude: {{judges: {names}}}"]
    if rules.judge_weights != "equal":
        parts.append("judge_weights: equal")
    if kept == 1 and panel.scores.tables.kind == "jury":
        parts.append("jury: {min_jurors: 1}")
    return f"{{{', '.join(parts)}}}" if parts[1:] else parts[0]


def figure_spec(measure: str) -> str:
    return ".2f" if measure == "correlation" else ".0%"


def advice(best: BestPanel) -> Iterator[str]:
    """Say which judges to use, unless nothing shows that they beat chance."""
    spec, by_scores = figure_spec(best.measure), best.measure == "correlation"
    if not best.judges:
        yield f"No set of these judges is shown to agree with {best.chosen_by} beyond chance."
        return
    every = counted(len(best.judges) + len(best.left_out), "judge")
    if not best.rule:
        yield f"Keep the {every}: no fewer are shown to agree as well with {best.chosen_by}."
        return
    names = listed(best.judges)
    whom = f"only {names} as judges" if best.judges[1:] else f"{names} as the only judge"
    how = f"a correlation of {bounded(best.agreement, spec)}" if by_scores else ""
    said = (
        f"Use {whom}. On questions that played no part in the choice, agreement with "
        f"{best.chosen_by} is {how or bounded(best.agreement, spec)}, against "
        f"{best.whole_agreement.value:{spec}} for all {every}."
    )
    if best.usd_per_answer is not None and best.whole_usd_per_answer:
        said += f" That costs {best.usd_per_answer / best.whole_usd_per_answer:.0%} as much."
    rule = f"`{best.rule}`" if len(best.rule) <= _LONGEST_RULE else "in `truth.best_panel.rule`"
    yield f"{said} The rule is {rule}."
