from django.urls import path

from apps.site import admin

app_name = "site"
urlpatterns = [
    path("", admin.show, name="access"),
    path("mode/", admin.set_mode, name="mode"),
    path("link/", admin.renew_link, name="link"),
    path("name/", admin.rename, name="name"),
]
