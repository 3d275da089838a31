"""A table as LaTeX that needs no package."""

import re
from collections.abc import Iterable, Sequence

from peerjury.report.cells import text_of
from peerjury.report.model import Table
from peerjury.report.render.plain import harmless
from peerjury.report.render.terminal import holds_figures

_ESCAPES = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "#$%&_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "–": r"\textendash{}",
        "†": r"\textdagger{}",
    }
)


def as_latex(title: str, table: Table, notes: Sequence[str]) -> str:
    """Return a float with the title as its caption, and the notes below the rows."""
    aligned = "".join("r" if holds_figures(table, at) else "l" for at in range(len(table.columns)))
    below = (_text(note) + r"\par" for note in (table.footnote, *notes) if note)
    lines = [
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{_text(title)}}}",
        r"\medskip",
        rf"\begin{{tabular}}{{{aligned}}}",
        r"\hline",
        _row(table.columns),
        r"\hline",
        *(_row(map(text_of, row)) for row in table.rows),
        r"\hline",
        r"\end{tabular}",
        r"\par\medskip\raggedright\footnotesize",
        *below,
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _row(cells: Iterable[str]) -> str:
    line = " & ".join(map(_text, cells))
    # The end of the row before would take a leading [ or * as its own argument.
    return ("{}" if line.lstrip().startswith(("[", "*")) else "") + line + r" \\"


def _text(text: str) -> str:
    escaped = " ".join(harmless(text).split()).translate(_ESCAPES)
    return re.sub("-(?=-)", "-{}", escaped)  # Or two hyphens become a dash.
