"""Orders with their lines and calls, for the tests of undo."""

from apps.core.actors import OPERATOR
from apps.tables.rows.edits import RowEdit, save_rows
from apps.tables.undo import undo as undo_as

SHOP = """
    CREATE TABLE crm.orders (id int PRIMARY KEY, note text, code text UNIQUE);
    CREATE TABLE crm.lines (order_id int REFERENCES crm.orders ON DELETE CASCADE ON UPDATE CASCADE,
                            n int, PRIMARY KEY (order_id, n));
    CREATE TABLE crm.calls (order_id int REFERENCES crm.orders
                            ON DELETE SET NULL ON UPDATE CASCADE);
    INSERT INTO crm.orders VALUES (1, 'one', 'a'), (2, 'two', 'b'), (3, NULL, NULL);
    INSERT INTO crm.lines VALUES (1, 1), (1, 2), (2, 1);
    INSERT INTO crm.calls VALUES (1), (1), (2), (NULL)
"""


SHOP_TABLES = ("crm.orders", "crm.lines", "crm.calls")


def confirmed(client, url, data, **options):
    """Post a form, and say yes to the question that follows."""
    digest = client.post(url, data).context["digest"]
    return client.post(url, data | {"confirmed": digest}, **options)


def add_row(name, values, by):
    return edit_row(name, None, values, {}, by)


def edit_row(name, address, values, seen, by):
    return save_rows(name, [RowEdit(address=address, values=values, seen=seen)], by=by)


def undo(change_id):
    return undo_as(change_id, by=OPERATOR)
