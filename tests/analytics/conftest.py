import io
import uuid
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from django.conf import settings

from apps.analytics import actions, imports, moves
from apps.analytics.clickhouse import connection, server
from apps.analytics.engines import ClickHouse
from apps.analytics.events import APP
from apps.bridge import visits
from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from apps.core.surfaces import Account
from apps.tables import queries as app_sql
from apps.tables.importing import ImportOptions
from apps.tables.names import TableName
from apps.tables.reading import ReadOptions
from tests.programs import need


@pytest.fixture(scope="package")
def clickhouse_server(django_db_setup):
    """Debian's clickhouse-server, as `analytics enable` starts it."""
    need("clickhouse")
    with pytest.MonkeyPatch.context() as patch:
        # Asked to stop, it idles for about seven seconds first.
        patch.setattr(server, "SERVER", replace(server.SERVER, stop_seconds=1))
        server.start_private(django_db_setup)
        yield
        server.remove(django_db_setup)


@pytest.fixture
def enable(clickhouse_server, db):
    """`enable()` makes ClickHouse the engine."""
    yield lambda: moves.move_to_clickhouse("tests", by=OPERATOR)
    with connection.connect(settings.HOME, Account.CONSOLE) as client:
        for (name,) in client.execute("SHOW TABLES"):
            client.execute(f"DROP TABLE {connection.identifier(name)}")


@pytest.fixture
def clickhouse(enable):
    enable()
    return ClickHouse()


@pytest.fixture(params=["postgresql", "clickhouse"])
def either_engine(request, db):
    if request.param == "clickhouse":
        request.getfixturevalue("clickhouse")
    return request.param


def load(text, table="events", *, reading=None, by=OPERATOR, progress=lambda *_: None, **how):
    order = ImportOptions(table=TableName(APP, table), reading=ReadOptions(**reading or {}), **how)
    file = io.BytesIO(text.encode())
    return imports.import_events(
        "events.csv", order, file=file, by=by, confirm=agreed, progress=progress
    )


def rows(query, by=OPERATOR, **options):
    return [tuple(row) for row in actions.query_events(query, by=by, **options).rows]


def write(script):
    return app_sql.write_sql(script, by=OPERATOR)


def app_rows(query):
    return [tuple(row) for row in app_sql.read_sql(query, by=OPERATOR).rows]


def signal(at, slug="revenue", kind="view", visitor=1, referrer=""):
    moment = datetime.fromisoformat(at).replace(tzinfo=UTC) if isinstance(at, str) else at
    return visits.PendingSignal(uuid.uuid4(), moment, kind, slug, visitor, referrer)
