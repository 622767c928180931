from apps.console import navigation
from apps.console.navigation import Entry, Section
from apps.core.actors import StaffRole

navigation.add(
    Entry(Section.TOP, 0, "Overview", "dashboard", "admin:index"),
    Entry(Section.OPERATIONS, 10, "Isolation", "verified_user", "console:isolation"),
    Entry(Section.OPERATIONS, 20, "Scheduled jobs", "schedule", "console:jobs"),
    Entry(Section.OPERATIONS, 90, "Staff", "group", "staff:index", StaffRole.ADMIN),
)
