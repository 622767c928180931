"""The three places that can hold the key ring, as text."""

import os
import ssl
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from apps.core.files import write_atomically
from apps.system.api.secrets import KeychainKeeper, VaultKeeper
from apps.system.api.wire import Cause, Declined

PATIENCE_SECONDS = 10


class Place(ABC):
    @abstractmethod
    def read(self) -> str | None:
        """None only if the place answers, and holds nothing."""

    @abstractmethod
    def write(self, text: str) -> None: ...


@dataclass(frozen=True)
class File(Place):
    path: Path

    def read(self) -> str | None:
        try:
            found = self.path.stat()
        except FileNotFoundError:
            return None
        if stat.S_IMODE(found.st_mode) & 0o077 or found.st_uid != os.geteuid():
            message = f"{self.path} must belong to the system's user, with mode 600."
            raise Declined(Cause.UNAVAILABLE, f"{message} Put that right, and rotate the key.")
        return self.path.read_text()

    def write(self, text: str) -> None:
        write_atomically(self.path, text, mode=0o600)


@dataclass(frozen=True)
class Keychain(Place):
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
class Vault(Place):
    keeper: VaultKeeper
    token: str

    def __post_init__(self) -> None:
        address = urlsplit(self.keeper.url)
        if address.scheme == "http" and not _is_loopback(address.hostname or ""):
            raise Declined(Cause.INVALID, "The master key leaves this machine only by https://.")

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
        raise Declined(Cause.UNAVAILABLE, message) from None
    except Exception as error:  # D-Bus, keyring, requests and hvac share no base class.
        fault = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        message = f"{place} did not give or take the master key ({fault})."
        raise Declined(Cause.UNAVAILABLE, message) from None
