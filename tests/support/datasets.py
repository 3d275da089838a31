"""A plan's tables, read as the events that a run would store."""

from pathlib import Path

from peerjury.datasets.readers.datasets import read_dataset
from peerjury.events.base import ignore_notice
from peerjury.events.plan.named_columns import NamedColumns
from peerjury.events.plan.table import UNMAPPED


def question_events(path, notice=ignore_notice, mapping=UNMAPPED, *, wanted=()):
    """`wanted` names the columns that templates show, or is None for a plan with a function."""
    named = NamedColumns(frozenset(wanted or ()), every=wanted is None)
    return read_dataset(Path(path), "questions", notice, mapping, named).events()


def answer_events(path, notice=ignore_notice, mapping=UNMAPPED, *, wanted=()):
    named = NamedColumns(frozenset(wanted))
    return read_dataset(Path(path), "answers", notice, mapping, named).events()
