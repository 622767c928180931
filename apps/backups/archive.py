"""A backup's file: a zip whose last 64 bytes, its comment, are the SHA-256 of all before them.

Its manifest says what it holds. Later releases must go on reading what earlier ones wrote.
"""

import hashlib
import io
import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import IO, Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

import psycopg
from django.utils import timezone
from packaging.version import Version
from pydantic import BaseModel

from apps.core import hints, postgres
from apps.core.errors import Refusal
from apps.core.files import sync_folder
from apps.core.progress import Progress
from apps.core.surfaces import Database
from apps.tables.names import TableName

MANIFEST = "manifest.json"
CONFIG = "bulkhead.yaml"
UNFINISHED = ".unfinished"
_CHECKSUM_BYTES = 64
_BLOCK = 1 << 20

Command = Sequence[str | Path]
Finished = subprocess.CompletedProcess[str]


class TableChecksum(BaseModel, frozen=True):
    rows: int
    #: Of the rows, whatever their order.
    checksum: int


class BackedUpTrash(BaseModel, frozen=True):
    """A table that was in the trash."""

    #: As in `bulkhead table trash`. An installation never uses one twice.
    id: int
    app: str
    name: str
    #: Whether it is a copy, kept when the table was altered in a way that loses data.
    is_copy: bool
    at: datetime

    @property
    def table(self) -> TableName:
        return TableName(self.app, self.name)

    def __str__(self) -> str:
        what = "copied before an ALTER" if self.is_copy else "dropped or replaced"
        return f"{self.table}, {what} {timezone.localtime(self.at):%Y-%m-%d %H:%M %Z}"


class MissingSection(BaseModel, frozen=True):
    """A section that could not be saved."""

    section: str
    reason: str

    def __str__(self) -> str:
        return f"This backup lacks {self.section}. When it was made: {self.reason}"


class AppSchemas(BaseModel, frozen=True):
    """What the dump of the app schemas needs from a superuser, before and after it is restored."""

    schemas: list[str]
    #: The schema of each.
    extensions: dict[str, str]
    #: The dump's entries that are not the narrow login's to make, as "CATALOG OID".
    reserved: list[str]
    #: Those that can be restored alone: no partitions, and nothing in the trash.
    tables: list[str] = []
    #: The newest first.
    trash: list[BackedUpTrash] = []


class ManifestHeader(BaseModel, frozen=True):
    """The part of a manifest that every release can read."""

    version: str
    postgres: int


class BackupManifest(ManifestHeader, frozen=True):
    created_at: datetime
    #: Every table, by its name as PostgreSQL quotes it.
    tables: dict[Database, dict[str, TableChecksum]]
    apps: AppSchemas
    #: What the databases took up on disk.
    database_bytes: int
    missing: list[MissingSection] = []

    @property
    def table_count(self) -> int:
        return sum(map(len, self.tables.values()))

    @property
    def row_count(self) -> int:
        return sum(each.rows for tables in self.tables.values() for each in tables.values())


def this_version() -> str:
    return metadata.version("bulkhead")


class NoRoom(Refusal):
    """The backup would fill PostgreSQL's disk."""


class ArchiveWriter:
    def __init__(self, members: ZipFile) -> None:
        self._members = members
        #: What the operator should know about this backup.
        self.notes: list[str] = []
        self.missing: list[MissingSection] = []

    @contextmanager
    def section(self, title: str) -> Iterator[None]:
        """If the block is refused, what it wrote is left out and the backup goes on without it."""
        before = len(self._members.filelist)
        try:
            yield
        except NoRoom:
            raise
        except Refusal as refusal:
            del self._members.filelist[before:]
            self.missing.append(MissingSection(section=title, reason=str(refusal)))

    def member(self, name: str) -> IO[bytes]:
        return self._members.open(name, "w", force_zip64=True)

    def write(self, name: str, text: str) -> None:
        self._members.writestr(name, text)

    def capture(self, name: str, command: Command, *, fine: Collection[int] = (0,)) -> Finished:
        """Store what a program prints."""
        with tempfile.TemporaryFile() as errors, self.member(name) as member:
            with _start(command, stdout=subprocess.PIPE, stderr=errors) as program:
                assert program.stdout is not None
                shutil.copyfileobj(program.stdout, member, _BLOCK)
            return _finished(program, "", errors, fine, f"{name} could not be saved")


class ArchiveReader:
    def __init__(self, members: ZipFile) -> None:
        self._members = members
        self.manifest = BackupManifest.model_validate_json(members.read(MANIFEST))

    def names(self, prefix: str) -> list[str]:
        return [name for name in self._members.namelist() if name.startswith(prefix)]

    def member(self, name: str) -> IO[bytes]:
        return self._members.open(name)

    def feed(self, name: str, command: Command, *, fine: Collection[int] = (0,)) -> Finished:
        """Run a program with a member as its input, of which it need not read all."""
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            program = _start(command, stdin=subprocess.PIPE, stdout=output, stderr=errors)
            assert program.stdin is not None
            with suppress(BrokenPipeError), program.stdin, self.member(name) as member:
                shutil.copyfileobj(member, program.stdin, _BLOCK)
            program.wait()
            return _finished(program, _text(output), errors, fine, f"{name} could not be restored")


class _SparingFile(io.BufferedRandom):
    """Refuses to grow once less than `reserve` bytes of its disk are free."""

    def __init__(self, descriptor: int, folder: Path, reserve: int) -> None:
        super().__init__(io.FileIO(descriptor, "r+"))
        self._folder, self._reserve = folder, reserve

    def write(self, data: Any) -> int:
        if shutil.disk_usage(self._folder).free < self._reserve:
            raise NoRoom(
                f"The backup would leave less than {self._reserve // 2**20:,} MB free in "
                f"{self._folder}, which PostgreSQL needs. Make room, or write it to another disk."
            )
        return super().write(data)


@contextmanager
def writing(path: Path, progress: Progress, *, reserve: int = 0) -> Iterator[ArchiveWriter]:
    """The file appears when it is whole, and only its owner can ever read it."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=UNFINISHED)
    try:
        with _SparingFile(descriptor, path.parent, reserve) as file:
            with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=2) as members:
                members.comment = bytes(_CHECKSUM_BYTES)
                yield ArchiveWriter(members)
            file.write(_checksum(file, progress))
            file.flush()
            os.fsync(descriptor)
        Path(draft).rename(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync_folder(path.parent)


@contextmanager
def reading(path: Path, progress: Progress) -> Iterator[ArchiveReader]:
    """Refuses a file that is damaged, or that a newer release wrote."""
    with _open(path) as file:
        if file.read(2) != b"PK":
            raise Refusal(f"{path} is not a backup of Bulkhead.")
        if _checksum(file, progress) != file.read():
            raise Refusal(
                f"{path} is damaged or incomplete, or is not a backup of Bulkhead: its checksum "
                "does not match. Copy it again, or use another backup."
            )
        with ZipFile(file) as members:
            version = ManifestHeader.model_validate_json(members.read(MANIFEST)).version
            if Version(version) > Version(this_version()):
                raise Refusal(
                    f"{path} is from Bulkhead {version}, which is newer than this one "
                    f"({this_version()}). Install {version} or later to restore it."
                )
            yield ArchiveReader(members)


@contextmanager
def errors_as_refusals() -> Iterator[None]:
    """Turn disk and database errors into a Refusal."""
    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise Refusal(f"It could not be done: {error.strerror}{where}.") from error
    except psycopg.Error as error:
        raise Refusal(f"PostgreSQL could not do it: {postgres.explain(error)}") from error


def _open(path: Path) -> BinaryIO:
    if not path.is_file():
        raise Refusal(f"There is no file {path}. See {hints.command('backup list')}.", field="file")
    return path.open("rb")


def _checksum(file: IO[bytes], progress: Progress) -> bytes:
    """What the last bytes should be. The file is left positioned at their start."""
    covered, digest = file.seek(0, os.SEEK_END) - _CHECKSUM_BYTES, hashlib.sha256()
    file.seek(0)
    for done in range(0, covered, _BLOCK):
        progress("Computing the checksum", done, covered)
        digest.update(file.read(min(_BLOCK, covered - done)))
    return digest.hexdigest().encode()


def _start(command: Command, **streams: int | IO[bytes]) -> subprocess.Popen[bytes]:
    # The operator's environment may hold credentials, and these programs run as other users.
    return subprocess.Popen(
        command,
        stdin=streams.get("stdin", subprocess.DEVNULL),
        stdout=streams["stdout"],
        stderr=streams["stderr"],
        cwd="/",
        env={"PATH": os.pathsep.join(os.get_exec_path()), "LANG": "C.UTF-8"},
        umask=0,
    )


def _finished(
    program: subprocess.Popen[bytes],
    output: str,
    errors: IO[bytes],
    fine: Collection[int],
    failure: str,
) -> Finished:
    said = _text(errors)
    if program.returncode not in fine:
        raise Refusal(f"{failure}: {said.strip()[:1000]}")
    return subprocess.CompletedProcess(program.args, program.returncode, output, said)


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")
