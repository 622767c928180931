import pytest
from django.urls import reverse

from apps.console import staff
from apps.console.models import Staff
from apps.core.actors import AGENT, OPERATOR, Actor, Rank
from apps.core.errors import NotAllowed, Refusal
from tests.installation import PASSWORD

ADMIN = Actor("ada", Rank.ADMIN)


def test_staff_add_reads_the_password_from_standard_input(cli):
    added = cli.run(
        "staff", "add", "ana", "--role", "admin", "--password-stdin", stdin="pass phrase 1\r\n"
    )
    assert (added["name"], added["role"]) == ("ana", "admin")
    assert Staff.objects.get().password.startswith("pbkdf2_sha256$")


def test_without_a_terminal_the_password_must_come_from_standard_input(cli):
    assert "--password-stdin" in cli.refusal("staff", "add", "ana")


def test_the_agent_cannot_add_staff(cli):
    message = cli.refusal("--as", "agent", "staff", "add", "x", "--password-stdin", stdin=PASSWORD)
    assert "agent may not" in message
    assert not Staff.objects.exists()


@pytest.mark.parametrize(
    ("name", "password", "complaint"),
    [
        ("ANA", PASSWORD, "that name already"),
        ("Agent", PASSWORD, "Bulkhead's own actions"),
        ("a b", PASSWORD, "valid username"),
        ("luc", "short", "too short"),
        ("luc", "password123", "too common"),
    ],
)
def test_a_bad_name_or_password_is_refused(db, name, password, complaint):
    staff.add("ana", Rank.MEMBER, PASSWORD, by=OPERATOR)
    with pytest.raises(Refusal, match=complaint):
        staff.add(name, Rank.MEMBER, password, by=OPERATOR)
    assert Staff.objects.count() == 1


def test_an_admin_manages_members_but_not_admins_or_owners(db):
    staff.add("olga", Rank.OWNER, PASSWORD, by=OPERATOR)
    staff.add("max", Rank.MEMBER, PASSWORD, by=ADMIN)
    for forbidden in (
        lambda: staff.change("max", role=Rank.ADMIN, by=ADMIN),
        lambda: staff.change("olga", password="taken over now", by=ADMIN),
        lambda: staff.add("eve", Rank.OWNER, PASSWORD, by=ADMIN),
        lambda: staff.add("eve", Rank.VIEWER, PASSWORD, by=AGENT),
    ):
        with pytest.raises(NotAllowed):
            forbidden()


@pytest.mark.parametrize("change", [{"role": Rank.ADMIN}, {"active": False}])
def test_the_last_owner_stays(db, change):
    staff.add("olga", Rank.OWNER, PASSWORD, by=OPERATOR)
    with pytest.raises(Refusal, match="last owner"):
        staff.change("olga", by=OPERATOR, **change)
    assert Staff.objects.filter(role="owner", is_active=True).exists()


def test_the_first_owner_is_made_once(db):
    person, password = staff.add_first_owner(by=OPERATOR)
    assert person.role == "owner"
    assert person.check_password(password)
    assert staff.add_first_owner(by=OPERATOR) is None


@pytest.mark.parametrize(
    ("role", "status"), [("viewer", 403), ("member", 403), ("admin", 200), ("owner", 200)]
)
def test_only_admins_and_owners_see_the_staff_list(console, role, status):
    assert console(role).get(reverse("admin:console_staff_changelist")).status_code == status


def test_the_console_applies_the_same_rules(console):
    client, url = console("admin"), reverse("admin:console_staff_add")
    form = {"username": "eve", "new_password": PASSWORD}
    assert client.post(url, form | {"role": "owner"}).status_code == 403
    assert client.post(url, form | {"role": "viewer"}).status_code == 302
    eve = staff.find("eve")
    assert eve.check_password(PASSWORD)

    client.post(reverse("admin:console_staff_change", args=[eve.pk]), {"role": "member"})
    eve.refresh_from_db()
    assert (eve.role, eve.is_active, eve.check_password(PASSWORD)) == ("member", False, True)
