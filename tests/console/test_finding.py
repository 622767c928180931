"""The one search box, and the sidebar."""

import pytest

from apps.console.models import Staff
from apps.core.actors import OPERATOR
from apps.demo.actions import install_demo


def found(client, words):
    return [
        (each.kind, each.title) for each in client.get("/find/", {"words": words}).context["found"]
    ]


def test_the_search_reaches_all_that_its_reader_may_open(run, console):
    install_demo(by=OPERATOR)
    run("CREATE TABLE crm.cafes (opening_hours text)")
    admin, viewer = console("admin"), console("viewer")
    admin.post("/sql/", {"query": "select 1", "title": "Own sales", "save": "new"})
    assert {kind for kind, _ in found(admin, "SALES")} == {"Dashboard", "Page", "Question"}
    assert {kind for kind, _ in found(viewer, "sales")} == {"Dashboard", "Page"}
    assert found(viewer, " cafés ") == found(viewer, "opening hours") == [("Table", "crm.cafes")]
    assert found(viewer, "by stage")[0] == ("View", "By stage")
    assert (found(admin, "invitations"), found(viewer, "invitations")) == (
        [("Screen", "Staff")],
        [],
    )

    Staff.objects.filter(username="the-viewer").update(apps=["crm"])
    assert found(viewer, "demo") == found(viewer, "sales") == found(viewer, "pipeline") == []


@pytest.mark.parametrize(("role", "count"), [("viewer", 5), ("member", 8), ("admin", 10)])
def test_the_sidebar_has_the_few_screens_that_a_role_needs(console, role, count):
    client = console(role)

    def titles(path):
        [group] = client.get(path).context["sidebar_navigation"]
        return [each["title"] for each in group["items"]]

    assert len(titles("/")) == count
    assert set(titles("/trash/")) - set(titles("/")) == {"Trash"}
