from contextlib import suppress
from dataclasses import replace

import psycopg
import pytest
from django import db
from django.conf import settings

from apps.core import postgres
from apps.core.actors import AGENT, OPERATOR
from apps.core.configuration import WORKER_PROCESSES
from apps.core.errors import Overloaded, Refusal
from apps.core.surfaces import Account, Database, Role
from apps.stack import services
from apps.stack.drift import repair
from apps.stack.privileges import declared, roles
from apps.tables import connections, middleware, queries

LOGINS = sorted({role for _, role in declared.logins()} - {Role.OWNER})


def fill(login, role):
    with suppress(Overloaded):
        for _ in range(declared.table().roles[role].connections + 1):
            login(role)
        pytest.fail(f"{role} has no limit")


def test_every_login_can_be_at_its_limit_and_leave_room_for_the_operator(operator):
    limits = "SELECT rolconnlimit FROM pg_roles WHERE rolcanlogin AND NOT rolsuper"
    found = [limit for (limit,) in operator.execute(limits)]
    (most,) = operator.execute("SHOW max_connections").fetchone()
    assert len(found) == len(LOGINS)
    assert min(found) > 0
    assert sum(found) + 20 <= int(most)


def test_the_console_has_connections_for_its_threads_and_the_most_workers():
    databases, locks, commands = 3, 3, 30
    needed = services.CONSOLE_THREADS * databases + 8 * WORKER_PROCESSES * (databases + locks)
    assert needed + commands <= declared.table().roles[Role.CONSOLE].connections


def test_slow_requests_cannot_take_every_thread_of_the_console():
    limits = (middleware.QUERIES, middleware.EXPORTS, middleware.TABLE_PAGES)
    assert sum(limit.in_all for limit in limits) + 4 <= services.CONSOLE_THREADS


def test_the_agent_shares_no_login():
    shared = [role for role in LOGINS if declared.accounts_of(role) > {Account.AGENT}]
    assert shared == []


@pytest.mark.parametrize(
    "call", ["pg_cancel_backend", "pg_terminate_backend", "bulkhead.end_own_session"]
)
def test_typed_sql_cannot_stop_another_session_of_its_login(login, call):
    viewers = login(Role.VIEWER)
    with pytest.raises(Refusal, match=r"permission denied|Only Bulkhead"):
        queries.read_sql(f"SELECT {call}({viewers.info.backend_pid})", by=AGENT)
    assert viewers.execute("SELECT 7").fetchone() == (7,)


def test_a_shell_can_end_only_the_sessions_of_its_own_login(login):
    shell, own, staffs = login(Role.AGENT), login(Role.AGENT), login(Role.STAFF)
    shell.execute("SELECT * FROM bulkhead.end_own_session(%s)", [staffs.info.backend_pid])
    assert staffs.execute("SELECT 7").fetchone() == (7,)
    ended = shell.execute(f"SET ROLE NONE; SELECT pg_terminate_backend({own.info.backend_pid})")
    assert ended.set_result(-1).fetchone() == (True,)


def test_an_agent_at_its_limits_leaves_the_console_working(login, console, settings):
    owner = console("owner")
    fill(login, Role.AGENT)
    fill(login, Role.AGENT_READER)
    db.connections.close_all()
    assert owner.get("/tables/").status_code == 200
    assert owner.post("/sql/", {"query": "select 7"}).context["result"].rows == [(7,)]
    settings.SURFACE = Account.AGENT
    with pytest.raises(Overloaded, match="that bulkhead_agent_reader may have are in use"):
        queries.read_sql("select 1", by=replace(AGENT, has_shell=True))


@pytest.mark.parametrize("role", [Role.CONSOLE, Role.STAFF_READER])
def test_the_console_says_so_when_its_own_login_is_full(console, operator, role):
    owner = console("owner")
    owner.raise_request_exception = False
    db.connections.close_all()
    operator.execute(f"ALTER ROLE {role} CONNECTION LIMIT 0")
    try:
        response = owner.get("/tables/")
    finally:
        repaired = repair(roles.drift(operator))
    assert response.status_code == 503
    assert f"connections that {role} may have are in use" in response.text
    assert [problem.split(" to ")[0] for problem in repaired] == [f"{role} is not limited"]


def test_a_command_says_so_when_its_login_is_full(login, cli):
    fill(login, Role.STAFF)
    assert cli.refusal("sql", "--write", "select 1").startswith("All the database connections")


@pytest.mark.parametrize("role", LOGINS)
def test_a_login_cannot_lift_its_limits(db, role):
    database = next(each for each in Database if declared.may_connect(role, each))
    with postgres.connect(settings.HOME, database, role, role="none") as connection:
        for statement in (
            "SET temp_file_limit = -1",
            f"ALTER ROLE {role} SET temp_file_limit = -1",
            f"ALTER ROLE {role} RESET temp_file_limit",
            f"ALTER ROLE {role} CONNECTION LIMIT -1",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(statement)
        (limit,) = connection.execute("SHOW temp_file_limit").fetchone()
    assert limit == declared.table().roles[role].temp_files


def test_a_query_past_its_temporary_files_is_refused_with_the_way_out(operator):
    operator.execute("ALTER ROLE bulkhead_staff_reader SET temp_file_limit = '1MB'")
    try:
        with pytest.raises(connections.QueryFailed, match=r"temp_file_limit.*fewer rows"):
            queries.read_sql("select count(*) from generate_series(1, 5000000)", by=OPERATOR)
    finally:
        repaired = repair(roles.setting_drift(operator))
    assert "bulkhead_staff_reader lacks 10GB as its temp_file_limit." in repaired


@pytest.mark.parametrize(
    ("role", "database", "function"),
    [
        (Role.AGENT, Database.SITE, "pg_advisory_lock(1)"),
        (Role.AGENT, Database.SITE, "pg_try_advisory_xact_lock_shared(1, 2)"),
        (Role.AGENT, Database.BRIDGE, "pg_advisory_xact_lock(1)"),
        (Role.AGENT, Database.CONSOLE, "pg_try_advisory_lock(1)"),
        (Role.SITE, Database.SITE, "pg_advisory_lock(1)"),
        (Role.READER, Database.CONSOLE, "pg_advisory_xact_lock(1)"),
    ],
)
def test_others_cannot_take_the_consoles_advisory_locks(login, role, database, function):
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        login(role, database).execute(f"SELECT {function}")
