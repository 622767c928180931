API_ROUTERS = [
    "apps.tables.api.tables.router",
    "apps.tables.api.rows.router",
    "apps.tables.api.sql.router",
    "apps.tables.api.imports.router",
    "apps.tables.api.changes.router",
]
LISTENERS = [
    "apps.tables.tasks.adopt_strays",
    "apps.tables.tasks.announce_rises",
    "apps.tables.tasks.thin_out_rebuilds",
    "apps.tables.tasks.announce_losses",
    "apps.tables.tasks.withdraw_obsolete_requests",
]
REQUEST_KINDS = [
    "apps.tables.proposals.KIND",
    "apps.tables.labels.LABEL_KIND",
    "apps.tables.labels.REVEAL_KIND",
]
REVOKE_MADE_BY = ["apps.tables.spreadsheets.actions.revoke_all"]
SCHEDULED_JOBS = ["apps.tables.tasks.expiry"]
SEARCH_SOURCES = ["apps.tables.views.browse.findable", "apps.tables.saved_views.views.findable"]
STACK_PARTS = ["apps.tables.guard.Guard"]
SWITCHES = ["apps.tables.safeguard.large_losses"]
TOOLS = [
    "apps.tables.tools.describing",
    "apps.tables.tools.tables",
    "apps.tables.tools.importing",
    "apps.tables.tools.changes",
]
