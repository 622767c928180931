"""A table's rows. docs/api-rows.md describes the parameters."""

from collections.abc import Callable
from typing import Any, Literal

from django.http import HttpResponse
from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from apps.agent import reads
from apps.api import changes
from apps.api.bodies import Input, Output
from apps.api.calls import ApiRequest, reads_own_query
from apps.api.changes import DryRun, Preview, Waiting
from apps.api.idempotency import idempotent
from apps.core.errors import InvalidInput
from apps.tables import connections, exporting, proposals, queries
from apps.tables.names import TableName
from apps.tables.rows import listing, writes
from apps.tables.rows.selection import FilterTest, RowFilter, SortKey, split_list
from apps.tables.writing import ENCODER, FORMATS

router = Router(tags=["Rows"])

Row = dict[str, Any]
ROWS, ROW = "/tables/{table}/rows", "/tables/{table}/rows/{path:key}"
_FILTERS = {
    "in": "query",
    "name": "filters",
    "style": "form",
    "explode": True,
    "description": "Parameters such as `is:city=Oslo`, all of which must hold. The tests are "
    f"{', '.join(FilterTest)}.",
    "schema": {
        "type": "object",
        "patternProperties": {f"^({'|'.join(FilterTest)}):.": {"type": "string"}},
        "additionalProperties": False,
    },
    "example": {},
}
_TAKES_FILTERS: dict[str, Any] = {"parameters": [_FILTERS]}
_OR_CSV = {"responses": {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}}


class RowQuery(BaseModel):
    columns: str = Field("", description="With commas between them. By default, all.")
    include: str = Field("", description="Tables that a foreign key links it to, either way.")
    related_limit: int = Field(listing.DEFAULT_RELATED, ge=1, le=listing.MAX_RELATED)


class RowsQuery(RowQuery):
    q: str = Field("", description="Words, each of which is in some column.")
    sort: str = Field("", description="Columns. A minus turns one round, as in `-total,name`.")
    limit: int = Field(listing.DEFAULT_ROWS, ge=1, le=listing.MAX_ROWS)
    after: str = Field("", description="The cursor, which `next` has in it.")
    format: Literal["json", "csv"] = "json"


class WriteQuery(BaseModel):
    dry_run: DryRun = False


class DeleteQuery(WriteQuery):
    everything: bool = Field(False, description="All rows are meant, so there is no filter.")


class Masked(Output):
    masked: list[str] = Field(description="The columns that came as placeholders.")


class RowPage(Masked):
    rows: list[Row]
    next: str | None = Field(description="The next page's URL.")


class OneRow(Masked):
    row: Row


class NewRows(Input):
    rows: list[Row] = Field(min_length=1, examples=[[{"name": "Ana"}]])
    dry_run: DryRun = False


class UpsertedRows(NewRows):
    on: list[str] = Field([], description="Unique columns. By default, the primary key.")


class NewValues(Input):
    values: Row = Field(min_length=1, examples=[{"name": "Ana"}])
    dry_run: DryRun = False


class UpdatedRows(Input):
    rows: list[Row] | None = Field(None, description="Each has its key, and the columns to set.")
    values: Row | None = Field(None, description="For all the rows that the filters match.")
    dry_run: DryRun = False


class RowsWritten(Output):
    change: int
    count: int = Field(description="How many rows of this table were written, or deleted.")
    keys: list[Row] | None = Field(description="Of inserted or upserted rows, in their order.")
    note: str


Answer = RowsWritten | Preview | Status[Waiting]
_WRITES = changes.answers(RowsWritten)


@router.get(ROWS, summary="Read rows", response=RowPage, openapi_extra=_TAKES_FILTERS | _OR_CSV)
@reads_own_query
def list_rows(request: ApiRequest, table: str, query: Query[RowsQuery]) -> HttpResponse:
    """A page of rows. In CSV, the next page is in the `Link` header."""
    if query.include and query.format == "csv":
        raise InvalidInput("CSV has no place for related rows. Ask for JSON.", field="include")
    page = listing.list_rows(
        TableName.parse(table),
        _filters(request, query),
        query.q,
        [SortKey.parse(each) for each in _listed(query.sort, "sort")],
        _listed(query.columns, "columns"),
        _listed(query.include, "include"),
        query.related_limit,
        query.limit,
        query.after,
        by=request.actor,
    )
    reads.mark_tables(page.tables, by=request.actor)
    url = page.after and _next_url(request, page.after)
    if query.format == "json":
        return _json({"rows": page.documents(), "next": url, "masked": page.masked})
    chunks = exporting.write_texts(page.columns, page.lines)
    link = {"Link": f'<{url}>; rel="next"'} if url else {}
    return HttpResponse(b"".join(chunks), FORMATS["csv"].content_type, headers=link)


@router.post(ROWS, summary="Insert rows", **_WRITES)
@idempotent
def insert_rows(request: ApiRequest, table: str, body: NewRows, query: Query[WriteQuery]) -> Answer:
    """All of them or none, as one change."""
    name, by = TableName.parse(table), request.actor
    return _attempt(request, lambda: writes.insert_rows(name, body.rows, by=by), query, body)


@router.put(ROWS, summary="Upsert rows", **_WRITES)
@idempotent
def upsert_rows(
    request: ApiRequest, table: str, body: UpsertedRows, query: Query[WriteQuery]
) -> Answer:
    """Adds each row, or sets the given columns of the one that has its key. It deletes none."""
    name, by = TableName.parse(table), request.actor
    reads.mark_statements(f"TABLE {name.sql.as_string()}", by=by)  # It tells stored rows' keys.
    return _attempt(
        request, lambda: writes.upsert_rows(name, body.rows, body.on, by=by), query, body
    )


@router.patch(ROWS, summary="Update rows", openapi_extra=dict(_TAKES_FILTERS), **_WRITES)
@idempotent
@reads_own_query
def update_rows(
    request: ApiRequest, table: str, body: UpdatedRows, query: Query[DeleteQuery]
) -> Answer:
    """Either `rows` by their keys, or `values` in all the rows that the filters match."""
    name, filters, by = TableName.parse(table), _filters(request, query), request.actor

    def update() -> writes.WrittenRows:
        if body.rows is not None and body.values is None and not (filters or query.everything):
            return writes.update_rows(name, body.rows, by=by)
        if body.values is not None and body.rows is None:
            return writes.update_matching(name, body.values, filters, None, query.everything, by=by)
        raise InvalidInput("Send either `rows`, or `values` with filters.", field="rows")

    return _attempt(request, update, query, body)


@router.delete(ROWS, summary="Delete rows", openapi_extra=dict(_TAKES_FILTERS), **_WRITES)
@idempotent
@reads_own_query
def delete_rows(request: ApiRequest, table: str, query: Query[DeleteQuery]) -> Answer:
    """Those that the filters match."""
    given = (TableName.parse(table), _filters(request, query), None, query.everything)
    _require_no_body(request)
    return _attempt(request, lambda: writes.delete_matching(*given, by=request.actor), query)


@router.get(ROW, summary="Read a row", response=OneRow)
def get_row(request: ApiRequest, table: str, key: str, query: Query[RowQuery]) -> HttpResponse:
    """By its primary key. A key of several columns has commas between them."""
    found = listing.get_row(
        TableName.parse(table),
        key,
        _listed(query.columns, "columns"),
        _listed(query.include, "include"),
        query.related_limit,
        by=request.actor,
    )
    reads.mark_tables(found.tables, by=request.actor)
    return _json({"row": found.documents()[0], "masked": found.masked})


@router.patch(ROW, summary="Update a row", **_WRITES)
@idempotent
def update_row(
    request: ApiRequest, table: str, key: str, body: NewValues, query: Query[WriteQuery]
) -> Answer:
    name, by = TableName.parse(table), request.actor
    return _attempt(
        request, lambda: writes.update_matching(name, body.values, key=key, by=by), query, body
    )


@router.delete(ROW, summary="Delete a row", **_WRITES)
@idempotent
def delete_row(request: ApiRequest, table: str, key: str, query: Query[WriteQuery]) -> Answer:
    name, by = TableName.parse(table), request.actor
    _require_no_body(request)
    return _attempt(request, lambda: writes.delete_matching(name, key=key, by=by), query)


def _filters(request: ApiRequest, query: BaseModel) -> list[RowFilter]:
    """The parameters that `query` does not declare. Any that is no filter is refused."""
    known, filters = type(query).model_fields, []
    for name, values in request.GET.lists():
        if ":" in name:
            filters += [RowFilter.parse(name, value) for value in values]
        elif name not in known:
            takes = f"It takes {', '.join(known)}, and filters such as is:{name[:100]}."
            raise InvalidInput(f"This takes no {name[:100]!r}. {takes}", field=name[:100])
        elif values[1:]:
            raise InvalidInput(f"Give {name} only once.", field=name)
    return filters


def _require_no_body(request: ApiRequest) -> None:
    """One that asked for a dry run would be passed over."""
    if request.body.strip() not in (b"", b"{}"):
        raise InvalidInput("This takes no body. Put filters and `dry_run` in the address.")


def _listed(text: str, parameter: str) -> list[str]:
    return split_list(text, parameter) if text else []


def _next_url(request: ApiRequest, cursor: str) -> str:
    query = request.GET.copy()
    query["after"] = cursor
    return request.build_absolute_uri(f"?{query.urlencode(safe=':,')}")


def _json(document: dict[str, Any]) -> HttpResponse:
    """The values are exact already, and a json column's text goes in as it is."""
    return HttpResponse(ENCODER.encode(document), "application/json; charset=utf-8")


def _attempt(request: ApiRequest, write: Callable[[], writes.WrittenRows], *asked: Any) -> Answer:
    """If it must wait for an admin, it does so as the SQL that it ran."""
    scripts: list[str] = []

    def run() -> RowsWritten:
        with connections.inspecting(lambda change: scripts.extend(change.scripts)):
            done = write()
        keys = done.keys and [
            {name: queries.with_json_parsed(value) for name, value in key.items()}
            for key in done.keys
        ]
        return RowsWritten(change=done.change, count=done.count, keys=keys, note=done.note)

    return changes.attempt(
        request,
        run,
        lambda: proposals.ProposedSql(sql=";\n".join(scripts)),
        dry_run=any(each.dry_run for each in asked),
    )
