"""A button, a confirmation or an approval does what it showed."""

import re

import pytest
from django.urls import reverse

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.actions import agreed
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.errors import Refusal
from apps.retention import actions, app_tables, sweep
from apps.retention.models import CleanupResult, Policy
from tests.retention.conftest import run_policy

OLD = "delete rows from runs older than 90 days every Sunday"
MEMBER = Actor("max", StaffRole.MEMBER)
ARRIVALS = "INSERT INTO crm.runs SELECT generate_series(100, 104), '2000-01-01'"
COUNT = "SELECT count(*) FROM crm.runs"


def button(response, name):
    return {name: re.search(rf'name="{name}" value="([^"]+)"', response.text)[1]}


def shown(client, policy):
    return button(client.get(policy.get_absolute_url()), "shown")


def url(name, policy):
    return reverse(f"retention:{name}", args=[policy.pk])


def test_a_sentence_is_previewed_before_it_is_saved(runs, run, console):
    run("ALTER TABLE crm.runs ADD ended date")
    admin, add = console("admin"), reverse("retention:add")
    form = {"sentence": OLD, "max_share": 50, "keeps_undo": "on", "preview": ""}

    assert "Choose day or ended, with “Time column”" in admin.post(add, form).text
    assert "and not both" in admin.post(add, form | {"table": "crm.runs"}).text
    page = admin.post(add, form | {"column": "day"}).text
    assert "9 of the 100 rows of crm.runs would go" in page
    assert not Policy.objects.exists()

    hidden = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)">', page))
    for page in (admin.post(add, hidden, follow=True), admin.get(reverse("retention:index"))):
        assert "every Sunday at 3am" in page.text
        assert "0 3 * * 0" not in page.text
    assert (Policy.objects.get().column, Policy.objects.get().keeps_undo) == ("day", True)


def test_the_button_deletes_nothing_if_more_rows_are_old_by_now(
    runs, run, add, console, drain_queue
):
    policy, admin = add(OLD), console("admin")
    seen = shown(admin, policy)
    run(ARRIVALS)

    page = admin.post(url("run", policy), seen, follow=True).text
    assert "more rows are old than were shown" in page
    assert "Delete 14 rows now" in page
    assert "out of date" in admin.post(url("run", policy), {"shown": "x"}, follow=True).text
    drain_queue()
    assert run(COUNT) == [(105,)]


def test_rows_that_arrive_while_the_run_waits_for_a_worker_stop_it(
    runs, run, add, console, drain_queue
):
    policy, admin = add(OLD), console("admin")
    admin.post(url("run", policy), shown(admin, policy))
    run(ARRIVALS)
    drain_queue()
    assert (run(COUNT), policy.runs.get().result) == ([(105,)], CleanupResult.HELD)


def test_new_rows_do_not_move_the_cutoff_that_was_shown(runs, run, add, console, drain_queue):
    policy, admin = add("keep the newest 98 in runs"), console("admin")
    seen = shown(admin, policy)
    run("INSERT INTO crm.runs SELECT generate_series(100, 159), current_date")
    admin.post(url("run", policy), seen)
    drain_queue()
    assert policy.runs.get().deleted == {"crm.runs": 2}


def test_an_old_page_does_not_leave_fewer_rows_than_the_policy_keeps(runs, run, add):
    policy = add("keep the newest 90 in runs")
    seen = actions.show_policy(policy.pk, by=OPERATOR).preview
    run("DELETE FROM crm.runs WHERE id < 4")
    started = actions.start_run(policy.pk, by=OPERATOR, confirm=agreed, shown=seen)
    assert sweep.perform(started, by=OPERATOR).deleted == {"crm.runs": 6}


def test_rows_that_grow_old_in_mid_run_are_not_taken_beyond_what_was_agreed(
    runs, run, add, monkeypatch
):
    monkeypatch.setattr(app_tables, "MIN_ROWS", 1)
    policy = add("delete runs older than 84 days", max_share=1)
    with pytest.raises(Refusal, match="than were shown"):
        run_policy(policy, progress=lambda *_: run(ARRIVALS + " ON CONFLICT DO NOTHING"))
    assert run(COUNT) == [(95,)]


def test_a_run_that_keeps_no_undo_and_a_removal_ask_first(runs, run, add, console, drain_queue):
    policy, admin = add(OLD, keeps_undo=False), console("admin")
    seen = shown(admin, policy)
    asked = admin.post(url("run", policy), seen)
    assert "Delete 9 rows of crm.runs? No copy is kept" in asked.text
    assert not policy.runs.exists()
    admin.post(url("run", policy), seen | button(asked, "confirmed"))
    drain_queue()
    assert run(COUNT) == [(91,)]

    asked = admin.post(url("remove", policy))
    assert Policy.objects.exists()
    admin.post(url("remove", policy), button(asked, "confirmed"))
    assert not Policy.objects.exists()


def test_a_script_needs_no_yes_below_the_cap(runs, add, cli):
    assert cli.run("cleanup", "run", add(OLD, keeps_undo=False).pk)["deleted"] == {"crm.runs": 9}


def test_a_policys_request_goes_when_it_is_removed_or_has_run(runs, add, console):
    removed, done = (add(f"delete runs older than {days} days") for days in (10, 20))
    for policy in (removed, done):
        run_policy(policy, by=MEMBER)
    last, first = Request.objects.inbox()

    workflow.reject_request(first.pk, by=OPERATOR)
    run_policy(removed, by=MEMBER)
    actions.remove_policy(removed.pk, by=OPERATOR, confirm=agreed)
    assert list(Request.objects.inbox()) == [last]
    assert "has been removed" in console("admin").get(first.get_absolute_url()).text
    run_policy(done)
    assert not Request.objects.inbox().exists()


def test_a_request_replaces_only_one_for_the_very_same_policy(runs, add):
    _, other, again = (add(words, by=MEMBER) for words in (OLD, "keep the newest 5 in runs", OLD))
    assert set(Request.objects.inbox()) == {other, again}


def test_a_killed_run_is_not_called_running(runs, add, console, cli):
    policy, meanwhile = add(OLD), []

    def result():
        return actions.list_runs(policy.pk, by=OPERATOR)[0].result

    def die(*_):
        meanwhile.append(result())
        raise KeyboardInterrupt

    started = actions.start_run(policy.pk, by=OPERATOR, confirm=agreed)
    assert result() == "waiting"
    with pytest.raises(KeyboardInterrupt):
        sweep.perform(started, by=OPERATOR, progress=die)

    [killed] = cli.run("--as", "agent", "cleanup", "history", policy.pk)["runs"]
    assert (meanwhile, killed["result"]) == (["running"], "failed")
    assert (
        f"interrupted. What it had deleted by then is change {started.change}" in killed["message"]
    )
    assert ">failed<" in console("viewer").get(reverse("retention:index")).text
    run_policy(policy)
    assert result() == "deleted"
