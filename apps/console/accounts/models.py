from datetime import timedelta
from hashlib import sha256

from django.db import models
from django_otp.plugins.otp_totp.models import TOTPDevice

from apps.console.models import Staff

UNSENT_KEPT_FOR = timedelta(days=1)


def digest_of(secret: str) -> str:
    """For random secrets of 80 bits or more, which need neither a salt nor a slow hash."""
    return sha256(secret.encode()).hexdigest()


class LoginPolicy(models.Model):
    """One row at most."""

    requires_second_step = models.BooleanField(default=False)

    class Meta:
        db_table = "accounts_policy"

    def __str__(self) -> str:
        return "Login policy"


class RecoveryCode(models.Model):
    """Stands in for the device once. Using it deletes it."""

    device = models.ForeignKey(TOTPDevice, models.CASCADE, related_name="recovery_codes")
    digest = models.CharField(max_length=64)

    def __str__(self) -> str:
        return f"A recovery code of {self.device.user}"


class LinkPurpose(models.TextChoices):
    INVITATION = "invitation"
    RESET = "reset"
    FORGOTTEN = "forgotten"


class Link(models.Model):
    """Lets whoever holds it choose a person's password, once."""

    person = models.ForeignKey(Staff, models.CASCADE, related_name="links")
    purpose = models.CharField(max_length=10, choices=LinkPurpose)
    digest = models.CharField(max_length=64, unique=True)
    by = models.CharField(max_length=150)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"A link for {self.person}"

    @property
    def is_invitation(self) -> bool:
        return self.purpose == LinkPurpose.INVITATION


class ResetRequest(models.Model):
    """One use of "Forgot your password?", kept to count against the address it came from."""

    address = models.CharField(max_length=45)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return f"A request from {self.address}"


class Submission(models.Model):
    """A form that was sent. `apps.console.submissions` explains it."""

    digest = models.CharField(max_length=64, primary_key=True)
    at = models.DateTimeField(auto_now_add=True)
    #: Encrypted: the response to replay, or the fields of a form that is unsent.
    sealed = models.TextField(blank=True)
    #: Whose it is, if it came after their login had ended and so was not acted on.
    unsent_by = models.ForeignKey(Staff, models.CASCADE, null=True, related_name="+")

    def __str__(self) -> str:
        return f"A form sent at {self.at}"
