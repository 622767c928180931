import subprocess

import pytest
from django.conf import settings

from apps.console.approvals import workflow
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.surfaces import Account
from apps.publishing.page_requests import PUBLISH
from apps.publishing.page_source import PageSource
from apps.workspace import notes, service
from tests.installation import IS_ROOT, as_user
from tests.workspace.desk import put


def test_a_program_runs_as_the_agent_with_the_rules_and_no_stray_variables(db, cli):
    home = settings.HOME
    put(home, ".memory.md", "- Ana <3 tables\n")
    edited = put(home, "skills/publish/SKILL.md", "---\ndescription: Our own way\n---\n")
    script = 'id -un; pwd; echo "[$TOKEN] [$PROXY]"; cat AGENTS.md; ls . docs; exit 7'
    result = cli.attempt(
        "agent", "run", "--env", "PROXY", "--", "sh", "-c", script, TOKEN="t", PROXY="p"
    )
    user, folder, variables, *rest = result.stdout.splitlines()
    assert (user, folder) == (home.user(Account.AGENT).pw_name, str(home.workspace))
    assert (variables, result.returncode) == ("[] [p]", 7)
    assert {"- Ana <3 tables", "- `skills/publish/SKILL.md`: Our own way"} <= set(rest)
    assert {"apps", "downloads", "drafts", "jobs", "scratch", "uploads", "mcp.md"} <= set(rest)
    assert "You draft and ask; you never decide" in result.stdout
    edited.unlink()


def test_the_mark_in_its_environment_keeps_a_command_from_deciding(db, cli):
    request = workflow.ask(
        PUBLISH, PageSource(texts={"a.md": "# A"}), by=Actor("max", StaffRole.MEMBER)
    )
    script = f"echo $BULKHEAD_AS >&2; bulkhead approve {request.pk}"
    assert "agent\nThe agent may not" in cli.refusal("agent", "run", "--", "sh", "-c", script)
    assert "The agent may not" in cli.refusal("approve", request.pk, BULKHEAD_AS="agent")
    request.refresh_from_db()
    assert request.state == "waiting"


def test_a_missing_program_is_named(db, cli):
    assert "cannot find or run no-such" in cli.refusal("agent", "run", "--", "no-such", "--help")


def test_without_the_service_the_console_says_where_to_look(console):
    with pytest.raises(Refusal, match="bulkhead logs agent"):
        notes.stored_memory()
    assert "bulkhead logs agent" in console("viewer").get("/agent/notes/").text
    assert console("member").get("/").status_code == 200


def test_the_service_offers_only_what_is_marked_for_it():
    assert service.find("apps.workspace.notes.append_memory") is notes.append_memory.__wrapped__
    for name in ("os.system", "apps.workspace.service.find", "apps.workspace.nothing.add"):
        assert service.find(name) is None


@pytest.mark.skipif(not IS_ROOT, reason="only an isolated installation has users to tell apart")
@pytest.mark.parametrize("user", ["bulkhead_console", "bulkhead_site", "bulkhead_nginx"])
def test_no_other_surface_can_look_into_the_workspace(django_db_setup, user):
    listing = subprocess.run(
        ["ls", django_db_setup.workspace], capture_output=True, **as_user(user)
    )
    assert b"Permission denied" in listing.stderr
