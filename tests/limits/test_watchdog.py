from datetime import timedelta

import psycopg
import pytest
from django.conf import settings
from django.utils import timezone

from apps.core import postgres
from apps.core.surfaces import Database, Role
from apps.stack import sessions, tasks, watchdog
from apps.stack.privileges import declared
from apps.store import installation
from apps.store.notifications import NOTICES, Notice
from tests.installation import eventually


@pytest.fixture(autouse=True)
def leads(run):
    run("CREATE TABLE crm.leads (id int PRIMARY KEY); INSERT INTO crm.leads VALUES (1)")


def ended():
    return [event.detail for event in watchdog.events(settings.HOME)]


@pytest.mark.parametrize(
    ("forgotten", "wanted"),
    [
        ("ALTER TABLE crm.leads ADD note text", "TABLE crm.leads"),
        ("UPDATE crm.leads SET id = 2", "UPDATE crm.leads SET id = 3"),
    ],
)
def test_a_forgotten_transaction_is_ended_soon_once_it_holds_someone_up(
    login, blocked, sweep, forgotten, wanted
):
    agent = login(Role.AGENT)
    agent.execute(f"SET idle_in_transaction_session_timeout = 0; BEGIN; {forgotten}")
    sweep(minutes=30)
    waiting = blocked(login(Role.STAFF), wanted)
    sweep(seconds=-60)
    assert ended() == []

    sweep(seconds=16)
    assert waiting.result(30).rowcount == 1
    (detail,) = ended()
    assert f"the agent (session {agent.info.backend_pid}" in detail
    assert "crm.leads" in detail
    with pytest.raises(psycopg.OperationalError):
        agent.execute("COMMIT")


def test_a_forgotten_transaction_in_nobodys_way_is_ended_later_and_admins_hear_once(login, sweep):
    login(Role.AGENT).execute("BEGIN; TABLE crm.leads")
    sweep(minutes=61)
    tasks.report_watchdog_events()
    tasks.report_watchdog_events()
    (notice,) = Notice.scan(installation.current(), NOTICES)
    assert notice.title == "A database session of the agent was ended"
    assert "left its transaction open" in notice.body


def test_a_reader_may_think_for_minutes_and_the_alter_behind_it_stops_blocking_others(
    login, blocked, sweep
):
    pandas = login(Role.AGENT)
    pandas.execute("BEGIN; TABLE crm.leads")
    alter = blocked(login(Role.AGENT), "ALTER TABLE crm.leads ADD note text")
    sweep(minutes=5)
    assert ended() == []

    grid = blocked(login(Role.READER), "TABLE crm.leads")
    sweep(minutes=5)
    assert grid.result(30).rowcount == 1
    assert isinstance(alter.exception(30), psycopg.OperationalError)
    assert pandas.execute("TABLE crm.leads").rowcount == 1

    second = blocked(login(Role.AGENT), "ALTER TABLE crm.leads ADD note text")
    sweep(minutes=11)
    assert second.exception(30) is None


@pytest.mark.parametrize(
    ("role", "work", "minutes"),
    [
        (Role.BACKUP, "TABLE crm.leads", 10_000),
        (Role.READER, "TABLE crm.leads", 25),
        (Role.STAFF, "INSERT INTO crm.leads VALUES (2)", 25),
        (Role.AGENT, "SET application_name = bulkhead; INSERT INTO crm.leads VALUES (2)", 9),
    ],
    ids=["backup", "export", "import", "the agent's import"],
)
def test_honest_work_that_pauses_is_left_alone(login, blocked, sweep, role, work, minutes):
    login(role).execute(f"BEGIN; {work}")
    waiting = blocked(login(Role.STAFF), "ALTER TABLE crm.leads ADD note text")
    sweep(minutes=minutes)
    assert ended() == []
    assert not waiting.done()


def test_a_busy_session_may_block_for_an_hour(login, blocked, sweep):
    agent = login(Role.AGENT)
    agent.execute("BEGIN; LOCK crm.leads")
    agent.pgconn.send_query(b"SELECT pg_sleep(60)")
    waiting = blocked(login(Role.READER), "TABLE crm.leads")
    sweep(minutes=59)
    assert ended() == []
    sweep(minutes=61)
    assert waiting.result(30).rowcount == 1


@pytest.mark.parametrize("table", ["store_entry", "workspace_download"])
def test_a_lock_on_the_platforms_table_is_ended_soon_however_busy(login, blocked, sweep, table):
    agent = login(Role.AGENT)
    agent.execute(f"SET ROLE NONE; BEGIN; LOCK public.{table}")
    agent.pgconn.send_query(b"SELECT pg_sleep(60)")
    waiting = blocked(login(Role.CONSOLE), f"TABLE public.{table}")
    sweep(seconds=16)
    assert waiting.exception(30) is None


def test_a_session_that_hoards_locks_is_ended(login, sweep):
    most = declared.max_connections() * 64 // 2
    hoard = "BEGIN; SELECT count(pg_advisory_xact_lock(n)) FROM generate_series({}, {}) n"
    login(Role.AGENT).execute(hoard.format(-100, -1))
    sweep()
    assert ended() == []
    login(Role.AGENT).execute(hoard.format(1, most))
    sweep()
    (detail,) = ended()
    assert f"It held {most:,} of the" in detail


@pytest.mark.parametrize("left_in", ["SELECT", "BEGIN; TABLE crm.leads"])
def test_leaked_connections_are_closed_to_leave_the_agent_a_quarter(
    login, operator, sweep, left_in
):
    room = declared.table().roles[Role.AGENT].connections * 3 // 4
    writing, ours = login(Role.AGENT), login(Role.AGENT)
    writing.execute("BEGIN; INSERT INTO crm.leads VALUES (2)")
    ours.execute("SET application_name = bulkhead")
    in_use = sum(each.login == Role.AGENT for each in sessions.snapshot(operator))
    for _ in range(room - in_use):
        login(Role.AGENT).execute(left_in)
    sweep(minutes=2)
    assert ended() == []
    for _ in range(9):
        login(Role.AGENT).execute(left_in)
    sweep(minutes=2)
    assert "Closed 9 idle connections" in ended()[0]
    writing.execute("COMMIT")
    ours.execute("SELECT")


def test_defaults_that_the_agent_gives_itself_are_reset(login, sweep):
    login(Role.AGENT).execute(
        "SET ROLE NONE; ALTER ROLE bulkhead_agent SET default_transaction_read_only = on;"
        "ALTER ROLE bulkhead_agent IN DATABASE console_db RESET ALL;"
        "ALTER ROLE bulkhead_agent SET search_path = 'a secret'"
    )
    sweep()
    with postgres.connect(settings.HOME, Database.CONSOLE, Role.AGENT) as agent:
        query = "SELECT current_user, current_setting('default_transaction_read_only')"
        assert agent.execute(query).fetchone() == ("bulkhead_apps", "off")
    assert "a secret" not in eventually(ended)[0]


def test_an_idle_server_is_swept_only_when_something_changes(operator, login, settings):
    dog, agent = watchdog.Watchdog(settings.HOME), login(Role.AGENT, Database.SITE)
    assert dog.is_due(operator)
    eventually(lambda: not dog.is_due(operator))
    agent.execute("ALTER ROLE bulkhead_agent SET work_mem = '5MB'")
    assert dog.is_due(operator)
    agent.execute("ALTER ROLE bulkhead_agent RESET work_mem")
    eventually(lambda: not dog.is_due(operator))
    agent.execute("BEGIN; SELECT")
    assert dog.is_due(operator)
    assert dog.is_due(operator)


def test_a_login_that_is_nearly_full_is_swept_every_round(operator, login, settings):
    dog = watchdog.Watchdog(settings.HOME)
    for _ in range(declared.table().roles[Role.AGENT].connections * 3 // 4 + 1):
        login(Role.AGENT)
    eventually(lambda: not dog.is_due(operator))
    dog.sweep(operator, timezone.now() - timedelta(minutes=5))  # None has been idle for long.
    assert dog.is_due(operator)
