import io

import pytest

from apps.console.approvals.models import Request
from apps.publishing.models import Draft, Publication, Revision
from apps.tables import labels
from apps.tables.names import ColumnName
from tests.publishing.conftest import (
    confirmed,
    fields,
    label,
    manuscript,
    publish,
    report,
    site,
    submit,
)


@pytest.fixture
def press(drain_queue):
    """`press(client, url, **form)` posts, lets django-q2 work, and gives the page that follows."""

    def press(client, url, **form):
        response = client.post(url, form)
        assert response.status_code == 302, response.text
        assert drain_queue() == 1
        return client.get(response.url, follow=True).text

    return press


def approve(press, client, **form):
    asked = Request.objects.inbox().get()
    return press(client, asked.get_absolute_url(), digest=asked.digest, **form)


def test_a_member_writes_a_page_and_an_admin_reviews_and_publishes_it(crm, console, press):
    member, admin = console("member"), console("admin")
    publish("Old words")
    form = fields(member.get("/pages/edit/news/"))
    assert "Old words" in form["text"]
    form["text"] = manuscript(report()).text.replace("\n", "\r\n")
    press(member, "/pages/edit/news/", **form)
    asked = Request.objects.inbox().get()
    review = admin.get(asked.get_absolute_url()).text
    for shown in ("-Old words</del>", "+Spain | 2</ins>", "crm.customers", "<code>country</code>"):
        assert shown in review
    address = f"/pages/preview/request/{asked.pk}/news/"
    assert f'src="{address}"' in review
    preview = admin.get(address)
    assert "default-src 'none'" in preview["Content-Security-Policy"]
    assert admin.get(f"{address}news-1.csv").text.endswith("Spain,2\r\n")
    assert "Published revision 2 of news" in approve(press, admin)
    assert site()["news"] in preview.text
    assert not Draft.objects.exists()


def test_unlabelled_columns_are_labelled_in_one_step_of_the_review(crm, console, press):
    crm("CREATE TABLE crm.totals AS SELECT country, 1 AS n, phone FROM crm.customers")
    crm("CREATE TABLE crm.more AS SELECT 2 AS m")
    asked = submit(report("select country, n from crm.totals") + report("table crm.more"))
    admin, url = console("admin"), f"/pages/label/{asked.pk}/"
    assert "CREATE TABLE crm.totals AS" in admin.get(asked.get_absolute_url()).text
    chosen = {"crm.totals.country": "public", "crm.totals.n": "internal", "crm.more.m": "internal"}
    assert console("member").post(url, chosen).status_code == 403
    assert admin.post(url, {"crm.totals.n": "internal"}).status_code == 400
    press(admin, url, **chosen, **{"crm.totals.phone": "public"})
    now = {name: labels.current(ColumnName.parse(name)) for name in [*chosen, "crm.totals.phone"]}
    assert now == chosen | {"crm.totals.phone": "unlabelled"}
    approve(press, admin)
    assert "Peru" in site()["news"]


def test_the_review_does_not_lower_a_label_that_was_raised_meanwhile(crm, console, press):
    crm("CREATE TABLE crm.copy AS SELECT phone FROM crm.customers")
    asked = submit(report("table crm.copy"))
    label("crm.copy.phone", "confidential")
    after = press(console("admin"), f"/pages/label/{asked.pk}/", **{"crm.copy.phone": "internal"})
    assert "crm.copy.phone is confidential" in after


def test_the_review_shows_what_was_found_and_records_the_override(console, press):
    admin, url = console("admin"), submit("Ask <b>ana</b>@example.org").get_absolute_url()
    assert "Found: ana@example.org" in admin.get(url).text
    approve(press, admin, override="She agreed")
    assert "She agreed" in admin.get(url).text
    assert "example.org" in site()["news"]


def test_a_refused_page_is_kept_as_a_draft(crm, console, press):
    text = f"\ufeff# Phones\r\n\r\n{report('select phone from crm.customers')}"
    member, file = console("member"), io.BytesIO(text.encode())
    assert "line 3: crm.customers.phone is confidential" in press(member, "/pages/new/", file=file)
    assert "select phone" in member.get("/pages/edit/phones/").text


def test_an_admin_refreshes_schedules_unpublishes_and_restores(console, press):
    publish(manuscript("One", "a/b"))
    publish(manuscript("Two", "a/b"))
    admin, member, viewer = console("admin"), console("member"), console("viewer")
    assert "+Two</ins>" in viewer.get("/pages/revision/2/a/b/").text
    assert "One" in viewer.get(f"/pages/preview/revision/{Revision.objects.last().pk}/a/b/").text
    for client, actions in ((viewer, "edit refresh rollback/1"), (member, "schedule unpublish")):
        for action in actions.split():
            assert client.post(f"/pages/{action}/a/b/").status_code == 403
    assert "Nothing in a/b has changed" in press(admin, "/pages/refresh/a/b/")
    assert "not a schedule" in admin.post("/pages/schedule/a/b/", {"schedule": "often"}).text
    admin.post("/pages/schedule/a/b/", {"schedule": "every Monday at 7am"})
    assert Publication.objects.get().schedule == "0 7 * * 1"
    for address in ("/pages/", "/pages/show/a/b/"):
        shown = admin.get(address).text
        assert ("very Monday at 7am" in shown, "0 7 * * 1" in shown) == (True, False)
    assert "Unpublished" in confirmed(admin, "/pages/unpublish/a/b/").text
    press(member, "/pages/rollback/1/a/b/")
    assert site() == {}
    approve(press, admin)
    assert site() == {"a/b": "<p>One</p>\n"}
