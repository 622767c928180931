"""A form is acted on once, and what was typed into it outlasts the login.

Django masks the CSRF token anew for each page that it renders. So the token, the address and the
fields together identify one submission, and no form needs a token of its own.

The response to replay and the text to give back are stored encrypted. Their keys derive from that
token, which only the browser has, so neither the database nor a backup can reveal them.
"""

import hashlib
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from http import HTTPStatus
from typing import Any
from weakref import WeakValueDictionary

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponseBase
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.crypto import salted_hmac

from apps.console.accounts import sessions
from apps.console.accounts.models import UNSENT_KEPT_FOR, Submission, digest_of
from apps.console.models import Staff
from apps.console.pages import plain_page, previous_page
from apps.console.sealing import seal, unseal
from apps.core.errors import Overloaded

TOKEN = "csrfmiddlewaretoken"
#: A repeat gets the first response for this long, and after that a page that says so.
REPLAYED_FOR = timedelta(minutes=10)
#: A double click loses the first response's cookies. Later, a used code must log nobody in.
COOKIES_REPLAYED_FOR = timedelta(seconds=10)
MAX_UNSENT = 20
#: Each repeat that waits for its original takes one of the Console's threads.
MAX_WAITING = 4


@dataclass(frozen=True)
class UnsentForm:
    address: str
    #: The page that it was on.
    page: str
    fields: list[tuple[str, str]]
    #: Names of fields. Their files are not kept.
    files: list[str]


@dataclass(frozen=True)
class _KeptResponse:
    response: HttpResponseBase
    at: float
    #: The login as the response left it.
    session_key: str | None
    rights: object


def allow_repeat(request: HttpRequest) -> None:
    """Say that this POST has changed nothing, so that a reload runs it again."""
    request.META["bulkhead.repeatable"] = True


def note_admitted(request: HttpRequest) -> None:
    """Say that the request has passed the checks of CSRF token and login."""
    request.META["bulkhead.admitted"] = True


def posted_fields(request: HttpRequest) -> list[tuple[str, str]]:
    """For a form that sends the request again. An earlier confirmation does not carry over."""
    sent = (each for each in request.POST.lists() if each[0] not in (TOKEN, "confirmed"))
    return [(name, value) for name, values in sent for value in values]


def is_typed(value: str) -> bool:
    """Nobody typed an empty value, or the hash with which a form says what it showed."""
    return not re.fullmatch(r"|[0-9a-f]{32,}", value)


def unsent_form(secret: str, person: Staff) -> UnsentForm | None:
    kept = Submission.objects.filter(pk=digest_of(secret), unsent_by=person).first()
    return unseal(kept.sealed, secret, UNSENT_KEPT_FOR) if kept else None


class SubmissionMiddleware:
    """It stands outside the session's, so that a repeat finds the session saved and its cookie."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response
        self.locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self.guard, self.waiting = threading.Lock(), threading.Semaphore(MAX_WAITING)

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if request.method != "POST" or len(request.POST.get(TOKEN, "")) != CSRF_TOKEN_LENGTH:
            return self.get_response(request)
        secret = _identify(request)
        with self._turn(secret):
            submission, is_new = Submission.objects.get_or_create(pk=digest_of(secret))
            if submission.unsent_by_id:
                return redirect("unsent", secret)
            if not is_new:
                return _replay(request, submission, secret)
            response = self.get_response(request)
            if "bulkhead.admitted" not in request.META:
                return _keep_unsent(request, response, submission, secret)
            if _changed_nothing(request, response):
                submission.delete()
            else:
                _keep_response(request, response, submission, secret)
            return response

    @contextmanager
    def _turn(self, secret: str) -> Iterator[None]:
        """Wait while the same submission runs. The row alone keeps it from running twice."""
        with self.guard:
            lock = self.locks.setdefault(secret, threading.Lock())
        if not lock.acquire(blocking=False):
            if not self.waiting.acquire(blocking=False):
                raise Overloaded("This was sent already, and is under way. Reload in a moment.")
            lock.acquire()
            self.waiting.release()
        try:
            yield
        finally:
            lock.release()


def _identify(request: HttpRequest) -> str:
    files = []
    for name, file in ((name, file) for name, sent in request.FILES.lists() for file in sent):
        content = hashlib.sha256()
        for chunk in file.chunks():
            content.update(chunk)
        file.seek(0)
        files.append((name, file.name, content.hexdigest()))
    sent = repr([request.get_full_path(), sorted(request.POST.lists()), files])
    return salted_hmac("submission", sent, algorithm="sha256").hexdigest()


def _changed_nothing(request: HttpRequest, response: HttpResponseBase) -> bool:
    """A read, a download or a refusal. After a server error, nobody can tell."""
    if response.status_code >= HTTPStatus.BAD_REQUEST:
        return response.status_code != HTTPStatus.INTERNAL_SERVER_ERROR
    shown = (getattr(response, "context_data", None) or {}).values()
    is_refused = any(isinstance(each, BaseForm) and each.errors for each in shown)
    return is_refused or response.streaming or "bulkhead.repeatable" in request.META


def _keep_response(
    request: HttpRequest, response: HttpResponseBase, submission: Submission, secret: str
) -> None:
    """Only the same login can read it, under the session key that it had or has just been given."""
    if response.status_code < HTTPStatus.BAD_REQUEST:
        old, new = _session_key(request), request.session.session_key
        kept = _KeptResponse(response, time.time(), new, sessions.rights_of(new))
        submission.sealed = " ".join(seal(kept, secret + key) for key in {old, new or old})
        submission.save()
    originals = map(digest_of, request.POST.getlist("unsent"))
    Submission.objects.filter(pk__in=list(originals)).update(unsent_by=None, sealed="")


def _replay(request: HttpRequest, submission: Submission, secret: str) -> HttpResponseBase:
    """No view checks this request, so the login must stand just as it did."""
    key = secret + _session_key(request)
    kept: _KeptResponse | None = unseal(submission.sealed, key, REPLAYED_FOR)
    if kept is None or kept.rights != sessions.rights_of(kept.session_key):
        advice = (
            "So it was not done again. Look at what came of the first time. "
            "To do it once more, open the form afresh."
        )
        return plain_page("This form was sent before", advice, HTTPStatus.OK)
    if time.time() - kept.at > COOKIES_REPLAYED_FOR.total_seconds():
        kept.response.cookies.clear()
    return kept.response


def _keep_unsent(
    request: HttpRequest, response: HttpResponseBase, submission: Submission, secret: str
) -> HttpResponseBase:
    """The login has ended, or has been replaced and the CSRF token with it."""
    fields, page = posted_fields(request), previous_page(request)
    is_worth_keeping = any(is_typed(value) for _, value in fields) and _may_be_kept(request)
    submission.unsent_by = sessions.token_owner(request.POST[TOKEN]) if is_worth_keeping else None
    if submission.unsent_by is None:
        submission.delete()
        # The form's own address may take only a POST.
        is_sent_to_login = response.get("Location", "").startswith(reverse(settings.LOGIN_URL))
        return redirect_to_login(page) if is_sent_to_login else response
    form = UnsentForm(request.get_full_path(), page, fields, list(request.FILES))
    submission.sealed = seal(form, secret)
    submission.save()
    oldest = Submission.objects.filter(unsent_by=submission.unsent_by).order_by("-at")[MAX_UNSENT:]
    Submission.objects.filter(pk__in=oldest).delete()
    return redirect("unsent", secret)


def _may_be_kept(request: HttpRequest) -> bool:
    """Not if another site sent it, nor if its view has `@sensitive_post_parameters`."""
    ours = (None, settings.CONSOLE_URL, f"{request.scheme}://{request.headers.get('Host')}")
    if request.headers.get("Origin") not in ours or request.resolver_match is None:
        return False
    view: Any = request.resolver_match.func
    while view and "sensitive_post_parameters" not in view.__code__.co_name:
        view = getattr(view, "__wrapped__", None)
    return view is None


def _session_key(request: HttpRequest) -> str:
    return request.COOKIES.get(settings.SESSION_COOKIE_NAME, "")
