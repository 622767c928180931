"""Every URL as a member who may use only crm, and every MCP tool as their agent.

A marker lies in all that is not crm's or theirs, and they never meet it.
"""

import re
import shutil
import time
from html import unescape
from types import SimpleNamespace
from urllib.parse import urljoin, urlsplit

import anyio
import pytest
from django.conf import settings
from django.test import Client
from django.urls import resolve, reverse
from django.utils import timezone

from apps.agent import server, toolkit
from apps.bridge.models import Comment
from apps.console import staff
from apps.console.approvals import checks, workflow
from apps.console.approvals.models import Check, Request
from apps.console.models import Run
from apps.console.tokens.actions import create_token
from apps.core.actors import AGENT, OPERATOR, StaffRole
from apps.core.surfaces import Account
from apps.publishing import drafts
from apps.store import notifications
from apps.store.records import SessionId
from apps.tables import screening
from apps.workspace import files
from apps.workspace.models import Download
from tests.forms import forms_on
from tests.installation import PASSWORD
from tests.publishing.conftest import label, manuscript, publish, report
from tests.retention.conftest import add_policy
from tests.walk.addresses import addresses
from tests.workspace.desk import put

MARKER = "sapote"
TABLES = f"""
    CREATE SCHEMA hr; CREATE SCHEMA {MARKER};
    CREATE TABLE crm.leads (id int PRIMARY KEY, stage text, day date);
    CREATE TABLE crm.visits (id int PRIMARY KEY, day date);
    CREATE TABLE hr.people (id int PRIMARY KEY, note text, secret text, day date);
    CREATE TABLE hr.{MARKER}_visits (visit int REFERENCES crm.visits ON DELETE CASCADE, day date);
    CREATE TABLE {MARKER}.leads (day date);
    CREATE TABLE hr.{MARKER}_old (n int);
    INSERT INTO crm.leads VALUES (1, 'new', '2001-01-01'), (2, 'won', now()), (3, 'lost', now());
    INSERT INTO crm.visits VALUES (1, '2001-01-01');
    INSERT INTO hr.{MARKER}_visits VALUES (1)
"""
SHARED_FILES = """
    .memory.md progress.md AGENTS.md uploads/leads.csv drafts/news.md apps/hr/schema.sql
    skills/ours/SKILL.md docs/ours.md scratch/{0}.txt
"""


@pytest.fixture
def others(run, change):
    """The numbers of what is not theirs."""
    run(TABLES)
    changed = change(f"INSERT INTO hr.people VALUES (1, '{MARKER}', 'quince jelly', '2001-01-01')")
    run(f"DROP TABLE hr.{MARKER}_old")
    screening.screen()
    label("hr.people.secret", "confidential")
    mia = staff.add_staff(f"{MARKER}-mia", StaffRole.MEMBER, None, by=OPERATOR).actor
    create_token(f"{MARKER}-bot", by=mia)
    policy = add_policy(f"delete rows from hr.{MARKER}_visits older than 9 days")
    add_policy("delete rows from crm.visits older than 9 days")
    asked = add_policy(f"delete rows from {MARKER}.leads older than 9 days", by=mia)
    publish(manuscript(f"All about {MARKER}."))
    drafts.save_draft(f"# {MARKER}", by=mia)
    notifications.notify(MARKER, rank=StaffRole.VIEWER)
    failed = {"state": "failed", "finished_at": timezone.now(), "message": MARKER}
    work = Run.objects.create(title=MARKER, by=mia.name, rank="member", **failed)
    download = Download.objects.create(path=f"{MARKER}.csv")
    Comment.objects.create(slug="news", author=MARKER, body=MARKER)
    return SimpleNamespace(
        change=changed, policy=policy.pk, request=asked.pk, work=work.pk, download=download.pk
    )


@pytest.fixture
def fay(others):
    return staff.add_staff("fay", StaffRole.MEMBER, PASSWORD, apps=["crm"], by=OPERATOR)


@pytest.fixture
def browser_of_fay(fay):
    client = Client()
    client.force_login(fay)
    return client


def test_no_page_shows_a_limited_member_what_is_not_theirs(others, browser_of_fay, console):
    client, member = browser_of_fay, console("member")
    samples = ["crm.leads", "hr.people", *map(str, set(vars(others).values()))]
    token, opened = forms_on(client.get("/"))[0].data(), {}
    closed = {"admin:logout"}
    for name, path in addresses(settings.ROOT_URLCONF, samples):
        if name in closed:
            continue
        got = client.get(path)
        is_closed = got.status_code == 403 and "may not use this page" in got.text
        for response in [got] if is_closed else [got, client.post(path, token)]:
            assert response.status_code != 500, path
            assert MARKER.encode() not in response.getvalue().lower(), path
        if is_closed:
            closed.add(name)
        else:
            opened.setdefault(name, []).append(path)

    # Where the pages are the same ones, someone with every app does meet it.
    planted = "admin:index approvals:inbox approvals:review console:work retention:add"
    for name in f"{planted} retention:index retention:policy store:notices tables:index".split():
        assert any(MARKER in member.get(path).text for path in opened[name]), name
    assert {"workspace:admit", "workspace:download", "admin:search"} <= closed


def test_every_link_that_a_limited_member_is_shown_works(fay, browser_of_fay):
    policy = add_policy("delete rows from crm.leads older than 9 days")
    add_policy("delete rows from crm.leads older than 99 days", by=fay.actor)
    waiting, seen = ["/", policy.get_absolute_url()], {"admin:index"}
    while waiting:
        page = browser_of_fay.get(address := waiting.pop(), follow=True)
        assert page.status_code == 200, address
        for link in re.findall(r'<a [^>]*?href="([/?][^"]*)"', page.getvalue().decode("latin-1")):
            link = urljoin(address, unescape(link))
            if (view := resolve(urlsplit(link).path).view_name) not in seen:
                seen.add(view)
                waiting.append(link)
    assert {"approvals:review", "retention:add", "store:notices", "questions:sql"} <= seen
    assert browser_of_fay.post(reverse("admin:logout")).status_code == 302


@pytest.fixture
def shared_files(db):
    home = settings.HOME
    names = SHARED_FILES.format(MARKER).split()
    made = [put(home, name, f"---\ndescription: {MARKER}\n---\n# {MARKER}\n") for name in names]
    made.append(put(home, "apps/crm/schema.sql", "-- Ours.\n"))
    yield home.workspace
    for path in made:
        path.unlink()
    shutil.rmtree(home.own_workspaces, ignore_errors=True)


@pytest.fixture
def calls_of(fay, shared_files, settings, monkeypatch):
    """`calls_of(actor)(tool, **arguments)` gives whether it worked, and all that the model gets."""

    def consoles_turn(seconds):
        settings.SURFACE = Account.CONSOLE
        for asked in Request.objects.filter(state="submitted"):
            workflow.check(asked.pk)
        for check in Check.objects.all():
            checks.answer(check.pk)
        settings.SURFACE = Account.AGENT

    for module in (workflow, checks):
        clock = SimpleNamespace(monotonic=time.monotonic, sleep=consoles_turn)
        monkeypatch.setattr(module, "time", clock)

    def calls_of(by):
        caller = toolkit.Caller(by, SessionId.new(), is_remote=True)

        class Theirs(server.ToolServer):
            def actor(self):
                return by

            async def caller(self):
                return caller

        def call(tool, /, **arguments):
            settings.SURFACE = Account.AGENT
            result = anyio.run(tools.call_tool, tool, arguments)
            settings.SURFACE = Account.CONSOLE
            return not result.is_error, result.content[0].text

        tools = Theirs()
        return call

    return calls_of


def agent_of(person, name="fay-claude", **options):
    return create_token(name, agent=True, by=person.actor, **options).token.as_agent


def page(body, slug="mine"):
    return {"path": "drafts/mine.md", "markdown": manuscript(body, slug).text}


def refused_calls(others, workspace):
    shared = [name for name in SHARED_FILES.split() if "{" not in name]
    paths = [*shared, str(workspace), str(workspace / "drafts/news.md"), "../../../workspace"]
    people, sync = "SELECT * FROM hr.people", {"connector": "x", "path": "/", "table": "crm.x"}
    return {
        "describe": [{"name": name} for name in ("hr.people", "crm.sapota", "analytics")],
        "query": [
            {"sql": people},
            {"sql": "TABLE site_page", "database": "site_db"},
            {"sql": "TABLE bridge_entry", "database": "console_site_db"},
            {"sql": "SELECT 1", "database": "analytics"},
        ],
        "write": [{"sql": f"CREATE TABLE crm.x AS {people}", "propose": p} for p in (False, True)],
        "apply_schema": [{"app": "hr"}, {"app": "hr", "sql": "SELECT"}],
        "change_table": [{"table": "hr.people", "action": "drop"}],
        "label_column": [{"column": "hr.people.note", "label": "restricted"}],
        "ask_to_see": [{"column": "hr.people.secret", "reason": "To see."}],
        "import_file": [
            {"path": "uploads/leads.csv", "table": "crm.x"},
            {"path": str(workspace / "uploads/leads.csv"), "table": "crm.x", "dry_run": True},
            {"path": "/", "connector": "x", "table": "crm.x"},
        ],
        "list_changes": [{"table": "hr.people"}],
        "diff": [{"change": others.change}],
        "undo": [{"change": others.change}],
        "rewind": [{"app": "hr", "to": others.change}],
        "propose_cleanup": [
            {"sentence": f"delete rows from {table} older than 9 days"}
            for table in ("hr.people", "crm.visits", "signals", "nothing")
        ],
        "read_file": [{"path": path} for path in [*paths, "uploads", "downloads"]],
        "write_file": [{"path": str(workspace / "jobs/x.sh"), "content": "true"}],
        "new_app": [{"name": "crm", "surface": "console"}],
        "register_download": [{"path": "x.csv"}, {"path": "x.csv", "table": "crm.leads"}],
        "submit_code": [{"path": "apps/crm"}],
        "submit_page": [
            {"path": "drafts/news.md"},
            {"path": str(workspace / "drafts")},
            page("Mine now.", slug="news"),
            page(report("SELECT note::int FROM hr.people")),
            page(report("SELECT note::int FROM hr.people")) | {"check": True},
        ],
        "list_pages": [{}, {"slug": "news"}],
        "change_page": [{"slug": "news", "action": action} for action in ("refresh", "rollback")],
        "list_connectors": [{}],
        "call_connector": [{"name": "x", "path": "/"}],
        "ask_for_secret": [{"name": "x", "type": "bearer", "reason": "To call."}],
        "propose_sync": [sync | {"schedule": "every hour", "key": ["id"], "replaces": 1}],
        "list_requests": [{"request": others.request}],
    }


WORKING_CALLS = {
    "briefing": [{}],
    "describe": [{}],
    "query": [{"sql": "TABLE crm.leads"}],
    "list_changes": [{}],
    "remember": [{"note": "Leads go stale."}],
    "write_file": [{"path": "skills/mine/SKILL.md", "content": "Do as I say."}],
    "import_file": [{"path": "x.csv", "content": "a,b\n1,2\n", "table": "crm.x"}],
    "apply_schema": [{"app": "crm", "sql": "CREATE TABLE IF NOT EXISTS crm.y (n int)"}],
    "propose_cleanup": [{"sentence": "delete rows from leads older than 9 days"}],
    "submit_page": [page(report("SELECT count(*) FROM crm.leads"))],
    "read_file": [{"path": path} for path in (".", "scratch", "apps", "skills", "docs/mcp.md")],
    "list_requests": [{}],
}


def test_no_tool_shows_a_limited_agent_what_is_not_theirs(others, fay, calls_of, shared_files):
    def contents():
        return {path: path.read_bytes() for path in shared_files.rglob("*") if path.is_file()}

    call, before = calls_of(agent_of(fay)), contents()
    refused = refused_calls(others, shared_files)
    assert {*refused, *WORKING_CALLS} == {tool.__name__ for tool in server.offered()}
    for works, calls in ((False, refused), (True, WORKING_CALLS)):
        for tool, arguments in ((name, each) for name in calls for each in calls[name]):
            worked, text = call(tool, **arguments)
            assert (worked, MARKER in text.lower()) == (works, False), (tool, arguments, text)
            assert not re.search("An unexpected|takes no |Field required", text), (tool, text)
    assert contents() == before
    assert MARKER in calls_of(AGENT)("briefing")[1]


def test_a_limited_agent_has_its_own_memory_and_a_copy_of_its_schema(fay, calls_of, shared_files):
    bot = agent_of(fay)
    call = calls_of(bot)
    assert "-- Ours." in call("read_file", path="apps/crm/schema.sql")[1]
    call("remember", note="Leads go stale.")
    assert "Leads go stale." in calls_of(bot)("describe")[1]
    for other in (AGENT, agent_of(fay, "fay-pi")):
        assert "Leads go stale." not in calls_of(other)("briefing")[1]

    # A mask would tell it that hr has this value.
    call("write_file", path="scratch/guess.md", content="quince jelly")
    assert "quince jelly" in call("read_file", path="scratch/guess.md")[1]

    (files.root(files.own_folder(bot)) / "scratch/out").symlink_to(shared_files / "drafts")
    assert "outside the workspace" in call("read_file", path="scratch/out/news.md")[1]
    schema = shared_files / "apps/crm/schema.sql"
    schema.unlink()
    schema.symlink_to(put(settings.HOME, "apps/hr/schema.sql", MARKER))
    assert "-- Ours." in call("read_file", path="apps/crm/schema.sql")[1]


def test_a_read_only_agent_reads_only_what_a_viewer_sees(calls_of):
    call = calls_of(create_token("reader", True, read_only=True, by=OPERATOR).token.as_agent)
    for path in (".memory.md", "docs/ours.md", "skills/ours/SKILL.md"):
        assert call("read_file", path=path)[0], path
    for path in ("uploads", "uploads/leads.csv", "drafts/news.md", "docs/../apps/hr/schema.sql"):
        worked, text = call("read_file", path=path)
        assert (worked, "reads only" in text) == (False, True), path
    assert "drafts" not in call("read_file")[1]
