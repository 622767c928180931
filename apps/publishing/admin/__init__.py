from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.urls import path, re_path

from apps.bridge.admin import outage
from apps.console import navigation, overview, pages
from apps.console.navigation import Entry, Section
from apps.publishing.admin import editing, previews, views
from apps.publishing.models import Delivery
from apps.site.models import Page, Site
from apps.site.slugs import FILE_NAME, SLUG
from apps.workspace.code_apps import hosting

_IN_PREVIEW = rf"(?P<slug>{SLUG})/(?P<name>{FILE_NAME})?"


@overview.card("publishing/card.html", position=25)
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


# A slug may hold slashes, so it comes last.
pages.mount(
    "pages/",
    "publishing",
    [
        path("", views.index, name="index"),
        path("new/", editing.edit, name="new"),
        path("edit/<path:slug>/", editing.edit, name="edit"),
        path("discard/<path:slug>/", editing.discard, name="discard"),
        path("show/<path:slug>/", views.show, name="page"),
        path("refresh/<path:slug>/", views.refresh, name="refresh"),
        path("schedule/<path:slug>/", views.schedule, name="schedule"),
        path("unpublish/<path:slug>/", views.unpublish, name="unpublish"),
        path("rollback/<int:number>/<path:slug>/", views.rollback, name="rollback"),
        path("revision/<int:number>/<path:slug>/", views.revision, name="revision"),
        path("label/<int:pk>/", views.label, name="label"),
        re_path(
            rf"^preview/(?P<of>request|revision)/(?P<pk>\d+)/{_IN_PREVIEW}$",
            previews.preview,
            name="preview",
        ),
    ],
)
navigation.add(Entry(Section.SITE, 10, "Pages", "article", "publishing:index"))
