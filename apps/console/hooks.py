API_ROUTERS = ["apps.console.api.router"]
LISTENERS = [
    "apps.console.approvals.tasks.pick_up_requests",
    "apps.console.tasks.recover_work",
    "apps.console.tokens.tasks.follow_expiry",
]
SCHEDULED_JOBS = [
    "apps.console.accounts.tasks.upkeep",
    "apps.console.oauth.tasks.upkeep",
    "apps.console.tasks.verification",
]
SWITCHES = ["apps.console.accounts.two_step.switch", "apps.console.jobs.job_switches"]
TOOLS = ["apps.console.tools"]
