"""Files other than CSV, all the way into PostgreSQL."""

import io
import subprocess
import sys
from datetime import timedelta
from decimal import Decimal
from uuid import UUID

from apps.core.actors import OPERATOR
from apps.tables import importing
from apps.tables.names import TableName
from tests.tables.reading.test_parquet import NOON, parquet
from tests.tables.reading.test_sheet_values import FILES


def load(content, name, **options):
    order = importing.ImportOptions(table=TableName.parse("crm.leads"), **options)
    return importing.import_file(io.BytesIO(content), name, order, by=OPERATOR)


def test_a_workbook_changes_nothing_in_the_table_that_its_csv_made(db):
    load((FILES / "shown.csv").read_bytes().replace(b"\n,", b"\nNorth,"), "shown.csv")
    for name in ("shown.xlsx", "shown.xls", "shown.ods"):
        result = load((FILES / name).read_bytes(), name, key=["code"])
        assert (result.rows, result.added, result.changed, result.missing) == (2, 0, 0, 0)


def test_postgresql_takes_each_type_that_parquet_states(db):
    values = {
        "numeric": Decimal("1.10"),
        "double precision": float("inf"),
        "timestamp": NOON,
        "interval": timedelta(days=-400, microseconds=1),
        "uuid": UUID(int=255).bytes,
        "bytea": b"\0\xff",
        "jsonb": {"a": ['"']},
    }
    result = load(parquet(**{f"x{n}": [v] for n, v in enumerate(values.values())}), "a.parquet")
    assert (result.added, [column.type for column in result.columns]) == (1, list(values))


def test_reading_csv_loads_no_library_of_another_format():
    code = (
        "import io, sys; from apps.tables.reading import read_file\n"
        "with read_file(io.BytesIO(b'a,b\\n1,2'), 'a.csv'): print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"ijson", "olefile", "python_calamine", "xlrd"} & set(loaded)
