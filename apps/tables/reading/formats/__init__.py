"""Tell a file's format, unpack it if need be, and read it. A reader is loaded when it is needed."""

import gzip
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import IO, BinaryIO
from zipfile import BadZipFile, ZipFile

from apps.core import hints
from apps.core.errors import Refusal
from apps.tables.reading import limits
from apps.tables.reading.formats.delimited import read_delimited
from apps.tables.reading.messages import listed, quoted
from apps.tables.reading.options import ReadContext
from apps.tables.reading.source import CHUNK_BYTES, SourceFile, open_source
from apps.tables.reading.spool import RawTable

ARCHIVES, WORKBOOKS = ("gzip", "zip"), ("xlsx", "xls", "ods")
SIGNATURES = {
    b"\x1f\x8b": "gzip",
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\xd0\xcf\x11\xe0": "xls",
    b"PAR1\x15": "parquet",
}
ZIP_PARTS = {"xl/workbook.xml": "xlsx", "xl/workbook.bin": "xlsb", "META-INF/manifest.xml": "ods"}
SUFFIXES = {".csv": "csv", ".tsv": "tsv", ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl"}
RESAVE = "Open it in Excel or LibreOffice, and save it as .xlsx"
UNREADABLE = {
    rb"\x28\xb5\x2f\xfd|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|(?s:.){257}ustar(\0| +\0)": (
        "an archive of a kind other than zip and gzip. Unpack it first"
    ),
    rb"%PDF-": "a PDF. Export the table as CSV or XLSX",
    rb"SQLite format 3\0": "a SQLite database. Export the table as CSV",
    rb"\t[\0\2\4\x08][\4\6\x08\x10]\0": f"a workbook in an early format of Excel's. {RESAVE}",
}
#: What many a bank's ".xls" file really is. These are matched after any spaces, in any encoding.
MARKUP = {
    rb"<(?s:.*)(office:spreadsheet|opendocument\.spreadsheet)": f"a workbook in XML. {RESAVE}",
    rb"(?i)MIME-Version:|(<\?xml.*?>)?<(!doctypehtml|!--|html|head|meta|body|style|div|table)": (
        f"a web page, whatever its name says. {RESAVE}"
    ),
    rb"<\?xml": "XML. Export the table as CSV or XLSX",
}
#: What the standard library raises for a spoiled archive. RuntimeError is an unknown compression.
DAMAGE = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
DATA = re.compile(r"(?i)\.([ct]sv|txt|tab|dat|(nd)?json|jsonl|xls[xmb]?|ods|parquet|gz|zip)$")
NOT_DATA = re.compile(r"(?i)/$|(^|/)(__MACOSX/|\.[^./]|~\$|(read_?me|licen[cs]e)(\.txt|\.md)?$)")


class Archive:
    def __init__(self, file: BinaryIO, name: str, kind: str, outer: "Archive | None") -> None:
        self.file, self.name = file, name
        self.depth: int = outer.depth + 1 if outer else 1
        self.given_bytes: int = outer.given_bytes if outer else file.seek(0, 2)
        if self.depth > limits.ARCHIVE_DEPTH:
            raise Refusal(
                f"{name} is inside {limits.ARCHIVE_DEPTH} other archives, which is the limit. "
                "Unpack it first."
            )
        with self._refusing_damage():
            self.zip = ZipFile(file) if kind == "zip" else None
        parts = self.zip.infolist() if self.zip else []
        stated = sum(part.file_size for part in parts)
        limits.check_unpacked(name, self.given_bytes, stated, limits.FILE_BYTES)
        files = [part.filename for part in parts if not NOT_DATA.search(part.filename)]
        #: The data files in a zip.
        self.members = list(filter(DATA.search, files)) or files
        if self.zip and not files:
            raise Refusal(f"{name} has no files with data in it.")
        if len(set(files)) < len(files):
            raise Refusal(f"{name} has two files of the same name. Unpack it first.")

    def choose(self, wanted: str | None, usual: str | None) -> tuple[str, str | None]:
        """Split a `ReadOptions.sheet` into a file, and a sheet in that file.

        `usual` is the value for the table's last file. It counts if it names one of these.
        """
        if not self.zip:
            return re.sub(r"(?i)\.gz(ip)?$", "", self.name), wanted
        path = wanted or usual or ""
        for member in self.members:
            if f"{path}/".startswith(f"{member}/"):
                return member, path[len(member) + 1 :] or None
        if len(self.members) > 1:
            way_out = f"Choose one with {hints.option('sheet')}."
            raise Refusal(f"{self.name} holds {listed(self.members)}. {way_out}", field="sheet")
        return self.members[0], wanted

    def head(self, member: str) -> bytes:
        with self._refusing_damage(), self._open(member) as packed:
            return packed.read(8)

    @contextmanager
    def unpacked(self, member: str) -> Iterator[BinaryIO]:
        with tempfile.TemporaryFile() as copy:
            for chunk in self._chunks(member):
                copy.write(chunk)
                # By what has been read so far, so that a bomb is stopped at its start.
                packed = min(self.file.tell(), self.given_bytes)
                limits.check_unpacked(self.name, packed, copy.tell(), limits.FILE_BYTES)
            copy.seek(0)
            yield copy

    def _chunks(self, member: str) -> Iterator[bytes]:
        with self._refusing_damage(), self._open(member) as packed:
            while chunk := packed.read(CHUNK_BYTES):
                yield chunk

    def _open(self, member: str) -> IO[bytes] | gzip.GzipFile:
        if not self.zip:
            self.file.seek(0)
            return gzip.GzipFile(fileobj=self.file, mode="rb")
        info = self.zip.getinfo(member)
        if info.flag_bits & 1:
            raise Refusal(f"{quoted(PurePath(member).name)} has a password. Unpack it first.")
        if info.compress_type not in (0, zlib.DEFLATED):  # zipfile unpacks the others unbounded.
            raise Refusal(f"{self.name} is packed by a method other than Deflate. Unpack it first.")
        return self.zip.open(info)

    @contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except DAMAGE as error:
            raise damaged(self.name) from error


def read_grid(
    source: SourceFile, context: ReadContext, scratch: BinaryIO, outer: Archive | None = None
) -> RawTable:
    kind = _binary_format(source.file, source.name) or context.format or _text_format(source)
    if kind in ARCHIVES:
        archive = Archive(source.file, source.name, kind, outer)
        return _read_member(archive, source, context, scratch)
    if kind in WORKBOOKS:
        from apps.tables.reading.formats.workbook import read_workbook

        return read_workbook(source, kind, context, scratch)
    if kind in ("json", "jsonl"):
        from apps.tables.reading.formats.json_records import read_json

        return read_json(source, context.model_copy(update={"format": kind}), scratch)
    if context.sheet:
        message = f"{source.name} is not a workbook, so {hints.option('sheet')} does not apply."
        raise Refusal(message, field="sheet")
    if kind == "parquet":
        from apps.tables.reading.formats.parquet import read_parquet

        return read_parquet(source, scratch)
    return read_delimited(source, context, scratch)


def list_sheets(file: BinaryIO, name: str, outer: Archive | None = None) -> list[str]:
    kind = _binary_format(file, name)
    if kind in WORKBOOKS:
        from apps.tables.reading.formats.workbook import filled_sheets

        return filled_sheets(file, name, kind)
    if kind not in ARCHIVES:
        return []
    archive, names = Archive(file, name, kind, outer), []
    for member in archive.members or [name]:
        inner = []
        if archive.head(member).startswith(tuple(SIGNATURES)):
            with archive.unpacked(member) as copy:
                inner = list_sheets(copy, member, archive)
        if len(archive.members) < 2:
            return inner or archive.members
        names += [f"{member}/{sheet}" for sheet in inner] if len(inner) > 1 else [member]
    return names


def _read_member(
    archive: Archive, source: SourceFile, context: ReadContext, scratch: BinaryIO
) -> RawTable:
    member, sheet = archive.choose(context.sheet, context.remembered.sheet)
    name = "".join(filter(str.isprintable, member))
    with (
        archive.unpacked(member) as file,
        open_source(file, name, lambda done, total: source.report(done / total)) as inner,
    ):
        context = context.model_copy(update={"sheet": sheet})
        grid = read_grid(inner, context, scratch, archive)
    if archive.members:
        grid.notes.insert(0, f"Read {quoted(member)} from the zip.")
    return grid


def _binary_format(file: BinaryIO, name: str) -> str | None:
    """These are told by content alone, since neither a name nor an option could make them text."""
    file.seek(0)
    head = file.read(8)
    kind = next((kind for start, kind in SIGNATURES.items() if head.startswith(start)), None)
    if kind != "zip":
        return kind
    try:
        parts = ZipFile(file).namelist()
    except DAMAGE as error:
        raise damaged(name) from error
    kind = next((kind for part, kind in ZIP_PARTS.items() if part in parts), "zip")
    if kind == "xlsb":
        raise Refusal(f"{name} is a binary .xlsb workbook. {RESAVE}.")
    if kind == "zip" and "[Content_Types].xml" in parts:
        raise Refusal(f"{name} is damaged, or is an Office document other than a workbook.")
    return kind


def _text_format(source: SourceFile) -> str:
    source.file.seek(0)
    head = source.file.read(4096)
    opening = head.translate(None, b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")
    for start, problems in ((head, UNREADABLE), (opening, MARKUP)):
        for pattern, problem in problems.items():
            if re.match(pattern, start):
                raise Refusal(f"{source.name} is {problem}.")
    by_content = "json" if opening.startswith((b'{"', b"[{", b"[]")) else "csv"
    return SUFFIXES.get(PurePath(source.name).suffix.lower(), by_content)


def damaged(name: str) -> Refusal:
    return Refusal(f"{name} is damaged or cut short. Download or save it again.")
