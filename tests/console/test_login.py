import pytest
from django.urls import reverse

from apps.console import staff
from apps.core.actions import agreed
from apps.core.actors import OPERATOR, StaffRole
from tests.installation import PASSWORD


@pytest.fixture
def log_in(db, client):
    staff.add_staff("ana", StaffRole.MEMBER, PASSWORD, by=OPERATOR)

    def attempt(password, name="ana", address="203.0.113.5"):
        form = {"username": name, "password": password}
        return client.post(reverse("admin:login"), form, headers={"X-Real-IP": address}).status_code

    return attempt


def test_a_visitor_is_sent_to_the_login_page(db, client):
    response = client.get(reverse("console:isolation"))
    assert response.url.startswith(reverse("admin:login"))


def test_the_case_of_the_name_does_not_matter(log_in):
    assert log_in(PASSWORD, name="Ana") == 302


def test_five_failures_pause_logins_however_the_name_is_spelled(log_in):
    for name in ("ana", "Ana", "ANA", " ana", "anA"):
        log_in("wrong", name)
    assert log_in(PASSWORD) == 429


def test_a_strangers_guesses_do_not_lock_the_person_out(log_in):
    for _ in range(5):
        log_in("wrong")
    assert log_in(PASSWORD, address="203.0.113.6") == 302


def test_a_new_password_lifts_the_pause(log_in):
    for _ in range(5):
        log_in("wrong")
    staff.change_staff("ana", password="another good one", by=OPERATOR, confirm=agreed)
    assert log_in("another good one") == 302


def test_a_disabled_person_is_shut_out_at_once(log_in, client):
    log_in(PASSWORD)
    assert client.get("/").status_code == 200
    staff.change_staff("ana", active=False, by=OPERATOR, confirm=agreed)
    assert client.get("/").status_code == 302


def test_a_session_does_not_come_back_when_the_person_is_switched_on_again(log_in, client):
    log_in(PASSWORD)
    staff.change_staff("ana", active=False, by=OPERATOR, confirm=agreed)
    staff.change_staff("ana", active=True, by=OPERATOR, confirm=agreed)
    assert client.get("/").status_code == 302


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/jobs/?a=1", "/jobs/?a=1"), ("//example.org/", "/"), ("/\\example.org", "/"), ("jobs", "/")],
)
def test_a_login_leads_only_to_the_consoles_own_pages(log_in, client, wanted, reached):
    form = {"username": "ana", "password": PASSWORD}
    assert client.post(reverse("admin:login", query={"next": wanted}), form).url == reached
