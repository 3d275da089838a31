"""How well a few of people's labels correct a panel, on PRD, HANNA, Chatbot Arena and LLMBar.

    python -m benchmarks.corrected FOLDER standings|weights|liking [--repeats 300]
    python -m benchmarks.corrected FOLDER standings --rivals PYTHON --labels 100

FOLDER holds prd/, hanna/, arena-judged/ and llmbar/. Each repeat draws questions with replacement,
and then labels at random, one person's for each. The truth is the figure from all labels on all
questions. PYTHON is an interpreter with cje-eval and ppi-python, which get the same labels.
`weights` fits to 50 labels, and measures agreement on the other pairs that people decided.
`liking` is simulated, and reads no data: 100 labels against a panel that favours the runner-up.
"""

import argparse
import json
import subprocess
import tempfile
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from peerjury.app.importing import import_files
from peerjury.events.plan.rules import Rules
from peerjury.projections.cache import open_tables
from peerjury.projections.fitting import one_thread
from peerjury.projections.judging.panel import Panel
from peerjury.projections.ranking.standings import Fits
from peerjury.projections.scores.coded import PERSON, Scores
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.grouped import means
from peerjury.projections.statistics.prediction import Corrected
from peerjury.projections.truth import evidence
from peerjury.projections.truth.evidence import pair_keys
from peerjury.projections.truth.fidelity import admitted_opinions, right_wins, weighted
from peerjury.projections.truth.labels import Labels
from peerjury.projections.truth.predictors import from_scores, from_votes
from peerjury.projections.truth.weights import judge_weights
from tests.support.studies.people import liking
from tests.support.worlds import scores_of

SETS = {
    "prd": ("battles.csv", "human-battles.csv"),
    "hanna": ("scores.csv", "people.csv", (1.0, 5.0)),
    "arena-judged": ("battles.csv.gz", "people.csv.gz"),
    "llmbar": ("battles.csv", "people.csv"),
}
MOST_QUESTIONS = 4000


def imported(folder: Path, panel: str, people: str, scale=None) -> Scores:
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch) / "run"
        for name, role in ((panel, "peer"), (people, "person")):
            import_files([folder / name], run, scale=scale, role=role)
        return read_scores(open_tables(run), Rules())


def resampled(scores: Scores, chance: np.random.Generator) -> Scores:
    drawn = chance.integers(scores.clusters, size=min(scores.clusters, MOST_QUESTIONS))

    def taken(rows):
        start, end = (np.searchsorted(rows.question, drawn, side) for side in ("left", "right"))
        question = np.repeat(np.arange(len(drawn)), end - start)
        row = start[question] + np.arange(len(question)) - np.searchsorted(question, question)
        return replace(rows[row], question=question)

    marks = taken(scores.marks)
    ballots = marks.question * (int(marks.ballot.max(initial=0)) + 1) + marks.ballot
    return replace(
        scores,
        questions=tuple(map(str, range(len(drawn)))),
        marks=replace(marks, ballot=np.unique(ballots, return_inverse=True)[1]),
        battles=taken(scores.battles),
        category=scores.category[drawn],
        asker=scores.asker[drawn],
    )


def peoples(scores: Scores):
    rows = scores.marks if len(scores.marks) else scores.battles
    return rows[rows.role == PERSON]


def in_random_order(scores: Scores, chance: np.random.Generator):
    """Return people's labels, shuffled, with every item's first before any item's second."""
    rows, models = peoples(scores), len(scores.models)
    item = rows.question * models + rows.model if len(scores.marks) else pair_keys(rows, scores)[0]
    item = np.unique(item, return_inverse=True)[1]
    order = np.lexsort((chance.random(len(rows)), item))
    turn = np.arange(len(rows)) - np.searchsorted(item[order], item[order])
    return rows[order[np.lexsort((chance.random(len(rows)), turn))]]


def sample_of(counted: WeightedScores, labels):
    if len(counted.marks):
        return from_scores(counted, labels, counted.scores.scale)
    return from_votes(counted, labels)


def equally(scores: Scores) -> WeightedScores:
    return WeightedScores.of(scores, np.ones(len(scores.judges)))


def tau(values, truth) -> float:
    """Kendall's τ-b. A model that a method gives no figure stands in the middle."""
    values = np.array(values, np.float64)
    values = np.nan_to_num(values, nan=np.nanmean(values))
    one, other = (np.sign(each[:, None] - each).ravel() for each in (values.round(9), truth))
    return float(one @ other / max(np.sqrt((one @ one) * (other @ other)), 1))


def by_rivals(rivals: subprocess.Popen, sample, within, models: int) -> dict[str, list[float]]:
    """Hand over each case's panel mean and label, as shares of the scale."""
    every, seen = sample.every, sample.labelled
    keys = [cases.question * models + cases.model for cases in (every, seen)]
    panel = every.predictors[:, :2].sum(axis=1)
    if sample.rival is not None:
        rivals_of = np.roll(every.model, len(every) // 2), sample.rival
        keys = [key * models + rival for key, rival in zip(keys, rivals_of, strict=True)]
        panel += 0.5
    label, order = np.full(len(every), np.nan), np.argsort(keys[0])
    label[order[np.searchsorted(keys[0], keys[1], sorter=order)]] = sample.said
    shares = (np.clip((each - within[0]) / np.ptp(within), 0, 1) for each in (panel, label))
    columns = [each.tolist() for each in (every.question, every.model, *shares)]
    print(json.dumps(columns), file=rivals.stdin, flush=True)
    found = json.loads(rivals.stdout.readline())
    return {tool: [of.get(str(m), np.nan) for m in range(models)] for tool, of in found.items()}


def standings(name: str, scores: Scores, given, rivals: subprocess.Popen | None) -> None:
    models, found = len(scores.models), defaultdict(lambda: defaultdict(list))
    within = scores.scale if len(scores.marks) else (0, 1)
    whole = sample_of(equally(scores), peoples(scores))
    truth = means(whole.labelled.model, whole.said, models)
    for repeat in range(given.repeats):
        chance = np.random.default_rng(repeat)
        drawn = resampled(scores, chance)
        counted, labels = equally(drawn), in_random_order(drawn, chance)
        fits = Fits(counted)
        panel = fits.adjusted_score.value if len(scores.marks) else fits.win_rate.value
        for size in given.labels:
            sample = sample_of(counted, labels[np.arange(size)])
            fit, row = Corrected(sample, models, within), found[size]
            low, high = fit.ends()
            sure = fit.certainty(np.zeros(models, int)).surely_better
            row["covers"] += list(((low <= truth) & (truth <= high))[~np.isnan(low)])
            row["false lead"].append((sure & (truth[:, None] <= truth)).any())
            row["width"].append(np.nanmedian(high - low))
            row["foretold with 100 more"].append(
                np.nanmedian(np.subtract(*fit.ends(1 + 100 / size)[::-1]))
            )
            orders = {"panel": panel, "ours": fit.value}
            for method, value in orders.items():
                row[f"error, {method}"].append(np.sqrt(np.nanmean((value - truth) ** 2)))
            orders["labels alone"] = means(sample.labelled.model, sample.said, models)
            orders |= by_rivals(rivals, sample, within, models) if rivals else {}
            for method, value in orders.items():
                row[f"tau, {method}"].append(tau(value, truth))
        # The rivals are slow, so their figures so far are shown on the way.
        if repeat + 1 == given.repeats or (rivals and repeat % 10 == 9):
            for size, row in found.items():
                means_of = "; ".join(f"{key} {np.mean(x):.3f}" for key, x in row.items())
                print(f"{name}, {size} labels, {repeat + 1} repeats: {means_of}", flush=True)


def weights(name: str, scores: Scores, repeats: int) -> None:
    scores = replace(scores, rules=Rules(judge_weights="fitted"))
    pairs, verdict = evidence.peoples_verdicts(scores, Labels.of(scores))
    pairs, verdict = pairs[verdict != 0], verdict[verdict != 0]
    seen = evidence.on_pairs(Panel(scores), pairs, verdict)
    votes, equal, found = admitted_opinions(scores, seen), np.ones(len(scores.judges)), []
    assert len(votes) == 2 * len(pairs), "The panel judged every pair that people did."
    for repeat in range(repeats):
        labels = in_random_order(scores, np.random.default_rng(repeat))[np.arange(50)]
        kept = scores.battles.panel | np.isin(scores.battles.row, labels.row)
        fitted = judge_weights(replace(scores, battles=scores.battles[kept]))
        rest = np.repeat(~np.isin(pairs, pair_keys(labels, scores)[0]), 2)
        before, after = (
            right_wins(weighted(votes[rest], each[seen.judges]), seen.truth[rest]).mean()
            for each in (equal, fitted)
        )
        found.append((np.ptp(fitted) > 0, before, after, after - before))
    applied, before, after, gain = np.mean(found, axis=0)
    error = np.std(found, axis=0)[-1] / np.sqrt(repeats)
    print(
        f"{name}: applied in {applied:.0%} of draws; agreement {before:.3f} with equal weights, "
        f"{after:.3f} with fitted; gain {gain:+.4f}, standard error {error:.4f}"
    )


def overturned(repeats: int) -> None:
    found = []
    for repeat in range(repeats):
        counted = equally(scores := scores_of(liking(repeat)))
        best, liked = map(scores.models.index, ("best", "liked"))
        fit = Corrected(sample_of(counted, peoples(scores)), counted.models, scores.scale)
        sure = fit.certainty(np.zeros(counted.models, int)).surely_better
        misled = Fits(counted).adjusted_score.value.argmax() == liked
        found.append((misled, fit.value.argmax() == best, sure[best, liked]))
    misled, fixed, clear = np.mean(found, axis=0)
    print(
        f"simulated: the panel puts the second-best model first in {misled:.1%} of runs; "
        f"100 labels put the best first in {fixed:.1%}, and clearly above it in {clear:.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("what", choices=["standings", "weights", "liking"])
    parser.add_argument("--repeats", type=int, default=300)
    parser.add_argument("--labels", type=int, nargs="+", default=[10, 50, 100, 200, 1000])
    parser.add_argument("--sets", nargs="+", choices=list(SETS))
    parser.add_argument("--rivals", metavar="PYTHON")
    given = parser.parse_args()
    if given.what == "liking":
        overturned(given.repeats)
        return
    if given.what == "weights":
        for name in given.sets or ("llmbar", "prd"):
            weights(name, imported(given.folder / name, *SETS[name]), given.repeats)
        return
    command = [given.rivals, "-I", Path(__file__).with_name("corrected_rivals.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) if given.rivals else nullcontext() as rivals:
        for name in given.sets or ("prd", "hanna", "arena-judged"):
            standings(name, imported(given.folder / name, *SETS[name]), given, rivals)


if __name__ == "__main__":
    with one_thread():
        main()
