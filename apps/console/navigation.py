"""The sidebar, which follows people's jobs and not Django's list of apps.

Each person is shown the pages whose views would let them in.
"""

from typing import Any, NamedTuple

from django.http import HttpRequest
from django.urls import reverse
from django.utils.module_loading import import_string

from apps.console.pages import actor, may_open


class MenuItem(NamedTuple):
    title: str
    #: The name of a Material Symbol.
    icon: str
    url_name: str
    #: A function of the request: how many things wait there for the person who is looking.
    waiting: str = ""


SIDEBAR = {
    "": [
        MenuItem("Overview", "dashboard", "admin:index"),
        MenuItem(
            "Inbox", "inbox", "approvals:inbox", waiting="apps.console.approvals.views.waiting"
        ),
        MenuItem("Notices", "notifications", "store:notices", waiting="apps.store.views.unread"),
    ],
    "Data": [
        MenuItem("Tables", "table", "tables:index"),
        MenuItem("Import", "upload", "tables:upload"),
        MenuItem("SQL", "terminal", "tables:sql"),
        MenuItem("Syncs", "sync", "connectors:syncs"),
        MenuItem("Cleanup", "auto_delete", "retention:index"),
        MenuItem("Changes", "undo", "tables:changes"),
        MenuItem("Trash", "delete", "tables:trash"),
        MenuItem("Lineage", "account_tree", "store:origins"),
    ],
    "Public site": [
        MenuItem("Pages", "article", "publishing:index"),
        MenuItem("Comments", "forum", "bridge:comments", waiting="apps.bridge.admin.waiting"),
        MenuItem("Traffic", "monitoring", "analytics:traffic"),
        MenuItem("Access", "public", "site:access"),
    ],
    "Agent": [
        MenuItem("Activity", "smart_toy", "agent:activity"),
        MenuItem("Connect an agent", "add_link", "oauth:connect"),
        MenuItem("Agents and tokens", "badge", "tokens:index"),
        MenuItem("Files", "folder", "workspace:files"),
        MenuItem("Memory", "psychology", "workspace:memory"),
        MenuItem("Jobs", "event_repeat", "workspace:jobs"),
        MenuItem("Apps", "apps", "workspace:apps"),
        MenuItem("Spending", "payments", "workspace:spending"),
    ],
    "Connections": [
        MenuItem("Spreadsheets", "grid_on", "spreadsheets:index"),
        MenuItem("Connectors", "cable", "connectors:index"),
        MenuItem("Destinations", "campaign", "notices:index"),
        MenuItem("Secrets", "lock", "connectors:secrets"),
        MenuItem("Connector audit", "receipt_long", "connectors:audit"),
        MenuItem("REST API", "api", "api:explorer"),
    ],
    "Operations": [
        MenuItem("Isolation", "verified_user", "console:isolation"),
        MenuItem("Scheduled jobs", "schedule", "console:jobs"),
        MenuItem("Database sessions", "lock_clock", "sessions:index"),
        MenuItem("Switches", "history", "store:switches"),
        MenuItem("Backups", "backup", "backups:index"),
        MenuItem("Store", "key", "store:namespaces"),
        MenuItem("Staff", "group", "staff:index"),
    ],
}
#: Visited seldom, and so folded away unless the page is in them.
FOLDED = {"Connections", "Operations"}


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    items = (item for section in SIDEBAR.values() for item in section)
    by = actor(request)
    links = {item: link for item in items if may_open(by, link := reverse(item.url_name))}
    above = (link for link in links.values() if link != "/" and request.path.startswith(link))
    here = max(above, key=len, default=request.path)

    def draw(item: MenuItem) -> dict[str, Any]:
        waiting = import_string(item.waiting)(request) if item.waiting else 0
        title = f"{item.title} ({waiting:,})" if waiting else item.title
        return {
            "title": title,
            "icon": item.icon,
            "link": links[item],
            "active": links[item] == here,
        }

    return [
        {"title": name, "items": shown, "collapsible": name in FOLDED}
        for name, section in SIDEBAR.items()
        if (shown := [draw(item) for item in section if item in links])
    ]
