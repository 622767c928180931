from django.urls import path

from apps.workspace.views import jobs, pages

app_name = "workspace"
urlpatterns = [
    path("agent/files/", pages.file_list, name="files"),
    path("agent/files/<int:pk>/link/", pages.link, name="link"),
    path("agent/files/<int:pk>/withdraw/", pages.withdraw, name="withdraw"),
    path("agent/files/<int:pk>/label/", pages.label, name="label"),
    path("downloads/<int:pk>/<path:name>", pages.download, name="download"),
    path("shared/<token>/<name>", pages.shared, name="shared"),
    path("agent/notes/", pages.memory, name="memory"),
    path("agent/notes/progress/", pages.progress, name="progress"),
    path("agent/notes/skills/", pages.skill_list, name="skills"),
    path("agent/jobs/", jobs.index, name="jobs"),
    path("agent/jobs/<slug:name>/", jobs.detail, name="job"),
    path("agent/jobs/<slug:name>/act/", jobs.act, name="job_action"),
    path("agent/apps/", pages.app_list, name="apps"),
    path("agent/apps/-/admit/", pages.admit, name="admit"),
    path("agent/apps/<slug:name>/", pages.app_detail, name="app"),
    path("agent/apps/<slug:name>/open/", pages.open_app, name="open_app"),
    path("agent/apps/<slug:name>/remove/", pages.remove_app, name="remove_app"),
    path("agent/spending/", pages.spending_chart, name="spending"),
]
