"""Finding which of a run's questions a source's question is."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from peerjury.datasets.reconcile import reconcile
from peerjury.datasets.reuse.sources import AnswerSource
from peerjury.events.base import digest
from peerjury.events.identity_keys import (
    asked_parts,
    question_key,
)
from peerjury.events.markers import MARKER_START
from peerjury.events.schema import (
    QuestionAsked,
)

_AN_ID = re.compile(r"[\w./:#@|=+-]+|\w+[ -]\d+", re.ASCII)
PART_NAMES = {"system": "system prompt", "simulated": "simulated traits"}


def described(asked: QuestionAsked) -> QuestionAsked:
    """A table may have the question itself where its id belongs."""
    if asked.text or _AN_ID.fullmatch(asked.question):
        return asked
    return asked.model_copy(update={"text": asked.question})


def copied_id(question: str) -> str:
    """Return the work id of a question that came with the answers."""
    return digest("carried", question)


def question_changes(was: QuestionAsked, now: QuestionAsked, *, whole: bool) -> list[str]:
    """Name the parts that differ. Unless `was` is known whole, only those that it states count."""
    found = reconcile(asked_parts(was), asked_parts(now))
    names = found.differing if whole else (*found.changed, *found.missing)
    return [PART_NAMES.get(name, name) for name in names]


class QuestionList:
    """A run's questions, found by their id or by what they ask."""

    def __init__(self, questions: Iterable[QuestionAsked] = ()) -> None:
        self.by_id: dict[str, QuestionAsked] = {}
        self._by_text: defaultdict[str | None, list[QuestionAsked]] = defaultdict(list)
        for asked in questions:
            self._add(asked)

    def _add(self, asked: QuestionAsked) -> None:
        self.by_id[asked.question] = asked
        self._by_text[asked_parts(asked).get("text")].append(asked)

    def find(self, asked: QuestionAsked, *, whole: bool) -> QuestionAsked | None:
        """Prefer its own id. Rows that are named by their number move when one is inserted."""
        named = [self.by_id[asked.question]] if asked.question in self.by_id else []
        if named and not question_changes(asked, named[0], whole=whole):
            return named[0]
        asked = described(asked)
        alike = self._by_text.get(asked_parts(asked).get("text"), ())
        if MARKER_START in (asked.text or ""):  # The plan's table still has the secret.
            alike = list(self.by_id.values())
        alike = [each for each in alike if not question_changes(asked, each, whole=whole)]
        # A text alone cannot choose among questions that differ in their context.
        return alike[0] if len(set(map(question_key, alike))) == 1 else None

    def copy_from(
        self, source: AnswerSource, most: int | None, withheld: frozenset[str]
    ) -> Iterator[QuestionAsked]:
        """Add a source's questions that are new. Another question under a used id gets its own.

        The `withheld` columns are hidden from contestants, though the source may have shown them.
        """
        new = [
            described(asked)
            for asked in source.questions.values()
            if described(asked).text
            and not self.find(asked, whole=asked.question in source.history.asked)
        ]
        for asked in new if most is None else new[: max(most - len(self.by_id), 0)]:
            name = asked.question
            if name in self.by_id:
                name = f"{name}@{(question_key(asked) or '')[:6]}"
            cells = tuple(
                cell.model_copy(update={"hidden": True}) if cell.name in withheld else cell
                for cell in asked.metadata
            )
            place = {"question": name, "index": len(self.by_id), "metadata": cells}
            self._add(asked.model_copy(update=place | {"work_id": copied_id(name)}))
            yield self.by_id[name]
