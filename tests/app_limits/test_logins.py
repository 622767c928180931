"""The logins that stand for sets of apps."""

from contextlib import ExitStack
from dataclasses import replace

import pytest
from psycopg import errors

from apps.core.errors import Overloaded
from apps.core.surfaces import Account, Database, Role
from apps.stack import verification
from apps.stack.drift import repair
from apps.stack.privileges import declared, grants, roles
from apps.tables import connections, guard, queries
from tests.app_limits.conftest import BOT, MARKER, MEMBER, VIEWER
from tests.masks.conftest import outcome

TWINS = declared.table().limited.twins


def session(*apps):
    return connections.connected(Role.VIEWER, Role.VIEWER, seconds=None, apps=frozenset(apps))


def problems(home):
    checks = [*verification.inspect_catalog(home), *guard.Guard().checks(home)]
    return " ".join(check.detail for check in checks if not check.ok)


@pytest.mark.each_postgres
def test_a_login_is_taken_over_only_when_idle_and_keeps_nothing_of_its_former_apps(apps):
    in_hr = replace(VIEWER, apps=frozenset({"hr"}))
    assert MARKER in outcome(queries.read_sql, "TABLE hr.trees", by=in_hr)
    with ExitStack() as held:
        for number in range(TWINS - 1):
            held.enter_context(session(f"app{number}"))
        with session("hr") as first:
            name = first.info.user
            with pytest.raises(Overloaded, match="sets of apps"):
                queries.read_sql("TABLE crm.leads", by=VIEWER)
        whoever = "SELECT session_user::text, has_schema_privilege('hr', 'USAGE') FROM crm.leads"
        assert queries.read_sql(whoever, by=VIEWER).rows[0] == (name, False)
    # This process still remembers that name for hr.
    assert MARKER in outcome(queries.read_sql, "TABLE hr.trees", by=in_hr)


def test_the_agents_user_cannot_have_a_login_of_staff(apps, login):
    agents = login(Role.AGENT_READER)
    with pytest.raises(errors.InsufficientPrivilege, match="cannot log in as"):
        agents.execute("SELECT * FROM bulkhead.claim_login(%s, %s)", ["bulkhead_viewer", ["hr"]])
    assert {name for account, name in declared.twin_logins() if account is Account.AGENT} == {
        f"{role}_{number + 1}"
        for role in (Role.MASKED_AGENT, Role.AGENT_VIEWER)
        for number in range(TWINS)
    }


def test_the_server_has_room_for_all_that_the_agents_twins_may_open(acting, settings, owner_of):
    ask = "SELECT rolconnlimit FROM pg_roles WHERE rolname = session_user"
    [(each,)] = queries.read_sql(ask, by=acting(BOT)).rows
    assert problems(settings.HOME) == ""
    (most,) = next(owner_of(Database.CONSOLE).execute("SHOW max_connections"))
    others = sum(rules.connections or 0 for rules in declared.table().roles.values())
    assert others + 2 * TWINS * each + declared.table().operator_connections <= int(most)


def test_a_login_that_a_restored_cluster_lacks_is_made_again(apps, owner_of):
    [(name,)] = queries.read_sql("SELECT session_user::text", by=MEMBER).rows
    owner_of(Database.CONSOLE).execute(f"DROP OWNED BY {name}; DROP ROLE {name}")
    assert queries.read_sql("SELECT count(*) FROM crm.leads", by=MEMBER).rows == [(3,)]


def test_verify_finds_a_login_that_was_widened_and_provisioning_repairs_it(apps, settings):
    home = settings.HOME
    [(name,)] = queries.write_sql("SELECT session_user::text", by=MEMBER).rows
    with grants.connect(home, Database.CONSOLE) as owner:
        owner.execute(f"GRANT USAGE ON SCHEMA hr TO {name}; GRANT {Role.READER} TO {name}")
        owner.execute(f"GRANT SELECT ON bulkhead.change TO {name}")
        found = problems(home)
        assert f"{name} holds USAGE on SCHEMA hr" in found
        assert f"{name} is a member of {Role.READER}" in found
        assert f"{name} holds SELECT on table bulkhead.change" in found

        repair(roles.drift(owner))
        with owner.transaction():
            for statement in guard.statements():
                owner.execute(statement)
        repair(grants.drift(owner))
    assert problems(home) == ""
