import pytest

from apps.console.approvals import workflow
from apps.core.surfaces import Database
from tests.bridge.outages import down
from tests.installation import open_folder
from tests.publishing.conftest import ADMIN, manuscript, publish, report, site


@pytest.fixture
def file():
    with open_folder() as folder:
        (path := folder / "page.md").write_text(manuscript(report()).text)
        path.chmod(0o644)
        yield path


def test_the_operator_publishes_unpublishes_and_rolls_back(crm, cli, file):
    done = cli.run("page", "publish", file)
    assert (done["slug"], done["url"]) == ("news", f"{cli.site_url}/news/")
    live = site()
    assert "Spain" in live["news"]
    assert cli.run("page", "schedule", "news", "weekdays at 7:30am")["cron"] == "30 7 * * 1-5"
    cli.run("page", "unpublish", "news")
    assert site() == {}
    assert cli.run("page", "rollback", "news")["revision"] == 2
    assert site() == live


def test_the_agent_submits_and_reads_but_only_an_admin_approves(crm, cli, file):
    agent = ("--as", "agent", "page")
    assert "Only an admin or owner may approve" in cli.refusal(*agent, "publish", file)
    asked = cli.run(*agent, "submit", file, "--wait", "0")
    assert (asked["slug"], asked["state"]) == ("news", "submitted")
    workflow.check(asked["request"])
    assert site() == {}
    workflow.approve_request(asked["request"], by=ADMIN)
    assert "Spain" in site()["news"]
    assert cli.attempt(*agent, "source", "news").stdout == file.read_text()
    assert [each["revision"] for each in cli.run(*agent, "list")["pages"]] == [1]


def test_the_list_shows_the_backlog_while_site_db_is_down(cli):
    with down(Database.SITE):
        publish("Hello")
        listed = cli.run("page", "list")
    assert (listed["backlog"], listed["pages"][0]["url"]) == (1, None)
