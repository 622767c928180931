"""How values leave PostgreSQL. What Python's types would round or reject stays text."""

from typing import Any

from psycopg import DataError
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types import datetime
from psycopg.types.string import TextLoader

from apps.core.postgres import Connection
from apps.tables.writing import RawJson

_RANGES = ("int4", "int8", "num", "date", "ts", "tstz")
_AS_TEXT = (
    "interval",  # A timedelta has no months.
    "inet",
    "cidr",
    *(f"{kind}range" for kind in _RANGES),
    *(f"{kind}multirange" for kind in _RANGES),
)


class _JsonLoader(Loader):
    def load(self, data: Buffer) -> RawJson:
        return RawJson(str(data, "utf-8"))


def _or_text(base: type[Loader]) -> type[Loader]:
    """Python has no infinity, no year before 1 and no 24:00."""

    class OrText(base):  # type: ignore[misc,valid-type]
        def load(self, data: Buffer) -> Any:
            try:
                return super().load(data)
            except DataError:
                return str(data, "utf-8")

    return OrText


_LOADERS: dict[str, type[Loader]] = {
    "json": _JsonLoader,
    "jsonb": _JsonLoader,
    "date": _or_text(datetime.DateLoader),
    "time": _or_text(datetime.TimeLoader),
    "timetz": _or_text(datetime.TimetzLoader),
    "timestamp": _or_text(datetime.TimestampLoader),
    "timestamptz": _or_text(datetime.TimestamptzLoader),
    **dict.fromkeys(_AS_TEXT, TextLoader),
}


def register(connection: Connection) -> None:
    for name, loader in _LOADERS.items():
        connection.adapters.register_loader(name, loader)
