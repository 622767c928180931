"""Sealing values with AES-256-GCM, bound to the secret's name."""

import secrets
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import Field

from apps.system.api.wire import Cause, Declined, Message

NONCE_BYTES = 12


class Ring(Message):
    """The master key and those before it, which a crash or an older backup may still need."""

    #: Keys in hex by their ids, oldest first.
    keys: dict[str, str] = Field(default_factory=dict, repr=False)
    current: str | None = None

    def with_new_key(self) -> Self:
        key_id = secrets.token_hex(4)
        return type(self)(keys=self.keys | {key_id: secrets.token_hex(32)}, current=key_id)

    def seal(self, name: str, value: str) -> tuple[str, bytes]:
        """Give the key's id, and the sealed value."""
        assert self.current is not None
        nonce = secrets.token_bytes(NONCE_BYTES)
        sealed = self._cipher(self.current).encrypt(nonce, value.encode(), name.encode())
        return self.current, nonce + sealed

    def unseal(self, name: str, key_id: str, sealed: bytes) -> str:
        if key_id not in self.keys:
            raise Declined(
                Cause.UNAVAILABLE,
                f"The secret {name} needs the master key {key_id}, which is not here. "
                "Put the key back, or set the secret again.",
            )
        nonce, content = sealed[:NONCE_BYTES], sealed[NONCE_BYTES:]
        try:
            return self._cipher(key_id).decrypt(nonce, content, name.encode()).decode()
        except (InvalidTag, ValueError):
            message = f"The stored value of the secret {name} was altered. Set it again."
            raise Declined(Cause.UNAVAILABLE, message) from None

    def _cipher(self, key_id: str) -> AESGCM:
        return AESGCM(bytes.fromhex(self.keys[key_id]))
