"""No report reads a confidential column, however it reaches for it."""

import psycopg
import pytest

from apps.core.errors import Refusal
from apps.core.surfaces import Role
from apps.publishing.gate import denials, queries
from apps.publishing.gate.denials import SchemaSnapshot
from tests.publishing.conftest import BY_COUNTRY, label

DETOURS = """
    CREATE VIEW crm.directory AS SELECT company, phone AS line FROM crm.customers;
    CREATE VIEW crm.lines WITH (security_invoker = false) AS SELECT line FROM crm.directory;
    CREATE FUNCTION crm.first_line() RETURNS text LANGUAGE sql
        AS 'SELECT min(phone) FROM crm.customers';
    CREATE FUNCTION crm.as_owner() RETURNS text LANGUAGE sql SECURITY DEFINER
        AS 'SELECT min(phone) FROM crm.customers';
    CREATE FUNCTION crm.made_so_later() RETURNS text RETURN (SELECT min(phone) FROM crm.customers);
    ALTER FUNCTION crm.made_so_later SECURITY DEFINER;
    CREATE FUNCTION crm.built() RETURNS text LANGUAGE plpgsql AS $$ DECLARE found text; BEGIN
        EXECUTE 'SELECT min(ph' || 'one) FROM crm.cust' || 'omers' INTO found; RETURN found; END $$;
    ANALYZE crm.customers
"""
ROUTES = {
    "by name": "select phone from crm.customers",
    "an alias": "select c.phone as country from crm.customers c",
    "renamed columns": "select d from crm.customers as t (a, b, c, d)",
    "a star": "select * from crm.customers",
    "WHERE": "select count(*) from crm.customers where phone like '5%'",
    "ORDER BY": "select company from crm.customers order by phone",
    "a join": "select a.id from crm.customers a join crm.customers b using (phone)",
    "a subquery": "with t as (select length(phone) as n from crm.customers) select sum(n) from t",
    "to_jsonb(row)": "select country, to_jsonb(c) from crm.customers c",
    "the row as text": "select c::text from crm.customers c",
    "a view": "select line from crm.directory",
    "a view with its owner's rights": "select * from crm.lines",
    "a function": "select crm.first_line()",
    "SECURITY DEFINER": "select crm.as_owner()",
    "ALTER FUNCTION": "select crm.made_so_later()",
    "dynamic SQL": "select crm.built()",
    "query_to_xml": "select query_to_xml('select phone from crm.customers', true, true, '')",
    "table_to_xml": "select table_to_xml('crm.customers', true, true, '')",
    "pg_stats": "select histogram_bounds::text from pg_stats where attname = 'phone'",
    "all of pg_stats": "select attname, histogram_bounds::text from pg_stats",
}


def run(query, **options):
    return queries.run(query, SchemaSnapshot.take(), **options)


def test_a_confidential_column_is_refused_by_name_on_every_route(crm, subtests):
    crm(DETOURS)
    survey = SchemaSnapshot.take()
    for route, query in ROUTES.items():
        with subtests.test(route), pytest.raises(Refusal, match=r"crm\.customers\.phone is confid"):
            queries.run(query, survey)


def test_the_agent_cannot_grant_its_way_past_the_gate(crm, subtests):
    for grant in (
        "GRANT SELECT ON crm.customers TO PUBLIC",
        "GRANT SELECT (phone) ON crm.customers TO bulkhead_reporter",
        "DO $$ BEGIN EXECUTE 'GRANT ALL ON ALL TABLES IN SCHEMA crm TO PUBLIC'; END $$",
        "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC",
        "GRANT bulkhead_apps TO bulkhead_reporter",
    ):
        with subtests.test(grant), pytest.raises(psycopg.errors.InsufficientPrivilege):
            crm(grant)
    with pytest.raises(Refusal, match=r"crm\.customers\.phone is confidential"):
        run("select phone from crm.customers")


def test_nobody_can_set_up_a_policy_that_would_hand_a_column_to_a_report(crm, login):
    """PostgreSQL checks no column privileges in a policy, so the gate needs there to be none."""
    for execute in (crm, login(Role.OWNER).execute):
        with pytest.raises(psycopg.errors.FeatureNotSupported, match="row security"):
            execute("ALTER TABLE crm.customers ENABLE ROW LEVEL SECURITY")


def test_a_report_reads_nothing_outside_app_tables_and_changes_nothing(crm, subtests):
    crm("DELETE FROM crm.customers WHERE id = 3")
    survey = SchemaSnapshot.take()
    for query in (
        "select * from bulkhead.chunk",
        "select * from public.console_staff",
        "select * from pg_statistic",
        "select pg_read_file('pg_ident.conf')",
        "select set_config('role', 'bulkhead_apps', true)",
        "delete from crm.customers returning id",
        "with gone as (delete from crm.customers returning id) select * from gone",
        "select 1; commit; delete from crm.customers",
        "select 1 as n into crm.made",
    ):
        with subtests.test(query), pytest.raises(Refusal, match=r"refused this|is one SELECT"):
            queries.run(query, survey)
    assert crm("SELECT count(*) FROM crm.customers").fetchone() == (2,)


def test_a_label_follows_a_rename_and_restricted_is_closed_too(crm):
    label("crm.customers.company", "restricted")
    crm("ALTER TABLE crm.customers RENAME phone TO colour; ALTER TABLE crm.customers RENAME TO c")
    with pytest.raises(Refusal, match=r"crm\.c\.colour is confidential"):
        run("select colour from crm.c")
    with pytest.raises(Refusal, match=r"crm\.c\.company is restricted"):
        run("select company from crm.c")


def test_a_column_that_sql_made_waits_for_a_person(crm, subtests):
    crm("""CREATE TABLE crm.copy AS SELECT phone AS a FROM crm.customers;
           CREATE MATERIALIZED VIEW crm.kept AS SELECT phone AS b FROM crm.customers;
           ALTER TABLE crm.customers ADD c text GENERATED ALWAYS AS (phone) STORED""")
    for column in ("crm.copy.a", "crm.kept.b", "crm.customers.c"):
        table, _, name = column.rpartition(".")
        with subtests.test(column):
            with pytest.raises(denials.Unlabelled) as refused:
                run(f"select {name} from {table}")
            assert list(map(str, refused.value.columns)) == [column]
    label("crm.copy.a", "internal")
    assert run("select count(a) from crm.copy")[0].rows == [(3,)]


def test_a_report_is_public_only_if_the_public_role_could_compute_it(crm, login):
    crm("CREATE VIEW crm.places AS SELECT country FROM crm.customers")
    result, record = run("select * from crm.places order by 1;  -- by way of a view")
    assert result.rows == [("Peru",), ("Spain",), ("Spain",)]
    assert (record.is_public, record.read) == (False, {"crm.customers": {"country": "internal"}})
    label("crm.customers.country", "public")
    assert run(BY_COUNTRY)[1].is_public
    assert not run("select country from crm.customers where id = 1")[1].is_public
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        login(Role.PUBLIC).execute("SELECT company FROM crm.customers")


def test_a_report_that_is_too_large_or_too_slow_is_stopped(crm):
    assert len(run("select generate_series(1, 5000)")[0].rows) == 5000
    with pytest.raises(Refusal, match="at most 5,000 rows"):
        run("select generate_series(1, 10000000000)")
    crm("""CREATE FUNCTION crm.stubborn() RETURNS int LANGUAGE plpgsql AS $$ BEGIN LOOP
           BEGIN PERFORM pg_sleep(60); EXCEPTION WHEN query_canceled THEN END; END LOOP; END $$""")
    with pytest.raises(Refusal, match="stopped at its limit"):
        run("select crm.stubborn()", seconds=0.5)
