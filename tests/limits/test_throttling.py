from contextlib import ExitStack

import pytest

from apps.core.errors import Overloaded
from apps.tables import middleware


def test_slots_are_bounded_for_each_person_and_in_all_and_come_back():
    throttle = middleware.Throttle()
    with ExitStack() as held:
        for person in ("ana", "ana", "bo", "cy"):
            held.enter_context(throttle.slot(middleware.QUERIES, person))
        with pytest.raises(Overloaded, match="You have 2 queries"):
            held.enter_context(throttle.slot(middleware.QUERIES, "ana"))
        with pytest.raises(Overloaded, match="The Console has 4 queries"):
            held.enter_context(throttle.slot(middleware.QUERIES, "di"))
        held.enter_context(throttle.slot(middleware.TABLE_PAGES, "ana"))
    with throttle.slot(middleware.QUERIES, "ana"):
        pass


def test_an_export_keeps_its_slot_until_its_download_ends(run, console):
    run("CREATE TABLE crm.leads (id int); INSERT INTO crm.leads VALUES (1)")
    owner, export = console("owner"), "/tables/crm.leads/export/"
    downloads = [owner.get(export), owner.get(export)]
    refused = owner.get(export)
    assert refused.status_code == 503
    assert "You have 2 exports under way" in refused.text
    assert owner.get("/tables/crm.leads/").status_code == 200
    assert [each.getvalue().split()[-1] for each in downloads] == [b"1", b"1"]
    assert owner.get(export).getvalue().split()[-1] == b"1"


@pytest.mark.parametrize("address", ["/tables/crm.leads/", "/cleanup/1/", "/traffic/"])
def test_every_page_that_reads_a_whole_table_takes_a_slot(console, monkeypatch, address):
    monkeypatch.setattr(middleware, "TABLE_PAGES", middleware.Limit("table pages", 0, 0))
    viewer = console("viewer")
    assert (viewer.get(address).status_code, viewer.get("/").status_code) == (503, 200)
