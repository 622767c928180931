"""What the agent may do in each namespace, by raw SQL and through the store."""

import pytest
from psycopg import errors

from apps.core.errors import NotAllowed
from apps.core.surfaces import Role
from apps.store import Unstorable, installation

OWN = ["sessions:a", "cron:a", "exec:a", "skills:a"]
TRAIL = ["taint:a", "lineage:a", "audit:a"]
CLOSED = ["config:a", "notifications:a", "other:a"]


@pytest.fixture
def agent(agent_sql):
    agent_sql.execute("SET ROLE NONE")
    return agent_sql


def test_agent_writes_its_own_namespaces_in_sql(agent, platform, subtests):
    for key in OWN:
        with subtests.test(ascii(key)):
            agent.execute("INSERT INTO public.store_entry VALUES (%s, 'one')", [key])
            agent.execute("UPDATE public.store_entry SET value = 'two'")
            assert platform.get(key) == "two"
            agent.execute("DELETE FROM public.store_entry")
            assert platform.get(key) is None


def test_agent_cannot_rewrite_the_trail_or_touch_closed_keys_in_sql(agent, platform, subtests):
    kept = dict.fromkeys(TRAIL + CLOSED, "true")
    platform.set_many(kept)
    for statement in [
        "UPDATE public.store_trail SET value = 'forged'",
        "DELETE FROM public.store_trail",
        "TRUNCATE public.store_trail",
        "BEGIN; LOCK public.store_trail",
        "SELECT FROM public.store_trail FOR UPDATE",
        "INSERT INTO public.store_trail (key, value) VALUES ('audit:a', 'forged') "
        "ON CONFLICT (key) DO UPDATE SET value = 'forged'",
        "INSERT INTO public.store_trail VALUES ('audit:b', 'forged', 'bulkhead_console')",
        "SELECT FROM public.store_closed",
        "INSERT INTO public.store_closed VALUES ('config:b', 'forged')",
        "UPDATE public.store_closed SET value = 'forged'",
        "DELETE FROM public.store_closed",
    ]:
        with subtests.test(ascii(statement)):
            with pytest.raises(errors.InsufficientPrivilege):
                agent.execute(statement)
            agent.rollback()
            assert dict(platform.items()) == kept


def test_agent_cannot_put_a_key_where_it_does_not_belong(agent, subtests):
    for table, key in [
        ("store_entry", "config:a"),
        ("store_entry", "audit:a"),
        ("store_trail", "notifications:a"),
        ("store_trail", "audit:" + "x" * 400),
    ]:
        with subtests.test(str(key)), pytest.raises(errors.CheckViolation):
            agent.execute(f"INSERT INTO public.{table} (key, value) VALUES (%s, 'v')", [key])


def test_roles_that_run_app_sql_cannot_read_the_store(login, subtests):
    for role in [Role.STAFF, Role.READER, Role.REPORTER, Role.AGENT]:
        with subtests.test(ascii(role)):
            for table in ("store_entry", "store_trail", "store_closed"):
                with pytest.raises(errors.InsufficientPrivilege):
                    login(role).execute(f"SELECT FROM public.{table}")


def test_agents_process_has_the_same_rights_with_reasons(as_agent, platform):
    platform.set_many(dict.fromkeys(TRAIL + CLOSED, "true"))
    output = as_agent("""
        from apps.core.errors import NotAllowed
        from apps.store.installation import current

        store = current()
        store.set_many({"sessions:a": "1", "audit:b": "1"})
        store.set("sessions:a", "2")
        print(store.list())
        for call in (
            lambda: store.set("audit:a", "forged"),
            lambda: store.delete("taint:a"),
            lambda: store.compare_and_set("lineage:a", "true", None),
            lambda: store.get("config:a"),
            lambda: store.set_many({"exec:a": "1", "notifications:b": "1"}),
            store.clear,
        ):
            try:
                call()
            except NotAllowed as refusal:
                print(refusal)
    """).splitlines()
    assert output[0] == "['audit:a', 'audit:b', 'lineage:a', 'sessions:a', 'taint:a']"
    assert ["only be added to" in line for line in output[1:]] == [True] * 3 + [False] * 3
    assert dict(platform.items()) == dict.fromkeys(TRAIL + CLOSED, "true") | {
        "audit:b": "1",
        "sessions:a": "2",
    }
    assert installation.added_by_agent(["audit:a", "audit:b"]) == {"audit:b"}


@pytest.mark.parametrize("key", TRAIL)
def test_console_cannot_overwrite_the_trail_either(platform, key):
    platform.set(key, "true")
    platform.set(key, "true")
    for overwrite in (
        lambda: platform.set(key, "false"),
        lambda: platform.set_many({"sessions:a": "1", key: "false"}),
        lambda: platform.compare_and_set(key, "true", "false"),
    ):
        with pytest.raises(NotAllowed, match="only be added to"):
            overwrite()
    assert dict(platform.items()) == {key: "true"}


def test_installation_refuses_a_credential_as_a_value(platform):
    with pytest.raises(Unstorable, match="secret set"):
        platform.set("exec:a", "postgresql://ana:hunter2@db/crm")
    assert platform.list() == []
