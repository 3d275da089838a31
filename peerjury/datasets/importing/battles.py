"""Tables of battles: each row is a ballot of its own."""

from collections.abc import Iterator, Sequence
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from peerjury.datasets.importing.reimports import EarlierRows
from peerjury.datasets.readers import arrays
from peerjury.datasets.readers.answers import trial_numbers
from peerjury.datasets.readers.arrays import packed_records
from peerjury.datasets.tables.cells import TEXT
from peerjury.datasets.tables.files import WarningHandler
from peerjury.datasets.tables.rows import InputTable, first, keyword
from peerjury.events.base import without_nulls
from peerjury.events.errors import BadInput
from peerjury.events.schema import Record

WINNERS = {
    **dict.fromkeys(("modela", "left", "a"), "first"),
    **dict.fromkeys(("modelb", "right", "b"), "second"),
    **dict.fromkeys(("tie", "draw"), "tie"),
    **dict.fromkeys(("tiebothbad", "bothbad"), "both_bad"),
}
_TRIALS = ("trial_a", "trial_b")


def battle_records(
    table: InputTable, roles: pa.Array, earlier: EarlierRows, warn: WarningHandler
) -> Iterator[Record]:
    """Check a table of battles now, and return its ballots to be written later."""
    table.require("model_a", "model_b", "winner")
    one, other = (table.names(name, required=True) for name in ("model_a", "model_b"))
    questions = table.names("question")
    checked = {
        "question": questions,
        "judge": table.names("judge"),
        "role": roles,
        "mode": arrays.modes(table),
        "winner": _winners(table, one, other),
        "reason": table.column("reason"),
        "category": arrays.own_category(table, questions),
        "model_a": one,
        "model_b": other,
        **{name: trial_numbers(table, name if name in table else "trial") for name in _TRIALS},
        **arrays.rounds(table),
    }
    alone = pc.equal(one, other)
    if alone.true_count:
        row = first(alone)
        problem = (
            f"{table.place(row)}: {table.value('model_a', row)!r} battles itself "
            f"({alone.true_count:,} in all). Name two different models."
        )
        if not alone.false_count:
            raise BadInput(problem)
        warn(problem, "Such rows say nothing of any ranking, and are left out.")
        checked = {name: column.filter(pc.invert(alone)) for name, column in checked.items()}
    fresh = earlier.new_battles(table.path, checked, warn)
    decided = fresh["winner"].is_valid()
    won, lost = (pa.table(fresh).filter(rows) for rows in (decided, pc.invert(decided)))
    return chain(packed_records("Battles", won), map(_undecided, lost.to_pylist()))


def _winners(table: InputTable, one: pa.Array, other: pa.Array) -> pa.Array:
    typed = table.names("winner")
    # A bare "a" gives way to a model of that name; the documented keywords never do.
    models = {*one.dictionary.to_pylist(), *other.dictionary.to_pylist()}
    meant = table.mapped(
        "winner",
        lambda text: (
            None
            if len(text.strip()) == 1 and text.strip() in models
            else WINNERS.get(keyword(text))
        ),
    )
    if meant.null_count == typed.null_count:
        return meant
    by_name = [
        pc.if_else(pc.equal(typed, side), pa.scalar(winner, TEXT), pa.scalar(None, TEXT))
        for side, winner in ((one, "first"), (other, "second"))
    ]
    winners = pc.coalesce(meant.dictionary_decode(), *by_name)
    if winners.null_count > typed.null_count:
        row = first(pc.and_(winners.is_null(), typed.is_valid()))
        raise table.fault(
            row,
            f"the winner {table.value('winner', row)!r} is unknown. Write model_a, model_b, "
            "tie, tie (bothbad), left, right, or the name of one of the row's two models.",
        )
    return winners


def _undecided(row: Record) -> Record:
    models = row["model_a"], row["model_b"]
    lost = lost_ballot(without_nulls(row), models, "The table gives no winner.")
    return lost | {"trial": row["trial_a"]} if row["trial_a"] else lost


def lost_ballot(ballot: Record, subjects: Sequence[str], message: str) -> Record:
    return {
        "type": "WorkFailed",
        "model": ballot.get("judge", "unknown"),
        "step": "judge",
        **{key: ballot[key] for key in ("question", "mode", "role") if key in ballot},
        "subjects": list(subjects),
        "reason": "unreadable",
        "message": message,
        "retry": False,
    }
