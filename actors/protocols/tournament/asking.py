"""Asking a model for questions, and reading what it wrote."""

import random
import re
from collections.abc import Iterator, Mapping, Sequence

from peerjury.actors.calls import Prompt, object_of
from peerjury.actors.judges.reading.errors import Unreadable
from peerjury.actors.judges.reading.replies import json_values
from peerjury.actors.protocols.tournament.agenda import Agenda, QuestionBatch
from peerjury.actors.protocols.tournament.design import spec_of
from peerjury.actors.protocols.work import Setup, Work
from peerjury.actors.templates import fill
from peerjury.events.base import digest, storable
from peerjury.events.schema import QuestionAsked
from peerjury.events.thinking import without_thinking

# Batches are written in parallel and cannot see each other, so each gets its own subjects.
_THEMES = (
    *("physics", "biology", "medicine", "history", "geography", "economics", "law", "language"),
    *("music", "literature", "food", "travel", "sport", "computing", "engineering", "work"),
    *("family life", "education", "the environment", "art", "transport", "farming", "space"),
)
_LISTED = re.compile(r"^\s*(?:\d+[.)]|[-*])\s+(.+\?)\s*$", re.MULTILINE)


class QuestionWriter:
    """Has models write the agenda's batches of questions."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self.batches: dict[str, QuestionBatch] = {}
        """Those that were asked for, by work id."""
        self.failed: set[str | None] = set()

    def work_for(self, batch: QuestionBatch, agenda: Agenda, lead: Mapping[str, int]) -> list[Work]:
        """Return the call for what a batch lacks, unless it was made or its asker has left."""
        key = _ask_id(batch)
        if key in self.failed or key in self.batches or batch.asker not in lead:
            return []
        self.batches[key] = batch
        priority = agenda.index[batch.missing[0]] - len(agenda.questions) - lead[batch.asker]
        return [Work(key, batch.asker, "ask", priority)]

    def is_writing(self, batch: QuestionBatch) -> bool:
        return (key := _ask_id(batch)) in self.batches and key not in self.failed

    def prompt(self, work: Work) -> Prompt:
        return ask_prompt(self._setup, self.batches[work.id])

    def read(self, work: Work, reply: str, agenda: Agenda) -> list[QuestionAsked]:
        written = read_questions(self._setup, self.batches[work.id], reply)
        return [
            QuestionAsked(
                work_id=work.id,
                question=question,
                text=text,
                asker=work.model,
                category=category,
                index=agenda.index[question],
            )
            for question, (text, category) in written.items()
        ]


def _ask_id(batch: QuestionBatch) -> str:
    # Every usable reply shortens what is missing, so asking again comes to an end.
    return digest("ask", batch.asker, batch.missing)


def ask_prompt(setup: Setup, batch: QuestionBatch) -> Prompt:
    themes = random.Random(digest(setup.plan.seed, batch.asker)).sample(_THEMES, len(_THEMES))
    lap, first = divmod(batch.number * 2, len(themes))
    second = (first + 1 + lap % (len(themes) - 1)) % len(themes)
    wanted = [batch.categories[question] for question in batch.missing]
    text = fill(
        setup.templates["ask"],
        count=len(wanted),
        categories=wanted,
        theme=f"{themes[first]} or {themes[second]}",
        written=[batch.written[question] for question in sorted(batch.written)],
        date=setup.date,
    )
    category = {"type": "string", "enum": list(dict.fromkeys(wanted))}
    entry = object_of({"category": category, "question": {"type": "string"}})
    return Prompt(text, object_of({"questions": {"type": "array", "items": entry}}))


def read_questions(setup: Setup, batch: QuestionBatch, reply: str) -> dict[str, tuple[str, str]]:
    """Return the text and category for as many of the batch's missing ids as the reply fills."""
    known = {plain(category): category for category in spec_of(setup.plan).categories}
    offered = {text: known.get(plain(category)) for text, category in _offered(reply)}
    if not offered:
        raise Unreadable("the reply holds no questions")
    if len(fresh := offered.keys() - batch.written.values()) >= len(batch.missing):
        offered = {text: category for text, category in offered.items() if text in fresh}
    chosen: dict[str, tuple[str, str]] = {}
    for must_fit in (True, False):
        for question in batch.missing:
            wanted = batch.categories[question]
            fitting = [text for text in offered if not must_fit or offered[text] == wanted]
            if fitting and question not in chosen:
                chosen[question] = fitting[0], offered.pop(fitting[0]) or wanted
    return {question: chosen[question] for question in batch.missing if question in chosen}


def plain(category: str | None) -> str:
    """Return a category's name without its case and separators."""
    return re.sub(r"[\s_-]+", " ", category or "").strip().casefold()


def _offered(reply: str) -> Sequence[tuple[str, str | None]]:
    found = [entry for value in json_values(reply) for entry in _entries(value, None)]
    listed = [(text, None) for text in _LISTED.findall(without_thinking(reply))]
    return [
        (storable(text.strip()), category)
        for text, category in found or listed
        if re.search(r"\w", text) and not re.fullmatch(r"<[^<>]*>", text)
    ]


def _entries(value: object, category: str | None) -> Iterator[tuple[str, str | None]]:
    if isinstance(value, list):
        for item in value:
            yield from [(item, category)] if isinstance(item, str) else _entries(item, category)
    elif isinstance(value, dict):
        fields = {str(key).lower(): item for key, item in value.items()}
        if isinstance(stated := fields.get("category"), str):
            category = stated
        texts = [fields.get(key) for key in ("question", "text", "prompt")]
        if text := next((text for text in texts if isinstance(text, str)), None):
            yield text, category
        else:
            for key, item in fields.items():
                yield from _entries(item, category if key == "questions" else key)
