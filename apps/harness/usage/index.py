"""What was read from each log, kept so that only changed files are read again.

Each row says what it was made from, so any row is right or is seen to be stale, whichever of
several processes wrote it. The index is only a cache: a damaged one is thrown away.
"""

import os
import sqlite3
import sys
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

import msgspec

from apps.harness import home
from apps.harness.usage.logs import Log, Session
from apps.harness.usage.tally import Tally

# Identities are Python's hashes, which another release may compute differently.
_TABLE = f"logs_3_{sys.version_info.major}_{sys.version_info.minor}"


class Summary(msgspec.Struct, array_like=True):
    signature: str  #: Changes when the file does.
    session: Session
    identities: bytes
    #: Digests of the prices and of the copied records that `tally` reflects.
    basis: tuple[int, int]
    tally: Tally


class Index:
    def __init__(self, *, in_memory: bool = False) -> None:
        if not in_memory:
            home.make_state_dir()
            with suppress(FileExistsError):
                _path().touch(mode=0o600, exist_ok=False)
        self._db = sqlite3.connect(":memory:" if in_memory else _path(), timeout=5)
        self._db.execute("pragma secure_delete = on")
        self._db.execute(f"create table if not exists {_TABLE} (path primary key, summary, log)")

    def summaries(self) -> dict[str, Summary]:
        decode = msgspec.msgpack.Decoder(Summary).decode
        rows = self._db.execute(f"select path, summary from {_TABLE}")
        return {os.fsdecode(path): decode(summary) for path, summary in rows}

    def load(self, path: str) -> tuple[Summary, Log]:
        query = f"select summary, log from {_TABLE} where path = ?"
        if (row := self._db.execute(query, [os.fsencode(path)]).fetchone()) is None:
            raise sqlite3.OperationalError("another process removed the row")
        decode = msgspec.msgpack.decode
        return decode(row[0], type=Summary), decode(row[1], type=Log)

    def save(self, path: str, summary: Summary, encoded_log: bytes) -> None:
        row = (os.fsencode(path), msgspec.msgpack.encode(summary), encoded_log)
        self._db.execute(f"replace into {_TABLE} values (?, ?, ?)", row)

    def keep_only(self, paths: Container[str]) -> None:
        for (path,) in self._db.execute(f"select path from {_TABLE}").fetchall():
            if os.fsdecode(path) not in paths:
                self._db.execute(f"delete from {_TABLE} where path = ?", [path])

    def commit(self) -> None:
        self._db.commit()

    def close(self) -> None:
        self._db.close()


def discard() -> None:
    with suppress(OSError):
        _path().unlink()


def _path() -> Path:
    return home.state_dir() / "usage-index.sqlite"
