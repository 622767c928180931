"""How an app adds to a backup."""

from apps.backups.archive import Reader, Writer
from apps.core.home import Home
from apps.core.hooks import Hook


class Section:
    """It runs as the operator, with no models. An older archive may lack its members."""

    #: Finishes the progress step "Saving …".
    title: str
    #: Whether it is saved before the databases' snapshots are taken, or after.
    before_databases = False

    def save(self, home: Home, archive: Writer) -> None:
        """After a `Refusal` the backup goes on, and says that it lacks this section."""
        raise NotImplementedError

    def restore_files(self, home: Home, archive: Reader) -> None:
        """The new installation has its folders, and is not provisioned yet."""

    def restore_data(self, home: Home, archive: Reader) -> None:
        """It is provisioned, and PostgreSQL runs. A service that this starts is stopped later."""


BACKUP_SECTIONS = Hook[type[Section]]("BACKUP_SECTIONS")


def installed() -> list[Section]:
    return [section() for section in BACKUP_SECTIONS]
