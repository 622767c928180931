SCHEDULED_JOBS = ["apps.console.accounts.tasks.upkeep", "apps.console.tasks.verification"]
SWITCHES = ["apps.console.accounts.two_step.switch", "apps.console.switches.scheduled_jobs"]
TOOLS = ["apps.console.tools"]
