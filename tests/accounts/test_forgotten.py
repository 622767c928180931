import pytest
from django.urls import reverse

from apps.console import staff
from apps.console.accounts.models import Link
from apps.core.actions import agreed
from apps.core.actors import OPERATOR, StaffRole
from apps.store import installation, notifications
from tests.accounts.person import choose_password, is_in, token_in
from tests.installation import PASSWORD


@pytest.fixture
def ask(ana, client):
    def post(name, address="203.0.113.5"):
        url = reverse("accounts:forgot")
        return client.post(url, {"name": name}, headers={"X-Real-IP": address})

    return post


def test_without_mail_the_page_says_whom_to_ask(ask, drain_queue):
    assert "Ask an admin" in ask("ana").text
    assert drain_queue() == 0


@pytest.mark.parametrize("typed", ["Ana ", "ANA@example.org"])
def test_a_link_is_mailed_for_a_name_or_an_address(ask, mailbox, drain_queue, client, typed):
    ask(typed)
    drain_queue()
    choose_password(client, token_in(mailbox[0].get_content()))
    assert is_in(client)


def test_the_link_does_not_skip_the_second_step(ask, phone, mailbox, drain_queue, client):
    ask("ana")
    drain_queue()
    answer = choose_password(client, token_in(mailbox[0].get_content()))
    assert answer.url.startswith(reverse("accounts:second_step"))
    assert not is_in(client)


def test_every_name_gets_the_same_answer_and_only_active_staff_get_mail(ask, mailbox, drain_queue):
    staff.invite_staff("invited", StaffRole.VIEWER, email="invited@example.org", by=OPERATOR)
    staff.add_staff("left", StaffRole.VIEWER, PASSWORD, email="left@example.org", by=OPERATOR)
    staff.change_staff("left", active=False, by=OPERATOR, confirm=agreed)
    mailbox.clear()
    answers = [ask(name) for name in ("ana", "invited", "left", "stranger")]
    assert len({(answer.status_code, answer.url, answer.text) for answer in answers}) == 1
    assert mailbox == []
    assert drain_queue() == 4
    assert [message["To"] for message in mailbox] == ["ana@example.org"]


def test_asking_again_and_again_fills_no_mailbox_and_spoils_no_link(ask, mailbox, drain_queue):
    from_admin = token_in(staff.reset_password("ana", by=OPERATOR).url)
    mailbox.clear()
    for _ in range(10):
        ask("ana")
    assert "too many requests" in ask("ana").text
    assert ask("ana", "203.0.113.6").status_code == 302
    drain_queue()
    assert len(mailbox) == 3
    assert staff.find_link(from_admin)


def test_the_admins_hear_of_mail_that_failed(ask, mailbox, drain_queue):
    staff.change_staff("ana", email="nobody@example.org", by=OPERATOR, confirm=agreed)
    ask("ana")
    drain_queue()
    [notice] = notifications.notices(installation.current(), OPERATOR)
    assert notice.title == "A password reset for ana could not be mailed"
    assert not Link.objects.exists()
