"""A result as HTML: its chart, and the table of its figures."""

from html import escape
from itertools import cycle

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from apps.publishing import reports
from apps.publishing.charts import data, specs, svg
from apps.publishing.reports import ReportOptions, ReportResult


def as_html(result: ReportResult, options: ReportOptions, *, download: str = "") -> SafeString:
    cells = reports.format_cells(result, options)
    chart = data.plan(result, cells, options) if options.chart else None
    title = chart.title if chart else options.title
    context = {
        "title": title,
        "options": options,
        "chart": chart,
        "table": _table(result, cells, title or "Result"),
        "count": len(result.rows),
        "counted": options.min_group.column.replace("_", " ") if options.min_group else "",
        "download": download,
    }
    if chart and chart.kind != "number" and any(each.points for each in chart.series):
        context["picture"] = svg.draw(chart)
        context["legend"] = list(zip(chart.legend, cycle(specs.DASHES)))
    return render_to_string("publishing/reports/figure.html", context)


def _table(result: ReportResult, cells: list[list[str]], name: str) -> SafeString:
    """Not a template, which takes seconds over the largest tables."""
    kinds = [' class="number"' if column.is_number else "" for column in result.columns]
    head = "".join(
        f'<th scope="col"{kind}>{escape(column.heading)}</th>'
        for kind, column in zip(kinds, result.columns, strict=True)
    )
    columns = (
        [f"<td{kind}>{escape(text)}</td>" for text in texts]
        for kind, texts in zip(kinds, cells, strict=True)
    )
    body = "".join(f"<tr>{''.join(row)}</tr>\n" for row in zip(*columns, strict=True))
    # A region that scrolls must be reachable by keyboard, and so needs a name.
    return SafeString(
        f'<div class="report-table" role="region" aria-label="{escape(name)}" tabindex="0">'
        f"<table><thead><tr>{head}</tr></thead>\n<tbody>\n{body}</tbody></table></div>\n"
    )
