import pytest

from apps.analytics import actions, followers
from apps.analytics.models import Follower
from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from tests.analytics.conftest import app_rows, rows, write

ORDERS = "shop.orders"


@pytest.fixture
def orders(db):
    write("""
        CREATE SCHEMA shop; CREATE TABLE shop.orders (id int PRIMARY KEY, note text);
        INSERT INTO shop.orders VALUES (10, 'a'), (20, NULL)
    """)


def copied_after(script):
    write(script)
    copied = followers.follow("orders", by=OPERATOR).copied
    assert rows("SELECT * FROM orders ORDER BY id") == app_rows("TABLE shop.orders ORDER BY id")
    return copied


def test_new_rows_are_added_and_any_other_change_reloads(orders, clickhouse):
    assert actions.follow_table(ORDERS, "orders", by=OPERATOR).copied == 2
    assert copied_after("SELECT") == 0
    assert copied_after("INSERT INTO shop.orders VALUES (30, '')") == 1
    assert copied_after("INSERT INTO shop.orders VALUES (15, 'late')") == 4
    assert copied_after("UPDATE shop.orders SET note = 'b' WHERE id = 10") == 4
    assert copied_after("ALTER TABLE shop.orders ADD more int") == 4
    assert copied_after("DELETE FROM shop.orders") == 0
    assert copied_after("INSERT INTO shop.orders VALUES (1)") == 1


def test_a_worker_that_dies_before_saving_its_mark_doubles_no_row(orders, clickhouse):
    actions.follow_table(ORDERS, "orders", by=OPERATOR)
    before = Follower.objects.get()
    copied_after("INSERT INTO shop.orders VALUES (30)")
    before.save()
    assert copied_after("INSERT INTO shop.orders VALUES (40)") == 4


def test_on_postgres_nothing_is_copied(orders):
    actions.follow_table(ORDERS, "orders", by=OPERATOR)
    assert (
        copied_after("ALTER TABLE shop.orders ADD more int; DELETE FROM shop.orders WHERE id = 10")
        == 0
    )
    with pytest.raises(Refusal, match="already"):
        actions.follow_table(ORDERS, "signals", by=OPERATOR)
    actions.drop_event_table("orders", by=OPERATOR, confirm=agreed)
    assert [each.name for each in actions.list_event_tables(by=OPERATOR)] == ["signals"]
    assert app_rows("SELECT id FROM shop.orders") == [(20,)]


def test_a_copy_whose_source_has_become_a_view_can_be_dropped(orders, clickhouse):
    actions.follow_table(ORDERS, "orders", by=OPERATOR)
    write("ALTER TABLE shop.orders RENAME TO old; CREATE VIEW shop.orders AS TABLE shop.old")
    actions.drop_event_table("orders", by=OPERATOR, confirm=agreed)
    assert not Follower.objects.exists()
