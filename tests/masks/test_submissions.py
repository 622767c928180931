import pytest

from apps.core.surfaces import Database, Role
from apps.tables.tools.tables import read_site_database
from apps.workspace.code_apps import site_tables, submissions
from apps.workspace.code_apps.deploy_requests import DEPLOY
from tests.masks.conftest import MEMBER, VIEWER, leaked, outcome
from tests.workspace.test_app_requests import site_app


@pytest.fixture
def release(login):
    app = site_app("CREATE TABLE votes (choice text, email text, at timestamptz DEFAULT now())")
    release, owner = DEPLOY.prepare(app).details.release, login(Role.OWNER, Database.BRIDGE)
    site_tables.create(owner, release)
    owner.execute(
        "INSERT INTO app_poll.votes VALUES ('tea', 'quince@example.com'), ('tea', NULL), "
        "('milk', 'quince@example.com');"
        "GRANT USAGE ON SCHEMA app_poll TO bulkhead_agent, bulkhead_console;"
        "GRANT SELECT ON app_poll.votes TO bulkhead_agent, bulkhead_console"
    )
    yield release
    owner.execute("DROP SCHEMA app_poll CASCADE")


def test_the_agent_counts_what_visitors_sent_and_gets_no_address(release):
    def read(query):
        return read_site_database(Database.BRIDGE, query, limit=10)

    counted = read(
        "SELECT votes.choice, count(*), count(DISTINCT app_poll.votes.email) "
        "FROM app_poll.votes GROUP BY 1 ORDER BY 1 DESC; -- by choice"
    )
    assert counted.rows == [("tea", 2, 1), ("milk", 1, 1)]
    assert counted.masked == ["app_poll.votes.email"]
    for taken in ("*", "v", "upper(email)", "email::int"):
        assert not leaked(outcome(read, f'SELECT {taken} FROM "app_poll" . votes v')), taken


def test_a_member_sees_what_visitors_sent_and_a_viewer_placeholders(release):
    samples = [submissions.latest(release, release.tables[0], by=by) for by in (VIEWER, MEMBER)]
    assert [(each.count, leaked(each.rows)) for each in samples] == [(3, []), (3, ["quince"])]
