"""The Staff pages. Nobody is deleted, so that the names in the history keep their meaning."""

from django.contrib import messages
from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST
from django_otp.plugins.otp_totp.models import TOTPDevice

from apps.console import staff
from apps.console.accounts import devices, links, mail, policy
from apps.console.accounts.forms import InviteForm, PersonForm
from apps.console.forms import refusals_shown_on
from apps.console.models import Staff
from apps.console.pages import actor, page, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import Refusal


@staff_view(StaffRole.ADMIN)
def index(request: HttpRequest) -> HttpResponse:
    people = _people().order_by("-is_active", "username")
    context = {
        "people": people,
        "without": Staff.objects.filter(is_active=True, totpdevice=None).count(),
        "required": policy.is_required(),
        "is_owner": actor(request).has(StaffRole.OWNER),
    }
    return page(request, "accounts/staff.html", "Staff", context)


@staff_view(StaffRole.ADMIN)
def invite(request: HttpRequest) -> HttpResponse:
    by = actor(request)
    form = InviteForm(request.POST or None, roles=staff.roles_managed(by))
    if form.is_valid():
        with refusals_shown_on(form):
            return _hand_over(request, links.invite(**form.cleaned_data, by=by))
    context = {"form": form, "mails": mail.is_set_up()}
    return page(request, "accounts/invite.html", "Invite someone", context, trail=_trail())


@staff_view(StaffRole.ADMIN)
def person(request: HttpRequest, pk: int) -> HttpResponse:
    by, found = actor(request), get_object_or_404(_people(), pk=pk)
    roles, initial = staff.roles_managed(by), {"email": found.email, "role": found.role}
    form = PersonForm(request.POST or None, roles=roles, initial=initial)
    if form.is_valid():
        with refusals_shown_on(form):
            changed = staff.change(found.username, **form.cleaned_data, by=by)
            messages.success(request, f"Saved {changed}.")
            return redirect("accounts:account" if changed == request.user else "staff:index")
    context = {"form": form, "person": found, "manages": found.role in roles}
    return page(request, "accounts/person.html", found.username, context, trail=_trail())


@require_POST
@staff_view(StaffRole.ADMIN)
def switch(request: HttpRequest, pk: int, active: bool) -> HttpResponse:
    changed = staff.change(_name(pk), active=active, by=actor(request))
    state = "can log in again" if active else "is switched off, and logged out everywhere"
    messages.success(request, f"{changed} {state}.")
    return redirect("staff:person", pk)


@require_POST
@staff_view(StaffRole.ADMIN)
def reset_password(request: HttpRequest, pk: int) -> HttpResponse:
    return _hand_over(request, links.reset(_name(pk), by=actor(request)))


@require_POST
@staff_view(StaffRole.ADMIN)
def reset_device(request: HttpRequest, pk: int) -> HttpResponse:
    changed = devices.reset(_name(pk), by=actor(request))
    messages.success(request, f"{changed} can log in with the password and set up a new app.")
    return redirect("staff:person", pk)


@require_POST
@staff_view(StaffRole.OWNER)
def set_policy(request: HttpRequest, required: bool) -> HttpResponse:
    policy.set_required(required, actor(request))
    messages.success(request, f"Two-step login is {'required' if required else 'optional'} now.")
    return redirect("staff:index")


def _people() -> QuerySet[Staff]:
    return Staff.objects.annotate(
        has_device=Exists(TOTPDevice.objects.filter(user=OuterRef("pk"))),
        link_until=Max("links__expires_at", filter=Q(links__expires_at__gt=timezone.now())),
    )


def _name(pk: int) -> str:
    return get_object_or_404(Staff, pk=pk).username


def _trail() -> list[tuple[str, str]]:
    return [("Staff", reverse("staff:index"))]


def _hand_over(request: HttpRequest, issued: links.Issued) -> HttpResponse:
    context: dict[str, object] = {"link": issued.link, "url": issued.url}
    try:
        context["mailed"] = mail.send(issued)
    except Refusal as refusal:
        context["fault"] = refusal
    title = f"Link for {issued.link.person}"
    return page(request, "accounts/issued.html", title, context, trail=_trail())
