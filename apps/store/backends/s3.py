"""s3://BUCKET/PREFIX?credentials=FILE&endpoint=URL&region=NAME, with an object for each key."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice

from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped]

from apps.store.addresses import Address
from apps.store.backends.base import PAGE, Backend, Usage
from apps.store.backends.s3_access import Location, clients
from apps.store.backends.s3_names import key_of, name_of
from apps.store.errors import Unavailable, Unreadable
from apps.store.limits import STORED_BYTES

WRITERS = 8
LOST_RACE = {"PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"}


class S3Backend(Backend):
    def __init__(self, address: Address) -> None:
        location = Location.of(address)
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
        """Word boto3's errors. Those with a code in `unless` only end the block."""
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
