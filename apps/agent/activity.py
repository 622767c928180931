"""What the agent did, newest first: its calls of tools, and what it did by any other route."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice

from django.urls import reverse

from apps.agent import audit
from apps.console.approvals import workflow
from apps.console.approvals.models import Request, RequestState
from apps.core.actors import AGENT, Actor
from apps.tables import connections, history
from apps.tables.masks import Mask
from apps.tables.masks.reading import mask_of
from apps.workspace.jobs import runner
from apps.workspace.models import Job

TITLES = {
    "apply_schema": "Apply a schema",
    "ask_to_see": "Ask to see a column",
    "call_connector": "Call a connector",
    "change_table": "Change a table",
    "describe": "Look at the tables",
    "diff": "Look at a change",
    "import_file": "Import a file",
    "label_column": "Label a column",
    "list_changes": "Look at the changes",
    "list_connectors": "Look at the connectors",
    "list_requests": "Look at its requests",
    "new_app": "Start an app",
    "propose_cleanup": "Propose a cleanup",
    "propose_sync": "Propose a sync",
    "query": "Query",
    "read_file": "Read a file",
    "register_download": "Offer a download",
    "remember": "Remember",
    "rewind": "Rewind",
    "submit_code": "Submit code",
    "submit_page": "Submit a page",
    "undo": "Undo",
    "write": "Write",
    "write_file": "Write a file",
}
_SQL = {"sql", "alteration"}
#: Any other argument may quote a value, as a draft or a note does.
_NAMING = {"action", "app", "change", "column", "label", "name", "path", "request", "table"}
_NAMING |= {"dry_run", "propose", "to"}
_OWN_CHANGES = """
    SELECT id FROM bulkhead.change WHERE actor = %s AND began_at < %s ORDER BY id DESC LIMIT %s
"""


@dataclass(frozen=True)
class Event:
    at: datetime
    title: str
    outcome: str
    #: A word for what went wrong, if something did.
    fault: str = ""
    arguments: dict[str, str] = field(default_factory=dict)
    session: str = ""
    #: Where to see more: a title and an address.
    link: tuple[str, str] | None = None

    @property
    def listed(self) -> list[tuple[str, str]]:
        """A template would take an argument called `items` for the method."""
        return list(self.arguments.items())


def before(moment: datetime, count: int, *, by: Actor) -> list[Event]:
    mask = mask_of(by)
    # A call begins before its change does, so some older ones are needed to tell whose that is.
    steps = list(islice(audit.before(moment), count + 10))
    events = [
        *(_of_step(step, mask) for step in steps),
        *_changes(moment, count, {step.change for step in steps}, mask),
        *_requests(moment, count, steps),
        *_runs(moment),
    ]
    return sorted(events, key=lambda event: event.at, reverse=True)[:count]


def _of_step(step: audit.Step, mask: Mask) -> Event:
    link = _to_request(step.request) if step.request else None
    link = _to_change(step.change) if step.change else link
    title, fault = TITLES.get(step.tool, f"Call “{step.tool}”"), "" if step.ok else "refused"
    arguments = {name: _argument(step, name, mask) for name in step.arguments}
    # A refusal may quote what the agent had been shown.
    outcome = "It was refused." if mask and not step.ok else step.outcome
    return Event(step.at, title, outcome, fault, arguments, step.session, link)


def _argument(step: audit.Step, name: str, mask: Mask) -> str:
    text = step.arguments[name]
    if name in _SQL:
        return mask.statement(text)
    is_name = name in _NAMING and (name, step.tool) != ("path", "call_connector")
    return text if is_name or not mask else "…"


def _changes(moment: datetime, count: int, told: set[int | None], mask: Mask) -> Iterator[Event]:
    with connections.reading() as connection:
        for (number,) in connection.execute(_OWN_CHANGES, [AGENT.name, moment, count]).fetchall():
            if number not in told:
                yield _of_change(history.change(connection, number).masked_by(mask))


def _of_change(change: history.PastChange) -> Event:
    title = "Rewind" if len(change.takes_back) > 1 else "Undo" if change.takes_back else "Change"
    outcome = f"It {change.outcome or 'changed no row and no schema'}."
    if change.erased:
        outcome = "What it did is no longer kept."
    elif change.state:
        outcome += f" It was {change.state.replace(' by ', ' by change ')}."
    arguments, link = {"": change.summary} if change.summary else {}, _to_change(change.id)
    return Event(change.at, title, outcome, "", arguments, change.conversation, link)


def _requests(moment: datetime, count: int, steps: list[audit.Step]) -> Iterator[Event]:
    for request in Request.objects.filter(asked_by=AGENT.name, asked_at__lt=moment)[:count]:
        if not any(_filed(step, request) for step in steps):
            refused = request.state == RequestState.REFUSED
            outcome = request.message if refused else f"{request}: {request.state}."
            fault, link = "refused" * refused, _to_request(request.pk)
            yield Event(request.asked_at, "Ask for approval", outcome, fault, link=link)


def _filed(step: audit.Step, request: Request) -> bool:
    """A refused call has no request's number, but gives the request's own words."""
    if step.ok or request.state != RequestState.REFUSED:
        return step.request == request.pk
    just_before = timedelta(0) <= request.asked_at - step.at <= timedelta(seconds=workflow.PATIENCE)
    return just_before and step.outcome[:30] == request.message[:30]


def _runs(moment: datetime) -> Iterator[Event]:
    """Only each job's latest, or one that runs every minute would bury all else."""
    for name in Job.objects.values_list("name", flat=True):
        link = ("All runs", reverse("workspace:job", args=[name]))
        for run in (run for run in runner.latest(name) if run.slot < moment):
            outcome, fault = f"{run.outcome.capitalize()}.", run.state * run.went_wrong
            yield Event(run.slot, f"Run the job {name}", outcome, fault, link=link)


def _to_change(number: int) -> tuple[str, str]:
    return f"Change {number}", reverse("tables:change", args=[number])


def _to_request(number: int) -> tuple[str, str]:
    return f"Request {number}", reverse("approvals:review", args=[number])
