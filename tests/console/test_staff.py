import pytest
from django.urls import reverse

from apps.console import staff
from apps.console.models import Staff
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.errors import NotAllowed, Refusal
from tests.forms import agree
from tests.installation import PASSWORD

ADMIN = Actor("ada", StaffRole.ADMIN)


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
    staff.add_staff("ana", StaffRole.MEMBER, PASSWORD, by=OPERATOR)
    with pytest.raises(Refusal, match=complaint):
        staff.add_staff(name, StaffRole.MEMBER, password, by=OPERATOR)
    assert Staff.objects.count() == 1


def test_an_admin_manages_members_but_not_admins_or_owners(db):
    staff.add_staff("olga", StaffRole.OWNER, PASSWORD, by=OPERATOR)
    staff.add_staff("max", StaffRole.MEMBER, PASSWORD, by=ADMIN)
    for forbidden in (
        lambda: staff.change_staff("max", role=StaffRole.ADMIN, by=ADMIN, confirm=agreed),
        lambda: staff.change_staff("olga", password="taken over now", by=ADMIN, confirm=agreed),
        lambda: staff.add_staff("eve", StaffRole.OWNER, PASSWORD, by=ADMIN),
        lambda: staff.add_staff("eve", StaffRole.VIEWER, PASSWORD, by=AGENT),
    ):
        with pytest.raises(NotAllowed):
            forbidden()


@pytest.mark.parametrize("change", [{"role": StaffRole.ADMIN}, {"active": False}])
def test_the_last_owner_stays(db, change):
    staff.add_staff("olga", StaffRole.OWNER, PASSWORD, by=OPERATOR)
    with pytest.raises(Refusal, match="last owner"):
        staff.change_staff("olga", by=OPERATOR, confirm=agreed, **change)
    assert Staff.objects.filter(role="owner", is_active=True).exists()


def test_the_first_owner_is_made_once(db):
    password = staff.add_first_owner(by=OPERATOR)
    person = Staff.objects.get()
    assert person.role == "owner"
    assert person.check_password(password)
    assert staff.add_first_owner(by=OPERATOR) is None


@pytest.mark.parametrize(
    ("role", "status"), [("viewer", 403), ("member", 403), ("admin", 200), ("owner", 200)]
)
def test_only_admins_and_owners_see_the_staff_list(console, role, status):
    assert console(role).get(reverse("staff:index")).status_code == status


def test_an_owner_who_is_only_invited_does_not_count_as_the_last(db):
    staff.add_staff("olga", StaffRole.OWNER, PASSWORD, by=OPERATOR)
    staff.add_staff("otto", StaffRole.OWNER, None, by=OPERATOR)
    with pytest.raises(Refusal, match="last owner"):
        staff.change_staff("olga", role=StaffRole.ADMIN, by=OPERATOR, confirm=agreed)


def test_nobody_switches_themselves_off(db):
    staff.add_staff("otto", StaffRole.OWNER, PASSWORD, by=OPERATOR)
    olga = staff.add_staff("olga", StaffRole.OWNER, PASSWORD, by=OPERATOR)
    with pytest.raises(Refusal, match="yourself"):
        staff.change_staff("olga", active=False, by=olga.actor, confirm=agreed)


def test_the_console_applies_the_same_rules(console):
    client, eve = console("admin"), staff.add_staff("eve", StaffRole.VIEWER, PASSWORD, by=OPERATOR)
    url = reverse("staff:person", args=[eve.pk])
    assert "valid choice" in client.post(url, {"role": "owner"}).text
    client.post(url, {"role": "member", "email": "eve@example.org"})
    agree(client, client.post(reverse("staff:switch_off", args=[eve.pk])))
    eve.refresh_from_db()
    assert (eve.role, eve.email, eve.is_active) == ("member", "eve@example.org", False)

    olga = staff.add_staff("olga", StaffRole.OWNER, PASSWORD, by=OPERATOR)
    refused = client.post(reverse("staff:person", args=[olga.pk]), {"role": "viewer"})
    assert "Only an owner" in refused.text
    for action in ("switch_off", "switch_on", "reset_password", "reset_device"):
        assert client.post(reverse(f"staff:{action}", args=[olga.pk])).status_code == 403
    assert staff.find("olga").role == "owner"
