"""Loading a connector's JSON reply into an app table, as one change."""

import tempfile
from contextlib import nullcontext
from dataclasses import replace
from typing import BinaryIO

from apps.connectors import actions
from apps.connectors.pages import Listing
from apps.connectors.paging import Paging
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.progress import Progress, silent
from apps.core.text import counted
from apps.system.proxy.scrubbing import REDACTED
from apps.tables import connections, importing
from apps.tables.reading.limits import FILE_BYTES


class NoRecords(Refusal):
    """The listing was read to its end, and is empty."""


@action("import from a connector", role=StaffRole.MEMBER)
def import_from_connector(
    connector: str,
    path: str,
    paging: Paging,
    options: importing.ImportOptions,
    *,
    by: Actor,
    progress: Progress = silent,
    label: str | None = None,
    records: BinaryIO | None = None,
) -> importing.ImportedTable:
    """Every page is fetched before the table is touched.

    `label` is as for `call_connector`. `records` is an empty file that is to keep what was fetched.
    """
    with connections.reading() as connection:
        # Options that cannot be met are refused before any of the API's quota is spent.
        options.destination(connection)
    pages, redactions = Listing(actions.get_connector(connector, by=by), path, paging, by, label), 0
    with nullcontext(records) if records else tempfile.TemporaryFile() as spool:
        for page in pages:
            progress(f"Fetching page {pages.count:,}", 0, 0)
            # In JSON a real line break can only be white space.
            lines = b"".join(b" ".join(bytes(record).splitlines()) + b"\n" for record in page)
            redactions += lines.count(REDACTED)
            spool.write(lines)
            if spool.tell() > FILE_BYTES:
                raise Refusal(f"The pages hold more than the limit of {FILE_BYTES:,} bytes.")
        if not spool.tell():
            raise NoRecords(f"{connector} gave no records, so there is nothing to import.")
        spool.seek(0)
        done = importing.import_file(
            spool,
            f"{connector} {path}",
            for_records(options),
            by=by,
            progress=progress,
            kind="connector",
        )
    notes = [f"Read {counted(pages.count, 'page')}.", *pages.notes, *done.notes]
    if redactions:
        notes.append("Where the reply held the connector's secret, the table has [redacted].")
    return replace(done, notes=notes)


def for_records(options: importing.ImportOptions) -> importing.ImportOptions:
    reading = options.reading.model_copy(update={"format": "jsonl", "encoding": "utf-8"})
    return options.model_copy(update={"reading": reading})
