from django.urls import path

from apps.workspace.views import code_apps, jobs, notes, spending, transfers

app_name = "workspace"
urlpatterns = [
    path("agent/files/", transfers.index, name="files"),
    path("agent/files/<int:pk>/link/", transfers.link, name="link"),
    path("agent/files/<int:pk>/withdraw/", transfers.withdraw, name="withdraw"),
    path("agent/files/<int:pk>/label/", transfers.label, name="label"),
    path("downloads/<int:pk>/<path:name>", transfers.download, name="download"),
    path("shared/<token>/<name>", transfers.shared, name="shared"),
    path("agent/notes/", notes.of_memory, name="memory"),
    path("agent/notes/progress/", notes.of_progress, name="progress"),
    path("agent/notes/skills/", notes.of_skills, name="skills"),
    path("agent/jobs/", jobs.index, name="jobs"),
    path("agent/jobs/<slug:name>/", jobs.detail, name="job"),
    path("agent/jobs/<slug:name>/act/", jobs.act, name="job_action"),
    path("agent/apps/", code_apps.index, name="apps"),
    path("agent/apps/-/admit/", code_apps.admit, name="admit"),
    path("agent/apps/<slug:name>/", code_apps.detail, name="app"),
    path("agent/apps/<slug:name>/open/", code_apps.enter, name="open_app"),
    path("agent/apps/<slug:name>/remove/", code_apps.remove, name="remove_app"),
    path("agent/spending/", spending.chart, name="spending"),
]
