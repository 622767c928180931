"""The pages that are open to someone who is not logged in."""

from http import HTTPStatus
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from apps.console import staff, submissions
from apps.console.accounts import sessions, two_step
from apps.console.accounts.forms import CodeForm, ForgottenForm, LoginForm, NewPasswordForm
from apps.console.forms import refusals_shown_on
from apps.console.middleware import client_address
from apps.console.models import Staff
from apps.console.pages import View, page
from apps.core.errors import NotFound

FEW_CODES = 3


def _open_view(view: View[[]]) -> View[[]]:
    return login_not_required(never_cache(sensitive_post_parameters()(view)))


def destination(request: HttpRequest, otherwise: str = "admin:index") -> str:
    """The page of this Console that the person was on their way to."""
    wanted = request.GET.get("next", "")
    is_ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
    return wanted if is_ours else reverse(otherwise)


@_open_view
def log_in(request: HttpRequest) -> HttpResponse:
    if request.method == "GET" and request.user.is_authenticated:
        return HttpResponseRedirect(destination(request))
    form = LoginForm(request, request.POST or None)
    if form.is_valid():
        return _after_password(request, form.get_user())
    context = {"form": form, "has_unsent": destination(request).startswith("/unsent/")}
    return page(request, "accounts/login.html", "Log in", context)


@_open_view
def second_step(request: HttpRequest) -> HttpResponse:
    person, form = sessions.awaited(request), CodeForm(request.POST or None)
    if person is None:
        return redirect_to_login(destination(request))
    if form.is_valid():
        with refusals_shown_on(form):
            device = two_step.check(person, form.cleaned_data["code"])
            sessions.log_in(request, person, device)
            if (left := device.recovery_codes.count()) <= FEW_CODES:
                few = f"You have {left} recovery code{pluralize(left)} left."
                messages.warning(request, f"{few} Make new ones under My account.")
            return HttpResponseRedirect(destination(request))
    context = {"form": form, "person": person}
    return page(request, "accounts/second_step.html", "Enter your code", context)


@_open_view
def forgot(request: HttpRequest) -> HttpResponse:
    form = ForgottenForm(request.POST or None)
    if staff.sends_mail() and form.is_valid():
        with refusals_shown_on(form):
            staff.ask_for_reset(form.cleaned_data["name"], address=client_address(request))
            return redirect(f"{request.path}?sent")
    context = {"form": form, "mails": staff.sends_mail(), "sent": "sent" in request.GET}
    return page(request, "accounts/forgot.html", "Forgot your password?", context)


@_open_view
def follow_link(request: HttpRequest) -> HttpResponse:
    """A script posts the token from the address. Only choosing a password uses it up."""
    if request.method != "POST":
        return page(request, "accounts/open_link.html", "Choose your password")
    token = request.POST.get("token", "")
    try:
        link = staff.find_link(token)
    except NotFound as reason:
        title, status = "This link does not work", HTTPStatus.NOT_FOUND
        return page(request, "accounts/open_link.html", title, {"reason": reason}, status=status)
    form = NewPasswordForm(request.POST if "new_password" in request.POST else None)
    if form.is_valid():
        with refusals_shown_on(form):
            return _after_password(
                request, staff.redeem_link(token, form.cleaned_data["new_password"])
            )
    submissions.allow_repeat(request)
    title = "Welcome" if link.is_invitation else "Choose a new password"
    context = {"form": form, "link": link, "token": token}
    return page(request, "accounts/choose_password.html", title, context)


def locked_out(request: HttpRequest, *details: Any) -> HttpResponse:
    """django-axes calls this from its middleware, after Django has rendered what it will."""
    status = HTTPStatus.TOO_MANY_REQUESTS
    return page(request, "console/locked_out.html", "Too many attempts", status=status).render()


def _after_password(request: HttpRequest, person: Staff) -> HttpResponse:
    if two_step.device_of(person):
        sessions.await_code(request, person)
        return redirect_to_login(destination(request), "accounts:second_step")
    sessions.log_in(request, person, None)
    return HttpResponseRedirect(destination(request))
