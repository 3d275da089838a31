"""People's labels, which follow their answers from one run into another."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath

from peerjury.events.base import digest, storable
from peerjury.events.schema import AnswerId, JudgmentCast, Record, from_record


@dataclass
class RunLabels:
    """Takes a log's records in order, and keeps people's labels."""

    given: dict[int, JudgmentCast] = field(default_factory=dict)
    """By `seq`."""
    withdrawn: set[int] = field(default_factory=set)
    together: dict[int, int] = field(default_factory=dict)
    """For each label, the `seq` at which its file or its batch from another run began."""
    scale: tuple[float, float] | None = None
    names: Mapping[str, str] = field(default_factory=dict)
    """The new name of each model that a plan renames."""
    _file: Record = field(default_factory=lambda: {"seq": 0})
    _opening: int = 0

    def take(self, record: Record) -> None:
        seq = record["seq"]
        match record["type"]:
            case "RunStarted" | "RunResumed":
                self._opening, self.scale = seq, record.get("scale") or self.scale
            case "TableImported":
                self._file = record
            case "LabelWithdrawn":
                self.withdrawn.add(record["label"])
            case "JudgmentCast" if record["role"] == "person":
                imported = "work_id" not in record
                own_scale = {"scale": self._file.get("scale")} if imported else {}
                label = from_record(record | own_scale)
                assert isinstance(label, JudgmentCast)
                self.given[seq] = label
                in_file = self._file["seq"] if imported and label.mode == "blind" else seq
                self.together[seq] = self._opening if label.carried_from else in_file

    def standing(self) -> Iterator[JudgmentCast]:
        """Yield what was neither withdrawn nor replaced, a label for each answer or pair."""
        labels = [
            (self.together[seq], part)
            for seq, label in self.given.items()
            if seq not in self.withdrawn
            for part in self._parts(label)
        ]
        latest = {_subject(label): when for when, label in labels}
        return (each for when, each in labels if not each.judge or when == latest[_subject(each)])

    def ids(self) -> set[str]:
        """Return the work ids that every label here would have as a copy, standing or not."""
        parts = (part for label in self.given.values() for part in self._parts(label))
        return {work for work, _ in _identified(parts)}

    def _parts(self, label: JudgmentCast) -> list[JudgmentCast]:
        marks = tuple(
            mark.model_copy(update={"model": self.names.get(mark.model, mark.model)})
            for mark in label.marks
        )
        if label.winner:
            return [label.model_copy(update={"marks": marks, "scale": None})]
        scale = tuple(map(float, label.scale or self.scale or ())) or None
        scored = (mark for mark in marks if mark.score is not None)
        return [label.model_copy(update={"marks": (mark,), "scale": scale}) for mark in scored]


def _subject(label: JudgmentCast) -> tuple[object, ...]:
    answers = sorted((mark.model, mark.trial) for mark in label.marks)
    return label.question, label.judge, label.mode, *answers


def _identified(labels: Iterable[JudgmentCast]) -> Iterator[tuple[str, JudgmentCast]]:
    """Name each label by what it says, so that it is the same by whatever runs it came."""
    seen: Counter[str] = Counter()
    for label in labels:
        marks = [(mark.model, mark.trial, mark.score) for mark in label.marks]
        said = digest(label.question, label.judge, label.mode, marks, label.winner, label.scale)
        seen[said] += 1  # A crowd may say the same twice under one name.
        yield digest("carried label", said, seen[said]), label


def carried_labels(
    labels: RunLabels, source: str, same: Mapping[AnswerId, str], held: Collection[str] = ()
) -> tuple[list[JudgmentCast], list[str]]:
    """Return the labels that follow their answers, and what the user should hear.

    `same` has the new run's question for each answer that both hold. `held` are its `ids`.
    """
    standing = list(labels.standing())
    moved = [each for label in standing if (each := _moved(label, same))]
    fresh = [
        label.model_copy(update={"work_id": work, "carried_from": storable(PurePath(source).name)})
        for work, label in _identified(moved)
        if work not in held
    ]
    lines = [f"{source}: people's labels that follow their answers: {len(fresh):,}."] * bool(fresh)
    if left := len(standing) - len(moved):
        lines.append(
            f"{source}: people's labels left behind, since this run lacks their answers: {left:,}."
        )
    return fresh, lines


def _moved(label: JudgmentCast, same: Mapping[AnswerId, str]) -> JudgmentCast | None:
    ids = [AnswerId(label.question or "", mark.model, mark.trial) for mark in label.marks]
    if not all(each in same for each in ids):
        return None
    return label.model_copy(update={"question": same[ids[0]]})
