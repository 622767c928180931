"""Loading a connector's JSON reply into an app table, as one change."""

import tempfile
from dataclasses import replace

from apps.connectors import catalog, documents
from apps.connectors.pages import Listing
from apps.connectors.paging import Paging
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.progress import Progress, silent
from apps.core.text import counted
from apps.system.proxy.scrubbing import REDACTED
from apps.tables import connections, importing
from apps.tables.catalog import find as find_table
from apps.tables.reading import ReadOptions
from apps.tables.reading.columns import name_columns, snake_case
from apps.tables.reading.limits import FILE_BYTES


class NoRecords(Refusal):
    """The listing was read to its end, and is empty."""


def import_reply(
    connector: str,
    path: str,
    paging: Paging,
    order: importing.ImportOptions,
    *,
    by: Actor,
    progress: Progress = silent,
    fields_are_optional: bool = False,
) -> importing.ImportedTable:
    """Every page is fetched before the table is touched.

    If `fields_are_optional`, the order may skip, rename or type a field that no record has.
    """
    by.require(StaffRole.MEMBER, "import from a connector")
    with connections.reading() as connection:
        # An order that cannot be met is refused before any of the API's quota is spent.
        order.mode_for(connection, find_table(connection, order.table))
    pages, redactions = Listing(catalog.named(connector, by=by), path, paging, by), 0
    fields: set[str] = set()
    with tempfile.TemporaryFile() as spool:
        for records in pages:
            progress(f"Fetching page {pages.count:,}", 0, 0)
            # In JSON a real line break can only be white space.
            lines = b"".join(b" ".join(bytes(record).splitlines()) + b"\n" for record in records)
            redactions += lines.count(REDACTED)
            spool.write(lines)
            fields.update(*map(documents.members, records if fields_are_optional else ()))
            if spool.tell() > FILE_BYTES:
                raise Refusal(f"The pages hold more than the limit of {FILE_BYTES:,} bytes.")
        if not spool.tell():
            raise NoRecords(f"{connector} gave no records, so there is nothing to import.")
        spool.seek(0)
        absent = _absent(order.reading, fields) if fields_are_optional else set()
        reading = _without(order.reading, absent)
        reading = reading.model_copy(update={"format": "jsonl", "encoding": "utf-8"})
        done = importing.import_file(
            spool,
            f"{connector} {path}",
            order.model_copy(update={"reading": reading}),
            by=by,
            progress=progress,
            kind="connector",
        )
    notes = [f"Read {counted(pages.count, 'page')}.", *pages.notes, *done.notes]
    if absent:
        notes.append(f"No record has {', '.join(sorted(absent))}.")
    if redactions:
        notes.append("Where the reply held the connector's secret, the table has [redacted].")
    return replace(done, notes=notes)


def _absent(given: ReadOptions, fields: set[str]) -> set[str]:
    """Of those that the options name. `Email` for `email` is a slip, and is left to be refused."""
    present = set(map(snake_case, [*fields, *name_columns(sorted(fields))]))
    present |= {snake_case(new) for old, new in given.rename.items() if snake_case(old) in present}
    named = {*given.skip, *given.rename, *given.types}
    return {name for name in named if snake_case(name) not in present}


def _without(given: ReadOptions, absent: set[str]) -> ReadOptions:
    kept = {
        "skip": tuple(name for name in given.skip if name not in absent),
        "rename": {name: new for name, new in given.rename.items() if name not in absent},
        "types": {name: type for name, type in given.types.items() if name not in absent},
    }
    return given.model_copy(update=kept)
