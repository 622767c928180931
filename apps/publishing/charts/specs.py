"""A chart as a Vega-Lite specification.

Values go in as shares of their axis, and every figure as finished text. So no float rounds what is
shown, and a chart writes its numbers as the table beneath it does.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple, Self

from django.utils.text import Truncator

from apps.publishing import reports
from apps.publishing.charts.data import Chart

Spec = dict[str, Any]

#: report.css knows these, and replaces them in dark mode.
COLOURS = (
    *("#176d8c", "#c2570c", "#4d7c0f", "#7c3aed", "#be185d"),
    *("#57606a", "#a16207", "#0f766e", "#4338ca", "#b91c1c"),
)
#: For those who cannot tell the colours apart.
DASHES = ([1, 0], [7, 3], [2, 3], [10, 3, 2, 3], [4, 5], [14, 4])
HEIGHT, FONT_SIZE, LETTER_WIDTH = 260, 12, 7
#: Beyond this many points a line has no markers, which would hide it.
MAX_MARKERS = 60
#: Dates stand side by side if their figures fit, or if a list of them would be longer than this.
MAX_LISTED_BARS = 24

_CONFIG = {
    "font": "Liberation Sans, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": {"labelFontSize": FONT_SIZE, "titleFontSize": FONT_SIZE, "aria": False, "title": None},
    "text": {"fontSize": FONT_SIZE, "aria": False},
}


@dataclass(frozen=True)
class Scale:
    """Round values that enclose the data."""

    ticks: list[Decimal]

    @classmethod
    def around(cls, values: Iterable[Decimal], steps: int, *, from_zero: bool = True) -> Self:
        """An axis that leaves zero out would exaggerate the difference between two bars."""
        every = [*values, *[Decimal(0)] * from_zero] or [Decimal(0)]
        low, high = min(every), max(every)
        rough = ((high - low) or abs(high) or Decimal(steps)) / steps
        if all(value == value.to_integral_value() for value in every):
            rough = max(rough, Decimal(1))
        sizes = (Decimal(digit).scaleb(rough.adjusted()).normalize() for digit in (1, 2, 5, 10))
        step = next(size for size in sizes if size >= rough)
        first, last = math.floor(low / step), math.ceil(high / step)
        return cls([step * count for count in range(first, max(last, first + 1) + 1)])

    def at(self, value: Decimal) -> float:
        return round(float((value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])), 5)

    def channel(self, field: str, style: str, title: str | None = None) -> Spec:
        texts = reports.format_ticks(self.ticks, style)
        axis = _axis(list(map(self.at, self.ticks)), texts) | {"domain": False, "ticks": False}
        return _share(field) | {"axis": axis | {"title": title}}


class _Extent(NamedTuple):
    series: int
    slot: int
    start: Decimal
    end: Decimal


def build(chart: Chart, width: int) -> Spec:
    frame = {
        "width": width,
        "height": HEIGHT,
        "autosize": {"type": "fit-x", "contains": "padding"},
        "background": None,
        # The reader's font may be wider than the one that is measured.
        "padding": {"left": 8, "right": 12, "top": 5, "bottom": 5},
        "config": _CONFIG,
    }
    return frame | _KINDS[chart.kind](chart, width)


def _bars(chart: Chart, width: int) -> Spec:
    extents, count = list(_extents(chart)), len(chart.labels)
    figures = _figures(chart, extents)
    across = 1 if chart.is_stacked else len(chart.series)
    needed = count * across * (max((len(each[3]) for each in figures), default=0) + 1)
    figures_fit = needed * LETTER_WIDTH * 1.2 < width - 50
    is_upright = chart.is_time and (figures_fit or count * across > MAX_LISTED_BARS)
    scale = Scale.around((each.end for each in extents), 5 if is_upright or width > 400 else 3)
    along, up = "xy" if is_upright else "yx"
    axis = _axis(range(count), chart.labels, width) | {"ticks": False, "domain": False}
    encoding = {
        along: {
            "field": "slot",
            "type": "ordinal",
            "scale": {"domain": [*range(count)]},
            "axis": axis,
        },
        up: scale.channel("end", chart.style),
    }
    if across > 1:
        domain = {"domain": [*range(across)]}
        encoding[f"{along}Offset"] = {"field": "series", "type": "ordinal", "scale": domain}
    rows = [_row(chart, each, scale) for each in extents]
    layers = [_layer("bar", rows, _colour() | {f"{up}2": {"field": "start"}})]
    if figures_fit or not is_upright:
        texts = [
            {"series": series, "slot": slot, "end": scale.at(end), "text": text}
            for series, slot, end, text in figures
        ]
        beside = {"baseline": "bottom", "dy": -3} if is_upright else {"align": "left", "dx": 4}
        layers.append(_layer("text", texts, {"text": {"field": "text"}}, **beside))
    height = HEIGHT if is_upright else count * (across * 17 + 9)
    return {"height": height, "encoding": encoding, "layer": layers}


def _figures(chart: Chart, extents: list[_Extent]) -> list[tuple[int, int, Decimal, str]]:
    """The text at the end of each bar or stack. That of a negative one stands at zero."""
    if not chart.is_stacked:
        return [
            (
                each.series,
                each.slot,
                max(each.end, Decimal()),
                chart.series[each.series].points[each.slot].text,
            )
            for each in extents
        ]
    totals, tops = defaultdict[int, Decimal](Decimal), defaultdict[int, Decimal](Decimal)
    for each in extents:
        totals[each.slot] += each.end - each.start
        tops[each.slot] = max(tops[each.slot], each.end)
    texts = reports.format_numbers(list(totals.values()), chart.decimals, style=chart.style)
    return [(0, slot, tops[slot], text) for slot, text in zip(totals, texts, strict=True)]


def _lines(chart: Chart, width: int) -> Spec:
    """A missing value leaves a gap. In a stack it adds nothing."""
    extents = list(_extents(chart, with_gaps=chart.is_stacked))
    scale = Scale.around((each.end for each in extents), 5)
    across, x = _label_axis(chart, width)
    rank = {slot: at for at, slot in enumerate(sorted(across, key=across.__getitem__))}
    filled = {(each.series, rank[each.slot]) for each in extents}
    rows, markers, run = [], [], 0
    for each in sorted(extents, key=lambda each: (each.series, rank[each.slot])):
        before, after = ((each.series, rank[each.slot] + step) in filled for step in (-1, 1))
        run += not before
        rows.append(_row(chart, each, scale) | {"x": across[each.slot], "run": run})
        is_marked = len(rank) <= MAX_MARKERS or not (before or after)
        markers += [rows[-1]] * (is_marked and each.slot in chart.series[each.series].points)
    path = _colour(described=False) | {"detail": {"field": "run"}}
    dashes = {"domain": [*range(len(COLOURS))], "range": DASHES}
    dash = {"strokeDash": {"field": "series", "type": "nominal", "scale": dashes, "legend": None}}
    layers = [
        _layer("line", rows, path | dash, strokeWidth=2, aria=False),
        _layer("circle", markers, _colour(), size=36, opacity=1),
    ]
    if chart.kind == "area":
        fill = {"opacity": 0.6 if chart.is_stacked else 0.2, "aria": False}
        layers.insert(0, _layer("area", rows, path | {"y2": {"field": "start"}}, **fill))
    return {"encoding": {"x": x, "y": scale.channel("end", chart.style)}, "layer": layers}


def _scatter(chart: Chart, width: int) -> Spec:
    extents, places = list(_extents(chart)), chart.places or []
    scale = Scale.around((each.end for each in extents), 5, from_zero=False)
    if chart.is_time:
        across, x = _label_axis(chart, width)
    else:
        x_scale = Scale.around(places, 6 if width > 400 else 3, from_zero=False)
        across = dict(enumerate(map(x_scale.at, places)))
        x = x_scale.channel("x", chart.x_style, chart.x_heading)
    rows = [_row(chart, each, scale) | {"x": across[each.slot]} for each in extents]
    y = scale.channel("end", chart.style, chart.y_heading)
    return _layer("circle", rows, _colour() | {"x": x, "y": y}, size=50, opacity=0.75)


def _pie(chart: Chart, width: int) -> Spec:
    points = chart.series[0].points
    total = sum(point.value for point in points.values())
    rows = [
        {"series": at, "share": float(point.value / total), "tip": tip}
        for at, (point, tip) in enumerate(zip(points.values(), chart.legend, strict=True))
    ]
    angle = {"theta": {"field": "share", "type": "quantitative"}, "order": {"field": "series"}}
    return _layer("arc", rows, _colour() | angle, innerRadius=60, outerRadius=125, padAngle=0.01)


def _funnel(chart: Chart, width: int) -> Spec:
    """Each step says what share of the first one it is."""
    points, count = chart.series[0].points, len(chart.labels)
    first = next(iter(points.values())).value
    widest = max(point.value for point in points.values()) or 1
    rows = []
    for slot, (value, text) in points.items():
        half, text = float(value / widest / 2), f"{text} ({value / first:.0%})" if first else text
        place = {"series": 0, "slot": slot, "start": 0.5 - half, "end": 0.5 + half}
        rows.append(place | {"text": text, "tip": f"{chart.labels[slot]}: {text}"})
    axis = _axis(range(count), chart.labels, width) | {"ticks": False, "domain": False}
    y = {"field": "slot", "type": "ordinal", "scale": {"domain": [*range(count)]}, "axis": axis}
    layers = [
        _layer("bar", rows, _colour() | {"x2": {"field": "start"}}),
        _layer("text", rows, {"text": {"field": "text"}}, align="left", dx=4),
    ]
    encoding = {"x": _share("end") | {"axis": None}, "y": y}
    return {"height": count * 34, "encoding": encoding, "layer": layers}


_KINDS = {
    "bar": _bars,
    "line": _lines,
    "area": _lines,
    "scatter": _scatter,
    "pie": _pie,
    "funnel": _funnel,
}


def _extents(chart: Chart, *, with_gaps: bool = False) -> Iterator[_Extent]:
    """Negative values stack downwards from zero, apart from the others."""
    tops = defaultdict[tuple[int, bool], Decimal](Decimal)
    for number, series in enumerate(chart.series):
        for slot in range(len(chart.labels)) if with_gaps else series.points:
            value = series.points[slot].value if slot in series.points else Decimal()
            start = tops[slot, value < 0] if chart.is_stacked else Decimal()
            tops[slot, value < 0] = start + value
            yield _Extent(number, slot, start, start + value)


def _row(chart: Chart, extent: _Extent, scale: Scale) -> Spec:
    series = chart.series[extent.series]
    point = series.points.get(extent.slot)
    tip = point and f"{chart.labels[extent.slot]}, {series.name}: {point.text}"
    ends = {"start": scale.at(extent.start), "end": scale.at(extent.end)}
    return {"series": extent.series, "slot": extent.slot, "tip": tip} | ends


def _label_axis(chart: Chart, width: int) -> tuple[dict[int, float], Spec]:
    """Where each label lies, and an axis with as many of them as there is room for."""
    places = chart.places or list(map(Decimal, range(len(chart.labels))))
    low, high = min(places), max(places)
    scale = Scale([low, high] if high > low else [low - 1, low + 1])
    across = dict(enumerate(map(scale.at, places)))
    room = (min(max(map(len, chart.labels)), 16) + 3) * LETTER_WIDTH / (width - 50)
    shown: list[int] = []
    for slot in sorted(across, key=across.__getitem__):
        if not shown or across[slot] - across[shown[-1]] >= room:
            shown.append(slot)
    axis = _axis([across[slot] for slot in shown], [chart.labels[slot] for slot in shown], 340)
    return across, _share("x") | {"axis": axis | {"grid": False, "labelFlush": False}}


def _axis(values: Iterable[float], labels: Sequence[str], width: int = 1_000) -> Spec:
    values, most = list(values), width // 3 // LETTER_WIDTH
    texts = [Truncator(label).chars(most, truncate="…") for label in labels]
    # As JSON they are string literals. Vega-Lite itself looks for words such as datum.label.
    listed = json.dumps(texts).replace(".", "\\u002e")
    lookup = f"{listed}[indexof({json.dumps(values)}, datum.value)]"
    look = {"labelAngle": 0, "labelOverlap": "greedy", "labelLimit": 0, "labelPadding": 6}
    return {"values": values, "labelExpr": lookup, "labelSeparation": 2} | look


def _share(field: str) -> Spec:
    scale = {"domain": [0, 1], "nice": False}
    return {"field": field, "type": "quantitative", "scale": scale, "stack": None}


def _colour(*, described: bool = True) -> Spec:
    scale = {"domain": [*range(len(COLOURS))], "range": COLOURS}
    colour = {"color": {"field": "series", "type": "nominal", "scale": scale, "legend": None}}
    return colour | ({"description": {"field": "tip"}} if described else {})


def _layer(mark: str, rows: list[Spec], encoding: Spec, **look: Any) -> Spec:
    return {"data": {"values": rows}, "mark": {"type": mark, **look}, "encoding": encoding}
