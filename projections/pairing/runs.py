"""What two runs have in common: their questions, their judges and what those judged by."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from peerjury.events.identity_keys import question_key, settings
from peerjury.events.schema import QuestionAsked
from peerjury.projections.ranking.findings import listed
from peerjury.projections.scores.coded import NOBODY, Codes, Floats, Scores
from peerjury.projections.scores.weighted import WeightedScores

_JUDGING_TEMPLATES = ("judge", "judge_pair", "jury_judge")


@dataclass(frozen=True)
class RunAlignment:
    """An earlier run and a later one, or the same run twice."""

    first: WeightedScores
    later: WeightedScores

    @property
    def one_run(self) -> bool:
        return self.first.scores is self.later.scores

    @cached_property
    def asked(self) -> tuple[dict[str, QuestionAsked], dict[str, QuestionAsked]]:
        first = _asked(self.first.scores)
        return first, first if self.one_run else _asked(self.later.scores)

    @cached_property
    def questions(self) -> Codes:
        """For each question of the later run, its code in the first, or `NOBODY`.

        What is asked decides, since every run numbers its questions alike. Ids decide only where
        a run has no text, or has one text twice.
        """
        old, new = self.first.scores, self.later.scores
        if self.one_run:
            return np.arange(old.clusters)
        was, now = (
            {name: question_key(asked[name]) if name in asked else None for name in run.questions}
            for run, asked in zip((old, new), self.asked, strict=True)
        )
        code = {name: at for at, name in enumerate(old.questions)}
        by_text = {key: code[name] for name, key in was.items() if key}
        repeated = {k for keys in (was, now) for k, n in Counter(keys.values()).items() if n > 1}
        found = np.full(new.clusters, NOBODY)
        for at, (name, key) in enumerate(now.items()):
            if key in by_text and key not in repeated:
                found[at] = by_text[key]
            elif name in was and (was[name] == key or not (was[name] and key)):
                found[at] = code[name]
        taken, first = np.unique(found, return_index=True)
        once = np.full(new.clusters, NOBODY)
        once[first] = taken
        return once

    @cached_property
    def in_later(self) -> Codes:
        """For each question of the first run, its code in the later, or `NOBODY`."""
        return self.in_first(1, np.arange(len(self.questions), dtype=float), NOBODY).astype(int)

    def in_first(self, run: int, values: Floats, otherwise: float) -> Floats:
        """Arrange a value for each question of run 0 or 1 by the first run's questions."""
        if run == 0:
            return values
        found = np.full(self.first.scores.clusters + 1, otherwise, np.float64)
        found[self.questions] = values
        return found[:-1]

    @cached_property
    def judges(self) -> tuple[set[str], set[str]]:
        """Those whose judgments count in each run. Unnamed ones are all called ''."""

        def names(counted: WeightedScores) -> set[str]:
            every = [*counted.scores.judges, ""]
            return {every[j] for j in np.union1d(counted.marks.judge, counted.battles.judge)}

        return names(self.first), names(self.later)

    @cached_property
    def shared_judges(self) -> set[str]:
        """Those of both runs, but for a name that has come to stand for another model."""
        both = self.judges[0] & self.judges[1]
        return both - {name for name, keys in self._changed_judges.items() if "model" in keys}

    @cached_property
    def _changed_judges(self) -> dict[str, set[str]]:
        was, now = (
            {m.name: settings(m) for m in run.scores.tables.plan.models if m.provider != "imported"}
            for run in (self.first, self.later)
        )
        both = self.judges[0] & self.judges[1] & was.keys() & now.keys()
        # A system prompt is used only for answering.
        changed = {name: set(_differing(was[name], now[name])) - {"system"} for name in both}
        return {name: keys for name, keys in changed.items() if keys}

    @cached_property
    def obstacles(self) -> list[str]:
        """Say what would move the figures although the answers were no different."""
        if self.one_run or not all(self.judges):
            return []
        found = []
        if not self.shared_judges:
            was, now = (listed([j or "unnamed" for j in sorted(each)]) for each in self.judges)
            other = f"{was}, then {now}" if was != now else f"{now}, as another model"
            found.append(f"The runs have other judges: {other}.")
        differing = _differing(*(_judged_by(run.scores) for run in (self.first, self.later)))
        if self._question_rubrics_differ():
            differing.append("questions' rubrics")
        if differing:
            found.append(f"The runs differ in their {listed(differing)}.")
        return found

    @property
    def cautions(self) -> list[str]:
        """Say where the runs differ in ways that leave them comparable."""
        found, shared = [], self.shared_judges
        if shared and (others := sorted((self.judges[0] | self.judges[1]) - shared)):
            found.append(
                "The runs' judges differ. Only those of both count, "
                f"which leaves out {listed([name or 'unnamed judges' for name in others])}."
            )
        if changed := sorted(shared & self._changed_judges.keys()):
            found.append(f"Judges have other settings in the later run: {listed(changed)}.")
        return found

    def _question_rubrics_differ(self) -> bool:
        old, new = (
            [asked[name].rubric if name in asked else None for name in run.scores.questions]
            for run, asked in zip((self.first, self.later), self.asked, strict=True)
        )
        return any(was != NOBODY and old[was] != new[at] for at, was in enumerate(self.questions))


def _asked(scores: Scores) -> dict[str, QuestionAsked]:
    columns = ["question", "text", "system", "context", "rubric"]
    rows = scores.tables.read("questions", columns).to_pylist()
    return {row["question"]: QuestionAsked(**row) for row in rows}


def _judged_by(scores: Scores) -> dict[str, Any]:
    plan, templates = scores.tables.plan, scores.tables.state.header.get("templates", {})
    return {
        "rubric": " ".join((plan.judged.rubric or "").split()),
        "criteria": plan.judged.criteria,
        "judges' prompt": [templates.get(n) for n in _JUDGING_TEMPLATES if n in plan.prompts],
        "criterion_weights": scores.rules.criterion_weights,
    }


def _differing(was: dict[str, Any], now: dict[str, Any]) -> list[str]:
    return [key for key in was | now if was.get(key) != now.get(key)]
