"""The Console's pages for the agent's workspace."""

from django.urls import path

from apps.console import navigation, pages
from apps.console.navigation import Entry, Section
from apps.workspace.admin import code_apps, jobs, notes, spending, transfers

pages.mount(
    "",
    "workspace",
    [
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
    ],
)

navigation.add(
    Entry(Section.AGENT, 20, "Files", "folder", "workspace:files"),
    Entry(Section.AGENT, 30, "Memory", "psychology", "workspace:memory"),
    Entry(Section.AGENT, 40, "Jobs", "event_repeat", "workspace:jobs"),
    Entry(Section.AGENT, 50, "Apps", "apps", "workspace:apps"),
    Entry(Section.AGENT, 60, "Spending", "payments", "workspace:spending"),
)
