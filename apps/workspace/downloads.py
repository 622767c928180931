"""Files that the agent hands to staff. The Console decides who gets one, and nginx sends it."""

import os
import re
import secrets
import stat
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path, PurePath
from typing import Annotated
from urllib.parse import quote

from django.conf import settings
from django.core import signing
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from psycopg import OperationalError
from pydantic import Field

from apps.console.models import Staff
from apps.core import hints
from apps.core.actions import Confirm, action
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.errors import InvalidInput, NotAllowed, NotFound, Outdated, Refusal
from apps.core.surfaces import Database
from apps.tables import exporting, masks, screening
from apps.tables.catalog import Label
from apps.tables.connections import QueryFailed
from apps.tables.names import TableName
from apps.tables.rises import RaisedColumn
from apps.workspace import file_masks, files
from apps.workspace.models import MAX_PATH_LENGTH, Download
from apps.workspace.service import as_agent

MAX_LINK_HOURS = 30 * 24
#: How many characters of an unlabelled file are searched for restricted values.
MAX_SEARCHED = 5_000_000
_SALT = "workspace.download"
#: Control characters, and what Python makes of bytes that are not UTF-8.
_UNFIT = re.compile("[\0-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True)
class ExportedDownload:
    download: Download
    #: The restricted columns.
    left_out: list[str]


@dataclass(frozen=True)
class DownloadLink:
    url: str
    expires_at: datetime


@action("offer a download", role=StaffRole.MEMBER)
def add_download(path: str, *, by: Actor) -> Download:
    """Register a file. `path` is absolute, or starts at the workspace or at its `downloads/`."""
    name = _registrable(path)
    version = open_to_nginx(name)
    with transaction.atomic(using=Database.CONSOLE.alias):
        download, _ = Download.objects.select_for_update().get_or_create(path=name)
        if download.is_withdrawn:
            download.delete()  # It gets a new number, so that the old address and links stay dead.
        download.is_withdrawn, download.added_at, download.added_by = False, timezone.now(), by.name
        download.save()
        if download.version not in ("", version):
            _label(download, Label.UNLABELLED, "", [])
    return download


@action("export a table for staff", role=StaffRole.MEMBER)
def export_download(name: str, path: str, *, by: Actor) -> ExportedDownload:
    """Export the table of this name for staff, with its real values.

    The agent does not see the file, unless every column in it is open.
    """
    table = TableName.parse(name)
    _registrable(path)  # Only its label closes the file, so none may be left without one.
    sources = exporting.sources(table)  # First, so that no rise of a label can pass unnoticed.
    prepared = exporting.export_table(table, by=masks.ANY_VIEWER)
    is_open = not prepared.masked
    if not is_open:
        prepared = exporting.export_table(table, by=masks.ANY_MEMBER)
    try:
        _save(path, prepared.chunks(PurePath(path).suffix.removeprefix(".").lower()))
    except QueryFailed as failure:
        if is_open or isinstance(failure.error, OperationalError):
            raise
        raise Refusal(
            f"{table} could not be read ({type(failure.error).__name__}). PostgreSQL's words are "
            "withheld, since they may quote a masked value. Staff get them if they export it."
        ) from None
    download = add_download(path, by=by)
    label = Label.INTERNAL if is_open else Label.CONFIDENTIAL
    _label(download, label, open_to_nginx(download.path), sources)
    return ExportedDownload(download, prepared.left_out)


@action("label a download", role=StaffRole.ADMIN, agent=False)
def label_download(
    file: int | str, label: Label, version: str | None = None, *, by: Actor
) -> Download:
    """Whoever may see a column with this label may fetch the file, for as long as it is unchanged.

    `version` is that of the file when it was listed.
    """
    download = find(file)
    current = open_to_nginx(download.path)
    if version not in (None, current):
        raise Outdated(f"{download.name} has changed since it was listed. Look at it again.")
    _label(download, label, current, download.sources)
    return download


def follow_labels(columns: list[RaisedColumn]) -> list[str]:
    """Raise the labels of exports to those of their columns, and end their links."""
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
        and not masks.sees_only_open(by)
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
    target = files.shared(f"downloads/{_relative(path)}")
    with files.refusing(path, "written"):
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".part-") as folder:
            with Path(folder, "file").open("wb") as part:
                part.writelines(chunks)
            Path(part.name).replace(target)


def served() -> QuerySet[Download]:
    return Download.objects.filter(is_withdrawn=False)


@action("list the downloads")
def list_downloads(*, by: Actor) -> list[Download]:
    """The latest first, each with the version and the label that its file has now."""
    found = list(served().order_by("-added_at"))
    versions = _versions([each.path for each in found]) if found else []
    for each, version in zip(found, versions, strict=True):
        if each.version != version or not version:
            each.label, each.version = Label.UNLABELLED.value, version
    return found


@as_agent
def _versions(names: list[str]) -> list[str]:
    paths = (settings.HOME.downloads / _relative(f"downloads/{name}") for name in names)
    return [_version(path.lstat()) if path.exists() else "" for path in paths]


def _version(facts: os.stat_result) -> str:
    return f"{facts.st_size}-{facts.st_mtime_ns}"


def find(file: int | str) -> Download:
    """By its number, or by its path."""
    wanted = {"pk": file} if isinstance(file, int) else {"path": _relative(file)}
    if found := served().filter(**wanted).first():
        return found
    raise NotFound(
        f"No such file is registered, or it was withdrawn. See {hints.command('download list')}."
    )


@action("withdraw a download", role=StaffRole.MEMBER)
def withdraw_download(file: int | str, *, by: Actor, confirm: Confirm) -> Download:
    download = find(file)
    confirm(
        f"Withdraw {download.name}? Its address and all its links stop working for good. The "
        "agent keeps the file, and can offer it again.",
        download.added_at,
    )
    download.is_withdrawn = True
    download.save(update_fields=["is_withdrawn"])
    return download


@action("make a link", role=StaffRole.MEMBER, agent=False)
def share_download(
    file: int | str, hours: Annotated[float, Field(gt=0, le=MAX_LINK_HOURS)] = 24, *, by: Actor
) -> DownloadLink:
    """An address that needs no login, for the file as it is now."""
    if by.is_token:
        raise NotAllowed("A link rests on a person's authority. Make it in the Console.")
    download, expires = find(file), timezone.now() + timedelta(hours=hours)
    maker = None if by == OPERATOR else Staff.objects.get_by_natural_key(by.name).pk
    version = require_fetchable(download, by=by)
    claim = [download.pk, version + download.salt, expires.timestamp(), maker]
    token = signing.dumps(claim, salt=_SALT).replace(":", "~")
    return DownloadLink(f"{settings.CONSOLE_URL}/shared/{token}/{quote(download.name)}", expires)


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
    may_share = person and person.actor.has(StaffRole.MEMBER) and not person.actor.is_limited
    return person.actor if person and may_share else None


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


def _registrable(path: str) -> str:
    name = _relative(path)
    if len(name) > MAX_PATH_LENGTH:
        too_long = f"A download's path has at most {MAX_PATH_LENGTH:,} characters. Shorten it."
        raise InvalidInput(too_long, field="path")
    return name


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
