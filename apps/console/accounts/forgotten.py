"""A reset that a person asks for themselves. Whoever asks learns nothing of who exists."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from django_q.tasks import async_task

from apps.console.accounts import links, mail
from apps.console.accounts.models import Purpose, ResetRequest
from apps.console.models import Staff
from apps.core.actors import SCHEDULER
from apps.core.errors import Refusal
from apps.core.surfaces import Database
from apps.store import notifications

WINDOW = timedelta(hours=1)
MAX_FROM_AN_ADDRESS, MAX_IN_ALL, MAX_FOR_A_PERSON = 10, 200, 3


def ask(name_or_email: str, *, address: str) -> None:
    """Look nobody up here, so that the answer takes as long for any name."""
    recent = ResetRequest.objects.filter(created_at__gt=timezone.now() - WINDOW)
    from_there = recent.filter(address=address)
    if from_there.count() >= MAX_FROM_AN_ADDRESS or recent.count() >= MAX_IN_ALL:
        raise Refusal("There have been too many requests. Try again in an hour, or ask an admin.")
    with transaction.atomic(using=Database.CONSOLE.alias):
        ResetRequest.objects.create(address=address)
        async_task(answer, name_or_email)


def answer(name_or_email: str) -> None:
    typed = Staff.normalize_username(name_or_email)
    named = Staff.objects.filter(Q(username__iexact=typed) | Q(email__iexact=typed))
    for person in named.filter(is_active=True).exclude(email=""):
        sent = links.live().filter(person=person, purpose=Purpose.FORGOTTEN)
        # An invitation that has run out must not be renewable by whoever it was sent to.
        if person.has_usable_password() and sent.count() < MAX_FOR_A_PERSON:
            _mail(person)


def _mail(person: Staff) -> None:
    issued = links.issue(person, Purpose.FORGOTTEN, by=SCHEDULER)
    try:
        mail.send(issued)
    except Refusal as refusal:
        issued.link.delete()
        notifications.notify(
            f"A password reset for {person} could not be mailed",
            str(refusal),
            link=reverse("staff:person", args=[person.pk]),
            key=f"forgotten:{person.pk}:{timezone.now():%F}",
        )
