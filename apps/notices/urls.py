from django.urls import path, re_path

from apps.notices import views

app_name = "notices"
urlpatterns = [
    path("", views.index, name="index"),
    re_path(r"^-/add/(?P<kind>slack|teams|ntfy|webhook|email)/$", views.add, name="add"),
    path("<slug:name>/", views.show, name="show"),
    path("<slug:name>/test/", views.send_test, name="test"),
    path("<slug:name>/remove/", views.remove, name="remove"),
]
