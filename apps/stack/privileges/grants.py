"""The privileges and owners in one database, held against the declared table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import NamedTuple

from psycopg import sql
from psycopg.rows import class_row

from apps.core import postgres
from apps.core.home import Home
from apps.core.postgres import Connection
from apps.core.surfaces import Database, Role
from apps.stack.drift import Drift
from apps.stack.privileges import declared

OBJECTS = Path(__file__).with_name("objects.sql").read_text()
PUBLIC = "PUBLIC"
# No declared grant is on an app's object, and the guard's event triggers are slow to find that out.
_GRANT = "SET session_replication_role = replica; GRANT {} TO {}; RESET session_replication_role"


@dataclass(frozen=True)
class CatalogObject:
    kind: str
    name: str
    #: The name as PostgreSQL itself quotes it for a statement.
    target: str
    column: str | None
    zone: str
    owner: str
    held: list[list[str]]


class CatalogGrant(NamedTuple):
    kind: str
    target: str
    column: str
    grantee: str
    privilege: str
    may_pass_on: bool = False

    def __str__(self) -> str:
        column = f" ({self.column})" if self.column else ""
        option = " with grant option" if self.may_pass_on else ""
        return f"{self.privilege}{column} on {self.kind.lower()} {self.target}{option}"

    def statement(self, template: str) -> sql.Composed:
        column = sql.SQL("({})").format(sql.Identifier(self.column)) if self.column else sql.SQL("")
        what = sql.SQL(self.privilege) + column + sql.SQL(f" ON {self.kind} {self.target}")
        return sql.SQL(template).format(what, _grantee(self.grantee))


def connect(home: Home, database: str) -> Connection:
    """With an empty search path, nothing that the agent made can stand in for a built-in."""
    return postgres.connect(home, database, Role.OWNER, search_path="")


def drift(connection: Connection) -> Iterator[Drift]:
    yield from _owner_drift(connection)
    # Taking a privilege on a table takes it on the columns too, so look again before granting.
    held, wanted = _compare(connection)
    for grant in sorted(held - wanted):
        revoke = partial(connection.execute, grant.statement("REVOKE {} FROM {} CASCADE"))
        yield Drift(f"{grant.grantee} holds {grant} in {connection.info.dbname}.", revoke)
    held, wanted = _compare(connection) if held - wanted else (held, wanted)
    for grant in sorted(wanted - held):
        give = partial(connection.execute, grant.statement(_GRANT))
        yield Drift(f"{grant.grantee} lacks {grant} in {connection.info.dbname}.", give)
    yield from _default_drift(connection)


def _objects(connection: Connection) -> list[CatalogObject]:
    parameters = {"databases": [each.value for each in Database], "closed": declared.table().closed}
    cursor = connection.cursor(row_factory=class_row(CatalogObject))
    return cursor.execute(OBJECTS, parameters).fetchall()


def _compare(connection: Connection) -> tuple[set[CatalogGrant], set[CatalogGrant]]:
    objects = _objects(connection)
    held = {grant for each in objects for grant in _held(each)}
    return held, set(_wanted(connection.info.dbname, objects))


def _held(found: CatalogObject) -> Iterator[CatalogGrant]:
    for grantee, privilege, may_pass_on in found.held:
        column, passes = found.column or "", may_pass_on == "true"
        if passes or found.zone != "app" or not _allowed_in_apps(grantee, privilege):
            yield CatalogGrant(found.kind, found.target, column, grantee, privilege, passes)


def _allowed_in_apps(grantee: str, privilege: str) -> bool:
    """Only the narrow roles can enter an app schema, so only they can call its functions."""
    most = {role.value: privileges for role, privileges in declared.table().app_schemas.items()}
    if login := declared.twins().get(grantee):  # The guard holds it to its own apps.
        grantee = declared.table().roles[login].acts_as or login
    return privilege in most.get(grantee, []) or (grantee, privilege) == (PUBLIC, "EXECUTE")


def _wanted(database: str, objects: list[CatalogObject]) -> Iterator[CatalogGrant]:
    roles = {name.value: rights for name, rights in declared.table().databases.items()}
    closed = declared.table().closed
    ours = [
        each
        for each in objects
        if (each.zone == "platform" or each.name in closed) and each.column is None
    ]
    for role, rights in roles.get(database, {}).items():
        by_kind = {
            "DATABASE": {database: rights.database},
            "SCHEMA": rights.schemas,
            "TABLE": rights.tables,
            "ROUTINE": rights.functions,
        }
        for each in ours:
            for pattern, privileges in by_kind.get(each.kind, {}).items():
                if fnmatchcase(each.name, pattern) and each.name != "public.django_migrations":
                    yield from _expand(each, role, privileges)


def _expand(found: CatalogObject, role: Role, privileges: list[str]) -> Iterator[CatalogGrant]:
    for privilege, *columns in (re.findall(r"\w+", text) for text in privileges):
        for column in columns or [""]:
            yield CatalogGrant(found.kind, found.target, column, role.value, privilege)


def _owner_drift(connection: Connection) -> Iterator[Drift]:
    for each in _objects(connection):
        in_trash = each.zone == "trash" and each.kind != "SCHEMA"
        owner = Role.APPS if each.zone == "app" or in_trash else Role.OWNER
        # A sequence belongs to whoever owns its table.
        if each.owner != owner and each.kind != "SEQUENCE" and each.column is None:
            change = sql.SQL(f"ALTER {each.kind} {each.target} OWNER TO ") + sql.Identifier(owner)
            problem = f"{each.owner} owns {each.target} in {connection.info.dbname}."
            yield Drift(problem, partial(connection.execute, change))


def _default_drift(connection: Connection) -> Iterator[Drift]:
    """Default privileges would open tables that do not exist yet. None are declared."""
    kinds = {"r": "TABLES", "S": "SEQUENCES", "f": "FUNCTIONS", "T": "TYPES", "n": "SCHEMAS"}
    for creator, schema, kind, grantee in connection.execute(
        "SELECT DISTINCT pg_get_userbyid(defaclrole), nspname, defaclobjtype::text, "
        "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE pg_get_userbyid(grantee) END "
        "FROM pg_default_acl LEFT JOIN pg_namespace n ON n.oid = defaclnamespace, "
        "aclexplode(defaclacl) WHERE grantee <> defaclrole"
    ).fetchall():
        revoke = sql.SQL("ALTER DEFAULT PRIVILEGES FOR ROLE {} {} REVOKE ALL ON {} FROM {}").format(
            sql.Identifier(creator),
            sql.SQL("IN SCHEMA {}").format(sql.Identifier(schema)) if schema else sql.SQL(""),
            sql.SQL(kinds[kind]),
            _grantee(grantee),
        )
        problem = f"{grantee} has default privileges on new {kinds[kind].lower()} of {creator}."
        yield Drift(problem, partial(connection.execute, revoke))


def _grantee(name: str) -> sql.Composable:
    return sql.SQL(PUBLIC) if name == PUBLIC else sql.Identifier(name)
