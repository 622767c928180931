from django.urls import path, re_path

from apps.publishing.views import editing, pages, previews
from apps.site.slugs import FILE_NAME, SLUG

_IN_PREVIEW = rf"(?P<slug>{SLUG})/(?P<name>{FILE_NAME})?"


app_name = "publishing"
# A slug may hold slashes, so it comes last.
urlpatterns = [
    path("", pages.index, name="index"),
    path("new/", editing.edit, name="new"),
    path("edit/<path:slug>/", editing.edit, name="edit"),
    path("discard/<path:slug>/", editing.discard, name="discard"),
    path("show/<path:slug>/", pages.show, name="page"),
    path("refresh/<path:slug>/", pages.refresh, name="refresh"),
    path("schedule/<path:slug>/", pages.schedule, name="schedule"),
    path("unpublish/<path:slug>/", pages.unpublish, name="unpublish"),
    path("rollback/<int:number>/<path:slug>/", pages.rollback, name="rollback"),
    path("revision/<int:number>/<path:slug>/", pages.revision, name="revision"),
    path("label/<int:pk>/", pages.label, name="label"),
    re_path(
        rf"^preview/(?P<of>request|revision)/(?P<pk>\d+)/{_IN_PREVIEW}$",
        previews.preview,
        name="preview",
    ),
]
