"""Matches: every pair of answers on one ballot, and every battle. They are never all in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from peerjury.projections.scores.coded import Codes, Floats, Marks
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.fits import linked
from peerjury.projections.statistics.uncertainty import compact

_BATCH = 1 << 16


def pairs(marks: Marks) -> Iterator[tuple[Codes, Codes]]:
    """Yield batches of the rows that met. Two anchors met before, so they do not meet again."""
    starts, sizes = marks.ballots
    anchored = marks.anchor.any()
    for size in np.unique(sizes[sizes > 1]):
        left, right = np.triu_indices(size, 1)
        alike, step = starts[sizes == size, None], _BATCH // len(left) + 1
        for at in range(0, len(alike), step):
            first, second = ((alike[at : at + step] + side).ravel() for side in (left, right))
            if anchored:
                new = ~(marks.anchor[first] & marks.anchor[second])
                first, second = first[new], second[new]
            yield first, second


def results(marks: Marks, first: Codes, second: Codes) -> Floats:
    """Return 1, 0.5 or 0 for the first of each pair of rows."""
    outcome: Floats = np.sign(marks.score[first] - marks.score[second]) / 2 + 0.5
    return outcome


def tally(marks: Marks) -> tuple[Codes, Codes, Codes]:
    """Return each mark's wins, ties and losses on its own ballot."""
    counts = np.zeros(3 * len(marks), np.int64)
    for first, second in pairs(marks):
        outcome = (2 * results(marks, first, second)).astype(np.int64)
        np.add.at(counts, 3 * first + outcome, 1)
        np.add.at(counts, 3 * second + 2 - outcome, 1)
    return counts[2::3], counts[1::3], counts[::3]


@dataclass(frozen=True)
class Totals:
    """Matches summed by pair of models, and by cell, which is one model on one question."""

    wins: Codes
    """How often each row beat each column, unweighted."""
    ties: Codes
    points: Floats
    """Each row's weighted wins over each column, a tie as half."""
    cell_points: Floats
    cell_mass: Floats

    @cached_property
    def groups(self) -> Codes:
        return linked(self.points > 0)


class Matches:
    """The matches among counted marks and battles. `by_judge` puts judges in questions' stead."""

    def __init__(self, counted: WeightedScores, *, by_judge: bool = False) -> None:
        self.counted = counted
        marks, battles = counted.marks, counted.battles
        models = np.int64(max(counted.models, 1))
        sides = [(marks, marks.model), (battles, battles.first), (battles, battles.second)]
        keys = [(r.judge + 1 if by_judge else r.question) * models + side for r, side in sides]
        cells, place = compact(np.concatenate(keys))
        self.question, self.model = np.divmod(cells, models)
        self._of_mark, self._of_first, self._of_second = np.split(
            place.astype(np.int64), [len(marks), len(marks) + len(battles)]
        )

    def _batches(self) -> Iterator[tuple[Codes, Codes, Codes, Floats, Floats]]:
        """Yield each match's two cells, its pair of models as one code, its result and weight."""
        marks, battles, models = self.counted.marks, self.counted.battles, self.counted.models
        weight = self.counted.mark_weight
        for first, second in pairs(marks):
            pair = marks.model[first] * np.int64(models) + marks.model[second]
            cells = self._of_mark[first], self._of_mark[second]
            yield *cells, pair, results(marks, first, second), weight[first]
        pair = battles.first * np.int64(models) + battles.second
        yield self._of_first, self._of_second, pair, battles.result, self.counted.weight(battles)

    @cached_property
    def totals(self) -> Totals:
        models = self.counted.models
        counts, weights = np.zeros(3 * models**2, np.int64), np.zeros(3 * models**2)
        points, mass = np.zeros((2, len(self.model)))
        for first, second, pair, result, weight in self._batches():
            outcome = 3 * pair + (2 * result).astype(np.int64)
            np.add.at(counts, outcome, 1)
            np.add.at(weights, outcome, weight)
            earned = weight * result
            for cell, share in ((first, earned), (second, weight - earned)):
                np.add.at(points, cell, share)
                np.add.at(mass, cell, weight)
        lost, tied, won = counts.reshape(models, models, 3).transpose(2, 0, 1)
        against, even, taken = weights.reshape(models, models, 3).transpose(2, 0, 1)
        return Totals(
            won + lost.T, tied + tied.T, taken + against.T + (even + even.T) / 2, points, mass
        )

    def surprise(self, chance: Floats) -> Floats:
        """Return each cell's points less those expected from each row's `chance` over a column."""
        surprise = np.zeros(len(self.model))
        for first, second, pair, result, weight in self._batches():
            excess = weight * (result - chance.ravel()[pair])
            np.add.at(surprise, first, excess)
            np.subtract.at(surprise, second, excess)
        return surprise

    def in_log_order(self) -> tuple[Codes, Codes, Floats, Floats]:
        """Return each match's models, result and weight; a ballot's pairs go as it was shown."""
        marks, battles = self.counted.marks, self.counted.battles
        rows = [np.stack(batch) for batch in pairs(marks)]
        met = np.concatenate([np.zeros((2, 0), np.int64), *rows], axis=1)
        first, second = np.where(marks.row[met[0]] < marks.row[met[1]], met, met[::-1])
        tables = self.counted.scores.tables
        seq = [tables.read(name, ["seq"])["seq"].to_numpy() for name in ("marks", "battles")]
        order = np.lexsort(
            (
                np.append(marks.row[second], battles.row),
                np.append(marks.row[first], battles.row),
                np.append(seq[0][marks.row[first]], seq[1][battles.row]),
            )
        )
        return (
            np.append(marks.model[first], battles.first)[order],
            np.append(marks.model[second], battles.second)[order],
            np.append(results(marks, first, second), battles.result)[order],
            np.append(self.counted.mark_weight[first], self.counted.weight(battles))[order],
        )
