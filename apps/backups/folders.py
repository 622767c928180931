"""Folders in a backup. `tar` runs as a folder's owner, so no link in it can lead root astray."""

from pathlib import Path

from apps.backups.archive import Command, Reader, Writer
from apps.backups.sections import Section
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import layout, programs, services
from apps.stack.drift import repair
from apps.system import audit_chain

_PACK = (
    *("--create", "--sparse", "--numeric-owner", "--owner=0", "--group=0", "--ignore-failed-read"),
    *("--warning=no-file-ignored", "--warning=no-file-removed"),
)
# Without the entry for the folder itself: tar's chmod would cost it its setgid bit.
_UNPACK = ("--extract", "--no-same-owner", "--no-same-permissions", "--strip-components=1")
_A_FILE_CHANGED = 1
MAX_NOTES = 20


class Folder(Section):
    member: str
    owner: Account

    def path(self, home: Home) -> Path:
        raise NotImplementedError

    def save(self, home: Home, archive: Writer) -> None:
        if self.path(home).exists():
            pack = self._tar(home, *_PACK, ".")
            said = archive.capture(self.member, pack, fine=(0, _A_FILE_CHANGED)).stderr.splitlines()
            notes = [f"In {self.title}, {line.partition(': ')[2]}" for line in said]
            if len(notes) > MAX_NOTES:
                notes[MAX_NOTES:] = [f"And {len(notes) - MAX_NOTES:,} more in {self.title}."]
            archive.notes += notes

    def restore_files(self, home: Home, archive: Reader) -> None:
        if archive.names(self.member):
            if not self.path(home).exists():
                self.path(home).mkdir(mode=0o700)
                place = layout.ManagedPath(self.path(home), self.owner, self.owner, 0o700)
                repair(layout.permission_drift(home, place))
            archive.feed(self.member, self._tar(home, *_UNPACK))

    def _tar(self, home: Home, *arguments: str) -> Command:
        tar = [str(programs.find("tar")), "--file=-", f"--directory={self.path(home)}", *arguments]
        return [*services.as_account(home, self.owner), *tar]


class Workspace(Folder):
    title, member, owner = "the workspace", "workspace.tar", Account.AGENT

    def path(self, home: Home) -> Path:
        return home.workspace


class Downloads(Folder):
    title, member, owner = "the downloads", "downloads.tar", Account.AGENT

    def path(self, home: Home) -> Path:
        return home.downloads


class AuditHead(Folder):
    """The end of the audit log's chain. The master key lies beside this folder, and stays out."""

    title, member, owner = "the audit log's head", "audit.tar", Account.SYSTEM
    #: A head that is ahead of its table would read as entries removed.
    before_databases = True

    def path(self, home: Home) -> Path:
        return audit_chain.folder(home)
