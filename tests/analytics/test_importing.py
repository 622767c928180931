from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from apps.analytics import actions, engines, moves
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR
from apps.core.errors import Refusal
from apps.tables.catalog import Label
from apps.tables.reading import spool
from tests.analytics.conftest import app_rows, load, rows

SPANISH_EXCEL = (
    "\ufeffFecha;Código;Importe;Id;Nota\r\n"
    '31/01/2026 09:30;007;1.234,56;9007199254740993;"dijo ""sí"";\r\ny \\N"\r\n'
    "01/02/2026 18:00;010;-0,01;-9223372036854775808;\r\n"
)


def test_a_file_as_people_save_it_gives_the_same_values_on_either_engine(either_engine):
    done = load(SPANISH_EXCEL)
    assert (done.table, done.rows) == ("events", 2)
    found = rows("SELECT * FROM analytics.events ORDER BY fecha")
    assert [row[0].isoformat() for row in found] == ["2026-01-31T09:30:00", "2026-02-01T18:00:00"]
    assert [row[1:] for row in found] == [
        ("007", Decimal("1234.56"), 9007199254740993, 'dijo "sí";\r\ny \\N'),
        ("010", Decimal("-0.01"), -(2**63), None),
    ]


def test_a_table_is_added_to_or_replaced_only_when_asked(either_engine):
    load("n,mail\n1,a@example.com\n")
    with pytest.raises(Refusal, match="--append"):
        load("n\n2\n")
    with pytest.raises(Refusal, match="--add-columns"):
        load("n,more\n2,x\n", append=True)
    with pytest.raises(Refusal, match="ine 3"):
        load("n\n2\nthree\n", append=True)
    load("more,n\nx,2\n", append=True, add_columns=True)
    assert rows("SELECT * FROM events ORDER BY n") == [(1, "a@example.com", None), (2, None, "x")]
    replaced = load("mail\nnone\n", replace=True)
    assert rows("SELECT * FROM events") == [("none",)]
    assert replaced.columns[0].label == "confidential"
    with pytest.raises(Refusal, match="Bulkhead's own"):
        load("n\n1\n", "signals", replace=True)


def test_an_opened_column_closes_when_a_personal_one_is_renamed_into_it(clickhouse):
    load("mail\nnone\n")
    actions.label_event_column("events.mail", Label.INTERNAL, by=OPERATOR)
    done = load("email\na@example.com\n", append=True, reading={"rename": {"email": "mail"}})
    assert done.columns[0].label == "confidential"


def test_columns_widen_to_fit_values_that_come_late(clickhouse, monkeypatch):
    monkeypatch.setattr(spool, "BLOCK_BYTES", 200)
    plain = "2026-01-01T00:00:00Z,1.5,2026-01-01\n" * 30
    load(f"at,amount,day\n{plain}")
    odd = "2026-01-01T01:00:00.000001+01:00,0.123456789012,1969-07-20\n"
    notes = load(f"at,amount,day\n{plain}{odd},2,\n", append=True).notes
    assert any("at__microseconds" in note for note in notes)
    assert any("events.day" in note and "as text" in note for note in notes)
    moves.move_to_postgres("", by=OPERATOR)
    assert app_rows("SELECT *, count(*) FROM analytics.events GROUP BY 1, 2, 3 ORDER BY 1") == [
        (datetime(2026, 1, 1, tzinfo=UTC), Decimal("1.5"), date(2026, 1, 1), 60),
        (datetime(2026, 1, 1, 0, 0, 0, 1, UTC), Decimal("0.123456789012"), date(1969, 7, 20), 1),
        (None, 2, None, 1),
    ]


def test_a_value_that_could_never_move_back_is_refused(either_engine):
    for type_, wrong in (("uuid", "nope"), ("real", "1e39")):
        with pytest.raises(Refusal, match=f"type {type_}"):
            load(f"v\n{wrong}\n", reading={"types": {"v": type_}})
    assert load("v\n1 day\n", reading={"types": {"v": "interval"}}).rows == 1
    with pytest.raises(Refusal, match="soon"):
        load("v\nsoon\n", append=True)


def test_a_load_that_fails_part_of_the_way_leaves_nothing(clickhouse):
    def fail(step, done, total):
        if step == "Loading":
            raise KeyboardInterrupt

    load("n\n1\n")
    for how in ({"append": True}, {"replace": True}):
        with pytest.raises(KeyboardInterrupt):
            load("n\n2\n3\n", progress=fail, **how)
    assert rows("SELECT n FROM events") == [(1,)]
    assert rows("SHOW TABLES") == [("events",), ("signals",)]


def test_the_agent_is_told_how_to_get_rows_into_clickhouse(clickhouse):
    with pytest.raises(Refusal, match="analytics sync"):
        load("n\n1\n", by=AGENT)


def test_a_drop_that_waited_for_a_move_does_not_delete_unasked(enable, monkeypatch):
    def lock_after_a_move(name):
        monkeypatch.setattr(engines, "lock_table", lock_table)
        enable()
        return lock_table(name)

    load("n\n1\n")
    lock_table = engines.lock_table
    monkeypatch.setattr(engines, "lock_table", lock_after_a_move)
    with pytest.raises(Refusal, match="has come into ClickHouse"):
        actions.drop_event_table("events", by=OPERATOR, confirm=agreed)
    assert rows("SELECT n FROM events") == [(1,)]


def test_replacing_or_dropping_in_clickhouse_asks_first(clickhouse, cli, tmp_path):
    load("n\n1\n")
    (file := tmp_path / "new.csv").write_text("n\n2\n")
    asked = cli.refusal("analytics", "import", file, "--table", "events", "--replace")
    assert "events has 1 row in ClickHouse, which has no undo" in asked
    assert "no undo" in cli.refusal("analytics", "drop", "events")
    actions.drop_event_table("events", by=OPERATOR, confirm=agreed)
    assert [each.name for each in actions.list_event_tables(by=OPERATOR)] == ["signals"]
