"""The SQL page, saved questions, and summing a table up by clicking."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from numbers import Number
from typing import Any

from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.text import slugify
from django.views.decorators.http import require_POST

from apps.console import submissions
from apps.console.forms import confirmation, refusals_shown_on
from apps.console.pages import actor, page, rights, staff_view
from apps.console.search import Found
from apps.core.actors import Actor
from apps.core.errors import InvalidInput
from apps.core.terminal import cell_text
from apps.publishing import live_reports, reports
from apps.questions import actions, summaries
from apps.questions.forms import PARAMETER, SqlForm, SummaryForm
from apps.questions.models import Question
from apps.tables import connections, diffs, middleware, proposals, queries
from apps.tables.masks.views import describe
from apps.tables.names import TableName
from apps.tables.rows.actions import MAX_SECONDS
from apps.tables.rows.selection import RowSelection
from apps.tables.views import frame
from apps.tables.writing import FORMATS

PREVIEW_ROWS, CELL_CHARACTERS = 50, 300


@staff_view(limited=True)
def index(request: HttpRequest) -> HttpResponse:
    by = actor(request)
    context = {"questions": actions.list_questions(by=by), "tables": queries.list_tables(by=by)}
    return page(request, "questions/index.html", "Questions", context)


@staff_view(limited=True)
def run(request: HttpRequest, number: int | None = None) -> HttpResponseBase:
    """A saved question is run as it is opened. It can only read, unless a member then posts it."""
    by = actor(request)
    question = actions.open_question(number, by=by) if number is not None else None
    form = SqlForm(request.POST.dict() or (_fields_of(question, request) if question else None))
    if not form.is_bound and (
        past := actions.history(by).filter(pk=frame.number(request.GET, "past") or 0).first()
    ):
        form.initial = {"query": past.query}
    context: dict[str, Any] = {}
    if form.is_valid():
        with refusals_shown_on(form), middleware.slot(request, middleware.QUERIES):
            if isinstance(done := _act(request, form, question), HttpResponseBase):
                return done
            context = done
    context |= {
        "form": form,
        "question": question,
        "history": actions.history(by),
        "schema": _schema(by),
        "formats": FORMATS,
        "limits": {"rows": queries.DEFAULT_ROWS, "seconds": connections.READ_SECONDS},
    }
    title, trail = str(question or "SQL"), [("Questions", reverse("questions:index"))]
    return page(request, "questions/sql.html", title, context | rights(request), trail=trail)


def _fields_of(question: Question, request: HttpRequest) -> dict[str, Any]:
    """A link can give a parameter, as in ?stage=won."""
    values = {
        PARAMETER + name: request.GET.get(name, text) for name, text in question.parameters.items()
    }
    own = {name: getattr(question, name) for name in ("title", "query", "is_shared", "revision")}
    return own | values | dict(question.options)


def _act(
    request: HttpRequest, form: SqlForm, question: Question | None
) -> HttpResponseBase | dict[str, Any]:
    by, given, query = actor(request), form.cleaned_data, form.bound_query
    if "save" in request.POST:
        return _save(request, form, question if request.POST["save"] != "new" else None)
    if "propose" in request.POST:
        return redirect(proposals.propose(proposals.ProposedSql(sql=query), by=by))
    if format := request.POST.get("download"):
        file, name = queries.export_sql(query, format, by=by), slugify(given["title"]) or "result"
        kind = FORMATS[format].content_type
        return FileResponse(
            file, as_attachment=True, filename=f"{name}.{format}", content_type=kind
        )
    if request.method == "POST":
        actions.remember(given["query"], by)
    write = partial(queries.write_sql, query, by=by, seconds=MAX_SECONDS)
    if "preview" in request.POST:
        submissions.allow_repeat(request)
        tried = diffs.dry_run(write, by=by, limit=PREVIEW_ROWS, with_digest=True, salt=query)
        return {"tried": tried, "query": query}
    if given["digest"] or given["write"]:
        with diffs.expecting(given["digest"], salt=query) if given["digest"] else nullcontext():
            result = write()
        form.data = {**form.data, "write": False}  # Writing is asked for each time.
        return _laid_out(result)
    submissions.allow_repeat(request)
    if form.options:
        return _drawn(query, form.options, given["title"], by)
    return _laid_out(queries.read_sql(query, by=by)) | {"query": query, "caption": given["title"]}


def _save(request: HttpRequest, form: SqlForm, question: Question | None) -> HttpResponse:
    given = form.cleaned_data
    if not given["title"]:
        raise InvalidInput("Give the question a title.", field="title")
    saved = actions.save_question(
        given["title"],
        given["query"],
        form.options,
        form.parameters,
        given["is_shared"],
        question.pk if question else None,
        given["revision"] or 0,
        by=actor(request),
    )
    messages.success(request, f"Saved “{saved}”.")
    return redirect(saved)


def _drawn(query: str, options: dict[str, str], title: str, by: Actor) -> dict[str, Any]:
    report = live_reports.run_report(query, reports.options_from(options | {"title": title}), by=by)
    figure, problem = report.as_html()
    return {
        "figure": figure,
        "problem": problem,
        "note": describe(report.masked),
        "query": query,
        "caption": title,
        "options": "" if problem else reports.write_options(options),
    }


def _schema(by: Actor) -> dict[str, dict[str, list[str]]]:
    """For the editor's completion."""
    schema: dict[str, dict[str, list[str]]] = {}
    for table in queries.list_tables(by=by):
        schema.setdefault(table.name.app, {})[table.name.name] = [
            each.name for each in table.columns
        ]
    return schema


@require_POST
@staff_view(limited=True)
def delete(request: HttpRequest, number: int) -> HttpResponse:
    gone = actions.delete_question(number, by=actor(request), confirm=confirmation(request))
    messages.success(request, f"Deleted “{gone}”.")
    return redirect("questions:index")


@staff_view(limited=True)
def summary(request: HttpRequest, name: TableName) -> HttpResponse:
    """`rows` is the grid's query string, if only some rows are meant."""
    by, rows = actor(request), request.GET.get("rows", "")
    table = summaries.as_named(name, by)
    form, selection = SummaryForm(table, request.GET), RowSelection.parse(rows)
    context: dict[str, Any] = {"form": form, "rows": rows * selection.is_narrowed}
    if form.is_valid():
        with refusals_shown_on(form), middleware.slot(request, middleware.QUERIES):
            written = summaries.write_summary(name, form.summary(), selection, by=by)
            options = written.options
            if (chart := form.cleaned_data["chart"]) and chart != options["chart"]:
                options = options | {"chart": chart}
                options.pop("stacked" if chart != "area" else "", None)
            context |= _drawn(written.query, options, written.title, by)
            context["fields"] = {} if context["problem"] else options
    return frame.table_page(request, "questions/summary.html", table, context, "Summary")


def findable(by: Actor) -> Iterator[Found]:
    for each in actions.list_questions(by=by):
        yield Found("Question", each.title, each.get_absolute_url())


def _laid_out(result: queries.QueryResult) -> dict[str, Any]:
    lines = [list(map(_cell, row)) for row in result.rows]
    headers = [(name, any(line[i][1] for line in lines)) for i, name in enumerate(result.columns)]
    return {"result": result, "note": result.note, "headers": headers, "lines": lines}


def _cell(value: Any) -> tuple[str | None, bool]:
    """Its text, and whether it is a number."""
    text = cell_text(value)
    shown = f"{text[:CELL_CHARACTERS]}…" if len(text) > CELL_CHARACTERS else text
    return None if value is None else shown, isinstance(value, Number)
