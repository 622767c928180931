AFTER_LABELS_RAISED = [
    "apps.workspace.code_apps.deployment.stop_exposing_apps",
    "apps.workspace.downloads.follow_labels",
]
MAINTENANCE_PROCEDURES = ["apps.workspace.code_apps.loader.load"]
REQUEST_KINDS = [
    "apps.workspace.code_apps.deploy_requests.DEPLOY",
    "apps.workspace.job_requests.JOB",
]
SCHEDULED_JOBS = ["apps.workspace.jobs.scheduling.scheduled"]
STACK_PARTS = ["apps.workspace.part.Workspace", "apps.workspace.part.CodeApps"]
TOOLS = ["apps.workspace.tools"]
