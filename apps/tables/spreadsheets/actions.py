"""Making, listing, revoking and fetching addresses for spreadsheets."""

import tempfile
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import timedelta
from typing import IO, Annotated

from django.conf import settings
from django.db.models import Case, F, QuerySet, When
from django.utils import timezone
from django.utils.text import Truncator
from psycopg import sql
from pydantic import Field

from apps.console import staff
from apps.console.accounts.models import digest_of
from apps.console.models import Staff
from apps.console.tokens.actions import DEFAULT_DAYS, MAX_DAYS
from apps.console.tokens.models import new_secret
from apps.core import hints
from apps.core.actions import Confirm, action
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.errors import InvalidInput, NotFound, Overloaded, Refusal
from apps.core.text import UNSTORABLE
from apps.tables import catalog, column_use, connections, queries, writing
from apps.tables.catalog import Column, Label
from apps.tables.exporting import Export
from apps.tables.masks import reading
from apps.tables.names import ColumnName, TableName
from apps.tables.spreadsheets.models import MAX_TITLE_LENGTH, SpreadsheetAddress
from apps.tables.sql_text import AppCode

#: The secret follows in the query string, which is in none of Django's log lines.
PATH = "spreadsheets/data.csv"
MAX_BYTES, MAX_SECONDS, MAX_USES_A_MINUTE = 50_000_000, 30, 30
_IN_MEMORY_BYTES = 1_000_000


class FetchFailed(Refusal):
    """Its words are fit for whoever holds the address: they name no table, column or value."""


@dataclass(frozen=True)
class IssuedAddress:
    """A new address with its URL, which is stored nowhere."""

    address: SpreadsheetAddress
    url: str = field(repr=False)
    #: The closed columns that a table's address leaves out, or that a query gets as placeholders.
    closed: list[str]

    @property
    def note(self) -> str:
        if not self.closed:
            return ""
        fate = "Left out" if self.address.table else "Masked"
        return f"{fate}, since they are closed: {', '.join(self.closed)}."


@action("make an address for a spreadsheet", role=StaffRole.MEMBER, agent=False, limited=True)
def create_address(
    table: TableName | None = None,
    query: str = "",
    title: Annotated[str, Field(max_length=MAX_TITLE_LENGTH)] = "",
    confidential: bool = False,
    days: Annotated[int, Field(ge=1, le=MAX_DAYS)] = DEFAULT_DAYS,
    *,
    by: Actor,
) -> IssuedAddress:
    """It is fetched once first, so that an address that cannot work is never handed out."""
    if bool(table) == bool(query.strip()):
        raise InvalidInput(f"Give either a table or {hints.option('query')}.", field="query")
    if UNSTORABLE.search(title):
        raise InvalidInput("The title has a NUL, or is not UTF-8.", field="title")
    secret = new_secret()
    address = SpreadsheetAddress(
        title=title.strip() or Truncator(str(table or "A query")).chars(MAX_TITLE_LENGTH),
        table=str(table or ""),
        query=query.strip(),
        shows_confidential=confidential,
        maker=None if by.name == OPERATOR.name else staff.find(by.name),
        digest=digest_of(secret),
        expires_at=timezone.now() + timedelta(days),
    )
    closed = _choose_columns(address)
    address.sources = [column.identity for column in _sources(address)]
    _spool(address).close()
    address.save()
    return IssuedAddress(address, f"{settings.CONSOLE_URL}/{PATH}?key={secret}", closed)


@action("list the addresses for spreadsheets", agent=False, limited=True)
def list_addresses(*, by: Actor) -> QuerySet[SpreadsheetAddress]:
    """Everyone's for an admin, and their own for the others."""
    addresses = SpreadsheetAddress.objects.select_related("maker")
    return addresses if by.has(StaffRole.ADMIN) else addresses.filter(maker__username=by.name)


@action("revoke an address for a spreadsheet", agent=False, limited=True)
def revoke_address(number: int, *, by: Actor, confirm: Confirm) -> SpreadsheetAddress:
    if (address := list_addresses(by=by).filter(pk=number).first()) is None:
        see = hints.command("spreadsheet list")
        raise NotFound(f"There is no address {number} to revoke. See {see}.")
    if address.revoked_at is None:
        confirm(f"Revoke “{address}”? Spreadsheets keep what they have, and get nothing new.")
        address.revoked_at = timezone.now()
        address.save(update_fields=["revoked_at"])
    return address


def revoke_all(person: Staff) -> None:
    """For good, even if they are let in again."""
    live = SpreadsheetAddress.objects.filter(maker=person, revoked_at=None)
    live.update(revoked_at=timezone.now())


def admit(secret: str) -> SpreadsheetAddress:
    """The address with this secret, once its use has been counted."""
    found = SpreadsheetAddress.objects.select_related("maker").filter(digest=digest_of(secret))
    if (address := found.first()) is None or address.state != "active":
        raise NotFound("This address has been revoked, has expired or is cut short.")
    now = timezone.now()
    minute = now.replace(second=0, microsecond=0)
    uses = Case(When(last_used_at__gte=minute, then=F("recent_uses") + 1), default=1)
    allowed = found.exclude(last_used_at__gte=minute, recent_uses__gte=MAX_USES_A_MINUTE)
    if not allowed.update(last_used_at=now, recent_uses=uses):
        raise Overloaded(f"This address may be fetched {MAX_USES_A_MINUTE} times a minute.")
    return address


def fetch(address: SpreadsheetAddress) -> IO[bytes]:
    """The whole file, or a refusal. A spreadsheet would show a part as if it were everything."""
    row = SpreadsheetAddress.objects.filter(pk=address.pk)
    try:
        file = _spool(address)
    except Overloaded:
        raise Overloaded("The database is busy. Try again in a moment.") from None
    except Refusal as refusal:
        if not isinstance(refusal, FetchFailed):
            is_slow = isinstance(refusal, connections.TimedOut)
            why = f"takes over {MAX_SECONDS} seconds" if is_slow else "can no longer be read"
            refusal = FetchFailed(f"Its table or query {why} ({refusal.code}).")
        row.update(fault=str(refusal))
        raise refusal from None
    row.exclude(fault="").update(fault="")
    return file


def _choose_columns(address: SpreadsheetAddress) -> list[str]:
    """Returns the closed ones."""
    if address.query:
        result = queries.read_sql(address.query, 1, MAX_SECONDS, by=address.actor)
        address.columns, closed = result.columns, result.masked
        if len(set(result.columns)) < len(result.columns):
            raise InvalidInput("Two columns have one name. Rename one with AS.", field="query")
    else:
        name = TableName.parse(address.table)
        table = reading.look_up(name, by=address.actor)
        masked = {ColumnName.parse(each).name for each in table.masked}
        closed = [c.name for c in table.columns if c.is_masked or c.name in masked]
        address.columns = [c.name for c in table.columns if c.name not in closed]
    if not address.columns:
        raise InvalidInput("There is no open column for a spreadsheet to show.")
    return closed


def _spool(address: SpreadsheetAddress) -> IO[bytes]:
    with ExitStack() as on_failure, closing(_chunks(address)) as chunks:
        file = on_failure.enter_context(tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES))
        for chunk in chunks:
            file.write(chunk)
            if file.tell() > MAX_BYTES:
                raise _too_large(f"{MAX_BYTES // 10**6} MB")
        _require_same_sources(address)  # Only now, since reading has had new values screened.
        file.seek(0)
        on_failure.pop_all()
    return file


def _chunks(address: SpreadsheetAddress) -> Generator[bytes, None, None]:
    by, wanted = address.actor, address.columns
    if address.query:
        result = queries.read_sql(address.query, queries.MAX_ROWS, MAX_SECONDS, by=by)
        if result.truncated:
            raise _too_large(f"{queries.MAX_ROWS:,} rows of a query, or {MAX_BYTES // 10**6} MB")
        _require_columns(wanted, result.columns)
        places = [result.columns.index(name) for name in wanted]
        yield from writing.write_csv(wanted, ([row[at] for at in places] for row in result.rows))
    else:
        name = TableName.parse(address.table)
        table = reading.look_up(name, by=by)
        _require_columns(wanted, [column.name for column in table.columns])
        yield from Export(table, wanted, [], [], by).chunks("csv", seconds=MAX_SECONDS)


def _sources(address: SpreadsheetAddress) -> list[Column]:
    """The tables' columns that it may read. They matter only if it shows confidential ones."""
    if not address.shows_confidential:
        return []
    text = (
        address.query
        or sql.SQL("SELECT {} FROM {}")
        .format(
            sql.SQL(", ").join(map(sql.Identifier, address.columns)),
            TableName.parse(address.table).sql,
        )
        .as_string()
    )
    with connections.reading() as connection:
        code, tables = AppCode.load_named(connection).references(text), catalog.tables(connection)
    sources = []
    for table in (each for each in tables if each.kind != "view"):
        names = [column.name for column in table.columns]
        used = column_use.used(code.text, table.name.name, names)
        sources += [c for c in table.columns if c.name in used or code.may_read_anything]
    return sources


def _require_same_sources(address: SpreadsheetAddress) -> None:
    """Whoever renames a column or redefines a view must not choose what else leaves."""
    new = (column for column in _sources(address) if column.identity not in address.sources)
    if any(column.label in (Label.UNLABELLED, Label.CONFIDENTIAL) for column in new):
        raise FetchFailed("It would now read another confidential column. Make a new address.")


def _require_columns(wanted: list[str], found: list[str]) -> None:
    if any(found.count(name) != 1 for name in wanted):
        raise FetchFailed("One of its columns has been dropped or renamed. Make a new address.")


def _too_large(limit: str) -> FetchFailed:
    way_out = "Make an address for a query that returns less."
    return FetchFailed(f"An address gives at most {limit}. {way_out}", code="too_large")
