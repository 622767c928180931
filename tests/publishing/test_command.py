import pytest

from apps.console.approvals import checking
from tests.installation import open_folder
from tests.publishing.conftest import manuscript, report, site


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
    cli.run("page", "unpublish", "news")
    assert site() == {}
    assert cli.run("page", "rollback", "news")["revision"] == 2
    assert site() == live


def test_the_agent_submits_and_reads_but_only_the_operator_approves(crm, cli, file):
    agent = ("--as", "agent", "page")
    assert "Only an admin or owner may approve" in cli.refusal(*agent, "publish", file)
    asked = cli.run(*agent, "submit", file, "--wait", "0")
    assert (asked["slug"], asked["state"]) == ("news", "submitted")
    checking.check(asked["request"])
    assert site() == {}
    cli.run("approve", asked["request"])
    assert "Spain" in site()["news"]
    assert cli.attempt(*agent, "source", "news").stdout == file.read_text()
    assert [each["revision"] for each in cli.run(*agent, "list")["pages"]] == [1]
