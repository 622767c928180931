"""A form is acted on once, and what was typed outlasts the login. tests/walk tries every form."""

import copy
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest
from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connections
from django.test import Client
from django.utils import timezone
from django_otp.util import random_hex

from apps.console import staff
from apps.console.accounts import tasks, two_step
from apps.console.accounts.models import Link, Submission
from apps.console.models import Staff
from apps.core.actions import agreed
from apps.core.actors import OPERATOR, StaffRole
from apps.tables.models import Upload
from tests.accounts.person import NEW_PASSWORD, code_for, token_in
from tests.forms import agree, form_with, forms_on
from tests.installation import PASSWORD

INSERT = "INSERT INTO crm.notes VALUES ('typed <text>')"


def log_in(client, name, page=None):
    form = form_with(page or client.get("/login/"), "Log in")
    return client.get(form.send(client, username=name, password=PASSWORD).url, follow=True)


def end_logins():
    Session.objects.all().delete()


def twin_of(client):
    """The browser as it stands before the answer to its first click."""
    twin = Client(enforce_csrf_checks=True)
    twin.handler, twin.cookies = client.handler, copy.deepcopy(client.cookies)
    return twin


@pytest.fixture
def ana(db):
    staff.add_staff("ana", StaffRole.OWNER, PASSWORD, by=OPERATOR)
    log_in(client := Client(enforce_csrf_checks=True), "ana")
    return client


@pytest.fixture
def notes(run, agent_sql):
    run("CREATE TABLE crm.notes (note text)")
    return lambda: agent_sql.execute("SELECT count(*) FROM crm.notes").fetchone()[0]


def test_a_reload_repeats_a_read_but_not_a_write_and_a_new_form_writes_again(ana, notes):
    form, count = form_with(ana.get("/sql/"), "Run"), "SELECT 'n=' || count(*) FROM crm.notes"
    assert "n=0" in form.send(ana, query=count).text
    first, again = (form.send(ana, query=INSERT, write="on") for _ in range(2))
    assert (notes(), again.text) == (1, first.text)
    assert "n=1" in form.send(ana, query=count).text
    form_with(first, "Run").send(ana, query=INSERT, write="on")
    assert notes() == 2


def test_a_refused_form_may_be_sent_again(ana, run, agent_sql):
    form = form_with(ana.get("/sql/"), "Run")
    assert 'role="alert"' in form.send(ana, query=INSERT, write="on").text
    run("CREATE TABLE crm.notes (note text)")
    form.send(ana, query=INSERT, write="on")
    assert agent_sql.execute("SELECT * FROM crm.notes").rowcount == 1


def test_twins_wait_for_the_first_and_get_its_link_which_is_not_stored(ana, monkeypatch):
    form, invite = form_with(ana.get("/staff/invite/"), "Invite"), staff.invite_staff
    together = threading.Barrier(3)
    monkeypatch.setattr(staff, "invite_staff", lambda **given: time.sleep(0.3) or invite(**given))

    def click(client):
        together.wait()
        try:
            return token_in(form.send(client, name="bo").text)
        finally:
            connections.close_all()

    with ThreadPoolExecutor(3) as pool:
        [token] = set(pool.map(click, [twin_of(ana) for _ in range(3)]))
    assert staff.find_link(token) == Link.objects.get()
    assert token not in str(list(Submission.objects.values()))


def test_a_file_counts_by_its_content(ana):
    form = forms_on(ana.get("/import/"))[-1]
    for content in (b"a\n1\n", b"a\n1\n", b"a\n2\n"):
        form.send(ana, file=SimpleUploadedFile("n.csv", content), table="crm.n")
    assert Upload.objects.count() == 2


@pytest.mark.parametrize("since", ["logging out", "an hour", "a sweep"])
def test_a_late_repeat_is_neither_done_nor_shown_the_link(ana, monkeypatch, since):
    form = form_with(ana.get("/staff/invite/"), "Invite")
    form.send(ana, name="bo")
    if since == "logging out":
        ana.cookies.pop(settings.SESSION_COOKIE_NAME)
    elif since == "an hour":
        later = time.time() + 3600
        monkeypatch.setattr(time, "time", lambda: later)
    else:
        Submission.objects.update(at=timezone.now() - timedelta(days=2))
        tasks._sweep(None)
    again = form.send(ana, name="bo").text
    assert "was sent before" in again
    assert "/account/link/" not in again


@pytest.mark.parametrize(
    "lose",
    [
        end_logins,
        lambda: Staff.objects.filter(username="ana").update(role="viewer"),
        lambda: staff.change_own_password(NEW_PASSWORD, by=staff.find("ana").actor),
    ],
    ids=["logged out", "demoted", "new password"],
)
def test_an_answer_is_not_given_again_to_a_login_that_has_lost_its_rights(ana, lose):
    form = form_with(ana.get("/staff/invite/"), "Invite")
    assert "/account/link/" in form.send(ana, name="bo").text
    lose()
    again = form.send(ana, name="bo").text
    assert "was sent before" in again
    assert "/account/link/" not in again


def test_opening_an_invitation_only_reads(db):
    token = staff.invite_staff("bo", StaffRole.MEMBER, by=OPERATOR).url.partition("#")[2]
    sent = {"csrfmiddlewaretoken": "a" * 64, "token": token}
    assert "Welcome" in Client().post("/account/link/", sent).text
    staff.reset_password("bo", by=OPERATOR)
    assert "does not work" in Client().post("/account/link/", sent).text


def test_a_form_that_crashed_is_not_run_again(ana, monkeypatch):
    form, calls = form_with(ana.get("/staff/invite/"), "Invite"), []
    monkeypatch.setattr(staff, "invite_staff", lambda **given: calls.append(given) or 1 / 0)
    ana.raise_request_exception = False
    assert form.send(ana, name="bo").status_code == 500
    assert "was sent before" in form.send(ana, name="bo").text
    assert len(calls) == 1


def test_a_double_click_that_replaces_the_session_leaves_the_person_logged_in(ana):
    form = form_with(ana.get("/account/password/"), "Change password")
    typed = {"password": PASSWORD, "new_password": NEW_PASSWORD, "repeated": NEW_PASSWORD}
    form.send(twin_of(ana), **typed)
    assert "Your password is changed" in ana.get(form.send(ana, **typed).url).text


def test_going_back_and_agreeing_again_is_a_repeat(ana):
    bo = staff.add_staff("bo", StaffRole.MEMBER, PASSWORD, by=OPERATOR)
    form = form_with(ana.get(bo.get_absolute_url()), "Switch off")
    question = form.send(ana)
    assert "Switch bo off?" in question.text
    assert staff.find("bo").is_active
    agree(ana, question)
    assert not staff.find("bo").is_active
    staff.change_staff("bo", active=True, by=OPERATOR, confirm=agreed)
    agree(ana, form.send(ana))
    assert staff.find("bo").is_active


def test_a_person_is_not_overwritten_from_a_page_that_was_opened_earlier(ana):
    bo = staff.add_staff("bo", StaffRole.ADMIN, PASSWORD, by=OPERATOR)
    form = form_with(ana.get(bo.get_absolute_url()), "Save")
    staff.change_staff("bo", StaffRole.VIEWER, by=OPERATOR, confirm=agreed)
    mistyped = form.send(ana, email="bo@")
    refused = form_with(mistyped, "Save").send(ana, email="bo@example.org")
    assert "they are now viewer" in refused.text
    assert staff.find("bo").role == "viewer"
    form_with(refused, "Save").send(ana)
    assert (staff.find("bo").role, staff.find("bo").email) == ("admin", "bo@example.org")


@pytest.mark.parametrize("way", ["ended", "two-step", "logged in elsewhere", "no cookies"])
def test_what_was_typed_comes_back_after_the_login_and_is_done_once_when_sent(ana, notes, way):
    form = form_with(ana.get("/sql/"), "Run")
    end_logins()
    if way == "two-step":
        key = random_hex(20)
        codes = two_step.enrol_device(key, code_for(key), by=staff.find("ana").actor)
    elif way == "logged in elsewhere":
        log_in(ana, "ana")
    elif way == "no cookies":
        ana.cookies.clear()

    page = ana.get(form.send(ana, query=INSERT, write="on").url, follow=True)
    assert "typed" not in str(list(Submission.objects.values()))
    if way != "logged in elsewhere":
        assert "you get back what you typed" in page.text
        page = log_in(ana, "ana", page)
    if way == "two-step":
        page = ana.get(form_with(page, "Log in").send(ana, code=codes[0]).url)

    assert "typed &lt;text&gt;" in page.text
    assert notes() == 0
    form_with(page, "Send it now").send(ana)
    assert "was sent before" in form.send(ana, query=INSERT, write="on").text
    assert "Nothing waits for you" in ana.get(page.wsgi_request.path, follow=True).text
    assert notes() == 1


def test_what_was_typed_is_not_given_to_someone_else(ana):
    staff.add_staff("bo", StaffRole.OWNER, PASSWORD, by=OPERATOR)
    form = form_with(ana.get("/sql/"), "Run")
    end_logins()
    log_in(ana, "bo")
    address = form.send(ana, query=INSERT).url
    shown = ana.get(address, follow=True).text
    assert "Nothing waits for you" in shown
    assert "INSERT INTO" not in shown
    end_logins()
    assert "INSERT INTO" in log_in(ana, "ana", ana.get(address, follow=True)).text


@pytest.mark.parametrize("address", ["/account/password/", "/secrets/-/add/"])
def test_passwords_and_secrets_are_not_kept(ana, address):
    form = replace(form_with(ana.get("/sql/"), "Run"), page=address, action="")
    end_logins()
    assert form.send(ana, password=PASSWORD).url == f"/login/?next={address}"
    assert not Submission.objects.exclude(unsent_by=None)


def test_a_password_is_not_kept_when_a_second_tab_has_logged_in_first(ana):
    end_logins()
    form = form_with(ana.get("/login/"), "Log in")
    log_in(ana, "ana")
    assert "out of date" in form.send(ana, username="bo", password=PASSWORD).text
    assert not Submission.objects.exclude(unsent_by=None)


def test_nothing_is_kept_of_a_strangers_form_or_of_one_from_another_site(ana):
    data = form_with(ana.get("/sql/"), "Run").data(query=INSERT)
    assert ana.post("/sql/", data, headers={"Origin": "http://other.test"}).status_code == 403
    assert ana.post("/sql/", data | {"csrfmiddlewaretoken": "é" * 64}).status_code == 403
    Staff.objects.update(is_active=False)
    assert ana.post("/sql/", data).url.startswith("/login/")
    assert not Submission.objects.exclude(unsent_by=None)


def test_a_request_is_not_approved_unseen_after_the_login(ana):
    form = replace(form_with(ana.get("/account/"), "Log out everywhere else"), page="/inbox/1/")
    end_logins()
    assert replace(form, action="").send(ana, digest="a" * 64).url == "/login/?next=/inbox/1/"


def test_a_button_pressed_after_the_login_leads_back_to_its_page(ana):
    form = form_with(ana.get("/account/"), "Log out everywhere else")
    end_logins()
    assert form.send(ana).url == "/login/?next=/account/"
