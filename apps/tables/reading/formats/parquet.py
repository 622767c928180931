"""Read Parquet, a batch at a time. The file states each column's type."""

from collections.abc import Iterator
from datetime import date
from typing import BinaryIO

import polars as pl

from apps.core.errors import Refusal
from apps.tables.reading import limits
from apps.tables.reading.formats.cells import spell_duration
from apps.tables.reading.messages import quoted
from apps.tables.reading.source import SourceFile
from apps.tables.reading.spool import FormatHints, RawTable, Spool
from apps.tables.writing import ENCODER

BATCH_CELLS = 200_000
TYPES: dict[type[pl.DataType], str] = {
    **dict.fromkeys((pl.Int8, pl.Int16, pl.Int32, pl.Int64), "bigint"),
    **dict.fromkeys((pl.UInt8, pl.UInt16, pl.UInt32), "bigint"),
    **dict.fromkeys((pl.UInt64, pl.Int128, pl.UInt128, pl.Decimal), "numeric"),
    **dict.fromkeys((pl.List, pl.Array, pl.Struct, pl.Map), "jsonb"),
    **dict.fromkeys((pl.Float16, pl.Float32), "real"),
    pl.Float64: "double precision",
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Time: "time",
    pl.Datetime: "timestamp",
    pl.Duration: "interval",
}
CLOCKS = {"time": "%T%.f", "timestamp": "%F %T%.f", "timestamptz": "%F %T%.f+00:00"}
NUL = {"text": r"\x00", "jsonb": r"(?:\A|[^\\])(?:\\\\)*\\u0000"}


def read_parquet(source: SourceFile, scratch: BinaryIO) -> RawTable:
    try:
        source.file.seek(0)
        return _read(pl.scan_parquet(source.file), source, scratch)
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        TypeError,
        ValueError,
    ) as error:
        raise Refusal(
            f"{source.name} is not Parquet, is damaged or encrypted, or has a type that cannot be "
            "read, such as INTERVAL. Export it again, or as CSV."
        ) from error


def _read(scan: pl.LazyFrame, source: SourceFile, scratch: BinaryIO) -> RawTable:
    schema = scan.collect_schema()
    spool, total = Spool(scratch, len(schema)), scan.select(pl.len()).collect().item()
    types = [_type(scan.select(pl.nth(n))) for n in range(len(schema))]
    line = 1
    for batch in _batches(scan):
        texts = pl.DataFrame([_spell(*column, line) for column in zip(batch, types, strict=True)])
        sizes = texts.select(pl.sum_horizontal(pl.all().str.len_bytes().cast(pl.Int64))).to_series()
        _refuse(
            sizes > limits.ROW_BYTES,
            line,
            f"is larger than {limits.ROW_BYTES >> 20} MB, which is the limit",
        )
        for rows in (sizes.cum_sum() // spool.block_bytes).rle().struct.field("len"):
            spool.add(spool.serialise(texts.head(rows)), range(line, line + rows))
            texts, line = texts.slice(rows), line + rows
            limits.check_unpacked(source.name, source.size, scratch.tell(), limits.FILE_BYTES)
        source.report(0.5 * (line - 1) / max(total, 1))
    hints = [FormatHints(decimal_point=True, nested=type == "jsonb", type=type) for type in types]
    return RawTable(schema.names(), spool, hints, is_report=False)


def _batches(scan: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    return scan.collect_batches(chunk_size=BATCH_CELLS // (len(scan.collect_schema()) + 1))


def _type(column: pl.LazyFrame) -> str:
    [dtype] = column.collect_schema().dtypes()
    if isinstance(dtype, pl.BaseExtension):
        return _type(column.select(pl.first().ext.storage()))
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return "timestamptz"
    if dtype != pl.Binary:
        return TYPES.get(type(dtype), "text")
    # Polars gives bytes for UUID and JSON, and for the strings of older writers.
    is_text = is_uuid = True
    for (values,) in _batches(column):
        is_text = is_text and _is_text(values)
        is_uuid = is_uuid and (values.bin.size() == 16).all()
    return "text" if is_text else "uuid" if is_uuid else "bytea"


def _is_text(values: pl.Series) -> bool:
    try:
        return not values.cast(pl.String).str.contains(NUL["text"]).any()
    except pl.exceptions.PolarsError:
        return False


def _spell(values: pl.Series, type: str, line: int) -> pl.Series:
    name = values.name
    if isinstance(values.dtype, pl.BaseExtension):
        values = values.ext.storage()
    if type == "timestamptz":
        values = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if type in ("date", "timestamp", "timestamptz"):
        is_remote = ~values.cast(pl.Date).is_between(date.min, date.max)
        _refuse(is_remote, line, f"has a date outside the years 1 to 9999 in {quoted(name)}")
    if type in CLOCKS:
        texts = values.dt.to_string(CLOCKS[type])
    elif type in ("uuid", "bytea"):
        texts = ("\\x" if type == "bytea" else "") + values.bin.encode("hex")
    elif type in ("jsonb", "interval"):
        spell = spell_duration if type == "interval" else lambda v: ENCODER.encode(v).decode()
        texts = pl.Series(
            [v if v is None else str(spell(v)) for v in values.to_list()], dtype=pl.String
        )
    else:
        texts = values.cast(pl.String)
    if type in NUL:
        problem = f"has a NUL character in {quoted(name)}, which PostgreSQL cannot store"
        _refuse(texts.str.contains(NUL[type]), line, problem)
    return texts.alias(f"_{name}")  # Polars takes some names for patterns.


def _refuse(rows: pl.Series, first_line: int, problem: str) -> None:
    if rows.any():
        raise Refusal(f"Row {first_line + rows.arg_true()[0]:,} {problem}.")
