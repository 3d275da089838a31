"""A result as Markdown for a pull request."""

import re
from collections.abc import Iterable

from peerjury.report.cells import text_of
from peerjury.report.model import Block, Bullets, Heading, Paragraph, Part, Table, in_print
from peerjury.report.render.plain import harmless
from peerjury.report.render.terminal import holds_figures

_MARKUP = re.compile(r"[\\`*_\[\]|~#$!]|^[-+=](?![\d.])|(?<=\w):(?=//)|(?<=www)\.")
_NUMBERED = re.compile(r"^(\d+)([.)])(?=\s)")
_ISSUE = re.compile(r"(#|\bGH-)(?=\d)", re.IGNORECASE)
# An escaped @ would still notify that user on GitHub, and an escaped #1 link to that issue. With
# a word joiner after the sign, neither does.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u2060"})


def as_markdown(parts: Iterable[Part]) -> str:
    return "\n\n".join(map(_block, in_print(parts))) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"### {_literal(block.text)}"
        case Paragraph():
            return f"> **{_literal(block.text)}**" if block.warning else _literal(block.text)
        case Bullets():
            return "\n".join(f"- {_literal(item)}" for item in block.items)
        case Table():
            columns = range(len(block.columns))
            lines = [
                _row(map(_literal, block.columns)),
                _row("--:" if holds_figures(block, column) else ":--" for column in columns),
                *(_row(_literal(text_of(cell)) for cell in row) for row in block.rows),
            ]
            return "\n".join(lines) + (f"\n\n{_literal(block.footnote)}" if block.footnote else "")


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _literal(text: str) -> str:
    """Put text on one line, with nothing left in it that Markdown would act on."""
    escaped = _MARKUP.sub(r"\\\g<0>", " ".join(harmless(text).split()))
    escaped = _ISSUE.sub("\\1\u2060", escaped)
    return _NUMBERED.sub(r"\1\\\2", escaped).translate(_ENTITIES)
