"""This app's cards on the Overview."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest

from apps.bridge.views import outage
from apps.publishing.models import Delivery
from apps.site.models import Page, Site
from apps.workspace.code_apps import hosting


def public_now(request: HttpRequest) -> dict[str, Any]:
    """What visitors get, which is site_db's pages and the site's apps, and what is on its way."""
    facts = {
        "apps": [app for app in hosting.hosted(settings.HOME).values() if app.surface == "site"],
        "backlog": Delivery.objects.count(),
        "oldest": Delivery.objects.first(),
    }
    with outage.ignored():
        latest = list(Page.objects.order_by("-published_at").only("title", "published_at")[:3])
        return facts | {"site": Site.current(), "pages": Page.objects.count(), "latest": latest}
    return facts
