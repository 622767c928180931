"""ClickHouse's tables in a backup. On PostgreSQL they are part of console_db."""

import msgspec

from apps.analytics.clickhouse import connection
from apps.backups.archive import ArchiveReader, ArchiveWriter
from apps.backups.sections import BackupSection
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.surfaces import Account

FOLDER = "clickhouse/"


class ClickHouseTables(BackupSection):
    """A table is a line of JSON with its columns, and then a line for each frame of its rows.

    The driver and Polars are imported late, since most installations need neither.
    """

    title = "ClickHouse"
    # Signals that come in between are then in the bridge's dump, and flow again after a restore.
    before_databases = True

    def save(self, home: Home, archive: ArchiveWriter) -> None:
        if (address := connection.find_address(home)) is None:
            return
        from apps.analytics.clickhouse import tables

        with connection.connect(home, Account.CONSOLE) as client:
            for number, layout in enumerate(tables.layouts(client).values()):
                with archive.member(f"{FOLDER}{number}.jsonl") as file:
                    file.write(msgspec.json.encode(layout.table) + b"\n")
                    for frame in tables.read(client, layout):
                        file.write(msgspec.json.encode(frame.to_dict(as_series=False)) + b"\n")
        if not address.private:
            archive.notes.append(
                f"A restore puts the events in a private ClickHouse, and leaves {address} alone."
            )

    def restore_data(self, home: Home, archive: ArchiveReader) -> None:
        if not (members := archive.names(FOLDER)):
            return
        import polars

        from apps.analytics.clickhouse import loading, server, tables
        from apps.analytics.events import EventTable

        try:
            server.start_private(home)
        except Refusal as refusal:
            raise Refusal(f"This backup has tables in ClickHouse. {refusal}") from refusal
        with connection.connect(home, Account.CONSOLE) as client:
            for name in members:
                with archive.member(name) as file:
                    table = msgspec.json.decode(file.readline(), type=EventTable)
                    schema = dict.fromkeys(table.names, polars.String)
                    frames = (polars.DataFrame(msgspec.json.decode(line), schema) for line in file)
                    loading.load(client, tables.TableLayout.narrowest(table), frames)
