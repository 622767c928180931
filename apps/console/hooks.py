SCHEDULED_JOBS = ["apps.console.accounts.tasks.upkeep", "apps.console.tasks.verification"]
SWITCHES = ["apps.console.accounts.switches.second_step", "apps.console.switches.scheduled_jobs"]
TOOLS = ["apps.console.tools"]
