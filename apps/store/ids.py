"""Typed ids. Each kind has a prefix of its own, so one cannot stand in for another."""

import re
import secrets
import time
from typing import Any, ClassVar, Self

from pydantic_core import CoreSchema, core_schema

from apps.store.errors import Unstorable

_END_OF_TIME = 16**14 - 1


class Id(str):
    """Later ids sort first, because S3 lists in one direction and people want the newest."""

    __slots__ = ()
    prefix: ClassVar[str]

    def __new__(cls, text: str) -> Self:
        if not re.fullmatch(rf"{cls.prefix}_[0-9A-Za-z_-]{{1,64}}", text):
            raise Unstorable(f"That is not a {cls.__name__}, which looks like {cls.prefix}_1f3a")
        return super().__new__(cls, text)

    @classmethod
    def new(cls) -> Self:
        microseconds = time.time_ns() // 1000
        return cls(f"{cls.prefix}_{_END_OF_TIME - microseconds:014x}{secrets.token_hex(5)}")

    @classmethod
    def __get_pydantic_core_schema__(cls, *context: Any) -> CoreSchema:
        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())


class SessionId(Id):
    prefix = "ses"


class LineageId(Id):
    prefix = "lin"


class NoticeId(Id):
    prefix = "ntc"


class SnapshotId(Id):
    prefix = "cfg"
