"""A person's authenticator app: setting it up, checking its codes and taking it away."""

import re
import time
import unicodedata
from base64 import b32encode
from dataclasses import dataclass
from math import ceil
from textwrap import wrap
from urllib.parse import quote, urlencode, urlsplit

import segno
from django.conf import settings
from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.timesince import timeuntil
from django_otp.oath import TOTP
from django_otp.plugins.otp_totp.models import TOTPDevice

from apps.console import staff
from apps.console.accounts import policy, recovery
from apps.console.models import Staff
from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.core.surfaces import Database
from apps.store import notifications

#: After this many wrong codes in a row, the admins are told.
SUSPICIOUS = 5
_APP_CODE = re.compile(r"[0-9]{6}")


@dataclass(frozen=True)
class Offer:
    """A key that is no device until a code shows that an app holds it."""

    person: Staff
    #: In hexadecimal, as django-otp keeps it.
    key: str

    @property
    def groups(self) -> list[str]:
        return wrap(self._secret, 4)

    @property
    def url(self) -> str:
        """The host in the label tells a person's installations apart."""
        label = quote(f"{self.person} at {urlsplit(settings.CONSOLE_URL).hostname}")
        parameters = urlencode({"secret": self._secret, "issuer": "Bulkhead"})
        return f"otpauth://totp/Bulkhead:{label}?{parameters}"

    @property
    def svg(self) -> str:
        return segno.make_qr(self.url).svg_inline(omitsize=True, light="#fff")

    @property
    def _secret(self) -> str:
        return b32encode(bytes.fromhex(self.key)).decode()


def of(person: Staff) -> TOTPDevice | None:
    device: TOTPDevice | None = TOTPDevice.objects.filter(user=person).first()
    return device


def enrol(offer: Offer, code: str, *, current_code: str = "") -> list[str]:
    """Make the offer the person's one device, and give its recovery codes.

    To replace a device takes one of its codes as well.
    """
    totp, code = TOTP(bytes.fromhex(offer.key)), _plain(code)
    totp.time = time.time()  # Held still, so that `t()` below is the step that matched.
    if not (_APP_CODE.fullmatch(code) and totp.verify(int(code), tolerance=1)):
        raise Refusal(
            "That is not the code for this key. Enter the six digits that the app shows now, "
            "and check that the phone's clock is right."
        )
    if of(offer.person):
        check(offer.person, current_code)
    with transaction.atomic(using=Database.CONSOLE.alias):
        person = Staff.objects.select_for_update().get(pk=offer.person.pk)
        TOTPDevice.objects.filter(user=person).delete()
        device = TOTPDevice.objects.create(user=person, name="app", key=offer.key, last_t=totp.t())
        return recovery.renew(device)


def check(person: Staff, code: str) -> TOTPDevice:
    """Use up a code from the app or a recovery code, or refuse.

    Call it outside any transaction, since a wrong code must count although it is refused.
    """
    # The lock makes guesses that arrive together take turns.
    with transaction.atomic(using=Database.CONSOLE.alias):
        device: TOTPDevice | None = (
            TOTPDevice.objects.select_for_update().filter(user=person).first()
        )
        if device is None:
            raise Refusal("Two-step login is not set up for you.")
        _refuse_while_paused(device)
        if _accepts(device, _plain(code)):
            return device
        if device.throttling_failure_count == SUSPICIOUS:
            _tell_admins(
                person,
                f"{SUSPICIOUS} wrong codes in a row for {person}",
                f"If that was not {person}, someone else knows the password. Reset it.",
            )
    raise Refusal("That code is wrong, or has been used. Wait for the app's next one.")


def renew_recovery_codes(person: Staff, code: str) -> list[str]:
    return recovery.renew(check(person, code))


def turn_off(person: Staff, code: str) -> None:
    if policy.is_required():
        raise Refusal("An owner requires two-step login. You can move it to another app instead.")
    check(person, code).delete()


def reset(name: str, *, by: Actor) -> Staff:
    """Take away a lost device and its recovery codes, which also ends the person's sessions."""
    with transaction.atomic(using=Database.CONSOLE.alias):
        person = staff.hold_other(name, by=by)
        deleted, _ = TOTPDevice.objects.filter(user=person).delete()
        if not deleted:
            raise Refusal(f"{person} has not set up two-step login, so there is nothing to reset.")
        _tell_admins(person, f"{by.name} reset the two-step login of {person}")
    return person


def _plain(code: str) -> str:
    """Apps and people put spaces and dashes in, and some keyboards type full-width digits."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", code)))


def _accepts(device: TOTPDevice, code: str) -> bool:
    """Wrong codes of both kinds count towards one pause, which doubles each time."""
    if _APP_CODE.fullmatch(code):
        return bool(device.verify_token(code))
    if recovery.spend(device, code):
        device.throttle_reset()
        return True
    device.throttle_increment()
    return False


def _refuse_while_paused(device: TOTPDevice) -> None:
    allowed, pause = device.verify_is_allowed()
    if not allowed:
        until = pause["locked_until"]
        seconds = ceil((until - timezone.now()).total_seconds())
        wait = f"{seconds} s" if seconds < 120 else timeuntil(until)
        raise Refusal(f"After a wrong code there is a pause. Try again in {wait}.")


def _tell_admins(person: Staff, title: str, body: str = "") -> None:
    notifications.notify(title, body, link=reverse("staff:person", args=[person.pk]))
