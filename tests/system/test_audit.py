from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from apps.connectors import actions
from apps.console.hints import ConsoleHints
from apps.core import hints, postgres
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.surfaces import Database, Role
from apps.system import audit_chain
from apps.system.api.audit import AuditSearch
from apps.system.api.protocol import SystemRefusal
from apps.system.api.secrets import NewSecret
from apps.system.part import System
from tests.system.conftest import call, entries, refusal


def faults():
    return actions.verify_audit(by=OPERATOR).faults


def accept():
    return actions.accept_audit_damage("A test did it.", by=OPERATOR)


@pytest.fixture
def last(connect, owner):
    """The id of the last entry of a whole log, which the test may damage."""
    call(connect())
    assert faults() == []
    yield owner.execute("SELECT max(id) FROM system_entry").fetchone()[0]
    if faults():
        assert accept().ok


def test_an_entry_is_durable_before_the_call_and_says_how_it_ended(connect, upstream, owner):
    def answer(handler):
        query = "SELECT path FROM system_entry WHERE event = 'call' ORDER BY id DESC LIMIT 1"
        handler.reply(owner.execute(query).fetchone(), 201)

    upstream.routes["/new"] = answer
    name = connect()
    reply = call(name, "/new?a=1", "POST", by=Actor("Zoë", StaffRole.MEMBER), body=b"{}")
    assert reply.body == ["/new?a=1"]
    made, added = entries(name)
    assert (made.who, made.surface, made.method, made.status) == ("Zoë", "console", "POST", 201)
    assert (made.request_bytes, made.reply_bytes) == (2, len(reply.content))
    assert made.duration_ms is not None
    assert (added.event, added.who) == ("connector", "operator")
    assert entries(event="secret")[0].detail.startswith(f"Set {name}: version 1")


def test_without_an_entry_there_is_no_call_and_no_change(connect, upstream, owner):
    name = connect()
    owner.execute("REVOKE INSERT ON system_entry FROM bulkhead_system")
    try:
        assert "audit log cannot be written" in str(refusal(name))
        told = "audit log cannot be written.* See the operator's `bulkhead logs system`"
        with hints.using(ConsoleHints()), pytest.raises(SystemRefusal, match=told):
            actions.set_secret(NewSecret(name=name, value="another-value"), by=OPERATOR)
    finally:
        owner.execute("GRANT INSERT ON system_entry TO bulkhead_system")
    assert upstream.seen == []
    assert "another-value" not in call(name).content.decode() + str(upstream.seen)
    assert faults() == []


def test_the_chain_survives_many_callers_and_a_lost_connection(connect, owner):
    name = connect()
    call(name)
    owner.execute(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
        "WHERE usename = 'bulkhead_system'"
    )
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: call(name, f"/{n}", by=AGENT), range(24)))
    assert len(entries(name, status=200)) == 25
    assert faults() == []
    assert len(actions.search_audit(AuditSearch(connector=name), by=AGENT).entries) == 24


def test_not_even_the_systems_role_can_change_the_log(system):
    with postgres.connect(system, Database.SYSTEM, Role.SYSTEM) as connection:
        for statement in (
            "UPDATE {} SET who = ''",
            "DELETE FROM {}",
            "TRUNCATE {}",
            "DROP TABLE {}",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(statement.format("system_entry"))


def test_an_edit_is_found_even_after_an_earlier_one_was_accepted(last, owner, system):
    for who in ("mallory", "trudy"):
        owner.execute("UPDATE system_entry SET who = %s WHERE id = %s", [who, last - 1])
        (fault,) = faults()
        assert fault.startswith(f"Entry {last - 1} was edited")
        assert [check.name for check in System().checks(system) if not check.ok] == ["audit log"]
        assert accept().ok


def test_an_edit_with_a_new_hash_is_found_by_the_head(last, owner):
    owner.execute("UPDATE system_entry SET status = 418 WHERE id = %s", [last])
    forged = audit_chain.digest(owner.execute(audit_chain.WALK).fetchall()[-1][:-1])
    owner.execute("UPDATE system_entry SET hash = %s WHERE id = %s", [forged, last])
    assert faults()[0].startswith(f"The log was rewritten at or before entry {last}")


def test_a_removed_tail_is_found_and_no_restart_heals_it(last, owner, connect, restart_system):
    owner.execute("DELETE FROM system_entry WHERE id >= %s", [last - 1])
    assert faults() == [f"Entries {last - 1} to {last} were removed."]
    restart_system()
    call(connect())
    assert faults() == [f"Entries {last - 1} to {last} were removed."]


def test_a_head_that_lags_is_no_fault_and_a_lost_one_is(last, system, owner, restart_system):
    earlier = owner.execute("SELECT id, hash FROM system_entry WHERE id = %s", [last - 1])
    audit_chain.write_head(system, audit_chain.ChainLink(*earlier.fetchone()))
    assert faults() == []
    (audit_chain.folder(system) / "head").unlink()
    assert "head is missing" in faults()[0]
    restart_system()
    refusal("nothing")
    assert faults() == [f"The chain's head was missing when entry {last + 1} was written."]


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(st.text("a\\\"'\0\n%é\u2028🙂", min_size=1), st.sampled_from([1, 2000]))
def test_any_text_hashes_the_same_when_it_is_read_back(system, owner, text, times):
    refusal("nothing", text, by=Actor(text[:2] * times, StaffRole.MEMBER))
    *values, hash = owner.execute(f"{audit_chain.WALK} DESC LIMIT 1").fetchone()
    assert (values[audit_chain.FIELDS.index("connector")], audit_chain.digest(values)) == (
        "nothing",
        hash,
    )


TEXTS = ["event", "who", "surface", "connector", "method", "path", "detail", "previous", "hash"]
NUMBERS = ["status", "duration_ms", "request_bytes", "reply_bytes"]
DAMAGE = [
    "DELETE FROM system_entry",
    "UPDATE system_entry SET at = at + '1 microsecond'",
    "UPDATE system_entry SET id = id + 9",
    "UPDATE system_entry SET call_id = -id",
    *(f"UPDATE system_entry SET {name} = {name} || ' '" for name in TEXTS),
    *(f"UPDATE system_entry SET {name} = coalesce({name} + 1, 0)" for name in NUMBERS),
]


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(DAMAGE), st.sets(st.integers(0, 3), min_size=1))
def test_any_damage_to_any_entries_is_found(last, owner, system, damage, from_the_end):
    def found():
        return set(audit_chain.ChainWalk(audit_chain.read_head(system)).faults(owner))

    with owner.transaction(force_rollback=True):
        known = found()
        owner.execute(f"{damage} WHERE id = ANY (%s)", [[last - n for n in from_the_end]])
        assert found() - known
