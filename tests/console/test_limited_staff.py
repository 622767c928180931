"""Staff who may use only some apps. tests/walk/test_limited.py looks for what they must not see."""

import pytest
from django.urls import reverse

from apps.console import staff, work
from apps.console.models import Run, Staff
from apps.core.actions import agreed
from apps.core.actors import OPERATOR, StaffRole
from apps.core.errors import InvalidInput, NotFound
from apps.retention import actions as policies
from apps.store import installation, notifications
from tests.console.test_work import greet
from tests.retention.conftest import add_policy, run_policy


@pytest.fixture
def fay(db):
    return staff.add_staff("fay", StaffRole.MEMBER, None, apps=["crm"], by=OPERATOR)


def change(**changes):
    return staff.change_staff("fay", **changes, by=OPERATOR, confirm=agreed)


def test_the_commands_limit_someone_and_lift_the_limit(cli):
    invited = cli.run("staff", "invite", "fay", "--app", "Shop", "--app", "crm")
    assert invited["apps"] == ["crm", "shop"]
    assert "--all-apps" in cli.refusal("staff", "change", "fay", "--role", "admin")
    changed = cli.run("staff", "change", "fay", "--role", "admin", "--all-apps")
    assert (changed["role"], changed["apps"]) == ("admin", None)


def test_a_change_of_something_else_keeps_the_limit(fay):
    assert change(role=StaffRole.VIEWER, email="fay@example.org").apps == ["crm"]
    for wrong in ({"role": StaffRole.ADMIN}, {"apps": []}, {"apps": ["hr"], "all_apps": True}):
        with pytest.raises(InvalidInput):
            change(**wrong)
    with pytest.raises(InvalidInput, match="An owner has every app"):
        staff.add_staff("olga", StaffRole.OWNER, None, apps=["crm"], by=OPERATOR)
    assert list(Staff.objects.values_list("role", "apps")) == [("viewer", ["crm"])]


def test_the_staff_pages_set_apps_and_never_open_all_by_a_slip(run, console):
    run("CREATE SCHEMA hr")
    owner, person = console("owner"), {"name": "fay", "role": "member"}
    invite = reverse("staff:invite")
    assert "or tick none" in owner.post(invite, person | {"apps": ["crm"]}).text
    owner.post(invite, person | {"is_limited": "some", "apps": ["crm"]})
    page = staff.find("fay").get_absolute_url()
    assert "Member of crm" in owner.get(page).text
    seen = owner.get(page).context["seen"]
    assert "Tick at least one" in owner.post(page, person | {"is_limited": "some"}).text
    promotion = {"role": "admin", "is_limited": "some", "apps": ["crm"]}
    assert "Choose that, or a lower role" in owner.post(page, promotion).text
    owner.post(page, person | {"is_limited": "some", "apps": ["hr"]})
    assert "now member of hr" in owner.post(page, person | {"seen": seen}).text
    assert staff.find("fay").apps == ["hr"]
    owner.post(page, person | {"apps": ["hr"]})
    assert staff.find("fay").apps is None


def test_work_keeps_the_limits_of_whoever_started_it(fay, monkeypatch):
    started, actors = work.start("Greet", greet, by=fay.actor, name="Ana"), []
    done = work.WorkResult("Done.")
    monkeypatch.setattr(work, "import_string", lambda _: lambda by, **_: actors.append(by) or done)
    work.perform(started.pk)
    assert actors == [fay.actor]


@pytest.mark.parametrize("changed", [{"apps": ["hr"]}, {"role": "viewer"}, {"active": False}])
def test_work_is_not_done_on_rights_that_have_ended(fay, changed):
    started = work.start("Greet", greet, by=fay.actor, name="Ana")
    change(**changed)
    work.perform(started.pk)
    started.refresh_from_db()
    assert (started.state, "fay" in started.message) == ("failed", True)


def test_what_was_theirs_under_other_apps_goes_out_of_sight(fay):
    def in_sight(person):
        notices = notifications.notices(installation.current(), person.actor)
        return Run.objects.visible_to(person.actor).count(), [each.title for each in notices]

    work.start("Greet", greet, by=fay.actor, name="Ana")
    notifications.notify("For fay", to="fay")
    notifications.notify("For all", rank=StaffRole.VIEWER)
    assert in_sight(change(apps=["crm", "hr"])) == (1, ["For fay"])
    assert in_sight(change(apps=["hr"])) == (0, [])


def test_they_run_and_pause_a_policy_until_another_app_depends_on_its_table(fay, run):
    run("""
        CREATE TABLE crm.runs (id int PRIMARY KEY, day date);
        INSERT INTO crm.runs VALUES (1, '2001-01-01'), (2, now()), (3, now())
    """)
    policy = add_policy("delete rows from crm.runs older than 9 days every Sunday")
    assert run_policy(policy, by=fay.actor).deleted == {"crm.runs": 1}
    policies.pause_policy(policy.pk, by=fay.actor)
    assert [each.paused for each in policies.list_policies(by=fay.actor)] == [True]
    run("CREATE SCHEMA hr; CREATE TABLE hr.notes (run int REFERENCES crm.runs)")
    with pytest.raises(NotFound):
        run_policy(policy, by=fay.actor)
