"""How large a file may be."""

from apps.core import hints
from apps.core.errors import Refusal

FILE_BYTES = 20 * 1024**3
ROW_BYTES = 32 * 1024**2
COLUMNS = 1500  # PostgreSQL allows 1,600, and a table needs room to change.
SKIPPED_LINES = 20_000  # Totals and the like. No report for people has more.
JSON_DEPTH = 100
JSON_DIGITS = 4300  # As many as Python reads as an integer.
SHEET_CELLS = 10_000_000
UNPACKED_WORKBOOK_BYTES = 2 * 1024**3
ARCHIVE_DEPTH = 2  # A zip of .csv.gz files.
UNPACKED_RATIO = 200  # Tables pack to about a tenth of their size, and bombs to a thousandth.
UNPACKED_AT_ANY_RATIO = 64 * 1024**2


def check_width(columns: int) -> None:
    if columns > COLUMNS:
        raise Refusal(
            f"The file has more than {COLUMNS:,} columns, which is the limit. "
            "Split it, or turn some columns into rows."
        )


def check_unpacked(name: str, packed: int, unpacked: int, limit: int) -> None:
    if unpacked > limit:
        raise _too_large(f"{name} unpacks to more than {limit >> 30} GB")
    if unpacked > max(UNPACKED_AT_ANY_RATIO, UNPACKED_RATIO * packed):
        raise Refusal(
            f"{name} unpacks to more than {UNPACKED_RATIO} times its size, which is the limit. "
            "If you trust it, import its table as a plain CSV file."
        )


def check_size(name: str, size: int) -> None:
    if size > FILE_BYTES:
        raise _too_large(f"{name} is larger than {FILE_BYTES >> 30} GB")


def _too_large(fault: str) -> Refusal:
    way_out = f"Split it, and import the parts with {hints.option('append')}."
    return Refusal(f"{fault}, which is the limit. {way_out}")
