from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from apps.console.pages import actor, page, staff_view
from apps.core.actors import StaffRole
from apps.store import installation, switches
from apps.store.records import SnapshotId


@staff_view()
def history(request: HttpRequest) -> HttpResponse:
    context = {
        "settings": switches.settings_now(),
        "timeline": list(switches.timeline(installation.current())),
        "may_roll_back": actor(request).has(StaffRole.ADMIN),
    }
    return page(request, "store/switches.html", "Switches", context)


@staff_view(StaffRole.ADMIN)
def roll_back(request: HttpRequest, snapshot: str) -> HttpResponse:
    store, wanted = installation.current(), SnapshotId(snapshot)
    if request.method == "POST":
        switches.roll_back(store, wanted, digest=request.POST.get("digest", ""), by=actor(request))
        messages.success(request, "The switches are rolled back.")
        return redirect("store:switches")
    context = {"plan": switches.plan_rollback(store, wanted)}
    trail = [("Switches", reverse("store:switches"))]
    return page(request, "store/rollback.html", "Roll back", context, trail=trail)
