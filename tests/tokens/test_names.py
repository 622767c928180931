"""What an agent or a token does carries its name, and ends with it."""

from dataclasses import replace
from datetime import timedelta

import psycopg
import pytest
from django.utils import timezone

from apps.agent import activity, audit
from apps.connectors import access_requests, actions, calling, client
from apps.console import staff
from apps.console.accounts.models import Link
from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.console.models import Staff
from apps.console.tokens import tasks
from apps.console.tokens.actions import create_token
from apps.console.tokens.models import Token
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR
from apps.core.errors import NotAllowed, Refusal
from apps.core.surfaces import Account
from apps.store import installation, notifications
from apps.system.api.audit import AuditSearch
from apps.tables import attempts, connections, proposals, queries, safeguard, undo
from apps.tables.spreadsheets.actions import create_address
from apps.workspace import news
from tests.installation import PASSWORD
from tests.tokens.conftest import revoke

ON_BOTH = pytest.mark.parametrize("surface", [Account.AGENT, Account.CONSOLE])


@pytest.fixture
def items(run):
    run("CREATE TABLE crm.items (id int PRIMARY KEY); INSERT INTO crm.items VALUES (1)")
    return lambda: [id for (id,) in run("SELECT id FROM crm.items ORDER BY 1")]


def insert(number, by):
    return queries.write_sql(f"INSERT INTO crm.items VALUES ({number})", by=by).change


def propose(by, wait=5):
    return proposals.propose(proposals.ProposedSql(sql="DELETE FROM crm.items"), wait, by=by)


def notices_of(name):
    person = Staff.objects.get(username=name).actor
    return [each.title for each in notifications.notices(installation.current(), person)]


@ON_BOTH
def test_an_agent_takes_back_only_what_carries_its_name(items, named, run, settings, surface):
    one, other, program = named("one"), named("other"), named("script", agent=False)
    changes = [insert(2, program)]
    settings.SURFACE = surface
    changes += [insert(3, AGENT), insert(4, other), insert(5, one)]
    made = f"SELECT actor, by_agent FROM bulkhead.change WHERE id >= {changes[0]} ORDER BY id"
    assert run(made) == [
        ("script", False),
        ("agent", True),
        ("other", True),
        ("one", True),
    ]
    for by, change in [
        (one, changes[0]),
        (one, changes[1]),
        (one, changes[2]),
        (AGENT, changes[3]),
    ]:
        with pytest.raises(Refusal, match="only its own"):
            undo.undo(change, by=by)
    with pytest.raises(Refusal, match="only its own"):
        undo.rewind("crm", changes[1], by=one)
    undo.undo(changes[3], by=one)
    assert items() == [1, 2, 3, 4]


def test_the_agents_login_cannot_take_a_persons_name(named, agent_sql):
    named("bot")
    agent_sql.execute("SELECT * FROM bulkhead.open_change(%s, %s, %s, %s)", ["ana", False, "", ""])
    assert agent_sql.execute("SELECT actor, by_agent FROM bulkhead.change").fetchall() == [
        ("agent", True)
    ]
    agent_sql.execute("SET ROLE NONE")
    for name in ("ana", "operator", "bot"):
        agent_sql.execute("SELECT * FROM bulkhead.file_request(%s, %s, %s)", ["page", "", name])
    asked = Request.objects.order_by("pk").values_list("asked_by", "by_agent")
    assert list(asked) == [("agent", True), ("agent", True), ("bot", True)]


def test_typed_sql_can_name_nobody(named, agent_sql):
    named("bot")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="Only Bulkhead"):
        agent_sql.execute("SELECT * FROM bulkhead.open_change('bot', true, '', '')")
    agent_sql.execute("SET ROLE NONE")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="Only Bulkhead"):
        agent_sql.execute("SELECT * FROM bulkhead.file_request('page', '', 'bot')")


def test_a_table_is_only_its_makers_own_work_even_in_one_conversation(run, named):
    one, other = (replace(named(name), conversation="ses_same") for name in ("one", "other"))
    queries.write_sql("CREATE TABLE crm.big AS SELECT generate_series(1, 200) AS n", by=one)

    def losses(by):
        drop = proposals.ProposedSql(sql="DROP TABLE crm.big")
        return attempts.preview(lambda: drop.run(by), lambda: drop, by=by, limit=0).losses

    assert (len(losses(one)), len(losses(other))) == (0, 1)


@pytest.mark.parametrize("end", ["revoked", "renewed", "expired", "owner"])
def test_a_change_under_way_does_not_commit_once_its_token_has_ended(items, named, end):
    bot = named("bot")
    with (  # noqa: PT012
        pytest.raises(Refusal, match="bot has ended"),
        connections.changing(bot, "Add one", masked=True) as change,
    ):
        change.connection.execute("INSERT INTO crm.items VALUES (2)")
        if end == "expired":
            Token.objects.update(expires_at=timezone.now())
        elif end == "owner":
            Staff.objects.update(is_active=False)
        else:
            revoke("bot")
            if end == "renewed":
                named("bot")
    assert items() == [1]


def test_postgresql_opens_no_change_for_a_read_only_token(items, named):
    reader = named("reader", read_only=True)
    with pytest.raises(Refusal, match="reader is read-only"):
        insert(2, replace(reader, rank=AGENT.rank, is_read_only=False))


def test_a_proposal_is_applied_in_its_agents_name(items, named, console):
    request = propose(named("bot"))
    assert (request.state, request.asked_by, request.by_agent) == ("waiting", "bot", True)
    done = workflow.approve_request(request.pk, by=OPERATOR).message
    viewer, change = console("viewer"), done.split()[-1].rstrip(".")
    assert items() == []
    for address in (request.get_absolute_url(), "/inbox/decided/", f"/changes/{change}/"):
        assert "ana&#x27;s agent" in viewer.get(address).text, address


@pytest.mark.parametrize("end", ["revoked", "expired", "owner"])
def test_a_tokens_requests_end_with_it(items, named, end):
    bot, others = named("bot"), propose(named("other", owner=None))
    request, unchecked = propose(bot), propose(bot, wait=0)
    if end == "revoked":
        revoke("bot")
    elif end == "owner":
        staff.change_staff("ana", active=False, by=OPERATOR, confirm=agreed)
    else:
        Token.objects.filter(name="bot").update(expires_at=timezone.now())
        with pytest.raises(Refusal, match="no longer has access"):
            workflow.approve_request(request.pk, by=OPERATOR)
        tasks.follow_expiry()
        named("bot")
    workflow.check(unchecked.pk)
    states = dict(Request.objects.values_list("pk", "state"))
    assert states == {others.pk: "waiting", request.pk: "void", unchecked.pk: "refused"}


@pytest.mark.parametrize("agent", [True, False])
def test_one_token_that_fills_the_inbox_does_not_stop_another(items, named, agent):
    waiting = (Request(state="waiting", asked_by="one") for _ in range(workflow.MAX_WAITING))
    one = named("one", agent)
    Request.objects.bulk_create(waiting)
    with pytest.raises(Refusal, match="requests of one wait"):
        propose(one)
    assert propose(named("other")).state == "waiting"


def test_an_agent_hears_of_its_own_setbacks_and_a_programs_owner_of_those(items, named):
    bot, other = named("bot"), named("other")
    for by in (bot, named("script", agent=False)):
        workflow.reject_request(propose(by).pk, f"No, {by.name}.", by=OPERATOR)
    told = [news.take(by, lambda request: "mcp") for by in (other, AGENT, bot)]
    assert [[text.split(". ")[-1] for text in each] for each in told] == [[], [], ["No, bot."]]
    assert [title.split(":")[0] for title in notices_of("ana")] == ["Rejected"]


def test_activity_names_each_agent_and_can_be_narrowed_to_one(items, named, console):
    insert(2, named("bot"))
    named("big-bot")
    for name in ("bot", "big-bot", "agent"):
        audit.record("query", {}, timezone.now(), "1 row.", by=name, ok=True)

    def seen(agent):
        return [(e.by, e.title) for e in activity.before(timezone.now(), 4, agent, by=OPERATOR)]

    assert [by for by, _ in seen("")] == ["agent", "big-bot", "bot", "bot"]
    assert seen("bot") == [("bot", "Query"), ("bot", "Change")]
    assert {by for by, _ in seen("agent")} == {"agent"}
    viewer = console("viewer")
    assert "ana&#x27;s agent" in viewer.get("/agent/activity/?agent=bot").text
    assert viewer.get("/agent/activity/?agent=%00").status_code == 404


@ON_BOTH
def test_a_named_agent_has_the_agents_connectors_and_its_name_is_audited(
    named, connect, upstream, settings, surface
):
    shared, consoles, bot = connect(), connect(surfaces=["console"]), named("bot")
    reader = named("reader", read_only=True)
    calling.call_connector(shared, "GET", "/users", by=AGENT)
    settings.SURFACE = surface
    assert calling.call_connector(shared, "GET", "/users", by=bot).status == 200
    with client.http_client(bot) as http:
        assert http.get(f"/call/{consoles}/users").status_code == 403
    with pytest.raises(NotAllowed, match="read-only"):
        calling.call_connector(shared, "GET", "/users", by=reader)
    with client.http_client(reader) as http:
        assert http.get(f"/call/{shared}/users").status_code == 403
    own = actions.search_audit(AuditSearch(connector=shared), by=bot).entries
    assert ([(e.who, e.surface) for e in own], len(upstream.seen)) == ([("bot", "agent")], 2)
    settings.SURFACE = Account.CONSOLE
    access_requests.collect()
    assert Request.objects.filter(subject__contains=f":{consoles}:").get().asked_by == "bot"


def test_a_first_use_is_never_filed_in_a_persons_name(named, connect):
    name = connect(surfaces=[])
    with client.http_client(replace(AGENT, name="ana")) as http:
        http.get(f"/call/{name}/users")
    access_requests.collect()
    assert set(Request.objects.values_list("asked_by", flat=True)) == {"agent"}


def test_demoting_an_admin_ends_what_they_made_for_others_and_masks_their_agent(named):
    boss, asked = Staff.objects.create(username="boss", role="admin").actor, []
    create_token("for-ana", owner="ana", by=boss)
    create_token("own", agent=True, unmasked="confidential", by=boss)
    staff.change_staff("boss", "admin", by=OPERATOR, confirm=asked.append)
    assert (asked, Token.objects.live().count()) == ([], 2)
    staff.change_staff("boss", "member", by=OPERATOR, confirm=asked.append)
    assert "for-ana" in asked[0]
    assert [(t.name, t.actor.clearance) for t in Token.objects.live()] == [("own", "internal")]


def test_the_owner_is_warned_once_a_week_before_a_token_in_use_expires(named):
    now = timezone.now()
    for name, used, left in [("used", now, 6), ("idle", None, 6), ("later", now, 8)]:
        named(name)
        times = {"created_at": now - timedelta(90), "expires_at": now + timedelta(left)}
        Token.objects.filter(name=name).update(last_used_at=used, **times)
    tasks.follow_expiry()
    tasks.follow_expiry()
    day = timezone.localtime(now + timedelta(6)).date()
    assert notices_of("ana") == [f"The token used expires on {day}"]


def test_a_token_makes_no_token(named):
    with pytest.raises(NotAllowed, match="outlast"):
        create_token("child", owner="ana", by=named("script", agent=False, owner=None))


def test_a_programs_large_loss_goes_through_and_is_announced(named, run):
    run("CREATE TABLE crm.a AS SELECT generate_series(1, 200) n; CREATE TABLE crm.b AS TABLE crm.a")
    boss = Staff.objects.create(username="boss", role="admin").actor
    safeguard.announce()
    queries.write_sql("DELETE FROM crm.a", by=boss)
    change = queries.write_sql("DELETE FROM crm.b", by=named("script", agent=False)).change
    safeguard.announce()
    assert notices_of("boss") == [
        f"Change {change}, by script, deletes or overwrites 200 of the 200 rows of crm.b"
    ]


@pytest.mark.parametrize("how", ["link", "command"])
def test_a_reset_ends_what_whoever_had_the_password_could_have_made(named, how):
    named("given")
    ana = staff.change_staff("ana", "admin", password=PASSWORD, by=OPERATOR, confirm=agreed).actor
    create_token("made", by=ana)
    address = create_address(query="SELECT 1 AS n", by=ana).address
    staff.invite_staff("friend", "member", by=ana)
    if how == "link":
        secret = staff.reset_password("ana", by=OPERATOR).url.partition("#")[2]
        with pytest.raises(Refusal, match="too short"):
            staff.redeem_link(secret, "short")
        assert Token.objects.live().count() == 2
        staff.redeem_link(secret, f"new {PASSWORD}")
    else:
        staff.change_staff("ana", password=f"new {PASSWORD}", by=OPERATOR, confirm=agreed)
    address.refresh_from_db()
    assert [token.name for token in Token.objects.live()] == ["given"]
    assert (address.state, Link.objects.count()) == ("revoked", 0)
    assert notices_of("ana") == ["The token made was revoked"]


def test_a_password_of_ones_own_choosing_ends_no_token_and_says_so(named):
    ana = Staff.objects.get().actor
    staff.change_own_password(PASSWORD, by=ana)
    assert notices_of("ana") == []
    create_token("made", by=ana)
    staff.change_own_password(f"new {PASSWORD}", by=ana)
    assert Token.objects.live().count() == 1
    assert notices_of("ana") == ["The tokens that you made still work after your new password"]
