"""The declared table of roles and privileges."""

from functools import cache, reduce
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, ConfigDict, Field

from apps.core.surfaces import Account, Database, Role
from config import paths

Privileges = list[Annotated[str, Field(pattern=r"^[A-Z]+( \(\w+(, \w+)*\))?$")]]


class Declaration(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class DeclaredRole(Declaration):
    logins: list[Account] = []
    acts_as: Role | None = None


class Rights(Declaration):
    """What one role holds in one database, by object name or wildcard."""

    database: Privileges = []
    schemas: dict[str, Privileges] = {}
    tables: dict[str, Privileges] = {}
    functions: dict[str, Privileges] = {}


class PrivilegeTable(Declaration):
    roles: dict[Role, DeclaredRole]
    closed: list[str]
    app_schemas: dict[Role, Privileges]
    databases: dict[Database, dict[Role, Rights]]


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


def may_connect(role: Role, database: str) -> bool:
    declared = {name.value: rights for name, rights in table().databases.items()}
    return "CONNECT" in declared.get(database, {}).get(role, Rights()).database
