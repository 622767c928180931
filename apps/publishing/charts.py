"""Bar and line charts as SVG.

Widths are percentages and nothing is scaled, so the text is as large on a phone as on a desk.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Self

from django.template.loader import render_to_string

from apps.core.errors import Refusal
from apps.publishing import reports
from apps.publishing.reports import MAX_SERIES, ReportOptions, ReportResult, ResultColumn, is_finite

MAX_BARS = 300
#: Beyond this many points a line has no markers, which would hide it.
MAX_MARKERS = 60
LABEL_HEIGHT, BAR_HEIGHT, GAP = 20, 14, 10
PLOT_TOP, PLOT_HEIGHT = 22, 240


@dataclass(frozen=True)
class Scale:
    """Where a value lies along an axis, in per cent of its length."""

    low: Decimal
    high: Decimal

    @classmethod
    def from_zero(cls, values: Sequence[Decimal]) -> Self:
        """An axis that leaves zero out would exaggerate every difference."""
        low, high = min([Decimal(0), *values]), max([Decimal(0), *values])
        return cls(low, high if high > low else Decimal(1))

    def at(self, value: Decimal) -> float:
        return float(100 * (value - self.low) / (self.high - self.low))

    def ticks(self) -> list[Decimal]:
        """A few round values that enclose the scale."""
        rough = (self.high - self.low) / 5
        steps = (Decimal(digit).scaleb(rough.adjusted()).normalize() for digit in (1, 2, 5, 10))
        step = next(step for step in steps if step >= rough)
        first, last = math.floor(self.low / step), math.ceil(self.high / step)
        return [step * count for count in range(first, last + 1)]


@dataclass(frozen=True)
class Series:
    name: str
    #: The rows that have a value, by their position, each with its readable text.
    points: dict[int, tuple[Decimal, str]]


@dataclass(frozen=True)
class Chart:
    title: str
    xs: list[Any]
    labels: list[str]
    series: list[Series]

    @property
    def scale(self) -> Scale:
        return Scale.from_zero([value for each in self.series for value, _ in each.points.values()])


def plan(result: ReportResult, cells: list[list[str]], options: ReportOptions) -> Chart:
    """Without `x` and `y`, the first column is set against the other columns of numbers."""
    x = result.position(options.x, "x") if options.x else 0
    ys = [result.position(name, "y", number=True) for name in options.y] or [
        at for at, column in enumerate(result.columns) if column.is_number and at != x
    ]
    if not 0 < len(ys) <= MAX_SERIES:
        raise Refusal(f"A chart draws one to {MAX_SERIES} columns of numbers. Name them with y=.")
    series = [_series(result.columns[at], result.values(at), cells[at]) for at in ys]
    subject = ", ".join(each.name for each in series)
    title = options.title or f"{subject} by {result.columns[x].name.replace('_', ' ')}"
    return Chart(title, result.values(x), [label or "(none)" for label in cells[x]], series)


def _series(column: ResultColumn, values: list[Any], texts: list[str]) -> Series:
    points = {row: (value, texts[row]) for row, value in enumerate(values) if is_finite(value)}
    return Series(column.heading, points)


def draw(chart: Chart, kind: str, element_id: str) -> str:
    shape = _bars(chart) if kind == "bar" else _lines(chart)
    context = {"chart": chart, "id": element_id, "summary": _summary(chart, kind)}
    return render_to_string(f"publishing/reports/{kind}.svg", context | shape)


def _summary(chart: Chart, kind: str) -> str:
    """What a screen reader says in place of the picture."""
    sentences = [f"A {kind} chart of {len(chart.labels):,} rows, which the table below lists."]
    for each in (each for each in chart.series if each.points):
        ranked = sorted(each.points, key=each.points.__getitem__)
        low, high = (f"{each.points[at][1]} ({chart.labels[at]})" for at in (ranked[0], ranked[-1]))
        sentences.append(f"{each.name} ranges from {low} to {high}.")
    return " ".join(sentences)


def _bars(chart: Chart) -> dict[str, Any]:
    if len(chart.labels) * len(chart.series) > MAX_BARS:
        raise Refusal(f"A chart has at most {MAX_BARS} bars. Add a LIMIT, or use chart=line.")
    scale = chart.scale
    zero, pitch = scale.at(Decimal(0)), LABEL_HEIGHT + len(chart.series) * BAR_HEIGHT + GAP
    groups = []
    for row, label in enumerate(chart.labels):
        bars = [
            {
                "series": number,
                "tip": f"{label}, {each.name}: {each.points[row][1]}",
                "x": _percent(min(zero, scale.at(each.points[row][0]))),
                "y": row * pitch + LABEL_HEIGHT + number * BAR_HEIGHT,
                "width": _percent(abs(scale.at(each.points[row][0]) - zero)),
            }
            for number, each in enumerate(chart.series)
            if row in each.points
        ]
        texts = [each.points[row][1] if row in each.points else "\u2013" for each in chart.series]
        figures = " / ".join(texts) if len(texts) <= 2 else ""
        text = {"label": _cut(label, 42 - len(figures)), "figures": figures}
        groups.append({"y": row * pitch + LABEL_HEIGHT - 5, "bars": bars} | text)
    return {"groups": groups, "height": len(groups) * pitch, "thickness": BAR_HEIGHT - 2}


def _lines(chart: Chart) -> dict[str, Any]:
    if len(set(chart.xs)) < len(chart.xs):
        raise Refusal("A line chart needs one row for each value of x. Group the query by it.")
    ticks, across = chart.scale.ticks(), spread(chart.xs)
    scale, order = Scale(ticks[0], ticks[-1]), sorted(range(len(across)), key=across.__getitem__)
    texts = reports.format_numbers(ticks, ResultColumn("tick"), None)
    return {
        "grid": [(_height(scale, tick), text) for tick, text in zip(ticks, texts, strict=True)],
        "lines": [_line(chart, each, scale, across, order) for each in chart.series],
        "labels": _x_labels(chart, across, order),
        "height": PLOT_TOP + PLOT_HEIGHT + 26,
    }


def _line(
    chart: Chart, series: Series, scale: Scale, across: list[float], order: list[int]
) -> dict[str, Any]:
    """A missing value leaves a gap."""
    path, markers = [], []
    for before, row, after in zip([None, *order], order, [*order[1:], None], strict=False):
        if row in series.points:
            value, text = series.points[row]
            x, y = _inset(across[row]), _height(scale, value)
            path.append(f"{'L' if before in series.points else 'M'}{x:.2f} {y}")
            if len(order) <= MAX_MARKERS or not {before, after} & series.points.keys():
                markers.append((_percent(x), y, f"{chart.labels[row]}, {series.name}: {text}"))
    return {"path": "".join(path), "markers": markers}


def _x_labels(chart: Chart, across: list[float], order: list[int]) -> list[tuple[str, str, str]]:
    """The first, the last, and as many between them as a phone has room for."""
    labels = [_cut(label, 16) for label in chart.labels]
    room = 3.8 * max(map(len, labels)) + 4
    rows = order[:1]
    for row in order[1:]:
        if row == order[-1] or min(across[row] - across[rows[-1]], 100 - across[row]) >= room:
            rows.append(row)
    anchors = {0: "start", 100: "end"}
    return [
        (_percent(_inset(across[row])), anchors.get(round(across[row]), "middle"), labels[row])
        for row in rows
    ]


def _height(scale: Scale, value: Decimal) -> str:
    return f"{PLOT_TOP + PLOT_HEIGHT * (1 - scale.at(value) / 100):.1f}"


def _inset(position: float) -> float:
    return 1 + 0.98 * position


def _percent(value: float) -> str:
    return f"{value:.2f}%"


def _cut(label: str, length: int) -> str:
    length = max(length, 12)
    return label if len(label) <= length else f"{label[: length - 1]}\u2026"


def spread(values: Sequence[Any]) -> list[float]:
    """Numbers and dates lie where their size puts them, and anything else at even steps."""
    sizes = [size for size in map(_size, values) if size is not None]
    if len(sizes) < len(values):
        sizes = [Decimal(at) for at in range(len(values))]
    scale = Scale(min(sizes), max(sizes))
    return [scale.at(size) if scale.high > scale.low else 50 for size in sizes]


def _size(value: Any) -> Decimal | None:
    if isinstance(value, Decimal):
        return value if value.is_finite() else None
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    return Decimal((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
