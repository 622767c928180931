"""The prefixes that the platform's keys have, and what the agent may do under each."""

from enum import StrEnum


class Zone(StrEnum):
    """Keys with the same rights. Each is a table in console_db, so plain grants hold them."""

    #: The agent's own. Only these can move to another backend, which has no rights to enforce.
    OPEN = "store_entry"
    #: The agent reads and adds. Nobody overwrites.
    TRAIL = "store_trail"
    #: The agent neither reads nor writes.
    CLOSED = "store_closed"


class Namespace(StrEnum):
    SESSIONS = "sessions:"
    TAINT = "taint:"
    LINEAGE = "lineage:"
    AUDIT = "audit:"
    CRON = "cron:"
    NOTIFICATIONS = "notifications:"
    EXEC = "exec:"
    SKILLS = "skills:"
    CONFIG = "config:"

    @property
    def holds(self) -> str:
        return _HOLDS[self]


_HOLDS = {
    Namespace.SESSIONS: "The state of the agent's conversations",
    Namespace.TAINT: "The highest label that each conversation has read",
    Namespace.LINEAGE: "Where tables and pages came from",
    Namespace.AUDIT: "What the agent did and was refused",
    Namespace.CRON: "The state and history of the agent's jobs",
    Namespace.NOTIFICATIONS: "Notices for staff",
    Namespace.EXEC: "The output of the agent's runs",
    Namespace.SKILLS: "Installed skills",
    Namespace.CONFIG: "Snapshots of the switches",
}

#: Every other key is closed, so that a new kind of key is never open by oversight.
PREFIXES = {
    Zone.OPEN: (Namespace.SESSIONS, Namespace.CRON, Namespace.EXEC, Namespace.SKILLS),
    Zone.TRAIL: (Namespace.TAINT, Namespace.LINEAGE, Namespace.AUDIT),
}


def zone_of(key: str) -> Zone:
    if key.startswith(PREFIXES[Zone.OPEN]):
        return Zone.OPEN
    return Zone.TRAIL if key.startswith(PREFIXES[Zone.TRAIL]) else Zone.CLOSED
