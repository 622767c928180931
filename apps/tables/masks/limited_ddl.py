"""Vetting a schema change by someone who may use only some apps, before it runs as the owner.

PostgreSQL judges what the statement leaves behind. This is for what it evaluates on its way, such
as a USING or a CHECK, which could read another app and quote that in an error.
"""

import re
from itertools import pairwise

from apps.core.actors import Actor
from apps.core.postgres import Connection
from apps.tables import sql_text
from apps.tables.masks.exposure import pinned
from apps.tables.sql_text import SqlToken

_ONLY_PARSED = re.compile(r"create (or replace )?(recursive )?view |comment on ")
_PLAIN = re.compile(
    r"(create|alter|drop) (unique index|materialized view|table|view|index|sequence|type) "
    r"|(create|drop) schema |truncate |refresh "
)
_SCHEMAS = "SELECT nspname::text FROM pg_namespace WHERE nspname = ANY (%s::name[])"
_FUNCTIONS = """
    SELECT proname::text FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE NOT bulkhead.is_harmless(p) AND (
        nspname = 'pg_catalog' AND proname = ANY (%(bare)s::name[])
        OR nspname = ANY (%(apps)s::name[]) AND proname = ANY (%(all)s::name[]))
"""
_STRAYS = """
    SELECT FROM pg_shdepend JOIN pg_class c ON (c.tableoid, c.oid) = (classid, objid)
    WHERE (refobjid, deptype) = (session_user::regrole, 'o') AND relpersistence <> 't'
"""


def require_own_apps(connection: Connection, statement: str, *, by: Actor) -> None:
    tokens = sql_text.tokens(statement)
    head = " ".join(token.key for token in tokens[:5]) + " "
    if _ONLY_PARSED.match(head):
        return
    if not _PLAIN.match(head):
        by.require_every_app(f"run {' '.join(head.upper().split()[:2])}")
    if any((one.key, other.text) == ("u", "&") for one, other in pairwise(tokens)):
        by.require_every_app("change a schema with U&, whose escapes could hide a name")
    _require_own_search_path(connection, by)
    sequences = _sequences(tokens)
    for literal in sequences.values():
        connection.execute("SELECT pg_catalog.pg_sequence_parameters(%s::regclass)", [literal])
    with pinned(connection):
        for (app,) in connection.execute(_SCHEMAS, [_schemas_named(tokens)]):
            if app != "pg_catalog":
                by.require_app(app)
        calls = [(name, app) for name, app in _calls(tokens) if name not in sequences]
        wanted = {
            "apps": list(by.apps or ()),
            "all": [name.name for name, _ in calls],
            "bare": [name.name for name, app in calls if not by.may_use(app)],
        }
        for (function,) in connection.execute(_FUNCTIONS, wanted):
            by.require_every_app(f"use the function {function} in a definition")


def require_nothing_unguarded(connection: Connection, *, by: Actor) -> None:
    """EXPLAIN ANALYZE makes a table or a materialized view without firing an event trigger."""
    with pinned(connection):
        if connection.execute(_STRAYS).rowcount:
            by.require_every_app("make a table under EXPLAIN")


def _require_own_search_path(connection: Connection, by: Actor) -> None:
    """The owner would find the tables of the schemas that the writer's own login passes over."""
    [path] = next(connection.execute("SHOW search_path"))
    for app in (each.text if each.name is None else each.name for each in sql_text.scan(path)):
        if app not in (",", "", "$user", "pg_catalog", "pg_temp", "public"):
            by.require_app(app)


def _schemas_named(tokens: list[SqlToken]) -> list[str]:
    """Every name that could be a schema's: before a dot, or anywhere after the word SCHEMA."""
    keys = [token.key for token in tokens]
    listed = tokens[keys.index("schema") :] if "schema" in keys[1:2] else []
    for one, other in pairwise(tokens):
        listed += [one] * (other.text == ".") + [other] * (one.key == "schema")
    return [token.name for token in listed if token.name]


def _calls(tokens: list[SqlToken]) -> list[tuple[SqlToken, str]]:
    """Every name that could be a function's, with what qualifies it. `(x).f` calls f too."""
    texts = ["", "", *(token.text for token in tokens), ""]
    return [
        (token, (tokens[at - 2].name or "") if texts[at + 1] == "." else "")
        for at, token in enumerate(tokens)
        if token.name and (texts[at + 1] == "." or texts[at + 3] == "(")
    ]


def _sequences(tokens: list[SqlToken]) -> dict[SqlToken, str]:
    """Each `nextval('name')`, with that name."""
    found = {}
    for at, token in enumerate(tokens):
        call = token.name == "nextval" and " ".join(each.text for each in tokens[at + 1 : at + 7])
        if call and (named := re.match(r"\( '([^'\\]+)' (: : regclass )?\)", call, re.I)):
            found[token] = named[1]
    return found
