from django.db import OperationalError
from django.test import Client

from apps.console import site


def test_an_unknown_address_is_shown_inside_the_console(console):
    viewer = console("viewer")
    for address in ("/nowhere/", "/work/999/", "/django_q/ormq/", "/otp_totp/totpdevice/"):
        response = viewer.get(address)
        assert response.status_code == 404
        assert "nothing at this address" in response.text
        assert "All screens" in response.text


def test_a_stale_form_says_that_nothing_was_changed(console):
    careless = Client(enforce_csrf_checks=True)
    careless.cookies = console("owner").cookies
    response = careless.post("/isolation/verify/")
    assert (response.status_code, "Nothing was changed" in response.text) == (403, True)


def test_a_crash_says_where_to_look_and_not_what_it_knew(console, monkeypatch):
    def crash(template, request):
        raise OperationalError("the row of Ana Trujillo")

    monkeypatch.setattr(site, "render_card", crash)
    viewer = console("viewer")
    viewer.raise_request_exception = False
    response = viewer.get("/")
    assert (response.status_code, "bulkhead logs console" in response.text) == (500, True)
    assert "Trujillo" not in response.text
