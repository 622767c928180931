from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.tables import schema_files

SCHEMA = """
CREATE TABLE IF NOT EXISTS leads (id bigint PRIMARY KEY, fax text);
ALTER TABLE leads ADD COLUMN IF NOT EXISTS score int DEFAULT 0;
CREATE INDEX IF NOT EXISTS by_score ON leads (score);
"""


def apply(script, app="crm"):
    return schema_files.apply_schema(
        schema_files.plan_schema(app, script, by=OPERATOR), script, by=OPERATOR
    )


def test_a_plan_shows_the_diff_and_changes_nothing(agent_sql):
    plan = schema_files.plan_schema("crm", SCHEMA, by=OPERATOR)

    assert "+  column crm.leads.score integer DEFAULT 0" in plan.diff.splitlines()
    assert agent_sql.execute("SELECT to_regnamespace('crm')").fetchone() == (None,)


def test_a_second_apply_has_nothing_to_do(db):
    assert apply(SCHEMA) is not None
    assert schema_files.plan_schema("crm", SCHEMA, by=OPERATOR).is_empty


def test_a_fault_names_its_line_and_nothing_is_applied(run):
    with pytest.raises(Refusal, match=r'schema\.sql, line 5: type "txt" does not exist'):
        apply(SCHEMA + "CREATE TABLE notes (body txt);")
    assert run("SELECT to_regclass('crm.leads')") == [(None,)]


def test_a_plan_says_what_it_does_to_rows(run):
    apply(SCHEMA)
    run("INSERT INTO crm.leads VALUES (1, '555')")
    script = SCHEMA + "UPDATE leads SET score = 1; ALTER TABLE leads DROP COLUMN IF EXISTS fax;"

    plan = schema_files.plan_schema("crm", script, by=OPERATOR)

    assert (plan.writes, plan.copied) == (["update 1 row(s) in crm.leads"], ["crm.leads"])
    assert "-  column crm.leads.fax text" in plan.diff


def test_a_stale_plan_is_not_applied(run):
    plan = schema_files.plan_schema("crm", SCHEMA, by=OPERATOR)
    run("CREATE TABLE crm.leads (id text)")
    with pytest.raises(Refusal, match="changed since the plan"):
        schema_files.apply_schema(plan, SCHEMA, by=OPERATOR)


def test_of_several_at_once_one_applies_and_none_fails(db):
    plan = schema_files.plan_schema("crm", SCHEMA, by=OPERATOR)
    with ThreadPoolExecutor(6) as pool:
        changes = list(
            pool.map(lambda _: schema_files.apply_schema(plan, SCHEMA, by=OPERATOR), range(6))
        )
    assert sum(change is not None for change in changes) == 1


def test_different_apps_are_applied_at_once(agent_sql):
    apps = [f"app{n}" for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda app: apply(SCHEMA, app), apps))


@pytest.mark.parametrize("character", ["\0", "\udce9"])
def test_a_script_is_not_cut_short_at_what_postgresql_cannot_read(db, character):
    with pytest.raises(Refusal, match="Line 5 of the SQL"):
        apply(f"{SCHEMA}-- {character}\nCREATE TABLE notes (body text);")


#: Whole lines, whose characters are of one to four bytes.
FILLERS = ["", "-- año; 'x", "/* 東京 */ SELECT '😀';", "SELECT $$;\n$$;", "\tSELECT 1;"]


def test_a_fault_is_reported_on_its_own_line_whatever_comes_before(db):
    @settings(max_examples=15)
    @given(st.lists(st.sampled_from(FILLERS), max_size=8), st.sampled_from(["\n", "\r\n"]))
    def check(fillers, line_end):
        lines = "\n".join([*fillers, "CREATE TABLE notes (body", "txt);", "COMMIT;"]).split("\n")
        with pytest.raises(Refusal, match=f"line {lines.index('txt);') + 1}: type"):
            schema_files.plan_schema("crm", line_end.join(lines), by=OPERATOR)

    check()


@pytest.mark.parametrize("app", ["..", "/etc", "crm/../.."])
def test_an_apps_name_does_not_lead_out_of_the_workspace(django_db_setup, app):
    with pytest.raises(Refusal, match="cannot be a folder"):
        schema_files.open_for(django_db_setup, app)
