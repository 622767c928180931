API_ROUTERS = ["apps.api.api.router"]
SCHEDULED_JOBS = ["apps.api.tasks.expiry"]
STACK_PARTS = ["apps.api.part.ApiLocation"]
