AFTER_LABELS_RAISED = ["apps.publishing.takedowns.after_rises"]
API_ROUTERS = ["apps.publishing.api.router"]
LISTENERS = ["apps.publishing.tasks.deliver_outbox", "apps.publishing.tasks.take_down_closed_pages"]
REQUEST_KINDS = [
    "apps.publishing.page_requests.PUBLISH",
    "apps.publishing.page_requests.REFRESH",
    "apps.publishing.page_requests.ROLLBACK",
    "apps.publishing.dashboards.actions.KIND",
]
SCHEDULED_JOBS = ["apps.publishing.tasks.scheduled_refreshes"]
SEARCH_SOURCES = ["apps.publishing.views.findable", "apps.publishing.dashboards.views.findable"]
SWITCHES = ["apps.publishing.refreshes.schedule_switches"]
TOOLS = ["apps.publishing.tools"]
