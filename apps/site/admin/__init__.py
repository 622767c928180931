from django.urls import path

from apps.console import navigation, pages
from apps.console.navigation import Entry, Section
from apps.site.admin import views

pages.mount(
    "site-access/",
    "site",
    [
        path("", views.show, name="access"),
        path("mode/", views.set_mode, name="mode"),
        path("link/", views.renew_link, name="link"),
        path("name/", views.rename, name="name"),
    ],
)
navigation.add(Entry(Section.SITE, 90, "Access", "public", "site:access"))
