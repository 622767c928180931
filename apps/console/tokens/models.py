import secrets
from dataclasses import replace
from typing import ClassVar

from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower
from django.utils import timezone

from apps.console.models import Staff
from apps.core.actors import OPERATOR, Actor, Clearance, StaffRole

MAX_NAME_LENGTH = 40
_SEEN = {
    Clearance.INTERNAL: "open columns only",
    Clearance.CONFIDENTIAL: "confidential columns too",
    Clearance.RESTRICTED: "every column",
}


def new_secret() -> str:
    """By its prefix, a scanner or a redactor knows one of ours."""
    return f"bh_{secrets.token_hex(24)}"


class TokenManager(models.Manager["Token"]):
    def get_queryset(self) -> models.QuerySet["Token"]:
        return super().get_queryset().select_related("owner")

    def live(self) -> models.QuerySet["Token"]:
        return self.filter(
            Q(expires_at=None) | Q(expires_at__gt=timezone.now()),
            Q(owner=None) | Q(owner__is_active=True),
            revoked_at=None,
        )


class Token(models.Model):
    """An agent or a program that acts for a person, under a name of its own.

    None is deleted, so that the names in the history keep their meaning.
    """

    name = models.CharField(max_length=MAX_NAME_LENGTH)
    is_agent = models.BooleanField(default=False)
    #: None is the operator.
    owner = models.ForeignKey(Staff, models.PROTECT, null=True, blank=True, related_name="tokens")
    #: None is every app that its owner may use.
    apps = models.JSONField(null=True, blank=True)
    read_only = models.BooleanField(default=False)
    unmasked = models.CharField(max_length=12, choices=[(each, each) for each in Clearance])
    digest = models.CharField(max_length=64, unique=True)
    created_by = models.CharField(max_length=150)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, blank=True)

    objects: ClassVar[TokenManager] = TokenManager()

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(Lower("name"), name="token_name_ignoring_case")]

    def __str__(self) -> str:
        return self.name

    @property
    def owner_name(self) -> str:
        return self.owner.username if self.owner else OPERATOR.name

    @property
    def kind(self) -> str:
        return "agent" if self.is_agent else "program"

    @property
    def described(self) -> str:
        return f"{self.owner_name}'s {self.kind}"

    @property
    def rights(self) -> str:
        """Those that it has now, in words."""
        by = self.actor
        verb = "Reads and changes" if by.has(StaffRole.MEMBER) else "Read-only, in"
        apps = "every app" if by.apps is None else ", ".join(sorted(by.apps)) or "no app"
        admin = " It has an admin's authority." * by.has(StaffRole.ADMIN)
        return f"{verb} {apps}. Sees {_SEEN[by.clearance]}.{admin}"

    @property
    def state(self) -> str:
        if self.revoked_at or (self.owner and not self.owner.is_active):
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= timezone.now() else "active"

    @property
    def actor(self) -> Actor:
        """The lesser of its own rights and those that its owner has now."""
        owner = self.owner.actor if self.owner else OPERATOR
        apps = owner.apps
        if self.apps is not None:
            apps = frozenset(app for app in self.apps if owner.may_use(app))
        unmasked = min(Clearance(self.unmasked), owner.clearance, key=list(Clearance).index)
        if self.is_agent and self.created_by == owner.name and not owner.has(StaffRole.ADMIN):
            unmasked = Clearance.INTERNAL  # More took an admin's leave, and they are none now.
        # An admin's pages and actions take it that nothing is hidden from an admin.
        is_whole = not self.is_agent and apps is None and unmasked is Clearance.RESTRICTED
        most = StaffRole.ADMIN if is_whole else StaffRole.MEMBER
        most = StaffRole.VIEWER if self.read_only else most
        rank = most if owner.has(most) else owner.rank
        return Actor(self.name, rank, self.is_agent, apps, unmasked, self.read_only)

    @property
    def as_agent(self) -> Actor:
        """Whatever speaks MCP is a model, even with a token that was made for a program."""
        if self.is_agent:
            return self.actor
        rank = StaffRole.MEMBER if self.actor.has(StaffRole.MEMBER) else StaffRole.VIEWER
        return replace(self.actor, rank=rank, is_agent=True, unmasked=Clearance.INTERNAL)
