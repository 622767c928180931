SCHEDULED_JOBS = ["apps.store.tasks.upkeep"]
