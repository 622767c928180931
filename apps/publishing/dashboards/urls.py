from django.urls import path

from apps.publishing.dashboards import views

app_name = "dashboards"
# A slug may hold slashes, so it comes last.
urlpatterns = [
    path("", views.index, name="index"),
    path("add/", views.add_report, name="add_report"),
    path("show/<path:slug>/", views.show, name="show"),
    path("edit/<path:slug>/", views.edit, name="edit"),
    path("filter/<path:slug>/", views.add_filter, name="add_filter"),
    path("delete/<path:slug>/", views.delete, name="delete"),
    path("restore/<int:number>/<path:slug>/", views.restore, name="restore"),
    path("publish/<int:number>/<path:slug>/", views.publish, name="publish"),
]
