"""People's labels, which follow their answers from one run into another."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Literal

from peerjury.events.base import digest, storable
from peerjury.events.schema import AnswerId, JudgmentCast, LabelWithdrawn, Record, from_record

_Fate = Literal["standing", "replaced", "withdrawn"]


class CopyWithdrawn(LabelWithdrawn):
    """A source's word that the copy with this work id is to be withdrawn. It is never stored.

    Only the run that holds the copy knows its `seq`, so `StoredRows` writes the event.
    """

    label: int = 0
    work_id: str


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

    def fates(self) -> Iterator[tuple[JudgmentCast, _Fate]]:
        """Yield a label for each answer or pair, in order, with what has become of it."""
        labels = [(seq, part) for seq, label in self.given.items() for part in self._parts(label)]
        kept = ((seq, label) for seq, label in labels if seq not in self.withdrawn)
        latest = {_subject(label): self.together[seq] for seq, label in kept}
        for seq, label in labels:
            if seq in self.withdrawn:
                yield label, "withdrawn"
            else:
                is_latest = not label.judge or self.together[seq] == latest[_subject(label)]
                yield label, "standing" if is_latest else "replaced"

    def ids(self) -> set[str]:
        """Return the work ids that every label here has or would have as a copy."""
        copies = {str(label.work_id) for label in self.given.values() if label.carried_from}
        return copies.union(_copy_ids(label for label, _ in self.fates()))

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


def _copy_ids(labels: Iterable[JudgmentCast]) -> Iterator[str]:
    """Name each label by what it says, so that it is the same by whatever runs it came."""
    seen: Counter[str] = Counter()
    for label in labels:
        marks = [(mark.model, mark.trial, mark.score) for mark in label.marks]
        said = digest(label.question, label.judge, label.mode, marks, label.winner, label.scale)
        seen[said] += 1  # The same may be said twice, by a crowd or after a change of mind.
        yield digest("carried label", said, seen[said])


def copied_labels(
    labels: RunLabels, source: str, same: Mapping[AnswerId, str], stored: Collection[str] = ()
) -> tuple[list[JudgmentCast | CopyWithdrawn], list[str]]:
    """Return the labels and withdrawals that follow their answers, and what the user should hear.

    `same` has the new run's question for each answer that both hold. `stored` are its `ids`.
    """
    every = [(_moved(label, same), fate) for label, fate in labels.fates()]
    moved = [(label, fate) for label, fate in every if label]
    named = list(zip(_copy_ids(label for label, _ in moved), moved, strict=True))
    fresh = [
        label.model_copy(update={"work_id": work, "carried_from": storable(PurePath(source).name)})
        for work, (label, fate) in named
        if fate == "standing" and work not in stored
    ]
    gone = [CopyWithdrawn(work_id=work) for work, (_, fate) in named if fate == "withdrawn"]
    lines = []
    if fresh:
        lines.append(f"{source}: people's labels that follow their answers: {len(fresh):,}.")
    if left := every.count((None, "standing")):
        lines.append(
            f"{source}: people's labels left behind, since this run lacks their answers: {left:,}."
        )
    return [*fresh, *gone], lines


def _moved(label: JudgmentCast, same: Mapping[AnswerId, str]) -> JudgmentCast | None:
    ids = [AnswerId(label.question or "", mark.model, mark.trial) for mark in label.marks]
    if not all(each in same for each in ids):
        return None
    return label.model_copy(update={"question": same[ids[0]]})
