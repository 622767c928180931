from django.urls import path, re_path

from apps.publishing import views
from apps.site.slugs import FILE_NAME, SLUG

_IN_PREVIEW = rf"(?P<slug>{SLUG})/(?P<name>{FILE_NAME})?"


app_name = "publishing"
# A slug may hold slashes, so it comes last.
urlpatterns = [
    path("", views.index, name="index"),
    path("new/", views.edit, name="new"),
    path("edit/<path:slug>/", views.edit, name="edit"),
    path("discard/<path:slug>/", views.discard, name="discard"),
    path("show/<path:slug>/", views.show, name="page"),
    path("refresh/<path:slug>/", views.refresh, name="refresh"),
    path("schedule/<path:slug>/", views.schedule, name="schedule"),
    path("unpublish/<path:slug>/", views.unpublish, name="unpublish"),
    path("rollback/<int:number>/<path:slug>/", views.rollback, name="rollback"),
    path("revision/<int:number>/<path:slug>/", views.revision, name="revision"),
    path("label/<int:pk>/", views.label, name="label"),
    re_path(
        rf"^preview/(?P<of>request|revision)/(?P<pk>\d+)/{_IN_PREVIEW}$",
        views.preview,
        name="preview",
    ),
]
