REQUEST_KINDS = [
    "apps.tables.change_requests.KIND",
    "apps.tables.label_requests.KIND",
    "apps.tables.reveal_requests.KIND",
]
SCHEDULED_JOBS = ["apps.tables.tasks.expiry"]
STACK_PARTS = ["apps.tables.guard.Guard"]
SWITCHES = ["apps.tables.switches.large_losses"]
TOOLS = ["apps.tables.tools.tables", "apps.tables.tools.importing", "apps.tables.tools.changes"]
