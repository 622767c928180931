BACKUP_BEFORE_UPGRADE = ["apps.backups.actions.before_upgrade"]
BACKUP_SECTIONS = [
    "apps.backups.sections.AuditHeadSection",
    "apps.backups.sections.WorkspaceSection",
    "apps.backups.sections.OwnWorkspacesSection",
    "apps.backups.sections.DownloadsSection",
]
LISTENERS = ["apps.backups.tasks.report_partial_backups"]
MAINTENANCE_PROCEDURES = [
    "apps.backups.actions.is_undamaged",
    "apps.backups.procedures.back_up",
    "apps.backups.procedures.back_up_and_check",
    "apps.backups.procedures.check_latest",
    "apps.backups.procedures.restore_table",
    "apps.backups.records.listing",
]
SCHEDULED_JOBS = ["apps.backups.tasks.backups"]
STACK_PARTS = ["apps.backups.part.BackupsPart"]
