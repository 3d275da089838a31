"""How often juries give people's verdict on the PRD data, and whether position explains the rest.

    python -m benchmarks.people FOLDER

FOLDER holds battles.csv and human-battles.csv, from bcdnlp/PRD (arXiv:2307.02762, MIT). Every
jury that was tried is printed. Whatever a jury learns from the data (judges' leans, fitted
weights, a band for ties) it learns from four fifths of the questions and applies to the rest.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from peerjury.events.plan.rules import Rules
from peerjury.projections.cache import open_tables
from peerjury.projections.judging.panel import Panel
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.statistics.uncertainty import clustered_means
from peerjury.projections.truth import evidence
from peerjury.projections.truth.fidelity import fit_weights, folds, same_verdict, weighted
from peerjury.projections.truth.labels import Labels
from peerjury.projections.truth.weights import judge_weights

TIE_BANDS = np.linspace(0, 0.5, 11)


def prd_panel(folder: Path) -> Panel:
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch) / "run"
        for name, role in (("battles.csv", "peer"), ("human-battles.csv", "person")):
            command = ["-m", "peerjury", "import", folder / name, "--role", role, "--out", run]
            subprocess.run([sys.executable, *command], check=True, capture_output=True)
        rules = Rules(judge_weights="peer_rank", exclude_self=False)
        return Panel(read_scores(open_tables(run), rules))


def juries(panel: Panel) -> tuple[evidence.CheckedOpinions, dict[str, np.ndarray]]:
    """Return the evidence, and each jury's vote on each case. The published jury comes first."""
    seen = evidence.on_pairs(
        panel, *evidence.peoples_verdicts(panel.scores, Labels.of(panel.scores))
    )
    said, both, truth = seen.said, seen.without_order().said, seen.truth
    weights, fold = judge_weights(panel.scores)[seen.judges], folds(seen.question)
    names = [panel.scores.judges[judge] for judge in seen.judges]

    def held_out(jury):
        votes = np.empty(len(truth))
        for each in np.unique(fold):
            votes[fold == each] = jury(fold != each)[fold == each]
        return votes

    def with_ties(learn):
        votes = weighted(both, weights)
        banded = [votes * (np.abs(votes) > band) for band in TIE_BANDS]
        return max(banded, key=lambda votes: same_verdict(votes[learn], truth[learn]).mean())

    return seen, {
        "peer-rank jury, as published": weighted(said, weights),
        "GPT-4 alone, as published": said[:, names.index("gpt-4")],
        "equal weights": weighted(said, np.ones(len(names))),
        "fitted weights": held_out(lambda k: weighted(said, fit_weights(said[k], truth[k]))),
        "each judge's lean subtracted": held_out(
            lambda k: weighted(said - said[k].mean(0), weights)
        ),
        "both orders averaged": weighted(both, weights),
        "both orders, fitted weights": held_out(
            lambda k: weighted(both, fit_weights(both[k], truth[k]))
        ),
        "both orders, fitted band for ties": held_out(with_ties),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    seen, votes = juries(prd_panel(parser.parse_args().folder))
    hits = {name: same_verdict(vote, seen.truth) for name, vote in votes.items()}
    published = next(iter(hits.values()))
    print(f"{'Jury':<36}Same verdict  Gain, with its 95% interval")
    for name, hit in hits.items():
        gain = clustered_means(hit - published, seen.question).estimate()
        print(f"{name:<36}{hit.mean():<14.4f}{gain.value:+.4f} [{gain.low:+.4f}, {gain.high:+.4f}]")


if __name__ == "__main__":
    main()
