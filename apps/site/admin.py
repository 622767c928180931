"""The Console's page for access to the site."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from apps.bridge import outage
from apps.console.forms import confirmation
from apps.console.pages import actor, page, staff_view
from apps.core.actors import StaffRole
from apps.site import actions
from apps.site.models import NAME_LENGTH, Site
from apps.site.pages import wait_until_visible


@staff_view()
@outage.explained()
def show(request: HttpRequest) -> HttpResponse:
    context = {
        "public_site": Site.current(),
        "modes": actions.MEANINGS.items(),
        "may_change": actor(request).has(StaffRole.ADMIN),
        "name_length": NAME_LENGTH,
    }
    return page(request, "site/console/access.html", "Access to the site", context)


@require_POST
@staff_view()
@outage.explained()
def set_mode(request: HttpRequest) -> HttpResponse:
    mode: Any = request.POST.get("mode")
    actions.set_site_mode(mode, by=actor(request), confirm=confirmation(request))
    return _done(request, actions.MEANINGS[mode])


@require_POST
@staff_view()
@outage.explained()
def renew_link(request: HttpRequest) -> HttpResponse:
    actions.renew_share_link(by=actor(request), confirm=confirmation(request))
    return _done(request, "The site has a new share link, and the old one no longer works.")


@require_POST
@staff_view()
@outage.explained()
def rename(request: HttpRequest) -> HttpResponse:
    site = actions.rename_site(request.POST.get("name", ""), by=actor(request))
    return _done(request, f"The site is now called {site.name}.")


def _done(request: HttpRequest, message: str) -> HttpResponse:
    wait_until_visible()
    messages.success(request, message)
    return redirect("site:access")
