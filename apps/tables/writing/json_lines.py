"""JSON Lines: one object for each row."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from apps.tables.writing.chunks import in_chunks
from apps.tables.writing.values import ENCODER, as_json


def write_jsonl(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    keys = _distinct(columns)
    records = (dict(zip(keys, map(as_json, row), strict=True)) for row in rows)
    return in_chunks(ENCODER.encode(record) + b"\n" for record in records)


def _distinct(columns: Sequence[str]) -> list[str]:
    """A query may return two columns of one name, of which an object would keep one."""
    keys: list[str] = []
    for name in columns:
        key, count = str(name), 1
        while key in keys or (count > 1 and key in columns):
            count += 1
            key = f"{name}_{count}"
        keys.append(key)
    return keys
