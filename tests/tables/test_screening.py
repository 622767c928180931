"""The detector judges columns by whichever route they arrive, before anyone reads them."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors

from apps.core import lock_waits
from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.core.surfaces import Role
from apps.tables import connections, erasing, guard, screening
from tests.tables.labelling import column, decide, labels_of

IBAN = "DE89370400440532013000"


def read(query, needed=(), role=Role.REPORTER):
    with (
        connections.connected(role, role, seconds=None) as connection,
        screening.transaction(connection, needed),
    ):
        return connection.execute(query).fetchall()


def test_a_new_column_is_judged_by_its_name_before_it_has_values(run):
    run("CREATE TABLE crm.leads (id int, email text, country text)")
    run("ALTER TABLE crm.leads ADD salary int")
    assert labels_of("crm.leads") == {"email": "confidential", "salary": "confidential"}
    assert column("crm.leads.email").label_reason == "It looks like e-mail addresses."


@pytest.mark.parametrize(
    "write",
    [
        f"INSERT INTO crm.t VALUES (2, '{IBAN}')",
        f"UPDATE crm.t SET ref = '{IBAN}'",
        f"DO $$ BEGIN INSERT INTO crm.t VALUES (2, '{IBAN}'); END $$",
        f"ALTER TABLE crm.t DROP CONSTRAINT k; ALTER TABLE crm.t_all RENAME TO part; "
        f"INSERT INTO crm.part VALUES (2, '{IBAN}')",
    ],
)
def test_values_that_arrive_later_are_judged_before_a_report_reads_them(run, write):
    run("CREATE TABLE crm.t (id int CONSTRAINT k CHECK (id > 0), ref text) PARTITION BY LIST (id)")
    run("CREATE TABLE crm.t_all PARTITION OF crm.t DEFAULT; INSERT INTO crm.t VALUES (1, 'none')")
    assert read("SELECT ref FROM crm.t") == [("none",)]
    run(write)
    with pytest.raises(Refusal, match="permission denied"):
        read("SELECT ref FROM crm.t")


def test_a_column_that_was_renamed_at_once_is_judged_by_its_first_name_too(run):
    run("CREATE TABLE crm.t (salary int); ALTER TABLE crm.t RENAME salary TO x")
    assert labels_of("crm.t") == {"x": "confidential"}


def test_values_are_judged_in_a_table_that_the_same_transaction_made(run):
    run(f"CREATE TABLE crm.t (ref text, n int); INSERT INTO crm.t VALUES ('{IBAN}', 1)")
    assert labels_of("crm.t") == {"ref": "confidential"}


def test_a_persons_decision_stands_through_new_values_and_a_replacing_import(run, load):
    load("id,email\n1,a@example.com\n")
    decide("crm.leads.email", "internal")
    run("INSERT INTO crm.leads VALUES (2, 'b@example.com')")
    load("id,email\n1,c@example.com\n", replace=True)
    run("ALTER TABLE crm.leads RENAME email TO e_mail; ALTER TABLE crm.leads RENAME TO prospects")
    assert labels_of("crm.prospects") == {}


def test_a_decision_on_one_column_does_not_pass_to_another(run, load):
    load("id,note,ref\n1,x,y\n")
    decide("crm.leads.note", "public")
    decide("crm.leads.ref", "public")
    run("ALTER TABLE crm.leads RENAME note TO diagnosis")
    assert labels_of("crm.leads") == {"diagnosis": "confidential", "ref": "public"}
    load(f"id,ref\n1,{IBAN}\n", replace=True)
    assert labels_of("crm.leads") == {"ref": "confidential"}


def test_columns_that_nothing_watched_are_judged_after_an_upgrade_or_a_restore(run, login):
    run("CREATE TABLE crm.t (email text, phone text)")
    decide("crm.t.phone", "internal")
    owner = login(Role.OWNER)
    owner.execute("UPDATE bulkhead.attribute SET label = 'internal'")
    owner.execute("DROP EVENT TRIGGER bulkhead_screen_command")
    with owner.transaction():
        for statement in guard.statements():
            owner.execute(statement)
    assert labels_of("crm.t") == {"email": "confidential"}


def test_a_reader_opens_no_other_connection_when_nothing_waits(run, monkeypatch):
    run("CREATE TABLE crm.t (n int)")
    screening.screen()
    monkeypatch.delattr(screening, "screen")
    assert read("TABLE crm.t") == []


def test_a_busy_writer_does_not_starve_a_reader(run, monkeypatch):
    run("CREATE TABLE crm.t (ref text); INSERT INTO crm.t VALUES ('first')")
    screen = screening.screen

    def screen_while_writing(needed):
        outcome = screen(needed)
        run(f"INSERT INTO crm.t VALUES ('{IBAN}')")
        return outcome

    monkeypatch.setattr(screening, "screen", screen_while_writing)
    assert read("TABLE crm.t") == [("first",)]


def test_a_locked_table_holds_up_only_those_who_read_it(run, login, monkeypatch):
    monkeypatch.setattr(lock_waits, "TIMEOUT_SECONDS", 1)
    run("CREATE TABLE crm.busy (email text DEFAULT lower('A'), n int CHECK (n > 0), ref text)")
    run("INSERT INTO crm.busy VALUES ('ann@example.com', 1, 'x'), ('bob@example.com', 2, 'y')")
    screening.screen()
    run("INSERT INTO crm.busy (ref) VALUES ('z')")
    run("CREATE TABLE crm.free (phone text, city text); "
        "INSERT INTO crm.free (city) VALUES ('Copenhagen'), ('Amsterdam')")  # fmt: skip
    holder = login(Role.AGENT)
    with holder.transaction(force_rollback=True):
        holder.execute("LOCK crm.busy")
        assert len(read("SELECT city FROM crm.free", ["free"])) == 2
        with pytest.raises(Refusal, match=r"crm\.busy could not be screened.*locked"):
            read("SELECT ref FROM crm.busy", ["busy"])
    assert len(read("SELECT ref FROM crm.busy", ["busy"])) == 3


def test_values_are_compared_later_with_a_table_that_was_locked(run, login):
    run("CREATE TABLE crm.pay (salary int); INSERT INTO crm.pay VALUES (81234), (67891), (59173)")
    screening.screen()
    run("CREATE TABLE crm.t (n int); INSERT INTO crm.t VALUES (81234), (67891)")
    holder = login(Role.AGENT)
    with holder.transaction(force_rollback=True):
        holder.execute("LOCK crm.pay")
        assert labels_of("crm.t") == {}
    screening.screen(catch_up=True)
    assert labels_of("crm.t") == {"n": "confidential"}


def test_two_may_screen_at_once_and_each_label_rises_once(run, login):
    for number in range(6):
        run(f"CREATE TABLE crm.t{number} (email text, phone text)")
    names = [f"t{number}" for number in range(6)]
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(lambda _: screening.screen(names), range(2)))
    assert [outcome.held for outcome in outcomes] == [[], []]
    assert login(Role.OWNER).execute("SELECT count(*) FROM bulkhead.rise").fetchone() == (12,)


def test_the_console_judges_again_what_the_agent_has_passed(run, login):
    run("CREATE TABLE crm.t (email text)")
    run("SET ROLE NONE; "
        "SELECT bulkhead.pass_evidence(ARRAY(SELECT id FROM bulkhead.evidence), true)")  # fmt: skip
    with pytest.raises(Refusal, match="permission denied"):
        read("TABLE crm.t")


@pytest.mark.parametrize("role", [Role.MASKED_AGENT, Role.MASKED_STAFF, Role.STAFF, Role.READER])
def test_no_login_that_runs_others_sql_can_read_or_clear_the_queue(login, role):
    for statement in (
        "SELECT statement FROM bulkhead.evidence",
        "SELECT bulkhead.pass_evidence('{}', true)",
        "SET ROLE NONE; SELECT bulkhead.pass_evidence('{}', true)",
    ):
        with pytest.raises(errors.InsufficientPrivilege):
            login(role).execute(statement)


def test_erasing_a_change_reaches_the_statement_in_the_queue(run, change, login):
    run("CREATE TABLE crm.t (note text)")
    erasing.erase_change(
        change("INSERT INTO crm.t VALUES ('forget me')"), by=OPERATOR, confirm=agreed
    )
    query = "SELECT count(*) FROM bulkhead.evidence WHERE statement ~ 'forget me'"
    assert login(Role.OWNER).execute(query).fetchone() == (0,)


def test_a_statement_that_a_transaction_repeats_is_queued_once(run, agent_sql, login):
    run("CREATE TABLE crm.t (n int)")
    screening.screen()
    with agent_sql.transaction():
        agent_sql.cursor().executemany("INSERT INTO crm.t VALUES (%s)", [[n] for n in range(50)])
    assert login(Role.OWNER).execute("SELECT count(*) FROM bulkhead.evidence").fetchone() == (1,)


def test_the_agents_process_screens_too(run, as_agent):
    run("CREATE TABLE crm.t (email text)")
    assert labels_of("crm.t") == {"email": "confidential"}


def test_a_schema_file_and_a_description_say_what_was_raised(cli, tmp_path):
    (schema := tmp_path / "schema.sql").write_text("CREATE TABLE leads (id int, email text);")
    applied = cli.run("app", "apply", "crm", "--file", schema, "--yes")
    assert applied["notes"] == [
        "crm.leads.email is now confidential. It looks like e-mail addresses."
    ]
    email = cli.run("table", "describe", "crm.leads")["columns"][1]
    assert (email["label"], email["reason"]) == ("confidential", "It looks like e-mail addresses.")
