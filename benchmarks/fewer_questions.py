"""What rank verification, a goal and a stopping gate save on published judgments, resampled.

    python -m benchmarks.fewer_questions {power,equals,goal,gate} [REPEATS] [--set NAME]

A set's questions stand for the population, and the figures on all of them for the truth.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import peerjury
from peerjury.actors.protocols.tournament import gate_goal
from peerjury.actors.protocols.tournament.design import Design
from peerjury.actors.protocols.tournament.layout import lay_out
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.tournament import Goal
from peerjury.projections.comparing.gate import MARGIN_SHARE
from peerjury.projections.fitting import one_thread
from peerjury.projections.pairing.verdicts import decided
from peerjury.projections.ranking.race import Race
from peerjury.projections.ranking.standings import Fits
from peerjury.projections.scores.coded import Scores
from peerjury.projections.statistics.uncertainty import ALPHA
from tests.support import DATA
from tests.support.planted import fits_of
from tests.support.studies import gates, real

SETS = {
    "HANNA": ("hanna/scores.csv", (1, 5)),
    "Multivac": ("multivac-sample/scores.csv", (0, 10)),
    "PRD": ("prd/battles.csv", None),
}
QUESTIONS, GATE_QUESTIONS = 200, 240


def ranked(scores: Scores) -> list[int]:
    """Return the models that answered half of the questions, best first, without HANNA's people."""
    fit = fits_of(scores).ranking
    order = np.argsort(-np.nan_to_num(fit.value, nan=-np.inf)).tolist()
    return [
        m for m in order if 2 * fit.questions[m] > scores.clusters and scores.models[m] != "Human"
    ]


def among(scores: Scores, models: list[int]) -> tuple[Scores, np.ndarray]:
    """Return the judgments of some models, and the questions that all of them answered."""
    marks, battles = scores.marks, scores.battles
    both = np.isin(battles.first, models) & np.isin(battles.second, models)
    part = replace(scores, marks=marks[np.isin(marks.model, models)], battles=battles[both])
    whole = fits_of(part)
    answered = np.bincount(np.concatenate([real.answered(whole, model) for model in models]))
    return part, np.flatnonzero(answered == len(models))


def as_panel(scores: Scores, models: list[int]) -> Scores:
    """Keep what a run of these models could hold. Where contestants judge, nobody else does."""
    marks = among(scores, models)[0].marks
    if not len(marks):
        return among(scores, models)[0]
    if (scores.judge_model >= 0).any():
        marks = marks[np.isin(scores.judge_model[marks.judge], models)]
    return replace(scores, marks=marks)


def equalised(scores: Scores, questions: np.ndarray) -> Scores:
    """Shift each model's scores until all have one adjusted score. None leaves the scale."""
    for _ in range(12):
        value = real.resampled(scores, questions).ranking.value
        shifted = scores.marks.score - (value - np.nanmin(value))[scores.marks.model]
        scores = replace(scores, marks=replace(scores.marks, score=shifted.clip(*scores.scale)))
    return scores


def clear(sure: np.ndarray, fits: Fits) -> np.ndarray:
    return np.flatnonzero(sure.any(axis=1) & (sure == fits.certainty.rivals).all(axis=1))


def power(name: str, scores: Scores, repeats: int) -> None:
    """The rule of release 0.2.0 is Tukey's test for all pairs, with the same check of ballots."""
    part, pool = among(scores, field := ranked(scores))
    value = real.resampled(part, pool).ranking.value
    order = sorted(field, key=lambda model: -value[model])
    # No affordable study tells the best from a rival within 2% of the scale, under either rule.
    close = 0.02 * scores.scale.span if len(scores.marks) else 0
    models = [order[0], *(m for m in order[1:] if value[order[0]] - value[m] > close)][:8]
    part, pool = among(scores, models)
    truth, chance = real.resampled(part, pool).ranking.value, np.random.default_rng(0)
    best, sizes, found, held = int(np.nanargmax(truth)), [], [], []
    while not found or (found[-1][1] < 0.8 and sizes[-1] < 500):
        sizes.append(round(15 * 1.6 ** len(sizes)))
        runs = []
        for _ in range(repeats):
            fits = real.resampled(part, chance.choice(pool, sizes[-1]))
            verified = np.nanmax(fits.certainty.p_ahead(best)) < ALPHA
            all_pairs = best in clear(fits.certainty.surely_better, fits)
            old = all_pairs and not (fits.p_without_rivals(best) >= ALPHA).any()
            wrong = (fits.surely_better & (truth[:, None] < truth)).any()
            named = best in clear(fits.surely_better, fits)
            runs.append((named, old, verified, all_pairs, not wrong))
        found.append(np.mean(runs, axis=0))
        held.append(found[-1][-1])
    new, old, new_alone, old_alone = (
        np.exp(np.interp(0.8, np.maximum.accumulate(each), np.log(sizes), right=np.nan))
        for each in np.transpose(found)[:-1]
    )
    print(
        f"{name}, {len(models)} models: 80% power at {new:.0f} questions, against {old:.0f} for "
        f"all pairs ({old / new:.2f} times, target 1.4). Rank intervals hold jointly in at least "
        f"{min(held):.1%} (target 93%), at {sizes} questions. Without the check of rivals' "
        f"ballots: {new_alone:.0f} against {old_alone:.0f} ({old_alone / new_alone:.2f} times)."
    )


def equals(name: str, scores: Scores, repeats: int) -> None:
    chance = np.random.default_rng(0)
    for count in (2, 3, 8) if len(scores.marks) else ():
        part, pool = among(scores, ranked(scores)[:count])
        part = equalised(part, pool)
        for size in (10, 30, 100):
            every = (real.resampled(part, chance.choice(pool, size)) for _ in range(repeats))
            named, held = np.mean(
                [(len(clear(f.surely_better, f)), not f.surely_better.any()) for f in every], axis=0
            )
            print(
                f"{name}, {count} equals, {size} questions: a winner in {named:.1%} (target 6%), "
                f"rank intervals hold jointly in {held:.1%} (target 93%)"
            )


class Replay:
    """Gives the product's race the published judgments that the product's layout asks for."""

    def __init__(self, scores: Scores) -> None:
        self.scores, self.votes = scores, not len(scores.marks)
        self.judge_of = {int(model): j for j, model in enumerate(scores.judge_model) if model >= 0}
        marks, battles = scores.counted_marks, scores.counted_battles
        keys = zip(marks.question, marks.judge, marks.model, strict=True)
        self.given = dict(zip(keys, marks.score.tolist(), strict=True))
        keys = zip(battles.question, battles.judge, battles.first, battles.second, strict=True)
        self.given |= zip(keys, battles.result.tolist(), strict=True)

    def plan(self, racing: int, models: int, judges_per_answer: int) -> dict:
        """Contestants judge where they do in the set. Models are named by their place in a list."""
        judges = models if self.judge_of else len(self.scores.judges)
        roles = {f"a{n}": ["answer"] for n in range(racing)}
        for n in range(judges):
            roles.setdefault(f"{'a' if self.judge_of else 'j'}{n}", []).extend(["ask", "judge"])
        each = {"price": {"input": 2, "output": 10}, "batch": True}
        return {
            "models": [
                {"name": n, "model": f"openai/{n}", "roles": r, **each} for n, r in roles.items()
            ],
            "tournament": {
                "total_questions": 100,
                "judges_per_answer": judges_per_answer,
                "bias_sample": 0,
                "ballot": "pairwise" if self.votes else "scores",
            },
        }

    @cache  # noqa: B019 (there is one replay for each set)
    def design(self, *size: int) -> tuple[list, float]:
        """Return each question's slates, and what `check` says that a question costs."""
        plan = self.plan(*size)
        design = Design.of(Plan.model_validate(plan))
        usd = peerjury.check(plan, offline=True).estimate.usd / 100
        return [lay_out([design], index) for index in range(100)], usd

    def judged(
        self, index: int, question: int, racing: list, models: list, judges: int
    ) -> Iterator:
        """Yield the keys of `given` that a question's slates ask for."""
        order = [*racing, *(model for model in models if model not in racing)]
        for slate in self.design(len(racing), len(models), judges)[0][index % 100]:
            place = int(slate.judge[1:])
            judge = self.judge_of.get(order[place]) if self.judge_of else place
            shown = [order[int(author[1:])] for author in slate.authors]
            keys = (
                [(question, judge, *shown)] if self.votes else [(question, judge, m) for m in shown]
            )
            yield from (key for key in keys if key in self.given)

    def race(self, models: list[int], questions: np.ndarray) -> tuple[Race, set, float, int]:
        """Also return the judgments that it used, its cost, and its number of looks."""
        names, used, usd, looks = self.scores.models, set(), 0.0, set()
        scale = None if self.votes else self.scores.scale
        race = Race([names[model] for model in models], Goal(top=1), scale=scale)
        while not race.over and race.seen < len(questions):
            racing = [names.index(name) for name in race.entrants(race.seen)]
            keys = list(self.judged(race.seen, questions[race.seen], racing, models, 2))
            used |= {(race.seen, *key[1:]) for key in keys}
            usd += self.design(len(racing), len(models), 2)[1]
            looks.add(race.horizon)
            race.observe(mark for key in keys for mark in self.as_scores(key))
        race.end()
        return race, used, usd, len(looks)

    def as_scores(self, key: tuple) -> list[tuple[str, str, float]]:
        judge, shown = self.scores.judges[key[1]], [self.scores.models[m] for m in key[2:]]
        if not self.votes:
            return [(judge, shown[0], self.given[key])]
        return Race.as_scores(judge, *shown, {1: "first", 0: "second"}.get(self.given[key], "tie"))


def fitted(counted, used: set) -> Fits:
    marks, battles = counted.marks, counted.battles
    columns = (
        (marks.question, marks.judge, marks.model),
        (battles.question, battles.judge, battles.first, battles.second),
    )
    kept = (
        [key in used for key in zip(*(c.tolist() for c in each), strict=True)] for each in columns
    )
    return Fits(counted.where(*(np.array(each, bool) for each in kept)))


def goal(name: str, scores: Scores, repeats: int) -> None:
    """Draw eight of the set's models for each run. The fixed study has three judges an answer."""
    chance, field, found = np.random.default_rng(0), ranked(scores), defaultdict(list)
    part, pool = among(scores, field)
    replay = Replay(part)

    @cache
    def truth_among(*models: int) -> np.ndarray:
        """An interval covers the choice of questions, for the run's own judges."""
        return real.resampled(as_panel(part, [*models]), pool).ranking.value

    for _ in range(repeats):
        models, questions = chance.permutation(field)[:8].tolist(), chance.choice(pool, QUESTIONS)
        truth = truth_among(*sorted(models))
        best, counted = max(models, key=truth.__getitem__), real.resampled(part, questions).counted
        race, used, usd, looks = replay.race(models, questions)
        whole = {
            (index, *key[1:])
            for index, question in enumerate(questions)
            for key in replay.judged(index, question, models, models, 3)
        }
        ours, fixed = (fitted(counted, each).ranking for each in (used, whole))
        first = part.models.index(race.leaders[0]) if race.leaders else np.nanargmax(ours.value)
        found["usd"].append(usd)
        found["rounds"].append(2 * looks + 1)
        found["met"].append(race.over)
        found["right"].append(first == best)
        found["fixed right"].append(np.nanargmax(fixed.value) == best)
        for key, fit in (("covered", ours), ("fixed covered", fixed)):
            gaps = [(fit.lead(best, m), truth[best] - truth[m]) for m in models if m != best]
            found[key] += [gap.low <= true <= gap.high for gap, true in gaps if gap.low is not None]
    mean = {key: np.mean(values) for key, values in found.items()}
    fixed_usd = QUESTIONS * replay.design(len(models), len(models), 3)[1]
    print(
        f"{name}: ${mean['usd']:.2f} (target 2.50) against ${fixed_usd:.2f}, in at most "
        f"{max(found['rounds'])} rounds (target 12). Met in {mean['met']:.0%}. The right model is "
        f"first in {mean['right']:.1%}, against {mean['fixed right']:.1%}. Intervals of its leads "
        f"cover {mean['covered']:.1%}, against {mean['fixed covered']:.1%}."
    )
    if replay.votes:
        return
    for count in (8,) if replay.judge_of else (2, 3, 8):
        pool = among(scores, models := field[:count])[1]
        level = Replay(equalised(as_panel(scores, models), pool))
        races = [level.race(models, chance.choice(pool, QUESTIONS))[0] for _ in range(repeats)]
        dropped = [
            [m in r.retired and m not in r.leaders for r in races]
            for m in (scores.models[n] for n in models)
        ]
        print(
            f"  {count} equals: a winner in {np.mean([r.over for r in races]):.1%}; a given model "
            f"is dropped in {np.mean(dropped):.1%}, at worst {np.mean(dropped, axis=1).max():.1%} "
            "(target 6%)"
        )


def stopped(gaps: np.ndarray, heights: np.ndarray, span: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the verdict of a gate goal on each row of differences, and its number of questions."""
    verdicts, used = np.full(len(gaps), "inconclusive"), np.full(len(gaps), GATE_QUESTIONS)
    for size in gate_goal.looks():
        drops = heights[:, :size].max(axis=1)
        ends = gates.gate_ends(gaps[:, :size], span, drops=drops, alpha=ALPHA / 2)
        for verdict, rows in zip(
            ("pass", "fail"), decided(*ends, MARGIN_SHARE * span), strict=True
        ):
            if gate_goal.decides(verdict, size, GATE_QUESTIONS):
                now = rows & (verdicts == "inconclusive")
                verdicts[now], used[now] = verdict, size
        if size >= GATE_QUESTIONS:
            break
    return verdicts, used


def gate(name: str, scores: Scores, repeats: int) -> None:
    """Each pair's differences are shifted to a mean of 0, and then to a margin worse."""
    if not len(scores.marks):
        return
    chance, span, found = np.random.default_rng(0), scores.scale.span, []
    margin = MARGIN_SHARE * span
    for was, now in gates.populations(scores):
        rows = chance.integers(len(was), size=(repeats, 2 * GATE_QUESTIONS))
        gaps, heights = (now - was - np.mean(now - was))[rows], (now - scores.scale.low)[rows]
        (same, used), (worse, _) = (stopped(each, heights, span) for each in (gaps, gaps - margin))
        # Power above 99% cannot be measured, and would flatter the comparison.
        passed = np.mean(same == "pass")
        for fixed in range(20, 2 * GATE_QUESTIONS, 5):
            ends = gates.gate_ends(gaps[:, :fixed], span, drops=heights[:, :fixed].max(axis=1))
            if decided(*ends, margin)[0].mean() >= min(passed, 0.99):
                break
        found.append(
            (used.mean(), fixed, passed, np.mean(same == "fail"), np.mean(worse == "pass"))
        )
    (used, fixed, passed, *errors), worst = np.mean(found, axis=0), np.max(found, axis=0)
    print(
        f"{name}, {len(found)} ordered pairs: no change passes in {passed:.1%}, on {used:.0f} "
        f"questions against a fixed {fixed:.0f} ({fixed / used:.2f} times, target 1.5). No change "
        f"fails in {errors[0]:.1%} (worst pair {worst[3]:.1%}), and a margin worse passes in "
        f"{errors[1]:.1%} (worst pair {worst[4]:.1%}; targets 5%)."
    )


def main() -> None:
    studies = {study.__name__: study for study in (power, equals, goal, gate)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("repeats", type=int, nargs="?")
    parser.add_argument("--set", choices=SETS)
    given = parser.parse_args()
    # The worst of a hundred pairs is mostly chance at 300: it would exceed 5% if each erred in 3%.
    repeats = given.repeats or (3000 if given.study == "gate" else 300)
    for name in [given.set] if given.set else SETS:
        file, scale = SETS[name]
        with tempfile.TemporaryDirectory() as folder:
            scores = real.imported(DATA / file, scale, Path(folder) / "run")
            studies[given.study](name, scores, repeats)


if __name__ == "__main__":
    with one_thread():
        main()
