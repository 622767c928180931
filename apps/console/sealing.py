"""Storing a value so that only a client's secret opens it, which no backup holds."""

import pickle
import zlib
from base64 import urlsafe_b64encode
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.utils.crypto import salted_hmac


def seal(value: object, secret: str) -> str:
    sealed: bytes = _cipher(secret).encrypt(zlib.compress(pickle.dumps(value)))
    return sealed.decode()


def unseal(sealed: str, secret: str, lifetime: timedelta) -> Any:
    """The first of the values that `secret` opens, or None. Only `SECRET_KEY` can have made it."""
    from cryptography.fernet import InvalidToken

    for each in sealed.split():
        with suppress(InvalidToken):
            plain = _cipher(secret).decrypt(each, ttl=int(lifetime.total_seconds()))
            return pickle.loads(zlib.decompress(plain))
    return None


def _cipher(secret: str) -> Any:
    from cryptography.fernet import Fernet  # An idle Console does without it.

    return Fernet(urlsafe_b64encode(salted_hmac("sealed", secret, algorithm="sha256").digest()))
