"""What a backup holds besides the databases, and how an app adds to that."""

from pathlib import Path

from apps.backups.archive import ArchiveReader, ArchiveWriter, Command
from apps.core.home import Home
from apps.core.hooks import Hook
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


class BackupSection:
    """It runs as the operator, with no models. An older archive may lack its members."""

    #: Finishes the progress step "Saving …".
    title: str
    #: Whether it is saved before the databases' snapshots are taken, or after.
    before_databases = False

    def save(self, home: Home, archive: ArchiveWriter) -> None:
        """After a `Refusal` the backup goes on, and says that it lacks this section."""
        raise NotImplementedError

    def restore_files(self, home: Home, archive: ArchiveReader) -> None:
        """The new installation has its folders, and is not provisioned yet."""

    def restore_data(self, home: Home, archive: ArchiveReader) -> None:
        """It is provisioned, and PostgreSQL runs. A service that this starts is stopped later."""


BACKUP_SECTIONS = Hook[type[BackupSection]]("BACKUP_SECTIONS")


def installed() -> list[BackupSection]:
    return [section() for section in BACKUP_SECTIONS]


class FolderSection(BackupSection):
    """`tar` runs as the folder's owner, so no link in it can lead root astray."""

    member: str
    owner: Account

    def path(self, home: Home) -> Path:
        raise NotImplementedError

    def save(self, home: Home, archive: ArchiveWriter) -> None:
        if self.path(home).exists():
            pack = self._tar(home, *_PACK, ".")
            said = archive.capture(self.member, pack, fine=(0, _A_FILE_CHANGED)).stderr.splitlines()
            notes = [f"In {self.title}, {line.partition(': ')[2]}" for line in said]
            if len(notes) > MAX_NOTES:
                notes[MAX_NOTES:] = [f"And {len(notes) - MAX_NOTES:,} more in {self.title}."]
            archive.notes += notes

    def restore_files(self, home: Home, archive: ArchiveReader) -> None:
        if archive.names(self.member):
            if not self.path(home).exists():
                self.path(home).mkdir(mode=0o700)
                place = layout.ManagedPath(self.path(home), self.owner, self.owner, 0o700)
                repair(layout.permission_drift(home, place))
            archive.feed(self.member, self._tar(home, *_UNPACK))

    def _tar(self, home: Home, *arguments: str) -> Command:
        tar = [str(programs.find("tar")), "--file=-", f"--directory={self.path(home)}", *arguments]
        return [*services.as_account(home, self.owner), *tar]


class WorkspaceSection(FolderSection):
    title, member, owner = "the workspace", "workspace.tar", Account.AGENT

    def path(self, home: Home) -> Path:
        return home.workspace


class OwnWorkspacesSection(FolderSection):
    title, member, owner = "limited agents' workspaces", "workspaces.tar", Account.AGENT

    def path(self, home: Home) -> Path:
        return home.own_workspaces


class DownloadsSection(FolderSection):
    title, member, owner = "the downloads", "downloads.tar", Account.AGENT

    def path(self, home: Home) -> Path:
        return home.downloads


class AuditHeadSection(FolderSection):
    """The end of the audit log's chain. The master key lies beside this folder, and stays out."""

    title, member, owner = "the audit log's head", "audit.tar", Account.SYSTEM
    #: A head that is ahead of its table would read as entries removed.
    before_databases = True

    def path(self, home: Home) -> Path:
        return audit_chain.folder(home)
