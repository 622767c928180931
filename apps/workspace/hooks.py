AFTER_LABELS_RAISED = [
    "apps.workspace.code_apps.takedowns.after_rises",
    "apps.workspace.downloads.follow_labels",
]
REQUEST_KINDS = ["apps.workspace.app_requests.DEPLOY", "apps.workspace.job_requests.JOB"]
SCHEDULED_JOBS = ["apps.workspace.jobs.scheduling.scheduled"]
STACK_PARTS = ["apps.workspace.part.Workspace", "apps.workspace.code_apps.part.CodeApps"]
TOOLS = ["apps.workspace.tools"]
