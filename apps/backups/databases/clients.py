"""Connections, command lines and checksums of tables, for dumping and restoring."""

import zlib
from collections.abc import Iterable, Iterator, Mapping

from psycopg.conninfo import make_conninfo

from apps.backups.archive import Command, TableChecksum
from apps.core import postgres
from apps.core.home import PG_PORT, Home
from apps.core.postgres import Connection
from apps.core.progress import Progress
from apps.core.surfaces import Database, Role
from apps.stack import programs

APPS_DUMP = "databases/apps.dump"
#: Provisioning gives the privileges afterwards, from the declared table and the labels.
RESTORING = ("--no-owner", "--no-privileges", "--no-tablespaces")

_ACTS_AS = {Role.BACKUP: Role.READ_ALL, Role.STAFF: Role.APPS, Role.OWNER: Role.OWNER}
# With these, a row has the same text in every cluster.
_TEXT_FORMS = {
    "search_path": "",
    "datestyle": "ISO,YMD",
    "intervalstyle": "postgres",
    "timezone": "UTC",
    "extra_float_digits": "1",
    "bytea_output": "hex",
    "lc_monetary": "C",
}
_TABLES = """
    SELECT format('%I.%I', nspname, relname)
    FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind = 'r' AND nspname !~ '^(pg_|information_schema$)' ORDER BY 1
"""


def dump_of(database: Database) -> str:
    return f"databases/{database}.dump"


def connect(home: Home, database: str, login: Role) -> Connection:
    return postgres.connect(home, database, login, role=_ACTS_AS[login], **_TEXT_FORMS)


def command(home: Home, program: str, database: str, login: Role, *options: str) -> Command:
    address = make_conninfo(
        host=str(home.socket_dir),
        port=PG_PORT,
        dbname=database,
        user=login,
        options=f"-c role={_ACTS_AS[login]}",
    )
    return [programs.postgres_folder(home) / program, f"--dbname={address}", *options]


def table_names(connection: Connection) -> list[str]:
    """Those that hold rows, by names that PostgreSQL has quoted."""
    return [name for (name,) in connection.execute(_TABLES)]


def checksums(
    connection: Connection, names: Iterable[str], progress: Progress
) -> dict[str, TableChecksum]:
    found, wanted = {}, list(names)
    for done, name in enumerate(wanted):
        progress(f"Counting the rows of {connection.info.dbname}", done, len(wanted))
        found[name] = _checksum(connection, name)
    return found


def differences(
    connection: Connection, saved: Mapping[str, TableChecksum], progress: Progress
) -> Iterator[str]:
    found = checksums(connection, filter(saved.__contains__, table_names(connection)), progress)
    for name, then in saved.items():
        table = f"{name} in {connection.info.dbname}"
        if name not in found:
            yield f"{table} is missing."
        elif found[name].rows != then.rows:
            yield f"{table} has {found[name].rows:,} rows, and had {then.rows:,}."
        elif found[name] != then:
            yield f"{table} has other values than it had."


def _checksum(connection: Connection, name: str) -> TableChecksum:
    rows = checksum = 0
    # Not a query, because planning one runs the functions in a table's index expressions.
    with connection.cursor().copy(f"COPY {name} TO STDOUT") as copy:
        for row in copy:
            rows += 1
            checksum += zlib.crc32(row)
    return TableChecksum(rows=rows, checksum=checksum)
