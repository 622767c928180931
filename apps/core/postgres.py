"""Connections that are not Django's: the narrow roles' and the operator's."""

from typing import Any

import psycopg

from apps.core.home import PG_PORT, Home

Connection = psycopg.Connection[Any]


def connect(home: Home, database: str, role: str, /, **settings: str | int) -> Connection:
    """Log in by peer authentication, in autocommit mode, with the given server settings."""
    return psycopg.connect(
        host=str(home.socket_dir),
        port=PG_PORT,
        dbname=database,
        user=role,
        options=" ".join(f"-c {name}={_escape(value)}" for name, value in settings.items()),
        client_encoding="utf8",
        connect_timeout=10,
        autocommit=True,
    )


def _escape(value: str | int) -> str:
    return str(value).replace("\\", "\\\\").replace(" ", "\\ ")


def explain(error: psycopg.Error) -> str:
    """What PostgreSQL said, for a person: the fault, its detail and its hint."""
    diagnosis = error.diag
    parts = (
        diagnosis.message_primary or str(error),
        diagnosis.message_detail,
        diagnosis.message_hint,
    )
    return " ".join(part if part.endswith((".", "?")) else f"{part}." for part in parts if part)
