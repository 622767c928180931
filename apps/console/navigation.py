"""The Console's screens, and the few of them that the sidebar shows to each role.

Nobody is shown a screen whose view would refuse them.
"""

from functools import cache
from typing import Any, NamedTuple

from django.http import HttpRequest
from django.urls import reverse
from django.utils.module_loading import import_string

from apps.console.pages import actor, may_open
from apps.core.actors import Actor, StaffRole


class Screen(NamedTuple):
    title: str
    #: The name of a Material Symbol.
    icon: str
    url_name: str
    #: What it is for. The search goes by this too.
    purpose: str
    #: The least role whose sidebar has it. Any other sidebar has it while something waits there.
    pinned_for: StaffRole | None = None
    #: A function of the request: how many things wait there for the person who is looking.
    waiting: str = ""


ALL, MEMBERS, ADMINS = StaffRole.VIEWER, StaffRole.MEMBER, StaffRole.ADMIN
SCREENS = {
    "Every day": [
        Screen("Overview", "home", "admin:index", "The team's work at a glance", ALL),
        Screen("Tables", "table", "tables:index", "Rows, columns, views and boards", ALL),
        Screen("Dashboards", "dashboard", "dashboards:index", "Charts for staff", ALL),
        Screen(
            "Questions", "query_stats", "questions:index", "Sums, charts and saved queries", ALL
        ),
        Screen(
            "Inbox",
            "inbox",
            "approvals:inbox",
            "Requests to approve",
            ADMINS,
            "apps.console.approvals.views.waiting",
        ),
        Screen(
            "Notices",
            "notifications",
            "store:notices",
            "What you have been told",
            None,
            "apps.store.views.unread",
        ),
    ],
    "Data": [
        Screen("New table", "add", "tables:new", "Make a table, or paste one"),
        Screen("Import", "upload", "tables:upload", "Upload a CSV or Excel file"),
        Screen("SQL", "terminal", "questions:sql", "Write a query"),
        Screen("Syncs", "sync", "connectors:syncs", "Import from an API regularly"),
        Screen("Cleanup", "auto_delete", "retention:index", "Delete old rows on a schedule"),
        Screen("Changes", "undo", "tables:changes", "History and undo", MEMBERS),
        Screen("Trash", "delete", "tables:trash", "Restore a dropped table"),
        Screen("Lineage", "account_tree", "store:origins", "Where data came from"),
    ],
    "Public site": [
        Screen("Pages", "article", "publishing:index", "Write and publish", MEMBERS),
        Screen(
            "Comments",
            "forum",
            "bridge:comments",
            "Moderate what visitors wrote",
            None,
            "apps.bridge.admin.waiting",
        ),
        Screen("Traffic", "monitoring", "analytics:traffic", "Views and visitors"),
        Screen("Access", "public", "site:access", "Who can open the site"),
    ],
    "Agent": [
        Screen("Activity", "smart_toy", "agent:activity", "What agents have done", MEMBERS),
        Screen("Connect an agent", "add_link", "oauth:connect", "Set up an MCP client"),
        Screen("Agents and tokens", "badge", "tokens:index", "Who may call from outside"),
        Screen("Files", "folder", "workspace:files", "The agent's workspace"),
        Screen("Memory", "psychology", "workspace:memory", "What the agent remembers"),
        Screen("Jobs", "event_repeat", "workspace:jobs", "The agent's scripts"),
        Screen("Apps", "apps", "workspace:apps", "Apps that the agent wrote"),
        Screen("Spending", "payments", "workspace:spending", "What models cost"),
    ],
    "Connections": [
        Screen(
            "Spreadsheets", "grid_on", "spreadsheets:index", "Addresses that a sheet refreshes from"
        ),
        Screen("Connectors", "cable", "connectors:index", "Outside APIs"),
        Screen("Destinations", "campaign", "notices:index", "Slack, Teams, mail and webhooks"),
        Screen("Secrets", "lock", "connectors:secrets", "Keys and passwords"),
        Screen(
            "Connector audit", "receipt_long", "connectors:audit", "Every call to an outside API"
        ),
        Screen("REST API", "api", "api:explorer", "Routes for programs"),
    ],
    "Operations": [
        Screen(
            "Isolation",
            "verified_user",
            "console:isolation",
            "Proof that the site cannot read data",
        ),
        Screen("Scheduled jobs", "schedule", "console:jobs", "What runs by itself"),
        Screen("Database sessions", "lock_clock", "sessions:index", "Who holds a lock"),
        Screen("Switches", "history", "store:switches", "Modes that can be rolled back"),
        Screen("Backups", "backup", "backups:index", "Make, check and restore"),
        Screen("Store", "key", "store:namespaces", "Keys and values"),
        Screen("Staff", "group", "staff:index", "People, roles and invitations", ADMINS),
    ],
}


def screens_for(by: Actor) -> dict[str, list[tuple[Screen, str]]]:
    """By section, each with its address."""
    found = {
        name: [(each, link) for each in section if may_open(by, link := _address(each.url_name))]
        for name, section in SCREENS.items()
    }
    return {name: section for name, section in found.items() if section}


_address = cache(reverse)


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    by, everything = actor(request), _address("console:find")
    links = dict(each for section in screens_for(by).values() for each in section)
    above = (link for link in links.values() if link != "/" and request.path.startswith(link))
    here = max(above, key=len, default=request.path)
    items = [
        {"title": screen.title, "icon": screen.icon, "link": link, "active": link == here}
        for screen, link in links.items()
        if link == here or (screen.pinned_for and by.has(screen.pinned_for))
    ]
    items.append(
        {"title": "All screens", "icon": "menu", "link": everything, "active": here == everything}
    )
    return [{"items": items}]


def waiting(request: HttpRequest) -> list[dict[str, Any]]:
    """The screens on which things can wait for this person, and how many do."""
    screens = (each for section in screens_for(actor(request)).values() for each in section)
    return [
        {
            "title": screen.title,
            "icon": screen.icon,
            "link": link,
            "count": import_string(screen.waiting)(request),
        }
        for screen, link in screens
        if screen.waiting
    ]
