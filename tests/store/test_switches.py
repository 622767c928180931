import pytest
from django.urls import reverse

from apps.console import jobs
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR
from apps.core.errors import NotAllowed, Refusal
from apps.site import actions
from apps.site.models import Site, SiteMode
from apps.store import switches


@pytest.fixture
def board(platform, monkeypatch):
    """The values of some switches, which are the only ones. `stuck` refuses to change."""
    values = {"light": "off", "stuck": 1}

    def switch(key):
        def write(value, by):
            if key == "stuck":
                raise Refusal("It is stuck.")
            values[key] = value
            switches.snapshot(by=by)

        return switches.Switch(key, key.title(), lambda: values[key], write, initial=False)

    monkeypatch.setattr(switches, "SWITCHES", [lambda: map(switch, values)])
    return values


def roll_back(snapshot, by=OPERATOR):
    return switches.roll_back_switches(snapshot.id, by=by, confirm=agreed)


def lights(store):
    return [each.switches["light"].value for each in switches.history(store)]


def test_snapshot_is_taken_only_of_a_change(board, platform):
    job = jobs.all_jobs()["snapshot-switches"]
    assert [job.run(None), job.run(None)] == ["Took a snapshot.", "Nothing had changed."]
    board["light"] = "on"
    switches.snapshot(by=OPERATOR)
    (newest, changes), _ = switches.list_snapshots(by=OPERATOR)
    assert (newest.by, changes) == (
        "operator",
        [switches.SwitchChange("light", "Light", "off", "on")],
    )


def test_rollback_is_one_step_and_can_itself_be_undone(board, platform):
    board["removed"] = True
    first = switches.snapshot(by=OPERATOR)
    del board["removed"]
    board.update(light="on", added=True)
    assert roll_back(first).gone == ["Removed"]
    assert board == {"light": "off", "stuck": 1, "added": False}
    assert lights(platform) == ["off", "on", "off"]
    roll_back(list(switches.history(platform))[1])
    assert board == {"light": "on", "stuck": 1, "added": True}


def test_rollback_that_one_switch_refuses_changes_none(board, platform):
    first = switches.snapshot(by=OPERATOR)
    board.update(light="on", stuck=2)
    with pytest.raises(Refusal, match="stuck"):
        roll_back(first)
    assert board == {"light": "on", "stuck": 2}


def test_only_an_admin_rolls_back(board, platform, console):
    first = switches.snapshot(by=OPERATOR)
    board["light"] = "on"
    with pytest.raises(NotAllowed):
        roll_back(first, by=AGENT)
    member = console("member")
    assert "Roll back" not in member.get(reverse("store:switches")).text
    assert member.post(reverse("store:rollback", args=[first.id])).status_code == 403


def test_console_rolls_back_only_what_it_showed(board, console):
    url = reverse("store:rollback", args=[switches.snapshot(by=OPERATOR).id])
    board["light"], admin = "on", console("admin")
    assert url in admin.get(reverse("store:switches")).text
    shown = admin.get(url).context["plan"].digest
    board["added"] = True
    assert "changed since you looked" in admin.post(url, {"digest": shown}).text
    assert board["light"] == "on"
    admin.post(url, {"digest": admin.get(url).context["plan"].digest})
    assert board["light"] == "off"


def test_command_rolls_the_sites_mode_back_once_it_is_confirmed(cli):
    actions.set_site_mode(SiteMode.LINK, by=OPERATOR, confirm=agreed)
    actions.set_site_mode(SiteMode.OFF, by=OPERATOR, confirm=agreed)
    earlier = cli.run("switches", "list")["snapshots"][1]["id"]
    assert "off → link" in cli.refusal("switches", "rollback", earlier)
    assert Site.current().mode == SiteMode.OFF
    cli.run("switches", "rollback", earlier, "--yes")
    assert Site.current().mode == SiteMode.LINK


def test_a_schedule_is_shown_in_words(board, console):
    for cron in ("0 3 * * 0", "0 * * * *"):
        board["light"] = cron
        taken = switches.snapshot(by=OPERATOR)
    (_, [change]), _ = switches.list_snapshots(by=OPERATOR)
    assert str(change) == "Light: every Sunday at 3am → every hour"
    assert taken.switches["light"].value == "0 * * * *"
    shown = console("viewer").get(reverse("store:switches")).text
    assert (shown.count("every hour"), "* *" in shown) == (2, False)
