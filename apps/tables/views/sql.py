"""The SQL page."""

from contextlib import nullcontext
from functools import partial
from numbers import Number
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from apps.console import submissions
from apps.console.forms import refusals_shown_on
from apps.console.pages import actor, page, rights, staff_view
from apps.core.terminal import cell_text
from apps.tables import connections, diffs, middleware, proposals, queries
from apps.tables.forms import SqlForm
from apps.tables.rows.actions import IN_A_PAGE, MAX_SECONDS

PREVIEW_ROWS = 50


@staff_view(limited=True)
def run(request: HttpRequest) -> HttpResponse:
    form = SqlForm(request.POST or None)
    result: queries.QueryResult | None = None
    tried: diffs.DryRun | None = None
    if form.is_valid():
        by, query, digest = actor(request), form.cleaned_data["query"], form.cleaned_data["digest"]
        write = partial(queries.write_sql, query, by=by, seconds=MAX_SECONDS)
        with refusals_shown_on(form), middleware.slot(request, middleware.QUERIES):
            if "propose" in request.POST:
                return redirect(proposals.propose(proposals.ProposedSql(sql=query), by=by))
            if "preview" in request.POST:
                submissions.allow_repeat(request)
                tried = diffs.dry_run(
                    write, by=by, limit=PREVIEW_ROWS, with_digest=True, salt=query
                )
            elif digest or form.cleaned_data["write"]:
                with diffs.expecting(digest, salt=query) if digest else nullcontext():
                    result = write()
                # Writing is asked for each time.
                form = SqlForm(initial={"query": query})
            else:
                submissions.allow_repeat(request)
                result = queries.read_sql(query, by=by)
    context = {
        "form": form,
        "result": result,
        "tried": tried,
        "limits": {"rows": queries.DEFAULT_ROWS, "seconds": connections.READ_SECONDS},
    }
    context |= _laid_out(result) if result else {}
    return page(request, "tables/sql.html", "SQL", context | rights(request))


def _laid_out(result: queries.QueryResult) -> dict[str, Any]:
    lines = [list(map(_cell, row)) for row in result.rows]
    headers = [(name, any(line[i][1] for line in lines)) for i, name in enumerate(result.columns)]
    return {"headers": headers, "lines": lines}


def _cell(value: Any) -> tuple[str | None, bool]:
    """Its text, and whether it is a number."""
    text = cell_text(value)
    shown = f"{text[:IN_A_PAGE]}…" if len(text) > IN_A_PAGE else text
    return None if value is None else shown, isinstance(value, Number)
