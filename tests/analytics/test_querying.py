import socket

import pytest
from django.conf import settings

from apps.analytics import actions
from apps.analytics.clickhouse import connection
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.core.surfaces import Account
from tests.analytics.conftest import load, rows, write
from tests.installation import IS_ROOT


@pytest.fixture(params=[Account.CONSOLE, Account.AGENT])
def caller(request, clickhouse, settings):
    load("n\n1\n2\n3\n")
    settings.SURFACE = request.param


def test_it_only_reads_and_stops_at_the_row_limit(either_engine):
    load("n\n1\n2\n3\n")
    result = actions.query_events("SELECT n AS m FROM events ORDER BY n;", by=OPERATOR, limit=2)
    assert (result.columns, len(result.rows), result.truncated) == (["m"], 2, True)
    assert actions.query_events("SELECT n AS m FROM events WHERE n > 3", by=OPERATOR).columns == [
        "m"
    ]
    with pytest.raises(Refusal, match="only reads"):
        actions.query_events("DROP TABLE events", by=OPERATOR)


def test_nothing_can_be_written_and_no_limit_lifted(caller):
    for statement in (
        "INSERT INTO events SELECT 4",
        "ALTER TABLE events DELETE WHERE 1",
        "DROP TABLE events",
        "CREATE TABLE more ENGINE = Log AS SELECT 1",
        "SELECT 1 SETTINGS readonly = 0",
        "SELECT * FROM (SELECT 1 SETTINGS max_memory_usage = 0)",
    ):
        with pytest.raises(Refusal, match="only reads"):
            rows(statement)
    assert rows("SELECT sum(n) FROM events") == [(6,)]


def test_no_function_reaches_a_file_or_the_network(caller):
    file = settings.HOME.state(Account.CLICKHOUSE) / "data" / "user_files" / "ours.csv"
    file.write_text("7\n")
    file.chmod(0o644)
    from_file = "SELECT * FROM file('ours.csv', 'CSV', 'n UInt8')"
    with connection.connect(settings.HOME, Account.CONSOLE) as unguarded:
        assert unguarded.execute(from_file) == [(7,)]
    with socket.create_server(("127.0.0.1", 0)) as ours:
        at = f"127.0.0.1:{ours.getsockname()[1]}"
        for query in (
            from_file,
            f"SELECT 1 IN (SELECT * FROM url('http://{at}/', 'CSV', 'n UInt8'))",
            f"DESCRIBE TABLE remote('{at}', 'a', 'b')",
            f"SELECT * FROM mysql('{at}', 'a', 'b', 'c', 'd')",
            f"SELECT hasColumnInTable('{at}', 'a', 'b', 'c')",
            rf"SELECT `has\ColumnIn\x54able`('{at}', 'a', 'b', 'c')",
        ):
            with pytest.raises(Refusal, match=r"readonly mode|reach the network"):
                rows(query, seconds=5)
        ours.setblocking(False)
        with pytest.raises(BlockingIOError):
            ours.accept()


def test_a_query_is_stopped_at_its_time_and_its_memory(caller):
    with pytest.raises(Refusal, match=r"limit of 0\.2 s"):
        rows(
            "SELECT count() FROM (SELECT number FROM system.numbers LIMIT 20000000000)", seconds=0.2
        )
    # The memory is asked for in one piece, so none of it is ever used.
    with pytest.raises(Refusal, match="Memory limit"):
        rows("SELECT toFixedString(toString(number), 16000000) FROM system.numbers LIMIT 100")


@pytest.mark.skipif(not IS_ROOT, reason="In single-user mode all have the server's OS user")
def test_no_password_goes_to_a_stranger_on_the_servers_port(clickhouse, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        port, real = stranger.getsockname()[1], connection.find_address(settings.HOME)
        with monkeypatch.context() as patch:
            patch.setattr(
                connection, "find_address", lambda home: real.model_copy(update={"port": port})
            )
            with pytest.raises(connection.ClickHouseDown):
                rows("SELECT 1")
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()


def test_advice_follows_from_size_and_timing(db, monkeypatch):
    write("""
        CREATE SCHEMA shop;
        CREATE TABLE shop.clicks AS SELECT now() AS at, n FROM generate_series(1, 500) n;
        CREATE TABLE shop.bare ()
    """)
    small = actions.advise_on_table("shop.clicks", by=OPERATOR)
    assert (small.rows, small.worth_it) == (500, False)
    assert small.bytes > 0
    monkeypatch.setattr(actions, "MANY_ROWS", 500)
    monkeypatch.setattr(actions, "SLOW_SECONDS", 0)
    assert "analytics enable" in actions.advise_on_table("shop.clicks", by=OPERATOR).verdict
    assert not actions.advise_on_table("signals", by=OPERATOR).worth_it
    with pytest.raises(Refusal, match="no columns"):
        actions.advise_on_table("shop.bare", by=OPERATOR)
