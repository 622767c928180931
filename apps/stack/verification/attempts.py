"""What each account should and should not be able to do.

Apart from logins, these are stated here and not derived from the declared tables, so that a wrong
edit to a table fails `verify` too.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from psycopg import sql
from psycopg.conninfo import make_conninfo

from apps.core.home import PG_PORT, Home
from apps.core.surfaces import SURFACES, Account, Database, Role
from apps.stack import parts, runtime
from apps.stack.privileges import declared, grants

ACCOUNTS = (*SURFACES, Account.NGINX)
REACHABLE = {
    Account.SITE: {Database.SITE, Database.BRIDGE},
    Account.CONSOLE: {Database.CONSOLE, Database.SITE, Database.BRIDGE},
    Account.AGENT: {Database.CONSOLE, Database.SITE, Database.BRIDGE},
    Account.SYSTEM: {Database.SYSTEM},
}
SOCKET_USERS = {
    "redis": {Account.CONSOLE},
    "maintenance": {Account.CONSOLE},
    "console": {Account.CONSOLE, Account.NGINX},
    "site": {Account.SITE, Account.NGINX},
    "supervisor": set(),
}
#: Accounts, logins and the task queue: each would give the Console's authority away.
CONSOLE_ONLY = (
    *("console_staff", "accounts_link", "otp_totp_totpdevice", "django_session"),
    *("django_q_ormq", "django_q_schedule"),
)


@dataclass(frozen=True)
class Attempt:
    topic: str
    #: Finishes the sentence "bulkhead_site can …".
    action: str
    allowed: bool
    probe: tuple[str, ...]
    #: Set if the Console's picture of the installation shows the outcome.
    place: str = ""


def of(home: Home, account: Account) -> Iterator[Attempt]:
    if account in SURFACES:
        yield from _databases(home, account)
        yield from _statements(home, account)
    # With one OS user, the kernel has nobody to tell apart.
    if home.isolated:
        yield from _other_roles(home, account)
        yield from _files(home, account)
        yield from (on_socket(home, account, name, *users) for name, users in SOCKET_USERS.items())
    for part in parts.installed():
        yield from part.attempts(home, account)


def on_path(account: Account, verb: str, path: Path, *allowed: Account) -> Attempt:
    """`verb` is read, enter or write."""
    return Attempt("files", f"{verb} {path}", account in allowed, (verb, str(path)))


def on_socket(home: Home, account: Account, name: str, *allowed: Account) -> Attempt:
    probe = ("connect", str(home.socket(name)))
    return Attempt("sockets", f"connect to the {name} socket", account in allowed, probe)


def _sql(home: Home, role: str, database: str, statement: str = "SELECT") -> tuple[str, ...]:
    address = make_conninfo(host=str(home.socket_dir), port=PG_PORT, user=role, dbname=database)
    return "run_sql", address, statement


def _databases(home: Home, account: Account) -> Iterator[Attempt]:
    for database in (*Database, "postgres", "template1"):
        probe = _sql(home, account.user, database)
        allowed, place = (
            database in REACHABLE[account],
            database if database in tuple(Database) else "",
        )
        yield Attempt("databases", f"connect to {database}", allowed, probe, place)


def _other_roles(home: Home, account: Account) -> Iterator[Attempt]:
    for role in Role:
        database = next((each for each in Database if declared.may_connect(role, each)), "postgres")
        allowed = (account, role) in declared.logins()
        yield Attempt("roles", f"log in as {role}", allowed, _sql(home, role, database))


def _statements(home: Home, account: Account) -> Iterator[Attempt]:
    own = min(REACHABLE[account])
    for role in Role:
        allowed = role == account.user or (account, role) == (Account.AGENT, Role.APPS)
        probe = _sql(home, account.user, own, f"SET ROLE {role}")
        yield Attempt("roles", f"become {role}", allowed, probe)
    for database in REACHABLE[account]:
        probe = _sql(home, account.user, database, "CREATE TABLE public.verify_probe ()")
        yield Attempt("tables", f"create a table in {database}", False, probe)
    if Database.SITE in REACHABLE[account]:
        yield from _site_writes(home, account)
    for role in (role for owner, role in declared.logins() if owner is account):
        yield from _console_reads(home, role)


def _site_writes(home: Home, account: Account) -> Iterator[Attempt]:
    with grants.connect(home, Database.SITE) as owner:
        tables = owner.execute(
            "SELECT relname, attname FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid "
            "WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND attnum = 1"
        ).fetchall()
    for table, column in tables:
        for verb, template in (
            ("insert into", "INSERT INTO public.{0} ({1}) SELECT NULL WHERE false"),
            ("update", "UPDATE public.{0} SET {1} = NULL WHERE false"),
            ("delete from", "DELETE FROM public.{0} WHERE false"),
        ):
            statement = sql.SQL(template).format(sql.Identifier(table), sql.Identifier(column))
            probe = _sql(home, account.user, Database.SITE, statement.as_string())
            allowed = account is Account.CONSOLE and table != "django_migrations"
            yield Attempt("tables", f"{verb} {table} in site_db", allowed, probe)


def _console_reads(home: Home, role: Role) -> Iterator[Attempt]:
    for table in CONSOLE_ONLY if declared.may_connect(role, Database.CONSOLE) else ():
        statement = f"SET ROLE NONE; SELECT FROM public.{table} LIMIT 0"
        probe = _sql(home, role, Database.CONSOLE, statement)
        yield Attempt("tables", f"read {table} as {role}", role is Role.CONSOLE, probe)


def _files(home: Home, account: Account) -> Iterator[Attempt]:
    attempt = partial(on_path, account)
    yield replace(attempt("enter", home.workspace, Account.AGENT), place="workspace")
    yield attempt("enter", home.downloads, Account.AGENT, Account.NGINX)
    yield attempt("write", home.downloads, Account.AGENT)
    yield attempt("enter", home.logs)
    yield from (attempt("enter", home.state(owner), owner) for owner in Account)
    yield from (attempt("read", home.key_file(owner), owner) for owner in SURFACES)
    code = runtime.of(home).code
    for path in (home.root, home.config_file, home.etc, home.static, code, code / "apps"):
        yield attempt("write", path)
