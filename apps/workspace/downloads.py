"""Files that the agent hands to staff. The Console decides who gets one, and nginx sends it."""

import os
import re
import secrets
import stat
import tempfile
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path, PurePath
from urllib.parse import quote

from django.conf import settings
from django.core import signing
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from psycopg import OperationalError

from apps.console.models import Staff
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.errors import NotAllowed, NotFound, Refusal
from apps.core.surfaces import Database
from apps.tables import exporting, masks, screening
from apps.tables.catalog import Label
from apps.tables.connections import QueryFailed
from apps.tables.names import TableName
from apps.tables.rises import RaisedColumn
from apps.workspace import file_masks, files
from apps.workspace.models import MAX_PATH_LENGTH, Download
from apps.workspace.service import as_agent

MAX_LINK_LENGTH = timedelta(days=30)
#: How many characters of an unlabelled file are searched for restricted values.
MAX_SEARCHED = 5_000_000
_SALT = "workspace.download"
#: Control characters, and what Python makes of bytes that are not UTF-8.
_UNFIT = re.compile("[\0-\x1f\x7f\ud800-\udfff]")


def add(path: str) -> Download:
    """Register a file. `path` is absolute, or starts at the workspace or at its `downloads/`."""
    name = _relative(path)
    if len(name) > MAX_PATH_LENGTH:
        raise Refusal(f"A download's path has at most {MAX_PATH_LENGTH:,} characters. Shorten it.")
    version, known = open_to_nginx(name), Download.objects.filter(path=name).first()
    if known is None:
        return Download.objects.get_or_create(path=name)[0]
    if known.is_withdrawn:  # A new number, so that the old address and links stay dead.
        with transaction.atomic(using=Database.CONSOLE.alias):
            known.delete()
            known.is_withdrawn = False
            known.save(force_insert=True)
    if known.version not in ("", version):
        _label(known, Label.UNLABELLED, "", [])
    return known


def export(table: TableName, path: str) -> tuple[Download, list[str]]:
    """Export a table for staff, with its real values. Return the restricted columns left out.

    The agent does not see the file, unless every column in it is open.
    """
    sources = exporting.sources(table)  # First, so that no rise of a label can pass unnoticed.
    prepared = exporting.prepare(table, by=masks.ANY_VIEWER)
    is_open = not prepared.masked
    if not is_open:
        prepared = exporting.prepare(table, by=masks.ANY_MEMBER)
    try:
        _save(path, prepared.chunks(PurePath(path).suffix.removeprefix(".").lower()))
    except QueryFailed as failure:
        if is_open or isinstance(failure.error, OperationalError):
            raise
        raise Refusal(
            f"{table} could not be read ({type(failure.error).__name__}). PostgreSQL's words are "
            "withheld, since they may quote a masked value. Staff get them if they export it."
        ) from None
    download = add(path)
    label = Label.INTERNAL if is_open else Label.CONFIDENTIAL
    _label(download, label, open_to_nginx(download.path), sources)
    return download, prepared.left_out


def set_label(download: Download, label: Label, *, by: Actor) -> None:
    """For the file as it is now. Whoever may see a column with this label may fetch it."""
    by.require(StaffRole.ADMIN, "label a download")
    _label(download, label, open_to_nginx(download.path), download.sources)


def follow_labels(columns: list[RaisedColumn]) -> list[str]:
    """Close the exports of columns that have been closed, and end their links."""
    notes = []
    for download in Download.objects.exclude(sources=[]):
        read = [each for each in columns if each.identity in download.sources]
        top = max(read, key=lambda each: list(Label).index(each.label), default=None)
        if top and top.label.is_above(Label(download.label)):
            _label(download, top.label, download.version, download.sources)
            if not download.is_withdrawn:
                notes.append(
                    f"The download {download} has {top.name}, so its links have ended and it is "
                    f"now for {download.audience.lower()}. An admin can open it again under Files."
                )
    return notes


def _label(download: Download, label: Label, version: str, sources: list[int]) -> None:
    if label.is_above(Label(download.label)):
        download.salt = secrets.token_hex(16)
    download.label, download.version, download.sources = label.value, version, sources
    download.save(update_fields=["label", "version", "sources", "salt"])


def require_fetchable(download: Download, *, by: Actor) -> str:
    """Refuse someone from whom what is in the file is masked. Return the file's version."""
    version = open_to_nginx(download.path)
    if masks.sees_everything(by):
        return version
    screening.screen()
    download.refresh_from_db()
    label = Label(download.label) if download.version == version else Label.UNLABELLED
    if (
        label is Label.UNLABELLED
        and by.has(StaffRole.MEMBER)
        and _may_hold_restricted(download.path)
    ):
        label = Label.RESTRICTED
    if label.is_above(masks.clearance(by)):
        raise NotAllowed(
            f"{download.name} may hold data that is masked for you. Ask an admin to open it to "
            "you under Files, or export the table yourself."
        )
    return version


def require_readable(path: Path, *, by: Actor) -> None:
    """Keep an export for staff from the masked agent that asked for it."""
    path = path.resolve()
    if not masks.sees_everything(by) and path.is_relative_to(settings.HOME.downloads):
        name = str(path.relative_to(settings.HOME.downloads))
        closed = Download.objects.filter(
            path=name, label__in=(Label.CONFIDENTIAL, Label.RESTRICTED)
        )
        if closed.exists() and closed.filter(version=open_to_nginx(name)).exists():
            raise NotAllowed(
                f"downloads/{name} is for staff: it has the values of masked columns. Query the "
                "table in its place."
            )


@as_agent
def _may_hold_restricted(name: str) -> bool:
    return file_masks.may_hold_restricted(settings.HOME.downloads / name, most=MAX_SEARCHED)


def _save(path: str, chunks: Iterable[bytes]) -> None:
    """If `chunks` fails, an earlier file of that name stays."""
    target = files.inside(f"downloads/{_relative(path)}")
    with files.refusing(path, "written"):
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".part-") as folder:
            with Path(folder, "file").open("wb") as part:
                part.writelines(chunks)
            Path(part.name).replace(target)


def served() -> QuerySet[Download]:
    return Download.objects.filter(is_withdrawn=False)


def listed() -> list[Download]:
    """The served files, each with the label that it has now."""
    found = list(served())
    labelled = [each for each in found if each.version]
    versions = _versions([each.path for each in labelled]) if labelled else []
    for each, version in zip(labelled, versions, strict=True):
        each.label = each.label if each.version == version else Label.UNLABELLED.value
    return found


@as_agent
def _versions(names: list[str]) -> list[str]:
    paths = (settings.HOME.downloads / _relative(f"downloads/{name}") for name in names)
    return [_version(path.lstat()) if path.exists() else "" for path in paths]


def _version(facts: os.stat_result) -> str:
    return f"{facts.st_size}-{facts.st_mtime_ns}"


def named(path: str) -> Download:
    name = _relative(path)
    if found := served().filter(path=name).first():
        return found
    raise NotFound(f"{name} is not registered. `bulkhead download list` shows what is.")


def withdraw(download: Download, *, by: Actor) -> None:
    """Its address and all its links stop working. The file stays."""
    by.require(StaffRole.MEMBER, "withdraw a download")
    download.is_withdrawn = True
    download.save(update_fields=["is_withdrawn"])


def link(download: Download, lasting: timedelta, *, by: Actor) -> tuple[str, datetime]:
    """An address that needs no login, for the file as it is now, and when it expires."""
    if by.is_agent:
        raise NotAllowed(
            "A link needs no login, so only staff may make one. Give them the download's address."
        )
    by.require(StaffRole.MEMBER, "make a link")
    if not timedelta(0) < lasting <= MAX_LINK_LENGTH:
        raise Refusal(f"A link lasts for at most {MAX_LINK_LENGTH.days} days.")
    expires = timezone.now() + lasting
    maker = None if by == OPERATOR else Staff.objects.get_by_natural_key(by.name).pk
    version = require_fetchable(download, by=by)
    claim = [download.pk, version + download.salt, expires.timestamp(), maker]
    token = signing.dumps(claim, salt=_SALT).replace(":", "~")
    return f"{settings.CONSOLE_URL}/shared/{token}/{quote(download.name)}", expires


def linked(token: str) -> Download:
    try:
        number, version, expires, maker = signing.loads(token.replace("~", ":"), salt=_SALT)
    except signing.BadSignature:
        raise NotAllowed("This link is not valid. Check that all of it was copied.") from None
    screening.screen()
    download, by = served().filter(pk=number).first(), _maker(maker)
    expired = NotAllowed("This link has expired. Ask for a new one.")
    if download is None or expires < timezone.now().timestamp() or by is None:
        raise expired
    if version != open_to_nginx(download.path) + download.salt:
        raise NotAllowed(
            "The file has changed since this link was made, or its label has. Ask for a new one."
        )
    try:
        require_fetchable(download, by=by)
    except NotAllowed:
        raise expired from None
    return download


def _maker(pk: int | None) -> Actor | None:
    """A link rests on its maker's authority. The operator, who is None, never loses that."""
    if pk is None:
        return OPERATOR
    person = Staff.objects.filter(pk=pk, is_active=True).first()
    return person.actor if person and person.actor.has(StaffRole.MEMBER) else None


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
    return _version(facts)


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
