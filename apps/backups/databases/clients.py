"""Connections and command lines for dumping and restoring."""

from psycopg.conninfo import make_conninfo

from apps.backups.archive import Command
from apps.core import postgres
from apps.core.errors import NotRunning
from apps.core.home import PG_PORT, Home
from apps.core.postgres import Connection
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


def dump_of(database: Database) -> str:
    return f"databases/{database}.dump"


def require_running(home: Home) -> None:
    if not home.socket("postgres").exists():
        raise NotRunning(home.root)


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
