"""From a result and its options to the labels and series of a chart."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple

from apps.core.errors import Refusal
from apps.publishing import reports
from apps.publishing.reports import MAX_SERIES, ChartKind, ReportOptions, ReportResult, is_finite

MAX_BARS, MAX_POINTS = 300, 2_000
#: Months with no row get a place among bars if they are the fewer, or all are at most this many.
FEW_MONTHS = 24
NO_VALUE = "(none)"


class Point(NamedTuple):
    value: Decimal
    text: str


@dataclass(frozen=True)
class Series:
    name: str
    #: By their places among the chart's labels. A NULL has none.
    points: dict[int, Point]


@dataclass(frozen=True)
class Chart:
    kind: ChartKind
    title: str
    labels: list[str]
    series: list[Series]
    #: Where the labels lie along their axis, if they are numbers or dates.
    places: list[Decimal] | None = None
    is_time: bool = False
    is_stacked: bool = False
    #: The `format` and the `decimals` of the values.
    style: str = ""
    decimals: int | None = None
    #: For a scatter chart: the headings of both axes, and the `format` of x.
    x_heading: str = ""
    y_heading: str = ""
    x_style: str = ""

    @property
    def summary(self) -> str:
        """What a screen reader says in place of the picture."""
        sentences = [f"{self.title}: a {self.kind} chart, whose figures follow as a table."]
        for each in (each for each in self.series if each.points):
            ranked = sorted(each.points, key=each.points.__getitem__)
            ends = (f"{each.points[at].text} ({self.labels[at]})" for at in (ranked[0], ranked[-1]))
            sentences.append("{} ranges from {} to {}.".format(each.name, *ends))
        return " ".join(sentences)

    @property
    def legend(self) -> list[str]:
        if self.kind != "pie":
            return [each.name for each in self.series] if self.series[1:] else []
        points = self.series[0].points
        total = sum(point.value for point in points.values())
        return [f"{self.labels[at]}: {p.text} ({p.value / total:.0%})" for at, p in points.items()]


def plan(result: ReportResult, cells: list[list[str]], options: ReportOptions) -> Chart:
    """Without `x` and `y`, the first column is set against the other columns of quantities."""
    assert options.chart
    x = _x_column(result, options)
    by = _series_column(result, options, x)
    ys = _y_columns(result, options, taken={x, by})
    subject = ", ".join(result.columns[at].heading for at in ys)
    by_what = " and ".join(result.columns[at].words for at in (x, by) if at is not None)
    title = options.title or (f"{subject} by {by_what}" if by_what else "")
    rows, slots = _slots(result, options.chart, x, by)
    xs = [None if x is None else result.rows[row][x] for row in rows]
    labels = ["" if x is None else cells[x][row] or NO_VALUE for row in rows]
    styles = reports.styles_of(result, options)
    chart = Chart(
        options.chart,
        title,
        labels,
        _series(result, cells, slots, ys, by),
        is_stacked=options.stacked,
        style=styles[ys[0]] if len({styles[at] for at in ys}) == 1 else "",
        decimals=options.decimals,
        y_heading=subject,
    )
    if x is not None:
        column = result.columns[x]
        chart = replace(chart, x_heading=column.heading, x_style=styles[x])
        chart = _along_x(chart, xs, is_year=reports.are_years(column, xs))
    return _checked(chart) if result.rows else chart


def _x_column(result: ReportResult, options: ReportOptions) -> int | None:
    if options.x:
        return result.position(options.x, "x")
    if options.chart == "number":
        return None
    if options.chart == "scatter" and result.rows:
        fitting = (at for at, value in enumerate(result.rows[0]) if _place(value) is not None)
        return next(fitting, 0)
    return 0


def _series_column(result: ReportResult, options: ReportOptions, x: int | None) -> int | None:
    """Data in long form needs no option, if x repeats and just one other column has names."""
    if options.series:
        return result.position(options.series, "series")
    if options.chart not in ("bar", "line", "area") or x is None:
        return None
    naming = [
        at
        for at, column in enumerate(result.columns)
        if at != x
        and column.name not in options.y
        and (not column.is_number or reports.are_years(column, result.values(at)))
    ]
    if len(naming) != 1 or options.y[1:] or len(set(result.values(x))) == len(result.rows):
        return None
    quantities = sum(c.is_number for at, c in enumerate(result.columns) if at not in (x, *naming))
    is_long = len({(row[x], row[naming[0]]) for row in result.rows}) == len(result.rows)
    is_few = len(set(result.values(naming[0]))) <= MAX_SERIES
    return naming[0] if is_long and is_few and (options.y or quantities == 1) else None


def _y_columns(result: ReportResult, options: ReportOptions, taken: set[int | None]) -> list[int]:
    numbers = [at for at, c in enumerate(result.columns) if c.is_number and at not in taken]
    quantities = [at for at in numbers if not result.columns[at].is_naming]
    ys = [result.position(name, "y", number=True) for name in options.y] or quantities or numbers
    if not 0 < len(ys) <= MAX_SERIES:
        raise Refusal(f"A chart draws one to {MAX_SERIES} columns of numbers. Name them with y=.")
    if ys[1:] and (options.series or options.chart in ("pie", "funnel")):
        what = "With series=, a chart" if options.series else f"A {options.chart} chart"
        raise Refusal(f"{what} draws one column of numbers. Name it with y=.")
    return ys


def _slots(
    result: ReportResult, kind: ChartKind, x: int | None, by: int | None
) -> tuple[list[int], list[int]]:
    """The row that gives each label, and the label of each row."""
    every = list(range(len(result.rows)))
    if x is None or kind == "scatter" or (by is None and kind not in ("line", "area")):
        return every, every
    if len({(row[x], by is not None and row[by]) for row in result.rows}) < len(every):
        names = " and ".join(result.columns[at].name for at in (x, by) if at is not None)
        raise Refusal(
            f"A {kind} chart needs one row for each {names}. Group the query by that"
            + (
                ", or name the column that tells the rows apart with series=."
                if by is None
                else "."
            )
        )
    firsts: dict[Any, int] = {}
    for at, value in enumerate(result.values(x)):
        firsts.setdefault(value, at)
    # In the long form, rows may come series by series. Dates then have their own order.
    if all(_place(value) is not None for value in firsts if value is not None):
        firsts = dict(sorted(firsts.items(), key=lambda each: (each[0] is None, _place(each[0]))))
    slots = {value: slot for slot, value in enumerate(firsts)}
    return list(firsts.values()), [slots[value] for value in result.values(x)]


def _series(
    result: ReportResult, cells: list[list[str]], slots: list[int], ys: list[int], by: int | None
) -> list[Series]:
    def points(y: int, rows: list[int]) -> dict[int, Point]:
        known = (row for row in rows if is_finite(result.rows[row][y]))
        return {slots[row]: Point(result.rows[row][y], cells[y][row]) for row in known}

    if by is None:
        return [Series(result.columns[y].heading, points(y, [*range(len(slots))])) for y in ys]
    groups: dict[Any, list[int]] = {}
    for row, value in enumerate(result.values(by)):
        groups.setdefault(value, []).append(row)
    if len(groups) > MAX_SERIES:
        raise Refusal(
            f"A chart has at most {MAX_SERIES} series, and {result.columns[by].name} has "
            f"{len(groups):,} values. Leave some out, or group them."
        )
    return [Series(cells[by][each[0]] or NO_VALUE, points(ys[0], each)) for each in groups.values()]


def _along_x(chart: Chart, xs: list[Any], *, is_year: bool) -> Chart:
    """Numbers and dates lie where their size puts them, and anything else at even steps."""
    known = {at: place for at, value in enumerate(xs) if (place := _place(value)) is not None}
    if not known or len(known) < sum(value is not None for value in xs):
        return chart
    moments = {at: _moment(xs[at]) for at in known if isinstance(xs[at], str)}
    labels = dict(enumerate(chart.labels)) | _time_labels(moments, chart.x_heading)
    chart = replace(chart, labels=list(labels.values()), is_time=is_year or bool(moments))
    if chart.kind == "bar":
        return _with_every_month(chart, moments)
    if chart.kind == "scatter":  # A point with no x has no place.
        series = [
            Series(each.name, {at: p for at, p in each.points.items() if at in known})
            for each in chart.series
        ]
        return replace(
            chart, series=series, places=[known.get(at, min(known.values())) for at in labels]
        )
    # A NULL goes one usual step past the end, so that its figure is not lost.
    step = (max(known.values()) - min(known.values())) / max(len(known) - 1, 1) or 1
    return replace(chart, places=[known.get(at, max(known.values()) + step) for at in labels])


def _with_every_month(chart: Chart, moments: dict[int, datetime]) -> Chart:
    """Among bars of months, quarters or years in order, one that has no row keeps its place."""
    months = [each.year * 12 + each.month - 1 for each in moments.values()]
    is_in_order = months == sorted(set(months)) and list(moments) == [*range(len(months))]
    if not (months and is_in_order and (step := _months_apart(moments, chart.x_heading))):
        return chart
    every = range(months[0], months[-1] + 1, step)
    if not len(months) < len(every) <= min(max(2 * len(months), FEW_MONTHS), MAX_BARS - 1):
        return chart
    starts = dict(enumerate(datetime(each // 12, each % 12 + 1, 1, tzinfo=UTC) for each in every))
    labels = [*_time_labels(starts, chart.x_heading).values(), *chart.labels[len(months) :]]
    slots = [*map(every.index, months), *range(len(every), len(labels))]
    series = [
        Series(each.name, {slots[at]: point for at, point in each.points.items()})
        for each in chart.series
    ]
    return replace(chart, labels=labels, series=series)


def _months_apart(moments: dict[int, datetime], heading: str) -> int | None:
    """3 if they are quarters, 12 if years, and 1 if other months."""
    every = moments.values()
    if not all((each.day, each.time()) == (1, time()) for each in every):
        return None
    if "quarter" in heading.lower() and all(each.month % 3 == 1 for each in every):
        return 3
    return 12 if all(each.month == 1 for each in every) else 1


def _time_labels(moments: dict[int, datetime], heading: str) -> dict[int, str]:
    """As coarse as the values are, so that months read as months."""
    every, step = moments.values(), _months_apart(moments, heading)
    if any(each.second or each.microsecond for each in every):
        return {}
    if step == 3:
        return {at: f"Q{each.month // 3 + 1} {each.year}" for at, each in moments.items()}
    pattern = "%-d %b %Y %H:%M" if any(each.hour or each.minute for each in every) else "%-d %b %Y"
    if step and len(every) > 1:
        pattern = "%Y" if step == 12 else "%b %Y"
    return {at: each.strftime(pattern) for at, each in moments.items()}


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _place(value: Any) -> Decimal | None:
    if isinstance(value, Decimal):
        return value if value.is_finite() else None
    try:
        return Decimal(_moment(value).timestamp()) if value[4:5] == "-" else None
    except (TypeError, ValueError):
        return None


def _checked(chart: Chart) -> Chart:
    kind, count = chart.kind, sum(len(each.points) for each in chart.series)
    bars = len(chart.labels) if chart.is_stacked else max(count, len(chart.labels))
    if kind in ("bar", "funnel") and bars > MAX_BARS:
        raise Refusal(f"A chart has at most {MAX_BARS} bars. Add a LIMIT, or use chart=line.")
    if kind == "scatter" and (chart.places is None or count > MAX_POINTS):
        raise Refusal(
            f"A scatter chart has numbers or dates as x, and {MAX_POINTS:,} points at most."
        )
    if kind == "number" and chart.labels[1:]:
        raise Refusal(f"chart=number shows one row, and this has {len(chart.labels):,}.")
    if kind in ("pie", "funnel") and any(p.value < 0 for p in chart.series[0].points.values()):
        raise Refusal(f"A {kind} chart cannot show a negative value. Use chart=bar.")
    return _as_slices(chart) if kind == "pie" else chart


def _as_slices(chart: Chart) -> Chart:
    """There are only so many colours, so the smallest share one."""
    [series] = chart.series
    points = {at: point for at, point in series.points.items() if point.value}
    if len(points) <= MAX_SERIES:
        return replace(chart, series=[Series(series.name, points)])
    largest = sorted(points, key=points.__getitem__, reverse=True)
    kept, others = largest[: MAX_SERIES - 1], largest[MAX_SERIES - 1 :]
    rest = sum((points[at].value for at in others), Decimal())
    [text] = reports.format_numbers([rest], chart.decimals, style=chart.style)
    points = {at: points[at] for at in kept} | {len(chart.labels): Point(rest, text)}
    labels = [*chart.labels, f"{len(others):,} others"]
    return replace(chart, labels=labels, series=[Series(series.name, points)])
