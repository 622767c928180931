import re

import pytest
from psycopg import errors

from apps.core.actors import AGENT, OPERATOR
from apps.core.errors import Refusal
from apps.core.surfaces import Account, Role
from apps.tables import queries
from tests.masks.conftest import MEMBER, RESTRICTED, VIEWER, label, leaked, outcome

PEEKS = [
    "SELECT s FROM hr.staff s",
    "SELECT to_jsonb(s), s.fruit || '', upper(tree), points::text FROM hr.staff s",
    "SELECT fruit::int FROM hr.staff",
    "SELECT 1 / (points - 81234567) FROM hr.staff",
    "SELECT sum(points) FROM hr.staff",
    'SELECT * FROM "hr" /* a /* b */ c */ . U&"st\\0061ff"',
    "SELECT query_to_xml('table hr.st' || 'aff', true, true, '')",
    "SELECT table_to_xml('hr.staff', true, true, ''), (SELECT count(fruit) FROM hr.staff)",
    "SELECT hr.peek(), (SELECT count(fruit) FROM hr.staff)",
    "SELECT * FROM hr.everything",
    "SELECT most_common_vals::text, histogram_bounds::text FROM pg_stats WHERE schemaname = 'hr'",
    "SELECT lines FROM bulkhead.chunk",
    "SELECT summary FROM bulkhead.change",
    "SELECT statement FROM bulkhead.schema_change",
    "SELECT set_config('role', 'bulkhead_apps', true), hr.peek()",
    "SELECT set_config('role', 'none', true), hr.peek()",
    "EXPLAIN (ANALYZE, VERBOSE) SELECT * FROM hr.staff",
    "SELECT d FROM (SELECT 1) insert, hr.staff AS s (a, b, c, d)",
    "COPY hr.staff TO STDOUT",
    "DO $$ BEGIN RAISE '%', hr.peek(); END $$",
]


def test_a_whole_row_has_placeholders_in_its_closed_columns_and_says_so(staff, as_agent):
    result = queries.read_sql("SELECT * FROM hr.staff ORDER BY id", by=AGENT)
    first, _, last = result.rows
    assert first[:3] == (1, "Sales", None)
    assert all(re.fullmatch("masked:[0-9a-f]{16}", value) for value in first[3:])
    assert (last[3], last[5]) == (None, None)
    assert result.masked == ["hr.staff.fruit", "hr.staff.points", "hr.staff.tree"]
    assert "hr.staff.points" in result.note


def test_counts_groups_joins_and_duplicates_are_those_of_the_values(read):
    assert read("SELECT count(*), count(fruit), count(DISTINCT points) FROM hr.staff") == [
        (3, 2, 2)
    ]
    assert read("SELECT count(*) FROM hr.staff GROUP BY points ORDER BY 1") == [(1,), (2,)]
    joined = (
        "SELECT id, sum(crates) FROM hr.staff JOIN hr.orders USING (fruit) GROUP BY 1 ORDER BY 1"
    )
    assert read(joined) == [(1, 5), (2, 7)]
    [(points,)] = read("SELECT staff.points FROM hr.staff WHERE hr.staff.id = 3")
    assert read(f"SELECT id FROM hr.staff WHERE points = '{points}'") == [(3,)]


def test_a_query_of_open_columns_runs_as_it_is(staff, as_agent):
    result = queries.read_sql("SELECT team FROM hr.staff GROUP BY id ORDER BY id", by=AGENT)
    assert (result.rows[0], result.masked, result.note) == (("Sales",), [], "")


def test_tables_of_one_name_in_two_apps_stay_apart(read, run):
    run("CREATE TABLE crm.staff (id int, fruit text); INSERT INTO crm.staff VALUES (9, 'medlar')")
    label("crm.staff.fruit", "confidential")
    assert read("SELECT a.id, b.id FROM hr.staff a JOIN crm.staff b USING (fruit)") == [(2, 9)]


def test_an_apps_views_read_the_masks(read, run):
    run(
        "CREATE VIEW hr.sales AS SELECT id, fruit FROM hr.staff WHERE team = 'Sales';"
        "CREATE VIEW hr.first AS SELECT * FROM hr.sales WHERE id = 1;"
        "CREATE VIEW hr.total AS SELECT sum(points) FROM hr.staff"
    )
    assert read("TABLE hr.first") == read("SELECT id, fruit FROM hr.staff WHERE id = 1")
    with pytest.raises(Refusal, match=r"hr\.total cannot be computed.*Masked: hr\.staff\.points"):
        read("TABLE hr.total")


def test_arithmetic_on_a_masked_column_names_it_and_the_way_out(read):
    with pytest.raises(
        Refusal, match=r"Masked: hr\.staff\.points\..*table reveal hr\.staff\.points"
    ):
        read("SELECT team, avg(points) FROM hr.staff GROUP BY 1")


def test_no_query_gets_a_value_past_the_mask(staff, run, settings):
    run(
        "CREATE FUNCTION hr.peek() RETURNS text SECURITY DEFINER LANGUAGE sql "
        "AS 'SELECT string_agg(s::text, '' '') FROM hr.staff s';"
        "CREATE VIEW hr.everything AS TABLE hr.staff"
    )
    assert leaked(outcome(queries.read_sql, "SELECT hr.peek()", by=OPERATOR))
    for query in PEEKS:
        assert not leaked(outcome(queries.read_sql, query, by=VIEWER)), query
        assert not leaked(outcome(queries.read_sql, query, by=MEMBER), RESTRICTED), query
    settings.SURFACE = Account.AGENT
    for query in PEEKS:
        assert not leaked(outcome(queries.read_sql, query, by=AGENT)), query
        assert not leaked(outcome(queries.write_sql, query, by=AGENT)), query


def test_a_query_cannot_make_a_mask_of_its_own_or_read_the_key(read, write):
    call = "SELECT * FROM bulkhead.mask('{hr}', '{staff}', 'restricted', NULL, 'reading')"
    with pytest.raises(Refusal, match="Only Bulkhead itself"):
        write(call)
    with pytest.raises(Refusal, match="Only Bulkhead itself"):
        write("SELECT * FROM bulkhead.prepare_as_owner('SELECT 1')")
    with pytest.raises(Refusal, match="permission denied"):
        read("TABLE bulkhead.mask_key")


def test_a_member_sees_confidential_columns_and_an_admin_all(staff):
    query = "SELECT fruit, tree FROM hr.staff WHERE id = 1"
    [(fruit, tree)] = queries.read_sql(query, by=MEMBER).rows
    assert (fruit, tree[:7]) == ("quince", "masked:")
    assert queries.read_sql(query, by=OPERATOR).rows == [("quince", "sapote")]


@pytest.mark.parametrize(
    "role",
    [Role.VIEWER, Role.AGENT_VIEWER, Role.MASKED_AGENT, Role.MASKED_PROPOSAL, Role.MASKED_STAFF],
)
def test_the_grants_keep_a_masked_login_from_the_values(staff, login, role):
    connection = login(role)
    assert connection.execute("SELECT count(team) FROM hr.staff").fetchone() == (3,)
    for statement in ("SELECT fruit FROM hr.staff", "SET ROLE bulkhead_apps"):
        with pytest.raises(errors.InsufficientPrivilege):
            connection.execute(statement)


def test_only_a_program_with_a_shell_has_the_agents_commands_unmasked(staff, cli):
    query = "SELECT fruit FROM hr.staff WHERE id = 1"
    assert cli.run("--as", "agent", "sql", query)["masked"] == ["hr.staff.fruit"]
    script = 'bulkhead sql "$0"; echo then; bulkhead --as agent sql "$0"'
    result = cli.attempt("agent", "run", "--", "sh", "-c", script, query)
    assert "full trust" in result.stderr
    assert [bool(leaked(part)) for part in result.stdout.split("then")] == [True, False]
