"""site_db ends up as console_db says, whatever happens on the way."""

import os
import signal
from contextlib import ExitStack
from itertools import count

from django.db import connections

from apps.console.approvals import workflow
from apps.core.actions import agreed
from apps.core.surfaces import Database, Role
from apps.publishing import actions, outbox, publications, tasks
from apps.publishing.models import Delivery
from apps.publishing.page_requests import PUBLISH
from tests.publishing.conftest import ADMIN, folder, publish, site


def survives(work, statements):
    """Do `work` in a process that gets SIGKILL before a write, once it has made that many."""
    connections.close_all()
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status == 0
    made = count()

    def countdown(execute, sql, *rest):
        if sql.startswith(("INSERT", "UPDATE", "DELETE")) and next(made) == statements:
            os.kill(os.getpid(), signal.SIGKILL)
        return execute(sql, *rest)

    try:
        with ExitStack() as stack:
            for database in (Database.CONSOLE, Database.SITE):
                stack.enter_context(connections[database.alias].execute_wrapper(countdown))
            work()
        os._exit(0)
    finally:
        os._exit(1)


def approved():
    return {page.slug: page.body for page in publications.load_live("guide").pages}


def test_the_site_converges_wherever_the_process_is_killed(db):
    publish(folder(index="# First", first="# Gone soon"))
    seen = set()
    for step in count():
        before = site()
        source = folder(**{"index": f"# Edition {step}", f"only-{step}": "# Hello"})
        asked = workflow.ask(PUBLISH, source, by=ADMIN)
        finished = survives(lambda: workflow.approve_request(asked.pk, by=ADMIN), step)  # noqa: B023
        assert site() in (before, approved()), "visitors met half of a change"
        seen.add((approved() != before, site() != before, Delivery.objects.exists()))
        tasks.deliver_outbox()
        assert (site(), Delivery.objects.count()) == (approved(), 0)
        if finished:
            break
    # Killed before the approval, before the delivery, before the row was cleared, and not at all.
    assert seen == {(0, 0, 0), (1, 0, 1), (1, 1, 1), (1, 1, 0)}


def test_a_late_delivery_does_not_undo_a_later_one(db, monkeypatch):
    with monkeypatch.context() as stalled:
        stalled.setattr(outbox, "deliver", lambda: None)
        publish("Hello")
    late = Delivery.objects.get()
    actions.unpublish_page("news", by=ADMIN, confirm=agreed)
    late.save()
    outbox.deliver()
    assert (site(), Delivery.objects.count()) == ({}, 0)


def test_the_console_shows_the_backlog_while_site_db_refuses_it(console, login):
    client, owner = console("viewer"), login(Role.OWNER, Database.SITE)
    owner.execute("ALTER TABLE site_page ADD CONSTRAINT out_of_order CHECK (false)")
    try:
        publish("One")
        publish("Two")
        assert "2 in the outbox" in client.get("/").text
        backlog = client.get("/pages/").text
        assert "2 changes have yet to reach the site" in backlog
        assert "out_of_order" in backlog
    finally:
        owner.execute("ALTER TABLE site_page DROP CONSTRAINT out_of_order")
    tasks.deliver_outbox()
    assert site() == {"news": "<p>Two</p>\n"}
    assert "The outbox is empty" in client.get("/pages/").text
