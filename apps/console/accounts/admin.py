"""The Staff pages."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.urls import reverse_lazy
from django.views.decorators.http import require_POST

from apps.console import staff
from apps.console.accounts import two_step
from apps.console.accounts.forms import InviteForm, PersonForm
from apps.console.forms import confirmation, refusals_shown_on
from apps.console.model_admin import ConsoleModelAdmin
from apps.console.models import Staff
from apps.console.pages import actor, page, staff_view
from apps.core.actors import StaffRole

TRAIL: Any = [("Staff", reverse_lazy("staff:index"))]


class StaffAdmin(ConsoleModelAdmin):
    model = Staff
    title = "Staff"
    role = StaffRole.ADMIN
    change_list_template = "accounts/staff.html"
    list_display = ["username", "role", "may_use", "state", "second_step", "email", "logged_in"]
    ordering = ["-is_active", "username"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Staff]:
        return staff.list_staff(by=actor(request))

    def get_context(self, request: HttpRequest) -> dict[str, Any]:
        return {
            "without": Staff.objects.filter(is_active=True, totpdevice=None).count(),
            "required": two_step.is_required(),
            "is_owner": actor(request).has(StaffRole.OWNER),
        }

    @admin.display(description="Apps")
    def may_use(self, person: Staff) -> str:
        return "All" if person.apps is None else ", ".join(person.apps)

    def state(self, person: Staff) -> str:
        return render_to_string("accounts/standing.html", {"person": person})

    @admin.display(description="Two-step", ordering="has_device")
    def second_step(self, person: Any) -> str:
        return render_to_string("accounts/two_step.html", {"on": person.has_device})

    @admin.display(description="Last login", ordering="last_login")
    def logged_in(self, person: Staff) -> str:
        return naturaltime(person.last_login) if person.last_login else "Never"


@staff_view(StaffRole.ADMIN)
def invite(request: HttpRequest) -> HttpResponse:
    by = actor(request)
    form = InviteForm(request.POST or None, roles=staff.roles_managed(by))
    if form.is_valid():
        with refusals_shown_on(form):
            return _show_link(request, staff.invite_staff(**form.cleaned_data, by=by))
    context = {"form": form, "mails": staff.sends_mail()}
    return page(request, "accounts/invite.html", "Invite someone", context, trail=TRAIL)


@staff_view(StaffRole.ADMIN)
def person(request: HttpRequest, pk: int) -> HttpResponse:
    by = actor(request)
    found, roles = get_object_or_404(staff.list_staff(by=by), pk=pk), staff.roles_managed(by)
    limits = {"is_limited": "some", "apps": found.apps} if found.apps is not None else {}
    initial = {"email": found.email, "role": found.role} | limits
    form = PersonForm(request.POST or None, roles=roles, initial=initial)
    seen = request.POST.get("seen")
    if form.is_valid():
        with refusals_shown_on(form):
            changed = staff.change_staff(
                found.username,
                **form.cleaned_data,
                all_apps=form.cleaned_data["apps"] is None,
                seen=seen,
                by=by,
                confirm=confirmation(request),
            )
            messages.success(request, f"Saved {changed}.")
            return redirect("accounts:account" if changed == request.user else "staff:index")
        seen = None  # If they had changed, the refusal has said how.
    context = {
        "form": form,
        "person": found,
        "manages": found.role in roles,
        "seen": seen or staff.fingerprint(found),
    }
    return page(request, "accounts/person.html", found.username, context, trail=TRAIL)


@require_POST
@staff_view(StaffRole.ADMIN)
def switch(request: HttpRequest, pk: int, active: bool) -> HttpResponse:
    by, confirm = actor(request), confirmation(request)
    changed = staff.change_staff(_name(pk), active=active, by=by, confirm=confirm)
    state = "can log in again" if active else "is switched off, and logged out everywhere"
    messages.success(request, f"{changed} {state}.")
    return redirect(changed)


@require_POST
@staff_view(StaffRole.ADMIN)
def reset_password(request: HttpRequest, pk: int) -> HttpResponse:
    return _show_link(request, staff.reset_password(_name(pk), by=actor(request)))


@require_POST
@staff_view(StaffRole.ADMIN)
def reset_device(request: HttpRequest, pk: int) -> HttpResponse:
    changed = two_step.reset_two_step(_name(pk), by=actor(request))
    messages.success(request, f"{changed} can log in with the password and set up a new app.")
    return redirect(changed)


@require_POST
@staff_view(StaffRole.OWNER)
def set_policy(request: HttpRequest, required: bool) -> HttpResponse:
    two_step.require_two_step(required, by=actor(request))
    messages.success(request, f"Two-step login is {'required' if required else 'optional'} now.")
    return redirect("staff:index")


def _name(pk: int) -> str:
    return get_object_or_404(Staff, pk=pk).username


def _show_link(request: HttpRequest, issued: staff.IssuedLink) -> HttpResponse:
    title = f"Link for {issued.link.person}"
    return page(request, "accounts/issued.html", title, vars(issued), trail=TRAIL)
