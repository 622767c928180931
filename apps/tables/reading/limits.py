"""How large a file may be."""

from apps.core.errors import Refusal

FILE_BYTES = 20 * 1024**3
ROW_BYTES = 32 * 1024**2
COLUMNS = 1500  # PostgreSQL allows 1,600, and a table needs room to change.
JSON_DEPTH = 100
SHEET_CELLS = 10_000_000
UNPACKED_WORKBOOK_BYTES = 2 * 1024**3


def check_width(columns: int) -> None:
    if columns > COLUMNS:
        raise Refusal(
            f"The file has more than {COLUMNS:,} columns, which is the limit. "
            "Split it, or turn some columns into rows."
        )
