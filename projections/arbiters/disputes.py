"""What a panel made of each answer or battle, and where it was most divided."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from peerjury.projections.judging.panel import Panel
from peerjury.projections.scores.coded import NOBODY, Codes, Floats, Marks, Scores
from peerjury.projections.scores.weighted import WeightedScores
from peerjury.projections.statistics.fits import linked
from peerjury.projections.statistics.grouped import centred, means, sums


@dataclass(frozen=True)
class Dispute:
    """One answer, or the two sides of a battle, with its rows in `marks` or `battles`."""

    question: str
    models: tuple[str, ...]
    rows: Sequence[int]
    trial: int = 0


class PanelMeans:
    """The counted scores of each answer, or the counted results of each side of each battle.

    A result is 100 for a win and 50 for a tie, so that a model's mean is its win rate in percent.
    """

    def __init__(self, scores: Scores, *, battles: bool) -> None:
        self._scores, self._battles = scores, battles
        self._model_code = {name: code for code, name in enumerate(scores.models)}
        self._question_code = {name: code for code, name in enumerate(scores.questions)}
        asked, model, against, value, self._rows = self._columns()
        self._keys, self._cell = np.unique(self._key(asked, model, against), return_inverse=True)
        self._counts = np.bincount(self._cell)
        self._variances = means(self._cell, centred(value, self._cell) ** 2)
        if not battles:
            value = self._net(scores.counted_marks[~scores.counted_marks.anchor])
        self._means = means(self._cell, value)
        if scores.rules.failed_answers == "lowest" and len(value):
            model, value = self._with_failures()
        self._sums, self._sizes = (sums(model, x, len(scores.models)) for x in (value, None))

    def _net(self, marks: Marks) -> Floats:
        """Take out leniency, or a harsh judge would gain by being spared its own scores."""
        return np.asarray(marks.score - self._leniency[marks.judge], np.float64)

    @cached_property
    def _leniency(self) -> Floats:
        return np.append(Panel(self._scores).leniency, 0)

    def _with_failures(self) -> tuple[Codes, Floats]:
        """Return each score or result with its model, counting failures as the standings do."""
        counted = WeightedScores.of(self._scores, np.ones(len(self._scores.judges))).with_failures()
        if not self._battles:
            return counted.fresh.model, self._net(counted.fresh)
        sides = counted.battles.both_ways()
        return sides.first, 100 * sides.result

    def _columns(self) -> tuple[Codes, Codes, Codes, Floats, Codes]:
        if not self._battles:
            marks = self._scores.counted_marks
            marks = marks[~marks.anchor]
            asked = self._scores.question_trials(marks.question, marks.trial)
            return asked, marks.model, marks.model, marks.score, marks.row
        sides = self._scores.counted_battles.both_ways()
        asked = self._scores.question_trials(sides.question, sides.trial)
        return asked, sides.first, sides.second, 100 * sides.result, sides.row

    def _key(self, asked: Codes | int, model: Codes | int, against: Codes | int) -> Codes:
        """`asked` is a question and a trial, as `Scores.question_trials` numbers them."""
        size = len(self._scores.models)
        key = (np.asarray(asked, np.int64) * size + model) * size + against
        return np.asarray(key, np.int64)

    def of_cell(
        self, question: str, model: str, against: str | None, trial: int = 0
    ) -> tuple[float, int] | None:
        """Return the panel's mean and its number of judgments."""
        sides = self._model_code.get(model), self._model_code.get(against or model)
        if question not in self._question_code or sides[0] is None or sides[1] is None:
            return None
        if trial not in (trials := self._scores.trials):
            return None
        asked = self._question_code[question] * len(trials) + trials.index(trial)
        key = self._key(asked, sides[0], sides[1])
        at = int(np.searchsorted(self._keys, key))
        if at == len(self._keys) or self._keys[at] != key:
            return None
        return float(self._means[at]), int(self._counts[at])

    def of_models(self) -> dict[str, tuple[float, int]]:
        """Return each judged model's mean and its number of judgments."""
        return {
            name: (float(self._sums[code] / self._sizes[code]), int(self._sizes[code]))
            for name, code in self._model_code.items()
            if self._sizes[code]
        }

    def groups(self) -> dict[str, int]:
        """Number the sets of models that met, on one question or in battle, from 1."""
        question, _, model, against = self._split(self._keys)
        if not self._battles:
            against = model[np.searchsorted(question, question)]
        met = np.zeros((len(self._sizes),) * 2, np.bool_)
        met[model, against] = True
        found = linked(met).tolist()
        number = {first: place for place, first in enumerate(sorted(set(found) - {NOBODY}), 1)}
        return {name: number.get(found[code], 1) for name, code in self._model_code.items()}

    def _split(self, keys: Codes) -> tuple[Codes, Codes, Codes, Codes]:
        size = max(len(self._scores.models), 1)
        return *self._scores.split_keys(keys // size), keys % size

    def _dispute(self, cell: int) -> Dispute:
        question, trial, model, against = map(int, self._split(self._keys[cell]))
        models = tuple(self._scores.models[code] for code in dict.fromkeys((model, against)))
        rows = self._rows[self._cell == cell].tolist()
        return Dispute(self._scores.questions[question], models, rows, self._scores.trials[trial])

    def most_disputed(self, limit: int) -> list[Dispute]:
        """Return those with the highest variance, then the most judgments. Unanimity is none."""
        question, trial, model, against = self._split(self._keys)
        variance = np.round(self._variances, 9)
        open_to_ruling = (
            (variance > 0) & (question < len(self._scores.questions)) & (model <= against)
        )
        open_to_ruling &= np.array(self._scores.trials)[trial] >= 0
        order = np.lexsort((self._keys, -self._counts, -variance))
        return [self._dispute(cell) for cell in order[open_to_ruling[order]][:limit]]
