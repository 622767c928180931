"""Files that the agent hands to staff. The Console decides who gets one, and nginx sends it."""

import re
import stat
import tempfile
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path, PurePath
from urllib.parse import quote

from django.conf import settings
from django.core import signing
from django.utils import timezone

from apps.console.models import Staff
from apps.core.actors import OPERATOR, Actor, Rank
from apps.core.errors import NotAllowed, NotFound, Refusal
from apps.workspace import files
from apps.workspace.models import LONGEST_PATH, Download
from apps.workspace.service import as_agent

LONGEST_LINK = timedelta(days=30)
_SALT = "workspace.download"
#: Control characters, and what Python makes of bytes that are not UTF-8.
_UNFIT = re.compile("[\0-\x1f\x7f\ud800-\udfff]")


def add(path: str) -> Download:
    """Register a file. `path` is absolute, or starts at the workspace or at its `downloads/`."""
    name = _relative(path)
    if len(name) > LONGEST_PATH:
        raise Refusal(f"A download's path has at most {LONGEST_PATH:,} characters. Shorten it.")
    open_to_nginx(name)
    return Download.objects.get_or_create(path=name)[0]


def save(path: str, chunks: Iterable[bytes]) -> None:
    """Write a file for `add`. If `chunks` fails, an earlier file of that name stays."""
    target = files.inside(f"downloads/{_relative(path)}")
    with files.refusing(path, "written"):
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".part-") as folder:
            with Path(folder, "file").open("wb") as part:
                part.writelines(chunks)
            Path(part.name).replace(target)


def named(path: str) -> Download:
    name = _relative(path)
    if found := Download.objects.filter(path=name).first():
        return found
    raise NotFound(f"{name} is not registered. `bulkhead download list` shows what is.")


def withdraw(download: Download, *, by: Actor) -> None:
    """Its address and all its links stop working. The file stays."""
    by.require(Rank.MEMBER, "withdraw a download")
    download.delete()


def link(download: Download, lasting: timedelta, *, by: Actor) -> tuple[str, datetime]:
    """An address that needs no login, for the file as it is now, and when it expires."""
    if by.is_agent:
        raise NotAllowed(
            "A link needs no login, so only staff may make one. Give them the download's address."
        )
    by.require(Rank.MEMBER, "make a link")
    if not timedelta(0) < lasting <= LONGEST_LINK:
        raise Refusal(f"A link lasts for at most {LONGEST_LINK.days} days.")
    expires = timezone.now() + lasting
    maker = None if by == OPERATOR else Staff.objects.get_by_natural_key(by.name).pk
    claim = [download.pk, open_to_nginx(download.path), expires.timestamp(), maker]
    token = signing.dumps(claim, salt=_SALT).replace(":", "~")
    return f"{settings.CONSOLE_URL}/shared/{token}/{quote(download.name)}", expires


def linked(token: str) -> Download:
    try:
        number, version, expires, maker = signing.loads(token.replace("~", ":"), salt=_SALT)
    except signing.BadSignature:
        raise NotAllowed("This link is not valid. Check that all of it was copied.") from None
    download = Download.objects.filter(pk=number).first()
    if download is None or expires < timezone.now().timestamp() or not _may_share(maker):
        raise NotAllowed("This link has expired. Ask for a new one.")
    if version != open_to_nginx(download.path):
        raise NotAllowed("The file has changed since this link was made. Ask for a new one.")
    return download


def _may_share(maker: int | None) -> bool:
    """A link rests on its maker's authority. The operator, who is None, never loses that."""
    if maker is None:
        return True
    person = Staff.objects.filter(pk=maker, is_active=True).first()
    return person is not None and person.actor.has(Rank.MEMBER)


@as_agent
def open_to_nginx(name: str) -> str:
    """Let nginx read the file, and say which version it is. Nobody else can enter the folder."""
    path: Path = settings.HOME.downloads
    with files.refusing(f"downloads/{name}"):
        for part in PurePath(_relative(f"downloads/{name}")).parts:
            path /= part
            facts = path.lstat()
            if stat.S_ISLNK(facts.st_mode):
                raise Refusal(f"{part} is a symbolic link, which is never served. Copy the file.")
            path.chmod(facts.st_mode | (0o055 if stat.S_ISDIR(facts.st_mode) else 0o044))
    if not stat.S_ISREG(facts.st_mode):
        raise Refusal(f"downloads/{name} is not an ordinary file. Put a folder in an archive.")
    return f"{facts.st_size}-{facts.st_mtime_ns}"


def _relative(path: str) -> str:
    """By the text alone, since the caller may be unable to look."""
    if _UNFIT.search(path):
        raise Refusal(f"{path!a} has a control character, or is not UTF-8. Rename the file.")
    given = PurePath(path)
    for start in (files.root() / "downloads", settings.HOME.downloads, "downloads", ""):
        if given.is_relative_to(start) and given.is_absolute() == PurePath(start).is_absolute():
            rest = given.relative_to(start)
            if rest.parts and ".." not in rest.parts:
                return str(rest)
            break
    raise Refusal(f"{path} is not a file inside {files.root() / 'downloads'}. Put it there first.")
