"""Event tables are screened and masked like app tables, on either engine."""

import re
from dataclasses import replace

import pytest
from django.utils.crypto import salted_hmac

from apps.analytics import actions, followers, labels, moves, rollups, tasks
from apps.analytics.clickhouse import tables
from apps.analytics.clickhouse.queries import KEY_SALT
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.surfaces import Account
from apps.tables import trash
from apps.tables.catalog import Label
from apps.tables.names import TableName
from tests.analytics.conftest import load, rows, write
from tests.masks.conftest import outcome
from tests.tables.labelling import decide, labels_of

VIEWER, MEMBER = Actor("vera", StaffRole.VIEWER), Actor("max", StaffRole.MEMBER)
CLICKS = """\
day,page,origin,cost,clicks
2026-01-01,home,203.0.113.77,81234,1
2026-01-01,home,203.0.113.77,64321,2
2026-01-01,shop,198.51.100.23,,3
2026-01-02,clicks,,81234,4
"""
#: Each gives a closed value to an admin on one version of ClickHouse or another, or tries to.
ATTEMPTS = [
    "SELECT * FROM clicks",
    "SELECT * FROM analytics.clicks",
    "SELECT * FROM `analytics` . /* x */ \"clicks\" c",
    r"SELECT * FROM `cl\x69cks`",
    "SELECT * FROM 'clicks'",
    r"SELECT * FROM 'cl\x69cks'",
    "SELECT * FROM system.one, clicks",
    "SELECT * FROM (clicks)",
    "SELECT -- ' \n * FROM clicks --'",
    "SELECT 1 // '\n, * FROM clicks --'",
    "SELECT /* /* */ ' */ * FROM clicks --'",
    "SELECT $$'$$, * FROM clicks --'",
    "SELECT * FROM merge('analytics', '^cl')",
    "SELECT * FROM view(SELECT * FROM clicks)",
    "SELECT * FROM by_hand",
    "SELECT * FROM _0_clicks",
    "WITH origin AS page SELECT page FROM clicks",
    "SELECT origin AS page, `mask 1`, `mask 2` FROM clicks",
    "SELECT toInt8(origin), toDate(cost) FROM clicks",
    "SELECT cost + 1 FROM clicks",
    "SELECT (SELECT max(origin) FROM clicks), 1 IN (SELECT origin FROM clicks)",
    "SELECT 1 IN clicks",
    "SELECT 1 2 FROM clicks",
    "SELECT nowhere FROM clicks",
    "SELECT query FROM system.processes UNION ALL SELECT origin FROM clicks",
    "SELECT * FROM (EXPLAIN SYNTAX SELECT * FROM clicks)",
    "SHOW PROCESSLIST",
]  # fmt: skip


def leaked(shown):
    text = re.sub(r"masked:[0-9a-f]{16}", "", str(shown))
    key = salted_hmac(KEY_SALT, "placeholders", algorithm="sha256").hexdigest()
    return [each for each in ("203.0", "198.51", "81234", "64321", key[:8]) if each in text]


def event_labels(name):
    [table] = (each for each in actions.list_event_tables(by=OPERATOR) if each.name == name)
    return {each.name: each.label for each in table.columns if each.label != "internal"}


def roll_up(name, **parts):
    wanted = rollups.NewRollup(name=name, table="clicks", time="day", timezone="UTC", **parts)
    rollups.add(wanted, by=OPERATOR)


@pytest.fixture
def clicks(either_engine):
    load(CLICKS, "clicks")
    actions.label_event_column("clicks.cost", Label.RESTRICTED, by=OPERATOR)
    assert event_labels("clicks") == {"origin": "confidential", "cost": "restricted"}


def test_placeholders_are_counted_grouped_and_joined(clicks, either_engine, as_agent):
    by_page = "SELECT page, count(origin), count(DISTINCT origin), sum(clicks.clicks) FROM clicks"
    found = rows(f"{by_page} WHERE page <> 'clicks' GROUP BY page ORDER BY page", AGENT)
    assert found == [("home", 2, 1, 3), ("shop", 1, 1, 3)]
    [(first,), (second,), (third,), (none,)] = rows(
        "SELECT c.origin FROM analytics.clicks AS c ORDER BY c.clicks", AGENT
    )
    assert re.fullmatch(r"masked:[0-9a-f]{16}", first)
    assert (first == second, first == third, none) == (True, False, None)
    assert rows(f"SELECT count(*) FROM clicks WHERE origin = '{first}'", AGENT) == [(2,)]
    with pytest.raises(Refusal, match=r"needs the values of .*clicks\.origin"):
        rows("SELECT count(*) FROM clicks WHERE origin = '203.0.113.77'", AGENT)
    join = "JOIN" if either_engine == "postgresql" else "ALL INNER JOIN"
    assert rows(f"SELECT count(*) FROM clicks a {join} clicks b USING (origin)", AGENT)[0][0] >= 5
    assert rows("SELECT count(*) FROM signals", AGENT) == [(0,)]


def test_each_reader_sees_what_their_rank_allows(clicks):
    query = "SELECT * FROM clicks WHERE clicks = 1"
    assert [leaked(rows(query, by)) for by in (VIEWER, MEMBER, OPERATOR)] == [
        [],
        ["203.0"],
        ["203.0", "81234"],
    ]
    result = actions.query_events(query, by=VIEWER)
    assert result.columns == ["day", "page", "origin", "cost", "clicks"]
    assert "clicks.origin" in result.note


@pytest.mark.parametrize("surface", [Account.CONSOLE, Account.AGENT])
def test_no_query_gives_a_masked_value_or_the_key(clickhouse, settings, surface):
    load(CLICKS, "clicks")
    actions.label_event_column("clicks.cost", Label.CONFIDENTIAL, by=OPERATOR)
    with clickhouse.connect() as client:
        client.execute("CREATE VIEW by_hand AS SELECT * FROM analytics.clicks")
        client.execute("CREATE TABLE _0_clicks ENGINE = Log AS SELECT * FROM clicks")
    assert leaked(rows("SELECT * FROM by_hand"))
    assert leaked(rows("SELECT * FROM _0_clicks"))
    settings.SURFACE = surface
    by = AGENT if surface is Account.AGENT else VIEWER
    assert {q: found for q in ATTEMPTS if (found := leaked(outcome(rows, q, by)))} == {}
    with pytest.raises(Refusal, match=r"(?s)nowhere.*Masked: clicks\.cost, clicks\.origin"):
        rows("SELECT nowhere FROM clicks", by)
    texts = r"SELECT 'it''s', 'a\tb', match('7', '\d'), 1.5e-1 FROM clicks LIMIT 1"
    assert rows(texts, by) == [("it's", "a\tb", 1, 0.15)]


def test_a_rollup_shows_a_masked_reader_only_counts_of_a_closed_column(clicks):
    roll_up("visitors", measures=["distinct:origin"])
    roll_up("origins", dimensions=["origin"], target="crm.origins")
    roll_up("spent", measures=["median:cost"])
    assert [row[1:] for row in rollups.compute_rollup("visitors", by=AGENT).rows] == [
        (3, 2),
        (1, 0),
    ]
    for name, by in (("origins", AGENT), ("spent", MEMBER)):
        with pytest.raises(Refusal, match="which is masked for you"):
            rollups.compute_rollup(name, by=by)
    rollups.copy_rollup("origins", by=OPERATOR)
    assert labels_of("crm.origins")["origin"] == "confidential"


def test_a_copy_is_masked_as_soon_as_its_sources_label_rises(clickhouse):
    write("CREATE SCHEMA shop; CREATE TABLE shop.t (id int PRIMARY KEY, a int, b int, c int);"
          "INSERT INTO shop.t VALUES (1, 81234, 64321, 5)")  # fmt: skip
    actions.follow_table("shop.t", "t", by=OPERATOR)
    assert leaked(rows("SELECT * FROM t", VIEWER)) == ["81234", "64321"]
    decide("shop.t.a", "confidential")
    assert leaked(rows("SELECT * FROM t", VIEWER)) == ["64321"]
    followers.follow("t", by=OPERATOR)
    write("ALTER TABLE shop.t RENAME b TO renamed")
    decide("shop.t.renamed", "confidential")
    trash.drop_table(TableName("shop", "t"), by=OPERATOR)
    [(*closed, c)] = rows("SELECT a, b, c FROM t", VIEWER)
    assert (leaked(closed), c) == ([], 5)
    moves.move_to_postgres("", by=OPERATOR)
    assert labels_of("analytics.t") == {"a": "confidential", "b": "confidential"}


def test_a_move_takes_along_what_was_just_written_and_what_a_person_decided(enable):
    load("email,ref\nsales@example.com,x\n", "events")
    decide("analytics.events.email", "internal")
    write("INSERT INTO analytics.events VALUES (NULL, 'DE89370400440532013000')")
    enable()
    load("email,ref\ninfo@example.com,y\n", "events", append=True)
    assert event_labels("events") == {"ref": "confidential"}
    moves.move_to_postgres("", by=OPERATOR)
    assert labels_of("analytics.events") == {"ref": "confidential"}


def test_an_imported_copy_of_a_confidential_column_is_known_by_its_values(clickhouse):
    write("CREATE SCHEMA hr; CREATE TABLE hr.t (salary int); "
          "INSERT INTO hr.t VALUES (81234), (64321), (59173)")  # fmt: skip
    done = load("n,x\n1,81234\n2,64321\n", "events")
    assert done.notes == ["events.x is now confidential. It holds values of hr.t.salary."]
    assert [each.label for each in done.columns] == ["internal", "confidential"]


def test_columns_from_before_the_detector_are_masked_until_it_has_seen_them(clickhouse):
    load(CLICKS, "clicks")
    with clickhouse.connect() as client:
        layout = tables.layouts(client)["clicks"]
        old = (replace(each, label=Label.INTERNAL, judged_by="") for each in layout.table.columns)
        labels.store(client, layout, *old)
    query = "SELECT page, origin FROM clicks WHERE page = 'shop'"
    with pytest.raises(Refusal, match=r"needs the values of clicks\.page"):
        rows(query, VIEWER)
    tasks.pass_on_labels()
    [(page, origin)] = rows(query, VIEWER)
    assert (page, leaked(origin), event_labels("clicks")) == (
        "shop",
        [],
        {"origin": "confidential"},
    )
