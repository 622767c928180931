import grp
import json
from types import SimpleNamespace

import pytest

from apps.stack import layout
from apps.stack.checks import last_report
from tests.installation import IS_ROOT, needs_root
from tests.stack.sabotages import SABOTAGES, TABLE

PEOPLE = "id,email\n1,ana@example.com\n2,bo@example.com\n"


@pytest.fixture(scope="module")
def story(stack):
    """Every sabotage at once, then `verify`, `provision` and `verify` again."""
    stack.run("table", "import", "-", "--table", TABLE, "--format", "csv", stdin=PEOPLE)
    pids = stack.pids()
    try:
        for sabotage in SABOTAGES:
            sabotage.do(stack)
        broken = stack.attempt("verify", "--json")
        before = last_report(stack.home)
    finally:
        repaired = stack.run("provision")["repaired"]
    results = before, last_report(stack.home)
    return SimpleNamespace(broken=broken, repaired=repaired, pids=pids, results=results)


def failures(result):
    checks = json.loads(result.stdout)["checks"]
    return {check["name"]: check["detail"] for check in checks if not check["ok"]}


@pytest.mark.parametrize("sabotage", SABOTAGES, ids=lambda sabotage: sabotage.name)
def test_verify_names_the_sabotage(stack, story, sabotage):
    expected = sabotage.findings | (sabotage.if_isolated if IS_ROOT else {})
    for check, words in expected.items():
        assert words.format(root=stack.root) in failures(story.broken).get(check, "it passed")


def test_a_failed_verify_exits_with_an_error_and_the_way_out(story):
    assert story.broken.returncode == 1
    assert json.loads(story.broken.stdout)["ok"] is False
    assert "`bulkhead provision` repairs" in story.broken.stderr


def test_the_console_is_told_of_the_commands_failures_and_of_their_repair(story):
    before, after = story.results
    assert {check.name for check in before.failed} == failures(story.broken).keys()
    assert after.state == "intact"


def test_checks_that_no_sabotage_touches_still_pass(story):
    assert {"services", "privileges in system_db", "console: databases"}.isdisjoint(
        failures(story.broken)
    )


def test_provision_repairs_every_sabotage_without_a_restart(stack, story):
    assert "bulkhead_agent is a member of bulkhead_console." in story.repaired
    assert failures(stack.attempt("verify", "--json")) == {}
    assert stack.pids() == story.pids


def test_a_key_that_two_surfaces_share_is_replaced_and_the_services_restarted(stack):
    site, console = stack.root / "keys/site.key", stack.root / "keys/console.key"
    pid = stack.pid("console")
    site.write_text(console.read_text())
    assert stack.run("provision")["repaired"] == ["The console has the same key as the site."]
    assert site.read_text() != console.read_text()
    assert stack.pid("console") not in {pid, None}


@needs_root
def test_a_service_user_in_another_group_is_named(stack, monkeypatch):
    """Pretended, because every installation on this machine has the same users."""
    extra = SimpleNamespace(gr_name="bulkhead_agent", gr_mem=["bulkhead_site"])
    monkeypatch.setattr(grp, "getgrall", lambda: [extra])
    problems = [difference.problem for difference in layout.user_drift()]
    assert problems == ["bulkhead_site is in the group bulkhead_agent."]
