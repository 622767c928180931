"""A backup's file: a zip whose last 64 bytes, its comment, are the SHA-256 of all before them."""

import hashlib
import io
import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

from packaging.version import Version

from apps.backups.manifest import Manifest, Missing, Origin, this_version
from apps.core.errors import Refusal
from apps.core.files import sync_folder
from apps.core.progress import Progress

MANIFEST = "manifest.json"
CONFIG = "bulkhead.yaml"
UNFINISHED = ".unfinished"
_SEAL_BYTES = 64
_BLOCK = 1 << 20

Command = Sequence[str | Path]
Finished = subprocess.CompletedProcess[str]


class NoRoom(Refusal):
    """The backup would fill PostgreSQL's disk."""


class Writer:
    def __init__(self, members: ZipFile) -> None:
        self._members = members
        #: What the operator should know about this backup.
        self.notes: list[str] = []
        self.missing: list[Missing] = []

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
            self.missing.append(Missing(section=title, reason=str(refusal)))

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


class Reader:
    def __init__(self, members: ZipFile) -> None:
        self._members = members
        self.manifest = Manifest.model_validate_json(members.read(MANIFEST))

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
def writing(path: Path, progress: Progress, *, reserve: int = 0) -> Iterator[Writer]:
    """The file appears when it is whole, and only its owner can ever read it."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=UNFINISHED)
    try:
        with _SparingFile(descriptor, path.parent, reserve) as file:
            with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=2) as members:
                members.comment = bytes(_SEAL_BYTES)
                yield Writer(members)
            file.write(_seal(file, progress))
            file.flush()
            os.fsync(descriptor)
        Path(draft).rename(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync_folder(path.parent)


@contextmanager
def reading(path: Path, progress: Progress) -> Iterator[Reader]:
    """Refuses a file that is damaged, or that a newer release wrote."""
    with _open(path) as file:
        if file.read(2) != b"PK":
            raise Refusal(f"{path} is not a backup of Bulkhead.")
        if _seal(file, progress) != file.read():
            raise Refusal(
                f"{path} is damaged or incomplete, or is not a backup of Bulkhead: its checksum "
                "does not match. Copy it again, or use another backup."
            )
        with ZipFile(file) as members:
            version = Origin.model_validate_json(members.read(MANIFEST)).version
            if Version(version) > Version(this_version()):
                raise Refusal(
                    f"{path} is from Bulkhead {version}, which is newer than this one "
                    f"({this_version()}). Install {version} or later to restore it."
                )
            yield Reader(members)


def _open(path: Path) -> BinaryIO:
    if not path.is_file():
        raise Refusal(f"There is no file {path}. `bulkhead backup list` shows the known backups.")
    return path.open("rb")


def _seal(file: IO[bytes], progress: Progress) -> bytes:
    """What the seal should be. The file is left at the place where it goes."""
    sealed, digest = file.seek(0, os.SEEK_END) - _SEAL_BYTES, hashlib.sha256()
    file.seek(0)
    for done in range(0, sealed, _BLOCK):
        progress("Computing the checksum", done, sealed)
        digest.update(file.read(min(_BLOCK, sealed - done)))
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
