from datetime import timedelta

import pytest
from django.utils import timezone

from apps.console import staff
from apps.console.models import Staff
from apps.console.tokens.actions import create_token, list_tokens, revoke_token
from apps.console.tokens.authentication import NotAuthenticated, actor_named, authenticate
from apps.console.tokens.models import Token
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR
from apps.core.errors import InvalidInput, NotAllowed, NotFound, Refusal

pytestmark = pytest.mark.usefixtures("db")


def person(name, role, apps=None):
    return Staff.objects.create(username=name, role=role, apps=apps).actor


def rights(issued):
    actor = authenticate(issued.secret).actor
    return actor.rank, actor.clearance, actor.apps


@pytest.mark.parametrize(
    ("role", "options", "expected"),
    [
        ("owner", {}, ("admin", "restricted", None)),
        ("admin", {"agent": True}, ("member", "internal", None)),
        ("admin", {"agent": True, "unmasked": "confidential"}, ("member", "confidential", None)),
        ("admin", {"unmasked": "confidential"}, ("member", "confidential", None)),
        ("admin", {"apps": ["crm"]}, ("member", "restricted", {"crm"})),
        ("admin", {"read_only": True}, ("viewer", "restricted", None)),
        ("member", {}, ("member", "confidential", None)),
    ],
)
def test_a_token_has_the_rights_that_it_was_made_with(role, options, expected):
    assert rights(create_token("bot", **options, by=person("ana", role))) == expected


def test_a_token_loses_what_its_owner_loses():
    issued = create_token("bot", apps=["crm", "hr"], by=person("ana", "admin"))
    Staff.objects.update(role="viewer", apps=["crm", "shop"])
    assert rights(issued) == ("viewer", "internal", {"crm"})


@pytest.mark.parametrize(
    "options",
    [
        {"unmasked": "restricted"},
        {"agent": True, "unmasked": "confidential"},
        {"apps": ["hr"]},
        {"owner": "bo"},
    ],
)
def test_a_member_cannot_give_a_token_more_than_they_have(options):
    person("bo", "member")
    with pytest.raises(NotAllowed):
        create_token("bot", **options, by=person("ana", "member", ["crm"]))
    assert not Token.objects.exists()


def test_neither_a_viewer_nor_an_agent_makes_tokens():
    for by in (person("vi", "viewer"), AGENT):
        with pytest.raises(NotAllowed):
            create_token("bot", by=by)


def test_the_secret_is_not_stored():
    issued = create_token("bot", by=OPERATOR)
    assert issued.secret[3:] not in str(Token.objects.values().get()) + repr(issued)


def test_use_is_noted():
    issued = create_token("bot", by=OPERATOR)
    assert issued.token.last_used_at is None
    authenticate(issued.secret)
    assert Token.objects.get().last_used_at is not None


@pytest.mark.parametrize("end", ["revoked", "expired", "owner", "maker"])
def test_a_token_that_has_ended_stays_ended(end):
    person("ana", "member")
    issued = create_token("bot", owner="ana", by=person("boss", "admin"))
    if end == "revoked":
        revoke_token("BOT", by=OPERATOR, confirm=agreed)
    elif end == "expired":
        Token.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    else:
        for active in (False, True):
            name = "ana" if end == "owner" else "boss"
            staff.change_staff(name, active=active, by=OPERATOR, confirm=agreed)
    with pytest.raises(NotAuthenticated):
        authenticate(issued.secret)
    with pytest.raises(Refusal, match="no longer has access"):
        actor_named("bot", as_agent=False)


def test_a_member_sees_and_revokes_only_their_own():
    ana, bo = person("ana", "member"), person("bo", "member")
    create_token("anas", by=ana)
    assert not list_tokens(by=bo)
    with pytest.raises(NotFound):
        revoke_token("anas", by=bo, confirm=agreed)


def test_a_name_is_renewed_only_for_its_owner_and_with_a_new_secret():
    ana = person("ana", "member")
    old = create_token("bot", by=ana)
    with pytest.raises(InvalidInput, match="in use"):
        create_token("bot", by=ana)
    revoke_token("bot", by=ana, confirm=agreed)
    with pytest.raises(InvalidInput, match="history knows"):
        create_token("bot", by=OPERATOR)
    assert authenticate(create_token("bot", by=ana).secret).name == "bot"
    with pytest.raises(NotAuthenticated):
        authenticate(old.secret)


def test_staff_and_tokens_share_no_name():
    create_token("bot", by=person("ana", "member"))
    for name in ("Ana", "agent", "two words"):
        with pytest.raises(InvalidInput):
            create_token(name, by=OPERATOR)
    with pytest.raises(InvalidInput):
        staff.add_staff("Bot", "member", None, by=OPERATOR)


def test_an_agent_cannot_be_taken_for_a_person():
    person("ana", "admin")
    create_token("script", owner="ana", by=OPERATOR)
    as_agent = actor_named("script", as_agent=True)
    assert (as_agent.rank, as_agent.clearance, as_agent.is_agent) == ("member", "internal", True)
    for name in ("ana", "operator"):
        with pytest.raises(Refusal):
            actor_named(name, as_agent=True)


def test_the_command_shows_a_token_once(cli):
    secret = cli.run("token", "create", "bot", "--agent", "--read-only")["token"]
    assert authenticate(secret).actor.is_read_only
    assert secret not in str(cli.run("token", "list"))
    assert cli.run("token", "revoke", "bot")["state"] == "revoked"
