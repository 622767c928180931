from django.urls import path

from apps.site.views import access

app_name = "site"
urlpatterns = [
    path("", access.show, name="access"),
    path("mode/", access.set_mode, name="mode"),
    path("link/", access.renew_link, name="link"),
    path("name/", access.rename, name="name"),
]
