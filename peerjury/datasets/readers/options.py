"""Multiple choice: the options go into the question's text, and the reference becomes a letter."""

import json
import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from string import ascii_lowercase, ascii_uppercase

from peerjury.datasets.tables.cells import as_text
from peerjury.datasets.tables.lists import printed_list
from peerjury.datasets.tables.rows import InputTable
from peerjury.events.base import Notice, digest, storable

Options = tuple[str, ...]

_LISTS = ("options", "choices")
_SERIES = [
    [f"{prefix}{mark}" for mark in marks]
    for prefix in ("", "option_", "choice_", "answer_")
    for marks in (ascii_lowercase, range(27), range(1, 27))
    if prefix or marks is ascii_lowercase
]
# Single letters are left out, or a row whose options are a, b and c would pass for the header.
OPTION_COLUMNS = (*_LISTS, *(name for series in _SERIES[1:] for name in series[:10]))
_DISTRACTOR = re.compile(r"((incorrect|wrong)_?(answer|option|choice)|distractor)_?\d+")


def with_options(table: InputTable, text: str, notice: Notice) -> InputTable:
    """Put the options under the column `text`, so that whoever sees a question sees them too."""
    if text in table and not _option_columns(table):
        table = _with_distractors(table, text)
    columns = _option_columns(table)
    if not columns or text not in table:
        return table
    options = _options(table, columns)
    changed = {
        text: list(map(_shown, table.texts(text), options)),
        "reference": _lettered_references(table, options, notice),
    }
    return table.with_columns(changed, without=columns)


def _with_distractors(table: InputTable, text: str) -> InputTable:
    """Make options of the right answer and the wrong ones, as GPQA and SciQ give them.

    Their order is a hash of the question, so it hides the key and is the same on every run.
    """
    wrong = list(filter(_DISTRACTOR.fullmatch, table.cells.column_names))
    if not wrong:
        return table
    table = table.aliased({"reference": ["correct_answer"]})
    table.require("reference")
    table.names("reference", required=True)
    options, keys = [], []
    for asked, *cells in zip(*map(table.texts, (text, "reference", *wrong)), strict=True):
        given = [cell.strip() for cell in cells if cell and cell.strip()]
        shown = [option for _, option in sorted({(digest(asked, each), each) for each in given})]
        options.append(json.dumps(shown) if shown[1:] else None)
        keys.append(chr(ord("A") + shown.index(given[0])) if shown[1:] else given[0])
    return table.with_columns({"options": options, "reference": keys}, without=wrong)


def _shown(text: str | None, options: Options) -> str | None:
    if not (text and text.strip() and options):
        return text
    return "\n".join([text.strip(), "", *map("{}. {}".format, ascii_uppercase, options)])


def _option_columns(table: InputTable) -> list[str]:
    """Name the column that holds a list, or the columns that hold an option each."""
    for name in _LISTS:
        if name in table:
            return [name]
    runs = (list(takewhile(table.__contains__, series)) for series in _SERIES)
    found = next((run for run in runs if len(run) > 1), [])
    # With no key beside them, `answer_1` and `answer_2` may both be right, and must stay unseen.
    return [] if found and found[0].startswith("answer_") and "reference" not in table else found


def _options(table: InputTable, columns: Sequence[str]) -> list[Options]:
    """Return each row's options; an open question has none."""
    found = []
    for row, cells in enumerate(zip(*map(table.texts, columns), strict=True)):
        try:
            found.append(_tidied(cells if len(cells) > 1 else _split(cells[0] or "")))
        except (ValueError, SyntaxError, RecursionError):
            raise table.fault(
                row,
                f"{table.value(columns[0], row)!r} does not give 2 to 26 options without a gap. "
                'Write them as ["Iron", "Neon"], or in columns named A, B and so on.',
            ) from None
    return found


def any_of(targets: Sequence[object]) -> str:
    """Write the reference that accepts any one of these answers."""
    return "One of: " + " | ".join(map(str, targets)) if targets[1:] else str(targets[0])


def _split(cell: str) -> Sequence[object]:
    cell = cell.strip()
    try:
        value = json.loads(cell)
    except ValueError:
        if (items := printed_list(cell)) is not None:
            return items
        if not cell.startswith(("[", "{")):
            return cell.split(next((mark for mark in "\n|" if mark in cell), ";"))
        raise
    if isinstance(value, dict):
        if isinstance(value.get("text"), list):  # Beside a list of labels, as in ARC.
            return list(value["text"])
        if {key.upper() for key in value} == set(ascii_uppercase[: len(value)]):
            return [value[key] for key in sorted(value, key=str.upper)]
    if not isinstance(value, list):
        raise ValueError
    return [item.get("text") if isinstance(item, dict) else item for item in value]


def _tidied(items: Sequence[object]) -> Options:
    texts = [storable(as_text(item) or "").strip() for item in items]
    # An object may say which option is right, so none is ever shown.
    if any(isinstance(item, dict) for item in items):
        raise ValueError
    while texts and not texts[-1]:
        texts.pop()
    if len(texts) == 1 or len(texts) > len(ascii_uppercase) or not all(texts):
        raise ValueError
    lettered = [
        re.fullmatch(rf"\(?{letter}(?:\)|[.:]\s)\s*(\S.*)", text, re.I | re.S)
        for letter, text in zip(ascii_uppercase, texts, strict=False)
    ]
    return tuple(match[1] for match in lettered if match) if all(lettered) else tuple(texts)


def _lettered_references(
    table: InputTable, options: Sequence[Options], notice: Notice
) -> list[str | None]:
    """Return the references, with an option's text or number turned into the letter shown.

    The whole column decides how it is read, since "2" can be an option's text or its number.
    """
    references = [(text or "").strip() or None for text in table.texts("reference")]
    keyed = {row: key for row, key in enumerate(references) if key and options[row]}
    keyed = {row: key for row, key in keyed.items() if not key.startswith(("One of: ", "All of: "))}

    def places(names: Callable[[Options], Sequence[str]]) -> dict[int, int]:
        listings = {row: [name.casefold() for name in names(options[row])] for row in keyed}
        return {
            row: listings[row].index(key.casefold())
            for row, key in keyed.items()
            if key.casefold() in listings[row]
        }

    letters = places(lambda shown: ascii_uppercase[: len(shown)])
    texts = places(lambda shown: shown)
    from_0 = places(lambda shown: [str(n) for n in range(len(shown))])
    from_1 = places(lambda shown: [str(n + 1) for n in range(len(shown))])
    chosen = max(letters, texts, from_0, from_1, key=len)
    if chosen is from_0 and len(from_0) == len(from_1):
        if not (table.named and table.named.old_run):  # Such a run must still finish.
            raise table.fault(
                next(iter(from_0)),
                "the references are numbers of options, and nothing shows whether 1 is A or B. "
                "Write the right option's letter or its text instead.",
            )
        notice(
            f"{table.path}: the references are numbers of options, and were counted from 0, so "
            "that 1 is B. If 1 is A, write letters instead."
        )
    if chosen is letters or chosen is texts:
        chosen = texts | letters | chosen
    for row, place in chosen.items():
        references[row] = ascii_uppercase[place]
    if stray := [row for row in keyed if row not in chosen]:
        notice(
            f"{table.place(stray[0])}: the reference {table.value('reference', stray[0])!r} names "
            f"none of the options ({len(stray):,} in all). Write the right option's letter."
        )
    return references
