"""Both versions of a file, laid beside it so that going forward or back is one rename."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from apps.core.files import sync_folder
from apps.harness.files import documents
from apps.harness.files.changes import PRIVATE, Change


@dataclass(frozen=True)
class Swap:
    """What the journal knows of a change. A digest of None is a file that does not exist."""

    name: str
    target: str  #: With symlinks resolved, so that a link stays a link.
    before: str | None
    after: str | None

    @classmethod
    def of(cls, change: Change) -> "Swap":
        before, after = (None if t is None else t.encode() for t in (change.before, change.after))
        target = documents.location(change.name).resolve()
        return cls(change.name, str(target), _digest(before), _digest(after))

    def current(self) -> str | None:
        try:
            return _digest(Path(self.target).read_bytes())
        except FileNotFoundError:
            return None

    def stage(self, change: Change) -> None:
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
