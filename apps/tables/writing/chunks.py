"""Gather lines into chunks that are worth a write."""

from collections.abc import Iterable, Iterator

CHUNK_BYTES = 64 * 1024


def in_chunks(lines: Iterable[bytes]) -> Iterator[bytes]:
    chunk = bytearray()
    for line in lines:
        chunk += line
        if len(chunk) >= CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)
