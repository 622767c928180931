"""Recovery codes, for the day when the phone is gone."""

from textwrap import wrap

from django.db import transaction
from django.utils.crypto import get_random_string
from django_otp.plugins.otp_totp.models import TOTPDevice

from apps.console.accounts.models import RecoveryCode, digest_of
from apps.core.surfaces import Database

COUNT = 10
#: Crockford's 32 characters. Sixteen of them hold 80 bits.
ALPHABET, LENGTH = "0123456789abcdefghjkmnpqrstvwxyz", 16
_LOOKALIKES = str.maketrans("oil", "011")


def renew(device: TOTPDevice) -> list[str]:
    """Replace the codes. Only their hashes are kept, so this is the one chance to show them."""
    codes = [get_random_string(LENGTH, ALPHABET) for _ in range(COUNT)]
    with transaction.atomic(using=Database.CONSOLE.alias):
        RecoveryCode.objects.filter(device=device).delete()
        RecoveryCode.objects.bulk_create(
            RecoveryCode(device=device, digest=digest_of(code)) for code in codes
        )
    return ["-".join(wrap(code, 4)) for code in codes]


def spend(device: TOTPDevice, code: str) -> bool:
    digest = digest_of(code.lower().translate(_LOOKALIKES))
    deleted, _ = RecoveryCode.objects.filter(device=device, digest=digest).delete()
    return deleted > 0


def left(device: TOTPDevice) -> int:
    return RecoveryCode.objects.filter(device=device).count()
