"""My account: what everyone may change about themselves."""

from typing import cast

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_otp.util import random_hex

from apps.console import staff
from apps.console.accounts import devices, mail, policy, recovery, sessions
from apps.console.accounts.entering import destination
from apps.console.accounts.forms import BothStepsForm, ChangePasswordForm, EmailForm, EnrolForm
from apps.console.forms import refusals_shown_on
from apps.console.models import Staff
from apps.console.pages import page, staff_view

#: The key on offer is kept in the session, so that no other browser is shown the same one.
_OFFER = "accounts.offer"


@staff_view()
def account(request: HttpRequest) -> HttpResponse:
    device = devices.of(_me(request))
    context = {
        "device": device,
        "codes_left": recovery.left(device) if device else 0,
        "required": policy.is_required(),
        "mails": mail.is_set_up(),
    }
    return page(request, "accounts/account.html", "My account", context)


@staff_view()
def change_password(request: HttpRequest) -> HttpResponse:
    form, me = ChangePasswordForm(request), _me(request)
    if form.is_valid():
        with refusals_shown_on(form):
            staff.set_password(me, form.cleaned_data["new_password"])
            update_session_auth_hash(request, me)
            return _done(request, "Your password is changed, and other browsers are logged out.")
    return _ask(request, "Change password", form, "Every other browser will be logged out.")


@staff_view()
def change_email(request: HttpRequest) -> HttpResponse:
    form = EmailForm(request, initial={"email": _me(request).email})
    if form.is_valid():
        with refusals_shown_on(form):
            staff.set_email(_me(request), form.cleaned_data["email"])
            return _done(request, "Your e-mail address is saved.")
    return _ask(request, "Change e-mail address", form, "Notices and password resets go there.")


@require_POST
@staff_view()
def log_out_elsewhere(request: HttpRequest) -> HttpResponse:
    sessions.end_all(_me(request), but=request.session.session_key)
    return _done(request, "Every other browser is logged out.")


@staff_view()
def enrol(request: HttpRequest) -> HttpResponse:
    me = _me(request)
    replaces = devices.of(me) is not None
    offer = devices.Offer(me, request.session.setdefault(_OFFER, random_hex(20)))
    form = EnrolForm(request, replaces=replaces, just_logged_in=sessions.is_fresh(request))
    if form.is_valid():
        with refusals_shown_on(form):
            code, current = form.cleaned_data["code"], form.cleaned_data.get("current_code", "")
            codes = devices.enrol(offer, code, current_code=current)
            del request.session[_OFFER]
            sessions.bind(request, devices.of(me))
            sessions.end_all(me, but=request.session.session_key)
            return _show_codes(request, codes)
    context = {"form": form, "offer": offer, "forced": not replaces and policy.is_required()}
    title = "Move to another app" if replaces else "Set up two-step login"
    return page(request, "accounts/enrol.html", title, context)


@staff_view()
def renew_codes(request: HttpRequest) -> HttpResponse:
    form = BothStepsForm(request)
    if form.is_valid():
        with refusals_shown_on(form):
            codes = devices.renew_recovery_codes(_me(request), form.cleaned_data["code"])
            return _show_codes(request, codes)
    return _ask(request, "Make new recovery codes", form, "The old ones will stop working.")


@staff_view()
def turn_off(request: HttpRequest) -> HttpResponse:
    form = BothStepsForm(request)
    if form.is_valid():
        with refusals_shown_on(form):
            devices.turn_off(_me(request), form.cleaned_data["code"])
            sessions.bind(request, None)
            return _done(request, "Two-step login is off.")
    return _ask(request, "Turn off two-step login", form, "Your password alone will log you in.")


def _me(request: HttpRequest) -> Staff:
    return cast(Staff, request.user)


def _ask(request: HttpRequest, title: str, form: Form, consequence: str) -> HttpResponse:
    context = {"form": form, "consequence": consequence}
    trail = [("My account", reverse("accounts:account"))]
    return page(request, "accounts/change.html", title, context, trail=trail)


def _done(request: HttpRequest, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect("accounts:account")


def _show_codes(request: HttpRequest, codes: list[str]) -> HttpResponse:
    context = {"codes": "\n".join(codes), "next": destination(request, "accounts:account")}
    return page(request, "accounts/recovery_codes.html", "Save your recovery codes", context)
