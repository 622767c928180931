LISTENERS = ["apps.store.tasks.pass_on_notices"]
SCHEDULED_JOBS = ["apps.store.tasks.upkeep"]
