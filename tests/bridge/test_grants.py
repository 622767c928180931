"""What PostgreSQL lets the site and the agent do, whatever their code tries."""

import pytest
from psycopg.errors import InsufficientPrivilege, InvalidRegularExpression

from apps.bridge.models import Comment, CommentStatus
from apps.core.surfaces import Database, Role

SUBMIT = "INSERT INTO bridge_entry (slug, author, email, body) VALUES ('a', '', '', 'Hello')"
CHANGES = [
    *(
        f"INSERT INTO bridge_entry (slug, author, email, body, {column}) "
        f"VALUES ('a', '', '', 'Hello', '{value}')"
        for column, value in [("status", "approved"), ("queued_by", "olive"), ("id", 1)]
    ),
    f"{SUBMIT} ON CONFLICT (id) DO UPDATE SET status = 'approved'",
    "INSERT INTO bridge_approved_entry (slug, author, body) VALUES ('a', '', 'Hello')",
    "UPDATE bridge_entry SET status = 'approved'",
    "UPDATE bridge_entry SET body = ''",
    "UPDATE bridge_approved_entry SET body = ''",
    "UPDATE bridge_signal SET slug = ''",
    "DELETE FROM bridge_entry",
    "DELETE FROM bridge_approved_entry",
    "DELETE FROM bridge_signal",
    "TRUNCATE bridge_entry",
    "CREATE TABLE mine ()",
]


def allowed(connection, statements):
    """Those of `statements` that were not refused for lack of a privilege."""

    def passes(statement):
        try:
            connection.execute(statement)
        except InsufficientPrivilege:
            return False
        return True

    return list(filter(passes, statements))


@pytest.fixture
def site(login):
    for status in CommentStatus:
        Comment.objects.create(slug="a", body=status, email="z@example.com", status=status)
    return login(Role.SITE, Database.BRIDGE)


def test_the_site_reads_approved_entries_without_their_addresses(site):
    [(entry,)] = site.execute("SELECT to_jsonb(e) FROM bridge_approved_entry e")
    assert entry["body"] == "approved"
    assert set(entry) == {"id", "slug", "author", "body", "created_at", "by_staff"}


def test_the_site_cannot_read_pending_entries_addresses_or_signals(site):
    reads = [
        "SELECT body FROM bridge_entry",
        "SELECT email FROM bridge_entry WHERE status = 'approved'",
        "SELECT count(*) FROM bridge_entry",
        f"{SUBMIT} RETURNING id",
        "SELECT visitor FROM bridge_signal",
    ]
    assert allowed(site, reads) == []


def test_a_condition_of_the_sites_is_never_tried_on_a_pending_entry(site):
    site.execute("SET enable_indexscan = off; SET enable_bitmapscan = off")
    fails_on_a_bracket = "SELECT FROM bridge_approved_entry WHERE 'approved' ~ body"
    Comment.objects.create(slug="a", body="(")
    assert site.execute(fails_on_a_bracket).rowcount == 1
    Comment.objects.update(status=CommentStatus.APPROVED)
    with pytest.raises(InvalidRegularExpression):
        site.execute(fails_on_a_bracket)


def test_the_site_can_submit_but_not_set_a_status_or_change_a_row(site):
    assert allowed(site, [SUBMIT, *CHANGES]) == [SUBMIT]
    assert Comment.objects.get(body="Hello").status == CommentStatus.PENDING


def test_the_agent_reads_entries_but_no_address_and_changes_nothing(login):
    reads = ["SELECT body, status FROM bridge_entry", "SELECT * FROM bridge_signal"]
    others = ["SELECT email FROM bridge_entry", SUBMIT, *CHANGES]
    assert allowed(login(Role.AGENT, Database.BRIDGE), reads + others) == reads


@pytest.mark.parametrize("role", [Role.SITE, Role.AGENT])
def test_neither_can_change_the_mode_or_a_page(login, role):
    statements = [
        "SELECT body FROM site_page",
        "UPDATE site_site SET mode = 'open'",
        "DELETE FROM site_site",
        "UPDATE site_page SET body = ''",
        "INSERT INTO site_download (page_id, name, content) VALUES ('a', 'a.csv', '')",
    ]
    assert allowed(login(role, Database.SITE), statements) == statements[:1]
