"""Reading a package's tarball as a stream. Nothing is unpacked, and nothing is run."""

import base64
import gzip
import hashlib
import io
import tarfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from apps.core.errors import Refusal
from apps.harness import shapes
from apps.harness.audit import signs
from apps.harness.audit.signs import Sign
from apps.harness.files import jsonc

MAX_FILE_BYTES = 16 * 2**20
MAX_TOTAL_BYTES = 256 * 2**20
MAX_FILES = 50_000

_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare")
_CODE = {".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"}
_MEDIA = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"wOFF", b"wOF2", b"\0\0\1\0", b"\0\1\0\0")
# tarfile lets the last two through from headers that make no sense.
_DAMAGE = (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, ValueError, RecursionError)
_MANIFEST = {"name!": shapes.NAME, "version!": shapes.NAME, "scripts": {}}


@dataclass
class Audit:
    integrity: str
    name: str = ""
    version: str = ""
    files: int = 0
    findings: list[Sign] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  #: What the audit could not see.


def inspect(path: Path) -> Audit:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha512").digest()
        audit = Audit(f"sha512-{base64.b64encode(digest).decode()}")
        file.seek(0)
        try:
            _read(file, audit)
        except _DAMAGE as error:
            raise Refusal(
                f"{path} is not a whole tarball ({error}). Make one with `npm pack`."
            ) from None
    if not audit.name:
        reason = f" {audit.gaps[-1]}" if audit.gaps else ""
        raise Refusal(f"{path} has no package.json, so it is not an npm package.{reason}")
    return audit


class _LimitError(Exception):
    pass


class _Unpacked(io.RawIOBase):
    """Counts all that comes out, since headers and padding can be a bomb as well as files."""

    def __init__(self, file: io.BufferedReader) -> None:
        self.source = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        self.total = 0

    def read(self, size: int = -1) -> bytes:
        # What is asked for counts: tarfile skips to where a header points, even far past the end.
        self.total += size
        if self.total > MAX_TOTAL_BYTES:
            raise _LimitError
        return self.source.read(size)


def _read(file: io.BufferedReader, audit: Audit) -> None:
    try:
        # npm reads on past an empty block, so files could hide behind one.
        with tarfile.open(fileobj=_Unpacked(file), mode="r|", ignore_zeros=True) as archive:
            for count, member in enumerate(archive):
                if count >= MAX_FILES:
                    raise _LimitError
                _member(archive, member, audit)
    except _LimitError:
        limits = f"{MAX_FILES:,} files or {MAX_TOTAL_BYTES >> 20} MiB"
        audit.gaps.append(f"Reading stopped at the limit of {limits}.")


def _member(archive: tarfile.TarFile, member: tarfile.TarInfo, audit: Audit) -> None:
    path = PurePosixPath(member.name.encode(errors="replace").decode())
    name = "/".join(path.parts[1:]) or str(path)
    if path.is_absolute() or ".." in path.parts:
        audit.findings.append(Sign("unsafe path", str(path), None, "points outside the package"))
    if member.isdir():
        return
    # The holes of a sparse file would not count towards the limit.
    if not member.isfile() or member.issparse() or not (content := archive.extractfile(member)):
        audit.gaps.append(f"{name} is a link, a device or a sparse file.")
    elif member.size > MAX_FILE_BYTES:
        audit.gaps.append(f"{name} is larger than {MAX_FILE_BYTES >> 20} MiB, and was not read.")
    else:
        audit.files += 1
        _file(name, content.read(), audit)


def _file(name: str, content: bytes, audit: Audit) -> None:
    is_code = PurePosixPath(name).suffix in _CODE
    if b"\0" in content and not is_code:
        if not content.startswith(_MEDIA):
            audit.gaps.append(f"{name} is binary, and was not searched.")
        return
    text = content.decode(errors="replace")
    if name == "package.json":
        _manifest(jsonc.loads(text, "The package's package.json"), audit)
    elif name == "binding.gyp":
        audit.findings.append(Sign("install script", name, None, "npm runs node-gyp rebuild"))
    audit.findings += signs.search(name, text)
    if is_code and (reason := signs.blind_spot(text)):
        audit.gaps.append(f"{name} {reason}.")


def _manifest(manifest: Any, audit: Audit) -> None:
    shapes.require(manifest, _MANIFEST, "The package's package.json", "npm would not install it.")
    audit.name, audit.version = manifest["name"], manifest["version"]
    for script in _INSTALL_SCRIPTS:
        if command := manifest.get("scripts", {}).get(script):
            audit.findings.append(
                Sign("install script", "package.json", None, f"{script}: {command}")
            )
    # Peers are left out, because pi does not install them.
    for key in ("dependencies", "optionalDependencies"):
        if isinstance(names := manifest.get(key), dict) and names:
            audit.gaps.append(f"Its {key} were not audited: {', '.join(names)}.")
