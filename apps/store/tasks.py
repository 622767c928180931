from collections.abc import Iterator

from django.conf import settings
from django.urls import reverse

from apps.console import jobs
from apps.console.models import Run, Staff
from apps.core import channels
from apps.core.actors import SCHEDULER
from apps.core.channels import Channel
from apps.store import installation, mail, notifications, retention, switches


@channels.on(Channel.NOTICES)
def pass_on_notices() -> None:
    notifications.pass_on_requests(installation.current())


def upkeep() -> Iterator[jobs.ScheduledJob]:
    yield jobs.ScheduledJob(
        "sweep-store", "Delete the store's expired records", "40 3 * * *", _sweep
    )
    yield jobs.ScheduledJob("snapshot-switches", "Record the switches", "10 * * * *", _snapshot)
    if server := mail.current_server():
        yield jobs.ScheduledJob(
            "mail-notices", "E-mail notices", "* * * * *", lambda run: _mail(server)
        )


def _sweep(run: Run) -> str:
    counts = retention.sweep(installation.current(), settings.HOME.config.store.retention)
    if faults := "\n".join(fault for swept in counts for fault in swept.faults):
        title = "The store has records that it cannot read, and has kept them"
        notifications.notify(
            title, faults, headline=title, link=reverse("store:namespaces"), key=faults
        )
    return retention.summary(counts)


def _snapshot(run: Run) -> str:
    taken = switches.snapshot(by=SCHEDULER, note=switches.UNRECORDED)
    return "Took a snapshot." if taken else "Nothing had changed."


def _mail(server: mail.MailServer) -> str:
    people = Staff.objects.filter(is_active=True).exclude(email="")
    addresses = {person.actor: person.email for person in people}
    sent = mail.send(installation.current(), server, addresses)
    return f"Messages sent: {sent:,}." if sent else "There was nothing to send."
