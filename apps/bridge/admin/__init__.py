from django.urls import path

from apps.bridge.admin import comments, visits
from apps.console import navigation, pages
from apps.console.navigation import Entry, Section

pages.mount(
    "",
    "bridge",
    [
        path("comments/", comments.queue, name="comments"),
        path("comments/decide/", comments.decide, name="decide"),
        path("comments/write/", comments.write, name="write"),
        path("visits/", visits.show, name="visits"),
        path("visits/<path:slug>/", visits.show, name="page_visits"),
    ],
)
navigation.add(
    Entry(Section.SITE, 50, "Comments", "forum", "bridge:comments", waiting=comments.waiting),
    Entry(Section.SITE, 60, "Visits", "bar_chart", "bridge:visits"),
)
