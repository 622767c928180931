LISTENERS = ["apps.stack.tasks.report_watchdog_events"]
MAINTENANCE_PROCEDURES = [
    "apps.stack.sessions.end_unprivileged",
    "apps.stack.sessions.summaries",
    "apps.stack.supervision.states",
    "apps.stack.verification.verify",
]
STACK_PARTS = ["apps.stack.certificates.TlsPart"]
