from unittest.mock import Mock

import pytest

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.errors import NotFound
from tests.approvals.conftest import MEMBER, Colour
from tests.fixtures.console import waiting


@pytest.fixture
def asked(painting):
    return workflow.ask(painting, Colour(colour="<i>blue</i>"), by=MEMBER)


def test_an_admin_finds_reviews_and_approves_a_request(painting, asked, console, drain_queue):
    client = console("admin")
    for url in ("/", "/inbox/", asked.get_absolute_url()):
        assert "Paint it &lt;i&gt;blue" in client.get(url).text
    assert waiting(client)["Inbox"] == 1
    assert asked.url.endswith(asked.get_absolute_url())
    progress = client.post(asked.get_absolute_url(), {"digest": asked.digest}).url
    assert painting.painted == []
    drain_queue()
    assert "Nothing waits" in client.get(progress, follow=True).text
    assert "Approved" in client.get("/inbox/decided/").text
    assert painting.painted == ["<i>blue</i>"]


@pytest.mark.parametrize("role", ["viewer", "member"])
def test_others_can_look_but_not_decide(asked, console, role):
    client, url = console(role), asked.get_absolute_url()
    assert "Only an admin or owner can approve" in client.get(url).text
    for action in ("", "reject/", "check/"):
        assert client.post(url + action, {"digest": asked.digest}).status_code == 403
    assert Request.objects.get().state == "waiting"


def test_a_blocked_request_needs_a_reason(painting, console, drain_queue):
    asked, client = workflow.ask(painting, Colour(colour="pink"), by=MEMBER), console("admin")
    url, form = asked.get_absolute_url(), {"digest": asked.digest}
    assert "This field is required" in client.post(url, form).text
    client.post(url, form | {"override": "It is a nursery"})
    drain_queue()
    assert "It is a nursery" in client.get(url).text


def test_the_reason_for_a_rejection_is_kept(asked, console):
    console("admin").post(f"{asked.get_absolute_url()}reject/", {"reason": "Too cold"})
    assert Request.objects.values_list("state", "reason").get() == ("rejected", "Too cold")


@pytest.mark.parametrize("error", [NotFound("The wall is gone."), KeyError("secret")])
@pytest.mark.parametrize("method", ["details_of", "review_for", "why_withheld"])
def test_whatever_a_kind_raises_its_request_can_be_opened_and_cleared(
    painting, asked, console, method, error
):
    for name in (method, "forget"):
        setattr(painting, name, Mock(side_effect=error))
    client, url = console("admin"), asked.get_absolute_url()
    shown = client.get(url).text
    assert "cannot be shown" in shown
    assert "KeyError" not in shown
    assert ">Approve<" not in shown
    client.post(f"{url}reject/")
    assert Request.objects.get().state == "rejected"


def test_a_list_cannot_be_filtered_by_a_column_that_it_does_not_offer(asked, console):
    client = console("viewer")
    for guess in ("blue", "green"):
        assert "Paint it" in client.get(f"/inbox/?source__contains={guess}").text
