BACKUP_BEFORE_UPGRADE = ["apps.backups.creating.before_upgrade"]
BACKUP_SECTIONS = [
    "apps.backups.folders.AuditHead",
    "apps.backups.folders.Workspace",
    "apps.backups.folders.Downloads",
]
LISTENERS = ["apps.backups.tasks.report_partial_backups"]
MAINTENANCE_PROCEDURES = [
    "apps.backups.errands.back_up_and_check",
    "apps.backups.errands.is_undamaged",
    "apps.backups.errands.start_backup",
    "apps.backups.errands.start_check",
    "apps.backups.errands.start_table_restore",
    "apps.backups.ledger.listing",
]
SCHEDULED_JOBS = ["apps.backups.tasks.backups"]
STACK_PARTS = ["apps.backups.part.Backups"]
