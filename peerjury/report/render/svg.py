"""A report's charts as standalone SVG. A page draws the same parts, but needs a browser to."""

import math
import textwrap
from collections.abc import Callable, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from rich.cells import cell_len

from peerjury.report.cells import Span, text_of
from peerjury.report.charts import Heat, Point, Scatter
from peerjury.report.model import Table
from peerjury.report.render.plain import harmless

_INK, _MUTED, _LINE, _WASH = "#191d24", "#5a6370", "#e2e4e3", "#f2f3f1"
_ACCENT, _HIGH, _LOW = "#1d56c4", "#5b9bf0", "#f0954a"
_MARGIN, _TOP, _ROW = 16, 48, 24
_LETTER = 7.2
"""A generous width for a character, since the reader's font is not known."""
_BAND = {"stroke_width": 5, "stroke_opacity": 0.35}
_NOT_IN_XML = str.maketrans("\ufffe\uffff", "\ufffd\ufffd")

_Position = Callable[[float], float]


def as_svg(title: str, chart: Table | Scatter | Heat, notes: Sequence[str]) -> str:
    """Draw a scatter plot, a heat map, or a table with a column of intervals."""
    svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img"})
    SubElement(svg, "title").text = _plain(title)
    _add(svg, "rect", width="100%", height="100%", fill="white")
    _write(svg, title, _MARGIN, 22, font_size=14, font_weight="bold")
    if isinstance(chart, Table):
        (width, height), note = _intervals(svg, chart), chart.footnote
    else:
        width, height = _heat(svg, chart) if isinstance(chart, Heat) else _scatter(svg, chart)
        note = chart.note
    width = math.ceil(max(width, 1.2 * _width(title) + _MARGIN, 480) + _MARGIN)
    for each in (note, *notes):
        for line in textwrap.wrap(each, int((width - 2 * _MARGIN) / 5.8)):
            height += 15
            _write(svg, line, _MARGIN, height, fill=_MUTED, font_size=11)
    height = math.ceil(height + _MARGIN)
    svg.attrib |= {"width": str(width), "height": str(height), "viewBox": f"0 0 {width} {height}"}
    svg.attrib |= {"font-family": "Helvetica, Arial, sans-serif", "font-size": "12", "fill": _INK}
    return tostring(svg, encoding="unicode") + "\n"


def _intervals(svg: Element, table: Table) -> tuple[float, float]:
    left, bottom = float(_MARGIN), _TOP + _ROW * (len(table.rows) + 0.5)
    heights = [_TOP + _ROW * place for place in range(1, len(table.rows) + 1)]
    for name, cells in zip(table.columns, zip(*table.rows, strict=True), strict=True):
        if spans := [(c, y) for c, y in zip(cells, heights, strict=True) if isinstance(c, Span)]:
            ends = [x for span, _ in spans for x in (span.value, span.low, span.high)]
            x, ticks = _axis([end for end in ends if end is not None], left + 16, left + 276)
            for tick in ticks:
                label = f"{100 * tick:g}%" if table.axis == "percent" else f"{tick:g}"
                _line(svg, x(tick), _TOP + _ROW / 2, x(tick), bottom, _LINE)
                _write(svg, label, x(tick), _TOP, fill=_MUTED, text_anchor="middle")
            for span, y in spans:
                if span.low is not None and span.high is not None:
                    _line(svg, x(span.low), y, x(span.high), y, _ACCENT, **_BAND)
                if span.value is not None:
                    _dot(svg, x(span.value), y, strong=span.strong)
            left += 310
            continue
        _write(svg, name, left, _TOP, fill=_MUTED)
        for cell, y in zip(cells, heights, strict=True):
            _write(svg, text_of(cell), left, y)
        left += max(map(_width, [name, *map(text_of, cells)])) + 14
    return left, bottom + 6


def _scatter(svg: Element, chart: Scatter) -> tuple[float, float]:
    left, right, top, bottom = 64, 600, _TOP + 20, _TOP + 340
    across = [point.x for point in chart.points]
    ends = [end for p in chart.points for end in (p.y, p.low, p.high) if end is not None]
    log = min(across) > 0 and max(across) / min(across) > 20
    (x, x_ticks), (y, y_ticks) = _axis(across, left, right, log=log), _axis(ends, bottom, top)
    for tick in y_ticks:
        _line(svg, left, y(tick), right, y(tick), _LINE)
        _write(svg, f"{tick:g}", left - 10, y(tick), fill=_MUTED, text_anchor="end")
    for tick in x_ticks:
        _line(svg, x(tick), top, x(tick), bottom, _LINE)
        _write(svg, f"{tick:g}", x(tick), bottom + 16, fill=_MUTED, text_anchor="middle")
    _write(svg, chart.y, _MARGIN, _TOP, fill=_MUTED)
    label = f"{chart.x} (log scale)" if log else chart.x
    _write(svg, label, right, bottom + 36, fill=_MUTED, text_anchor="end")
    if best := sorted((p.x, p.y) for p in chart.points if p.strong and chart.front):
        steps = "".join(f"H{x(a):.1f}V{y(b):.1f}" for a, b in best[1:])
        path = f"M{x(best[0][0]):.1f},{y(best[0][1]):.1f}{steps}"
        _add(svg, "path", d=path, fill="none", stroke=_ACCENT, stroke_dasharray="3 3")
    for point in chart.points:
        if point.low is not None and point.high is not None:
            colour = _ACCENT if point.strong else _MUTED
            _line(svg, x(point.x), y(point.low), x(point.x), y(point.high), colour, **_BAND)
        _dot(svg, x(point.x), y(point.y), strong=point.strong)
    return max(right, _name_points(svg, chart.points, x, y)), bottom + 46


def _name_points(svg: Element, points: Sequence[Point], x: _Position, y: _Position) -> float:
    """Name each point where that covers no other, and return how far right the names reach."""
    taken = [(x(point.x) - 5, x(point.x) + 5, y(point.y)) for point in points]
    for point in sorted(points, key=lambda each: (not each.strong, -each.y)):
        start = x(point.x) + 9
        end = start + _width(point.label)
        for height in (y(point.y) + shift for shift in (-9, 9, -22, 22)):  # Clear of the front.
            if all(end < a or start > b or abs(height - at) >= 13 for a, b, at in taken):
                taken.append((start, end, height))
                _write(svg, point.label, start, height)
                break
    return max(end for _, end, _ in taken)


def _heat(svg: Element, chart: Heat) -> tuple[float, float]:
    texts = [patch.text for row in chart.patches for patch in row if patch]
    cell, longest = max(map(_width, texts), default=0) + 16, max(map(_width, chart.columns))
    left, top = _MARGIN + max(map(_width, chart.rows)) + 8, _TOP + 0.87 * longest
    for at, name in enumerate(chart.columns):
        middle = left + cell * (at + 0.5)
        _write(svg, name, middle, top - 8, transform=f"rotate(-60 {middle:.1f} {top - 8:.1f})")
    for place, (name, patches) in enumerate(zip(chart.rows, chart.patches, strict=True)):
        y = top + _ROW * place
        _write(svg, name, left - 8, y + _ROW / 2, text_anchor="end")
        for at, patch in enumerate(patches):
            if patch:
                box = {"x": left + cell * at, "y": y, "width": cell - 2, "height": _ROW - 2}
                colour = _LOW if patch.tone < 0 else _HIGH
                _add(svg, "rect", **box, fill=_WASH)
                _add(svg, "rect", **box, fill=colour, fill_opacity=abs(patch.tone))
                _write(svg, patch.text, left + cell * (at + 0.5) - 1, y + 11, text_anchor="middle")
    return left + cell * len(chart.columns) + longest / 2, top + _ROW * len(chart.rows) + 6


def _axis(
    values: Sequence[float], start: float, end: float, *, log: bool = False
) -> tuple[_Position, list[float]]:
    """Return where a value lies between two positions, and round ticks that span the values."""
    turn: _Position = math.log10 if log else float
    low, high = turn(min(values, default=0)), turn(max(values, default=0))
    if high - low < 1e-9:
        low, high = low - 1, high + 1
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = 1 if log else next(power * n for n in (1, 2, 5, 10) if 5 * power * n >= high - low)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)

    def position(value: float) -> float:
        return start + (end - start) * (turn(value) / step - first) / (last - first)

    return position, [10.0**n if log else n * step for n in range(first, last + 1)]


def _add(svg: Element, tag: str, **given: str | float) -> Element:
    attributes = {
        name.replace("_", "-"): value if isinstance(value, str) else f"{round(value, 2):g}"
        for name, value in given.items()
    }
    return SubElement(svg, tag, attributes)


def _write(svg: Element, text: str, x: float, middle: float, **style: str | float) -> None:
    _add(svg, "text", x=x, y=middle + 4, **style).text = _plain(text)


def _line(
    svg: Element, x1: float, y1: float, x2: float, y2: float, colour: str, **style: float
) -> None:
    _add(svg, "line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, **style)


def _dot(svg: Element, x: float, y: float, *, strong: bool) -> None:
    fill, stroke = (_ACCENT, _ACCENT) if strong else ("white", _MUTED)
    _add(svg, "circle", cx=x, cy=y, r=4, fill=fill, stroke=stroke, stroke_width=1.5)


def _plain(text: str) -> str:
    return " ".join(harmless(text).translate(_NOT_IN_XML).split())


def _width(text: str) -> float:
    return _LETTER * cell_len(_plain(text))
