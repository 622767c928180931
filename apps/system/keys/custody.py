"""Finding the key ring, and adding a key to it so that no crash loses one."""

from pathlib import Path

from pydantic import Field, ValidationError

from apps.core.files import write_atomically
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.system.api.secrets import FileKeeper, Keeper, KeychainKeeper, KeyRotation, VaultKeeper
from apps.system.api.wire import Cause, Declined, Message
from apps.system.keys import places
from apps.system.keys.ring import Ring


class Custody(Message):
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
    text = places.File(custody_file(home)).read()
    return Custody() if text is None else Custody.model_validate_json(text)


def ring(home: Home) -> Ring:
    return _read(_place(home, current(home)))


def ring_for_sealing(home: Home) -> Ring:
    found = ring(home)
    return found if found.current else add_key(home, KeyRotation())


def add_key(home: Home, rotation: KeyRotation) -> Ring:
    """Each step leaves a whole ring where `custody_file` says that it is."""
    old = current(home)
    new = _moved(old, rotation)
    place = _place(home, new)
    # A new token for the same Vault must serve for reading too: the old one may have expired.
    held = _read(_place(home, new if new.keeper == old.keeper else old))
    grown = Ring(keys=_read(place).keys | held.keys).with_new_key()
    folder(home).mkdir(mode=0o700, exist_ok=True)
    place.write(grown.model_dump_json())
    if _read(place) != grown:
        raise Declined(Cause.UNAVAILABLE, "The new master key did not read back, so it is unused.")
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
        raise Declined(Cause.INVALID, "Vault needs a token. Give one with --token-stdin.")
    return Custody(keeper=keeper, vault_token=token)


def _place(home: Home, custody: Custody) -> places.Place:
    match custody.keeper:
        case KeychainKeeper():
            return places.Keychain(custody.keeper)
        case VaultKeeper():
            return places.Vault(custody.keeper, custody.vault_token)
    return places.File(key_file(home))


def _read(place: places.Place) -> Ring:
    text = place.read()
    try:
        return Ring() if text is None else Ring.model_validate_json(text)
    except ValidationError:
        message = "What is kept as the master key is not one. Put back your copy of it."
        raise Declined(Cause.UNAVAILABLE, message) from None
