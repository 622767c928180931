"""Roles, their attributes, memberships and settings, held against the declared table."""

from collections.abc import Container, Iterator
from functools import partial
from typing import NamedTuple

from psycopg import sql
from psycopg.rows import dict_row

from apps.core.postgres import Connection
from apps.core.surfaces import Database, Role
from apps.stack.drift import Drift
from apps.stack.privileges import declared

ATTRIBUTES = {
    "rolsuper": "SUPERUSER",
    "rolcreaterole": "CREATEROLE",
    "rolcreatedb": "CREATEDB",
    "rolreplication": "REPLICATION",
    "rolbypassrls": "BYPASSRLS",
    "rolinherit": "INHERIT",
    "rolcanlogin": "LOGIN",
}
_DEFAULTS = """
    SELECT rolname, coalesce(datname, ''), option_name, option_value
    FROM pg_db_role_setting JOIN pg_roles ON pg_roles.oid = setrole
    LEFT JOIN pg_database ON pg_database.oid = setdatabase, pg_options_to_table(setconfig)
    WHERE rolname <> current_user
"""


def drift(owner: Connection) -> Iterator[Drift]:
    yield from _missing_roles(owner)
    yield from _attribute_drift(owner)
    yield from _membership_drift(owner)
    yield from _connection_limit_drift(owner)


def _fix(owner: Connection, problem: str, statement: str, *names: str) -> Drift:
    query = sql.SQL(statement).format(*map(sql.Identifier, names))
    return Drift(problem, partial(owner.execute, query))


def _with_twins(owner: Connection) -> dict[str, declared.DeclaredRole]:
    """The declared roles, and those of their twins that have been made so far."""
    unmade = declared.twins().keys() - _present(owner)
    return {name: rules for name, rules in declared.roles_and_twins().items() if name not in unmade}


def _present(owner: Connection) -> set[str]:
    return {name for (name,) in owner.execute("SELECT rolname FROM pg_roles")}


def _missing_roles(owner: Connection) -> Iterator[Drift]:
    present = _present(owner)
    for role in declared.table().roles:
        if role not in present:
            yield _fix(owner, f"The role {role} is missing.", "CREATE ROLE {} NOINHERIT", role)


def _attribute_drift(owner: Connection) -> Iterator[Drift]:
    """A role that someone else made may stay, but with no login and no powers."""
    logins = {role.value for _, role in declared.logins()}
    query = "SELECT * FROM pg_roles WHERE rolname !~ '^pg_' AND rolname <> current_user"
    for row in owner.cursor(row_factory=dict_row).execute(query).fetchall():
        role = row["rolname"]
        for column, attribute in ATTRIBUTES.items():
            wanted = attribute == "LOGIN" and role in logins
            wanted |= attribute in ("LOGIN", "INHERIT") and role in declared.twins()
            if row[column] != wanted:
                problem = f"{role} {'lacks' if wanted else 'has'} {attribute}."
                change = attribute if wanted else f"NO{attribute}"
                yield _fix(owner, problem, f"ALTER ROLE {{}} {change}", role)


def _membership_drift(owner: Connection) -> Iterator[Drift]:
    roles = _with_twins(owner)
    wanted = {(role, rules.acts_as.value, False) for role, rules in roles.items() if rules.acts_as}
    for twin in roles.keys() & declared.twins().keys():
        group = Role.LIMITED_REPORTER if declared.twins()[twin] is Role.REPORTER else Role.LIMITED
        wanted.add((twin, group.value, False))
    found = set(
        owner.execute(
            "SELECT pg_get_userbyid(member), pg_get_userbyid(roleid), admin_option "
            "FROM pg_auth_members WHERE pg_get_userbyid(member) !~ '^pg_'"
        )
    )
    for member, role, _ in sorted(found - wanted):
        problem = f"{member} is a member of {role}."
        yield _fix(owner, problem, "REVOKE {} FROM {} CASCADE", role, member)
    for member, role, _ in sorted(wanted - found):
        yield _fix(owner, f"{member} is not a member of {role}.", "GRANT {} TO {}", role, member)


def _connection_limit_drift(owner: Connection) -> Iterator[Drift]:
    found = dict(owner.execute("SELECT rolname, rolconnlimit FROM pg_roles").fetchall())
    for role, rules in _with_twins(owner).items():
        if rules.connections and found.get(role) != rules.connections:
            problem = f"{role} is not limited to {rules.connections} connections."
            statement = f"ALTER ROLE {{}} CONNECTION LIMIT {rules.connections}"
            yield _fix(owner, problem, statement, role)


class RoleDefault(NamedTuple):
    """What ALTER ROLE … SET stores. An empty `database` stands for all of them."""

    role: str
    database: str
    name: str
    value: str

    def __str__(self) -> str:
        return f"{self.name} in {self.database}" if self.database else self.name

    def statement(self, action: str) -> sql.Composed:
        scope = sql.SQL("IN DATABASE {}").format(sql.Identifier(self.database))
        return sql.SQL(f"ALTER ROLE {{}} {{}} {action}").format(
            sql.Identifier(self.role),
            scope if self.database else sql.SQL(""),
            sql.Identifier(self.name),
            self.value,
        )


def setting_drift(owner: Connection, *, but: Container[str] = ()) -> Iterator[Drift]:
    """A role can change its own defaults, and so can SQL that runs in one of its sessions.

    Values are not quoted, since that SQL chose them. Settings named in `but` are passed over.
    """
    found = {RoleDefault(*row) for row in owner.execute(_DEFAULTS)}
    wanted = set(_wanted_defaults(owner))
    for each in sorted(each for each in found - wanted if each.name not in but):
        reset = partial(owner.execute, each.statement("RESET {}"))
        yield Drift(f"{each.role} has its own default for {each}.", reset)
    for each in sorted(each for each in wanted - found if each.name not in but):
        store = partial(owner.execute, each.statement("SET {} = {}"))
        yield Drift(f"{each.role} lacks {each.value} as its {each}.", store)


def _wanted_defaults(owner: Connection) -> Iterator[RoleDefault]:
    for role, rules in _with_twins(owner).items():
        if rules.acts_as:
            yield RoleDefault(role, Database.CONSOLE.value, "role", rules.acts_as.value)
        if rules.temp_files:
            yield RoleDefault(role, "", "temp_file_limit", rules.temp_files)
        # The gate has each of their plans printed.
        if declared.twins().get(role, role) in (Role.REPORTER, Role.PUBLIC):
            yield RoleDefault(role, "", "log_min_messages", "fatal")


def session_drift(owner: Connection) -> Iterator[Drift]:
    """Revoking CONNECT does not end a session that has already got in."""
    strays = owner.execute(
        "SELECT pid, usename, datname FROM pg_stat_activity WHERE backend_type = 'client backend' "
        "AND state IS NOT NULL AND NOT has_database_privilege(usesysid, datid, 'CONNECT')"
    ).fetchall()
    for pid, role, database in strays:
        end = partial(owner.execute, "SELECT pg_terminate_backend(%s)", [pid])
        yield Drift(f"{role} has a session open in {database}.", end)
