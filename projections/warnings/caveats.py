"""Warnings about what a run was given, and about what its judges were shown."""

from collections.abc import Iterator

from peerjury.events.ballots import NO_MEDIA
from peerjury.events.schema import AnswerId, StoredWarning
from peerjury.projections.common.copies import copied_questions
from peerjury.projections.tables import Tables
from peerjury.projections.warnings.traces import with_unseen_media, without_request


def caveats(tables: Tables) -> list[StoredWarning]:
    """Return the warnings that the log holds or implies, each once."""
    lists = [opening.get("warnings", ()) for opening in tables.openings]
    lists += tables.read("imports", ["warnings"])["warnings"].to_pylist()
    stored = (
        StoredWarning(text=each["text"], blocks=bool(each.get("blocks")))
        for warnings in lists
        for each in warnings
    )
    return list(dict.fromkeys([*stored, *_unseen(tables), *_copies(tables)]))


def blocking_caveats(tables: Tables) -> list[str]:
    """Return the warnings under which no gate may pass."""
    return [each.text for each in caveats(tables) if each.blocks]


def answers_with_media(tables: Tables) -> set[AnswerId]:
    """Return the answers whose media the run's judges could not be shown."""
    if not _judges_live(tables):
        return set()
    return {AnswerId(**row) for row in with_unseen_media(tables).to_pylist()}


def _judges_live(tables: Tables) -> bool:
    called = "judge" in tables.read("calls", ["step"])["step"].unique().to_pylist()
    return called or NO_MEDIA in tables.read("failures", ["reason"])["reason"].unique().to_pylist()


def _copies(tables: Tables) -> Iterator[StoredWarning]:
    if found := copied_questions(tables):
        yield StoredWarning(
            text=f"The {found[0]:,} questions are copies of only {found[1]:,}, so every interval "
            "is too narrow, and no lead or pass is claimed. Give each question once, and repeat "
            "it as trials.",
            blocks=True,
        )


def _unseen(tables: Tables) -> Iterator[StoredWarning]:
    if pictured := answers_with_media(tables):
        question, model, _ = min(pictured)
        yield StoredWarning(
            text=f"Judges were not shown the images or other media in {len(pictured):,} of the "
            f"answers, such as {model}'s to {question!r}.",
            blocks=True,
        )
    if tables.kind == "jury" and _judges_live(tables) and (bare := without_request(tables)):
        yield StoredWarning(
            text=f"Jurors saw the answer but not what was asked, for {len(bare):,} of the "
            f"questions, such as {min(bare)!r}. Put the question in a column `question_text`."
        )
