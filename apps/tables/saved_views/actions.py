"""Saving, listing, opening and deleting views."""

import csv
import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import parse_qsl, urlencode

from django.db import transaction
from django.db.models import Q, QuerySet
from pydantic import BaseModel, Field, StringConstraints

from apps.console import staff
from apps.core.actions import Confirm, action
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.errors import NotAllowed, NotFound, Outdated
from apps.core.surfaces import Database
from apps.tables import queries
from apps.tables.catalog import Table
from apps.tables.connections import platform_rows
from apps.tables.masks import pool
from apps.tables.names import TableName
from apps.tables.rows import grid
from apps.tables.rows.selection import FilterTest, RowSelection, SortKey, split_list
from apps.tables.saved_views.models import MAX_TITLE_LENGTH, SavedView

MAX_QUERY_LENGTH = 8_000
#: The parameters that a view keeps, beside its filters.
_SETTINGS = ("sort", "group", "board")
Title = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=MAX_TITLE_LENGTH, pattern=r"^[^\x00]*$"
    ),
]
Names = Annotated[list[str], Field(max_length=1_600)]

_LIVE_TABLES = """
    SELECT r.id, nspname::text, relname::text FROM pg_class c
    JOIN pg_namespace n ON n.oid = relnamespace LEFT JOIN bulkhead.relation r ON relid = c.oid
    WHERE relkind IN ('r', 'p', 'v', 'm')
      AND nspname !~ '^(pg_|information_schema$|public$|bulkhead($|_))'
"""


class Layout(BaseModel, frozen=True, extra="forbid", defer_build=True):
    order: Names = []
    hidden: Names = []
    widths: Annotated[
        dict[str, Annotated[int, Field(ge=0, le=10_000)]], Field(max_length=1_600)
    ] = {}
    #: How many columns stay in sight at the left.
    frozen: Annotated[int, Field(ge=0, le=1_600)] = 0

    def renamed(self, rename: Callable[[str], str]) -> "Layout":
        widths = {rename(name): width for name, width in self.widths.items()}
        order, hidden = (list(map(rename, names)) for names in (self.order, self.hidden))
        return Layout(order=order, hidden=hidden, widths=widths, frozen=self.frozen)

    def shown(self, names: list[str]) -> list[str]:
        """A column that has been added since comes last."""
        ordered = dict.fromkeys([*(name for name in self.order if name in names), *names])
        return [name for name in ordered if name not in self.hidden]


@dataclass(frozen=True)
class ListedView:
    view: SavedView
    #: As it is called now.
    table: TableName


@dataclass(frozen=True)
class OpenedView(ListedView):
    #: With the columns as they are called now.
    query: str
    layout: Layout


@action("list saved views", agent=False, limited=True)
def list_views(table: TableName | None = None, *, by: Actor) -> list[ListedView]:
    """Their own and the shared ones. Those of a table in the trash wait for it to come back."""
    return [each for each in _listed(_visible(by), by) if table in (None, each.table)]


@action("open a saved view", agent=False, limited=True)
def open_view(number: int, *, by: Actor) -> OpenedView:
    found = _find(number, by)
    view = found.view
    with pool.table(found.table, by=by, with_links=True) as (_, table):
        by_id = {column.identity: column.name for column in table.columns if column.identity}

    def rename(name: str) -> str:
        return by_id.get(view.column_ids.get(name), name)

    query = _renamed(view.query, rename)
    _require_visible_filters(table, query)
    return OpenedView(view, found.table, query, Layout(**view.layout).renamed(rename))


@action("save a view", agent=False, limited=True)
def save_view(
    table: TableName,
    title: Title,
    query: Annotated[str, Field(max_length=MAX_QUERY_LENGTH)],
    layout: Layout,
    is_shared: bool = False,
    number: int | None = None,
    revision: int = 0,
    *,
    by: Actor,
) -> SavedView:
    """With `number`, it replaces that view, if that is still at `revision`."""
    by.require_writable("save a view")
    if is_shared:
        by.require(StaffRole.MEMBER, "share a view")
    query = urlencode([pair for pair in parse_qsl(query) if ":" in pair[0] or pair[0] in _SETTINGS])
    grid.read_rows(
        table, RowSelection.parse(query), 1, by=by
    )  # So that one that cannot work is refused.
    described = queries.describe_table(table, by=by)
    with transaction.atomic(using=Database.CONSOLE.alias):
        view = SavedView(owner=None if by.name == OPERATOR.name else staff.find(by.name))
        if number is not None:
            view = SavedView.objects.select_for_update().get(pk=_changeable(number, by).pk)
            if view.revision != revision:
                raise Outdated(
                    "Someone has saved this view meanwhile. Reload, or save yours as a new one."
                )
            if not is_shared:
                _require_owner(view, by, "make it personal")
        view.title, view.is_shared, view.query, view.layout = (
            title,
            is_shared,
            query,
            layout.model_dump(),
        )
        view.table, view.table_id, view.revision = str(table), described.id, view.revision + 1
        view.column_ids = {column.name: column.identity for column in described.columns}
        view.save()
    return view


@action("delete a saved view", agent=False, limited=True)
def delete_view(number: int, *, by: Actor, confirm: Confirm) -> ListedView:
    found = _find(number, by)
    _require_owner(found.view, by, "delete it")
    confirm(
        f"Delete the view “{found.view}”? Its rows stay, but it cannot be restored.",
        found.view.revision,
    )
    found.view.delete()
    return found


def _visible(by: Actor) -> QuerySet[SavedView]:
    return SavedView.objects.filter(Q(is_shared=True) | Q(owner__username=by.name))


def _listed(views: QuerySet[SavedView], by: Actor) -> list[ListedView]:
    if not views:
        return []
    live = [(id, TableName(app, name)) for id, app, name in platform_rows(_LIVE_TABLES)]
    known = {id: name for id, name in live if id} | {str(name): name for _, name in live}
    tables = ((view, known.get(view.table_id) or known.get(view.table)) for view in views)
    return [ListedView(view, name) for view, name in tables if name and by.may_use(name.app)]


def _find(number: int, by: Actor) -> ListedView:
    for found in _listed(_visible(by).filter(pk=number), by):
        return found
    raise NotFound(
        "There is no such view. It may be someone's own, or its table may be in the trash."
    )


def _changeable(number: int, by: Actor) -> SavedView:
    """Opening it makes sure that none of its filters is hidden from whoever would replace them."""
    view = open_view(number, by=by).view
    if view.is_shared:
        by.require(StaffRole.MEMBER, "change a shared view")
    return view


def _require_owner(view: SavedView, by: Actor, what: str) -> None:
    if not (by.has(StaffRole.ADMIN) or (view.owner and view.owner.username == by.name)):
        raise NotAllowed(f"Only whoever made this view, or an admin, may {what}.")


def _renamed(query: str, rename: Callable[[str], str]) -> str:
    pairs = []
    for name, value in parse_qsl(query):
        if name == "sort":
            keys = map(SortKey.parse, split_list(value, name))
            line = io.StringIO()
            csv.writer(line, lineterminator="").writerow(
                ("-" if key.descending else "+") + rename(key.column) for key in keys
            )
            value = line.getvalue()
        elif name in _SETTINGS:
            value = rename(value)
        else:
            *test, column = name.split(":", 2 if name.startswith("or:") else 1)
            name = ":".join([*test, rename(column)])
        pairs.append((name, value))
    return urlencode(pairs)


def _require_visible_filters(table: Table, query: str) -> None:
    """A filter's value may be one of the column's, or the name of a linked row."""
    masked = {column.name for column in table.columns if column.is_masked}
    for each in RowSelection.parse(query).filters:
        is_name = each.test in (FilterTest.CONTAINS, FilterTest.LACKS) and table.reference(
            each.column
        )
        is_unknown = table.kind == "view" and table.masked
        if each.column in masked or is_unknown or (is_name and each.column not in table.links):
            raise NotAllowed(f"This view filters by {each.column}, which may be masked for you.")
