"""Tables of scores, checked as columns and then written out as ballots."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from peerjury.datasets.columns import EXPORT_COLUMNS, PASS_COLUMNS, is_criterion
from peerjury.datasets.readers import arrays
from peerjury.datasets.readers.answers import trial_numbers
from peerjury.datasets.readers.arrays import CHUNK_ROWS, groups, records
from peerjury.datasets.tables.cells import CRITERION, TEXT
from peerjury.datasets.tables.files import WarningHandler
from peerjury.datasets.tables.rows import (
    EXPORT_MARK,
    InputTable,
    first,
    listed,
    read_number,
)
from peerjury.events.errors import BadInput
from peerjury.events.schema import Record
from peerjury.projections.common.criterion_names import FAULT, QUALITY

Scale = tuple[float, float]
Judged = dict[tuple[object, ...], tuple[str, ...]]
"""The models that each judge has scored on each question, once for every time."""

_BALLOT_KEY = ("question", "judge", "mode", "role", "experiment", "round")
_MARK_FIELDS = (
    *("model", "trial", "score", "rejected", "position"),
    *("reason", "flags", "masked", "anchor"),
)


def ballot_key(record: Record) -> tuple[object, ...]:
    return *map(record.get, _BALLOT_KEY), record["marks"][0].get("trial") if record[
        "marks"
    ] else None


def spell(scale: Scale) -> str:
    return f"{scale[0]:.15g}:{scale[1]:.15g}"


def read_scale(text: str) -> Scale:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        low = high = math.nan
    if not (low < high and math.isfinite(high - low)):
        raise BadInput(f"{text[:40]!r} is not a scale. Write LOW:HIGH, lowest first, such as 0:10.")
    return low, high


def _check_scale(
    place: str, valid: int, outside: NDArray[np.float64], unreadable: int, scale: Scale
) -> None:
    """Refuse a file most of whose scores would be left out."""
    if (invalid := len(outside) + unreadable) <= valid:
        return
    counted = f"{place}: {invalid:,} of {invalid + valid:,} scores"
    if len(outside) < unreadable:
        raise BadInput(
            f"{counted} are not numbers on the scale {spell(scale)}. Write them in plain digits, "
            "or give the right --scale LOW:HIGH."
        )
    raise BadInput(
        f"{counted} are outside the scale {spell(scale)} (from {np.min(outside):g} to "
        f"{np.max(outside):g}), so --scale is probably wrong. Give it as --scale LOW:HIGH."
    )


def score_range(tables: Iterable[InputTable]) -> Scale | None:
    """Return the lowest and the highest score in some tables, if they have any."""
    found = [v[np.isfinite(v)] for v in (table.scores()[0] for table in tables)]
    found = [values for values in found if len(values)]
    return (min(map(np.min, found)), max(map(np.max, found))) if found else None


def check_assumed(table: InputTable, scale: Scale) -> None:
    """Refuse scores off a scale that nobody stated, unless they pass for slips of the hand.

    A 0 on a scale from 1 never does: it is a real score, and the rest look better without it.
    """
    values, _ = table.scores(scale)
    finite = np.isfinite(values)
    off = finite & ((values < scale[0]) | (values > scale[1]))
    if ((values >= 0) & (values < scale[0])).any() or off.sum() > max(2, finite.sum() // 100):
        raise table.fault(
            int(off.argmax()),
            f"{off.sum():,} of {finite.sum():,} scores are outside the scale {spell(scale)} that "
            f"was assumed; they go from {values[finite].min():g} to {values[finite].max():g}. Give "
            f"the right --scale LOW:HIGH, or --scale {spell(scale)} to count them as missing.",
        )


def by_scale(table: InputTable, usual: Scale) -> dict[Scale, InputTable]:
    """Part an export's rows by the scale that each states. Any other table has the usual one."""
    if EXPORT_MARK not in table or "scale" not in table:
        return {usual: table}
    stated = table.names("scale", required=True)
    spellings: dict[Scale, list[str]] = {}
    for text in stated.dictionary.to_pylist():
        try:
            spellings.setdefault(read_scale(text), []).append(text)
        except BadInput as error:
            raise table.fault(listed(stated).index(text), str(error)) from None
    return {
        scale: table.only(pc.is_in(stated, pa.array(texts, TEXT)))
        for scale, texts in spellings.items()
    }


def score_columns(
    table: InputTable, scale: Scale, roles: pa.Array, warn: WarningHandler
) -> pa.Table:
    """Check a table of scores. One that is off the scale or unreadable is kept as `rejected`."""
    table.require("question", "judge", "model", "score")
    typed_by_hand = EXPORT_MARK not in table
    named = {name: table.names(name, required=typed_by_hand) for name in ("question", "judge")}
    values, unreadable = table.scores(scale)
    valid = (values >= scale[0]) & (values <= scale[1])
    outside = ~valid & np.isfinite(values)
    typed = pc.utf8_trim_whitespace(pc.if_else(valid, pa.scalar(None, TEXT), table.column("score")))
    invalid = pc.not_equal(typed, "").fill_null(False)
    if invalid.true_count:
        row = first(invalid)
        example = f"{table.place(row)} has the score {table.value('score', row)!r}"
        _check_scale(example, int(valid.sum()), values[outside], int(unreadable.sum()), scale)
        warn(
            f"{example}, which is out of the scale {spell(scale)} or unreadable "
            f"({invalid.true_count:,} in all). Correct it, or check --scale.",
            "Such scores are left out and counted as invalid, never clamped.",
        )
    rejected = pc.if_else(invalid, typed, None if typed_by_hand else table.column("rejected"))
    checked = {
        **named,
        "model": table.names("model", required=True),
        "category": arrays.own_category(table, named["question"]),
        "mode": arrays.modes(table),
        "role": roles,
        **arrays.rounds(table),
        "ballot": table.names(EXPORT_MARK if EXPORT_MARK in table else "ballot"),
        "trial": trial_numbers(table),
        "repeat": table.amounts("repeat", whole=True),
        "score": pa.array(values, mask=~valid),
        "rejected": rejected.dictionary_encode(),
        "position": table.amounts("position", least=1, whole=True),
        "reason": table.column("reason"),
        "flags": table.names("failure_categories"),
        "masked": arrays.truths(table, "masked"),
        "anchor": arrays.truths(table, "anchor"),
        "weights": _weights(table),
        **_criteria(table, scale, warn),
    }
    return pa.table({name: c for name, c in checked.items() if c.null_count < len(c)})


def _weights(table: InputTable) -> pa.Array:
    weights = table.names("weights") if EXPORT_MARK in table else pa.nulls(len(table))
    for text in weights.dictionary.to_pylist() if weights.null_count < len(weights) else ():
        try:
            _named_values(text)
        except (ValueError, TypeError, AttributeError, RecursionError, OverflowError):
            row = listed(weights).index(text)
            raise table.fault(
                row, f"{text[:60]!r} is not a JSON object of weights. Fix it."
            ) from None
    return weights


def _named_values(text: str) -> list[Record]:
    pairs = [{"name": name, "value": float(value)} for name, value in json.loads(text).items()]
    json.dumps(pairs, allow_nan=False, ensure_ascii=False).encode()
    return pairs


def _with_pass_flag(table: InputTable) -> InputTable:
    """Make a column that says whether each answer passed the criterion `pass`, of 1 or 0."""
    for column in filter(table.__contains__, PASS_COLUMNS):
        flags = table.verdicts(column)
        others = [text for text in flags.dictionary.to_pylist() if text not in ("0", "1")]
        if len(others) < len(flags.dictionary) and not any(map(read_number, others)):
            return table.with_columns({"pass": listed(flags)}, without=[column])
        if column == "pass":
            break
    return table


def _as_shares(table: InputTable, column: str, top: float) -> InputTable:
    """Read true as 1 and 92% as 0.92, in a column such as `safe` or `faithfulness`."""
    if not (QUALITY.search(column) or FAULT.search(column)):
        return table
    cells = table.verdicts(column)
    others = [text for text in cells.dictionary.to_pylist() if text not in ("0", "1")]
    if any(read_number(text, top) for text in others):
        return table
    percents = {text: read_number(text.strip()[:-1]) for text in others if "%" in text.strip()[-1:]}
    shares = {text: f"{value / 100:.12g}" for text, value in percents.items() if value is not None}
    return table.with_columns({column: [shares.get(text, text) for text in listed(cells)]})


def _criteria(table: InputTable, scale: Scale, warn: WarningHandler) -> dict[str, pa.Array]:
    criteria = {}
    table = table if EXPORT_MARK in table else _with_pass_flag(table)
    for column in filter(is_criterion, table.cells.column_names):
        if column in EXPORT_COLUMNS and EXPORT_MARK in table:
            continue
        values, unreadable = _as_shares(table, column, scale[1]).numbers(column, out_of=scale[1])
        if np.isfinite(values).sum() <= unreadable.sum():
            continue
        if unreadable.any():
            row = int(unreadable.argmax())
            warn(
                f"{table.place(row)}: the criterion {column} is {table.value(column, row)!r}, "
                f"not a number ({unreadable.sum():,} in all). Correct it, or leave it empty.",
                "Such cells are left out.",
            )
        name = column.removeprefix(CRITERION) if EXPORT_MARK in table else column
        criteria[CRITERION + name] = pa.array(values, mask=~np.isfinite(values))
    return criteria


class ScoredBallots:
    """The rows of some tables of scores, gathered into ballots in order of first appearance.

    Where a judge scores one answer again, the nth time is on the nth repeat of that ballot.
    """

    def __init__(self, tables: Sequence[pa.Table], judged: Judged) -> None:
        table = pa.concat_tables(tables, promote_options="default")
        self._columns = {name: _whole(table[name]) for name in table.column_names}
        self._judged = judged
        if "trial" in self._columns:  # The log leaves out a trial of 0.
            trial = self._columns["trial"]
            self._columns["trial"] = pc.if_else(pc.equal(trial, 0), None, trial)
        # Without ballot ids, each trial's answers are taken to have been shown together.
        apart = "ballot" if "ballot" in self._columns else "trial"
        together = pa.array(groups(*self._some((*_BALLOT_KEY, apart, "repeat")).values()))
        self._times = _occurrences(groups(together, *self._some(("model", "trial")).values()))
        ballots = groups(together, pa.array(self._times))
        keys = [ballots]
        if "position" in self._columns:
            keys.insert(0, self._columns["position"].fill_null(2**31 - 1).to_numpy())
        self._order = np.lexsort(keys)
        self._sizes = np.bincount(ballots)
        self.repeated = int(np.count_nonzero(self._times))
        """The rows that score an answer again; those of the run are added as they are written."""

    def __iter__(self) -> Iterator[Record]:
        ends = np.cumsum(self._sizes)
        done = 0
        while done < len(ends):
            start = ends[done] - self._sizes[done]
            until = max(int(np.searchsorted(ends, start + CHUNK_ROWS)), done + 1)
            sizes = self._sizes[done:until]
            heads = self._order[ends[done:until] - sizes]
            marks = self._marks(self._order[start : ends[until - 1]])
            ballots = records(
                self._some((*_BALLOT_KEY, "category", "repeat", "weights"), heads),
                type="JudgmentCast",
            )
            for ballot, size, time in zip(
                ballots, sizes.tolist(), self._times[heads].tolist(), strict=True
            ):
                ballot["marks"] = list(islice(marks, size))
                if repeat := ballot.pop("repeat", 0) + time + self._earlier(ballot):
                    ballot["repeat"] = repeat
                if "weights" in ballot:
                    ballot["weights"] = _named_values(ballot["weights"])
                yield ballot
            done = until

    def _earlier(self, ballot: Record) -> int:
        if not self._judged or not (models := self._judged.get(ballot_key(ballot))):
            return 0
        counts = Counter(models)
        self.repeated += sum(mark["model"] in counts for mark in ballot["marks"])
        return max(counts[mark["model"]] for mark in ballot["marks"])

    def _marks(self, rows: NDArray[np.intp]) -> Iterator[Record]:
        marks = list(records(self._some(_MARK_FIELDS, rows)))
        if "flags" in self._columns:
            for mark in marks:
                if flags := arrays.split_list(mark.pop("flags", "")):
                    mark["flags"] = flags
        criteria = sorted(name for name in self._columns if name.startswith(CRITERION))
        for column, values in self._some(criteria, rows).items():
            name = column.removeprefix(CRITERION)
            for mark, value in zip(marks, listed(values), strict=True):
                if value is not None:
                    mark.setdefault("criteria", []).append({"name": name, "value": value})
        return iter(marks)

    def _some(
        self, names: Sequence[str], rows: NDArray[np.intp] | None = None
    ) -> Mapping[str, pa.Array]:
        present = {name: self._columns[name] for name in names if name in self._columns}
        return present if rows is None else {name: c.take(rows) for name, c in present.items()}


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _occurrences(numbers: NDArray[np.int64]) -> NDArray[np.int64]:
    """Count, for each row, the earlier rows of its group."""
    times = np.zeros(len(numbers), np.int64)
    sizes = np.bincount(numbers)
    if len(sizes) < len(numbers):
        starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
        times[np.argsort(numbers, kind="stable")] = np.arange(len(numbers)) - starts
    return times
