BACKUP_BEFORE_UPGRADE = ["apps.backups.creating.before_upgrade"]
BACKUP_SECTIONS = [
    "apps.backups.folders.AuditHead",
    "apps.backups.folders.Workspace",
    "apps.backups.folders.Downloads",
]
SCHEDULED_JOBS = ["apps.backups.tasks.backups"]
STACK_PARTS = ["apps.backups.part.Backups"]
