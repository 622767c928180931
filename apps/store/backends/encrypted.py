"""Encryption at rest, over any backend. Keys stay readable, so that they can be listed."""

import os
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from apps.core import hints
from apps.store.backends.base import Backend, FoundValues, Layer
from apps.store.credentials import read_private
from apps.store.errors import Unavailable, Unreadable

MARK = "bulkhead:aes-gcm:1:"
NONCE_BYTES = 12


class Keyring:
    """AES-256-GCM, bound to the entry's key so that values cannot be swapped around.

    The first secret encrypts. The others only decrypt, which is how one is replaced.
    """

    def __init__(self, secrets: Sequence[bytes]) -> None:
        self._secrets = secrets
        self._ciphers = [AESGCM(secret) for secret in secrets]

    @classmethod
    def read(cls, path: Path) -> Self:
        lines = read_private(path, "the store's encryption key").split()
        with suppress(ValueError):
            secrets = [b64decode(line, validate=True) for line in lines]
            if {len(secret) for secret in secrets} == {32}:
                return cls(secrets)
        raise Unavailable(
            f"Each line of {path} must be 32 bytes in Base64, as `openssl rand -base64 32` prints."
        )

    def wrap(self, backend: Backend) -> Backend:
        return EncryptedBackend(backend, self)

    def seal(self, key: str, value: str) -> str:
        nonce = os.urandom(NONCE_BYTES)
        sealed = self._ciphers[0].encrypt(nonce, value.encode(), key.encode())
        return MARK + b64encode(nonce + sealed).decode()

    def unseal(self, key: str, stored: str) -> str:
        if not stored.startswith(MARK):
            way_out = hints.command("store encrypt")
            raise Unreadable(key, f"it is not encrypted. Encrypt it with {way_out}.")
        for cipher in self._ciphers:
            with suppress(InvalidTag, ValueError):
                raw = b64decode(stored[len(MARK) :], validate=True)
                return cipher.decrypt(raw[:NONCE_BYTES], raw[NONCE_BYTES:], key.encode()).decode()
        raise Unreadable(key, "it was encrypted with another key, or has been altered.")

    def encrypt_all(self, backend: Backend) -> int:
        """Bring every value under the first secret, and count those that were not.

        A first pass only reads, so that a wrong key is refused before anything is written with it.
        """
        for _ in self._resealed(backend):
            pass
        # A value that was written in the meantime is under the first secret already.
        return sum(backend.swap(*change) for change in self._resealed(backend))

    def _resealed(self, backend: Backend) -> Iterator[tuple[str, str, str]]:
        for keys in backend.pages(""):
            for key, stored in backend.get_many(keys):
                if isinstance(stored, Unreadable):
                    raise stored
                if sealed := self._reseal(key, stored):
                    yield key, stored, sealed

    def _reseal(self, key: str, stored: str) -> str | None:
        """A plain or older value, under the first secret. None if it is under that already."""
        if not stored.startswith(MARK):
            return self.seal(key, stored)
        try:
            Keyring(self._secrets[:1]).unseal(key, stored)
        except Unreadable:
            return self.seal(key, self.unseal(key, stored))
        return None


class EncryptedBackend(Layer):
    def __init__(self, inner: Backend, keyring: Keyring) -> None:
        super().__init__(inner)
        self._keyring = keyring

    def get(self, key: str) -> str | None:
        stored = self.inner.get(key)
        return None if stored is None else self._keyring.unseal(key, stored)

    def get_many(self, keys: Sequence[str]) -> FoundValues:
        for key, stored in self.inner.get_many(keys):
            try:
                yield key, self._keyring.unseal(key, stored) if isinstance(stored, str) else stored
            except Unreadable as error:
                yield key, error

    def put(self, key: str, value: str) -> None:
        self.inner.put(key, self._keyring.seal(key, value))

    def put_many(self, values: Mapping[str, str]) -> None:
        self.inner.put_many({key: self._keyring.seal(key, value) for key, value in values.items()})

    def swap(self, key: str, expected: str | None, value: str | None) -> bool:
        sealed = None if value is None else self._keyring.seal(key, value)
        if expected is None:
            return self.inner.swap(key, None, sealed)
        # The same text is stored differently each time, so a lost race may still be a match.
        while (stored := self.inner.get(key)) and self._keyring.unseal(key, stored) == expected:
            if self.inner.swap(key, stored, sealed):
                return True
        return False
