"""The declared table of roles and privileges."""

from datetime import timedelta
from functools import cache, reduce
from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from apps.core.surfaces import Account, Database, Role
from config import paths

Privileges = list[Annotated[str, Field(pattern=r"^[A-Z]+( \(\w+(, \w+)*\))?$")]]


class PrivilegeModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class DeclaredRole(PrivilegeModel):
    logins: list[Account] = []
    acts_as: Role | None = None
    connections: PositiveInt | None = None
    temp_files: Annotated[str, Field(pattern=r"^\d+[MG]B$")] | None = None

    @model_validator(mode="after")
    def _login_has_limits(self) -> Self:
        if self.logins and not (self.connections and self.temp_files):
            raise ValueError("a role with logins needs `connections` and `temp_files`")
        return self


class LimitedLogins(PrivilegeModel):
    logins: list[Role]
    #: Of each login, and so how many sets of apps it can serve at once.
    twins: PositiveInt
    agent_connections: PositiveInt


class Timeouts(PrivilegeModel):
    """When the watchdog ends a session. One is *blocking* while another waits for its lock."""

    #: Idle in a transaction, and blocking.
    idle_blocking: timedelta
    #: The same, if it has only read the table that the other wants.
    idle_reader_blocking: timedelta
    #: Waiting for a lock, with others queued behind it.
    queued_blocking: timedelta
    #: Blocking, however busy. It counts from the start of the transaction.
    busy_blocking: timedelta = timedelta.max
    #: Idle in a transaction, which keeps vacuum from doing its work.
    idle_in_transaction: timedelta
    #: Idle with nothing written, while its login has less than a quarter of its connections left.
    idle_when_full: timedelta = timedelta.max


class TimeoutsByLogin(PrivilegeModel):
    agent: Timeouts
    services: Timeouts


class RolePrivileges(PrivilegeModel):
    """What one role holds in one database, by object name or wildcard."""

    database: Privileges = []
    schemas: dict[str, Privileges] = {}
    tables: dict[str, Privileges] = {}
    functions: dict[str, Privileges] = {}


class PrivilegeTable(PrivilegeModel):
    roles: dict[Role, DeclaredRole]
    limited: LimitedLogins
    operator_connections: PositiveInt
    timeouts: TimeoutsByLogin
    closed: list[str]
    app_schemas: dict[Role, Privileges]
    databases: dict[Database, dict[Role, RolePrivileges]]


@cache
def table() -> PrivilegeTable:
    files = sorted((paths.DEPLOY / "postgres" / "privileges").glob("*.yaml"))
    parts = (yaml.safe_load(file.read_bytes()) for file in files)
    return PrivilegeTable.model_validate(reduce(_merge, parts))


def _merge(first: Any, second: Any) -> Any:
    if isinstance(first, list):
        return first + second
    shared = {key: _merge(first[key], second[key]) for key in first.keys() & second.keys()}
    return first | second | shared


def logins() -> list[tuple[Account, Role]]:
    """Every account with each role that it may log in as."""
    owner = [(Account.DB, Role.OWNER), (Account.OPERATOR, Role.OWNER)]
    roles = table().roles.items()
    return owner + [(account, role) for role, declared in roles for account in declared.logins]


@cache
def twins() -> dict[str, Role]:
    """The names that limited logins may have, each with the login that it is a twin of."""
    limited = table().limited
    return {f"{role}_{n + 1}": role for role in limited.logins for n in range(limited.twins)}


@cache
def roles_and_twins() -> dict[str, DeclaredRole]:
    """By name, every role that there may be. A twin acts as itself."""
    found = {role.value: rules for role, rules in table().roles.items()}
    for twin, login in twins().items():
        rules = found[login]
        most = table().limited.agent_connections if is_agents(twin) else rules.connections
        found[twin] = rules.model_copy(update={"acts_as": None, "connections": most})
    return found


def twin_logins() -> list[tuple[Account, str]]:
    return [(account, twin) for twin in twins() for account in sorted(accounts_of(twin))]


def accounts_of(login: str) -> set[Account]:
    """Who may log in as that role."""
    return {account for account, role in logins() if role == twins().get(login, login)}


def is_agents(login: str) -> bool:
    return accounts_of(login) == {Account.AGENT}


def max_connections() -> int:
    """Enough for every login, and each of the agent's twins, to be at its limit at once."""
    counted = [*table().roles, *filter(is_agents, twins())]
    limits = (roles_and_twins()[name].connections or 0 for name in counted)
    return sum(limits) + table().operator_connections


def may_connect(role: Role, database: str) -> bool:
    declared = {name.value: rights for name, rights in table().databases.items()}
    return "CONNECT" in declared.get(database, {}).get(role, RolePrivileges()).database
