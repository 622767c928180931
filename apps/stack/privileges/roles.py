"""Roles, their attributes, memberships and settings, held against the declared table."""

from collections.abc import Iterator
from functools import partial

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


def drift(owner: Connection) -> Iterator[Drift]:
    yield from _missing_roles(owner)
    yield from _attribute_drift(owner)
    yield from _membership_drift(owner)


def _fix(owner: Connection, problem: str, statement: str, *names: str) -> Drift:
    query = sql.SQL(statement).format(*map(sql.Identifier, names))
    return Drift(problem, partial(owner.execute, query))


def _missing_roles(owner: Connection) -> Iterator[Drift]:
    present = {name for (name,) in owner.execute("SELECT rolname FROM pg_roles")}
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
            if row[column] != wanted:
                problem = f"{role} {'lacks' if wanted else 'has'} {attribute}."
                change = attribute if wanted else f"NO{attribute}"
                yield _fix(owner, problem, f"ALTER ROLE {{}} {change}", role)


def _membership_drift(owner: Connection) -> Iterator[Drift]:
    roles = declared.table().roles.items()
    wanted = {(role.value, rules.acts_as.value, False) for role, rules in roles if rules.acts_as}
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


def setting_drift(owner: Connection) -> Iterator[Drift]:
    """A role can change its own defaults, and so can SQL that runs in one of its sessions."""
    roles = declared.table().roles.items()
    wanted = {(role.value, Database.CONSOLE.value): each.acts_as for role, each in roles}
    wanted = {key: role for key, role in wanted.items() if role}
    found = owner.execute(
        "SELECT rolname, datname, setconfig FROM pg_db_role_setting "
        "JOIN pg_roles ON pg_roles.oid = setrole "
        "LEFT JOIN pg_database ON pg_database.oid = setdatabase ORDER BY 1, 2"
    ).fetchall()
    for role, database, settings in found:
        if (role, database) in wanted and settings == [f"role={wanted[role, database]}"]:
            del wanted[role, database]
        elif role != Role.OWNER:
            scope = "IN DATABASE {}" if database else ""
            problem = f"{role} has the settings {', '.join(settings)}."
            yield _fix(owner, problem, f"ALTER ROLE {{}} {scope} RESET ALL", role, database or role)
    for (role, database), acts_as in wanted.items():
        statement = "ALTER ROLE {} IN DATABASE {} SET role = {}"
        yield _fix(
            owner, f"{role} does not act as {acts_as}.", statement, role, database, str(acts_as)
        )


def session_drift(owner: Connection) -> Iterator[Drift]:
    """Revoking CONNECT does not end a session that has already got in."""
    strays = owner.execute(
        "SELECT pid, usename, datname FROM pg_stat_activity WHERE backend_type = 'client backend' "
        "AND state IS NOT NULL AND NOT has_database_privilege(usesysid, datid, 'CONNECT')"
    ).fetchall()
    for pid, role, database in strays:
        end = partial(owner.execute, "SELECT pg_terminate_backend(%s)", [pid])
        yield Drift(f"{role} has a session open in {database}.", end)
