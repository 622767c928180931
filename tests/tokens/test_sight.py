"""What a token sees and may do follows its own rights, whatever its rank or its SQL."""

import pytest
from django.utils import timezone

from apps.agent import toolkit
from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.console.models import Staff
from apps.console.tokens.models import Token
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR
from apps.core.errors import Refusal
from apps.core.surfaces import Account
from apps.store import installation, taint
from apps.store.records import SessionId
from apps.tables import labels, proposals, queries
from apps.tables.names import ColumnName
from apps.tables.tools import tables as tools
from tests.forms import agree, forms_on
from tests.masks.conftest import label, leaked, outcome, staff  # noqa: F401
from tests.tokens.conftest import revoke

pytestmark = pytest.mark.usefixtures("staff")
FRUIT = ColumnName.parse("hr.staff.fruit")


def seen_by(by):
    return leaked(queries.read_sql("SELECT fruit, tree FROM hr.staff WHERE id = 1", by=by))


def reveal(agent):
    return labels.reveal_column(FRUIT, agent=agent, by=OPERATOR, confirm=agreed)


def test_a_column_is_shown_to_one_agent_and_ends_with_its_token(named):
    one, other = named("one"), named("other")
    workflow.approve_request(labels.reveal_column(FRUIT, by=one, confirm=agreed).pk, by=OPERATOR)
    assert [seen_by(by) for by in (one, other, AGENT)] == [["quince"], [], []]
    reveal("agent")
    labels.mask_column(FRUIT, "other", by=OPERATOR)
    assert [seen_by(by) for by in (one, other, AGENT)] == [["quince"], [], ["quince"]]
    Token.objects.filter(name="one").update(expires_at=timezone.now())
    assert seen_by(named("one")) == []
    reveal("one")
    assert seen_by(one) == ["quince"]
    Staff.objects.update(role="viewer")
    assert seen_by(Token.objects.get(name="one").actor) == []


def test_no_column_is_shown_to_an_agent_that_may_not_have_it(named):
    one = named("one")
    named("shop", apps=["shop"])
    waiting = labels.reveal_column(FRUIT, agent="one", by=Staff.objects.get().actor, confirm=agreed)
    with pytest.raises(Refusal, match="only to see a column itself"):
        labels.reveal_column(FRUIT, agent="agent", by=one, confirm=agreed)
    revoke("one")
    named("one")
    with pytest.raises(Refusal, match="no agent one"):
        workflow.approve_request(waiting.pk, by=OPERATOR)
    Staff.objects.update(role="viewer")
    for agent, why in [("one", "ana does not see"), ("shop", "only shop"), ("ana", "no agent")]:
        with pytest.raises(Refusal, match=why):
            reveal(agent)


def test_the_columns_page_shows_a_column_to_the_chosen_agent_and_masks_it_again(named, console):
    one, admin = named("one"), console("admin")

    def form(button):
        found = forms_on(admin.get("/tables/hr.staff/columns/"))
        return next(f for f in found if f.buttons[0]["text"] == button)

    agree(admin, form("Show for good").send(admin, agent="one"))
    assert (seen_by(one), seen_by(AGENT)) == (["quince"], [])
    form("Mask again").send(admin)
    assert seen_by(one) == []


def test_sight_follows_the_token_and_not_its_rank(named):
    narrow = named("narrow", agent=False, unmasked="internal")
    reader = named("reader", agent=False, owner=None, read_only=True)
    cleared = named("cleared", unmasked="confidential")
    assert [(by.rank, seen_by(by)) for by in (narrow, reader, cleared)] == [
        ("member", []),
        ("viewer", ["quince", "sapote"]),
        ("member", ["quince"]),
    ]


@pytest.mark.parametrize("agent", [True, False])
def test_a_cleared_tokens_sql_is_never_the_owners_even_with_nothing_restricted(named, agent):
    label("hr.staff.tree", "internal")
    by = named("cleared", agent, unmasked="confidential")
    done = queries.write_sql("SELECT current_user::text, fruit FROM hr.staff WHERE id = 1", by=by)
    assert [tuple(row) for row in done.rows] == [("bulkhead_masked", "quince")]
    block = "DO $$ BEGIN PERFORM FROM bulkhead.change; RAISE 'ran as %', current_user; END $$"
    assert "bulkhead_apps" not in outcome(queries.write_sql, block, by=by)


@pytest.mark.parametrize(
    "copy",
    [
        "INSERT INTO hr.log SELECT fruit FROM hr.staff",
        "INSERT INTO hr.log VALUES ('quince'), ('medlar')",
    ],
)
def test_what_a_cleared_agent_copies_or_quotes_is_masked_for_the_others(named, copy):
    queries.write_sql(copy, by=named("cleared", unmasked="confidential"))
    assert queries.read_sql("TABLE hr.log", by=AGENT).masked == ["hr.log.line"]


def test_a_cleared_agents_refused_proposal_quotes_nothing_to_others(named):
    failing = proposals.ProposedSql(sql="UPDATE hr.staff SET id = fruit::int")
    with pytest.raises(Refusal, match="invalid_text_representation"):
        proposals.propose(failing, by=named("cleared", unmasked="confidential"))
    assert leaked(Request.objects.get().summary()) == []


def test_a_cleared_agents_conversation_is_tainted_once_it_reads_a_closed_column(named):
    def after(query, by):
        called = toolkit.current_caller.set(toolkit.Caller(by, SessionId.new()))
        tools.query(query)
        read = taint.highest(installation.current(), toolkit.conversation())
        toolkit.current_caller.reset(called)
        return read

    cleared, closed = named("cleared", unmasked="confidential"), "SELECT s FROM hr.orders s"
    assert after("SELECT line FROM hr.log", cleared) == "internal"
    assert (after(closed, cleared), after(closed, named("plain"))) == ("confidential", "internal")


@pytest.mark.parametrize(
    ("surface", "rights"),
    [
        (Account.AGENT, {}),
        (Account.AGENT, {"apps": ["hr"]}),
        (Account.CONSOLE, {}),
        (Account.CONSOLE, {"agent": False, "owner": None}),
    ],
)
def test_postgresql_refuses_a_read_only_tokens_writes(named, run, settings, surface, rights):
    run("CREATE SEQUENCE hr.numbers")
    by = named("reader", read_only=True, **rights)
    settings.SURFACE = surface
    # Before PostgreSQL 16, a RESET makes a read-only transaction writable.
    for write in ("INSERT INTO hr.log VALUES ('x')", "PERFORM setval('hr.numbers', 9)"):
        for lift in ("", "RESET transaction_read_only; RESET ROLE;"):
            with pytest.raises(Refusal):
                queries.read_sql(f"DO $$ BEGIN {lift} {write}; END $$", by=by)
    assert (run("TABLE hr.log"), run("SELECT last_value FROM hr.numbers")) == ([], [(1,)])
    assert queries.read_sql("SELECT team, fruit FROM hr.staff", by=by).rows[0][0] == "Sales"
