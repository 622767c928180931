"""Applying changes to several files, whole or not at all.

All that needs space or time comes first: the journal, both versions of each file, the backup.
Under pi's locks there are only comparisons and renames. If the process dies between two renames,
the journal lets the next command, or the extension when pi starts, undo the first.
The journal's name is its phase (`void`: nothing stands, `open`: renames may be under way, `done`),
since a rename works on a full disk.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Required

from apps.core.errors import Refusal
from apps.core.files import sync_folder
from apps.harness import home
from apps.harness.files import backups, documents, lock_folders, state
from apps.harness.files.documents import PRIVATE, FileChange
from apps.harness.files.validation import Name, list_of, record


@dataclass(frozen=True)
class Swap:
    """What the journal knows of a change. A digest of None is a file that does not exist."""

    name: str
    target: str  #: With symlinks resolved, so that a link stays a link.
    before: str | None
    after: str | None

    @classmethod
    def of(cls, change: FileChange) -> "Swap":
        before, after = (None if t is None else t.encode() for t in (change.before, change.after))
        target = documents.location(change.name).resolve()
        return cls(change.name, str(target), _digest(before), _digest(after))

    def current(self) -> str | None:
        try:
            return _digest(Path(self.target).read_bytes())
        except FileNotFoundError:
            return None

    def stage(self, change: FileChange) -> None:
        self._write("old", change.before, change.mode_before or PRIVATE)
        self._write("new", change.after, change.mode)
        self.sync()

    def was_made(self) -> bool:
        """Whether it went forward and has not gone back. Each rename uses up a staged file."""
        exists = Path(self.target).exists()
        forward = not exists if self.after is None else not self._staged("new").exists()
        back = not exists if self.before is None else not self._staged("old").exists()
        return forward and not back

    def forward(self) -> None:
        self._put("new", self.after)

    def back(self) -> None:
        self._put("old", self.before)

    def sync(self) -> None:
        sync_folder(Path(self.target).parent)

    def discard(self) -> None:
        for version in ("old", "new"):
            if self._staged(version).exists():
                self._staged(version).unlink()

    def _put(self, version: str, digest: str | None) -> None:
        if digest is None:
            Path(self.target).unlink(missing_ok=True)
        else:
            self._staged(version).replace(self.target)

    def _staged(self, version: str) -> Path:
        target = Path(self.target)
        return target.with_name(f".{target.name}.bulkhead-{version}")

    def _write(self, version: str, text: str | None, mode: int) -> None:
        if text is None:
            return
        self._staged(version).unlink(missing_ok=True)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with os.fdopen(os.open(self._staged(version), flags, PRIVATE), "wb") as file:
            file.write(text.encode())
            file.flush()
            self._keep_owner(file.fileno())
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())

    def _keep_owner(self, descriptor: int) -> None:
        target = Path(self.target)
        model = (target if target.exists() else target.parent).stat()
        if os.geteuid() == 0:
            os.fchown(descriptor, model.st_uid, model.st_gid)
        elif target.exists() and model.st_gid in os.getgroups():
            os.fchown(descriptor, -1, model.st_gid)


def _digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


_SHAPE = record(
    backup=Required[Name],
    files=Required[list_of(record(name=Required[Name], target=Required[Name]))],
)


def apply(changes: list[FileChange], reason: str) -> str | None:
    """Write `changes`, and return the id of the backup. No change makes no backup."""
    if not changes:
        return None
    with home.exclusively():
        _recover()
        backup_id = backups.unused_id()
        try:
            _write(sorted(changes, key=lambda change: change.name), backup_id, reason)
        except BaseException as error:
            _recover(failed=True)
            if isinstance(error, OSError):
                raise Refusal(
                    f"Could not write {error.filename or home.agent_dir()}: {error.strerror}. "
                    "Nothing was changed. Free some space or check the permissions, and try again."
                ) from None
            raise
        # The change stands, and the next command will clear what this one cannot.
        with suppress(OSError):
            _recover()
        return backup_id


def recover() -> str | None:
    """Settle a write that was interrupted. Returns what the user should know about it."""
    with home.exclusively():
        return _recover()


def _write(changes: list[FileChange], backup_id: str, reason: str) -> None:
    swaps = [Swap.of(change) for change in changes]
    home.make_state_dir()
    state.write(_journal("void"), {"backup": backup_id, "files": [asdict(swap) for swap in swaps]})
    for swap, change in zip(swaps, changes, strict=True):
        swap.stage(change)
    backups.create(backup_id, changes, reason)
    _journal("void").replace(_journal("open"))
    sync_folder(home.state_dir())
    with _locked(swaps):
        for swap in swaps:
            path = documents.location(swap.name)
            if swap.current() != swap.before or path.resolve() != Path(swap.target):
                raise Refusal(
                    f"{path} changed after it was read, so nothing was written. "
                    "Run the command again to see a new diff."
                )
        for swap in swaps:
            swap.forward()
        for swap in swaps:
            if swap.current() != swap.after:
                raise Refusal(
                    f"Another program wrote {swap.target} at the same moment. Compare it with "
                    f"`bulkhead pi backup diff {backup_id}`, and run the command again."
                )
    for swap in swaps:
        swap.sync()


def _recover(*, failed: bool = False) -> str | None:
    note = None
    for phase in ("open", "void", "done"):
        if not _journal(phase).exists():
            continue
        journal = state.read_json(_journal(phase), _SHAPE)
        swaps = [Swap(**saved) for saved in journal["files"]]
        if phase == "open":
            outcome, note = _settle(swaps, journal["backup"], failed)
            # The disk that made the write fail may refuse to sync, and must not stop its undoing.
            with suppress(OSError):
                for swap in swaps:
                    swap.sync()
            _journal(phase).replace(_journal(outcome))
            continue
        (backups.prune if phase == "done" else backups.delete)(journal["backup"])
        for swap in swaps:
            swap.discard()
        _journal(phase).unlink()
    return note


def _settle(swaps: list[Swap], backup_id: str, failed: bool) -> tuple[str, str | None]:
    """The journal's next phase, and what to tell the user."""
    made = [swap for swap in swaps if swap.was_made()]
    waiting = [swap for swap in swaps if swap not in made]
    if not made or not (waiting or failed):
        for swap in swaps:
            lock_folders.clear_abandoned(swap.name)
        return "done" if made else "void", None
    with _locked(swaps):
        intact = [swap for swap in made if swap.current() == swap.after]
        if failed or intact == made:
            for swap in intact:
                swap.back()
            return "void" if intact == made else "done", "An interrupted change was undone."
        # pi has since written on top of the part that was made, so only forward loses nothing.
        if all(swap.current() == swap.before for swap in waiting):
            for swap in waiting:
                swap.forward()
            return "done", "An interrupted change was completed."
    return "done", (
        "A change was interrupted, and its files have been edited since, so they were left as "
        f"they are. Compare them with `bulkhead pi backup diff {backup_id}`."
    )


@contextmanager
def _locked(swaps: list[Swap]) -> Iterator[None]:
    # In order of name, so the settings lock, which pi is impatient for, is taken last.
    with ExitStack() as stack:
        for swap in swaps:
            stack.enter_context(lock_folders.held(swap.name))
        yield


def _journal(phase: str) -> Path:
    return home.state_dir() / f"{home.JOURNAL}-{phase}.json"
