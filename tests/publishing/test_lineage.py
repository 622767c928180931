"""Lineage names what a table and a page were really made from."""

import json
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from apps.console.approvals import workflow
from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from apps.core.surfaces import Role
from apps.store import installation, lineage
from apps.store.models import Trail
from apps.tables import erasing, trash
from apps.tables.ancestry import Ancestry
from apps.tables.names import TableName
from apps.tables.undo import undo
from tests.publishing.conftest import ADMIN, publish, report, submit

SALES = TableName("crm", "sales")
COUNT = report("select count(n) as sales from crm.sales")


@pytest.fixture
def take(run, load):
    """`take("a")` imports a.csv, and returns the change."""

    def take(file, table="crm.sales", **order):
        return load(f"n\n{ord(file)}\n", table, name=f"{file}.csv", **order).change

    return take


@pytest.fixture
def truncate(change):
    return lambda table: change(f"TRUNCATE {table}")


def back(change):
    return undo(change, by=OPERATOR).change


def table(name="crm.sales"):
    return Ancestry(installation.current()).of_table(name)


def page():
    store = installation.current()
    (chain,) = Ancestry(store).of_page(lineage.last_publication(store, "news"))
    return chain


def files(chain):
    return [f"{each.origin.source[0]} {each.since}".strip() for each in chain.sources]


def test_an_undone_import_is_no_source_until_it_is_redone(take):
    take("a")
    undoing = back(take("b", append=True))
    assert (files(table()), table().withdrawn) == (["a"], 1)
    publish(COUNT)

    back(undoing)

    assert files(table()) == ["b", "a"]
    assert files(page()) == ["a"]


def test_a_page_keeps_an_import_that_was_undone_after_it_was_computed(take, console):
    take("a")
    second = take("b", append=True)
    request = submit(COUNT)
    back(second)
    workflow.approve_request(request.pk, by=ADMIN)

    assert (files(page()), files(table())) == (["b undone", "a"], ["a"])
    html = console("viewer").get(reverse("store:lineage", args=["news"])).text
    assert "This import was undone after the page was computed." in html


@pytest.mark.parametrize("design", ["SELECT", "CREATE INDEX ON crm.sales (n)"])
def test_an_import_that_replaces_is_the_only_source_until_it_is_undone(take, run, design):
    take("a")
    run(design)
    publish(COUNT)
    replacing = take("b", replace=True)
    assert (files(page()), page().newer, page().state) == (["a replaced"], 1, "live")
    assert (files(table()), [each.slug for each in table().pages]) == (["b"], ["news"])

    publish(COUNT + "Again.")
    assert files(page()) == ["b"]
    back(replacing)
    assert (files(page()), page().state, files(table())) == (["b undone"], "live", ["a"])


def test_a_truncation_ends_the_earlier_imports_until_it_is_undone(take, run, truncate):
    take("a")
    publish(COUNT)
    truncation = truncate("crm.sales")
    take("b", append=True)
    assert (files(page()), files(table())) == (["a truncated"], ["b"])

    publish(COUNT + "Again.")
    run("ALTER TABLE crm.sales RENAME TO moved")
    assert files(table("crm.moved")) == ["b"]
    back(truncation)
    assert (files(page()), files(table("crm.moved"))) == (["b"], ["b", "a"])


def test_a_new_table_of_the_old_name_inherits_nothing(take, run, console):
    take("a")
    publish(COUNT)
    trash.drop_table(SALES, by=OPERATOR)
    run("CREATE TABLE crm.sales (n int)")
    assert (files(table()), table().pages) == ([], [])
    assert (files(page()), page().state) == (["a"], "trashed")
    assert Ancestry(installation.current()).tables() == {}

    erasing.erase_table(SALES, by=OPERATOR, confirm=agreed)
    assert (files(page()), page().state) == (["a"], "gone")
    assert "no longer exists" in console("viewer").get(reverse("store:lineage", args=["news"])).text


def test_lineage_follows_a_rename_a_new_schema_and_the_trash(take, run):
    take("a")
    run("ALTER TABLE crm.sales RENAME TO first")
    take("b", "crm.first", append=True)
    run("ALTER TABLE crm.first RENAME TO sales")
    publish(COUNT)
    run('CREATE SCHEMA "Old"; ALTER TABLE crm.sales SET SCHEMA "Old"')
    assert (page().table, page().former_name) == ('"Old".sales', "crm.sales")
    trash.drop_table(TableName("Old", "sales"), by=OPERATOR)
    trash.restore_table(TableName("Old", "sales"), new_name=TableName("crm", "back"), by=OPERATOR)

    assert (page().table, files(page())) == ("crm.back", ["b", "a"])
    for name in ("crm.back", "crm.sales"):
        assert (table(name).table, files(table(name))) == ("crm.back", ["b", "a"])
        assert len(table(name).pages) == 1
    assert list(Ancestry(installation.current()).tables()) == ["crm.back"]


SWAP = "ALTER TABLE crm.sales RENAME TO old; ALTER TABLE crm.fresh RENAME TO sales"


def test_tables_that_swap_names_keep_their_own_imports_and_truncations(take, run, truncate):
    take("b", "crm.fresh")
    take("a")
    publish(COUNT)
    truncate("crm.sales")
    take("c", append=True)
    run(SWAP)
    assert (files(table()), table().pages, files(table("crm.old"))) == (["b"], [], ["c"])
    assert (page().table, files(page())) == ("crm.old", ["a truncated"])
    truncate("crm.sales")
    assert (files(table()), files(table("crm.old"))) == ([], ["c"])


def test_a_table_whose_import_was_undone_has_its_source_again_once_restored(take):
    back(take("a"))
    assert (files(table()), table().state) == ([], "trashed")
    trash.restore_table(SALES, by=OPERATOR)
    assert files(table()) == ["a"]


def test_a_replaced_import_stays_replaced_after_the_undo_records_expire(take, login):
    take("a")
    take("b", replace=True)
    login(Role.OWNER).execute("SELECT bulkhead.expire(%s)", [timezone.now() + timedelta(days=1)])
    assert files(table()) == ["b"]


def test_records_of_the_released_version_follow_their_table(take, run, console):
    take("a")
    take("b", replace=True)
    take("c", "crm.fresh")
    publish(COUNT)
    released = {"id", "at", "by", "sha256", "table", "kind", "source", "rows"}
    released |= {"slug", "tables", "computed_at"}
    for record in Trail.objects.filter(key__startswith="lineage:"):
        fields = {k: v for k, v in json.loads(record.value).items() if k in released}
        Trail.objects.filter(key=record.key).update(value=json.dumps(fields))
    assert (files(table()), files(page())) == (["b"], ["b"])

    run(SWAP)

    assert (files(table()), page().table, files(page())) == (["c"], "crm.old", ["b"])
    assert "b.csv" in console("viewer").get(reverse("store:lineage", args=["crm.old"])).text
