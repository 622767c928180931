"""Two-step login: authenticator apps, their recovery codes, and whether everyone must use one."""

import re
import time
import unicodedata
from base64 import b32encode
from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from textwrap import wrap
from urllib.parse import quote, urlencode, urlsplit

import segno
from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import get_random_string
from django.utils.timesince import timeuntil
from django_otp.oath import TOTP
from django_otp.plugins.otp_totp.models import TOTPDevice

from apps.console import staff
from apps.console.accounts.models import LoginPolicy, RecoveryCode, digest_of
from apps.console.models import Staff
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.surfaces import Database
from apps.store import notifications, switches

#: After this many wrong codes in a row, the admins are told.
SUSPICIOUS = 5
_APP_CODE = re.compile(r"[0-9]{6}")

RECOVERY_CODES = 10
#: Crockford's 32 characters. Sixteen of them hold 80 bits.
ALPHABET, LENGTH = "0123456789abcdefghjkmnpqrstvwxyz", 16
_LOOKALIKES = str.maketrans("oil", "011")


@dataclass(frozen=True)
class DeviceOffer:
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


def device_of(person: Staff) -> TOTPDevice | None:
    device: TOTPDevice | None = TOTPDevice.objects.filter(user=person).first()
    return device


def is_required() -> bool:
    return LoginPolicy.objects.filter(requires_second_step=True).exists()


@action("decide whether two-step login is required", role=StaffRole.OWNER, agent=False)
def require_two_step(required: bool, *, by: Actor) -> None:
    with transaction.atomic(using=Database.CONSOLE.alias):
        LoginPolicy.objects.update_or_create(pk=1, defaults={"requires_second_step": required})
        switches.snapshot(by=by)


def switch() -> Iterator[switches.Switch]:
    yield switches.Switch(
        "staff.two_step",
        "Two-step login is required",
        read=is_required,
        write=lambda required, by: require_two_step(required, by=by),
        initial=False,
    )


@action("set up two-step login", agent=False, limited=True)
def enrol_device(key: str, code: str, current_code: str = "", *, by: Actor) -> list[str]:
    """Make an offer's key the person's one device, and give its recovery codes.

    To replace a device takes one of its codes as well.
    """
    person, totp, code = staff.find(by.name), TOTP(bytes.fromhex(key)), _plain(code)
    totp.time = time.time()  # Held still, so that `t()` below is the step that matched.
    if not (_APP_CODE.fullmatch(code) and totp.verify(int(code), tolerance=1)):
        raise Refusal(
            "That is not the code for this key. Enter the six digits that the app shows now, "
            "and check that the phone's clock is right."
        )
    if device_of(person):
        check(person, current_code)
    with transaction.atomic(using=Database.CONSOLE.alias):
        Staff.objects.select_for_update().get(pk=person.pk)
        TOTPDevice.objects.filter(user=person).delete()
        device = TOTPDevice.objects.create(user=person, name="app", key=key, last_t=totp.t())
        return _renew_codes(device)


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
            notifications.notify(
                f"{SUSPICIOUS} wrong codes in a row for {person}",
                f"If that was not {person}, someone else knows the password. Reset it.",
                headline="Someone has entered many wrong two-step codes",
                link=person.get_absolute_url(),
            )
    raise Refusal("That code is wrong, or has been used. Wait for the app's next one.")


@action("make new recovery codes", agent=False, limited=True)
def renew_recovery_codes(code: str, *, by: Actor) -> list[str]:
    return _renew_codes(check(staff.find(by.name), code))


@action("turn two-step login off", agent=False, limited=True)
def turn_off_two_step(code: str, *, by: Actor) -> None:
    if is_required():
        raise Refusal("An owner requires two-step login. You can move it to another app instead.")
    check(staff.find(by.name), code).delete()


@action("manage staff", role=StaffRole.ADMIN, agent=False)
def reset_two_step(name: str, *, by: Actor) -> Staff:
    """Take away a lost device and its recovery codes, which also ends the person's sessions."""
    with transaction.atomic(using=Database.CONSOLE.alias):
        person = staff.lock_other(name, by)
        deleted, _ = TOTPDevice.objects.filter(user=person).delete()
        if not deleted:
            raise Refusal(f"{person} has not set up two-step login, so there is nothing to reset.")
        title = f"{by.name} reset the two-step login of {person}"
        notifications.notify(
            title, headline="Someone's two-step login was reset", link=person.get_absolute_url()
        )
    return person


def _renew_codes(device: TOTPDevice) -> list[str]:
    """Only their hashes are kept, so this is the one chance to show them."""
    codes = [get_random_string(LENGTH, ALPHABET) for _ in range(RECOVERY_CODES)]
    with transaction.atomic(using=Database.CONSOLE.alias):
        RecoveryCode.objects.filter(device=device).delete()
        RecoveryCode.objects.bulk_create(
            RecoveryCode(device=device, digest=digest_of(code)) for code in codes
        )
    return ["-".join(wrap(code, 4)) for code in codes]


def _plain(code: str) -> str:
    """Apps and people put spaces and dashes in, and some keyboards type full-width digits."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", code)))


def _accepts(device: TOTPDevice, code: str) -> bool:
    """Wrong codes of both kinds count towards one pause, which doubles each time."""
    if _APP_CODE.fullmatch(code):
        return bool(device.verify_token(code))
    digest = digest_of(code.lower().translate(_LOOKALIKES))
    spent, _ = RecoveryCode.objects.filter(device=device, digest=digest).delete()
    if spent:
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
