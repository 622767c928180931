from django.urls import path

from apps.bridge.admin import comments
from apps.console import navigation, pages
from apps.console.navigation import Entry, Section

pages.mount(
    "",
    "bridge",
    [
        path("comments/", comments.queue, name="comments"),
        path("comments/decide/", comments.decide, name="decide"),
        path("comments/write/", comments.write, name="write"),
    ],
)
navigation.add(
    Entry(Section.SITE, 50, "Comments", "forum", "bridge:comments", waiting=comments.waiting),
)
