"""The traffic page's charts, drawn as a report's are."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

from django.utils import timezone
from django.utils.dateformat import format as format_date
from django.utils.text import slugify

from apps.publishing.reports import charts


@dataclass(frozen=True)
class Picture:
    chart: charts.Chart
    svg: str
    #: The same figures as a table: a label, and then each series' text.
    rows: list[list[str]]


def draw(title: str, steps: list[date], lines: dict[str, list[int]]) -> Picture:
    series = [
        charts.Series(name, {at: (Decimal(n), f"{n:,}") for at, n in enumerate(line[: len(steps)])})
        for name, line in lines.items()
    ]
    labels = [_label(step, with_year=steps[0].year != steps[-1].year) for step in steps]
    chart = charts.Chart(title, [step.isoformat() for step in steps], labels, series)
    rows = [
        [label, *(each.points[at][1] if at in each.points else "" for each in series)]
        for at, label in enumerate(labels)
    ]
    return Picture(chart, charts.draw(chart, "line", slugify(title)), rows)


def _label(step: date, *, with_year: bool) -> str:
    if isinstance(step, datetime):
        return format_date(timezone.localtime(step), "j M H:i")
    return format_date(step, "j M Y" if with_year else "j M")
