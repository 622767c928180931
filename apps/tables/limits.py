"""Wording PostgreSQL's refusals for someone who may use only some apps.

sql/3_limits.sql is what enforces the limits.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg

from apps.core.actors import Actor
from apps.core.postgres import Connection

_OUTSIDE_LIMITS = "BH003"
_DENIED = re.compile(r"permission denied for schema (.+)")
#: In an error's context: the app of a trigger's function, or of a table that a cascade has reached.
_SET_OFF = re.compile(r'^(?:\S+ function|SQL statement "\w+(?: FROM)? ONLY) ("[^"]+"|\w+)\.', re.M)
_NO_APP = re.compile(r"pg_.*|bulkhead(_.*)?")
_QUALIFIER = re.compile(r'(?<![\w."])("[^"]+"|[^\W\d][\w$]*)\.["\w]')


def is_limited_login(connection: Connection) -> bool:
    """Only a twin's name ends in a number."""
    return connection.info.user[-1].isdigit()


def refuse_if_outside(error: psycopg.Error, *, by: Actor) -> None:
    """Raise in place of an error that comes from another app, and so may quote its values."""
    found = error.diag
    if not by.is_limited:
        return
    if denied := _DENIED.fullmatch(found.message_primary or ""):
        by.require_app(denied[1])
    if error.sqlstate == _OUTSIDE_LIMITS:
        if found.schema_name:
            by.require_app(found.schema_name)
        by.require_every_app(found.message_detail or "do this")
    for app in [found.schema_name, *_SET_OFF.findall(found.context or "")]:
        if app and not _NO_APP.fullmatch(app) and not by.may_use(app.strip('"')):
            by.require_every_app("change what another app depends on")


@contextmanager
def refusing(by: Actor) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        refuse_if_outside(error, by=by)
        raise


def label_reason(reason: str, *, by: Actor) -> str:
    """Why a column was closed, unless that names another app's."""
    if all(by.may_use(app.strip('"')) for app in _QUALIFIER.findall(reason)):
        return reason
    return "It may hold a copy of closed data."
