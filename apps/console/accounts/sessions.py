"""What a browser has proved. Until it has passed every step, it is not logged in at all."""

import time
from datetime import timedelta

from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.http import HttpRequest
from django.middleware.csrf import _unmask_cipher_token  # type: ignore[attr-defined]
from django.utils import timezone
from django.utils.crypto import constant_time_compare, get_random_string, salted_hmac
from django_otp.plugins.otp_totp.models import TOTPDevice

from apps.console.models import Staff

#: How long a password counts as just given: for the second step, and for setting that up.
FRESH_FOR = timedelta(minutes=10)

_BACKEND = "django.contrib.auth.backends.ModelBackend"
_WAITING, _DEVICE, _PASSWORD_AT = "accounts.waiting", "accounts.device", "accounts.password_at"


def await_code(request: HttpRequest, person: Staff) -> None:
    auth.logout(request)
    request.session[_WAITING] = [person.pk, person.get_session_auth_hash()]
    request.session[_PASSWORD_AT] = time.time()


def awaited(request: HttpRequest) -> Staff | None:
    """Who has just given, in this browser, a password that is still theirs."""
    if _WAITING not in request.session or not is_fresh(request):
        return None
    pk, password = request.session[_WAITING]
    person = Staff.objects.filter(pk=pk, is_active=True).first()
    return person if person and person.get_session_auth_hash() == password else None


def log_in(request: HttpRequest, person: Staff, device: TOTPDevice | None) -> None:
    auth.login(request, person, _BACKEND)
    sign_csrf_secret(request, person)
    request.session.pop(_WAITING, None)
    request.session[_PASSWORD_AT] = time.time()
    bind(request, device)


def is_fresh(request: HttpRequest) -> bool:
    given_at: float = request.session.get(_PASSWORD_AT, 0)
    return time.time() - given_at < FRESH_FOR.total_seconds()


def bind(request: HttpRequest, device: TOTPDevice | None) -> None:
    """A session lasts only while the device that it passed, or the lack of one, is the person's."""
    request.session.cycle_key()
    request.session[_DEVICE] = device.pk if device else None


def is_bound_to(request: HttpRequest, device: TOTPDevice | None) -> bool:
    return bool(request.session.get(_DEVICE) == (device.pk if device else None))


def rights_of(session_key: str | None) -> object:
    """It changes when the session ends, or its person's role, apps, password or device do."""
    person = Staff.objects.filter(pk=SessionStore(session_key).get(auth.SESSION_KEY, 0))
    return list(person.values_list("role", "apps", "is_active", "password", "totpdevice"))


def end_all(person: Staff, *, but: str | None = None) -> None:
    """Log the person out everywhere, except in the session whose key is `but`."""
    theirs = [
        session.pk
        for session in Session.objects.filter(expire_date__gt=timezone.now()).iterator()
        if session.pk != but and session.get_decoded().get(auth.SESSION_KEY) == str(person.pk)
    ]
    Session.objects.filter(pk__in=theirs).delete()


def sign_csrf_secret(request: HttpRequest, person: Staff) -> None:
    """Make the CSRF secret name its person, so that a form says whose it is after the login."""
    request.META["CSRF_COOKIE"] = _signed(get_random_string(16), person)
    request.META["CSRF_COOKIE_NEEDS_UPDATE"] = True


def token_owner(token: str) -> Staff | None:
    """For whom the form with this masked CSRF token was rendered. It grants nothing."""
    secret = _unmask_cipher_token(token) if token.isascii() and token.isalnum() else ""
    people = Staff.objects.filter(is_active=True)
    return next((p for p in people if constant_time_compare(secret, _signed(secret[:16], p))), None)


def _signed(nonce: str, person: Staff) -> str:
    return nonce + salted_hmac("csrf", f"{nonce}:{person.pk}", algorithm="sha256").hexdigest()[:16]
