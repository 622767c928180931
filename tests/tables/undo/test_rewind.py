from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.tables import erasing, queries
from apps.tables.undo import rewind
from tests.tables.shop import SHOP, undo
from tests.tables.undo.dumps import dump

OPS = "CREATE SCHEMA ops; CREATE TABLE ops.log (n int)"
IN_A_CHAT = replace(AGENT, conversation="ses_1")


def test_an_app_goes_back_through_undos_drops_and_renames_in_one_change(run, change):
    run(SHOP)
    earlier = change("DELETE FROM crm.calls")
    point = change("UPDATE crm.orders SET note = 'then'")
    then = dump()
    undo(earlier)
    undo(change("DELETE FROM crm.orders WHERE id = 1"))
    run("ALTER TABLE crm.orders DROP note; INSERT INTO crm.orders VALUES (7)")
    run("DROP TABLE crm.lines; CREATE TABLE crm.lines AS SELECT 1 AS other")
    run("ALTER SCHEMA crm RENAME TO sales")
    now = dump()

    rewound = rewind("sales", point, by=OPERATOR)

    dump().assert_is(then)
    assert rewound.summary.startswith("Undone 6 changes: ")
    undo(rewound.change)
    dump().assert_is(now)
    rewind("crm", point, by=OPERATOR)
    dump().assert_is(then)
    assert undo(earlier).restored == 4


def test_another_apps_rows_stay_and_can_still_be_undone(run, change):
    run(OPS)
    point = change(SHOP)
    both = change("DELETE FROM crm.calls; INSERT INTO ops.log VALUES (1)")
    run("INSERT INTO ops.log VALUES (2)")

    rewind("crm", point, by=OPERATOR)

    counts = "SELECT (SELECT count(*) FROM crm.calls), (SELECT sum(n) FROM ops.log)"
    assert run(counts) == [(4, 3)]
    with pytest.raises(Refusal, match="nothing to take back"):
        rewind("crm", change("SELECT"), by=OPERATOR)
    rewind("crm", point, by=OPERATOR)
    assert run(counts) == [(4, 3)]
    undo(both)
    assert run(counts) == [(4, 2)]


def test_a_change_that_came_to_nothing_and_its_undo_are_passed_over(run, change):
    point = change(SHOP)
    then = dump()
    undo(change("INSERT INTO crm.orders VALUES (9); DELETE FROM crm.orders WHERE id = 9"))
    run("DELETE FROM crm.calls")

    rewind("crm", point, by=OPERATOR)

    dump().assert_is(then)


def test_a_change_of_two_apps_is_passed_over_once_it_is_undone(run, change):
    run(OPS)
    point = change(SHOP)
    then = dump()
    run("DELETE FROM crm.lines")
    undo(change("DROP TABLE crm.calls, ops.log"))

    rewind("crm", point, by=OPERATOR)

    dump().assert_is(then)


def test_many_small_changes_go_back_at_once(run, change):
    point = change("CREATE TABLE crm.t (id int PRIMARY KEY, n int)")
    for n in range(30):
        run(f"INSERT INTO crm.t VALUES ({n}, 0); UPDATE crm.t SET n = n + 1")

    rewound = rewind("crm", point, by=OPERATOR)

    assert (len(rewound.changes), rewound.restored, run("TABLE crm.t")) == (30, 30, [])
    undo(rewound.change)
    assert run("SELECT sum(n) FROM crm.t") == [(465,)]


def test_an_app_goes_back_to_a_time(run):
    run(SHOP)
    then, moment = dump(), timezone.now()
    run("TRUNCATE crm.orders CASCADE")

    rewind("crm", at=moment, by=OPERATOR)

    dump().assert_is(then)
    with pytest.raises(Refusal, match="kept for 7 days"):
        rewind("crm", at=moment - timedelta(days=8), by=OPERATOR)
    with pytest.raises(NotFound, match="no app nothing"):
        rewind("nothing", at=moment, by=OPERATOR)


@pytest.mark.parametrize("obstacle", ["erased", "reaches another app", "a colleague's"])
def test_a_rewind_that_cannot_be_whole_changes_nothing(run, change, request, obstacle):
    run(OPS)
    point = change(SHOP)
    if obstacle == "erased":
        erasing.erase_change(change("DELETE FROM crm.calls"), by=OPERATOR, confirm=agreed)
    elif obstacle == "reaches another app":
        run("DROP TABLE crm.calls, ops.log")
    else:
        queries.write_sql("DELETE FROM crm.calls", by=Actor("ana", StaffRole.MEMBER))
        request.getfixturevalue("as_agent")
    run("DELETE FROM crm.lines")
    now = dump()

    with pytest.raises(Refusal, match=r"no longer kept|beyond crm|only its own"):
        rewind("crm", point, by=AGENT if "colleague" in obstacle else OPERATOR)

    assert dump() == now


def test_a_conversation_is_taken_back_around_a_colleagues_work(run, change, rows):
    run(SHOP)
    for statement in (
        "UPDATE crm.orders SET note = 'agent'",
        "CREATE TABLE crm.scratch AS TABLE crm.lines",
        "DELETE FROM crm.calls",
    ):
        queries.write_sql(statement, by=IN_A_CHAT)
    run("UPDATE crm.orders SET code = 'ana' WHERE id = 1")
    clash = change("UPDATE crm.orders SET note = 'ana' WHERE id = 2")
    now = dump()

    with pytest.raises(Refusal, match=r"Nothing was undone.*Its note has been changed since"):
        rewind(conversation="ses_1", by=OPERATOR)
    assert dump() == now
    undo(clash)

    assert len(rewind(conversation="ses_1", by=OPERATOR).changes) == 3
    assert rows("crm.orders") == [["(1,one,ana)", "(2,two,b)", "(3,,)"]]
    with pytest.raises(NotFound, match="no change that is still in effect"):
        rewind(conversation="ses_1", by=OPERATOR)


def test_changes_go_back_in_the_order_of_their_writes(run, change, login):
    point = change(
        "CREATE TABLE crm.t (id int PRIMARY KEY, n int); INSERT INTO crm.t VALUES (1, 0)"
    )
    slow = login("bulkhead_agent")
    with slow.transaction():
        slow.execute("INSERT INTO crm.t VALUES (2, 0)")
        run("UPDATE crm.t SET n = 1")
        slow.execute("UPDATE crm.t SET n = 2")

    rewind("crm", point, by=OPERATOR)

    assert run("TABLE crm.t") == [(1, 0)]
