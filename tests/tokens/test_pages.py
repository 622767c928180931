import re

from apps.console.accounts.models import Submission
from apps.console.tokens.authentication import authenticate
from apps.console.tokens.models import Token
from tests.forms import agree, form_with


def add_form(client):
    return form_with(client.get("/tokens/add/"), "Add it")


def options(form):
    return {each["name"]: each.get("options") for each in form.inputs}


def test_a_member_adds_an_agent_sees_its_secret_once_and_revokes_it(run, console):
    run("CREATE SCHEMA hr")
    member = console("member")
    form, typed = add_form(member), {"name": "bot", "scope": "some", "apps": "crm"}
    [secret] = re.findall(r"bh_\w+", form.send(member, **typed).text)
    by = authenticate(secret).actor
    assert (by.is_agent, by.apps, by.clearance, by.rank) == (True, {"crm"}, "internal", "member")
    assert secret in form.send(member, **typed).text, "a double click gets the same answer"
    assert secret[3:] not in str(list(Submission.objects.values()))

    listed = member.get("/tokens/")
    assert "Reads and changes crm. Sees open columns only." in listed.text
    assert secret not in listed.text
    agree(member, form_with(listed, "Revoke").send(member))
    assert Token.objects.get().state == "revoked"


def test_the_form_offers_only_what_may_be_given(run, console, named):
    member, admin = options(add_form(console("member"))), options(add_form(console("admin")))
    assert ("owner" in member, member["unmasked"]) == (False, ["internal", "confidential"])
    assert admin["owner"] == ["the-admin", "ana", "the-member"]
    assert console("viewer").get("/tokens/add/").status_code == 403


def test_a_mistake_is_shown_beside_its_field_and_makes_no_token(run, console):
    member = console("member")
    for typed, field in [
        ({"name": "two words"}, "name"),
        ({"name": "staff"}, "name"),
        ({"name": "bot", "scope": "some"}, "apps"),
        ({"name": "bot", "apps": "crm"}, "scope"),
        ({"name": "bot", "unmasked": "confidential"}, "unmasked"),
    ]:
        assert list(add_form(member).send(member, **typed).context["form"].errors) == [field]
    assert not Token.objects.exists()


def test_a_member_neither_sees_nor_revokes_a_colleagues(console, named):
    named("anas-bot")
    member = console("member")
    assert "anas-bot" not in member.get("/tokens/").text
    assert member.post("/tokens/revoke/", {"name": "anas-bot"}).status_code == 404
