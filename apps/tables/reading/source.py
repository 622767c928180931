"""The user's file: its bytes, its hash, and its text."""

import codecs
import hashlib
import io
import math
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO

from apps.core import hints
from apps.core.errors import Refusal
from apps.tables.reading import limits
from apps.tables.reading.dataset import Progress
from apps.tables.reading.messages import quoted_cell
from apps.tables.reading.options import ReadContext

CHUNK_BYTES = 1024**2
UTF_16 = ["utf_16", "utf_16_le", "utf_16_be"]
#: Columns of prices look half like a mess to the library, and another alphabet wholly.
MAX_MESS = 0.6


@dataclass
class SourceFile:
    file: BinaryIO
    name: str
    size: int
    sha256: str
    sample: bytes  # The first lines that say something about the encoding. ASCII says nothing.
    progress: Progress | None

    def chunks(self, start: float, end: float) -> Iterator[bytes]:
        """Read the file from its beginning, while progress moves from `start` to `end`."""
        self.file.seek(0)
        while chunk := self.file.read(CHUNK_BYTES):
            yield chunk
            self.report(start + (end - start) * min(1, self.file.tell() / self.size))

    def report(self, share: float) -> None:
        if self.progress:
            self.progress(round(self.size * share), self.size)


@contextmanager
def open_source(file: BinaryIO, name: str, progress: Progress | None) -> Iterator[SourceFile]:
    if file.seekable() and file.tell() == 0:
        limits.check_size(name, file.seek(0, io.SEEK_END))
        try:
            yield _describe(file, name, progress)
        finally:
            file.seek(0)  # So that another of its sheets can be read next.
        return
    with tempfile.TemporaryFile() as copy:
        while chunk := file.read(CHUNK_BYTES):
            copy.write(chunk)
            limits.check_size(name, copy.tell())
        yield _describe(copy, name, progress)


def _describe(file: BinaryIO, name: str, progress: Progress | None) -> SourceFile:
    digest, sample = hashlib.sha256(), b""
    file.seek(0)
    while chunk := file.read(CHUNK_BYTES):
        digest.update(chunk)
        if not sample and (not chunk.isascii() or b"\0" in chunk[:64]):
            sample = chunk + file.read(CHUNK_BYTES)
            digest.update(sample[len(chunk) :])
            if len(sample) == 2 * CHUNK_BYTES:
                # After a mark and at an even length, no encoding is in the middle of a character.
                sample = sample[: max(map(sample.rfind, b"\n\r, ")) + 1 & ~1] or sample
    if not file.tell():
        raise Refusal(f"{name} is empty.")
    return SourceFile(file, name, file.tell(), digest.hexdigest(), sample, progress)


def choose_encoding(source: SourceFile, context: ReadContext, notes: list[str]) -> str:
    if context.encoding or not source.sample:
        return context.encoding or "utf_8"
    import charset_normalizer  # Plain ASCII is spared the time that it takes to load.

    usual = context.remembered.encoding or "cp1252"
    candidates = UTF_16 if source.sample[:64].count(0) > 2 else ["utf_8", "utf_16", usual]
    matches = charset_normalizer.from_bytes(
        source.sample, cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False
    )
    # Other text is hardly ever valid UTF-8, but the library may rank its mojibake higher.
    best = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if not best or (best.encoding == "cp1252" and best.chaos > MAX_MESS):
        raise _undecodable(source.name, f"UTF-8, UTF-16 or {_label(usual)}")
    if best.encoding != "utf_8":
        word = re.search(r"\w{0,20}[^\0-\x7f]+\w{0,20}", str(best))
        example = f", which gives {quoted_cell(word[0])}" if word else ""
        way_out = f"{hints.option('encoding')} chooses another."
        notes.append(f"Read as {_label(best.encoding)}{example}. {way_out}")
    return best.encoding


def decode(source: SourceFile, encoding: str, start: float = 0, end: float = 0.5) -> Iterator[str]:
    """Decode strictly, and drop a byte-order mark. Progress moves from `start` to `end`."""
    decoder, done = codecs.getincrementaldecoder(encoding)(), 0
    try:
        for chunk in source.chunks(start, end):
            text = decoder.decode(chunk)
            yield text if done else text.lstrip("\ufeff")
            done += 1
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        line = 1 + sum(chunk.count(b"\n") for chunk in islice(source.chunks(end, end), done))
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].count(b"\n")
        raise _undecodable(f"Line {line:,} of {source.name}", _label(encoding)) from None


def _undecodable(what: str, encodings: str) -> Refusal:
    return Refusal(
        f"{what} is not {encodings} text. Save it as UTF-8, or name its encoding with "
        f"{hints.option('encoding')}, such as cp1250 or shift_jis.",
        field="encoding",
    )


def _label(encoding: str) -> str:
    return codecs.lookup(encoding).name.upper().replace("CP12", "Windows-12")
