from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from dataclasses import replace
from datetime import timedelta
from functools import partial

import pytest
from django.db import connections

from apps.agent import conversations, toolkit, wire
from apps.agent.admission import Bearer
from apps.agent.conversations import PAUSE, PREFIX, TAINT_LASTS, CurrentConversation
from apps.console.tokens.actions import create_token, revoke_token
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR, StaffRole
from apps.core.errors import NotAllowed
from apps.core.surfaces import Account
from apps.store import installation, taint
from apps.tables import labels, queries
from apps.tables.catalog import Label
from apps.tables.names import ColumnName
from apps.tables.tools.importing import import_file
from apps.tables.tools.tables import query
from apps.workspace import access, briefing

pytestmark = pytest.mark.usefixtures("db")


def bearer(name="ana-claude", **options):
    """As the MCP server gets it."""
    token = create_token(name, agent=True, **options, by=OPERATOR).token
    sent = Bearer(actor=token.as_agent, issued_at=token.created_at).as_header()
    return Bearer.model_validate_json(sent)


def call(by, function, *arguments):
    context = copy_context()
    context.run(toolkit.current_caller.set, conversations.join(by))
    return context.run(function, *arguments)


def pause(by, length):
    def age(found):
        earlier = {each: at - length for each, at in found.earlier.items()}
        return found.changed(at=found.at - length, earlier=earlier)

    CurrentConversation.update(installation.current(), PREFIX + by.actor.name, age)


def test_a_tool_acts_with_the_tokens_rights():
    by = call(bearer(apps=["crm"], read_only=True), toolkit.actor)
    assert (by.name, by.is_agent, by.apps, by.is_read_only) == ("ana-claude", True, {"crm"}, True)


def test_a_conversation_is_one_tokens_and_lasts_until_it_pauses():
    ana, bo = bearer(), bearer("bo-codex")
    first = call(ana, toolkit.conversation)
    for _ in range(2):
        pause(ana, PAUSE - timedelta(minutes=1))
        assert call(ana, toolkit.conversation) == first
    assert call(bo, toolkit.conversation) != first
    pause(ana, PAUSE)
    assert call(ana, toolkit.conversation) != first


def test_the_briefing_comes_again_for_a_new_chat_or_new_rights(monkeypatch, settings):
    settings.SURFACE, ana = Account.AGENT, bearer()

    def after_listing(by):
        conversations.greet(by)
        return call(by, wire.briefing_beside, "")

    monkeypatch.setattr(briefing, "JUST_NOW", timedelta(minutes=1))
    assert "read and change" in after_listing(ana)
    assert after_listing(ana) == ""
    demoted = ana.model_copy(update={"actor": replace(ana.actor, rank=StaffRole.VIEWER)})
    assert "only read" in after_listing(demoted)
    monkeypatch.setattr(briefing, "JUST_NOW", timedelta())
    assert "only read" in after_listing(demoted)


def test_a_dry_runs_summary_quotes_nothing_that_only_its_agent_may_see():
    cleared = bearer(unmasked="confidential")
    text = "Pay of quince@example.com\n\nn,pay\n1,2\n3,4\n"
    tried = call(cleared, partial(import_file, "a.csv", "a.pay", text, dry_run=True))
    assert ("quince" in str(tried.notes), "quince" in tried.summary) == (True, False)


@pytest.mark.parametrize("name", [".pi/extensions/a.ts", ".mcp.json", "scratch/../.claude/a"])
def test_a_token_writes_nothing_that_a_harness_would_run(name):
    by = bearer().actor
    with pytest.raises(NotAllowed, match="is hidden"):
        access.writable(name, by=by)
    assert access.writable(".memory.md", by=by) != access.writable(name, by=AGENT)


def test_calls_that_come_at_once_begin_one_conversation():
    ana = bearer()

    def join(_):
        with closing(connections["default"]):
            return conversations.join(ana).conversation

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(join, range(8)))) == 1


@pytest.mark.parametrize(("label", "kept"), [("confidential",) * 2, ("internal", "public")])
def test_a_pause_sheds_no_confidential_taint_for_a_week(label, kept):
    ana = bearer()
    call(ana, toolkit.mark_read, label)
    assert call(bearer("bo-codex"), toolkit.highest_read) == "public"
    for _ in range(2):
        pause(ana, PAUSE)
        assert call(ana, toolkit.highest_read) == kept
    pause(ana, TAINT_LASTS)
    assert call(ana, toolkit.highest_read) == "public"


def test_a_renewed_token_begins_a_conversation_and_keeps_the_taint():
    old = bearer()
    call(old, toolkit.mark_read, "confidential")
    first = call(old, toolkit.conversation)
    revoke_token("ana-claude", by=OPERATOR, confirm=agreed)
    new = bearer()
    assert call(new, toolkit.conversation) != first
    assert call(new, toolkit.highest_read) == "confidential"


def test_an_agent_that_sees_confidential_columns_is_taken_to_have_read_them():
    queries.write_sql("CREATE SCHEMA a; CREATE TABLE a.t (n int, pay int)", by=OPERATOR)
    labels.label_column(ColumnName.parse("a.t.pay"), Label.CONFIDENTIAL, by=OPERATOR)
    cleared = bearer(unmasked="confidential")
    assert call(cleared, toolkit.highest_read) == "confidential"
    call(cleared, query, "SELECT pay FROM a.t")
    assert (
        taint.highest(installation.current(), call(cleared, toolkit.conversation)) == "confidential"
    )
