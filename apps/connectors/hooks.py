AFTER_UNDO = ["apps.connectors.syncs.pause_after_undo"]
LISTENERS = ["apps.connectors.tasks.collect_first_uses"]
REQUEST_KINDS = [
    "apps.connectors.access_requests.SECRET_KIND",
    "apps.connectors.sync_requests.KIND",
    "apps.connectors.access_requests.USE_KIND",
]
SCHEDULED_JOBS = ["apps.connectors.tasks.scheduled_syncs"]
TOOLS = ["apps.connectors.tools"]
