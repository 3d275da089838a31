"""PeerRank's phase files: 1 has the questions, 2 the answers and 3 the ballots."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from peerjury.datasets.importing.batch import Batch
from peerjury.datasets.importing.battles import lost_ballot
from peerjury.datasets.importing.state import ImportState
from peerjury.datasets.readers.answers import answer_key, failed_answer, is_new
from peerjury.datasets.readers.registry import ImportFormat, register
from peerjury.datasets.tables.cells import TEXT, as_text
from peerjury.datasets.tables.files import Source, WarningHandler
from peerjury.datasets.tables.rows import InputTable, tidy_name
from peerjury.events.base import digest
from peerjury.events.errors import BadInput, suggest
from peerjury.events.schema import DEFAULT_SCALES, Record

_MODES = {"shuffle_blind": "blind", "shuffle_only": "named", "blind_only": "fixed"}
_Shape = TypeVar("_Shape", list[Any], dict[str, Any])


@dataclass(frozen=True)
class Phase:
    """One file. Phases join on a question's text, so a question's id is a hash of that."""

    path: Path
    number: int
    content: dict[str, Any]

    def add_to(self, batch: Batch, heading: Record) -> None:
        asked = self.questions(batch.state, batch.warn)
        if self.number < 3:
            batch.add_records(heading, asked, self.answers(batch.state) if self.number == 2 else [])
            return
        if not batch.state.known.answered:
            batch.warn(
                f"{self.path} came without its phase 2 file, which tells which answers failed.",
                "Any scores that PeerRank gave to error messages are counted.",
            )
        table, lost = self.scores(batch.state, heading["role"], batch.warn)
        batch.add_scores(heading, {batch.scale or DEFAULT_SCALES["tournament"]: table}, asked, lost)

    def questions(self, state: ImportState, warn: WarningHandler) -> list[str]:
        """Note the questions. Of several with one text the last stands, as it does in phase 3."""
        found: dict[str, Record] = {}
        twice = []
        for text, asker, category in self._asked():
            if (question := _question_id(text)) in found and self.number != 3:
                twice.append(text)
            found[question] = {"text": text, "asker": _name(asker), "category": _name(category)}
        if twice:
            warn(
                f"{self.path}: {twice[0][:60]!r} was asked more than once ({len(twice)} in all), "
                "and PeerRank keeps one ballot for each text.",
                "The last of them was kept.",
            )
        for question, facts in found.items():
            state.known.questions.describe(question, facts)
        return list(found)

    def _asked(self) -> Iterator[tuple[str, object, object]]:
        if self.number == 1:
            for asker, asked in self._part(
                self.content["questions_by_model"], dict, "questions_by_model"
            ).items():
                for entry in asked if isinstance(asked, list) else ():
                    if isinstance(entry, dict) and (text := as_text(entry.get("question"))):
                        yield text, asker, entry.get("category")
                    elif isinstance(entry, str) and entry and not entry.startswith("Error"):
                        yield as_text(entry) or "", asker, None
        elif self.number == 2:
            for text, entry in self._answered():
                yield text, entry.get("source"), entry.get("category")
        else:
            yield from ((text, None, None) for _, _, _, text, _ in self._ballots())

    def _answered(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for number, entry in enumerate(self._part(self.content["questions"], list, "questions"), 1):
            if not (text := as_text(self._part(entry, dict, f"question {number}").get("text"))):
                raise self._fault(f"question {number} has no text")
            yield text, entry

    def answers(self, state: ImportState) -> list[Record]:
        """Return the answers. One that is blank or an error message is a failure."""
        records: list[Record] = []
        state.recall_scores(_question_id(text) for text, _ in self._answered())
        scored = {(key[0], model) for key, models in state.judged.items() for model in models}
        for question, entry in {_question_id(text): e for text, e in self._answered()}.items():
            for author, given in self._part(entry.get("answers", {}), dict, "answers").items():
                model = self._model(author)
                details = given if isinstance(given, dict) else {"text": given}
                text = as_text(details.get("text")) or ""
                if text.strip() and not text.startswith("Error:"):
                    record: Record = {
                        "type": "AnswerGiven",
                        "question": question,
                        "model": model,
                        "text": text,
                    }
                    cost = details.get("cost")
                    if isinstance(cost, int | float) and 0 <= cost < 1e9:
                        record["cost_usd"] = float(cost)
                    if is_new(record, state.known.answered, str(self.path)):
                        records.append(record)
                elif (question, model) in scored:
                    raise BadInput(
                        f"{self.path}: an answer by {model!r} failed, but the run already counts "
                        "scores for it. Import all of the phase files together into a new run."
                    )
                else:
                    records += state.new_failure(failed_answer(question, model, text.strip()))
        return records

    def scores(
        self, state: ImportState, role: str, warn: WarningHandler
    ) -> tuple[InputTable, list[Record]]:
        """Return the marks as a table of scores, and the lost ballots. Failed answers get none."""
        rows: list[Record] = []
        lost: list[Record] = []
        dropped = 0
        for mode, panel, judge, text, ballot in self._ballots():
            question = _question_id(text)
            entries = {self._model(model): entry for model, entry in ballot.items()}
            # PeerRank lists its judges in the order of its model list, which `fixed` follows.
            ordered = mode == "fixed" and entries.keys() <= set(panel)
            keys = {m: answer_key({"question": question, "model": m}) for m in panel}
            answered = [m for m in panel if keys[m] in state.known.answered]
            shown = [
                m
                for m in {**entries, **dict.fromkeys(answered)}
                if (question, m, 0) not in state.unanswered
            ]
            dropped += len(entries.keys() - shown)
            heading = {"judge": judge, "question": question, "mode": mode}
            if not entries:
                message = "PeerRank has no scores for this ballot."
                lost.append(lost_ballot({**heading, "role": role}, shown, message))
                continue
            for model in shown:
                entry = entries.get(model)
                mark = entry if isinstance(entry, dict) else {"score": entry}
                score = mark.get("score")
                if isinstance(score, float) and math.isnan(score):
                    score = "NaN"
                cells = {"model": model, "score": score, "reason": mark.get("reason")}
                cells["position"] = panel.index(model) + 1 if ordered else None
                rows.append({**heading, **cells, "failure_categories": mark.get("flags")})
        if dropped:
            warn(
                f"{self.path} has {dropped:,} scores for answers that failed.",
                "They are left out, so peer scores can differ from PeerRank's own.",
            )
        names = rows[0] if rows else ()
        columns = {name: pa.array([as_text(row[name]) for row in rows], TEXT) for name in names}
        return InputTable(self.path, pa.table(columns), np.arange(1, len(rows) + 1), "entry"), lost

    def _ballots(self) -> Iterator[tuple[str, list[str], str, str, dict[str, Any]]]:
        # `evaluations` repeats the shuffle_blind mode, and is all that older files have.
        modes = self.content.get("evaluations_by_mode") or {
            "shuffle_blind": self.content.get("evaluations")
        }
        for mode, judges in self._part(modes, dict, "evaluations_by_mode").items():
            if mode not in _MODES:
                raise BadInput(
                    f"{self.path} has the unknown mode {mode[:40]!r}. {suggest(mode, _MODES)}"
                )
            panel = [self._model(judge) for judge in self._part(judges, dict, mode)]
            for judge, ballots in zip(panel, judges.values(), strict=True):
                for text, ballot in self._part(ballots, dict, f"{mode} of {judge}").items():
                    yield (
                        _MODES[mode],
                        panel,
                        judge,
                        as_text(text) or "",
                        ballot if isinstance(ballot, dict) else {},
                    )

    def _model(self, name: str) -> str:
        if not (model := _name(name)):
            raise self._fault("a model has no name")
        return model

    def _part(self, value: object, shape: type[_Shape], name: str) -> _Shape:
        if not isinstance(value, shape):
            raise self._fault(f"{name} is not {'a list' if shape is list else 'an object'}")
        return value

    def _fault(self, what: str) -> BadInput:
        return BadInput(f"{self.path}: {what}. Give phase {self.number} as PeerRank wrote it.")


def _number(content: Record) -> int:
    """Return the phase that a file is, by its content, or 0 if it is not PeerRank's."""
    if "model" in content or "model_a" in content:
        return 0
    keys = {"evaluations_by_mode": 3, "evaluations": 3, "questions_by_model": 1, "questions": 2}
    return next((n for key, n in keys.items() if isinstance(content.get(key), list | dict)), 0)


def _phase(source: Source, content: Record) -> Phase:
    try:
        as_text(content)
    except RecursionError:
        raise BadInput(f"{source.path} is nested too deep. Give it as PeerRank wrote it.") from None
    return Phase(source.path, _number(content), content)


def _name(value: object) -> str | None:
    return tidy_name(as_text(value) or "")


def _question_id(text: str) -> str:
    return "q" + digest(text)[:10]


register(ImportFormat("peerrank", lambda _, content: _number(content) > 0, part=_phase))
