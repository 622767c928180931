"""Setting up and trying the destinations of notices, and the webhooks that follow a table."""

import secrets
from base64 import b64encode
from dataclasses import dataclass, field

from django.conf import settings
from django.core.mail import EmailMessage
from django.db import IntegrityError, transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from apps.connectors import client
from apps.console.models import Staff
from apps.core import channels, hints
from apps.core.actions import Confirm, action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import InvalidInput, NotFound, Refusal
from apps.core.jsonable import dumps
from apps.core.surfaces import Database
from apps.core.text import counted
from apps.notices import delivery, queue
from apps.notices.mail import SystemBackend
from apps.notices.models import Destination
from apps.system.api import operations
from apps.system.api.destinations import KEY_PREFIX, NewDestination, OutgoingMessage, Target
from apps.system.api.protocol import Name, Named
from apps.tables import queries
from apps.tables.catalog import Label, Table
from apps.tables.names import TableName

MAX_DESTINATIONS = 100
_OPEN = {Label.PUBLIC, Label.INTERNAL}
_SECRET = {"url", "password"}


@dataclass(frozen=True)
class SavedDestination:
    destination: Destination
    #: Of a webhook. It is shown now and never again.
    signing_key: str | None = field(repr=False)


@action("see the destinations", role=StaffRole.ADMIN, agent=False)
def list_destinations(*, by: Actor) -> QuerySet[Destination]:
    return Destination.objects.annotate(unsent=Count("messages", filter=Q(messages__sent_at=None)))


def find(name: str) -> Destination:
    if found := Destination.objects.filter(name=name).first():
        return found
    raise NotFound(f"There is no destination {name}. See {hints.command('destination list')}.")


@action("add a destination", role=StaffRole.ADMIN, agent=False)
def add_destination(
    name: Name, target: Target, table: TableName | None = None, *, by: Actor, confirm: Confirm
) -> SavedDestination:
    """With `table`, a webhook gets that table's changes from now on, and no notices."""
    destination = Destination(name=name, kind=target.kind, created_by=by.name)
    if Destination.objects.count() >= MAX_DESTINATIONS:
        raise Refusal(f"There are {MAX_DESTINATIONS} destinations already. Remove one first.")
    if table:
        if destination.kind != Destination.Kind.WEBHOOK:
            raise InvalidInput("Only a webhook can follow a table.", field="table")
        found = queries.describe_table(table, by=by)
        if found.kind != "table":
            raise InvalidInput(f"{table} is a {found.kind}. Follow its tables.", field="table")
        if found.is_partition:
            raise InvalidInput(f"{table} is a partition. Follow the whole table.", field="table")
        confirm(_what_leaves(found, target.host))
        destination.table, destination.table_id = str(table), found.id
    try:
        return _save(destination, target, by)
    except IntegrityError:
        taken = Destination.objects.filter(name=name).exists()
        what = f"a destination {name}" if taken else "a mail server"
        raise InvalidInput(f"There is {what} already. Change that one.", field="name") from None


@action("change a destination", role=StaffRole.ADMIN, agent=False)
def change_destination(
    name: Name, target: Target, *, by: Actor, confirm: Confirm
) -> SavedDestination:
    """What waits goes to the new address. A webhook gets a new signing key."""
    destination = find(name)
    if target.kind != destination.kind:
        raise InvalidInput(f"{name} is for {destination.kind}. Add another.", field="kind")
    if destination.table:
        # It may have been renamed, or be in the trash.
        found = [each for each in queries.list_tables(by=by) if each.id == destination.table_id]
        question = f"Send each change of {destination.table} to {target.host}?"
        confirm(_what_leaves(found[0], target.host) if found else question)
    destination.due_at, destination.sent_at = timezone.now(), None
    destination.failures, destination.fault = 0, ""
    return _save(destination, target, by)


@action("try a destination", role=StaffRole.ADMIN, agent=False)
def try_destination(name: Name, *, by: Actor) -> str:
    """Send a test, and say where it went. If it arrives, what waits follows at once."""
    destination, text = find(name), f"This is a test from Bulkhead: {settings.CONSOLE_URL}/"
    if destination.kind == Destination.Kind.EMAIL:
        own = Staff.objects.filter(username=by.name).values_list("email", flat=True).first()
        sender = destination.options["sender"]
        message = EmailMessage("[Bulkhead] A test", text, sender, [own or sender])
        try:
            SystemBackend(destination).send_messages([message])
        except OSError as error:
            raise Refusal(f"The test to {own or sender} was not sent. {error}") from None
        return f"{destination.host} took a test message for {own or sender}."
    if destination.kind == Destination.Kind.WEBHOOK:
        data = {"url": f"{settings.CONSOLE_URL}/"}
        text = dumps({"type": "test", "timestamp": timezone.now(), "data": data})
    test = OutgoingMessage(content=text, id=f"msg_test_{secrets.token_hex(8)}")
    fault = delivery.send(name, [test], by=by).fault
    delivery.record(destination, fault)
    if fault:
        raise Refusal(f"The test did not arrive. {fault}", code="not_delivered")
    return f"{destination.host} took a test message."


@action("remove a destination", role=StaffRole.ADMIN, agent=False)
def remove_destination(name: Name, *, by: Actor, confirm: Confirm) -> None:
    destination = find(name)
    if destination.kind == Destination.Kind.EMAIL:
        by.require(StaffRole.OWNER, "remove the mail server")
    lost = " What waits for it is not sent." if destination.waiting.exists() else ""
    confirm(f"Remove {name}, and erase its address for good?{lost}", destination.pk)
    with transaction.atomic(using=Database.CONSOLE.alias):
        destination.delete()
        client.ask(operations.REMOVE_DESTINATION, Named(name=name), by=by)


def _what_leaves(table: Table, host: str) -> str:
    closed = [each.name for each in table.columns if each.label not in _OPEN]
    shown = [each.name for each in table.columns if each.name not in closed]
    masked = f" {counted(len(closed), 'closed column')} will be masked: {', '.join(closed)}."
    return (
        f"Send each change of {table.name} to {host}? It gets the values of the public and "
        f"internal columns, which now are: {', '.join(shown) or 'none'}.{masked * bool(closed)}"
    )


def _save(destination: Destination, target: Target, by: Actor) -> SavedDestination:
    key = None
    if destination.kind == Destination.Kind.WEBHOOK:
        key = KEY_PREFIX + b64encode(secrets.token_bytes(32)).decode()
        target = target.model_copy(update={"password": key})
    destination.host, destination.options = target.host, target.model_dump(exclude=_SECRET)
    with transaction.atomic(using=Database.CONSOLE.alias):
        is_new = destination.pk is None
        destination.save()
        if is_new and destination.table:
            queue.pass_over_changes(destination)
        new = NewDestination(name=destination.name, target=target)
        client.ask(operations.SET_DESTINATION, new, by=by)
        channels.notify(channels.Channel.DELIVERIES)
    return SavedDestination(destination, key)
