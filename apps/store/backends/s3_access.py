"""From an S3 store's URL and its file of credentials to boto3's clients."""

import configparser
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

import boto3  # type: ignore[import-untyped]
from botocore.config import Config  # type: ignore[import-untyped]
from botocore.exceptions import BotoCoreError  # type: ignore[import-untyped]

from apps.store.addresses import Address
from apps.store.errors import Unavailable
from apps.store.private_files import read_private

CREDENTIALS = "~/.aws/credentials"
PREFIX_BYTES = 200

_LOGIN = ("aws_access_key_id", "aws_secret_access_key")
_session_lock = Lock()


class Location(NamedTuple):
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


def clients(location: Location, *, attempts: Sequence[int], connections: int) -> list[Any]:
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
