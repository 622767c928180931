"""Read bytes as a file, and collect what COPY would be given."""

import csv
import io
from dataclasses import dataclass

import pytest

from apps.core import inputs
from apps.core.errors import Refusal
from apps.tables.reading import Dataset, ReadOptions, read_file


@dataclass
class Table:
    dataset: Dataset
    rows: list
    lines: list
    copied: bytes

    @property
    def names(self):
        return [column.name for column in self.dataset.columns]

    @property
    def types(self):
        return [column.type for column in self.dataset.columns]

    @property
    def values(self):
        return [row[-1] for row in self.rows]

    @property
    def notes(self):
        return " ".join(self.dataset.notes)


def read(content, name="file.csv", existing=None, remembered=None, widen=False, **options):
    data = content.encode() if isinstance(content, str) else content
    table = {"existing": existing, "remembered": remembered, "widen": widen}
    with read_file(io.BytesIO(data), name, inputs.build(ReadOptions, options), **table) as dataset:
        lines = [dataset.spool.line_of(n + 1) for n in range(dataset.rows)]
        table = Table(dataset, dataset.preview(dataset.rows), lines, b"".join(dataset.chunks()))
    delimiter = dataset.copy_options.split("'")[1]
    copied = csv.reader(io.StringIO(table.copied.decode(), newline=""), delimiter=delimiter)
    assert [row or [""] for row in copied] == [[v or "" for v in row] for row in table.rows]
    assert len(table.rows) == dataset.rows
    return table


def refusal(content, *args, **kwargs):
    with pytest.raises(Refusal) as caught:
        read(content, *args, **kwargs)
    return str(caught.value)


def column(*values, header="x"):
    """A file whose last column has these values."""
    return f"n;{header}\n" + "".join(f"a;{value}\n" for value in values)
