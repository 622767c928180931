"""Inspecting an npm package, as a stream: nothing is unpacked, and nothing is run.

A finding is a place to read, not a verdict. A receipt is kept of each version's first audit.
"""

import base64
import gzip
import hashlib
import io
import re
import shutil
import subprocess
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Any, Required
from urllib.parse import quote

from apps.core.errors import Refusal
from apps.harness import home
from apps.harness.files import credentials, jsonc, state, validation
from apps.harness.files.validation import Name, Object, record

MAX_NAME_LENGTH = 240


def audit(source: str) -> dict[str, Any]:
    """`matches_receipt` is false if this version was audited before with other content."""
    if not source.startswith("npm:") and (path := home.expand(source)).is_file():
        result = inspect(path)
    else:
        with tempfile.TemporaryDirectory() as folder:
            result = inspect(download(source, Path(folder)))
    report = asdict(result) | {"complete": not result.gaps}
    with home.exclusively():
        path = home.make_state_dir("audit-receipts") / _receipt_name(
            f"{result.name}@{result.version}"
        )
        if not path.exists():
            state.write(path, report | {"auditedAt": state.now()})
            path.chmod(0o400)
    recorded = state.read_json(path).get("integrity")
    matches = recorded == result.integrity if recorded else None
    return report | {"receipt": str(path), "matches_receipt": matches}


def _receipt_name(package: str) -> str:
    """As JavaScript's encodeURIComponent has it, unless that is too long for a file's name."""
    name = quote(package, safe="!*'()", errors="replace")
    if len(name) > MAX_NAME_LENGTH:
        name = f"{name[: MAX_NAME_LENGTH - 65]}-{sha256(name.encode()).hexdigest()}"
    return f"{name}.json"


TIMEOUT_SECONDS = 180

# Only a name in a registry. To pack a git address or a folder, npm would run its scripts.
_SPEC = re.compile(r"(@\w[\w.-]*/)?\w[\w.-]*(@[\w^~<>=*][\w.+^~<>=*| -]*)?", re.ASCII)
# npm takes these for a file, with any character between tar and gz.
_FILE = re.compile(r"\.(tgz|tar|tar.gz)(@|$)", re.IGNORECASE)


def is_in_registry(spec: str) -> bool:
    return bool(_SPEC.fullmatch(spec)) and not _FILE.search(spec)


def download(source: str, folder: Path) -> Path:
    spec = source.removeprefix("npm:")
    if not is_in_registry(spec):
        raise Refusal(
            f"{source} is neither a file nor a package's name. Give NAME, NAME@VERSION or a "
            "tarball, which `npm pack --ignore-scripts` makes from a folder."
        )
    if not (npm := shutil.which("npm")):
        raise Refusal("Fetching a package needs npm on PATH. Install it, or give a tarball.")
    options = ["--ignore-scripts", "--no-update-notifier", "--loglevel=error", "--fetch-retries=0"]
    try:
        done = subprocess.run(
            [npm, "pack", *options, f"--cache={folder / 'cache'}", "--", spec],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Refusal(
            f"npm did not fetch {spec} within {TIMEOUT_SECONDS} seconds. Try again."
        ) from None
    if done.returncode or not (tarballs := list(folder.glob("*.tgz"))):
        reason = credentials.redact(" ".join(done.stderr.replace("npm error", "").split()))[:300]
        raise Refusal(f"npm could not fetch {spec}: {reason}")
    return tarballs[0]


MAX_FILE_BYTES = 16 * 2**20
MAX_TOTAL_BYTES = 256 * 2**20
MAX_FILES = 50_000

_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare")
_CODE = {".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"}
_MEDIA = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"wOFF", b"wOF2", b"\0\0\1\0", b"\0\1\0\0")
# tarfile lets the last two through from headers that make no sense.
_DAMAGE = (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, ValueError, RecursionError)
_MANIFEST = record(name=Required[Name], version=Required[Name], scripts=Object)


@dataclass(frozen=True)
class Suspect:
    kind: str
    file: str
    line: int | None
    excerpt: str


@dataclass
class PackageAudit:
    integrity: str
    name: str = ""
    version: str = ""
    files: int = 0
    findings: list[Suspect] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  #: What the audit could not see.


def inspect(path: Path) -> PackageAudit:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha512").digest()
        audit = PackageAudit(f"sha512-{base64.b64encode(digest).decode()}")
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


def _read(file: io.BufferedReader, audit: PackageAudit) -> None:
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


def _member(archive: tarfile.TarFile, member: tarfile.TarInfo, audit: PackageAudit) -> None:
    path = PurePosixPath(member.name.encode(errors="replace").decode())
    name = "/".join(path.parts[1:]) or str(path)
    if path.is_absolute() or ".." in path.parts:
        audit.findings.append(Suspect("unsafe path", str(path), None, "points outside the package"))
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


def _file(name: str, content: bytes, audit: PackageAudit) -> None:
    is_code = PurePosixPath(name).suffix in _CODE
    if b"\0" in content and not is_code:
        if not content.startswith(_MEDIA):
            audit.gaps.append(f"{name} is binary, and was not searched.")
        return
    text = content.decode(errors="replace")
    if name == "package.json":
        _manifest(jsonc.loads(text, "The package's package.json"), audit)
    elif name == "binding.gyp":
        audit.findings.append(Suspect("install script", name, None, "npm runs node-gyp rebuild"))
    audit.findings += _search(name, text)
    if is_code and (reason := _blind_spot(text)):
        audit.gaps.append(f"{name} {reason}.")


def _manifest(manifest: Any, audit: PackageAudit) -> None:
    validation.require(
        manifest, _MANIFEST, "The package's package.json", "npm would not install it."
    )
    audit.name, audit.version = manifest["name"], manifest["version"]
    for script in _INSTALL_SCRIPTS:
        if command := manifest.get("scripts", {}).get(script):
            audit.findings.append(
                Suspect("install script", "package.json", None, f"{script}: {command}")
            )
    # Peers are left out, because pi does not install them.
    for key in ("dependencies", "optionalDependencies"):
        if isinstance(names := manifest.get(key), dict) and names:
            audit.gaps.append(f"Its {key} were not audited: {', '.join(names)}.")


PER_FILE = 3
_LOADS = r"""(?:require\s{0,9}\(|import\s{0,9}\(|from|import)\s{0,9}["'`](?:node:)?"""
_PATTERNS = {
    "eval": rf"""(?<![\w$])eval\s{{0,9}}[()]|(?<![\w$])Function\s{{0,9}}\(|["'`]eval["'`]\]"""
    rf"""|\brunIn(?:This|New)?Context\b|{_LOADS}vm["'`]""",
    "process": r"child_process|(?<![\w$.])(?:exec|spawn|execFile)(?:Sync)?\s{0,9}\("
    r"|\b(?:pi\.exec|Bun\.spawn|Deno\.Command|execSync|spawnSync|subprocess\.|os\.system)"
    rf"""|{_LOADS}(?:execa|cross-spawn|shelljs|zx)["'`]""",
    "credentials": r"(?<![\w)\]?])\.(?:ssh|aws|npmrc|netrc|gnupg|kube|pgpass|git-credentials)\b"
    r"""|\bid_(?:rsa|ed25519|ecdsa)\b|\b(?:auth|models)\.json|\.docker/config|\.config/g(?:cloud|h)\b"""
    r"""|/etc/(?:passwd|shadow)|["'`/]\.env["'`]|\bsonar\.env|find-generic-password"""
    r"""|\benv(?:\.|\[["'`])\w{0,60}(?:KEY|TOKEN|SECRET|PASSWORD)|stringify\(process\.env\)""",
    "network": r"(?<![\w$])fetch\s{0,9}\(|\b(?:XMLHttpRequest|WebSocket|sendBeacon)\b"
    r"|\bhttps?\.(?:get|request)\s{0,9}\(|\b(?:curl|wget) |/dev/tcp/"
    rf"""|{_LOADS}(?:https?|http2|net|tls|dgram|dns|undici|axios|got|node-fetch|ws)["'`/]""",
}
_SIGNS = {kind: re.compile(pattern) for kind, pattern in _PATTERNS.items()}
_COMPUTED_IMPORT = re.compile(
    r"""(?<![\w$.])(?:require|import)\((?!\s{0,99}(?:"[^"\n]{0,300}"|'[^'\n]{0,300}')\s{0,99}[),])"""
)
_OBFUSCATED = re.compile(r"\b_0x[0-9a-f]{4}|(?:\\x[0-9a-f]{2}){24}")


def _search(file: str, text: str) -> Iterator[Suspect]:
    """The first few lines of each kind."""
    for kind, pattern in _SIGNS.items():
        position = 0
        for _ in range(PER_FILE):
            if not (match := pattern.search(text, position)):
                break
            start = max(text.rfind("\n", 0, match.start()) + 1, match.start() - 60)
            position = text.find("\n", match.end()) + 1 or len(text)
            excerpt = text[start : min(position, match.end() + 80)].strip()
            yield Suspect(kind, file, text.count("\n", 0, match.start()) + 1, excerpt)


def _blind_spot(text: str) -> str | None:
    """Why searching this code can't tell what it does, if it can't."""
    if _OBFUSCATED.search(text):
        return "is obfuscated"
    return "loads a module whose name is computed" if _COMPUTED_IMPORT.search(text) else None
