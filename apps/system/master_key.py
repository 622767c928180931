"""The master key: sealing values with it, the places that can keep it, and rotating it safely."""

import os
import secrets
import ssl
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import Field, ValidationError

from apps.core import hints
from apps.core.files import write_atomically
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.system.api.protocol import RefusalCause, SystemMessage, SystemRefusal
from apps.system.api.secrets import FileKeeper, Keeper, KeychainKeeper, KeyRotation, VaultKeeper

NONCE_BYTES = 12
PATIENCE_SECONDS = 10


class KeyRing(SystemMessage):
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
            raise SystemRefusal(
                RefusalCause.UNAVAILABLE,
                f"The secret {name} needs the master key {key_id}, which is not here. "
                "Put the key back, or set the secret again.",
            )
        from cryptography.exceptions import InvalidTag

        nonce, content = sealed[:NONCE_BYTES], sealed[NONCE_BYTES:]
        try:
            return str(self._cipher(key_id).decrypt(nonce, content, name.encode()), "utf-8")
        except (InvalidTag, ValueError):
            message = f"The stored value of the secret {name} was altered. Set it again."
            raise SystemRefusal(RefusalCause.UNAVAILABLE, message) from None

    def _cipher(self, key_id: str) -> Any:
        # Every process that names the key's folder would load it.
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        return AESGCM(bytes.fromhex(self.keys[key_id]))


@dataclass(frozen=True)
class KeyFile:
    path: Path

    def read(self) -> str | None:
        try:
            found = self.path.stat()
        except FileNotFoundError:
            return None
        if stat.S_IMODE(found.st_mode) & 0o077 or found.st_uid != os.geteuid():
            message = f"{self.path} must belong to the system's user, with mode 600."
            raise SystemRefusal(
                RefusalCause.UNAVAILABLE, f"{message} Put that right, and rotate the key."
            )
        return self.path.read_text()

    def write(self, text: str) -> None:
        write_atomically(self.path, text, mode=0o600)


@dataclass(frozen=True)
class Keychain:
    keeper: KeychainKeeper

    def read(self) -> str | None:
        with self._opened() as keychain:
            text: str | None = keychain.get_password("bulkhead", self.keeper.entry)
        return text

    def write(self, text: str) -> None:
        with self._opened() as keychain:
            keychain.set_password("bulkhead", self.keeper.entry, text)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with _explained(f"The keychain at {self.keeper.bus}", extra="keychain"):
            # By name, because left to choose, keyring may settle for a plain file.
            from keyring.core import load_keyring

            os.environ["DBUS_SESSION_BUS_ADDRESS"] = self.keeper.bus
            yield load_keyring("keyring.backends.SecretService.Keyring")


@dataclass(frozen=True)
class Vault:
    keeper: VaultKeeper
    token: str

    def __post_init__(self) -> None:
        address = urlsplit(self.keeper.url)
        if address.scheme == "http" and not _is_loopback(address.hostname or ""):
            raise SystemRefusal(
                RefusalCause.INVALID, "The master key leaves this machine only by https://."
            )

    def read(self) -> str | None:
        with self._opened() as engine:
            from hvac.exceptions import InvalidPath

            try:
                found = engine.read_secret_version(
                    self.keeper.entry, mount_point=self.keeper.mount, raise_on_deleted_version=True
                )
            except InvalidPath:
                return None
            return str(found["data"]["data"]["ring"])

    def write(self, text: str) -> None:
        with self._opened() as engine:
            engine.create_or_update_secret(
                self.keeper.entry, {"ring": text}, mount_point=self.keeper.mount
            )

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with _explained(f"Vault at {self.keeper.url}", extra="vault"):
            import hvac

            client = hvac.Client(
                self.keeper.url,
                self.token,
                timeout=PATIENCE_SECONDS,
                allow_redirects=False,
                verify=ssl.get_default_verify_paths().cafile or True,
            )
            yield client.secrets.kv.v2


#: `read` gives None only if the place answers, and holds nothing.
KeyStorage = KeyFile | Keychain | Vault


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@contextmanager
def _explained(place: str, *, extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        message = f"{place} needs a library. Install bulkhead[{extra}]."
        raise SystemRefusal(RefusalCause.UNAVAILABLE, message) from None
    except Exception as error:  # D-Bus, keyring, requests and hvac share no base class.
        fault = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        message = f"{place} did not give or take the master key ({fault})."
        raise SystemRefusal(RefusalCause.UNAVAILABLE, message) from None


class Custody(SystemMessage):
    """Where the ring is, and what it takes to get at it."""

    keeper: Keeper = FileKeeper()
    vault_token: str = Field("", repr=False)


def folder(home: Home) -> Path:
    """No backup may hold this folder."""
    return home.state(Account.SYSTEM) / "keys"


def key_file(home: Home) -> Path:
    return folder(home) / "master.key"


def custody_file(home: Home) -> Path:
    return folder(home) / "keeper.json"


def current(home: Home) -> Custody:
    text = KeyFile(custody_file(home)).read()
    return Custody() if text is None else Custody.model_validate_json(text)


def ring(home: Home) -> KeyRing:
    return _read(_place(home, current(home)))


def ring_for_sealing(home: Home) -> KeyRing:
    found = ring(home)
    return found if found.current else add_key(home, KeyRotation())


def add_key(home: Home, rotation: KeyRotation) -> KeyRing:
    """Each step leaves a whole ring where `custody_file` says that it is."""
    old = current(home)
    new = _moved(old, rotation)
    place = _place(home, new)
    # A new token for the same Vault must serve for reading too: the old one may have expired.
    held = _read(_place(home, new if new.keeper == old.keeper else old))
    grown = KeyRing(keys=_read(place).keys | held.keys).with_new_key()
    folder(home).mkdir(mode=0o700, exist_ok=True)
    place.write(grown.model_dump_json())
    if _read(place) != grown:
        raise SystemRefusal(
            RefusalCause.UNAVAILABLE, "The new master key did not read back, so it is unused."
        )
    write_atomically(custody_file(home), new.model_dump_json(), mode=0o600)
    if not isinstance(new.keeper, FileKeeper):
        key_file(home).unlink(missing_ok=True)
    return grown


def _moved(old: Custody, rotation: KeyRotation) -> Custody:
    keeper = rotation.keeper or old.keeper
    if not isinstance(keeper, VaultKeeper):
        return Custody(keeper=keeper)
    token = rotation.vault_token or (old.vault_token if keeper == old.keeper else "")
    if not token:
        raise SystemRefusal(
            RefusalCause.INVALID,
            f"Vault needs a token. Give one with {hints.option('token_stdin')}.",
        )
    return Custody(keeper=keeper, vault_token=token)


def _place(home: Home, custody: Custody) -> KeyStorage:
    match custody.keeper:
        case KeychainKeeper():
            return Keychain(custody.keeper)
        case VaultKeeper():
            return Vault(custody.keeper, custody.vault_token)
    return KeyFile(key_file(home))


def _read(place: KeyStorage) -> KeyRing:
    text = place.read()
    try:
        return KeyRing() if text is None else KeyRing.model_validate_json(text)
    except ValidationError:
        message = "What is kept as the master key is not one. Put back your copy of it."
        raise SystemRefusal(RefusalCause.UNAVAILABLE, message) from None
