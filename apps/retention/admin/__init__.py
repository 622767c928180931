from django.urls import path

from apps.console import navigation, pages
from apps.console.navigation import Entry, Section
from apps.retention.admin import views

pages.mount(
    "cleanup/",
    "retention",
    [
        path("", views.index, name="index"),
        path("add/", views.add, name="add"),
        path("<int:policy_id>/", views.policy, name="policy"),
        path("<int:policy_id>/run/", views.run, name="run"),
        path("<int:policy_id>/switch/", views.switch, name="switch"),
        path("<int:policy_id>/remove/", views.remove, name="remove"),
    ],
)

navigation.add(Entry(Section.DATA, 35, "Cleanup", "auto_delete", "retention:index"))
