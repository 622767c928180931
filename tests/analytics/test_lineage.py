from apps.analytics import actions, moves
from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from apps.store import installation
from apps.tables.ancestry import Ancestry
from tests.analytics.conftest import load


def sources():
    """Each file is known by its number of rows."""
    chain = Ancestry(installation.current()).of_table("analytics.events")
    return chain.state, [each.origin.rows for each in chain.sources]


def take(rows, **order):
    load("n\n" + "1\n" * rows, **order)


def test_replacing_or_dropping_ends_the_earlier_imports(either_engine):
    take(1)
    take(2, append=True)
    assert sources() == ("live", [2, 1])
    take(3, replace=True)
    assert sources() == ("live", [3])
    actions.drop_event_table("events", by=OPERATOR, confirm=agreed)
    assert Ancestry(installation.current()).tables() == {}
    take(4, append=True)
    assert sources() == ("live", [4])


def test_imports_follow_their_table_to_clickhouse_and_back(enable):
    take(1)
    enable()
    take(2, append=True)
    assert sources() == ("live", [2, 1])
    moves.move_to_postgres("tests", by=OPERATOR)
    take(3, append=True)
    assert sources() == ("live", [3, 2, 1])
