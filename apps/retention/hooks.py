AFTER_UNDO = ["apps.retention.policies.pause_after_undo"]
CLEANUP_TARGETS = [
    "apps.retention.targets.app_tables.all_tables",
    "apps.retention.targets.bridge.all_tables",
]
REQUEST_KINDS = ["apps.retention.policy_requests.KIND", "apps.retention.run_requests.KIND"]
SCHEDULED_JOBS = ["apps.retention.tasks.cleanups"]
TOOLS = ["apps.retention.tools"]
