"""The Console's words for the options and jobs that messages name."""

from collections.abc import Mapping

from django.forms.utils import pretty_name

from apps.core.hints import Hints

#: The page that does a command's job, by the command or by its group.
PAGES = {
    "app": "Apps",
    "approve": "Inbox",
    "audit": "Connector audit",
    "backup": "Backups",
    "changes": "Changes",
    "cleanup": "Cleanup",
    "comment": "Comments",
    "connector": "Connectors",
    "destination": "Destinations",
    "diff": "Changes",
    "download": "Files",
    "job": "Jobs",
    "page": "Pages",
    "requests": "Inbox",
    "rewind": "Changes",
    "secret": "Secrets",
    "sessions": "Database sessions",
    "site": "Access",
    "sql": "SQL",
    "staff": "Staff",
    "status": "Overview",
    "switches": "Switches",
    "sync": "Syncs",
    "table": "Tables",
    "table import": "Import",
    "table restore": "Trash",
    "table trash": "Trash",
    "token": "Agents and tokens",
    "undo": "Changes",
    "verify": "Isolation",
}


class ConsoleHints(Hints):
    def __init__(self, labels: Mapping[str, object] | None = None) -> None:
        self.labels = labels or {}

    def option(self, name: str, value: object = None) -> str:
        label = self.labels.get(name) or pretty_name(name)
        return f"“{label}”" if value is None else f"“{label}: {value}”"

    def command(self, name: str, *arguments: object) -> str:
        if page := PAGES.get(name) or PAGES.get(name.partition(" ")[0]):
            return f"the screen “{page}”"
        return f"the operator's {super().command(name, *arguments)}"
