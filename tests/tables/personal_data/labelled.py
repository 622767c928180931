"""Tables whose columns are marked as personal or not, and what the detector gets wrong in them."""

import csv
import io
from pathlib import Path

from apps.tables.reading import read_file


def tables(name):
    """Each table's name, and by header whether the column is personal and its values."""
    for block in Path(__file__).with_name(name).read_text().split("\n\n")[1:]:
        title, *lines = block.splitlines()
        columns = (line[2:].partition(" = ") for line in lines)
        yield (
            title.strip("[]"),
            {
                header: (line[0] == "+", values.split(" | "))
                for line, (header, _, values) in zip(lines, columns, strict=True)
            },
        )


def closed(table, content):
    """The headers of the columns that an import of this file closes."""
    with read_file(io.BytesIO(content), "file.csv", table=table) as dataset:
        return {column.header for column in dataset.columns if column.looks_like}


def score(name):
    """The personal columns, the others, and those that the detector closes."""
    personal, others, found = set(), set(), set()
    for table, columns in tables(name):
        text = io.StringIO()
        rows = ([values[at % len(values)] for _, values in columns.values()] for at in range(3))
        csv.writer(text).writerows([list(columns), *rows])
        found |= {f"{table}.{header}" for header in closed(table, text.getvalue().encode())}
        for header, (is_personal, _) in columns.items():
            (personal if is_personal else others).add(f"{table}.{header}")
    return personal, others, found


if __name__ == "__main__":
    for name in ("tuning.txt", "held_out.txt"):
        personal, others, found = score(name)
        print(
            f"{name}: missed {len(personal - found)} of {len(personal)} personal columns,", end=" "
        )
        print(f"and closed {len(others & found)} of {len(others)} others")
