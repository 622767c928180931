"""What agents and tokens did, newest first: calls of tools, and what came by any other route."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from django.urls import reverse

from apps.agent import audit
from apps.console.approvals.models import Request, RequestState
from apps.console.tokens.models import Token
from apps.core.actors import AGENT, Actor
from apps.tables import connections, history
from apps.tables.masks import Mask
from apps.tables.masks.reading import mask_of
from apps.workspace.jobs import runner
from apps.workspace.models import Job

TITLES = {
    "apply_schema": "Apply a schema",
    "add_progress": "Note its progress",
    "ask_for_secret": "Ask for a secret",
    "ask_to_see": "Ask to see a column",
    "briefing": "Read its briefing",
    "call_connector": "Call a connector",
    "change_page": "Refresh or roll back a page",
    "change_table": "Change a table",
    "describe": "Look at the tables",
    "diff": "Look at a change",
    "import_file": "Import a file",
    "label_column": "Label a column",
    "list_changes": "Look at the changes",
    "list_connectors": "Look at the connectors",
    "list_pages": "Look at the pages",
    "list_requests": "Look at its requests",
    "new_app": "Start an app",
    "propose_cleanup": "Propose a cleanup",
    "propose_sync": "Propose a sync",
    "query": "Query",
    "read_file": "Read a file",
    "register_download": "Offer a download",
    "relay_connector": "Open a relay to a connector",
    "remember": "Remember",
    "rewind": "Rewind",
    "submit_code": "Submit code",
    "submit_page": "Submit a page",
    "undo": "Undo",
    "withdraw_download": "Withdraw a download",
    "write": "Write",
    "write_file": "Write a file",
}
_SQL = {"sql", "alteration"}
#: Any other argument may quote a value, as a draft or a note does.
_NAMING = {"action", "app", "change", "column", "label", "name", "path", "request", "table"}
_NAMING |= {"check", "connector", "dry_run", "method", "propose", "revision", "slug", "to"}
_OWN_CHANGES = """
    SELECT id FROM bulkhead.change WHERE actor = ANY (%s::text[]) AND began_at < %s
    ORDER BY id DESC LIMIT %s
"""


@dataclass(frozen=True)
class ActivityEvent:
    at: datetime
    title: str
    outcome: str
    #: A word for what went wrong, if something did.
    fault: str = ""
    arguments: dict[str, str] = field(default_factory=dict)
    session: str = ""
    #: Where to see more: a title and an address.
    link: tuple[str, str] | None = None
    by: str = AGENT.name

    @property
    def listed(self) -> list[tuple[str, str]]:
        """A template would take an argument called `items` for the method."""
        return list(self.arguments.items())


def names() -> list[str]:
    return [AGENT.name, *Token.objects.values_list("name", flat=True)]


def before(moment: datetime, count: int, agent: str = "", *, by: Actor) -> list[ActivityEvent]:
    """Each source gives its newest by index, and what a call names by number is not told twice."""
    mask, wanted = mask_of(by), [agent] if agent else names()
    # A call begins before its change does, so some older ones are needed to tell whose that is.
    calls = list(islice(audit.before(moment, agent), count + 10))
    requests = Request.objects.in_bulk({call.request for call in calls if call.request})
    changes = {call.change for call in calls}
    others = Request.objects.filter(asked_by__in=wanted, asked_at__lt=moment)[:count]
    with connections.reading() as connection:
        undone = history.undone_among(connection, [*changes])
        latest = connection.execute(_OWN_CHANGES, [wanted, moment, count]).fetchall()
        made = [history.change(connection, pk) for (pk,) in latest if pk not in changes]
    events = [
        *(
            _of_call(call, requests.get(call.request), call.change in undone, mask)
            for call in calls
        ),
        *(_of_change(change.masked_by(mask)) for change in made),
        *(_of_request(request) for request in others if request.pk not in requests),
        *(_runs(moment) if AGENT.name in wanted else ()),
    ]
    return sorted(events, key=lambda event: event.at, reverse=True)[:count]


def _of_call(
    call: audit.AgentCall, request: Request | None, is_undone: bool, mask: Mask
) -> ActivityEvent:
    """The record has what the agent was told then. Its request and change are shown as they are."""
    outcome, fault, link = call.outcome, "", None
    if request:
        (outcome, fault), link = _state_of(request), _to_request(request.pk)
    if call.change:
        outcome, link = outcome + " It has been undone." * is_undone, _to_change(call.change)
    if not call.ok:
        # A refusal may quote what the agent had been shown.
        outcome, fault = "It was refused." if mask else call.outcome, "refused"
    title = TITLES.get(call.tool, f"Call “{call.tool}”")
    if call.arguments.get("check") == "true":
        title = title.replace("Submit", "Check")
    arguments = {name: _argument(call, name, mask) for name in call.arguments}
    return ActivityEvent(
        call.at, title, outcome, fault, arguments, call.session or "", link, call.by
    )


def _argument(call: audit.AgentCall, name: str, mask: Mask) -> str:
    text = call.arguments[name]
    if name in _SQL:
        return mask.statement(text)
    is_url = call.tool == "call_connector" or "connector" in call.arguments
    is_name = name in _NAMING and not (name == "path" and is_url)
    return text if is_name or not mask else "…"


def _of_change(change: history.PastChange) -> ActivityEvent:
    title = "Rewind" if len(change.takes_back) > 1 else "Undo" if change.takes_back else "Change"
    outcome = f"It {change.outcome or 'changed no row and no schema'}."
    if change.erased:
        outcome = "What it did is no longer kept."
    elif change.state:
        outcome += f" It was {change.state.replace(' by ', ' by change ')}."
    arguments, link = {"": change.summary} if change.summary else {}, _to_change(change.id)
    return ActivityEvent(
        change.at, title, outcome, "", arguments, change.conversation, link, change.by
    )


def _of_request(request: Request) -> ActivityEvent:
    link = _to_request(request.pk)
    return ActivityEvent(
        request.asked_at, "Ask for approval", *_state_of(request), link=link, by=request.asked_by
    )


def _state_of(request: Request) -> tuple[str, str]:
    """A sentence, and a word for what went wrong."""
    name, title = f"Request {request.pk}", f": {request.title}" if request.title else "."
    match request.state:
        case RequestState.SUBMITTED:
            return f"{name} is being checked.", ""
        case RequestState.REFUSED:
            return request.message, "refused"
        case RequestState.VOID:
            return f"{name} was withdrawn{title}", ""
        case RequestState.APPROVED if not request.decided_by:
            return f"{name} needed no approval{title}", ""
        case RequestState.APPROVED:
            return f"{name} was approved by {request.decided_by}{title}", ""
        case RequestState.REJECTED:
            return f"{name} was rejected by {request.decided_by}{title}", "rejected"
    return f"{name} waits for an admin{title}", "failed" if request.decided_at else ""


def _runs(moment: datetime) -> Iterator[ActivityEvent]:
    """Only each job's latest, or one that runs every minute would bury all else."""
    for name in Job.objects.values_list("name", flat=True):
        link = ("All runs", reverse("workspace:job", args=[name]))
        for run in (run for run in runner.latest(name) if run.slot < moment):
            outcome, fault = f"{run.outcome.capitalize()}.", run.state * run.went_wrong
            yield ActivityEvent(run.slot, f"Run the job {name}", outcome, fault, link=link)


def _to_change(number: int) -> tuple[str, str]:
    return f"Change {number}", reverse("tables:change", args=[number])


def _to_request(number: int) -> tuple[str, str]:
    return f"Request {number}", reverse("approvals:review", args=[number])
