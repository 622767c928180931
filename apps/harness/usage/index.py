"""An index of the session logs, so that only changed files are read again.

Each row says what it was made from, so any row is right or is seen to be stale, whichever of
several processes wrote it. The index is only a cache: a damaged one is thrown away.
"""

import json
import os
import sqlite3
import stat
import sys
import zlib
from array import array
from collections.abc import Container, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import msgspec

from apps.harness import home
from apps.harness.usage import index, logs
from apps.harness.usage.logs import Log, LogHeader
from apps.harness.usage.prices import Prices, QuarterTotals, tally

# Identities are Python's hashes, which another release may compute differently.
_TABLE = f"logs_3_{sys.version_info.major}_{sys.version_info.minor}"


class LogSummary(msgspec.Struct, array_like=True):
    signature: str  #: Changes when the file does.
    session: LogHeader
    identities: bytes
    #: Digests of the prices and of the copied records that `tally` reflects.
    basis: tuple[int, int]
    tally: QuarterTotals


class UsageIndex:
    def __init__(self, *, in_memory: bool = False) -> None:
        if not in_memory:
            home.make_state_dir()
            with suppress(FileExistsError):
                _path().touch(mode=0o600, exist_ok=False)
        self._db = sqlite3.connect(":memory:" if in_memory else _path(), timeout=5)
        self._db.execute("pragma secure_delete = on")
        self._db.execute(f"create table if not exists {_TABLE} (path primary key, summary, log)")

    def summaries(self) -> dict[str, LogSummary]:
        decode = msgspec.msgpack.Decoder(LogSummary).decode
        rows = self._db.execute(f"select path, summary from {_TABLE}")
        return {os.fsdecode(path): decode(summary) for path, summary in rows}

    def load(self, path: str) -> tuple[LogSummary, Log]:
        query = f"select summary, log from {_TABLE} where path = ?"
        if (row := self._db.execute(query, [os.fsencode(path)]).fetchone()) is None:
            raise sqlite3.OperationalError("another process removed the row")
        decode = msgspec.msgpack.decode
        return decode(row[0], type=LogSummary), decode(row[1], type=Log)

    def save(self, path: str, summary: LogSummary, encoded_log: bytes) -> None:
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


# Below this, starting processes takes longer than they save.
PARALLEL_BYTES = 32 * 2**20


def scan(
    folders: list[Path], prices: Prices, warnings: list[str], *, since: float, processes: int
) -> dict[str, LogSummary]:
    """Each log's summary, with a record that stands in several logs tallied in the oldest.

    A log that last changed before the moment `since` is passed over, as it has nothing newer.
    """
    if not (files := _find(folders, warnings)):
        index.discard()
        return {}
    recent = {
        p: status for p, status in files.items() if max(status.st_ctime, status.st_mtime) >= since
    }

    def update(stored: UsageIndex) -> dict[str, LogSummary]:
        stored.keep_only(files)
        summaries = _refresh(stored, recent, prices, warnings, processes)
        _count_copies_once(stored, summaries, prices)
        stored.commit()
        return summaries

    try:
        with closing(UsageIndex()) as stored:
            return update(stored)
    except (sqlite3.Error, msgspec.DecodeError, OSError) as error:
        # An index that is busy, or on a full or read-only disk, is not damaged.
        if not isinstance(error, sqlite3.OperationalError | OSError):
            index.discard()
    with closing(UsageIndex(in_memory=True)) as temporary:
        return update(temporary)


def _find(folders: list[Path], warnings: list[str]) -> dict[str, os.stat_result]:
    files, visited, waiting = {}, set(), [str(folder) for folder in reversed(folders)]
    while waiting:
        path = waiting.pop()
        try:
            status = os.stat(path)  # noqa: PTH116
            if (identity := (status.st_dev, status.st_ino)) in visited:
                continue
            if stat.S_ISDIR(status.st_mode):
                visited.add(identity)
                waiting += sorted((entry.path for entry in os.scandir(path)), reverse=True)
            elif stat.S_ISREG(status.st_mode) and path.endswith(".jsonl"):
                files[path] = status
        except (FileNotFoundError, ValueError):  # settings.json can name what no folder is called.
            continue
        except OSError as error:
            warnings.append(_unread(error))
    return files


def _refresh(
    stored: UsageIndex,
    files: dict[str, os.stat_result],
    prices: Prices,
    warnings: list[str],
    processes: int,
) -> dict[str, LogSummary]:
    summaries = {
        path: summary
        for path, summary in stored.summaries().items()
        if path in files and summary.signature == _signature(files[path])
    }
    stale = sorted(files.keys() - summaries.keys(), key=lambda path: -files[path].st_size)
    if sum(files[path].st_size for path in stale) < PARALLEL_BYTES:
        processes = 1
    for path, result in zip(stale, _read_all(stale, prices, processes), strict=True):
        if isinstance(result, OSError):
            warnings.append(_unread(result))
            continue
        summaries[path] = msgspec.msgpack.decode(result[0], type=LogSummary)
        # From before the read, so that a line written meanwhile makes the row stale.
        summaries[path].signature = _signature(files[path])
        stored.save(path, summaries[path], result[1])
    return summaries


def _count_copies_once(
    stored: UsageIndex, summaries: dict[str, LogSummary], prices: Prices
) -> None:
    def age(path: str) -> tuple[float, bool, str]:
        session = summaries[path].session
        return session.started or 0, session.forked, path

    seen: set[int] = set()
    priced = _digest(prices)
    for path in sorted(summaries, key=age):
        identities = array("q", summaries[path].identities)
        copied = seen.intersection(identities)
        seen.update(identities)
        basis = (priced, hash(frozenset(copied)) if copied else 0)
        if summaries[path].basis != basis:
            summary, log = stored.load(path)
            summary.basis, summary.tally = basis, tally(log, summary.identities, copied, prices)
            stored.save(path, summary, msgspec.msgpack.encode(log))
            summaries[path] = summary


def _read_all(
    paths: list[str], prices: Prices, processes: int
) -> Iterator[tuple[bytes, bytes] | OSError]:
    read = partial(_read, prices, _digest(prices))
    if processes == 1:
        yield from map(read, paths)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # The paths come largest first, so small batches keep every process busy to the end.
    with ProcessPoolExecutor(processes, get_context("fork")) as pool:
        yield from pool.map(read, paths, chunksize=1 + len(paths) // (processes * 32))


def _read(prices: Prices, priced: int, path: str) -> tuple[bytes, bytes] | OSError:
    try:
        session, log, identities = logs.read(path)
    except OSError as error:
        return error
    summary = LogSummary(
        "", session, identities, (priced, 0), tally(log, identities, set(), prices)
    )
    return msgspec.msgpack.encode(summary), msgspec.msgpack.encode(log)


def _signature(status: os.stat_result) -> str:
    """A program can set the time of modification back, but not the time of change."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _digest(prices: Prices) -> int:
    return zlib.crc32(json.dumps(prices, sort_keys=True).encode())


def _unread(error: OSError) -> str:
    return f"{error.filename} is not counted: {error.strerror}."
