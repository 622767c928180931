import pytest
from django.urls import reverse

from apps.bridge.models import Comment, CommentStatus, VisitSignal
from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from apps.core.surfaces import Database, Role
from apps.site import actions
from apps.site.models import SiteMode
from tests.bridge.outages import down
from tests.installation import eventually


@pytest.fixture
def discussed(publish, uncached):
    """A page with a comment, which must be back on it once the outage is over."""
    slug = publish()
    Comment.objects.create(slug=slug, body="Well put", status=CommentStatus.APPROVED)
    yield slug
    eventually(lambda: "Well put" in uncached.get(f"/{slug}/").text)


def test_the_site_needs_no_console_db(discussed, visitor):
    with down(Database.CONSOLE):
        assert "Well put" in visitor.get(f"/{discussed}/").text
        sent = visitor.post("/-/comment", data={"page": discussed, "body": "Hello"})
        assert sent.status_code == 303


def test_the_site_can_be_shut_without_console_db(uncached):
    with down(Database.CONSOLE):
        actions.set_site_mode(SiteMode.OFF, by=OPERATOR, confirm=agreed)
        assert uncached.get("/").status_code == 404


def test_without_the_bridge_pages_stay_up_and_nothing_is_lost(discussed, visitor, served):
    with down(Database.BRIDGE):
        page = visitor.get(f"/{discussed}/")
        assert page.status_code == 200
        assert "Sales rose." in page.text
        assert "Comments cannot be shown just now" in page.text
        refused = visitor.post("/-/comment", data={"page": discussed, "body": "My words"})
        assert refused.status_code == 503
        assert "My words</textarea>" in refused.text
        assert visitor.post("/-/view", data={"page": discussed}).status_code == 204
        eventually(lambda: "Signals wait in memory" in served.log("site"))
    assert eventually(VisitSignal.objects.filter(slug=discussed).count) == 1


def test_a_bridge_that_hangs_does_not_hang_the_pages(discussed, visitor, login):
    console = login(Role.CONSOLE, Database.BRIDGE)
    with console.transaction():
        console.execute("LOCK bridge_entry")
        assert "Sales rose." in visitor.get(f"/{discussed}/").text


def test_without_site_db_the_site_says_so_and_then_recovers(publish, visitor):
    slug = publish()
    with down(Database.SITE):
        response = visitor.get(f"/{slug}/")
        assert response.status_code == 503
        assert "cannot answer just now" in response.text
    assert visitor.get(f"/{slug}/").status_code == 200


def test_the_console_works_without_site_db_and_says_that_the_site_is_down(console):
    admin = console("admin")
    with down(Database.SITE):
        assert "The site's database does not answer" in admin.get("/").text
        assert "does not answer" in admin.get(reverse("site:access")).text
