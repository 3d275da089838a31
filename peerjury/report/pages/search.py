"""Searching a whole log for what its evidence shows.

`assets/search.js` does the same to the part that a page holds. A test keeps the two alike.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerjury.projections.scores.coded import Codes, Mask, codes
from peerjury.report.pages.question_view import shown_answer
from peerjury.report.pages.rows import AUTHORS, UNASKED, Rows

ALIKE = ("'‘’ʼ", '"“”„', "-‐‑–—−")
"""Characters that a reader takes for one another."""
_MARKS = "*`"
"""Markdown's, which a reader of the rendered text does not see."""
_SPACE = r"[\s\p{Z}]+"
_EVENT = re.compile(r"#([0-9]{1,15})")
_OF_BALLOTS = ("judge", "mode", "slot", "bias", "kind")
_KINDS = {"marks": "scores", "battles": "battles"}
_ORIGIN = "origin.source origin.version"
_TEXTS = {
    "questions": "text category asker system context reference earlier_references rubric "
    "metadata.name metadata.value",
    "evidence": "query sources.title sources.url sources.text",
    "failures": f"model message {_ORIGIN}",
    "answers": f"model text context cited {_ORIGIN} claims.metric claims.value claims.cited "
    "claims.denominator claims.source claims.reason",
    "marks": "judge model reason standing rejected flags criteria.name",
    "battles": "judge model_a model_b reason standing",
}


@dataclass(frozen=True)
class Found:
    questions: list[str]
    rows: dict[str, Mask]
    """For each table, the rows that the reader is after."""


def pattern(text: str) -> str:
    """Return an expression for the words, whatever their quotes, spaces and emphasis."""
    parts: list[str] = []
    for last, char in pairwise(" " + " ".join(text.split())):
        if parts and not {last, char} & set(_MARKS) and not (last + char).isalnum():
            parts.append(f"[{_MARKS}]*")
        alike = next((each for each in ALIKE if char in each), None)
        escaped = f"\\{char}" if char in r"\^$.*+?()[]{}|" else char
        parts.append(_SPACE if char == " " else f"[{alike}]" if alike else escaped)
    return "".join(parts) + (r"\b" if _EVENT.fullmatch(text.strip()) else "")


def find(rows: Rows, keys: Sequence[str], search: Mapping[str, str]) -> Found:
    """Return the questions, among `keys`, in which anything passes every filter."""
    search = {name: value for name, value in search.items() if value.strip()}
    place = {name: codes(table["question"], keys) for name, table in rows.items()}

    def holding(name: str, mask: Mask) -> Mask:
        return np.bincount(place[name][mask], minlength=len(keys)) > 0

    hit = {name: _hits(rows, name, search) for name in rows}
    asked = np.logical_or.reduce(
        [holding(name, hit[name]) for name in ("questions", "evidence", "failures")]
    )
    if "text" in search and "event" not in search:
        ids = pa.array([None if key.startswith(UNASKED) else key for key in keys], pa.string())
        asked |= _matches(ids, search["text"])
    wanted = _wanted(rows, place, asked, hit, search)
    found = {name: holding(name, mask) for name, mask in wanted.items()}
    kept = np.logical_or.reduce(list(found.values()))
    sides = _sides(search)
    if "opponent" in search:
        own = {name: wanted[name] for name in ("answers", "marks")}
        own["failures"] = wanted["failures"] & _is(rows["failures"]["step"], "answer")
        given = [
            np.logical_or.reduce([holding(n, own[n] & _is(rows[n]["model"], side)) for n in own])
            for side in sides
        ]
        kept = found["battles"] | np.logical_and.reduce(given)
    if not sides and search.keys().isdisjoint(_OF_BALLOTS):
        kept |= asked
    if "question" in search:
        kept &= np.array([key == search["question"] for key in keys], np.bool_)
    if "asker" in search:
        kept &= holding("questions", _is(rows["questions"]["asker"], search["asker"]))

    def in_category(category: str) -> Mask:
        named = ("questions", *AUTHORS)
        held = [holding(name, _is(rows[name]["category"], category)) for name in named]
        return np.asarray(np.any(held, 0))

    if "category" in search:
        kept &= in_category(search["category"])
    if by := search.get("by"):
        value = search.get("value", "")
        within = holding("questions", _in_slice(rows["questions"], by, value))
        kept &= within | in_category(value) if by == "category" else within
    return Found(
        list(compress(keys, kept)),
        {name: mask & kept[place[name]] for name, mask in wanted.items()},
    )


def _in_slice(questions: pa.Table, by: str, value: str) -> Mask:
    cells = questions["metadata"].combine_chunks()
    names, values = (pc.struct_field(cells.flatten(), each) for each in ("name", "value"))
    owners = pc.list_parent_indices(cells).to_numpy()[_is(names, by) & _is(values, value)]
    return np.isin(np.arange(len(questions)), owners)


def _sides(search: Mapping[str, str]) -> list[str]:
    return [search[name] for name in ("model", "opponent") if name in search]


def _wanted(
    rows: Rows,
    place: Mapping[str, Codes],
    asked: Mask,
    hit: Mapping[str, Mask],
    search: Mapping[str, str],
) -> dict[str, Mask]:
    """Words found in a question hold for all that is in it, and in an answer for its ballots."""
    models = sorted(pc.unique(rows["answers"]["model"].filter(hit["answers"])).to_pylist())

    def answer(name: str, author: str) -> Codes:
        return place[name] * np.int64(len(models) + 1) + codes(rows[name][author], models) + 1

    answers = answer("answers", "model")[hit["answers"]]
    sides, wanted = _sides(search), {}
    for name in ("failures", "answers", *AUTHORS):
        table, authors = rows[name], AUTHORS.get(name, ["model"])
        mask = asked[place[name]] | hit[name]
        if name != "failures" and not mask.all():
            for author in authors:
                mask |= np.isin(answer(name, author), answers)
        if name == "battles":
            for side in sides:
                mask &= _is(table["model_a"], side) | _is(table["model_b"], side)
        elif sides:
            mask &= _is(table["model"], *sides)
        passes = _passes(table, name, search) if name in AUTHORS else None
        wanted[name] = mask & (search.keys().isdisjoint(_OF_BALLOTS) if passes is None else passes)
    return wanted


def _passes(ballots: pa.Table, name: str, search: Mapping[str, str]) -> Mask:
    mask = np.full(len(ballots), search.get("kind", _KINDS[name]) == _KINDS[name])
    if "judge" in search:
        mask &= _is(ballots["judge"], search["judge"], search.get("peer", search["judge"]))
    if "mode" in search:
        mask &= _is(ballots["mode"], search["mode"])
    if "bias" in search:
        mask &= _mask(pc.match_substring(ballots["bias"], search["bias"]))
    if "slot" in search and name == "marks":
        mask &= _is(ballots["position"].cast(pa.string()), search["slot"])
    return mask


def _hits(rows: Rows, name: str, search: Mapping[str, str]) -> Mask:
    """Tell which rows hold the words sought, or are the event."""
    table, text = rows[name], search.get("text", "").strip()
    if "event" in search:
        return _is(table["seq"].cast(pa.string()), search["event"])
    if not text:
        return np.ones(len(table), np.bool_)
    event = _EVENT.fullmatch(text)
    found: Mask = table["seq"].to_numpy() == (int(event[1]) if event else 0)
    for path in _TEXTS[name].split():
        title, _, field = path.partition(".")
        laid_out = title == "text" and name == "answers"
        column = _as_shown(table, rows["questions"]) if laid_out else table[title].combine_chunks()
        owner = np.arange(len(table))
        if pa.types.is_list(column.type):
            owner, column = pc.list_parent_indices(column).to_numpy(), column.flatten()
        found[owner[_matches(pc.struct_field(column, field) if field else column, text)]] = True
    return found


def _as_shown(answers: pa.Table, questions: pa.Table) -> pa.Array:
    """A reader sees all of a trace and of several turns, where `text` has only the last words."""
    several = questions.filter(pc.greater(pc.list_value_length(questions["turns"]), 1))
    turns = dict(zip(several["question"].to_pylist(), several["turns"].to_pylist(), strict=True))
    texts = answers["text"].combine_chunks()
    special = _mask(pc.greater(pc.list_value_length(answers["messages"]), 0))
    special |= _mask(answers["old_trace"])
    special |= _is(answers["question"], *turns)
    shown = [
        shown_answer(row, turns.get(row["question"], ()))
        for row in answers.filter(special).to_pylist()
    ]
    return pc.replace_with_mask(texts, special, pa.array(shown, pa.string()))


def _matches(column: pa.Array, text: str) -> Mask:
    return _mask(pc.match_substring_regex(column, pattern(text), ignore_case=True))


def _is(column: pa.ChunkedArray, *values: str) -> Mask:
    return _mask(pc.is_in(column, pa.array(values, pa.string())))


def _mask(truths: pa.Array | pa.ChunkedArray) -> Mask:
    return np.array(truths.fill_null(False), np.bool_)
