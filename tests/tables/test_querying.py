import pytest

from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.tables import queries
from apps.tables.undo import undo


@pytest.fixture(autouse=True)
def table(run):
    run("CREATE TABLE crm.t (n int); INSERT INTO crm.t VALUES (1), (2), (3)")


def test_reading_cannot_write(run):
    run("""
        CREATE FUNCTION crm.wipe() RETURNS void LANGUAGE sql SECURITY DEFINER AS 'DELETE FROM crm.t'
    """)
    with pytest.raises(Refusal, match="--write"):
        queries.read_sql("DELETE FROM crm.t", by=OPERATOR)
    for query in (
        "COMMIT; DELETE FROM crm.t",
        "WITH gone AS (DELETE FROM crm.t RETURNING n) TABLE gone",
        "SELECT crm.wipe()",
        "DO 'BEGIN COMMIT; SET TRANSACTION READ WRITE; DELETE FROM crm.t; END'",
        "SET ROLE bulkhead_apps",
        "TABLE public.console_staff",
        "COPY crm.t TO STDOUT",
    ):
        with pytest.raises(Refusal):
            queries.read_sql(query, by=OPERATOR)
    assert len(run("TABLE crm.t")) == 3


def test_a_failed_query_says_what_it_is_about_in_its_code_and_facts(run):
    run("CREATE TABLE crm.u (n int NOT NULL)")
    for script, code, facts in [
        ("TABLE leads", "undefined_table", {"sqlstate": "42P01"}),
        (
            "INSERT INTO crm.u VALUES (NULL)",
            "not_null_violation",
            {"table": "crm.u", "column": "n"},
        ),
        (
            "GRANT ALL ON crm.u TO PUBLIC",
            "insufficient_privilege",
            {"constraint": "grants_follow_labels"},
        ),
    ]:
        with pytest.raises(Refusal) as caught:
            queries.write_sql(script, by=OPERATOR)
        assert caught.value.code == code
        assert facts.items() <= caught.value.facts.items()


def test_rows_are_limited_without_computing_the_rest():
    result = queries.read_sql("SELECT generate_series(1, 10000000000) AS n", by=OPERATOR, limit=2)
    assert (result.columns, result.rows, result.truncated) == (["n"], [(1,), (2,)], True)
    assert not queries.read_sql("TABLE crm.t", by=OPERATOR, limit=3).truncated


def test_an_empty_result_still_names_its_columns():
    assert queries.read_sql("SELECT n, 1 AS one FROM crm.t WHERE false;", by=OPERATOR).columns == [
        "n",
        "one",
    ]


def test_sql_cannot_lift_its_time_limit():
    stubborn = """
        DO $$ BEGIN SET statement_timeout = 0; FOR i IN 1..3 LOOP
            BEGIN PERFORM pg_sleep(1); EXCEPTION WHEN query_canceled THEN NULL; END;
        END LOOP; END $$
    """
    with pytest.raises(Refusal, match=r"limit of 0\.2 s"):
        queries.read_sql(stubborn, by=OPERATOR, seconds=0.2)


def test_a_write_is_one_change_however_many_statements(run):
    script = "BEGIN; DELETE FROM crm.t WHERE n > 1; UPDATE crm.t SET n = 9 RETURNING n; COMMIT;"

    result = queries.write_sql(script, by=OPERATOR)

    assert (result.rows, result.statuses[1:]) == ([(9,)], ["DELETE 2", "UPDATE 1"])
    assert undo(result.change, by=OPERATOR).restored == 3


@pytest.mark.parametrize(
    "script",
    [
        "DELETE FROM crm.t; SELECT 1 / 0",
        "DELETE FROM crm.t; COMMIT; SELECT 1 / 0",
        "ROLLBACK; DELETE FROM crm.t",
        "COPY crm.t FROM STDIN",
    ],
)
def test_a_failed_write_changes_nothing(run, script):
    with pytest.raises(Refusal):
        queries.write_sql(script, by=OPERATOR)
    assert len(run("TABLE crm.t")) == 3
