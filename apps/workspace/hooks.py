AFTER_LABELS_RAISED = [
    "apps.workspace.code_apps.deployment.stop_exposing_apps",
    "apps.workspace.downloads.follow_labels",
]
LISTENERS = [
    "apps.workspace.tasks.finish_job_runs",
    "apps.workspace.tasks.deliver_budget_notices",
    "apps.workspace.tasks.reconcile_apps",
]
MAINTENANCE_PROCEDURES = ["apps.workspace.code_apps.loader.load"]
REQUEST_KINDS = [
    "apps.workspace.code_apps.deploy_requests.DEPLOY",
    "apps.workspace.jobs.actions.JOB",
]
SCHEDULED_JOBS = ["apps.workspace.jobs.handover.scheduled"]
STACK_PARTS = ["apps.workspace.part.AgentServicePart", "apps.workspace.part.CodeAppsPart"]
TOOLS = ["apps.workspace.tools"]
