import hashlib
import json
from typing import Any, ClassVar

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.db.models.functions import Length, Now
from django.db.models.lookups import LessThanOrEqual
from django.urls import reverse

from apps.console.tokens.models import Token
from apps.core import hints
from apps.core.actors import AGENT, Actor, StaffRole
from apps.core.errors import NotFound

#: In characters. It leaves room for a folder of documentation with its pictures.
MAX_SOURCE_LENGTH = 32_000_000


class RequestState(models.TextChoices):
    SUBMITTED = "submitted", "Being checked"
    HELD = "held", "Needs a step"
    WAITING = "waiting"
    APPROVED = "approved"
    REJECTED = "rejected"
    REFUSED = "refused"
    VOID = "void"


#: The states in which the next move is a person's.
IN_INBOX = (RequestState.HELD, RequestState.WAITING)
UNDECIDED = (RequestState.SUBMITTED, *IN_INBOX)


class RequestManager(models.Manager["Request"]):
    def get_queryset(self) -> models.QuerySet["Request"]:
        """Leave out the two columns that are large, and that the agent may not read."""
        return super().get_queryset().defer("source", "details")

    def inbox(self) -> models.QuerySet["Request"]:
        return self.filter(state__in=IN_INBOX)

    def visible_to(self, by: Actor) -> models.QuerySet["Request"]:
        """Whoever is limited sees their own and their tokens', as long as they have those apps."""
        if not by.is_limited:
            return self.all()
        own = Q(asked_by=by.name)
        if not by.is_agent:
            own |= Q(asked_by__in=Token.objects.filter(owner__username=by.name).values("name"))
        return self.filter(own, Q(apps__contained_by=by.app_list) | Q(state=RequestState.SUBMITTED))

    def waiting_for(self, person: Actor) -> models.QuerySet["Request"]:
        """All of the inbox for those who decide, and their own requests for the others."""
        inbox = self.visible_to(person).filter(state__in=IN_INBOX)
        return inbox if person.has(StaffRole.ADMIN) else inbox.filter(asked_by=person.name)

    def setbacks(self, asker: Actor) -> models.QuerySet["Request"]:
        """The asker's requests that came to nothing or whose approval failed, the latest first."""
        decided = self.visible_to(asker).filter(asked_by=asker.name, decided_at__isnull=False)
        return decided.exclude(state=RequestState.APPROVED).order_by("-decided_at")

    def numbered(self, number: int, *, lock: bool = False, by: Actor | None = None) -> "Request":
        found = self.visible_to(by) if by else self.all()
        request = (found.select_for_update() if lock else found).filter(pk=number).first()
        if request is None:
            raise NotFound(f"There is no request {number}. See {hints.command('requests list')}.")
        return request


class Request(models.Model):
    """Something that needs an admin's yes.

    The agent may insert `kind` and `source` alone, so the other defaults are PostgreSQL's.
    """

    kind = models.CharField(max_length=40)
    source = models.TextField()
    asked_by = models.CharField(max_length=150, db_default=AGENT.name)
    by_agent = models.BooleanField(db_default=True)
    #: The only apps that the asker could use when it was checked. None is all.
    apps = models.JSONField(null=True, blank=True)
    asked_at = models.DateTimeField(db_default=Now())
    state = models.CharField(max_length=10, choices=RequestState, db_default=RequestState.SUBMITTED)
    picked_up_at = models.DateTimeField(null=True, blank=True)
    attempts = models.PositiveSmallIntegerField(db_default=0)

    title = models.CharField(max_length=300, db_default="")
    subject = models.CharField(max_length=300, db_default="", db_index=True)
    details = models.JSONField(null=True, blank=True)
    findings = models.JSONField(db_default=models.Value([], models.JSONField()))
    digest = models.CharField(max_length=64, db_default="")
    #: Why it is held, refused or void, or what came of approving it.
    message = models.TextField(db_default="")

    decided_by = models.CharField(max_length=150, db_default="")
    decided_at = models.DateTimeField(null=True, blank=True)
    #: Why it was rejected, or why its findings were overridden.
    reason = models.TextField(db_default="")

    objects: ClassVar[RequestManager] = RequestManager()

    class Meta:
        ordering = ["-pk"]
        indexes = [models.Index(fields=["state"], name="request_state")]
        constraints = [
            models.CheckConstraint(
                condition=LessThanOrEqual(Length("source"), MAX_SOURCE_LENGTH),
                name="request_source_size",
            )
        ]

    def __str__(self) -> str:
        return self.title or f"Request {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("approvals:review", args=[self.pk])

    @property
    def url(self) -> str:
        """Spelled out, so that a command need not load the Console's pages to print it."""
        return f"{settings.CONSOLE_URL}/inbox/{self.pk}/"

    @property
    def is_undecided(self) -> bool:
        return self.state in UNDECIDED

    @property
    def has_failed(self) -> bool:
        """An admin approved it, but it could not be carried out. `message` says more."""
        return self.state == RequestState.WAITING and self.decided_at is not None

    def compute_digest(self) -> str:
        """The hash of all that the reviewer is shown and that approval acts on."""
        shown = [self.kind, self.subject, self.title, self.details, self.findings]
        return hashlib.sha256(json.dumps(shown, sort_keys=True).encode()).hexdigest()

    def summary(self) -> dict[str, Any]:
        """What a command prints, and all that the agent is told."""
        names = ("kind", "title", "state", "asked_by", "by_agent", "asked_at", "findings")
        decision = ("message", "digest", "decided_by", "decided_at", "reason")
        return {"request": self.pk} | {name: getattr(self, name) for name in (*names, *decision)}


class Check(models.Model):
    """An agent's question of what a request would meet. Staff never see it."""

    kind = models.CharField(max_length=40)
    #: It is erased when the Console begins.
    source = models.TextField()
    asked_by = models.CharField(max_length=150)
    asked_at = models.DateTimeField(db_default=Now())
    is_picked_up = models.BooleanField(db_default=False)
    answer = models.JSONField(null=True, blank=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=LessThanOrEqual(Length("source"), MAX_SOURCE_LENGTH),
                name="check_source_size",
            )
        ]

    def __str__(self) -> str:
        return f"Check {self.pk}"
