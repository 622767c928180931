import pytest
from django.conf import settings

from apps.analytics import actions, engines, followers, moves, signals
from apps.analytics.clickhouse import connection, loading, server, tables
from apps.analytics.clickhouse.connection import ServerAddress
from apps.analytics.models import Follower
from apps.bridge import visits
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.tables import labels, trash
from apps.tables.catalog import Label
from apps.tables.names import ColumnName, TableName
from tests.analytics.conftest import app_rows, load, rows, signal, write

EVERY_TYPE = r"""
    CREATE SCHEMA analytics;
    CREATE TABLE analytics.events (
        id smallint, big bigint, money numeric(12, 2), huge numeric, f float8, r real, ok boolean,
        day date, never date, clock timestamp, at timestamptz, "it's `odd`\" text, doc jsonb,
        tags int[], key uuid, span interval, raw bytea);
    INSERT INTO analytics.events VALUES
        (1, -9223372036854775808, -0.10, 1e40, 0.1, 0.1, true, '2105-01-01', 'infinity',
         '2026-03-29 02:30:00.000001', '2026-10-25 01:30Z', E'a,"b"\r\n\\.\n🙂', '{"a": [1.10]}',
         '{1,NULL}', gen_random_uuid(), '1 mon', '\x00ff'),
        (2, 0, 9999999999.99, 'NaN', '-Infinity', 'NaN', false, '1970-02-02', '0044-03-15 BC',
         '1999-12-31', '2038-01-19 03:14:08Z', '', 'null', '{}', NULL, NULL, '');
    INSERT INTO analytics.events (id) VALUES (3)
"""


def described(name):
    return next(
        each.columns for each in actions.list_event_tables(by=OPERATOR) if each.name == name
    )


def test_enabling_and_disabling_loses_no_value_type_or_label(enable, settings):
    settings.TIME_ZONE = "Europe/Madrid"
    write(EVERY_TYPE)
    for column, label in (("money", Label.RESTRICTED), ("id", Label.PUBLIC)):
        labels.set_to(ColumnName.parse(f"analytics.events.{column}"), label, by=OPERATOR)
    visits.write([signal("2026-01-01", referrer="example.org"), signal("2026-01-02")])
    signals.flow()
    queries = ("SELECT e::text FROM events e ORDER BY id", "TABLE signals ORDER BY id")
    before = [*map(rows, queries), described("events")]

    assert enable().tables == {"signals": 2, "events": 3}
    assert (engines.choice().reason, described("events")) == ("tests", before[-1])
    assert moves.move_to_postgres("", by=OPERATOR).tables == {"signals": 2, "events": 3}
    assert [*map(rows, queries), described("events")] == before
    assert signals.flow() == 0


def test_tables_with_a_home_in_postgres_stay_there(enable):
    write("""
        CREATE SCHEMA analytics; CREATE SCHEMA shop;
        CREATE TABLE analytics.keyed (id int PRIMARY KEY); INSERT INTO analytics.keyed VALUES (1);
        CREATE TABLE shop.orders (id int); INSERT INTO shop.orders VALUES (2);
        CREATE TABLE shop.gone (id int); INSERT INTO shop.gone VALUES (3)
    """)
    for name in ("orders", "gone"):
        actions.follow_table(f"shop.{name}", by=OPERATOR)
    enable()
    assert app_rows("TABLE analytics.keyed") == rows("SELECT * FROM keyed") == [(1,)]
    trash.drop_table(TableName("shop", "gone"), by=OPERATOR)
    moves.move_to_postgres("", by=OPERATOR)
    assert rows("TABLE keyed UNION TABLE orders UNION TABLE gone ORDER BY 1") == [(1,), (2,), (3,)]
    assert [follower.name for follower in Follower.objects.all()] == ["orders"]


def test_a_move_that_loses_a_row_changes_nothing(enable, monkeypatch):
    load("n\n1\n")
    monkeypatch.setattr(loading, "insert", lambda *arguments: None)
    with pytest.raises(Refusal, match="0 of the 1 rows"):
        enable()
    assert (engines.choice(), rows("TABLE events")) == (None, [(1,)])


def test_a_server_that_exists_is_checked_before_it_is_used(enable, tmp_path):
    real = settings.HOME
    passwords = {
        each: connection.password_file(real, each).read_text() for each in connection.USERS
    }
    url = f"clickhouse://bulkhead_console@{connection.find_address(real)}/analytics"
    other = Home(tmp_path)
    (tmp_path / "keys").mkdir()

    server.connect_to(other, ServerAddress.parse(url, "bulkhead_agent"), passwords)
    assert not connection.find_address(other).private
    same = dict.fromkeys(passwords, passwords[Account.CONSOLE])
    with pytest.raises(Refusal, match="readonly = 1"):
        server.connect_to(other, ServerAddress.parse(url, "bulkhead_console"), same)
    with pytest.raises(Refusal, match="Wrong password"):
        server.connect_to(other, ServerAddress.parse(url, "bulkhead_agent"), same)
    enable()
    with pytest.raises(Refusal, match="empty one"):
        server.connect_to(other, ServerAddress.parse(url, "bulkhead_agent"), passwords)


def test_a_copy_that_outlives_its_source_has_the_labels_that_it_last_had(clickhouse):
    write("CREATE SCHEMA hr; CREATE TABLE hr.pay AS SELECT 91000 AS salary")
    actions.follow_table("hr.pay", "pay", by=OPERATOR)
    labels.raise_to(ColumnName.parse("hr.pay.salary"), Label.RESTRICTED, by=OPERATOR)
    followers.follow("pay", by=OPERATOR)
    assert not followers.has_no_other_copy("pay")
    trash.drop_table(TableName("hr", "pay"), by=OPERATOR)

    assert described("pay")[0].label is Label.RESTRICTED
    assert followers.has_no_other_copy("pay")
    moves.move_to_postgres("", by=OPERATOR)
    assert labels.current(ColumnName.parse("analytics.pay.salary")) is Label.RESTRICTED


def test_a_move_that_is_done_is_not_refused_for_what_it_leaves_behind(clickhouse, monkeypatch):
    def gone(*arguments):
        raise connection.ClickHouseDown("ClickHouse does not answer.")

    monkeypatch.setattr(tables, "drop", gone)
    (note,) = moves.move_to_postgres("", by=OPERATOR).notes
    assert ("still has" in note, engines.current().name) == (True, "postgresql")
