"""A report's result as it stands in a page, and as the CSV file beside it."""

from html import escape

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from apps.publishing.reports import charts, readable
from apps.publishing.reports.block import Options
from apps.publishing.reports.result import Result
from apps.tables.writing import write_csv


def as_html(result: Result, options: Options, *, element_id: str, download: str) -> str:
    cells = readable.cells(result, options)
    chart = charts.plan(result, cells, options) if options.chart else None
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
    if chart and options.chart and result.rows:
        context["picture"] = charts.draw(chart, options.chart, element_id)
    return render_to_string("publishing/reports/figure.html", context)


def as_csv(result: Result) -> str:
    return b"".join(write_csv([column.name for column in result.columns], result.rows)).decode()


def _table(result: Result, cells: list[list[str]], name: str) -> SafeString:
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
