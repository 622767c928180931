import io

import pytest

from apps.core.actors import OPERATOR
from apps.core.surfaces import Account
from apps.tables import importing
from apps.tables.names import TableName


@pytest.fixture
def run(agent_sql):
    """`run(sql)` is the agent at psql, in a schema crm. It returns the last statement's rows."""

    def run(script):
        cursor = agent_sql.execute(script, prepare=False)
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.description is not None else None

    run("CREATE SCHEMA crm")
    return run


@pytest.fixture
def change(run):
    """`change(sql)` runs it as one transaction, and returns the id of the change."""
    return lambda script: run(f"{script}; SELECT max(id) FROM bulkhead.change")[0][0]


@pytest.fixture
def rows(run):
    """`rows(table, …)` is every value of the tables as text, in an order that ignores storage."""
    return lambda *tables: [
        sorted(line for (line,) in run(f"SELECT textin(record_out(t.*)) FROM {table} t"))
        for table in tables
    ]


@pytest.fixture
def load(db):
    """`load(text, table, **order)` imports a CSV."""

    def load(text, table="crm.leads", *, name="leads.csv", by=OPERATOR, **order):
        order = importing.Order(table=TableName.parse(table), **order)
        return importing.import_file(io.BytesIO(text.encode()), name, order, by=by)

    return load


@pytest.fixture
def as_agent(settings):
    """From here on, Bulkhead's functions log in as they do in the agent's own process."""
    settings.SURFACE = Account.AGENT
