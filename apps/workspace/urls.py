from django.urls import path

from apps.workspace import views
from apps.workspace.jobs import views as job_views

app_name = "workspace"
urlpatterns = [
    path("agent/files/", views.file_list, name="files"),
    path("agent/files/<int:pk>/link/", views.link, name="link"),
    path("agent/files/<int:pk>/withdraw/", views.withdraw, name="withdraw"),
    path("agent/files/<int:pk>/label/", views.label, name="label"),
    path("downloads/<int:pk>/<path:name>", views.download, name="download"),
    path("shared/<token>/<name>", views.shared, name="shared"),
    path("agent/notes/", views.memory, name="memory"),
    path("agent/notes/progress/", views.progress, name="progress"),
    path("agent/notes/skills/", views.skill_list, name="skills"),
    path("agent/jobs/", job_views.index, name="jobs"),
    path("agent/jobs/<slug:name>/", job_views.detail, name="job"),
    path("agent/jobs/<slug:name>/act/", job_views.act, name="job_action"),
    path("agent/apps/", views.app_list, name="apps"),
    path("agent/apps/-/admit/", views.admit, name="admit"),
    path("agent/apps/<slug:name>/", views.app_detail, name="app"),
    path("agent/apps/<slug:name>/open/", views.open_app, name="open_app"),
    path("agent/apps/<slug:name>/remove/", views.remove_app, name="remove_app"),
    path("agent/spending/", views.spending_chart, name="spending"),
]
