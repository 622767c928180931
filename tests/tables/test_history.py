"""Who may undo what, what the history tells, and how long it is kept."""

from datetime import timedelta

import psycopg
import pytest

from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.errors import NotAllowed, NotFound, Refusal
from apps.tables import connections, erasing, history, queries
from apps.tables.undo import undo as undo_as
from tests.tables.shop import SHOP, undo


def test_a_change_is_undone_only_once(run, change):
    run(SHOP)
    mistaken = change("DELETE FROM crm.calls")
    undo(mistaken)
    with pytest.raises(Refusal, match="undone already"):
        undo(mistaken)
    with pytest.raises(NotFound, match="no change 0"):
        undo(0)


def test_the_agent_undoes_only_its_own_changes(run, change, request):
    run(SHOP)
    by_staff = queries.write_sql("DELETE FROM crm.calls", by=Actor("ana", StaffRole.MEMBER)).change
    own = change("DELETE FROM crm.lines")
    request.getfixturevalue("as_agent")

    assert undo_as(own, by=AGENT).restored == 3
    with pytest.raises(Refusal, match="only its own"):
        undo_as(by_staff, by=OPERATOR)  # Claiming to be someone else changes nothing.


def test_a_viewer_cannot_undo(run, change):
    run(SHOP)
    with pytest.raises(NotAllowed):
        undo_as(change("DELETE FROM crm.calls"), by=Actor("vic", StaffRole.VIEWER))


def test_changes_say_who_did_what(run, change):
    run(SHOP)
    run("DELETE FROM crm.orders WHERE id = 2")
    with pytest.raises(psycopg.errors.DivisionByZero):
        run("DELETE FROM crm.lines; SELECT 1 / 0")
    queries.write_sql("UPDATE crm.orders SET note = ''", by=Actor("ana", StaffRole.MEMBER))

    newest, earlier = history.list_changes(by=OPERATOR, limit=2)

    assert (newest.by, list(map(str, newest.effects))) == ("ana", ["updated 2 rows in crm.orders"])
    assert (earlier.by, earlier.summary) == ("agent", "DELETE FROM crm.orders WHERE id = 2")
    assert {(effect.table, effect.action) for effect in earlier.effects} == {
        ("crm.orders", "deleted"),
        ("crm.lines", "deleted"),
        ("crm.calls", "updated"),
    }


def test_erasing_leaves_no_trace_of_the_values(run, change):
    run(SHOP)
    mistaken = change("DELETE FROM crm.orders WHERE note = 'two'")
    with pytest.raises(NotAllowed):
        erasing.erase_change(mistaken, by=Actor("ana", StaffRole.MEMBER), confirm=agreed)

    erasing.erase_change(mistaken, by=OPERATOR, confirm=agreed)

    assert run("SELECT FROM bulkhead.chunk WHERE lines::text ~ 'two'") == []
    assert run(f"SELECT summary FROM bulkhead.change WHERE id = {mistaken}") == [("",)]
    with pytest.raises(Refusal, match="erased for good"):
        undo(mistaken)


def test_records_last_for_the_grace_period_and_no_longer(run, change, monkeypatch):
    run(SHOP)
    mistaken = change("DELETE FROM crm.calls")
    assert (connections.undo_period(), erasing.expire()) == (timedelta(days=7), 0)

    monkeypatch.setattr(connections, "undo_period", timedelta)
    erasing.expire()

    assert run("TABLE bulkhead.chunk") == []
    assert len(run("TABLE crm.orders")) == 3
    with pytest.raises(NotFound):
        undo(mistaken)
