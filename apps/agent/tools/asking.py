"""Tools that ask an admin for something."""

from typing import Annotated, Any, Self

from pydantic import Field

from apps.agent import conversation
from apps.agent.tools.base import Outcome
from apps.console.approvals import asking
from apps.console.approvals.models import Request
from apps.core.actors import AGENT
from apps.core.errors import Refusal
from apps.core.jsonable import jsonable
from apps.core.text import counted
from apps.publishing import manuscripts, outlines
from apps.publishing.page_requests import PUBLISH
from apps.retention import drafts, policies, policy_requests
from apps.retention.preview import preview
from apps.tables import reveal_requests
from apps.tables.names import ColumnName
from apps.workspace import file_masks, files
from apps.workspace.app_requests import DEPLOY
from apps.workspace.code_apps import sources
from apps.workspace.job_requests import JOB
from apps.workspace.jobs import scripts

LISTED = 30


class Asked(Outcome):
    request: int
    state: str
    url: str
    findings: list[str]

    @classmethod
    def of(cls, request: Request, **more: Any) -> Self:
        facts = {"state": request.state, "url": request.url, "findings": request.findings}
        return cls(summary=asking.status(request), request=request.pk, **facts, **more)


class Submitted(Asked):
    slug: str
    notes: list[str]


class Proposed(Asked):
    #: How the sentence was understood.
    policy: dict[str, Any]
    preview: list[str]


class Requests(Outcome):
    requests: list[dict[str, Any]]


def submit_page(
    path: Annotated[str, Field(description="The draft, such as drafts/revenue.md, or a folder.")],
    markdown: Annotated[
        str | None, Field(description="It is saved at `path` first. Leave it out to use the file.")
    ] = None,
) -> Submitted:
    """Draft a public page and ask an admin to publish it. It is the way to show data in public.

    A page is Markdown with YAML front matter: title, slug and comments (true or false). A fenced
    block marked `sql report` is run now and replaced by its result. For a chart, with small groups
    left out: ```sql report chart=bar x=country y=customers min_group=customers:5
    """
    draft = files.inside(path)
    if markdown is not None:
        file_masks.write(path, markdown)
    manuscript = manuscripts.read(draft)
    outline = outlines.of(manuscript)
    request = asking.ask(PUBLISH, manuscript, by=AGENT)
    return Submitted.of(request, slug=outline.slug, notes=outline.notes)


def propose_cleanup(
    sentence: Annotated[
        str, Field(description="As: delete rows from crm.visits older than 90 days every Sunday")
    ],
    column: Annotated[str | None, Field(description="The column that tells a row's age.")] = None,
    timezone: Annotated[str | None, Field(description="If not the installation's.")] = None,
) -> Proposed:
    """Ask an admin for a policy that deletes old rows on a schedule. It deletes nothing yet."""
    draft = drafts.from_sentence(sentence, column=column, timezone=timezone).settled()
    policy = draft.as_policy()
    lines = preview(policy).lines
    request = asking.ask(policy_requests.KIND, draft, by=AGENT)
    return Proposed.of(request, policy=jsonable(policies.as_document(policy)), preview=lines)


def submit_code(
    path: Annotated[str, Field(description="jobs/NAME.py, jobs/NAME.sh or apps/NAME")],
) -> Asked:
    """Ask an admin to approve a scheduled job or to deploy a code app. An edit needs a new request.

    A job begins with a comment such as `# schedule: every Monday at 7am`, in words or cron, and
    may add `# timeout: SECONDS`. In Python, `from apps.tables.client import connect` gives a
    connection. See docs/code-apps.md for apps.
    """
    match files.inside(path).parts[len(files.root().parts) :]:
        case ["jobs", file]:
            return Asked.of(asking.ask(JOB, scripts.read(file), by=AGENT))
        case ["apps", name]:
            return Asked.of(asking.ask(DEPLOY, sources.read(name), by=AGENT))
    raise Refusal(f"{path} is neither a file in jobs/ nor a folder in apps/.")


def ask_to_see(
    column: Annotated[str, Field(description="APP.NAME.COLUMN")],
    reason: Annotated[str, Field(description="Why placeholders will not do, for the admin.")],
    for_good: Annotated[bool, Field(description="In later conversations too.")] = False,
) -> Asked:
    """Ask an admin to show you the values of a masked column, which your provider then gets too.

    Counting, grouping and joining need no values. A restricted column is never shown. After you
    have read one, this conversation can send less through connectors.
    """
    name, by = ColumnName.parse(column), conversation.actor()
    return Asked.of(reveal_requests.reveal(name, by=by, for_good=for_good, reason=reason))


def list_requests(
    request: Annotated[int | None, Field(ge=1, lt=2**63, description="Only this one.")] = None,
) -> Requests:
    """See how your latest requests stand, and why one was rejected. Only an admin decides."""
    own = Request.objects.filter(asked_by=AGENT.name)
    found = [Request.objects.numbered(request)] if request else own[:LISTED]
    listed = [jsonable(each.summary()) | {"url": each.url} for each in found]
    return Requests(summary=f"{counted(len(listed), 'request')}.", requests=listed)
