from datetime import timedelta

import pytest
from django.db.models import F
from django.test import Client
from django.urls import reverse

from apps.console import staff
from apps.console.accounts import tasks
from apps.console.accounts.models import Link
from apps.console.models import Staff
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.errors import NotAllowed
from tests.accounts.person import (
    NEW_PASSWORD,
    after_password,
    choose_password,
    enter,
    is_in,
    token_in,
)
from tests.installation import PASSWORD


def age_links(by):
    Link.objects.update(expires_at=F("expires_at") - by)


def test_an_invitation_needs_no_mail_server_and_works_once(console, client):
    shown = console("admin").post(reverse("staff:invite"), {"name": "luc", "role": "viewer"})
    token = token_in(shown.text)
    assert token not in str(list(Link.objects.values()))
    assert not staff.find("luc").has_usable_password()

    assert "as viewer" in client.post(reverse("accounts:link"), {"token": token}).text
    assert "too common" in choose_password(client, token, "password123").text
    assert choose_password(client, token).url == "/"
    assert is_in(client)
    assert choose_password(Client(), token, "taken over now").status_code == 404
    assert staff.find("luc").check_password(NEW_PASSWORD)


def test_the_commands_print_links_and_the_later_replaces_the_earlier(cli, client):
    first = cli.run("staff", "invite", "luc", "--role", "admin")
    assert (first["role"], first["invited"], first["mailed"]) == ("admin", True, False)
    second = cli.attempt("staff", "reset", "luc").stdout
    assert choose_password(client, token_in(first["url"])).status_code == 404
    assert choose_password(client, token_in(second)).status_code == 302


def test_a_reset_ends_sessions_when_it_is_used(ana, client):
    before, token = after_password(), token_in(staff.reset_password("ana", by=OPERATOR).url)
    assert is_in(before)
    choose_password(client, token)
    assert not is_in(before)
    assert not is_in(after_password())


def test_a_reset_does_not_skip_the_second_step(phone, client):
    choose_password(client, token_in(staff.reset_password("ana", by=OPERATOR).url))
    assert not is_in(client)
    enter(client, phone.code())
    assert is_in(client)


ENDINGS = {
    "a day passes": lambda: age_links(timedelta(days=1)),
    "she is promoted": lambda: staff.change_staff(
        "ana", role=StaffRole.OWNER, by=OPERATOR, confirm=agreed
    ),
    "her address changes": lambda: staff.change_staff("ana", email="", by=OPERATOR, confirm=agreed),
    "her password changes": lambda: staff.change_staff(
        "ana", password=PASSWORD, by=OPERATOR, confirm=agreed
    ),
    "she is switched off and on": lambda: [
        staff.change_staff("ana", active=active, by=OPERATOR, confirm=agreed)
        for active in (False, True)
    ],
    "its maker is switched off": lambda: staff.change_staff(
        "ada", active=False, by=OPERATOR, confirm=agreed
    ),
    "its maker is demoted": lambda: staff.change_staff(
        "ada", role=StaffRole.VIEWER, by=OPERATOR, confirm=agreed
    ),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_link_stops_working_when(ana, client, ending):
    ada = staff.add_staff("ada", StaffRole.ADMIN, PASSWORD, by=OPERATOR)
    token = token_in(staff.reset_password("ana", by=ada.actor).url)
    staff.change_staff("ana", role=StaffRole.MEMBER, email=ana.email, by=OPERATOR, confirm=agreed)
    assert staff.find_link(token)
    ENDINGS[ending]()
    assert choose_password(client, token).status_code == 404


def test_nobody_invites_or_resets_above_what_they_manage(db):
    admin = Actor("ada", StaffRole.ADMIN)
    staff.add_staff("olga", StaffRole.OWNER, PASSWORD, by=OPERATOR)
    for forbidden in (
        lambda: staff.invite_staff("eve", StaffRole.OWNER, by=admin),
        lambda: staff.invite_staff("eve", StaffRole.ADMIN, by=admin),
        lambda: staff.invite_staff("eve", StaffRole.VIEWER, by=AGENT),
        lambda: staff.reset_password("olga", by=admin),
    ):
        with pytest.raises(NotAllowed):
            forbidden()
    assert (Staff.objects.count(), Link.objects.count()) == (1, 0)


def test_an_invitation_is_mailed_where_mail_is_set_up(console, mailbox, client):
    form = {"name": "zoë", "role": "member", "email": "zoe@example.org"}
    assert "was mailed" in console("admin").post(reverse("staff:invite"), form).text
    [message] = mailbox
    assert message["To"] == "zoe@example.org"
    choose_password(client, token_in(message.get_content()))
    assert is_in(client)


def test_the_link_is_still_shown_when_the_mail_is_refused(console, mailbox):
    form = {"name": "luc", "role": "member", "email": "nobody@example.org"}
    shown = console("admin").post(reverse("staff:invite"), form).text
    assert "could not be mailed" in shown
    assert staff.find_link(token_in(shown)).person.username == "luc"


def test_the_nightly_job_deletes_only_expired_links(ana):
    staff.reset_password("ana", by=OPERATOR)
    staff.invite_staff("luc", StaffRole.VIEWER, by=OPERATOR)
    age_links(timedelta(days=2))
    next(tasks.upkeep()).run(None)
    assert Link.objects.get().person.username == "luc"
