"""My account: what everyone may change about themselves."""

from typing import cast

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.forms import Form
from django.forms.utils import pretty_name
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST
from django_otp.util import random_hex

from apps.console import staff, submissions
from apps.console.accounts import sessions, two_step
from apps.console.accounts.forms import BothStepsForm, ChangePasswordForm, EmailForm, EnrolForm
from apps.console.accounts.login import destination
from apps.console.forms import refusals_shown_on
from apps.console.models import Staff
from apps.console.pages import actor, page, staff_view

#: The key on offer is kept in the session, so that no other browser is shown the same one.
_OFFER = "accounts.offer"


@staff_view(limited=True)
def account(request: HttpRequest) -> HttpResponse:
    device = two_step.device_of(_me(request))
    context = {
        "device": device,
        "codes_left": device.recovery_codes.count() if device else 0,
        "required": two_step.is_required(),
        "mails": staff.sends_mail(),
    }
    return page(request, "accounts/account.html", "My account", context)


@sensitive_post_parameters()
@staff_view(limited=True)
def change_password(request: HttpRequest) -> HttpResponse:
    form = ChangePasswordForm(request)
    if form.is_valid():
        with refusals_shown_on(form):
            me = staff.change_own_password(form.cleaned_data["new_password"], by=actor(request))
            update_session_auth_hash(request, me)
            return _done(request, "Your password is changed, and other browsers are logged out.")
    return _ask(request, "Change password", form, "Every other browser will be logged out.")


@sensitive_post_parameters()
@staff_view(limited=True)
def change_email(request: HttpRequest) -> HttpResponse:
    form = EmailForm(request, initial={"email": _me(request).email})
    if form.is_valid():
        with refusals_shown_on(form):
            staff.change_own_email(form.cleaned_data["email"], by=actor(request))
            return _done(request, "Your e-mail address is saved.")
    return _ask(request, "Change e-mail address", form, "Notices and password resets go there.")


@require_POST
@staff_view(limited=True)
def log_out_elsewhere(request: HttpRequest) -> HttpResponse:
    sessions.end_all(_me(request), but=request.session.session_key)
    return _done(request, "Every other browser is logged out.")


@sensitive_post_parameters()
@staff_view(limited=True)
def enrol(request: HttpRequest) -> HttpResponse:
    me = _me(request)
    replaces = two_step.device_of(me) is not None
    offer = two_step.DeviceOffer(me, request.session.setdefault(_OFFER, random_hex(20)))
    form = EnrolForm(request, replaces=replaces, just_logged_in=sessions.is_fresh(request))
    if form.is_valid():
        with refusals_shown_on(form):
            code, current = form.cleaned_data["code"], form.cleaned_data.get("current_code", "")
            codes = two_step.enrol_device(offer.key, code, current, by=me.actor)
            del request.session[_OFFER]
            sessions.bind(request, two_step.device_of(me))
            sessions.end_all(me, but=request.session.session_key)
            return _show_codes(request, codes)
    context = {"form": form, "offer": offer, "forced": not replaces and two_step.is_required()}
    title = "Move to another app" if replaces else "Set up two-step login"
    return page(request, "accounts/enrol.html", title, context)


@sensitive_post_parameters()
@staff_view(limited=True)
def renew_codes(request: HttpRequest) -> HttpResponse:
    form = BothStepsForm(request)
    if form.is_valid():
        with refusals_shown_on(form):
            codes = two_step.renew_recovery_codes(form.cleaned_data["code"], by=actor(request))
            return _show_codes(request, codes)
    return _ask(request, "Make new recovery codes", form, "The old ones will stop working.")


@sensitive_post_parameters()
@staff_view(limited=True)
def turn_off(request: HttpRequest) -> HttpResponse:
    form = BothStepsForm(request)
    if form.is_valid():
        with refusals_shown_on(form):
            two_step.turn_off_two_step(form.cleaned_data["code"], by=actor(request))
            sessions.bind(request, None)
            return _done(request, "Two-step login is off.")
    return _ask(request, "Turn off two-step login", form, "Your password alone will log you in.")


@staff_view(limited=True)
def unsent(request: HttpRequest, secret: str) -> HttpResponse:
    """Give back what was typed into a form whose login had ended."""
    if (form := submissions.unsent_form(secret, _me(request))) is None:
        # Not a 404, whose address Django would log.
        gone = "What was typed is given back only to the person who typed it, until it is sent"
        messages.warning(request, f"Nothing waits for you. {gone} or a day has passed.")
        return redirect("admin:index")
    fields = [
        (name, value, pretty_name(name) if submissions.is_typed(value) else "")
        for name, value in form.fields
    ]
    context = {"unsent": form, "fields": fields, "secret": secret}
    return page(request, "console/unsent.html", "What you typed", context)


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
