from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.urls import include, path

from apps.console import failures, pages
from apps.core import overload
from apps.core.views import health, ready

# Discovered here and not at start-up, so that commands do not pay for the Console's pages.
admin.autodiscover()

urlpatterns = [
    path("-/health", login_not_required(health)),
    path("-/ready", login_not_required(ready)),
    path("", include("apps.console.urls")),
    *pages.mounted,
    path("", admin.site.urls),
]

handler500 = overload.handler500(failures.server_error)
