"""For the agent's own programs: console_db in one line, with no password and no Django.

from apps.tables.client import connect, session
"""

from typing import TYPE_CHECKING, Any

import psycopg

from apps.core.home import PG_PORT, Home
from apps.core.surfaces import Database, Role

if TYPE_CHECKING:
    from sqlalchemy import Engine
    from sqlalchemy.orm import Session


def connect(**options: Any) -> psycopg.Connection[Any]:
    """A psycopg connection as bulkhead_agent, to the installation in BULKHEAD_HOME."""
    host = str(Home.current().socket_dir)
    return psycopg.connect(
        host=host, port=PG_PORT, dbname=Database.CONSOLE.value, user=Role.AGENT.value, **options
    )


def engine() -> "Engine":
    """A SQLAlchemy engine, for pandas and the like. Connecting is cheap, so it keeps no pool."""
    from sqlalchemy import NullPool, create_engine

    return create_engine("postgresql+psycopg://", creator=lambda: connect(), poolclass=NullPool)


def session() -> "Session":
    from sqlalchemy.orm import Session

    return Session(engine())
