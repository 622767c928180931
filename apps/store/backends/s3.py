"""s3://BUCKET/PREFIX?credentials=FILE&endpoint=URL&region=NAME, with an object for each key.

Servers that keep objects in files tidy `//`, `..` and backslashes, refuse a name that is also a
folder, and allow 255 bytes between slashes. So keys are escaped, keeping order and prefixes.
"""

import configparser
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase, digits
from threading import Lock
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

import boto3  # type: ignore[import-untyped]
from botocore.config import Config  # type: ignore[import-untyped]
from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped]

from apps.store.backends.base import PAGE, STORED_BYTES, Address, Backend, Usage
from apps.store.credentials import read_private
from apps.store.errors import Unavailable, Unreadable

WRITERS = 8
LOST_RACE = {"PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"}

CREDENTIALS = "~/.aws/credentials"
PREFIX_BYTES = 200

_LOGIN = ("aws_access_key_id", "aws_secret_access_key")
_session_lock = Lock()

_PLAIN = frozenset((digits + ascii_uppercase + ascii_lowercase + "-:_`").encode())
_ALPHABET = digits + ascii_uppercase + ascii_lowercase
#: Each other byte becomes the mark of its range, which sorts where the range does, and a letter.
_RANGES = {0x00: "!", 0x2E: ".", 0x3B: "=", 0x5B: "^", 0x7B: "{", 0xA0: "}", 0xD0: "~"}

SEGMENT = 200
#: Makes a folder's name longer than any file's.
_FOLDER = "+/"


class S3Backend(Backend):
    def __init__(self, address: Address) -> None:
        location = BucketLocation.of(address)
        self._bucket, self._folder = location.bucket, location.folder
        # Sent again after a lost reply, a conditional write would fail against its own result.
        self._client, self._once = clients(location, attempts=(3, 1), connections=2 * WRITERS)

    def get(self, key: str) -> str | None:
        return self._fetch(key)[0]

    def put(self, key: str, value: str) -> None:
        with self._translated():
            self._client.put_object(**self._object(key), Body=value.encode())

    def delete(self, key: str) -> None:
        with self._translated():
            self._client.delete_object(**self._object(key))

    def swap(self, key: str, expected: str | None, value: str | None) -> bool:
        held, etag = self._fetch(key)
        if held != expected:
            return False
        condition = {"IfNoneMatch": "*"} if held is None else {"IfMatch": etag}
        with self._translated(unless=LOST_RACE):
            if value is None:
                self._once.delete_object(**self._object(key), **condition)
            else:
                self._once.put_object(**self._object(key), **condition, Body=value.encode())
            return True
        return False

    def keys(self, prefix: str, after: str, limit: int) -> list[str]:
        return [key for key, _ in islice(self._listing(prefix, after, limit), limit)]

    def put_many(self, values: Mapping[str, str]) -> None:
        with ThreadPoolExecutor(WRITERS) as pool:
            list(pool.map(self.put, values.keys(), values.values()))

    def delete_many(self, keys: Sequence[str]) -> None:
        for start in range(0, len(keys), PAGE):
            objects = [{"Key": self._folder + name_of(key)} for key in keys[start : start + PAGE]]
            with self._translated():
                reply = self._client.delete_objects(
                    Bucket=self._bucket, Delete={"Objects": objects, "Quiet": True}
                )
            if failures := reply.get("Errors"):
                raise self._unavailable(failures[0].get("Message"))

    def usage(self, prefix: str) -> Usage:
        count = total = 0
        for _, size in self._listing(prefix, "", PAGE):
            count, total = count + 1, total + size
        return Usage(count, total)

    def close(self) -> None:
        self._client.close()
        self._once.close()

    def _object(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._folder + name_of(key)}

    def _fetch(self, key: str) -> tuple[str | None, str]:
        with self._translated(unless={"NoSuchKey"}):
            reply = self._client.get_object(**self._object(key))
            if reply["ContentLength"] > STORED_BYTES:
                reply["Body"].close()
                raise Unreadable(key, "it is longer than any value that the store writes.")
            try:
                return reply["Body"].read().decode(), reply["ETag"]
            except UnicodeDecodeError:
                raise Unreadable(key, "it is not UTF-8 text.") from None
        return None, ""

    def _listing(self, prefix: str, after: str, page: int) -> Iterator[tuple[str, int]]:
        # Some servers forget the prefix when they are told to start outside it.
        if after > prefix and not after.startswith(prefix):
            return
        start = {"StartAfter": self._folder + name_of(after)} if after >= prefix and after else {}
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=self._folder + name_of(prefix), MaxKeys=page, **start
        )
        with self._translated():
            for found in (each for reply in pages for each in reply.get("Contents", ())):
                if key := key_of(found["Key"].removeprefix(self._folder)):
                    yield key, found["Size"]

    @contextmanager
    def _translated(self, unless: set[str] | None = None) -> Iterator[None]:
        """Raise boto3's errors as Unavailable. Those with a code in `unless` end the block."""
        try:
            yield
        except ClientError as error:
            fault = error.response.get("Error", {})
            if fault.get("Code") not in (unless or ()):
                raise self._unavailable(fault.get("Message") or fault.get("Code")) from error
        except BotoCoreError as error:
            raise self._unavailable(error) from error

    def _unavailable(self, fault: object) -> Unavailable:
        return Unavailable(
            f"The S3 bucket {self._bucket} cannot be used: {str(fault).rstrip('.')}. "
            "Check the store's URL and its credentials."
        )


class BucketLocation(NamedTuple):
    bucket: str
    #: Empty, or ends in a slash.
    folder: str
    credentials: Path
    endpoint: str | None
    region: str | None

    @classmethod
    def of(cls, address: Address) -> Self:
        bucket, _, path = address.url.partition("://")[2].partition("?")[0].partition("/")
        if not bucket or "@" in bucket or ":" in bucket:
            raise Unavailable(
                "Write s3://BUCKET/PREFIX?credentials=FILE, and name another server with "
                "&endpoint=URL. No credential is taken from the URL or the environment."
            )
        prefix = unquote(path, errors="surrogateescape").strip("/")
        folder = prefix and f"{prefix}/"
        if not folder.isprintable() or len(folder.encode()) > PREFIX_BYTES:
            raise Unavailable(f"An S3 store's prefix is plain text of under {PREFIX_BYTES} bytes.")
        options = address.options("credentials", "endpoint", "region")
        credentials = address.file(options.get("credentials", CREDENTIALS))
        return cls(bucket, folder, credentials, options.get("endpoint"), options.get("region"))


def clients(location: BucketLocation, *, attempts: Sequence[int], connections: int) -> list[Any]:
    """One for each number of attempts. They talk to the chosen endpoint alone."""
    profile = _read_profile(location.credentials)
    endpoint = location.endpoint or profile.get("endpoint_url")
    config = Config(
        connect_timeout=10,
        read_timeout=60,
        max_pool_connections=connections,
        defaults_mode="legacy",
        ignore_configured_endpoint_urls=True,
        proxies={},
        s3={"addressing_style": "path" if endpoint else "auto"},
        # Not every server that speaks S3 knows the newer checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    where = {
        "endpoint_url": endpoint,
        "region_name": location.region or profile.get("region", "us-east-1"),
        **{name: profile.get(name) for name in (*_LOGIN, "aws_session_token")},
    }
    retries = [Config(retries={"mode": "standard", "total_max_attempts": n}) for n in attempts]
    try:
        with _session_lock:
            return [_session().client("s3", **where, config=config.merge(r)) for r in retries]
    except (BotoCoreError, ValueError) as error:
        raise Unavailable(f"The S3 store cannot be opened: {error}.") from error


@cache
def _session() -> Any:
    """It holds no credential, only the description of S3's API, which is slow to load."""
    return boto3.Session()


def _read_profile(path: Path) -> dict[str, str]:
    """The `[default]` profile of a file in the format of ~/.aws/credentials."""
    parser = configparser.RawConfigParser(inline_comment_prefixes=("#", ";"))
    try:
        parser.read_string(read_private(path, "the S3 credentials"))
        profile = {name: value.strip("\"'") for name, value in parser["default"].items()}
    except (configparser.Error, KeyError):
        profile = {}  # The parser's own message would quote the secret.
    # With either of them empty, boto3 would go looking for credentials elsewhere.
    if not all(profile.get(name) for name in _LOGIN):
        raise Unavailable(f"{path} needs a [default] section with {' and '.join(_LOGIN)}.")
    return profile


def _code(byte: int) -> str:
    if byte in _PLAIN:
        return chr(byte)
    start = max(start for start in _RANGES if start <= byte)
    return _RANGES[start] + _ALPHABET[byte - start]


_CODES = [_code(byte) for byte in range(256)]
_BYTES = {code: byte for byte, code in enumerate(_CODES)}
_CODE = re.compile(f"[{re.escape(''.join(_RANGES.values()))}]?.", re.DOTALL)


def name_of(key: str) -> str:
    flat = "".join(_CODES[byte] for byte in key.encode())
    return _FOLDER.join(flat[start : start + SEGMENT] for start in range(0, len(flat), SEGMENT))


def key_of(name: str) -> str | None:
    """None for an object that the store did not write."""
    try:
        key = bytes(_BYTES[code] for code in _CODE.findall(name.replace(_FOLDER, ""))).decode()
    except (KeyError, UnicodeDecodeError):
        return None
    return key if key and name_of(key) == name else None
