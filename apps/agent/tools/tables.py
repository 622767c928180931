"""Tools that load, reshape and label the team's tables."""

import io
from functools import partial
from typing import Annotated, Any, BinaryIO, Literal

from pydantic import Field

from apps.agent import conversation, exposure
from apps.agent.tools import writes
from apps.agent.tools.base import Outcome
from apps.agent.tools.writes import Changed, DryRun
from apps.core.errors import Refusal
from apps.core.jsonable import jsonable
from apps.tables import (
    altering,
    applying,
    catalog,
    importing,
    label_requests,
    operations,
    querying,
    trash,
)
from apps.tables.names import ColumnName, TableName, parse_app
from apps.tables.reading import ReadOptions
from apps.tables.reading.options import Format
from apps.workspace import downloads, file_masks, files

TableArgument = Annotated[str, Field(description="APP.NAME, such as crm.customers.")]


class Imported(Changed):
    table: str
    rows: int = 0
    columns: list[dict[str, Any]] = []
    notes: list[str] = []
    #: With `app`, the same of each table.
    tables: list[dict[str, Any]] = []


class Applied(Changed):
    diff: str
    effects: list[str]
    drift: list[str]


class Labelled(Outcome):
    request: int | None


def import_file(
    path: Annotated[str, Field(description="Such as uploads/leads.csv, or an absolute path.")],
    table: TableArgument = "",
    content: Annotated[
        str | None, Field(description="The text of a small file. `path` then only names it.")
    ] = None,
    key: Annotated[tuple[str, ...], Field(description="Update rows by these columns.")] = (),
    append: Annotated[bool, Field(description="Add to a table that exists.")] = False,
    replace: Annotated[bool, Field(description="Replace a table that exists.")] = False,
    add_columns: Annotated[bool, Field(description="Add the columns that it lacks.")] = False,
    widen: Annotated[bool, Field(description="Widen columns that are too narrow.")] = False,
    delete_missing: Annotated[bool, Field(description="Delete the rows that it lacks.")] = False,
    app: Annotated[str, Field(description="In place of `table`: a table for each sheet.")] = "",
    sheets: Annotated[
        tuple[str, ...], Field(description="With `app`: only these, as SHEET or SHEET=TABLE.")
    ] = (),
    sheet: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    header_line: int | None = None,
    last_line: int | None = None,
    totals: Literal["keep", "skip"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    decimal: Literal[".", ","] | None = None,
    timezone: str | None = None,
    format: Format | None = None,
    types: Annotated[dict[str, str] | None, Field(description='As {"zip": "text"}.')] = None,
    rename: Annotated[dict[str, str] | None, Field(description="Header to column.")] = None,
    skip: tuple[str, ...] = (),
    forget: Annotated[bool, Field(description="Ignore how the last file was read.")] = False,
    dry_run: DryRun = False,
) -> Imported:
    """Load a CSV, workbook, JSON or Parquet file into a table, which is made if need be.

    Types and layout are worked out from the file, and a table remembers its key and options. Give
    those from `sheet` on only when needed, and ask the user rather than guess. With `app`, name a
    column as TABLE.COLUMN. Replacing or overwriting most of a large table waits for an admin, as
    with `write`.
    """
    if bool(table) == bool(app) or (sheet if app else sheets):
        raise Refusal("Give either `table` and perhaps `sheet`, or `app` and perhaps `sheets`.")
    options: dict[str, Any] = {
        "key": key,
        "append": append,
        "replace": replace,
        "add_columns": add_columns,
        "widen": widen,
        "delete_missing": delete_missing,
        "forget": forget,
        "reading": ReadOptions(
            sheet=sheet,
            delimiter=delimiter,
            encoding=encoding,
            header_line=header_line,
            last_line=last_line,
            totals=totals,
            date_order=date_order,
            decimal=decimal,
            timezone=timezone,
            format=format,
            types=types or {},
            rename=rename or {},
            skip=skip,
        ),
    }
    source, by = files.root() / path, conversation.actor()
    if content is None:
        downloads.require_readable(source, by=by)

    def opened() -> BinaryIO:
        return files.open_ordinary(source) if content is None else io.BytesIO(content.encode())

    if table:
        orders = [importing.Order(table=TableName.parse(table), **options)]
    else:
        with opened() as file:
            orders = importing.orders_for_sheets(file, source.name, app, sheets, options)

    def load() -> list[importing.Imported]:
        if content is None:
            return file_masks.import_file(source, orders, by=by)
        return importing.import_sheets(opened(), source.name, orders, by=by)

    def is_open() -> bool:
        return content is not None or file_masks.is_open(source, by=by)

    def as_proposal() -> operations.Import:
        with opened() as file:
            return operations.Import.of(file, source.name, orders, is_open=is_open())

    done = writes.attempt(load, as_proposal, dry_run=dry_run, shows_new_values=is_open)
    return _imported(done, orders, is_one=bool(table))


def _imported(
    done: list[importing.Imported] | Changed, orders: list[importing.Order], *, is_one: bool
) -> Imported:
    names = ", ".join(str(order.table) for order in orders)
    if isinstance(done, Changed):
        return Imported(table=names, **dict(done))
    summary, rows = " ".join(each.summary for each in done), sum(each.rows for each in done)
    if is_one:
        return Imported.model_validate(jsonable(done[0]) | {"summary": summary})
    return Imported(
        summary=summary, change=done[0].change, table=names, rows=rows, tables=jsonable(done)
    )


def apply_schema(
    app: Annotated[str, Field(description="The app, whose schema has the same name.")],
    sql: Annotated[
        str | None, Field(description="The whole new schema.sql. Leave it out to use the file.")
    ] = None,
    dry_run: DryRun = False,
) -> Applied:
    """Apply an app's schema, which is kept as code in apps/APP/schema.sql.

    Write CREATE TABLE IF NOT EXISTS and ALTER TABLE … ADD COLUMN IF NOT EXISTS, so that it can be
    applied again. A table that would lose data is first copied to the trash. `drift` lists how the
    database differs from what the file builds from nothing, which applying it does not mend.
    Dropping a large table, or a column of one, waits for an admin, as with `write`.
    """
    app = parse_app(app)
    path = files.inside(f"apps/{app}/schema.sql")
    script = files.read(path, max_bytes=querying.MAX_SQL_LENGTH) if sql is None else sql
    by = conversation.actor()
    exposure.mark_statements(script)
    plan = applying.plan(app, script, by=by)
    done: int | Changed | None = None
    if not plan.is_empty:
        as_proposal = partial(operations.ApplySchema, app=app, sql=script)
        action = partial(applying.apply, plan, script, by=by)
        done = writes.attempt(action, as_proposal, dry_run=dry_run)
    if sql is not None and not dry_run:
        files.write(path, sql)
    if not isinstance(done, Changed):
        unchanged = "Nothing was changed." if plan.drift else f"{app} is up to date."
        done = Changed(summary=f"Applied the schema of {app}." if done else unchanged, change=done)
    elif done.request and sql is not None:
        done.summary += " The file is saved."
    if plan.drift:
        done.summary += f" {app} has drifted from schema.sql: see `drift`."
    effects = [*plan.writes, *(f"copy {table} to the trash" for table in plan.copied)]
    return Applied(drift=plan.drift, diff=plan.diff, effects=effects, **dict(done))


def change_table(
    table: TableArgument,
    action: Literal["drop", "restore", "alter"],
    alteration: Annotated[
        str, Field(description="For alter: what follows ALTER TABLE NAME, as DROP COLUMN fax.")
    ] = "",
    dry_run: DryRun = False,
) -> Changed:
    """Move a table to the trash, bring one back from it, or alter one.

    `list_changes` shows the trash. Dropping a large table, or a column of one, waits for an admin,
    as with `write`.
    """
    name, by = TableName.parse(table), conversation.actor()
    if (action == "alter") != bool(alteration):
        raise Refusal("`alteration` goes with the action alter, and only with that.")

    def alter() -> Changed:
        exposure.mark_statements(f"ALTER TABLE {name} {alteration}")
        change = altering.alter(name, alteration, by=by).change
        return Changed(summary=f"Altered {name}.", change=change)

    def move() -> Changed:
        moved = (trash.drop if action == "drop" else trash.restore)(name, by=by)
        where = "in the trash" if action == "drop" else "back"
        return Changed(summary=" ".join([f"{name} is {where}.", *moved.notes]), change=moved.change)

    if action == "alter":
        as_proposal = partial(operations.Alter, table=str(name), alteration=alteration)
        return writes.attempt(alter, as_proposal, dry_run=dry_run)
    dropping = partial(operations.Drop, table=str(name)) if action == "drop" else None
    return writes.attempt(move, dropping, dry_run=dry_run)


def label_column(
    column: Annotated[str, Field(description="APP.NAME.COLUMN")],
    label: Literal["public", "internal", "confidential", "restricted"],
) -> Labelled:
    """Say how closed a column is. Reports read only public and internal columns.

    Raising a label takes effect at once. Lowering one is a request for an admin.
    """
    done = label_requests.change(
        ColumnName.parse(column), catalog.Label(label), by=conversation.actor()
    )
    if (request := done.request) is None:
        return Labelled(summary=" ".join([f"{column} is now {label}.", *done.notes]), request=None)
    return Labelled(summary=f"Lowering it waits for an admin: {request.url}", request=request.pk)
