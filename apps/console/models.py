from datetime import datetime
from typing import Any, ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse

from apps.core.actors import SCHEDULER, Actor, StaffRole


class StaffManager(BaseUserManager["Staff"]):
    def get_by_natural_key(self, username: str | None) -> "Staff":
        """Phones capitalise the first letter of a name, so case does not count."""
        return self.get(username__iexact=username)


class Staff(AbstractBaseUser):
    """A person who can log in to the Console. Their role is all the permission there is."""

    username = models.CharField(
        "name", max_length=150, unique=True, validators=[UnicodeUsernameValidator()]
    )
    email = models.EmailField("e-mail", blank=True)
    role = models.CharField(
        max_length=10, choices=[(rank.value, rank.title()) for rank in StaffRole]
    )
    #: The only apps that a viewer or a member may use. None is all.
    apps = models.JSONField(null=True, blank=True)
    is_active = models.BooleanField("may log in", default=True)
    created_at = models.DateTimeField(auto_now_add=True)

    objects: ClassVar[StaffManager] = StaffManager()

    USERNAME_FIELD = "username"
    is_staff = True

    class Meta:
        verbose_name = "staff member"
        verbose_name_plural = "staff"
        ordering = ["username"]
        constraints = [
            models.UniqueConstraint(
                Lower("username"),
                name="staff_name_ignoring_case",
                violation_error_message="Someone has that name already.",
            ),
            models.CheckConstraint(
                condition=models.Q(apps__isnull=True) | models.Q(role__in=["viewer", "member"]),
                name="admins_have_every_app",
                violation_error_message="An admin or owner cannot be limited to some apps.",
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse("staff:person", args=[self.pk])

    @property
    def actor(self) -> Actor:
        apps = None if self.apps is None else frozenset(self.apps)
        return Actor(self.username, StaffRole(self.role), apps=apps)

    @property
    def standing(self) -> str:
        """As in "member of crm, sales"."""
        return self.role if self.apps is None else f"{self.role} of {', '.join(self.apps)}"

    def has_perm(self, perm: str, obj: Any = None) -> bool:
        """Django's per-model permissions grant nothing here: each view asks for a role."""
        return False

    def has_module_perms(self, app_label: str) -> bool:
        return False


class RunState(models.TextChoices):
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


class RunManager(models.Manager["Run"]):
    def visible_to(self, by: Actor) -> models.QuerySet["Run"]:
        """Whoever is limited sees only their own, and none from when they had other apps."""
        if not by.is_limited:
            return self.all()
        return self.filter(by=by.name, apps__contained_by=by.app_list)


class Run(models.Model):
    """One piece of background work: a slot of a scheduled job, or something a person asked for."""

    title = models.CharField(max_length=300)
    by = models.CharField(max_length=150, default=SCHEDULER.name)
    rank = models.CharField(max_length=10, default=SCHEDULER.rank.value)
    #: The only apps that `by` could use. None is all.
    apps = models.JSONField(null=True, blank=True)
    #: The key of the scheduled job that it belongs to, even if a person started it.
    job = models.CharField(max_length=200, blank=True)
    #: When it was due. The unique row is what makes a slot happen once.
    slot = models.DateTimeField(null=True, blank=True)
    #: What django-q2 calls, if it has no slot.
    function = models.CharField(max_length=200, blank=True)
    arguments = models.JSONField(default=dict)

    state = models.CharField(max_length=10, choices=RunState, default=RunState.WAITING)
    #: Another service carries it on, and whoever handed it over will finish this row.
    is_delegated = models.BooleanField(default=False)
    attempts = models.PositiveSmallIntegerField(default=0)
    step = models.CharField(max_length=100, blank=True)
    percent = models.PositiveSmallIntegerField(null=True, blank=True)
    #: Its steps as they began, or what its script printed.
    output = models.TextField(blank=True)
    message = models.TextField(blank=True)
    next_url = models.TextField(blank=True)
    retry_url = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    objects: ClassVar[RunManager] = RunManager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "slot"], name="one_run_for_a_slot")]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("console:work", args=[self.pk])

    @property
    def is_finished(self) -> bool:
        return self.finished_at is not None

    @property
    def due_at(self) -> datetime:
        return self.slot or self.created_at

    @property
    def heading(self) -> str:
        return "Waiting for a worker" if self.state == RunState.WAITING else self.step or "Working"

    @property
    def lock_name(self) -> str:
        """The process that does the run holds this lock, so a free lock means that it has died."""
        return f"job:{self.job}" if self.slot else f"run:{self.pk}"


class JobSwitch(models.Model):
    job = models.CharField(max_length=200, primary_key=True)
    is_on = models.BooleanField()
    by = models.CharField(max_length=150)
    changed_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return f"{self.job} is {'on' if self.is_on else 'off'}"
