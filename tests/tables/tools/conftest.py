"""The real tools, connected as the agent. What each does must be undoable."""

from contextlib import contextmanager

import pytest
import sqlalchemy
from django.conf import settings

from apps.core.actors import OPERATOR
from apps.stack import verification
from apps.tables import client, connections, guard, history
from apps.tables.undo import undo

_RELATIONS = """
    SELECT oid::regclass::text FROM pg_class
    WHERE relkind IN ('r', 'p', 'v', 'm') AND relnamespace IN (
        SELECT oid FROM pg_namespace WHERE nspowner = current_user::regrole)
"""


@pytest.fixture
def engine(run) -> sqlalchemy.Engine:
    return client.engine()


@pytest.fixture
def contents(run):
    """`contents()` has the columns, with their types, and the rows of every table and view."""

    def of(name):
        columns = run(
            "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute "
            f"WHERE attrelid = '{name}'::regclass AND attnum > 0 AND NOT attisdropped"
        )
        return dict(columns), run(f"SELECT to_jsonb(t)::text FROM {name} t ORDER BY 1")

    return lambda: {name: of(name) for (name,) in run(_RELATIONS)}


@pytest.fixture
def undone_afterwards(run, contents):
    """Undo the block's changes, newest first, and require that everything is as it was."""

    @contextmanager
    def block():
        before = contents()
        [(mark,)] = run("SELECT max(id) FROM bulkhead.change")
        yield
        assert contents() != before
        assert failed_checks() == []
        for (change,) in run(f"SELECT id FROM bulkhead.change WHERE id > {mark} ORDER BY id DESC"):
            with connections.reading() as connection:
                has_effects = history.change(connection, change).effects
            if has_effects:
                assert undo(change, by=OPERATOR).skipped == 0
        assert contents() == before
        assert failed_checks() == []

    return block


def failed_checks():
    """What `verify` finds in the database."""
    checks = [*verification.inspect_catalog(settings.HOME), *guard.Guard().checks(settings.HOME)]
    return [check for check in checks if not check.ok]
