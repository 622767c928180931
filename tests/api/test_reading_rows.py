import json
import random
from base64 import urlsafe_b64decode
from decimal import Decimal
from urllib.parse import quote

import pytest

from apps.tables import idle
from apps.tables.rows import listing
from tests.installation import eventually
from tests.masks.conftest import label, leaked, staff  # noqa: F401

SHOP = """
    CREATE TABLE crm.shops (id int PRIMARY KEY, town text, opened timestamptz, tags jsonb,
                            parent int REFERENCES crm.shops);
    CREATE TABLE crm.sales (shop int REFERENCES crm.shops, n text, total numeric,
                            PRIMARY KEY (shop, n));
    INSERT INTO crm.shops VALUES (1, 'Oslo', '2026-01-01 10:00Z', '{"a": 1}', NULL),
        (2, 'Bonn, West', '2026-01-02 10:00Z', NULL, 1), (3, '', NULL, NULL, 1),
        (4, NULL, NULL, NULL, NULL), (5, '=1+1', NULL, NULL, NULL);
    INSERT INTO crm.sales VALUES (1, 'a', -1.50), (1, 'b/c,d', 2), (2, 'a', 3)
"""


def pages(client, path, between=lambda: None):
    rows, url = [], f"/api/v1/tables/{path}"
    while url:
        response = client.get(url)
        assert response.status_code == 200, response.text
        rows, url = rows + response.json()["rows"], response.json()["next"]
        assert url is None or (url.startswith("http://") and len(url) < 1_000)
        between()
    return rows


def test_filters_pick_the_rows_that_sql_would(api, run):
    run(SHOP)
    client = api()
    for query, expected in {
        "is:town=Oslo": [1],
        "is:town=": [3],
        "not:town=Oslo": [2, 3, 4, 5],
        'in:town=Oslo,"Bonn, West"': [1, 2],
        "contains:town=BONN": [2],
        "null:town=yes": [4],
        "empty:town=yes": [3, 4],
        "above:id=1&below:id=4": [2, 3],
        "from:id=2&to:id=4&not:id=3&not:id=4": [2],
        "to:opened=2026-01-01": [1],
        "above:opened=2026-01-01": [2],
        'is:tags={"a":1}': [1],
        "q=west bonn": [2],
    }.items():
        assert [row["id"] for row in pages(client, f"crm.shops/rows?{query}")] == expected, query


def test_a_search_takes_columns_of_any_collation(api, run):
    run("""
        CREATE COLLATION crm.ci (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE TABLE crm.t (a text COLLATE crm.ci, b text COLLATE "POSIX");
        INSERT INTO crm.t VALUES ('Oslo', 'Bonn'), ('Lund', 'Bonn')
    """)
    client = api()
    for query in ("q=osl bon", "contains:a=SL"):
        assert pages(client, f"crm.t/rows?{query}") == [{"a": "Oslo", "b": "Bonn"}]


def test_what_is_not_understood_is_refused(api, run):
    run(SHOP)
    client = api()
    other_order = client.ok("GET", "tables/crm.shops/rows?limit=1")["next"].partition("after=")[2]
    for query, expected in {
        "town=Oslo": (400, "invalid", "town"),
        "like:town=O": (400, "invalid", "like:town"),
        "is:city=Oslo": (400, "no_column", "is:city"),
        "contains:town=": (400, "invalid", "contains:town"),
        "to:opened=01/02/2026": (400, "invalid", "opened"),
        "sort=city": (400, "no_column", "sort"),
        "columns=id,id": (400, "invalid", "columns"),
        "limit=1&limit=2": (400, "invalid", "limit"),
        "include=shops": (400, "invalid", "include"),
        "include=sales&format=csv": (400, "invalid", "include"),
        "after=abc": (400, "invalid", "after"),
        f"sort=town&after={other_order}": (409, "outdated", "after"),
    }.items():
        assert client.refusal("GET", f"tables/crm.shops/rows?{query}") == expected, query


@pytest.mark.parametrize("source", ["keyed", "keyless", "parted", "seen"])
def test_pages_hold_each_row_once_and_in_order(api, run, source):
    chance = random.Random(1)
    choices = (["NULL", "1", "1.0", "2"], ["NULL", "''", "repeat('é', 300)", "'z'"], "12")
    lines = (f"({n % 3}, {n}, {', '.join(map(chance.choice, choices))})" for n in range(18))
    run(f"""
        CREATE TABLE crm.keyed (j int, k int, a numeric, b text, c int NOT NULL,
                                PRIMARY KEY (j, k));
        INSERT INTO crm.keyed VALUES {", ".join(lines)};
        CREATE TABLE crm.keyless (a numeric, b text, c int NOT NULL);
        CREATE TABLE crm.parted (LIKE crm.keyless) PARTITION BY LIST (c);
        CREATE TABLE crm.two PARTITION OF crm.parted FOR VALUES IN (2);
        CREATE TABLE crm.one PARTITION OF crm.parted FOR VALUES IN (1);
        CREATE VIEW crm.seen AS SELECT a, b, c FROM crm.keyed;
        INSERT INTO crm.keyless TABLE crm.seen; INSERT INTO crm.parted TABLE crm.seen
    """)
    client = api()
    everything = sorted(map(str, pages(client, f"crm.{source}/rows")))
    assert len(everything) == 18
    for sort in ["", "a,-b", "-b,c,-a", "-c"]:
        rows = pages(client, f"crm.{source}/rows?sort={sort}&limit=4")
        assert sorted(map(str, rows)) == everything, sort
        if names := sort.replace("-", "").split(",") * bool(sort):
            order = ", ".join(f"{n} {'DESC' * (f'-{n}' in sort)} NULLS LAST" for n in names)
            got = [tuple(r[n] and Decimal(r[n]) if n == "a" else r[n] for n in names) for r in rows]
            assert got == run(f"SELECT {', '.join(names)} FROM crm.{source} ORDER BY {order}")


def test_rows_that_change_between_pages_do_not_shift_the_others(api, run):
    run("""
        CREATE TABLE crm.t (code int NOT NULL UNIQUE, n int);
        INSERT INTO crm.t SELECT generate_series(1, 6), 0; CREATE VIEW crm.v AS TABLE crm.t
    """)
    client = api()

    def touch():
        run("UPDATE crm.t SET n = n + 1; INSERT INTO crm.t SELECT min(code) - 1, 0 FROM crm.t")

    for name in ("t", "v"):
        codes = [row["code"] for row in pages(client, f"crm.{name}/rows?limit=2", touch)]
        assert codes == list(range(codes[0], 7))


def test_a_cursor_ends_when_a_table_with_no_key_is_rewritten(api, run):
    run("CREATE TABLE crm.t (n int); INSERT INTO crm.t VALUES (1), (2)")
    client = api()
    url = client.ok("GET", "tables/crm.t/rows?limit=1")["next"]
    run("VACUUM FULL crm.t")
    assert client.get(url).json()["code"] == "outdated"


def test_a_page_of_large_values_ends_early_and_goes_on(api, run, monkeypatch):
    run(SHOP)
    monkeypatch.setattr(listing, "MAX_CHARACTERS", 5)
    client = api()
    assert len(client.ok("GET", "tables/crm.shops/rows")["rows"]) == 1
    assert [row["id"] for row in pages(client, "crm.shops/rows")] == [1, 2, 3, 4, 5]


def test_csv_is_what_an_export_holds_with_the_next_page_in_a_header(api, run, console):
    run(SHOP)
    client, export = api(), console("admin").get("/tables/crm.shops/export/").getvalue()
    assert client.call("GET", "tables/crm.shops/rows?format=csv").content == export
    assert b"'=1+1" in export
    first = client.call("GET", "tables/crm.sales/rows?format=csv&limit=2&columns=total,n")
    assert first.text == 'total,n\r\n-1.50,a\r\n2,"b/c,d"\r\n'
    last = client.get(first["Link"].removeprefix("<").removesuffix('>; rel="next"'))
    assert (last.text, last.get("Link")) == ("total,n\r\n3,a\r\n", None)


def test_a_row_comes_by_its_key_with_related_rows_both_ways(api, run):
    run(SHOP)
    client, key = api(), quote('1,"b/c,d"')
    sale = client.ok("GET", f"tables/crm.sales/rows/{key}?columns=total&include=shops")["row"]
    assert (sale["total"], sale["_related"]["shops"]["town"]) == ("2", "Oslo")
    query = "columns=id&include=sales,parent,crm.shops:parent&related_limit=1"
    one, two, *_ = (row["_related"] for row in pages(client, f"crm.shops/rows?{query}"))
    assert one["sales"] == {"rows": [{"shop": 1, "n": "a", "total": "-1.50"}], "truncated": True}
    assert (one["parent"], one["crm.shops:parent"]["rows"][0]["id"]) == (None, 2)
    assert (two["parent"]["id"], two["sales"]["truncated"]) == (1, False)
    assert client.refusal("GET", "tables/crm.shops/rows/9")[:2] == (404, "no_row")


@pytest.mark.usefixtures("staff")
def test_nothing_tells_a_masked_reader_a_masked_value(api, run):
    run("""
        CREATE TABLE hr.kinds (fruit text PRIMARY KEY, n int);
        INSERT INTO hr.kinds VALUES ('quince', 1), ('medlar', 2);
        ALTER TABLE hr.orders ADD FOREIGN KEY (fruit) REFERENCES hr.kinds;
        CREATE VIEW hr.v AS SELECT fruit AS liked, team FROM hr.staff
    """)
    agent = api(agent=True)
    assert agent.refusal("GET", "tables/hr.orders/rows?include=kinds")[:2] == (403, "masked")
    label("hr.kinds.fruit", "confidential")
    kinds = pages(agent, "hr.kinds/rows?limit=1&include=orders")
    assert sorted(len(each["_related"]["orders"]["rows"]) for each in kinds) == [1, 2]
    cursor = agent.ok("GET", "tables/hr.kinds/rows?limit=1")["next"].partition("after=")[2]
    assert not leaked([kinds, pages(agent, "hr.v/rows?limit=1"), urlsafe_b64decode(cursor + "==")])
    placeholder = kinds[0]["fruit"]
    assert agent.ok("GET", f"tables/hr.kinds/rows/{placeholder}")["row"]["n"] == kinds[0]["n"]
    assert len(pages(agent, f"hr.staff/rows?is:fruit={placeholder}")) == 1
    assert pages(agent, "hr.staff/rows?q=quince") == pages(agent, "hr.v/rows?q=ask") == []
    assert len(pages(agent, "hr.v/rows?is:team=Sales")) == 2
    for path in (
        "hr.kinds/rows/quince",
        "hr.staff/rows?is:fruit=quince",
        "hr.staff/rows?contains:fruit=a",
        "hr.staff/rows?above:points=1",
        "hr.staff/rows?sort=points",
        "hr.v/rows?contains:liked=a",
    ):
        assert agent.refusal("GET", f"tables/{path}")[:2] == (403, "masked"), path


def test_related_rows_keep_to_the_tokens_apps(api, run):
    run(f"{SHOP}; CREATE SCHEMA hr; CREATE TABLE hr.clerks (shop int REFERENCES crm.shops)")
    client = api(apps=["crm"])
    for _ in range(3):
        assert len(pages(client, "crm.shops/rows?include=sales")) == 5
    assert "hr." not in client.call("GET", "tables/crm.shops/rows?include=clerks").text
    assert client.refusal("GET", "tables/hr.clerks/rows")[:2] == (403, "app_not_allowed")


@pytest.fixture
def sessions(owner_of):
    query = "SELECT pid FROM pg_stat_activity WHERE application_name = 'bulkhead script'"
    return lambda: owner_of("console_db").execute(query).fetchall()


@pytest.mark.parametrize("options", [{"agent": True}, {"unmasked": "confidential"}])
def test_a_kept_connection_heeds_labels_and_schemas_at_once(api, run, sessions, options):
    run("CREATE TABLE crm.t (id int PRIMARY KEY, note text); INSERT INTO crm.t VALUES (1, 'plum')")
    client = api(**options)

    def settled():
        """The first row, which is the same on a new connection and on a kept one."""
        first, *again = (pages(client, "crm.t/rows")[0] for _ in range(3))
        assert again == [first, first]
        eventually(lambda: len(sessions()) == 1)
        return first

    assert settled() == {"id": 1, "note": "plum"}
    kept = sessions()
    settled()
    assert sessions() == kept
    run("ALTER TABLE crm.t ADD more int; ALTER TABLE crm.t ALTER id TYPE numeric")
    assert settled() == {"id": "1", "note": "plum", "more": None}
    label("crm.t.note", "restricted")
    assert settled()["note"].startswith("masked:")


def test_a_kept_connection_waits_for_screening(api, run):
    run("CREATE TABLE crm.t (id int PRIMARY KEY, note text)")
    agent = api(agent=True)
    assert pages(agent, "crm.t/rows") == pages(agent, "crm.t/rows") == []
    run("INSERT INTO crm.t SELECT n, 'user' || n || '@example.com' FROM generate_series(1, 60) n")
    assert "@" not in json.dumps(pages(agent, "crm.t/rows"))


def test_no_connection_is_kept_after_an_apps_code_or_for_long(api, run, sessions, monkeypatch):
    run("""
        CREATE TABLE crm.plain (n int); CREATE TABLE crm.indexed (n int);
        CREATE FUNCTION crm.f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
        CREATE INDEX ON crm.indexed ((n + crm.f(1))); CREATE VIEW crm.v AS SELECT crm.f(1)
    """)
    client = api()
    assert [pages(client, f"crm.{name}/rows") for name in ("indexed", "v")] == [[], [{"f": 1}]]
    monkeypatch.setattr(idle, "IDLE_SECONDS", 60)
    eventually(lambda: not sessions(), 2)
    pages(client, "crm.plain/rows")
    assert sessions()
    monkeypatch.setattr(idle, "IDLE_SECONDS", 0)
    eventually(lambda: not sessions())
