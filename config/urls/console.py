from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.urls import include, path

from apps.agent import admission
from apps.console import pages
from apps.core import views
from apps.core.views import health, ready

urlpatterns = [
    path("-/health", login_not_required(health)),
    path("-/ready", login_not_required(ready)),
    path("-/mcp/admit", admission.admit),
    path("mcp", admission.refuse),
    path("", include("apps.console.urls")),
    path("agent/activity/", include("apps.agent.urls")),
    path("traffic/", include("apps.analytics.urls")),
    path("rest-api/", include("apps.api.urls")),
    path("backups/", include("apps.backups.urls")),
    path("", include("apps.bridge.urls")),
    path("", include("apps.connectors.urls")),
    path("", include("apps.console.accounts.urls")),
    path("inbox/", include("apps.console.approvals.urls")),
    path("tokens/", include("apps.console.tokens.urls")),
    path("destinations/", include("apps.notices.urls")),
    path("", include("apps.console.oauth.urls")),
    path("pages/", include("apps.publishing.urls")),
    path("dashboards/", include("apps.publishing.dashboards.urls")),
    path("cleanup/", include("apps.retention.urls")),
    path("site-access/", include("apps.site.urls")),
    path("sessions/", include("apps.stack.urls")),
    path("", include("apps.store.urls")),
    path("", include("apps.tables.urls")),
    path("", include("apps.tables.spreadsheets.urls")),
    path("", include("apps.tables.saved_views.urls")),
    path("", include("apps.questions.urls")),
    path("", include("apps.workspace.urls")),
    path("", admin.site.urls),
]

handler500 = views.handler500(pages.server_error)
