AFTER_UNDO = ["apps.retention.sweep.pause_after_undo"]
CLEANUP_TARGETS = [
    "apps.retention.app_tables.all_tables",
    "apps.retention.targets.bridge_tables",
]
REQUEST_KINDS = ["apps.retention.policies.POLICY_REQUEST", "apps.retention.sweep.RUN_REQUEST"]
SCHEDULED_JOBS = ["apps.retention.tasks.cleanups"]
TOOLS = ["apps.retention.tools"]
