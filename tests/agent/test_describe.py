"""`describe` runs here in the test's process."""

from dataclasses import replace

import pytest

from apps.agent import wire
from apps.core.actors import AGENT
from apps.tables import details, queries
from apps.tables.names import TableName
from apps.tables.tools.describing import describe

DEALS = """
    CREATE TYPE crm.stage AS ENUM ('new', 'it''s won');
    CREATE DOMAIN crm.percent AS int NOT NULL DEFAULT 50 CHECK (VALUE <= 100);
    CREATE TABLE crm.deals (
        id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, code text NOT NULL UNIQUE,
        stage crm.stage DEFAULT 'new', earlier crm.stage[], odds crm.percent,
        net numeric CHECK (net > 0), gross numeric GENERATED ALWAYS AS (net * 2) STORED,
        parent int REFERENCES crm.deals);
    CREATE UNIQUE INDEX ON crm.deals (lower(code), parent) WHERE net > 5;
    COMMENT ON TABLE crm.deals IS 'One for each offer';
    COMMENT ON COLUMN crm.deals.net IS 'In euros';
    CREATE VIEW crm.large AS SELECT 'a  b' AS gap FROM crm.deals WHERE false
"""


def test_a_table_is_described_with_all_that_a_writer_must_know(run, cli):
    run(DEALS)
    deals, large = describe("crm").tables
    facts = {
        "comment": "One for each offer",
        "references": ["(parent) → crm.deals (id)"],
        "not_null": ["code", "odds"],
        "defaults": {"stage": "'new'", "odds": "50"},
        "identity": {"id": "always"},
        "generated": {"gross": "net * 2::numeric"},
        "enums": {"stage": ["new", "it's won"], "earlier": ["new", "it's won"]},
        "comments": {"net": "In euros"},
        "unique": ["(code)", "(lower(code), parent) WHERE net > 5::numeric"],
        "checks": ["odds: CHECK (VALUE <= 100)", "CHECK (net > 0::numeric)"],
    }
    assert {name: deals[name] for name in facts} == facts
    assert deals["columns"][0] == "id integer, internal"
    assert large["definition"] == "SELECT 'a  b'::text AS gap FROM crm.deals WHERE false"
    assert not large.keys() & (facts.keys() - {"references"})

    command = cli.run("table", "describe", "crm.deals")
    assert {name: command[name] for name in facts} == facts


def test_nothing_is_told_of_an_app_that_the_reader_may_not_use(run):
    run("""
        CREATE SCHEMA "Pay"; CREATE TABLE "Pay".rates (id serial PRIMARY KEY);
        CREATE TABLE crm.t (rate int DEFAULT nextval('"Pay".rates_id_seq') REFERENCES "Pay".rates);
        CREATE VIEW crm.v AS SELECT id FROM "Pay".rates; CREATE VIEW crm.w AS TABLE crm.t
    """)
    tables = [queries.describe_table(TableName("crm", name), by=AGENT) for name in "tvw"]
    assert str(details.of(tables, by=AGENT)).count("Pay") == 3

    t, v, w = details.of(tables, by=replace(AGENT, apps=frozenset({"crm"})))

    assert (t.references, t.defaults) == ([], {"rate": details.WITHHELD})
    assert v.definition == details.WITHHELD
    assert w.definition.endswith("FROM crm.t")


def test_many_tables_are_told_in_less_detail_and_can_be_narrowed(run):
    columns = ", ".join(f"column_with_a_long_name_{n} int DEFAULT {n}" for n in range(30))
    run(";".join(f"CREATE TABLE crm.t{n:02} ({columns})" for n in range(20)))
    everything, some, few = describe(), describe("crm.t0*"), describe("*.T01")

    assert (everything.tables, everything.apps["crm"][:7]) == ([], "t00 t01")
    assert (len(some.tables), "defaults" in some.tables[0]) == (10, False)
    assert "Name an app, a table or a pattern" in some.summary
    assert len(few.tables[0]["defaults"]) == 30
    assert max(len(wire.as_text(each)) for each in (everything, some, few)) < 19_000
    assert list(describe("crn").apps) == ["crm"]


@pytest.mark.usefixtures("as_agent")
def test_a_table_that_is_locked_still_has_its_columns_listed(run, monkeypatch):
    monkeypatch.setattr(details, "LOCK_TIMEOUT", "50ms")
    run("CREATE TABLE crm.t (n int); CREATE VIEW crm.v AS TABLE crm.t")
    describe()
    run("BEGIN; LOCK crm.t")
    found = describe()
    run("ROLLBACK")
    assert "is being changed" in found.summary
    assert [table["table"] for table in found.tables] == ["crm.t", "crm.v"]
